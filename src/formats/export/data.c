#include "formats/export/data.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/contents.h"
#include "query/readout.h"

static const char *clean(struct export_data *data, const char *text)
{
    AUTO_FREE char *printable = text_printable(text ? text : "");
    return strings_intern(data->strings, printable);
}

static void add_place(struct export_data *data, const struct location *location, module_id module)
{
    struct export_place place = {
        .function = clean(data, location->function),
        .file = clean(data, location->file),
        .function_file = clean(data, *location->function_file ? location->function_file : location->file),
        .line = location->line,
        .function_line = location->function_line,
        .module = module,
        .own = profile_location_is_own(data->profile, module, location, data->options->query.own),
        .is_of_kernel = location_is_kernel(profile_module(data->profile, module)->path),
    };
    place.label = place.function;
    if (data->options->lines && place.line)
        place.label = strings_format(data->strings, "%s (%s:%u)", place.function, place.file, place.line);
    VEC_PUSH(&data->places, place);
}

static void add_frame(struct export_data *data, frame_id id)
{
    struct location chain[MAX_INLINE_DEPTH];
    size_t length = profile_frame_chain(data->profile, id, chain);
    data->frames.items[id] = (struct export_frame){(uint32_t)data->places.count, (uint32_t)length};
    for (size_t i = 0; i < length; i++)
        add_place(data, &chain[i], profile_frame(data->profile, id)->module);
}

static void add_sample(void *context, const struct sample *sample)
{
    struct export_data *data = context;
    if (!sample->weight_ns)
        return;
    uint32_t stack = DICT_NONE;
    for (size_t i = sample->depth; i-- > 0;) {
        if (!data->frames.items[sample->frames[i]].length)
            add_frame(data, sample->frames[i]);
        stack = dict_intern(&data->stacks, &(struct export_stack){stack, sample->frames[i]}, NULL);
    }
    VEC_PUSH(&data->samples, (struct export_sample){sample->weight_ns, sample->count, stack, sample->thread,
                                                    sample->state, sample->cut});
    data->weight_ns += sample->weight_ns;
    data->has_fractions |= weighs_counts(data->facts) && sample->weight_ns % COUNT_WEIGHT_NS;
}

struct error *export_data_collect(struct export_data *data, struct profile *profile, struct strings *strings,
                                  const struct export_options *options, bool timed)
{
    *data = (struct export_data){
        .profile = profile,
        .facts = profile_facts(profile),
        .options = options,
        .strings = strings,
        .stacks = DICT_OF_KEYS(struct export_stack),
    };
    const char *cut = clean(data, CUT_STACK_ROOT), *none = clean(data, "");
    data->quantity = clean(data, data->facts->quantity);
    data->unit = clean(data, data->facts->unit);
    data->title = clean(data, data->facts->command);
    VEC_PUSH(&data->places, (struct export_place){cut, none, none, cut, .module = DICT_NONE});
    VEC_RESIZE(&data->frames, profile_counts(profile).frames);
    return (timed ? profile_each_sample : profile_each_total)(profile, &options->query, add_sample, data);
}

void export_data_deinit(struct export_data *data)
{
    dict_deinit(&data->stacks);
    VEC_FREE(&data->places);
    VEC_FREE(&data->frames);
    VEC_FREE(&data->samples);
}

void export_sample_places(const struct export_data *data, const struct export_sample *sample,
                          place_list *places)
{
    places->count = 0;
    for (uint32_t at = sample->stack; at != DICT_NONE;) {
        const struct export_stack *stack = dict_at(&data->stacks, at);
        const struct export_frame *frame = &data->frames.items[stack->frame];
        for (uint32_t i = 0; i < frame->length; i++)
            VEC_PUSH(places, frame->first_place + i);
        at = stack->parent;
    }
    if (sample->cut)
        VEC_PUSH(places, 0);
    for (size_t inner = 0, outer = places->count; inner + 1 < outer; inner++) {
        uint32_t place = places->items[--outer];
        places->items[outer] = places->items[inner];
        places->items[inner] = place;
    }
}

static struct export_node *charge(struct dict *tree, uint32_t number, const struct export_sample *sample)
{
    struct export_node *node = dict_at(tree, number);
    node->weight_ns += sample->weight_ns;
    node->asleep_ns +=
        sample->state == STATE_RUNNING || sample->state == STATE_QUEUED ? 0 : sample->weight_ns;
    return node;
}

struct dict export_tree(const struct export_data *data)
{
    struct dict tree = DICT_OF(struct export_node, weight_ns);
    place_list places = {0};
    dict_intern(&tree, &(struct export_node){0}, NULL);
    VEC_EACH (sample, &data->samples) {
        uint32_t number = 0, depth = 0;
        struct export_node *node = charge(&tree, number, sample);
        export_sample_places(data, sample, &places);
        VEC_EACH (each, &places) {
            const struct export_place *place = &data->places.items[*each];
            number = dict_intern(&tree, &(struct export_node){.label = place->label, .parent = number}, NULL);
            node = charge(&tree, number, sample);
            node->depth = ++depth;
            node->own |= place->own;
            node->is_of_kernel = place->is_of_kernel;
        }
        node->self_ns += sample->weight_ns;
    }
    VEC_FREE(&places);
    return tree;
}

char *export_decimal(const struct export_data *data, uint64_t weight_ns, uint64_t time_unit_ns)
{
    if (!weighs_counts(data->facts))
        return xasprintf("%" PRIu64, MAX((weight_ns + time_unit_ns / 2) / time_unit_ns, 1));
    uint64_t whole = weight_ns / COUNT_WEIGHT_NS, thousandths = weight_ns % COUNT_WEIGHT_NS;
    return thousandths ? xasprintf("%" PRIu64 ".%03" PRIu64, whole, thousandths)
                       : xasprintf("%" PRIu64, whole);
}

uint64_t export_integer(const struct export_data *data, uint64_t weight_ns)
{
    return weighs_counts(data->facts) && !data->has_fractions ? weight_ns / COUNT_WEIGHT_NS : weight_ns;
}

char *export_integer_unit(const struct export_data *data)
{
    return xasprintf("%s%s", data->has_fractions ? "milli" : "", data->unit);
}
