#include "formats/recording/loader.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/dict.h"
#include "base/strings.h"
#include "formats/foreign.h"
#include "formats/merge.h"
#include "formats/recording/records.h"

#define LOST "[lost]"

/* Added to the address of a frame that another file has named otherwise. */
#define VARIANT_STEP (UINT64_C(1) << 56)

enum {
    MAX_VARIANTS = 127
};

/* What the profile has for a numbered entry of the file. */
struct loaded_record {
    uint32_t tag, number;
    uint64_t value; /* its id; for counts and paths, how many were added so far */
};

struct loaded_stack {
    uint64_t number;
    uint32_t parent; /* its place in `stacks`, or DICT_NONE */
    frame_id frame;
    uint32_t depth;
    bool cut;
};

/* Finds a call count of the profile. */
struct counted {
    uint64_t function_hash, module;
    uint32_t number;
};

struct loader {
    struct reading *reading;
    struct profile *profile;
    struct merge merge;
    struct run_facts facts;
    struct strings strings;
    struct dict entries, stacks, counted;
    uint32_t earlier_frames; /* those of other files */
    uint64_t weight_ns;      /* of all samples so far */
    bool ended, has_samples, missing;

    VEC(frame_id) frames;
    sample_records samples;
    struct stacks_record branch;
};

struct loader *loader_create(struct reading *reading)
{
    struct loader *loader = xmalloc(sizeof *loader);
    *loader = (struct loader){
        .reading = reading,
        .profile = reading->profile,
        .entries = DICT_OF(struct loaded_record, value),
        .stacks = DICT_OF(struct loaded_stack, parent),
        .counted = DICT_OF(struct counted, number),
        .earlier_frames = profile_counts(reading->profile).frames,
    };
    return loader;
}

void loader_destroy(struct loader *loader)
{
    if (!loader)
        return;
    strings_deinit(&loader->strings);
    dict_deinit(&loader->entries);
    dict_deinit(&loader->stacks);
    dict_deinit(&loader->counted);
    VEC_FREE(&loader->frames);
    VEC_FREE(&loader->samples);
    VEC_FREE(&loader->branch.frames);
    free(loader);
}

bool loader_has_ended(const struct loader *loader)
{
    return loader->ended;
}

bool loader_has_samples(const struct loader *loader)
{
    return loader->has_samples;
}

static struct loaded_record *entry_of(struct loader *loader, enum record_tag tag, uint32_t number,
                                      bool *added)
{
    return dict_put(&loader->entries, &(struct loaded_record){.tag = tag, .number = number}, added);
}

static bool find(struct loader *loader, enum record_tag tag, uint32_t number, uint32_t *id)
{
    const struct loaded_record *entry =
        dict_get(&loader->entries, &(struct loaded_record){.tag = tag, .number = number});
    *id = entry ? (uint32_t)entry->value : 0;
    loader->missing |= !entry;
    return entry;
}

static module_id lost_module(struct loader *loader)
{
    return profile_put_module(loader->profile, &(struct profile_module){.path = LOST, .has_lines = true});
}

static const struct location lost_location = {.function = LOST, .file = "", .function_file = ""};

static frame_id lost_frame(struct loader *loader)
{
    frame_id id =
        profile_put_frame(loader->profile, &(struct profile_frame){.module = lost_module(loader)}, NULL);
    profile_name_frame(loader->profile, id, &lost_location, 1);
    return id;
}

static module_id module_of(struct loader *loader, uint32_t number)
{
    module_id id;
    return find(loader, RECORD_MODULE, number, &id) ? id : lost_module(loader);
}

static thread_id thread_of(struct loader *loader, uint32_t number)
{
    thread_id id;
    if (find(loader, RECORD_THREAD, number, &id))
        return id;
    return profile_put_thread(loader->profile, &(struct profile_thread){.name = LOST, .start = number});
}

static thread_id optional_thread_of(struct loader *loader, uint32_t number)
{
    return number == NO_THREAD ? NO_THREAD : thread_of(loader, number);
}

static uint64_t offset_ns(struct loader *loader)
{
    if (!loader->merge.placed)
        merge_facts(&loader->merge, loader->reading, &loader->facts);
    return loader->merge.offset_ns;
}

static uint32_t read_number(struct wire *wire)
{
    return wire_below(wire, 0, UINT32_MAX);
}

