/* Callgrind's format has costs by line and by call, and its readers add up the calls to a function for its
 * total. So only the outermost call to a function on each stack is charged, and recursion counts once.
 * Samples count no calls: a call's number is that of its samples. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "formats/export/data.h"

#define UNKNOWN "???"
#define ROOT "[all stacks]" /* so that a function's total is whole even if some stacks begin with it */

struct callgrind_function {
    const char *name, *file;
    uint64_t module;
    uint32_t line;
    size_t last_sample; /* in which it was called, from 1 */
};

struct cost {
    const char *file;
    uint32_t function;
    uint32_t callee; /* DICT_NONE for the line's own time */
    uint64_t line;
    uint64_t wall_ns, cpu_ns, count;
};

struct callgrind {
    const struct export_data *data;
    FILE *stream;
    struct dict functions, costs;
    struct dict names; /* those that were written in full */
    struct cost total;
};

struct name {
    uint64_t kind;
    const char *text;
};

static uint32_t function_of(struct callgrind *out, const struct export_place *place)
{
    struct callgrind_function key = {
        .name = place->function, .file = place->function_file, .module = place->module};
    uint32_t number = dict_intern(&out->functions, &key, NULL);
    ((struct callgrind_function *)dict_at(&out->functions, number))->line = place->function_line;
    return number;
}

static void charge(struct cost *cost, const struct export_sample *sample)
{
    cost->wall_ns += sample->weight_ns;
    cost->cpu_ns += sample->state == STATE_RUNNING ? sample->weight_ns : 0;
    cost->count += sample->count;
}

static void add_costs(struct callgrind *out)
{
    const struct export_data *data = out->data;
    const char *none = data->places.items[0].file;
    uint32_t root = function_of(out, &(struct export_place){ROOT, none, none, .module = DICT_NONE});
    place_list places = {0};
    size_t number = 0;
    VEC_EACH (sample, &data->samples) {
        struct cost at = {.file = none, .function = root};
        number++;
        export_sample_places(data, sample, &places);
        VEC_EACH (each, &places) {
            const struct export_place *place = &data->places.items[*each];
            at.callee = function_of(out, place);
            struct cost *call = dict_put(&out->costs, &at, NULL);
            struct callgrind_function *callee = dict_at(&out->functions, at.callee);
            if (callee->last_sample != number)
                charge(call, sample);
            callee->last_sample = number;
            at = (struct cost){.file = place->file, .function = at.callee, .line = place->line};
        }
        at.callee = DICT_NONE;
        charge(dict_put(&out->costs, &at, NULL), sample);
        charge(&out->total, sample);
    }
    VEC_FREE(&places);
}

/* A name is numbered where it first appears. Objects, files and functions each have their own numbers. */
static void write_name(struct callgrind *out, const char *field, char kind, const char *text)
{
    bool added;
    uint32_t number = dict_intern(&out->names, &(struct name){(uint64_t)kind, text}, &added) + 1;
    fprintf(out->stream, "%s=(%" PRIu32 ")", field, number);
    if (added) {
        AUTO_FREE char *printable = text_printable(*text ? text : UNKNOWN);
        fprintf(out->stream, " %s", printable);
    }
    fputc('\n', out->stream);
}

static void write_function(struct callgrind *out, const struct callgrind_function *function, bool callee)
{
    bool known = function->module != DICT_NONE;
    write_name(out, callee ? "cob" : "ob", 'o',
               known ? profile_module(out->data->profile, (module_id)function->module)->path : "");
    write_name(out, callee ? "cfi" : "fl", 'f', function->file);
    write_name(out, callee ? "cfn" : "fn", 'n', function->name);
}

static void write_values(const struct callgrind *out, const struct cost *cost)
{
    if (weighs_counts(out->data->facts))
        fprintf(out->stream, " %" PRIu64 "\n", export_integer(out->data, cost->wall_ns));
    else
        fprintf(out->stream, " %" PRIu64 " %" PRIu64 "\n", cost->wall_ns, cost->cpu_ns);
}

static int by_place(const void *a, const void *b)
{
    const struct cost *first = a, *second = b;
    int order = COMPARE(first->function, second->function);
    order = order ? order : strcmp(first->file, second->file);
    order = order ? order : COMPARE(first->line, second->line);
    return order ? order : COMPARE(second->callee, first->callee);
}

static void write_costs(struct callgrind *out)
{
    struct cost *costs = dict_at(&out->costs, 0);
    qsort(costs, out->costs.count, sizeof *costs, by_place); /* the last use of the dict */
    const char *file = NULL;
    for (const struct cost *cost = costs; cost < costs + out->costs.count; cost++) {
        if (cost == costs || cost->function != cost[-1].function) {
            const struct callgrind_function *function = dict_at(&out->functions, cost->function);
            fputc('\n', out->stream);
            write_function(out, function, false);
            file = function->file;
        }
        if (cost->file != file)
            write_name(out, "fi", 'f', file = cost->file);
        if (cost->callee != DICT_NONE) {
            const struct callgrind_function *callee = dict_at(&out->functions, cost->callee);
            write_function(out, callee, true);
            fprintf(out->stream, "calls=%" PRIu64 " %" PRIu32 "\n", MAX(cost->count, 1), callee->line);
        }
        fprintf(out->stream, "%" PRIu64, cost->line);
        write_values(out, cost);
    }
}

/* An event's short name is one word of letters and digits, so the quantity and its unit are in the long one.
 */
static void write_events(const struct export_data *data, FILE *stream)
{
    AUTO_FREE char *unit = export_integer_unit(data);
    if (weighs_counts(data->facts))
        fprintf(stream, "event: Count : %s (%s)\nevents: Count\n", data->quantity, unit);
    else
        fputs("event: Wall_ns : Wall time (ns)\nevent: CPU_ns : CPU time (ns)\nevents: Wall_ns CPU_ns\n",
              stream);
}

void write_callgrind(const struct export_data *data, FILE *stream)
{
    struct callgrind out = {
        .data = data,
        .stream = stream,
        .functions = DICT_OF(struct callgrind_function, line),
        .costs = DICT_OF(struct cost, wall_ns),
        .names = DICT_OF_KEYS(struct name),
    };
    add_costs(&out);
    fprintf(stream, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: %s\n", data->title);
    if (data->facts->pid > 0)
        fprintf(stream, "pid: %" PRId32 "\n", data->facts->pid);
    fputs("desc: Note: the number of a call is that of the samples in it\npositions: line\n", stream);
    write_events(data, stream);
    fputs("summary:", stream);
    write_values(&out, &out.total);
    write_costs(&out);
    dict_deinit(&out.functions);
    dict_deinit(&out.costs);
    dict_deinit(&out.names);
}
