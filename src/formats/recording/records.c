#include "formats/recording/records.h"

/* One more than the id, so that NO_THREAD is 0. */
static void optional_thread(struct wire *wire, thread_id *thread)
{
    uint32_t number = *thread + 1;
    wire_u32(wire, &number);
    *thread = number - 1;
}

/* A field that earlier files lack. It then reads as NULL. */
static void later_text(struct wire *wire, const char **text)
{
    if (wire->out || wire->at < wire->end)
        wire_text(wire, text);
    else
        *text = NULL;
}

/* The same for a number, which then reads as 0. */
static uint32_t later_below(struct wire *wire, uint32_t value, uint32_t limit)
{
    return wire->out || wire->at < wire->end ? wire_below(wire, value, limit) : 0;
}

static void location_fields(struct wire *wire, struct location *location)
{
    wire_text(wire, &location->function);
    wire_text(wire, &location->function_file);
    wire_u32(wire, &location->function_line);
    wire_text(wire, &location->file);
    wire_u32(wire, &location->line);
}

void record_run(struct wire *wire, struct run_facts *facts)
{
    wire_text(wire, &facts->command);
    wire_text(wire, &facts->host);
    wire_text(wire, &facts->engine);
    wire_i32(wire, &facts->pid);
    wire_u64(wire, &facts->started_ns);
    wire_bool(wire, &facts->untimed);
    wire_bool(wire, &facts->launched);
    later_text(wire, &facts->quantity);
    later_text(wire, &facts->unit);
    facts->knows_kernel = later_below(wire, facts->knows_kernel, 2);
}

void record_progress(struct wire *wire, struct run_facts *facts)
{
    wire_u32(wire, &facts->runs);
    wire_decimal(wire, &facts->rate_hz);
    wire_decimal(wire, &facts->loss_percent);
    wire_decimal(wire, &facts->late_percent);
}

void record_module(struct wire *wire, struct profile_module *module)
{
    wire_text(wire, &module->path);
    wire_text(wire, &module->build_id);
    wire_bool(wire, &module->is_executable);
    wire_bool(wire, &module->has_lines);
    wire_text(wire, &module->note);
    later_text(wire, &module->rights);
}

void record_frame(struct wire *wire, struct frame_record *frame)
{
    wire_u32(wire, &frame->frame.module);
    wire_u64(wire, &frame->frame.address);
    uint32_t flags = wire_below(wire, frame->frame.flags % FRAME_ROLE_UNIT, FRAME_ROLE_UNIT);
    frame->length = wire_length(wire, frame->length, MAX_INLINE_DEPTH);
    for (size_t i = 0; i < frame->length; i++)
        location_fields(wire, &frame->chain[i]);
    frame->frame.flags =
        flags + FRAME_ROLE_UNIT * later_below(wire, frame_role_of(&frame->frame), FRAME_ROLE_COUNT);
}

void record_thread(struct wire *wire, struct profile_thread *thread)
{
    wire_text(wire, &thread->host);
    wire_i32(wire, &thread->pid);
    wire_i32(wire, &thread->tid);
    wire_u64(wire, &thread->start);
    wire_text(wire, &thread->name);
    wire_text(wire, &thread->executable);
    thread->kind = later_below(wire, thread->kind, THREAD_KIND_COUNT);
}

void record_wait(struct wire *wire, struct profile_wait *wait)
{
    wire_text(wire, &wait->syscall);
    wire_text(wire, &wait->object);
    uint32_t kind = wait->kind;
    wire_u32(wire, &kind);
    wait->kind = kind < WAIT_KIND_COUNT ? (enum wait_kind)kind : WAIT_OTHER;
    optional_thread(wire, &wait->owner);
    if (!wire->out && wire->at == wire->end) {
        wait->purpose = wait_kind_is_passive(wait->kind) ? PURPOSE_PRESUMED_WORK : PURPOSE_UNKNOWN;
        return;
    }
    uint32_t purpose = wait->purpose, use = wait->use;
    wire_u32(wire, &purpose);
    wire_u32(wire, &use);
    wait->purpose = purpose < PURPOSE_COUNT ? (enum wait_purpose)purpose : PURPOSE_UNKNOWN;
    wait->use = use < USE_COUNT ? (enum call_use)use : USE_OTHER;
    wire_i32(wire, &wait->peer);
    wire_u32(wire, &wait->other_peers);
    wire_text(wire, &wait->peer_name);
    wire_u64(wire, &wait->channel);
    uint32_t work = later_below(wire, wait->work, UINT32_MAX);
    wait->work = work < KERNEL_WORK_COUNT ? (enum kernel_work)work : KERNEL_NOTHING;
    wait->memory = later_below(wire, wait->memory, MEMORY_KIND_COUNT);
}