static void load_end(struct loader *loader, struct wire *wire)
{
    (void)wire;
    loader->ended = true;
}

static void load_run(struct loader *loader, struct wire *wire)
{
    struct run_facts *facts = &loader->facts;
    record_run(wire, facts);
    facts->command = strings_intern(&loader->strings, facts->command);
    facts->host = strings_intern(&loader->strings, facts->host);
    facts->engine = strings_intern(&loader->strings, facts->engine);
    if (!facts->unit && !facts_have_seconds(facts)) {
        facts->quantity = QUANTITY_SAMPLES;
        facts->unit = UNIT_COUNT;
    }
    facts->quantity = strings_intern(&loader->strings, facts->quantity);
    facts->unit = strings_intern(&loader->strings, facts->unit);
}

static void load_progress(struct loader *loader, struct wire *wire)
{
    record_progress(wire, &loader->facts);
}

static void load_module(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct profile_module module = {0};
    record_module(wire, &module);
    if (loader->reading->rights)
        module.rights = loader->reading->rights;
    if (!wire->failed)
        entry_of(loader, RECORD_MODULE, number, NULL)->value = profile_put_module(loader->profile, &module);
}

/* Without a build id, the same address in another file may be other code: a JIT's, or a rebuilt program's. */
static bool is_other_code(struct loader *loader, frame_id id, const struct frame_record *frame)
{
    struct location held[MAX_INLINE_DEPTH];
    if (id >= loader->earlier_frames || *profile_module(loader->profile, frame->frame.module)->build_id)
        return false;
    size_t length = profile_frame_chain(loader->profile, id, held);
    const struct location *ours = &frame->chain[frame->length - 1];
    return length && (strcmp(held[length - 1].function, ours->function) != 0 ||
                      (ours->line && held[length - 1].line != ours->line));
}

static frame_id put_frame(struct loader *loader, struct frame_record *frame)
{
    frame_id id = profile_put_frame(loader->profile, &frame->frame, NULL);
    for (int variant = 0; variant < MAX_VARIANTS && is_other_code(loader, id, frame); variant++) {
        frame->frame.address += VARIANT_STEP;
        id = profile_put_frame(loader->profile, &frame->frame, NULL);
    }
    return id;
}

static bool has_line(const struct profile *profile, frame_id id)
{
    struct location chain[MAX_INLINE_DEPTH];
    return profile_frame_revision(profile, id) && profile_frame_chain(profile, id, chain) && chain[0].line;
}

static void load_frame(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct frame_record frame = {0};
    record_frame(wire, &frame);
    if (wire->failed)
        return;
    if (!frame.length)
        frame.chain[frame.length++] = lost_location;
    frame.frame.module = module_of(loader, frame.frame.module);
    bool added;
    struct loaded_record *entry = entry_of(loader, RECORD_FRAME, number, &added);
    if (added)
        entry->value = put_frame(loader, &frame);
    frame_id id = (frame_id)entry->value;
    if (frame.chain[0].line || !has_line(loader->profile, id))
        profile_name_frame(loader->profile, id, frame.chain, frame.length);
}

static void load_thread(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct profile_thread thread = {0};
    record_thread(wire, &thread);
    if (!wire->failed)
        entry_of(loader, RECORD_THREAD, number, NULL)->value = profile_put_thread(loader->profile, &thread);
}

static void load_wait(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct profile_wait wait = {0};
    record_wait(wire, &wait);
    if (wire->failed)
        return;
    wait.owner = optional_thread_of(loader, wait.owner);
    entry_of(loader, RECORD_WAIT, number, NULL)->value = profile_put_wait(loader->profile, &wait);
}

static void load_stacks(struct loader *loader, struct wire *wire)
{
    struct stacks_record *branch = &loader->branch;
    record_stacks(wire, branch);
    struct loaded_stack stack = {.number = branch->first,
                                 .parent = dict_find(&loader->stacks, &branch->parent)};
    if (stack.parent != DICT_NONE) {
        const struct loaded_stack *parent = dict_at(&loader->stacks, stack.parent);
        stack.depth = parent->depth;
        stack.cut = parent->cut;
    } else if (branch->parent) {
        stack.cut = loader->missing = true;
    }
    wire->failed |= !branch->first || stack.depth + branch->frames.count > READER_MAX_DEPTH;
    for (size_t i = 0; i < branch->frames.count && !wire->failed; i++) {
        if (!find(loader, RECORD_FRAME, branch->frames.items[i], &stack.frame)) {
            stack.frame = lost_frame(loader);
            stack.cut = true;
        }
        stack.depth++;
        bool added;
        uint32_t place = dict_intern(&loader->stacks, &stack.number, &added);
        if (added)
            *(struct loaded_stack *)dict_at(&loader->stacks, place) = stack;
        wire->failed = !added;
        stack.parent = place;
        stack.number++;
    }
}

