#include "formats/recording/writer.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/dict.h"
#include "formats/recording/blocks.h"

enum {
    SAMPLES_PER_RECORD = 1 << 14,
    MAX_STACKS = 1 << 18, /* then they are forgotten, so that memory stays flat */
};

/* This often the tables are written anew, so that damage to one of them ends there. */
#define RENEWAL_NS (60 * NS_PER_S)

/* All holdings are written each time, so that is done less often for more. */
#define HOLDING_REST_NS NS_PER_MS

struct written_stack {
    uint32_t parent; /* its place in `stacks` plus one, or 0 */
    frame_id frame;
};

struct frame_state {
    uint32_t revision; /* as it was written */
    bool used;         /* by any sample so far */
    bool due;
    bool written; /* since the last renewal */
};

/* What was last written of a numbered entry. */
struct written_record {
    uint32_t tag, number;
    uint64_t hash;
    uint64_t flush; /* in which it was last looked at */
};

struct writer {
    struct profile *profile;
    struct recorder_options options;
    struct block_writer blocks;
    byte_list body;
    uint64_t flush, renewed_ns, from_ns;

    struct dict entries, stacks;
    VEC(struct frame_state) frames;
    uint64_t forgotten_stacks;
    uint32_t written_stacks, written_codes, written_sources, written_marks;

    sample_records samples;
    sample_records snapshot_samples;
    VEC(byte_list) snapshots;
    struct memory_record memory;
    uint64_t next_memory_ns;
};

struct writer *writer_create(struct profile *profile, const struct recorder_options *options)
{
    struct writer *writer = xmalloc(sizeof *writer);
    *writer = (struct writer){
        .profile = profile,
        .options = *options,
        .entries = DICT_OF(struct written_record, hash),
        .stacks = DICT_OF_KEYS(struct written_stack),
    };
    return writer;
}

void writer_destroy(struct writer *writer)
{
    block_writer_deinit(&writer->blocks);
    dict_deinit(&writer->entries);
    dict_deinit(&writer->stacks);
    VEC_EACH (snapshot, &writer->snapshots)
        VEC_FREE(snapshot);
    VEC_FREE(&writer->snapshots);
    VEC_FREE(&writer->snapshot_samples);
    VEC_FREE(&writer->memory.holdings);
    VEC_FREE(&writer->samples);
    VEC_FREE(&writer->frames);
    VEC_FREE(&writer->body);
    free(writer);
}

void writer_begin(struct writer *writer, FILE *stream)
{
    writer->blocks.stream = stream;
    block_write_file_header(&writer->blocks);
}

uint64_t writer_bytes(const struct writer *writer)
{
    return writer->blocks.bytes;
}

static void use_frame(struct writer *writer, frame_id id)
{
    if (id >= writer->frames.count)
        VEC_RESIZE(&writer->frames, (size_t)id + 1);
    struct frame_state *state = &writer->frames.items[id];
    state->used = true;
    state->due = !state->written;
}

static struct sample_record intern_sample(struct writer *writer, const struct sample *sample)
{
    size_t depth = MIN(sample->depth, READER_MAX_DEPTH);
    uint32_t parent = 0;
    for (size_t i = depth; i-- > 0;) {
        bool added;
        parent = dict_intern(&writer->stacks, &(struct written_stack){parent, sample->frames[i]}, &added) + 1;
        if (added)
            use_frame(writer, sample->frames[i]);
    }
    struct sample_record record = {*sample, writer->forgotten_stacks + parent};
    record.sample.cut |= depth < sample->depth;
    record.sample.frames = NULL;
    return record;
}

void writer_skip_to(struct writer *writer, uint64_t from_ns)
{
    writer->from_ns = from_ns;
}

void writer_add_sample(struct writer *writer, const struct sample *sample)
{
    struct sample kept = *sample;
    uint64_t early_ns = writer->from_ns - MIN(sample->time_ns, writer->from_ns);
    if (early_ns && early_ns >= sample->weight_ns)
        return;
    if (early_ns) {
        kept.weight_ns -= early_ns;
        kept.count = (uint32_t)((double)kept.count * (double)kept.weight_ns / (double)sample->weight_ns);
    }
    kept.time_ns = sample->time_ns + early_ns - writer->from_ns;
    VEC_PUSH(&writer->samples, intern_sample(writer, &kept));
}

void writer_add_snapshot(struct writer *writer, const struct sample *sample,
                         const struct snapshot_arguments *arguments, size_t count)
{
    if (!writer->options.with_values)
        return;
    struct sample_record record = intern_sample(writer, sample);
    struct snapshot_record snapshot = {.samples = {&record, 1, 1}};
    VEC_APPEND(&snapshot.arguments, arguments, count);
    byte_list body = {0};
    record_snapshot(&(struct wire){.out = &body}, &snapshot);
    VEC_FREE(&snapshot.arguments);
    VEC_PUSH(&writer->snapshots, body);
    VEC_PUSH(&writer->snapshot_samples, record);
}

