/* What a profile holds beside its samples: machine code, source files, call counts and paths. */
#include <xxhash.h>

#include "profile/store.h"

struct source_record {
    const char *file;

    struct profile_source source;
};

struct count_record {
    const char *function;
    uint64_t module;

    struct call_count count;
};

struct stored_path {
    const char *function, *file;
    XXH128_hash_t lines_hash;

    struct profile_path path;
};

void store_init_attachments(struct profile *profile)
{
    profile->sources = DICT_OF(struct source_record, source);
    profile->call_counts = DICT_OF(struct count_record, count);
    profile->paths = DICT_OF(struct stored_path, path);
}

void store_free_attachments(struct profile *profile)
{
    VEC_EACH (code, &profile->codes)
        code_deinit(&code->code);
    VEC_FREE(&profile->codes);
    VEC_FREE(&profile->codes_by_address);
    for (uint32_t i = 0; i < profile->paths.count; i++)
        free((void *)profile_path(profile, i)->lines);
    dict_deinit(&profile->sources);
    dict_deinit(&profile->call_counts);
    dict_deinit(&profile->paths);
}

/* How many codes come before the address, or begin at it. */
static size_t codes_up_to(const struct profile *profile, module_id module, uint64_t address)
{
    size_t low = 0, high = profile->codes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct profile_code *code = &profile->codes.items[profile->codes_by_address.items[middle]];
        if ((COMPARE(code->module, module) ?: COMPARE(code->code.address, address)) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct code *profile_code_at(const struct profile *profile, module_id module, uint64_t address)
{
    size_t before = codes_up_to(profile, module, address);
    if (!before)
        return NULL;
    const struct profile_code *last = &profile->codes.items[profile->codes_by_address.items[before - 1]];
    return last->module == module && address - last->code.address < last->code.bytes.count ? &last->code
                                                                                           : NULL;
}

void profile_add_code(struct profile *profile, module_id module, const struct code *code)
{
    if (!code->bytes.count || profile_code_at(profile, module, code->address))
        return;
    struct code copy = {.function = strings_intern(&profile->strings, code->function),
                        .address = code->address,
                        .machine = code->machine};
    VEC_APPEND(&copy.bytes, code->bytes.items, code->bytes.count);
    VEC_APPEND(&copy.spans, code->spans.items, code->spans.count);
    VEC_APPEND(&copy.targets, code->targets.items, code->targets.count);
    VEC_EACH (span, &copy.spans)
        span->file = strings_intern(&profile->strings, span->file);
    VEC_EACH (target, &copy.targets)
        target->name = strings_intern(&profile->strings, target->name);

    size_t place = codes_up_to(profile, module, code->address);
    VEC_RESIZE(&profile->codes_by_address, profile->codes.count + 1);
    uint32_t *index = profile->codes_by_address.items;
    memmove(index + place + 1, index + place, (profile->codes.count - place) * sizeof *index);
    index[place] = (uint32_t)profile->codes.count;
    VEC_PUSH(&profile->codes, (struct profile_code){module, copy});
}

const struct profile_code *profile_code(const struct profile *profile, uint32_t number)
{
    return &profile->codes.items[number];
}

void profile_add_source(struct profile *profile, const char *file, const char *bytes, size_t size)
{
    file = strings_intern(&profile->strings, file);
    struct source_record *record = dict_put(&profile->sources, &file, NULL);
    record->source =
        (struct profile_source){file, strings_intern_bytes(&profile->strings, bytes ?: "", size), size};
}

const struct profile_source *profile_source_at(const struct profile *profile, uint32_t number)
{
    return &((struct source_record *)dict_at(&profile->sources, number))->source;
}

const char *profile_source(const struct profile *profile, const char *file, size_t *size)
{
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const struct profile_source *source = profile_source_at(profile, i);
        if (strcmp(source->file, file) == 0) {
            *size = source->size;
            return source->bytes;
        }
    }
    return NULL;
}

void profile_put_call_count(struct profile *profile, const struct call_count *count)
{
    struct count_record key = {strings_intern(&profile->strings, count->function), .module = count->module};
    struct count_record *record = dict_put(&profile->call_counts, &key, NULL);
    record->count = *count;
    record->count.function = key.function;
    record->count.note = strings_intern(&profile->strings, count->note);
}

const struct call_count *profile_call_count(const struct profile *profile, uint32_t number)
{
    return &((struct count_record *)dict_at(&profile->call_counts, number))->count;
}

void profile_add_path(struct profile *profile, const char *function, const char *file, const uint32_t *lines,
                      size_t length, uint64_t count)
{
    size_t size = length * sizeof *lines;
    struct stored_path key = {
        .function = strings_intern(&profile->strings, function),
        .file = strings_intern(&profile->strings, file),
        .lines_hash = XXH3_128bits(lines, size),
    };
    bool added;
    struct stored_path *record = dict_put(&profile->paths, &key, &added);
    if (added)
        record->path = (struct profile_path){key.function, key.file, size ? xmemdup(lines, size, size) : NULL,
                                             length, 0};
    record->path.count += count;
}

const struct profile_path *profile_path(const struct profile *profile, uint32_t number)
{
    return &((struct stored_path *)dict_at(&profile->paths, number))->path;
}

struct profile_counts profile_counts(const struct profile *profile)
{
    return (struct profile_counts){
        .modules = profile->modules.count,
        .frames = profile->frames.count,
        .threads = profile->threads.count,
        .waits = profile->waits.count,
        .notes = (uint32_t)profile->notes.count,
        .codes = (uint32_t)profile->codes.count,
        .sources = profile->sources.count,
        .call_counts = profile->call_counts.count,
        .paths = profile->paths.count,
        .processes = profile->processes.count,
        .deadlock_members = profile->deadlock_members.count,
        .memory_sources = (uint32_t)profile->memory_sources.count,
        .clock_marks = (uint32_t)profile->clock_marks.count,
        .samples = profile->samples,
        .weight_ns = profile->weight_ns,
        .end_ns = profile->end_ns,
    };
}

const struct profile_note *profile_note(const struct profile *profile, uint32_t number)
{
    return &profile->notes.items[number];
}
