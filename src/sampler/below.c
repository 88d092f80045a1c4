#include "sampler/below.h"

#include "sampler/engines/engine.h"
#include "sampler/ledger.h"
#include "sampler/sleeper.h"
#include "target/kernel.h"

/* Frames go by their names, so that no address of the kernel gets into a recording. */
static void add_frame(struct sampler *sampler, const char *function)
{
    sampler->kernel = sampler->kernel ?: module_set_kernel(sampler->setup.modules);
    uint64_t place = module_add_place(sampler->kernel, &(struct location){function, "", "", 0, 0});
    VEC_PUSH(&sampler->kernel_frames, (struct raw_frame){sampler->kernel, place, .role = FRAME_OF_KERNEL});
}

static void keep_frames(struct sampler *sampler, struct watched_thread *thread)
{
    ledger_kernel_stack(sampler, thread, sampler->kernel_frames.items, sampler->kernel_frames.count);
    sampler->kernel_frames.count = 0;
}

void below_take_sample(struct sampler *sampler, struct watched_thread *thread,
                       const struct perf_sample *sample)
{
    if (sample->is_in_kernel)
        thread->books.below.work = sample->is_in_fault ? KERNEL_FAULT : KERNEL_RUNNING;
    for (size_t i = 0; i < sample->chain_length; i++) {
        const char *function = kernel_symbols_find(sampler->kernel_symbols, sample->chain[i] - (i > 0));
        /* Every switch ends in these. */
        if (function && (sampler->kernel_frames.count || !sample->is_leaving ||
                         !(strstr(function, "schedule") || strstr(function, "perf_"))))
            add_frame(sampler, function);
    }
    if (sample->chain_length)
        keep_frames(sampler, thread);
}

void below_take_stop(struct sampler *sampler, struct watched_thread *thread, const struct cpu *cpu)
{
    uint64_t address;
    sampler->decoder = sampler->decoder ?: decoder_create();
    if (cpu_call(cpu) >= 0) {
        thread->books.below.work = KERNEL_RUNNING;
    } else if (instruction_has_faulted(sampler->decoder, space_memory(thread->process->space), cpu,
                                       &address)) {
        thread->books.below.work = KERNEL_FAULT;
        if (address && atomic_load(&sampler->wants_memory) && !sampler->faults && !thread->process->is_guest)
            ledger_fault(sampler, thread, address);
        if (atomic_load(&sampler->wants_kernel)) {
            add_frame(sampler, "[page fault]");
            keep_frames(sampler, thread);
        }
    }
}

void below_read_sleep(struct sampler *sampler, struct watched_thread *thread)
{
    char names[KERNEL_STACK_SIZE];
    struct proc_schedstat before, after;
    if (!atomic_load(&sampler->wants_kernel) || thread->books.below.is_read ||
        !proc_reread_schedstat(thread->schedstat_fd, &before))
        return;
    if (!kernel_read_stack(thread->tid, names))
        kernel_read_wait(thread->tid, names);
    /* perf's engine does not keep the counts up to date, but it asks only for a sleep that lasts. */
    if (!proc_reread_schedstat(thread->schedstat_fd, &after) || after.turns != before.turns ||
        (thread->engine != &perf_engine && !sleeper_is_unmoved(thread, &after)))
        return;
    for (char *rest = names, *name; (name = strsep(&rest, "\n")) && *name;)
        add_frame(sampler, name);
    keep_frames(sampler, thread);
}