bool writer_is_full(const struct writer *writer)
{
    return writer->samples.count >= SAMPLES_PER_RECORD || writer->stacks.count >= MAX_STACKS;
}

static struct wire begin_record(struct writer *writer)
{
    writer->body.count = 0;
    return (struct wire){.out = &writer->body};
}

static struct wire begin_numbered(struct writer *writer, uint32_t number)
{
    struct wire wire = begin_record(writer);
    wire_u32(&wire, &number);
    return wire;
}

static void end_record(struct writer *writer, enum record_tag tag)
{
    block_add_record(&writer->blocks, tag, &writer->body);
}

static struct written_record *entry_of(struct writer *writer, enum record_tag tag, uint32_t number)
{
    return dict_put(&writer->entries, &(struct written_record){.tag = tag, .number = number}, NULL);
}

static void end_if_changed(struct writer *writer, enum record_tag tag, uint32_t number)
{
    struct written_record *entry = entry_of(writer, tag, number);
    uint64_t hash = XXH3_64bits(writer->body.items, writer->body.count);
    if (entry->hash != hash)
        end_record(writer, tag);
    entry->hash = hash;
    entry->flush = writer->flush;
}

/* Writes a numbered entry, unless the file has it as it is. */
#define UPDATE(writer, tag, number, layout, value) \
    do { \
        struct wire wire_ = begin_numbered(writer, number); \
        layout(&wire_, &(value)); \
        end_if_changed(writer, tag, number); \
    } while (0)

/* The entry's hash is the time of the last that was written, plus one. */
static void write_marks(struct writer *writer, const struct profile_process *process)
{
    struct resident_marks marks = profile_resident_marks(writer->profile, process->host, process->pid);
    struct written_record *entry = entry_of(writer, RECORD_RESIDENT_MARKS, (uint32_t)process->pid);
    struct marks_record record = {process->host, process->pid, {0}};
    for (size_t i = 0; i < marks.count; i++) {
        if (marks.items[i].time_ns < entry->hash ||
            (i + 1 < marks.count && marks.items[i + 1].time_ns <= writer->from_ns))
            continue;
        VEC_PUSH(&record.marks,
                 (struct resident_mark){MAX(marks.items[i].time_ns, writer->from_ns) - writer->from_ns,
                                        marks.items[i].bytes});
        entry->hash = marks.items[i].time_ns + 1;
    }
    struct wire wire = begin_record(writer);
    record_resident_marks(&wire, &record);
    if (record.marks.count)
        end_record(writer, RECORD_RESIDENT_MARKS);
    VEC_FREE(&record.marks);
}

static void update_thread(struct writer *writer, thread_id id)
{
    if (id == NO_THREAD || entry_of(writer, RECORD_THREAD, id)->flush == writer->flush)
        return;
    struct profile_thread thread = *profile_thread(writer->profile, id);
    UPDATE(writer, RECORD_THREAD, id, record_thread, thread);
    const struct profile_process *held = profile_process(writer->profile, thread.host, thread.pid);
    if (!held || entry_of(writer, RECORD_PROCESS, (uint32_t)thread.pid)->flush == writer->flush)
        return;
    struct profile_process process = *held;
    struct wire wire = begin_record(writer);
    record_process(&wire, &process);
    end_if_changed(writer, RECORD_PROCESS, (uint32_t)thread.pid);
    write_marks(writer, held);
}

static void update_wait(struct writer *writer, wait_id id)
{
    if (id == NO_WAIT || entry_of(writer, RECORD_WAIT, id)->flush)
        return;
    struct profile_wait wait = *profile_wait(writer->profile, id);
    update_thread(writer, wait.owner);
    UPDATE(writer, RECORD_WAIT, id, record_wait, wait);
}

/* Threads and waits can be very many, so only those of the new samples are looked at. */
static void update_threads_and_waits(struct writer *writer, const sample_records *samples)
{
    VEC_EACH (each, samples) {
        update_thread(writer, each->sample.thread);
        update_wait(writer, each->sample.wait);
    }
}

static void write_frames(struct writer *writer)
{
    for (frame_id id = 0; id < writer->frames.count; id++) {
        struct frame_state *state = &writer->frames.items[id];
        uint32_t revision = profile_frame_revision(writer->profile, id);
        if (!state->used || (!state->due && state->revision == revision))
            continue;
        struct frame_record frame;
        frame.frame = *profile_frame(writer->profile, id);
        frame.length = revision ? profile_frame_chain(writer->profile, id, frame.chain) : 0;
        struct wire wire = begin_numbered(writer, id);
        record_frame(&wire, &frame);
        end_record(writer, RECORD_FRAME);
        *state = (struct frame_state){.revision = revision, .used = true, .written = true};
    }
}