void record_process(struct wire *wire, struct profile_process *process)
{
    wire_text(wire, &process->host);
    wire_i32(wire, &process->pid);
    wire_text(wire, &process->command);
    wire_bool(wire, &process->is_followed);
    wire_u32(wire, &process->threads);
    wire_u32(wire, &process->processors);
    wire_u64(wire, &process->resident_bytes);
    wire_text(wire, &process->cgroup);
    wire_decimal(wire, &process->limit);
    wire_u64(wire, &process->throttled_ns);
    if (!wire->out && wire->at == wire->end)
        return;
    wire_u64(wire, &process->memory_limit_bytes);
    wire_u64(wire, &process->room_bytes);
}

void record_resident_marks(struct wire *wire, struct marks_record *record)
{
    struct resident_mark previous = {0};
    wire_text(wire, &record->host);
    wire_i32(wire, &record->pid);
    WIRE_LIST(wire, &record->marks, WIRE_MAX_LIST);
    VEC_EACH (mark, &record->marks) {
        wire_delta(wire, &mark->time_ns, &previous.time_ns);
        wire_delta(wire, &mark->bytes, &previous.bytes);
    }
}

void record_memory(struct wire *wire, struct memory_record *record)
{
    wire_u64(wire, &record->since_ns);
    wire_u64(wire, &record->released_bytes);
    wire_bool(wire, &record->is_estimate);
    record_samples(wire, &record->holdings);
}

void record_deadlock_member(struct wire *wire, struct member_record *record)
{
    wire_u32(wire, &record->member.cycle);
    wire_u32(wire, &record->member.place);
    wire_u64(wire, &record->member.seen_ns);
    wire_u32(wire, &record->member.thread);
    wire_u32(wire, &record->member.wait);
    WIRE_LIST(wire, &record->frames, READER_MAX_DEPTH);
    VEC_EACH (frame, &record->frames)
        wire_u32(wire, frame);
}

void record_clock_mark(struct wire *wire, struct clock_mark *mark)
{
    wire_u64(wire, &mark->time_ns);
    wire_u64(wire, &mark->unix_ns);
}

void record_stacks(struct wire *wire, struct stacks_record *stacks)
{
    wire_u64(wire, &stacks->first);
    wire_u64(wire, &stacks->parent);
    WIRE_LIST(wire, &stacks->frames, READER_MAX_DEPTH);
    VEC_EACH (frame, &stacks->frames)
        wire_u32(wire, frame);
}

/* Column by column, which compresses far better than sample by sample. */
void record_samples(struct wire *wire, sample_records *samples)
{
    WIRE_LIST(wire, samples, WIRE_MAX_LIST);
    uint64_t previous_ns = 0;
    VEC_EACH (each, samples)
        wire_delta(wire, &each->sample.time_ns, &previous_ns);
    VEC_EACH (each, samples)
        wire_u64(wire, &each->sample.weight_ns);
    VEC_EACH (each, samples)
        wire_u32(wire, &each->sample.count);
    VEC_EACH (each, samples)
        wire_u32(wire, &each->sample.new_waits);
    VEC_EACH (each, samples)
        wire_u32(wire, &each->sample.thread);
    VEC_EACH (each, samples)
        wire_u32(wire, &each->sample.wait);
    VEC_EACH (each, samples)
        each->sample.state = wire_below(wire, each->sample.state, STATE_COUNT);
    VEC_EACH (each, samples)
        each->sample.use = wire_below(wire, each->sample.use, SAMPLE_USE_COUNT);
    VEC_EACH (each, samples)
        wire_bool(wire, &each->sample.cut);
    VEC_EACH (each, samples)
        wire_u64(wire, &each->stack);
}

