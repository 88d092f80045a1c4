#include "sampler/capture.h"

#include <sys/param.h>

#include "sampler/ledger.h"
#include "sampler/scripting.h"

enum {
    FIRST_REACH = 32 << 10,
    MOST_STACK_BYTES = 16 << 20, /* of each piece; a larger stack is cut */
    GROWTH = 4,
};

static size_t read_piece(struct sampler *sampler, pid_t tid, struct stack_copy *copy, size_t index,
                         size_t size)
{
    struct stack_piece *piece = &copy->pieces[index];
    struct live_memory live = live_memory_of(tid);
    VEC_RESERVE(&sampler->stack_bytes[index], size);
    uint8_t *bytes = sampler->stack_bytes[index].items;
    size_t got =
        live.memory.read(&live.memory, piece->address + piece->size, bytes + piece->size, size - piece->size);
    piece->bytes = bytes;
    piece->size += got;
    return got;
}

/* False if nothing can be read at `sp`. */
static bool copy_from(struct sampler *sampler, struct watched_thread *thread, struct capture *capture,
                      uint64_t sp)
{
    const struct stack_extent *extent = &thread->extent;
    uint64_t end = sp + MAX(extent->reach, FIRST_REACH);
    uint64_t known_end =
        sp < extent->root && extent->root <= end ? extent->root : space_known_end(thread->process->space, sp);
    if (known_end > sp)
        end = MIN(end, known_end);

    /* The red zone may lie in a page that is not mapped. */
    const uint64_t starts[] = {sp - RED_ZONE_SIZE, sp};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        capture->copy = (struct stack_copy){.pieces[0].address = starts[i], .count = 1};
        if (read_piece(sampler, thread->tid, &capture->copy, 0, end - starts[i]))
            return true;
    }
    return false;
}

void capture_copy(struct sampler *sampler, struct watched_thread *thread, struct capture *capture)
{
    uint64_t sp = capture->registers.value[REGISTER_SP];
    uint64_t above = copy_from(sampler, thread, capture, sp) ? 0 : stack_start_above(thread->tid, sp);
    if (above)
        copy_from(sampler, thread, capture, above);
    scripting_read(sampler, thread, capture);
}

/* Extends the piece that the frame at `missing` begins in, or starts one on another stack. */
static bool read_on(struct sampler *sampler, const struct watched_thread *thread, struct capture *capture)
{
    struct stack_copy *copy = &capture->copy;
    uint64_t missing = capture->unwound.missing;
    if (missing == capture->registers.value[REGISTER_SP]) /* which may lie below the stack's mapping */
        missing = MAX(missing, copy->pieces[0].address);
    size_t index = 0;
    while (index < copy->count && missing - copy->pieces[index].address > copy->pieces[index].size)
        index++;
    if (index == MAX_STACK_PIECES)
        return false;
    if (index == copy->count)
        copy->pieces[copy->count++] = (struct stack_piece){.address = missing - RED_ZONE_SIZE};
    size_t least = MIN(thread->extent.reach / 2, FIRST_REACH) + FIRST_REACH / GROWTH;
    size_t size = MIN(MAX(copy->pieces[index].size * GROWTH, least), MOST_STACK_BYTES);
    return size > copy->pieces[index].size && read_piece(sampler, thread->tid, copy, index, size) > 0;
}

static void learn_extent(struct stack_extent *extent, const struct capture *capture)
{
    uint64_t sp = capture->registers.value[REGISTER_SP], used_end = capture->unwound.used_end[0];
    if (capture->unwound.end == UNWIND_NEEDS_STACK || used_end <= sp)
        return;
    size_t used = used_end - sp;
    extent->deepest = MAX(extent->deepest, used);
    extent->reach = MIN(MAX(extent->reach, 2 * used), MOST_STACK_BYTES);
    if (capture->unwound.end == UNWIND_COMPLETE) {
        /* Stacks that end a little apart, as the dynamic linker's and main's do, share the outermost root. */
        bool is_near = extent->root > used_end && extent->root - used_end < FIRST_REACH / GROWTH;
        extent->root = is_near ? extent->root : used_end;
    }
}

void capture_unwind(struct sampler *sampler, struct watched_thread *thread, struct capture *capture,
                    bool may_infer)
{
    struct space *space = thread->process->space;
    space_touch(space, thread->tid, sampler->tick_ns);
    do
        capture->unwound = unwind_stack(
            sampler->unwinder,
            &(struct stack_request){space, &capture->registers, &capture->copy, .may_infer = may_infer,
                                    .interpreter = scripting_guide(sampler, thread, capture),
                                    .script = &thread->script.stack});
    while (!scripting_weave(sampler, thread, capture));
    learn_extent(&thread->extent, capture);
}

bool capture_unwind_still(struct sampler *sampler, struct watched_thread *thread, struct capture *capture,
                          bool may_infer)
{
    bool fell_short = false;
    capture_unwind(sampler, thread, capture, may_infer);
    while (capture->unwound.end == UNWIND_NEEDS_STACK && read_on(sampler, thread, capture)) {
        fell_short = true;
        capture_unwind(sampler, thread, capture, may_infer);
    }
    for (int tries = 0; tries < 2 && capture->lacks_script; tries++) {
        fell_short = true;
        scripting_read(sampler, thread, capture);
        scripting_weave(sampler, thread, capture);
    }
    return fell_short;
}

void capture_keep(struct sampler *sampler, struct watched_thread *thread, const struct capture *capture,
                  bool asleep)
{
    /* A crowd is met before the first tick, and named at its first visits. */
    if (sampler->is_ticking && scripting_rename(sampler, thread))
        ledger_name(sampler, thread);
    ledger_stack(sampler, thread, capture->frames, capture->depth, capture->cut);
    ledger_offer_snapshot(sampler, thread, &capture->registers, &capture->copy, asleep);
}
