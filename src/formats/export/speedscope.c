/* speedscope's JSON: shared frames, and for each thread its stacks in the order of time. It can be large, so
 * it is written as it goes. */
#include <inttypes.h>

#include "formats/export/data.h"
#include "formats/report/json.h"
#include "profile/contents.h"

struct speedscope_frame {
    const char *label, *file;
};

struct speedscope_thread {
    thread_id id;
    uint64_t weight_ns;
    VEC(struct export_sample) runs; /* of samples with the same stack */
};

static void write_string(FILE *stream, const char *text)
{
    json_t *string = report_json_string(text);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
    json_decref(string);
}

/* Gives the number of each place's frame. */
static uint32_t *write_frames(const struct export_data *data, FILE *stream)
{
    AUTO(dict_deinit) struct dict frames = DICT_OF_KEYS(struct speedscope_frame);
    uint32_t *numbers = xcalloc(data->places.count, sizeof *numbers);
    bool any_cut = false;
    VEC_EACH (sample, &data->samples)
        any_cut |= sample->cut;
    for (size_t i = !any_cut; i < data->places.count; i++) {
        const struct export_place *place = &data->places.items[i];
        const char *file = data->options->lines ? place->file : place->function_file;
        uint32_t line = data->options->lines ? place->line : place->function_line;
        bool added;
        numbers[i] = dict_intern(&frames, &(struct speedscope_frame){place->label, file}, &added);
        if (!added)
            continue;
        fputs(numbers[i] ? ",\n{\"name\":" : "\n{\"name\":", stream);
        write_string(stream, place->label);
        if (*file) {
            fputs(",\"file\":", stream);
            write_string(stream, file);
        }
        if (line)
            fprintf(stream, ",\"line\":%" PRIu32, line);
        fputc('}', stream);
    }
    return numbers;
}

static int heaviest_first(const void *a, const void *b)
{
    const struct speedscope_thread *first = a, *second = b;
    int order = COMPARE(second->weight_ns, first->weight_ns);
    return order ? order : COMPARE(first->id, second->id);
}

static struct speedscope_thread *threads_of(const struct export_data *data, size_t count)
{
    struct speedscope_thread *threads = xcalloc(count, sizeof *threads);
    VEC_EACH (sample, &data->samples) {
        struct speedscope_thread *thread = &threads[sample->thread];
        struct export_sample *last = thread->runs.count ? &thread->runs.items[thread->runs.count - 1] : NULL;
        thread->id = sample->thread;
        thread->weight_ns += sample->weight_ns;
        if (last && last->stack == sample->stack && last->cut == sample->cut)
            last->weight_ns += sample->weight_ns;
        else
            VEC_PUSH(&thread->runs, *sample);
    }
    qsort(threads, count, sizeof *threads, heaviest_first);
    return threads;
}

static void write_stacks(const struct export_data *data, const struct speedscope_thread *thread,
                         const uint32_t *numbers, FILE *stream)
{
    place_list places = {0};
    VEC_EACH (run, &thread->runs) {
        export_sample_places(data, run, &places);
        fputs(run == thread->runs.items ? "\n[" : ",\n[", stream);
        VEC_EACH (place, &places)
            fprintf(stream, "%s%" PRIu32, place == places.items ? "" : ",", numbers[*place]);
        fputc(']', stream);
    }
    VEC_FREE(&places);
}

/* The format knows no other units than times and bytes. */
static const char *unit_of(const struct export_data *data)
{
    return !weighs_counts(data->facts) ? "nanoseconds" : strcmp(data->unit, "bytes") == 0 ? "bytes" : "none";
}

static void write_thread(const struct export_data *data, const struct speedscope_thread *thread,
                         const uint32_t *numbers, FILE *stream)
{
    const struct profile_thread *about = profile_thread(data->profile, thread->id);
    AUTO_FREE char *name = about->tid ? xasprintf("%s (%s%s%" PRId32 ")", about->name, about->host,
                                                  *about->host ? " " : "", about->tid)
                                      : xstrdup(about->name);
    fputs("\n{\"type\":\"sampled\",\"name\":", stream);
    write_string(stream, name);
    fprintf(stream, ",\"unit\":\"%s\",\"samples\":[", unit_of(data));
    write_stacks(data, thread, numbers, stream);
    fputs("],\n\"weights\":[", stream);
    VEC_EACH (run, &thread->runs) {
        AUTO_FREE char *weight = export_decimal(data, run->weight_ns, 1);
        fprintf(stream, "%s%s", run == thread->runs.items ? "" : ",", weight);
    }
    AUTO_FREE char *total = export_decimal(data, thread->weight_ns, 1);
    fprintf(stream, "],\"startValue\":0,\"endValue\":%s}", total);
}

void write_speedscope(const struct export_data *data, FILE *stream)
{
    /* speedscope knows its files by this address; nothing is fetched from it. */
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"" PACKAGE_NAME
          "@" PACKAGE_VERSION "\",\"activeProfileIndex\":0,\"name\":",
          stream);
    AUTO_FREE char *title =
        weighs_counts(data->facts) ? xasprintf("%s (%s)", data->title, data->quantity) : xstrdup(data->title);
    write_string(stream, title);
    fputs(",\n\"shared\":{\"frames\":[", stream);
    AUTO_FREE uint32_t *numbers = write_frames(data, stream);
    fputs("]},\n\"profiles\":[", stream);
    size_t count = profile_counts(data->profile).threads;
    AUTO_FREE struct speedscope_thread *threads = threads_of(data, count);
    for (size_t i = 0; i < count && threads[i].weight_ns; i++) {
        fputs(i ? "," : "", stream);
        write_thread(data, &threads[i], numbers, stream);
        VEC_FREE(&threads[i].runs);
    }
    fputs("]}\n", stream);
}