static void load_forget_stacks(struct loader *loader, struct wire *wire)
{
    (void)wire;
    dict_deinit(&loader->stacks);
}

static wait_id wait_of(struct loader *loader, uint32_t number)
{
    wait_id id = NO_WAIT;
    if (number == NO_WAIT || find(loader, RECORD_WAIT, number, &id))
        return id;
    return profile_put_wait(loader->profile,
                            &(struct profile_wait){.object = LOST, .kind = WAIT_OTHER, .owner = NO_THREAD});
}

/* Its frames hold until the next call. False if its times are beyond belief. */
static bool resolve_sample(struct loader *loader, const struct sample_record *record, struct sample *sample)
{
    *sample = record->sample;
    if (sample->time_ns > READER_MAX_NS || sample->weight_ns > READER_MAX_NS)
        return false;
    sample->time_ns += offset_ns(loader);
    sample->thread = thread_of(loader, sample->thread);
    sample->wait = wait_of(loader, sample->wait);

    const struct loaded_stack *stack = dict_get(&loader->stacks, &record->stack);
    loader->missing |= !stack;
    sample->cut |= !stack || stack->cut;
    sample->depth = stack ? stack->depth : 1;
    VEC_RESERVE(&loader->frames, sample->depth);
    frame_id *frame = loader->frames.items;
    sample->frames = frame;
    if (!stack)
        *frame = lost_frame(loader);
    for (; stack; stack = stack->parent == DICT_NONE ? NULL : dict_at(&loader->stacks, stack->parent))
        *frame++ = stack->frame;
    return true;
}

static void load_samples(struct loader *loader, struct wire *wire)
{
    record_samples(wire, &loader->samples);
    VEC_EACH (record, &loader->samples) {
        struct sample sample;
        wire->failed = wire->failed || !resolve_sample(loader, record, &sample) ||
                       loader->weight_ns + sample.weight_ns > READER_MAX_NS;
        if (wire->failed)
            return;
        loader->weight_ns += sample.weight_ns;
        loader->has_samples = true;
        profile_add_sample(loader->profile, &sample);
    }
}

static void load_snapshot(struct loader *loader, struct wire *wire)
{
    struct snapshot_record snapshot = {0};
    struct sample sample;
    record_snapshot(wire, &snapshot);
    wire->failed = wire->failed || snapshot.samples.count != 1 ||
                   !resolve_sample(loader, snapshot.samples.items, &sample);
    VEC_EACH (arguments, &snapshot.arguments)
        wire->failed = wire->failed || arguments->frame >= sample.depth;
    if (!wire->failed)
        profile_add_snapshot(loader->profile, &sample, snapshot.arguments.items, snapshot.arguments.count);
    VEC_FREE(&snapshot.samples);
    VEC_FREE(&snapshot.arguments);
}

static void load_note(struct loader *loader, struct wire *wire)
{
    struct profile_note note = {0};
    record_note(wire, &note);
    if (!wire->failed && (*note.text || loader->merge.first))
        profile_set_note(loader->profile, note.topic, *note.text ? note.text : NULL);
}

static void load_code(struct loader *loader, struct wire *wire)
{
    struct profile_code code = {0};
    record_code(wire, &code);
    wire->failed |= code.code.bytes.count > UINT64_MAX - code.code.address;
    if (!wire->failed)
        profile_add_code(loader->profile, module_of(loader, code.module), &code.code);
    code_deinit(&code.code);
}

static void load_source(struct loader *loader, struct wire *wire)
{
    struct profile_source source = {0};
    record_source(wire, &source);
    if (!wire->failed)
        profile_add_source(loader->profile, source.file, source.bytes, source.size);
}

