/* Reads pprof's protocol buffer, after any gzip around it. */
#include "formats/pprof.pb-c.h"

#include <stdalign.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "formats/import/builder.h"
#include "profile/contents.h"

enum {
    MAX_FILE_MIB = 256,
    MAX_UNPACKED_MIB = 1024,
    MIB = 1 << 20,
    ARENA_BLOCK_SIZE = MIB,
    NO_VALUE = -1,
};

struct pprof_import {
    struct file_reader reader;
    struct reading *reading;
    VEC(uint8_t) bytes;
};

/* Two bytes of a file can stand for a hundred in memory, so unpacking has a budget. */
struct arena {
    VEC(char *) blocks;
    char *next;
    size_t left, total;
};

struct indexed_message {
    uint64_t id;
    const void *message;
    frame_id frame; /* of a location */
};

struct import {
    const Pprof__Profile *file;
    struct builder builder;
    struct dict mappings, functions, locations;
    ptrdiff_t weight_value, cpu_value, count_value;
    uint64_t unit_ns, cpu_unit_ns;
    bool malformed;
};

static void *arena_take(void *context, size_t size)
{
    struct arena *arena = context;
    size = roundup(MAX(size, 1), alignof(uint64_t));
    if ((arena->total += size) > (size_t)MAX_UNPACKED_MIB * MIB)
        return NULL;
    if (size > arena->left) {
        arena->left = MAX(size, ARENA_BLOCK_SIZE);
        arena->next = xmalloc(arena->left);
        VEC_PUSH(&arena->blocks, arena->next);
    }
    arena->left -= size;
    return arena->next + arena->left;
}