static void write_stacks(struct writer *writer)
{
    struct stacks_record branch = {0};
    for (uint32_t at = writer->written_stacks; at < writer->stacks.count;) {
        const struct written_stack *stack = dict_at(&writer->stacks, at);
        branch.first = writer->forgotten_stacks + at + 1;
        branch.parent = stack->parent ? writer->forgotten_stacks + stack->parent : 0;
        branch.frames.count = 0;
        do
            VEC_PUSH(&branch.frames, stack++->frame);
        while (++at < writer->stacks.count && stack->parent == at);
        struct wire wire = begin_record(writer);
        record_stacks(&wire, &branch);
        end_record(writer, RECORD_STACKS);
    }
    writer->written_stacks = writer->stacks.count;
    VEC_FREE(&branch.frames);
}

static void write_tables(struct writer *writer, const struct profile_counts *counts, bool last)
{
    struct run_facts facts = *profile_facts(writer->profile);
    struct wire wire = begin_record(writer);
    if (writer->from_ns) {
        facts.started_ns = profile_unix_ns(writer->profile, writer->from_ns);
        facts.launched = false;
    }
    record_run(&wire, &facts);
    end_if_changed(writer, RECORD_RUN, 0);
    for (module_id id = 0; id < counts->modules; id++) {
        struct profile_module module = *profile_module(writer->profile, id);
        UPDATE(writer, RECORD_MODULE, id, record_module, module);
    }
    for (thread_id id = 0; last && !writer->from_ns && id < counts->threads; id++)
        update_thread(writer, id);
    for (uint32_t number = 0; number < counts->deadlock_members; number++) {
        const struct deadlock_member *member = profile_deadlock_member(writer->profile, number);
        update_thread(writer, member->thread);
        update_wait(writer, member->wait);
        for (size_t i = 0; i < member->depth; i++)
            use_frame(writer, member->frames[i]);
    }
    update_threads_and_waits(writer, &writer->samples);
    update_threads_and_waits(writer, &writer->snapshot_samples);
    update_threads_and_waits(writer, &writer->memory.holdings);
    write_frames(writer);
    write_stacks(writer);
}

static void write_samples(struct writer *writer)
{
    struct run_facts facts = *profile_facts(writer->profile);
    struct wire wire = begin_record(writer);
    record_progress(&wire, &facts);
    end_record(writer, RECORD_PROGRESS);
    for (size_t at = 0; at < writer->samples.count; at += SAMPLES_PER_RECORD) {
        size_t count = MIN(writer->samples.count - at, SAMPLES_PER_RECORD);
        wire = begin_record(writer);
        record_samples(&wire, &(sample_records){writer->samples.items + at, count, count});
        end_record(writer, RECORD_SAMPLES);
    }
    VEC_EACH (snapshot, &writer->snapshots) {
        block_add_record(&writer->blocks, RECORD_SNAPSHOT, snapshot);
        VEC_FREE(snapshot);
    }
    writer->samples.count = writer->snapshot_samples.count = writer->snapshots.count = 0;
}

/* Returns whether it is to be written. */
static bool gather_memory(struct writer *writer, const struct profile_counts *counts, bool last)
{
    struct memory_record *record = &writer->memory;
    record->released_bytes = record->holdings.count = 0;
    if (!counts->memory_sources || (!last && writer->blocks.watched_ns < writer->next_memory_ns))
        return false;
    frame_list frames = {0};
    for (uint32_t source = 0; source < counts->memory_sources; source++) {
        const struct gained_memory *memory = profile_memory(writer->profile, source);
        record->released_bytes += writer->from_ns ? 0 : memory->released_bytes;
        record->since_ns = source ? 0 : MAX(memory->since_ns, writer->from_ns) - writer->from_ns;
        record->is_estimate |= memory->is_estimate;
        for (size_t i = 0; i < memory->count && record->holdings.count < WIRE_MAX_LIST; i++) {
            struct sample sample = profile_holding_sample(writer->profile, &memory->holdings[i], &frames);
            sample.time_ns -= writer->from_ns;
            if (memory->holdings[i].time_ns >= writer->from_ns)
                VEC_PUSH(&record->holdings, intern_sample(writer, &sample));
        }
    }
    VEC_FREE(&frames);
    writer->next_memory_ns = writer->blocks.watched_ns + (record->holdings.count + 1) * HOLDING_REST_NS;
    return true;
}