/* How much an entry's running total has grown since it was last read. */
static uint64_t growth(struct loader *loader, enum record_tag tag, uint32_t number, uint64_t total)
{
    struct loaded_record *entry = entry_of(loader, tag, number, NULL);
    uint64_t grown = total > entry->value ? total - entry->value : 0;
    entry->value += grown;
    return grown;
}

static struct counted counted_key(const struct call_count *count)
{
    return (struct counted){XXH3_64bits(count->function, strlen(count->function)), count->module, 0};
}

static const struct call_count *held_count(struct loader *loader, const struct call_count *count)
{
    for (uint32_t number = loader->counted.count; number < profile_counts(loader->profile).call_counts;
         number++) {
        struct counted key = counted_key(profile_call_count(loader->profile, number));
        ((struct counted *)dict_put(&loader->counted, &key, NULL))->number = number;
    }
    struct counted key = counted_key(count);
    const struct counted *found = dict_get(&loader->counted, &key);
    return found ? profile_call_count(loader->profile, found->number) : NULL;
}

static void load_call_count(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct call_count count = {0};
    record_call_count(wire, &count);
    wire->failed |= count.since_ns > READER_MAX_NS || count.counted_ns > READER_MAX_NS;
    if (wire->failed)
        return;
    uint64_t own_calls = count.calls;
    count.calls = growth(loader, RECORD_CALL_COUNT, number, own_calls);
    count.module = module_of(loader, count.module);
    count.since_ns += offset_ns(loader);
    const struct call_count *held = held_count(loader, &count);
    if (held) {
        uint64_t end_ns = MAX(held->since_ns + held->counted_ns, count.since_ns + count.counted_ns);
        count.calls += held->calls;
        count.since_ns = MIN(held->since_ns, count.since_ns);
        count.counted_ns = end_ns - count.since_ns;
        if (count.calls != own_calls && !held->exact) { /* another file has a part in it */
            count.exact = false;
            count.note = held->note;
        }
    }
    profile_put_call_count(loader->profile, &count);
}

static void load_path(struct loader *loader, struct wire *wire)
{
    uint32_t number = read_number(wire);
    struct path_record path = {0};
    record_path(wire, &path);
    if (!wire->failed)
        profile_add_path(loader->profile, path.function, path.file, path.lines.items, path.lines.count,
                         growth(loader, RECORD_PATH, number, path.count));
    VEC_FREE(&path.lines);
}

static void load_correction(struct loader *loader, struct wire *wire)
{
    struct correction correction = {0};
    record_correction(wire, &correction);
    if (wire->failed)
        return;
    correction.module = module_of(loader, correction.module);
    correction.thread = optional_thread_of(loader, correction.thread);
    profile_add_correction(loader->profile, &correction);
}

static void load_process(struct loader *loader, struct wire *wire)
{
    struct profile_process process = {0};
    record_process(wire, &process);
    if (!wire->failed)
        profile_put_process(loader->profile, &process);
}

static void load_deadlock_member(struct loader *loader, struct wire *wire)
{
    struct member_record record = {0};
    struct deadlock_member *member = &record.member;
    record_deadlock_member(wire, &record);
    wire->failed |= !record.frames.count || member->seen_ns > READER_MAX_NS;
    if (!wire->failed) {
        bool added;
        struct loaded_record *cycle = entry_of(loader, RECORD_DEADLOCK_MEMBER, member->cycle, &added);
        cycle->value = added ? profile_counts(loader->profile).deadlock_members : cycle->value;
        member->cycle = (uint32_t)cycle->value;
        member->seen_ns += offset_ns(loader);
        member->thread = thread_of(loader, member->thread);
        member->wait = wait_of(loader, member->wait);
        VEC_EACH (frame, &record.frames)
            if (!find(loader, RECORD_FRAME, *frame, frame))
                *frame = lost_frame(loader);
        member->frames = record.frames.items;
        member->depth = record.frames.count;
        profile_put_deadlock_member(loader->profile, member);
    }
    VEC_FREE(&record.frames);
}

static void load_clock_mark(struct loader *loader, struct wire *wire)
{
    struct clock_mark mark = {0};
    record_clock_mark(wire, &mark);
    wire->failed |= mark.time_ns > READER_MAX_NS;
    if (!wire->failed)
        profile_add_clock_mark(loader->profile,
                               (struct clock_mark){mark.time_ns + offset_ns(loader), mark.unix_ns});
}