static void arena_keep(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static void arena_deinit(struct arena *arena)
{
    VEC_EACH (block, &arena->blocks)
        free(*block);
    VEC_FREE(&arena->blocks);
}

static const char *text_at(struct import *import, int64_t index)
{
    if (index >= 0 && (uint64_t)index < import->file->n_strings)
        return import->file->strings[index];
    import->malformed = true;
    return "";
}

static bool text_is(struct import *import, int64_t index, const char *text)
{
    return strcmp(text_at(import, index), text) == 0;
}

static ptrdiff_t find_value(struct import *import, const char *type)
{
    for (size_t i = 0; i < import->file->n_value_types; i++)
        if (text_is(import, import->file->value_types[i]->type_text, type))
            return (ptrdiff_t)i;
    return NO_VALUE;
}

/* 0 if it is no unit of time. */
static uint64_t unit_ns(struct import *import, const Pprof__ValueType *type)
{
    static const struct {
        const char *name, *symbol;
        uint64_t ns;
    } units[] = {{"nanoseconds", "ns", 1},
                 {"microseconds", "us", NS_PER_US},
                 {"milliseconds", "ms", NS_PER_MS},
                 {"seconds", "s", NS_PER_S}};
    for (size_t i = 0; type && i < ARRAY_SIZE(units); i++)
        if (text_is(import, type->unit_text, units[i].name) ||
            text_is(import, type->unit_text, units[i].symbol))
            return units[i].ns;
    return 0;
}

/* Wall time if the file has it, else what pprof itself would show. */
static void choose_values(struct import *import)
{
    const Pprof__Profile *file = import->file;
    struct run_facts *facts = &import->builder.facts;
    ptrdiff_t chosen = find_value(import, PPROF_WALL);
    if (chosen == NO_VALUE && file->default_type_text)
        chosen = find_value(import, text_at(import, file->default_type_text));
    import->weight_value = chosen = chosen == NO_VALUE ? (ptrdiff_t)file->n_value_types - 1 : chosen;
    import->count_value = find_value(import, QUANTITY_SAMPLES);
    import->cpu_value = find_value(import, PPROF_CPU);
    import->unit_ns = unit_ns(import, file->value_types[chosen]);
    if (import->unit_ns && import->cpu_value != NO_VALUE)
        import->cpu_unit_ns = unit_ns(import, file->value_types[import->cpu_value]);

    facts->started_ns = (uint64_t)MAX(file->started_ns, 0);
    if (import->unit_ns) {
        double period_ns = (double)file->period * (double)unit_ns(import, file->period_type);
        facts->watched_ns = (uint64_t)MAX(file->duration_ns, 0);
        facts->rate_hz = period_ns > 0 ? NS_PER_S / period_ns : 0;
        facts->quantity = facts->unit = "";
        return;
    }
    import->unit_ns = COUNT_WEIGHT_NS;
    const char *quantity = text_at(import, file->value_types[chosen]->type_text);
    const char *unit = text_at(import, file->value_types[chosen]->unit_text);
    facts->quantity = *quantity ? quantity : QUANTITY_SAMPLES;
    facts->unit = *unit ? unit : UNIT_COUNT;
    if (chosen != import->count_value)
        reading_note(import->builder.reading, _("percentages are of its %s, not of time"), facts->quantity);
}

static struct indexed_message *index_message(struct dict *index, uint64_t id, const void *message)
{
    struct indexed_message *entry = dict_put(index, &id, NULL);
    entry->message = message;
    return entry;
}

static const void *find_message(const struct dict *index, uint64_t id)
{
    const struct indexed_message *entry = dict_get(index, &id);
    return entry ? entry->message : NULL;
}

static uint32_t line_number(int64_t line)
{
    return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static struct location location_of(struct import *import, const Pprof__Line *line)
{
    const Pprof__Function *function = find_message(&import->functions, line->function_id);
    if (!function) {
        import->malformed |= line->function_id != 0;
        return (struct location){.function = ""};
    }
    const char *file = text_at(import, function->file_text);
    return (struct location){
        .function = text_at(import, function->name_text ? function->name_text : function->symbol_text),
        .file = file,
        .line = line_number(line->line),
        .function_file = function->first_line ? file : "",
        .function_line = line_number(function->first_line),
    };
}

static frame_id frame_of(struct import *import, const Pprof__Location *location)
{
    const Pprof__Mapping *mapping = find_message(&import->mappings, location->mapping_id);
    const char *path = text_at(import, mapping ? mapping->path_text : 0);
    module_id module =
        builder_module(&import->builder, path, text_at(import, mapping ? mapping->build_id_text : 0));
    struct location chain[MAX_INLINE_DEPTH] = {{.function = ""}};
    size_t length = MIN(location->n_lines, MAX_INLINE_DEPTH);
    for (size_t i = 0; i < length; i++)
        chain[i] = location_of(import, location->lines[i + 1 < length ? i : location->n_lines - 1]);
    uint64_t address = location->address;
    if (mapping && address)
        address += mapping->file_offset - mapping->start;
    return builder_frame(&import->builder, module, address, chain, MAX(length, 1));
}

static void read_tables(struct import *import)
{
    const Pprof__Profile *file = import->file;
    for (size_t i = 0; i < file->n_mappings; i++)
        index_message(&import->mappings, file->mappings[i]->id, file->mappings[i]);
    for (size_t i = 0; i < file->n_functions; i++)
        index_message(&import->functions, file->functions[i]->id, file->functions[i]);
    for (size_t i = 0; i < file->n_locations; i++) {
        const Pprof__Location *location = file->locations[i];
        index_message(&import->locations, location->id, location)->frame = frame_of(import, location);
    }
}

/* The sample's thread and marks, and the state of its time off the processor. */
static struct sample read_labels(struct import *import, const Pprof__Sample *message)
{
    struct sample sample = {.state = STATE_ASLEEP};
    int32_t pid = 0, tid = 0;
    const char *name = import->builder.reading->name;
    for (size_t i = 0; i < message->n_labels; i++) {
        const Pprof__Label *label = message->labels[i];
        const char *key = text_at(import, label->key_text), *value = text_at(import, label->value_text);
        pid = strcmp(key, PPROF_PID) == 0 ? (int32_t)label->number : pid;
        tid = strcmp(key, PPROF_TID) == 0 ? (int32_t)label->number : tid;
        name = strcmp(key, PPROF_THREAD) == 0 ? value : name;
        sample.cut |= strcmp(key, PPROF_STACK) == 0 && strcmp(value, PPROF_CUT) == 0;
        for (enum thread_state state = 0; strcmp(key, PPROF_STATE) == 0 && state < STATE_COUNT; state++)
            sample.state = strcmp(value, thread_state_name(state)) == 0 ? state : sample.state;
    }
    sample.thread = builder_thread(&import->builder, pid, tid, name);
    return sample;
}

static bool scale_value(const Pprof__Sample *message, ptrdiff_t value, uint64_t unit, uint64_t *result)
{
    return message->values[value] >= 0 && !__builtin_mul_overflow(message->values[value], unit, result);
}

static bool add_part(struct import *import, struct sample sample, uint64_t weight_ns, uint64_t count)
{
    sample.weight_ns = weight_ns;
    sample.count = (uint32_t)MIN(count, UINT32_MAX);
    return !weight_ns || builder_add(&import->builder, sample);
}

static bool read_sample(struct import *import, const Pprof__Sample *message)
{
    uint64_t weight_ns, count = 1;
    if (message->n_values != import->file->n_value_types ||
        !scale_value(message, import->weight_value, import->unit_ns, &weight_ns) ||
        (import->count_value != NO_VALUE && !scale_value(message, import->count_value, 1, &count)))
        return false;
    uint64_t cpu_ns = weight_ns;
    if (import->cpu_unit_ns && !scale_value(message, import->cpu_value, import->cpu_unit_ns, &cpu_ns))
        return false;

    import->builder.stack.count = 0;
    for (size_t i = 0; i < message->n_location_ids; i++) {
        const struct indexed_message *location = dict_get(&import->locations, &message->location_ids[i]);
        if (!location)
            return false;
        VEC_PUSH(&import->builder.stack, location->frame);
    }
    struct sample waiting = read_labels(import, message), running = waiting;
    running.state = STATE_RUNNING;
    cpu_ns = MIN(cpu_ns, weight_ns);
    uint64_t cpu_count = weight_ns ? (uint64_t)((unsigned __int128)count * cpu_ns / weight_ns) : 0;
    return add_part(import, running, cpu_ns, cpu_count) &&
           add_part(import, waiting, weight_ns - cpu_ns, count - cpu_count);
}

static struct error *read_profile(struct reading *reading, const Pprof__Profile *file)
{
    struct import import = {.file = file};
    import.mappings = import.functions = import.locations = DICT_OF(struct indexed_message, message);
    builder_init(&import.builder, reading, "pprof");
    choose_values(&import);
    read_tables(&import);
    size_t bad = 0;
    for (size_t i = 0; i < file->n_samples; i++)
        bad += !read_sample(&import, file->samples[i]);
    bool has_samples = import.builder.has_samples;
    builder_deinit(&import.builder);
    dict_deinit(&import.mappings);
    dict_deinit(&import.functions);
    dict_deinit(&import.locations);

    if (!has_samples)
        return error_new(_("%s holds no stacks"), reading->name);
    if (bad)
        reading_warn(reading,
                     ngettext("%s: %zu sample is malformed or negative, and is left out",
                              "%s: %zu samples are malformed or negative, and are left out", bad),
                     reading->name, bad);
    else if (import.malformed)
        reading_warn(reading, _("%s refers to names that it does not hold"), reading->name);
    return NULL;
}

/* A message begins with a field's number and kind: here a number or a length. */
static bool may_begin_profile(uint8_t byte)
{
    const int kind_bits = 3, kind = byte % (1 << kind_bits);
    return byte >> kind_bits && byte <= INT8_MAX &&
           (kind == PROTOBUF_C_WIRE_TYPE_VARINT || kind == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
}

static struct error *too_large(const struct reading *reading)
{
    return error_new(_("%s is past the limit for pprof files: %d MiB, or %d MiB once unpacked"),
                     reading->name, MAX_FILE_MIB, MAX_UNPACKED_MIB);
}

static struct error *take(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    struct pprof_import *pprof = (struct pprof_import *)reader;
    if (!pprof->bytes.count && size && !may_begin_profile(bytes[0]))
        return reading_unknown_format(pprof->reading);
    if (pprof->bytes.count + size > (size_t)MAX_FILE_MIB * MIB)
        return too_large(pprof->reading);
    VEC_APPEND(&pprof->bytes, bytes, size);
    return NULL;
}

/* Joined messages read as one, with the tables of all, in which each refers to the first's. */
static bool is_joined(const Pprof__Profile *file)
{
    AUTO(dict_deinit) struct dict ids = DICT_OF_KEYS(uint64_t);
    for (size_t i = 0; i < file->n_locations; i++)
        dict_intern(&ids, &file->locations[i]->id, NULL);
    return ids.count < file->n_locations || (file->n_samples && file->samples[0]->n_values &&
                                             file->n_value_types >= 2 * file->samples[0]->n_values);
}

/* Reads the bytes from `*start` to `end` and moves past them, if they are a profile. */
static struct error *read_part(const struct pprof_import *pprof, size_t *start, size_t end)
{
    AUTO(arena_deinit) struct arena arena = {0};
    ProtobufCAllocator allocator = {arena_take, arena_keep, &arena};
    const Pprof__Profile *file =
        pprof__profile__unpack(&allocator, end - *start, pprof->bytes.items + *start);
    if (arena.total > (size_t)MAX_UNPACKED_MIB * MIB)
        return too_large(pprof->reading);
    if (!file || !file->n_value_types || !file->n_strings || *file->strings[0])
        return NULL;
    if (is_joined(file))
        return error_new(
            _("%s is several pprof files joined; name them one by one, or gzip each before joining"),
            pprof->reading->name);
    *start = end;
    TRY(read_profile(pprof->reading, file));
    return reading_check_weights(pprof->reading);
}

/* Files that were joined are the members of a gzip file. But some packers cut one file into members. */
static struct error *finish(struct file_reader *reader)
{
    struct pprof_import *pprof = (struct pprof_import *)reader;
    size_t start = 0;
    VEC_EACH (end, &pprof->reading->member_ends) {
        TRY(read_part(pprof, &start, *end));
        if (start != *end)
            break;
    }
    if (start < pprof->bytes.count)
        TRY(read_part(pprof, &start, pprof->bytes.count));
    return start < pprof->bytes.count ? reading_unknown_format(pprof->reading) : NULL;
}

static void destroy(struct file_reader *reader)
{
    struct pprof_import *pprof = (struct pprof_import *)reader;
    VEC_FREE(&pprof->bytes);
    free(pprof);
}

struct file_reader *reader_of_pprof(struct reading *reading)
{
    struct pprof_import *pprof = xmalloc(sizeof *pprof);
    *pprof = (struct pprof_import){{take, finish, destroy}, .reading = reading};
    return &pprof->reader;
}