static void write_circumstances(struct writer *writer, const struct profile_counts *counts)
{
    uint64_t from_ns = writer->from_ns;
    for (uint32_t number = 0; number < counts->deadlock_members; number++) {
        struct member_record record = {*profile_deadlock_member(writer->profile, number), {0}};
        if (record.member.seen_ns < from_ns)
            continue;
        record.member.seen_ns -= from_ns;
        VEC_APPEND(&record.frames, record.member.frames, record.member.depth);
        struct wire wire = begin_record(writer);
        record_deadlock_member(&wire, &record);
        end_if_changed(writer, RECORD_DEADLOCK_MEMBER, number);
        VEC_FREE(&record.frames);
    }
    while (writer->written_marks < counts->clock_marks) {
        struct clock_mark mark = *profile_clock_mark(writer->profile, writer->written_marks++);
        mark.time_ns = MAX(mark.time_ns, from_ns);
        mark = (struct clock_mark){mark.time_ns - from_ns, profile_unix_ns(writer->profile, mark.time_ns)};
        struct wire wire = begin_record(writer);
        record_clock_mark(&wire, &mark);
        end_record(writer, RECORD_CLOCK_MARK);
    }
}

static void write_findings(struct writer *writer, const struct profile_counts *counts)
{
    for (uint32_t number = 0; number < counts->notes; number++) {
        struct profile_note note = *profile_note(writer->profile, number);
        struct wire wire = begin_record(writer);
        record_note(&wire, &note);
        end_if_changed(writer, RECORD_NOTE, number);
    }
    for (uint32_t number = 0; number < counts->call_counts; number++) {
        struct call_count count = *profile_call_count(writer->profile, number);
        UPDATE(writer, RECORD_CALL_COUNT, number, record_call_count, count);
    }
    for (uint32_t number = 0; number < counts->paths; number++) {
        const struct profile_path *held = profile_path(writer->profile, number);
        struct path_record path = {held->function, held->file, held->count, {0}};
        VEC_APPEND(&path.lines, held->lines, held->length);
        UPDATE(writer, RECORD_PATH, number, record_path, path);
        VEC_FREE(&path.lines);
    }
}

static void write_code_and_sources(struct writer *writer, const struct profile_counts *counts)
{
    while (writer->written_codes < counts->codes) {
        struct profile_code code = *profile_code(writer->profile, writer->written_codes++);
        struct wire wire = begin_record(writer);
        record_code(&wire, &code);
        end_record(writer, RECORD_CODE);
    }
    while (writer->options.with_source && writer->written_sources < counts->sources) {
        struct profile_source source = *profile_source_at(writer->profile, writer->written_sources++);
        struct wire wire = begin_record(writer);
        record_source(&wire, &source);
        end_record(writer, RECORD_SOURCE);
    }
}

static void write_correction(void *context, const struct correction *correction)
{
    struct correction copy = *correction;
    struct wire wire = begin_record(context);
    record_correction(&wire, &copy);
    end_record(context, RECORD_CORRECTION);
}

static void write_mark(struct writer *writer, enum record_tag tag)
{
    block_add_record(&writer->blocks, tag, &(byte_list){0});
}

static void forget_stacks(struct writer *writer)
{
    writer->forgotten_stacks += writer->stacks.count;
    writer->written_stacks = 0;
    dict_deinit(&writer->stacks);
    write_mark(writer, RECORD_FORGET_STACKS);
}

static void renew(struct writer *writer)
{
    writer->renewed_ns = writer->blocks.watched_ns;
    dict_deinit(&writer->entries);
    VEC_EACH (state, &writer->frames)
        state->written = false;
    forget_stacks(writer);
}

/* Tables, samples and the rest each have blocks of their own, so that damage to one spares the others. */
void writer_flush(struct writer *writer, bool last)
{
    struct profile_counts counts = profile_counts(writer->profile);
    writer->flush++;
    writer->blocks.watched_ns = profile_facts(writer->profile)->watched_ns - writer->from_ns;
    bool has_memory = gather_memory(writer, &counts, last);
    write_tables(writer, &counts, last);
    block_end(&writer->blocks);
    write_samples(writer);
    if (has_memory) {
        struct wire wire = begin_record(writer);
        record_memory(&wire, &writer->memory);
        end_record(writer, RECORD_MEMORY);
    }
    block_end(&writer->blocks);
    write_findings(writer, &counts);
    write_circumstances(writer, &counts);
    write_code_and_sources(writer, &counts);
    if (last) {
        profile_each_correction(writer->profile, write_correction, writer);
        block_end(&writer->blocks);
        write_mark(writer, RECORD_END);
    } else if (writer->blocks.watched_ns - writer->renewed_ns >= RENEWAL_NS) {
        renew(writer);
    } else if (writer->stacks.count >= MAX_STACKS) {
        forget_stacks(writer);
    }
    block_end(&writer->blocks);
}