static void load_resident_marks(struct loader *loader, struct wire *wire)
{
    struct marks_record record = {0};
    record_resident_marks(wire, &record);
    VEC_EACH (mark, &record.marks) {
        wire->failed |= mark->time_ns > READER_MAX_NS;
        if (!wire->failed)
            profile_add_resident_mark(loader->profile, record.host, record.pid,
                                      (struct resident_mark){mark->time_ns + offset_ns(loader), mark->bytes});
    }
    VEC_FREE(&record.marks);
}

static void load_memory(struct loader *loader, struct wire *wire)
{
    struct memory_record record = {0};
    VEC(struct holding) holdings = {0};
    uint64_t bytes = 0;
    record_memory(wire, &record);
    VEC_EACH (each, &record.holdings) {
        struct sample sample;
        wire->failed = wire->failed || !resolve_sample(loader, each, &sample) ||
                       (bytes += sample.weight_ns) > READER_MAX_NS / COUNT_WEIGHT_NS;
        if (wire->failed)
            break;
        uint32_t stack = profile_put_held_stack(loader->profile, sample.frames, sample.depth, sample.cut);
        if (stack == NO_HELD_STACK)
            stack = profile_put_held_stack(loader->profile, sample.frames, 1, true);
        VEC_PUSH(&holdings,
                 (struct holding){sample.time_ns, sample.weight_ns, stack, sample.thread,
                                  profile_wait(loader->profile, sample.wait)->memory, sample.count});
    }
    if (!wire->failed) {
        bool added;
        struct loaded_record *source = entry_of(loader, RECORD_MEMORY, 0, &added);
        source->value = added ? profile_counts(loader->profile).memory_sources : source->value;
        profile_set_memory(loader->profile, (uint32_t)source->value,
                           &(struct gained_memory){holdings.items, holdings.count,
                                                   MIN(record.since_ns, READER_MAX_NS) + offset_ns(loader),
                                                   record.released_bytes, record.is_estimate});
    }
    VEC_FREE(&holdings);
    VEC_FREE(&record.holdings);
}

static void (*const loads[RECORD_TAG_COUNT])(struct loader *loader, struct wire *wire) = {
    [RECORD_END] = load_end,
    [RECORD_RUN] = load_run,
    [RECORD_PROGRESS] = load_progress,
    [RECORD_MODULE] = load_module,
    [RECORD_FRAME] = load_frame,
    [RECORD_THREAD] = load_thread,
    [RECORD_WAIT] = load_wait,
    [RECORD_STACKS] = load_stacks,
    [RECORD_FORGET_STACKS] = load_forget_stacks,
    [RECORD_SAMPLES] = load_samples,
    [RECORD_SNAPSHOT] = load_snapshot,
    [RECORD_NOTE] = load_note,
    [RECORD_CODE] = load_code,
    [RECORD_SOURCE] = load_source,
    [RECORD_CALL_COUNT] = load_call_count,
    [RECORD_PATH] = load_path,
    [RECORD_CORRECTION] = load_correction,
    [RECORD_PROCESS] = load_process,
    [RECORD_DEADLOCK_MEMBER] = load_deadlock_member,
    [RECORD_CLOCK_MARK] = load_clock_mark,
    [RECORD_RESIDENT_MARKS] = load_resident_marks,
    [RECORD_MEMORY] = load_memory,
};

bool loader_take(struct loader *loader, const byte_list *records, uint64_t watched_ns)
{
    struct wire block = {.at = records->items, .end = records->items + records->count};
    bool whole = true;
    loader->missing = false;
    loader->facts.watched_ns = watched_ns;
    while (block.at < block.end) {
        uint32_t tag = read_number(&block);
        struct wire record = {0};
        size_t size = 0;
        wire_bytes(&block, &record.at, &size);
        record.end = record.at + size;
        if (!block.failed && tag < RECORD_TAG_COUNT)
            loads[tag](loader, &record);
        whole &= !record.failed && !block.failed;
    }
    /* A recorder's first block may come before its clock has started. */
    if (loader->merge.placed || watched_ns || loader->ended)
        merge_facts(&loader->merge, loader->reading, &loader->facts);
    return whole && !loader->missing;
}
