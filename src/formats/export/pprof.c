#include <zlib.h>

#include "base/text.h"
#include "formats/export/data.h"
#include "formats/pprof.pb-c.h"
#include "profile/contents.h"

enum {
    MOST_VALUES = 3,
    MOST_LABELS = 5,
    /* Each module gets a range of addresses of its own, since pprof tells locations apart by address. */
    MAPPING_BITS = 40,
};

struct pprof_function {
    const char *name, *file;
};

struct pprof_export {
    const struct export_data *data;
    struct strings pool;
    struct dict text_numbers, function_numbers;
    VEC(void *) owned;

    VEC(char *) strings;
    VEC(Pprof__ValueType *) value_types;
    VEC(Pprof__Mapping *) mappings;
    VEC(Pprof__Function *) functions;
    VEC(Pprof__Location *) locations;
    VEC(Pprof__Sample *) samples;
};

static void *allocate(struct pprof_export *out, size_t count, size_t size)
{
    void *memory = xcalloc(count, size);
    VEC_PUSH(&out->owned, memory);
    return memory;
}

static void *new_message(struct pprof_export *out, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = allocate(out, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static int64_t text_number(struct pprof_export *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    const char *kept = strings_intern(&out->pool, printable);
    bool added;
    uint32_t number = dict_intern(&out->text_numbers, &kept, &added);
    if (added)
        VEC_PUSH(&out->strings, (char *)kept);
    return number;
}

static Pprof__ValueType *value_type(struct pprof_export *out, const char *type, const char *unit)
{
    Pprof__ValueType *message = new_message(out, &pprof__value_type__descriptor);
    message->type_text = text_number(out, type);
    message->unit_text = text_number(out, unit);
    return message;
}

static uint64_t mapping_start(module_id module)
{
    return ((uint64_t)module + 1) << MAPPING_BITS;
}

static void add_mapping(struct pprof_export *out, module_id id)
{
    const struct profile_module *module = profile_module(out->data->profile, id);
    Pprof__Mapping *mapping = new_message(out, &pprof__mapping__descriptor);
    mapping->id = (uint64_t)id + 1;
    mapping->start = mapping_start(id);
    mapping->limit = mapping_start(id + 1);
    mapping->path_text = text_number(out, module->path);
    mapping->build_id_text = text_number(out, module->build_id);
    /* These tell pprof not to look for the program and name the frames again. */
    mapping->has_functions = mapping->has_files = mapping->has_lines = mapping->has_inlined_calls = true;
    VEC_PUSH(&out->mappings, mapping);
}

/* pprof takes the first for the program. */
static void add_mappings(struct pprof_export *out)
{
    for (int executable = 1; executable >= 0; executable--)
        for (module_id id = 0; id < profile_counts(out->data->profile).modules; id++)
            if (profile_module(out->data->profile, id)->is_executable == executable)
                add_mapping(out, id);
}

/* A line has no file but its function's. */
static uint64_t function_id(struct pprof_export *out, const struct export_place *place)
{
    bool added;
    uint64_t id =
        dict_intern(&out->function_numbers, &(struct pprof_function){place->function, place->file}, &added);
    if (added) {
        Pprof__Function *function = new_message(out, &pprof__function__descriptor);
        function->id = id + 1;
        function->name_text = text_number(out, place->function);
        function->file_text = text_number(out, place->file);
        function->first_line = place->file == place->function_file ? place->function_line : 0;
        VEC_PUSH(&out->functions, function);
    }
    return id + 1;
}

static void add_location(struct pprof_export *out, frame_id id)
{
    const struct export_frame *frame = &out->data->frames.items[id];
    const struct profile_frame *held = profile_frame(out->data->profile, id);
    Pprof__Location *location = new_message(out, &pprof__location__descriptor);
    location->id = (uint64_t)id + 1;
    location->mapping_id = (uint64_t)held->module + 1;
    if (!(held->address >> MAPPING_BITS))
        location->address = mapping_start(held->module) + frame_inner_address(held);
    location->lines = allocate(out, frame->length, sizeof(Pprof__Line *));
    for (uint32_t i = 0; i < frame->length; i++) {
        const struct export_place *place = &out->data->places.items[frame->first_place + i];
        Pprof__Line *line = location->lines[location->n_lines++] = new_message(out, &pprof__line__descriptor);
        line->function_id = function_id(out, place);
        line->line = place->line;
    }
    VEC_PUSH(&out->locations, location);
}

static void add_label(struct pprof_export *out, Pprof__Sample *sample, const char *key, const char *value,
                      int64_t number)
{
    if (!*value && !number)
        return;
    Pprof__Label *label = sample->labels[sample->n_labels++] = new_message(out, &pprof__label__descriptor);
    label->key_text = text_number(out, key);
    label->value_text = text_number(out, value);
    label->number = number;
}

static void add_sample(struct pprof_export *out, const struct export_sample *sample)
{
    const struct export_data *data = out->data;
    Pprof__Sample *message = new_message(out, &pprof__sample__descriptor);
    VEC(uint64_t) ids = {0};
    for (uint32_t at = sample->stack; at != DICT_NONE;) {
        const struct export_stack *stack = dict_at(&data->stacks, at);
        VEC_PUSH(&ids, (uint64_t)stack->frame + 1);
        at = stack->parent;
    }
    VEC_PUSH(&out->owned, ids.items);
    message->location_ids = ids.items;
    message->n_location_ids = ids.count;

    message->values = allocate(out, MOST_VALUES, sizeof *message->values);
    message->n_values = out->value_types.count;
    int64_t *value = message->values;
    *value++ = (int64_t)export_integer(data, sample->weight_ns);
    if (!weighs_counts(data->facts))
        *value++ = sample->state == STATE_RUNNING ? (int64_t)sample->weight_ns : 0;
    *value = (int64_t)sample->count;

    const struct profile_thread *thread = profile_thread(data->profile, sample->thread);
    message->labels = allocate(out, MOST_LABELS, sizeof(Pprof__Label *));
    add_label(out, message, PPROF_PID, "", thread->pid);
    add_label(out, message, PPROF_TID, "", thread->tid);
    add_label(out, message, PPROF_THREAD, thread->name, 0);
    add_label(out, message, PPROF_STATE, weighs_counts(data->facts) ? "" : thread_state_name(sample->state),
              0);
    add_label(out, message, PPROF_STACK, sample->cut ? PPROF_CUT : "", 0);
    VEC_PUSH(&out->samples, message);
}

static void describe_values(struct pprof_export *out, Pprof__Profile *profile)
{
    const struct run_facts *facts = out->data->facts;
    if (weighs_counts(facts)) {
        AUTO_FREE char *unit = export_integer_unit(out->data);
        VEC_PUSH(&out->value_types, value_type(out, out->data->quantity, unit));
    } else {
        VEC_PUSH(&out->value_types, value_type(out, PPROF_WALL, "nanoseconds"));
        VEC_PUSH(&out->value_types, value_type(out, PPROF_CPU, "nanoseconds"));
    }
    if (strcmp(out->data->quantity, QUANTITY_SAMPLES) != 0)
        VEC_PUSH(&out->value_types, value_type(out, QUANTITY_SAMPLES, UNIT_COUNT));
    profile->period_type = out->value_types.items[0];
    profile->default_type_text = profile->period_type->type_text;
    profile->period = !weighs_counts(facts) && facts->rate_hz > 0 ? (int64_t)(NS_PER_S / facts->rate_hz) : 1;
    profile->started_ns = (int64_t)facts->started_ns;
    profile->duration_ns = (int64_t)facts->watched_ns;
}

static void write_gzipped(const Pprof__Profile *profile, FILE *stream)
{
    AUTO_FREE uint8_t *packed = xmalloc(pprof__profile__get_packed_size(profile));
    size_t size = pprof__profile__pack(profile, packed);
    z_stream zlib = {.next_in = packed, .avail_in = (uInt)size};
    if (deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY))
        xmalloc_failed(size);
    zlib.avail_out = (uInt)deflateBound(&zlib, size);
    AUTO_FREE uint8_t *gzipped = zlib.next_out = xmalloc(zlib.avail_out);
    deflate(&zlib, Z_FINISH);
    fwrite(gzipped, 1, zlib.total_out, stream);
    deflateEnd(&zlib);
}

/* Makes a list the message's field of the same name. */
#define HAND_OVER(out, profile, list) \
    do { \
        (profile)->list = (out)->list.items; \
        (profile)->n_##list = (out)->list.count; \
        VEC_PUSH(&(out)->owned, (out)->list.items); \
    } while (0)

void write_pprof(const struct export_data *data, FILE *stream)
{
    struct pprof_export out = {
        .data = data,
        .text_numbers = DICT_OF_KEYS(const char *),
        .function_numbers = DICT_OF_KEYS(struct pprof_function),
    };
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    text_number(&out, "");
    int64_t comment = text_number(&out, data->title);
    profile.comment_text = &comment;
    profile.n_comment_text = comment != 0;
    describe_values(&out, &profile);
    add_mappings(&out);
    for (frame_id id = 0; id < data->frames.count; id++)
        if (data->frames.items[id].length)
            add_location(&out, id);
    VEC_EACH (sample, &data->samples)
        add_sample(&out, sample);

    HAND_OVER(&out, &profile, value_types);
    HAND_OVER(&out, &profile, mappings);
    HAND_OVER(&out, &profile, functions);
    HAND_OVER(&out, &profile, locations);
    HAND_OVER(&out, &profile, samples);
    HAND_OVER(&out, &profile, strings);
    write_gzipped(&profile, stream);

    VEC_EACH (memory, &out.owned)
        free(*memory);
    VEC_FREE(&out.owned);
    dict_deinit(&out.text_numbers);
    dict_deinit(&out.function_numbers);
    strings_deinit(&out.pool);
}