void record_snapshot(struct wire *wire, struct snapshot_record *snapshot)
{
    record_samples(wire, &snapshot->samples);
    WIRE_LIST(wire, &snapshot->arguments, WIRE_MAX_LIST);
    VEC_EACH (arguments, &snapshot->arguments) {
        wire_u32(wire, &arguments->frame);
        arguments->inlined = wire_below(wire, arguments->inlined, MAX_INLINE_DEPTH);
        wire_text(wire, &arguments->text);
    }
}

void record_note(struct wire *wire, struct profile_note *note)
{
    wire_text(wire, &note->topic);
    wire_text(wire, &note->text);
}

struct span_file {
    const char *name;
    uint64_t line; /* of its last span */
};

/* A file is named where it first appears. Inlining makes spans many, and a line is near the last in its file.
 */
static void code_spans(struct wire *wire, struct code *code)
{
    WIRE_LIST(wire, &code->spans, WIRE_MAX_LIST);
    uint64_t address = code->address;
    VEC_EACH (span, &code->spans)
        wire_delta(wire, &span->address, &address);
    VEC(struct span_file) files = {0};
    VEC_EACH (span, &code->spans) {
        uint32_t number = 0;
        while (wire->out && number < files.count && files.items[number].name != span->file)
            number++;
        number = wire_below(wire, number, (uint32_t)files.count + 1);
        if (!files.items || number == files.count) {
            wire_text(wire, &span->file);
            VEC_PUSH(&files, (struct span_file){span->file, 0});
        }
        uint64_t line = span->line;
        wire_delta(wire, &line, &files.items[number].line);
        span->file = files.items[number].name;
        span->line = (uint32_t)line;
    }
    VEC_FREE(&files);
}

void record_code(struct wire *wire, struct profile_code *record)
{
    struct code *code = &record->code;
    wire_u32(wire, &record->module);
    wire_text(wire, &code->function);
    wire_u64(wire, &code->address);

    const uint8_t *bytes = code->bytes.items;
    size_t size = code->bytes.count;
    wire_bytes(wire, &bytes, &size);
    if (!wire->out)
        VEC_APPEND(&code->bytes, bytes, size);

    code_spans(wire, code);
    uint64_t previous = 0;
    WIRE_LIST(wire, &code->targets, WIRE_MAX_LIST);
    VEC_EACH (target, &code->targets) {
        wire_delta(wire, &target->address, &previous);
        wire_text(wire, &target->name);
    }
    if (wire->out || wire->at < wire->end)
        wire_u32(wire, &code->machine);
}

void record_source(struct wire *wire, struct profile_source *source)
{
    const uint8_t *bytes = (const uint8_t *)source->bytes;
    wire_text(wire, &source->file);
    wire_bytes(wire, &bytes, &source->size);
    source->bytes = (const char *)bytes;
}

void record_call_count(struct wire *wire, struct call_count *count)
{
    wire_text(wire, &count->function);
    wire_u32(wire, &count->module);
    wire_u64(wire, &count->calls);
    wire_u64(wire, &count->since_ns);
    wire_u64(wire, &count->counted_ns);
    wire_bool(wire, &count->exact);
    wire_text(wire, &count->note);
}

void record_path(struct wire *wire, struct path_record *path)
{
    wire_text(wire, &path->function);
    wire_text(wire, &path->file);
    wire_u64(wire, &path->count);
    WIRE_LIST(wire, &path->lines, WIRE_MAX_LIST);
    VEC_EACH (line, &path->lines)
        wire_u32(wire, line);
}

void record_correction(struct wire *wire, struct correction *correction)
{
    location_fields(wire, &correction->location);
    wire_u32(wire, &correction->module);
    optional_thread(wire, &correction->thread);
    wire_u32(wire, &correction->kind);
    wire_i64(wire, &correction->weight_ns);
    wire_i64(wire, &correction->count);
    wire_i64(wire, &correction->new_waits);
    wire_i64(wire, &correction->self_weight_ns);
    wire_i64(wire, &correction->self_new_waits);
}
