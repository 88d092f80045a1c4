#include "sampler/sleeper.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include "sampler/below.h"
#include "sampler/ledger.h"
#include "sampler/scripting.h"
#include "target/calls.h"
#include "target/kernel.h"

/* A sleep that has lasted this long is worth the dearer reads that tell a stopped thread from a sleeper, and
 * a name or a program that has just changed. */
#define LONG_SLEEP_NS (20 * NS_PER_MS)

/* A lock changes hands while its waiters sleep on. Its owner is read at every tick, or among many threads so
 * often. */
#define OWNER_AGE_NS (2 * NS_PER_MS)

enum {
    FEW_THREADS = 32,
    MOST_OPEN_SYSCALL_FILES = 256,
    MOST_CONFIRMED_STACKS = 1 << 16,
};

static bool same_counts(const struct proc_schedstat *a, const struct proc_schedstat *b)
{
    return a->turns == b->turns && a->run_ns == b->run_ns;
}

/* A thread that has never had a turn has no place yet. */
bool sleeper_is_unmoved(const struct watched_thread *thread, const struct proc_schedstat *now)
{
    return now->turns && same_counts(&thread->seen, now);
}

static bool slept_through(const struct watched_thread *thread, const struct glance *glance)
{
    struct proc_schedstat after;
    return proc_reread_schedstat(thread->schedstat_fd, &after) && same_counts(&glance->counts, &after);
}

void sleeper_open_call(struct watched_thread *thread)
{
    if (thread->syscall_fd < 0)
        thread->syscall_fd = proc_open("%d/task/%d/syscall", thread->process->pid, thread->tid);
}

bool sleeper_read_call(const struct sampler *sampler, struct watched_thread *thread,
                       struct proc_syscall *call)
{
    sleeper_open_call(thread);
    bool is_read = proc_reread_syscall(thread->syscall_fd, call);
    if (thread->is_cold || sampler->hot.count > MOST_OPEN_SYSCALL_FILES ||
        sampler->progress.lacks_descriptors)
        close_descriptor(&thread->syscall_fd);
    return is_read;
}

/* The letter was read a moment after the sleep was seen. */
static enum thread_state state_of_sleep(char letter)
{
    return letter == 'R' ? STATE_ASLEEP : thread_state_of_letter(letter);
}

void sleeper_take_state(struct watched_thread *thread)
{
    thread->sleep.is_settled = true;
    if (thread->sleep.state == STATE_ASLEEP)
        thread->sleep.state = state_of_sleep(thread->identity.state_letter);
}

static void read_wait(struct sampler *sampler, struct watched_thread *thread, bool is_new,
                      struct wait_call *wait)
{
    thread->sleep.read_ns = sampler->pace.done.ns;
    space_touch(thread->process->space, thread->tid, sampler->tick_ns);
    wait_call_capture(wait, thread->process->pid, thread->tid, &thread->sleep.call, thread->process->space);
    thread->sleep.call.number = wait->number; /* that of a call which a stop has hidden */
    scripting_judge_sleep(sampler, thread, is_new, wait);
}

void sleeper_review_owner(struct sampler *sampler, struct watched_thread *thread, bool is_over)
{
    const struct sleep *sleep = &thread->sleep;
    bool is_native = wait_call_may_have_owner(&sleep->call);
    if ((is_native || sleep->script.owner_at || sleep->script.is_fleeting) &&
        ((!thread->script.is_wanted && sampler->hot.count <= FEW_THREADS) ||
         sampler->pace.done.ns - sleep->read_ns >= OWNER_AGE_NS)) {
        struct wait_call wait;
        read_wait(sampler, thread, false, &wait);
        wait.is_over = is_over;
        ledger_wait(sampler, thread, &wait);
    }
}

void sleeper_extend(struct sampler *sampler, struct watched_thread *thread, struct due due)
{
    struct sleep *sleep = &thread->sleep;
    uint64_t now_ns = sampler->pace.done.ns;
    if (!thread->script.next_naming_ns && scripting_rename(sampler, thread))
        ledger_name(sampler, thread);
    if (!sleep->is_settled && now_ns - sleep->since_ns > LONG_SLEEP_NS && ledger_name(sampler, thread))
        sleeper_take_state(thread);
    sleeper_review_owner(sampler, thread, false);
    below_read_sleep(sampler, thread);
    ledger_credit(sampler, thread, sleep->state, due);
}

/* The state is dear to read, and these never sleep uninterruptibly. A wait for the disk is often over before
 * it has been read, and then counts as the last one at the same place did. */
static void read_state(const struct sampler *sampler, struct watched_thread *thread, bool is_over)
{
    struct sleep *sleep = &thread->sleep;
    enum wait_kind kind = call_of(sleep->call.number)->wait;
    struct proc_stat stat = {0};
    if (!is_over && kind != WAIT_FUTEX && kind != WAIT_SLEEP && kind != WAIT_POLL)
        proc_read_stat(thread->process->pid, thread->tid, &stat);
    /* A tracer's stop that has come since the glance is no part of the sleep. */
    sleep->state = stat.state == 't' && thread->engine ? STATE_ASLEEP : state_of_sleep(stat.state);
    char function[KERNEL_NAME_SIZE];
    bool is_deep = sleep->state == STATE_UNINTERRUPTIBLE;
    sleep->work = KERNEL_NOTHING;
    if (is_deep && kernel_read_wait(thread->tid, function)) {
        sleep->work = kernel_work_of_wait(function, sleep->call.number >= 0 || !sleep->call.pc);
        sleep->last_deep = (struct deep_sleep){sleep->call.pc, sleep->call.sp, sleep->work};
    } else if (stat.state == 'S') {
        sleep->last_deep.pc = 0;
    } else if ((is_deep || is_over || stat.state == 'R') && sleep->last_deep.pc == sleep->call.pc &&
               sleep->last_deep.sp == sleep->call.sp && sleep->call.pc) {
        sleep->state = STATE_UNINTERRUPTIBLE;
        sleep->work = sleep->last_deep.work;
    }
    sleep->is_settled = false;
    sleep->since_ns = sampler->pace.done.ns;
}

void sleeper_begin(struct sampler *sampler, struct watched_thread *thread, const struct proc_syscall *call,
                   bool is_over)
{
    struct wait_call wait;
    thread->sleep.call = *call;
    read_wait(sampler, thread, true, &wait);
    wait.is_over = is_over;
    read_state(sampler, thread, is_over);
    ledger_wait(sampler, thread, &wait);
    thread->books.wait_is_new = true;
}

/* Short sleeps are the likeliest to end while they are read, and to drop those would underrate them. So a
 * copy that could not be confirmed is believed if its stack is one that has been, in the same call. */
static bool is_believed(struct sampler *sampler, const struct capture *capture, long call, bool is_confirmed)
{
    uint64_t hash = ledger_hash_stack(capture->frames, capture->depth) + (uint64_t)call;
    if (!is_confirmed)
        return dict_get(&sampler->confirmed_stacks, &hash);
    if (sampler->confirmed_stacks.count >= MOST_CONFIRMED_STACKS)
        dict_deinit(&sampler->confirmed_stacks);
    dict_intern(&sampler->confirmed_stacks, &hash, NULL);
    return true;
}

static void read_new_sleep(struct sampler *sampler, struct watched_thread *thread,
                           const struct glance *glance, register_source *ask)
{
    struct capture capture = {.registers = proc_syscall_registers(&glance->call)};
    const struct unwind_result *unwound = &capture.unwound;
    struct wait_call wait;
    bool has_owner = wait_call_may_have_owner(&glance->call) ||
                     (thread->script.is_wanted && glance->call.number == SYS_futex);
    capture_copy(sampler, thread, &capture);
    /* All that can waits until the sleep is confirmed. A lock's owner cannot: it would be the thread itself.
     */
    if (has_owner)
        read_wait(sampler, thread, true, &wait);
    bool is_confirmed = slept_through(thread, glance);
    if (!has_owner)
        read_wait(sampler, thread, true, &wait);
    read_state(sampler, thread, !is_confirmed);
    bool has_read_on = capture_unwind_still(sampler, thread, &capture, !ask || !is_confirmed);
    /* The script's frames, by which its wait is judged, may have come only now. */
    if ((has_read_on && thread->script.is_wanted) ||
        (wait.number == SYS_futex && interpreter_crosses(thread->process->interpreter)))
        read_wait(sampler, thread, true, &wait);
    wait.is_over = !is_confirmed || (thread->sleep.script.is_fleeting && !slept_through(thread, glance));
    ledger_wait(sampler, thread, &wait);
    thread->books.wait_is_new = true;
    if (ask && unwound->end == UNWIND_NEEDS_REGISTERS) {
        if (slept_through(thread, glance) &&
            ask(sampler, thread, glance, &unwound->frames[unwound->depth - 1]))
            return;
        has_read_on |= capture_unwind_still(sampler, thread, &capture, true);
    }
    is_confirmed = is_confirmed && (!has_read_on || slept_through(thread, glance));
    struct due due = due_now(sampler, thread);
    ledger_pass(thread, thread->sleep.state, due);
    if (!is_believed(sampler, &capture, wait.number, is_confirmed))
        return;
    capture_keep(sampler, thread, &capture, true);
    below_read_sleep(sampler, thread);
    ledger_sample(sampler, thread, thread->sleep.state, due);
    thread->place = is_confirmed ? PLACE_ASLEEP : PLACE_UNKNOWN;
}

/* One place in libc may make any call. At a stop, the first argument may have made way for the result. */
static bool is_same_call(const struct proc_syscall *now, const struct proc_syscall *before)
{
    return now->pc == before->pc && now->sp == before->sp &&
           (now->number < 0 || memcmp(now->arguments + 1, before->arguments + 1,
                                      sizeof now->arguments - sizeof *now->arguments) == 0);
}

void sleeper_look(struct sampler *sampler, struct watched_thread *thread, const struct glance *glance,
                  register_source *ask)
{
    const struct proc_syscall *call = &glance->call;
    bool is_same_place = is_same_call(call, &thread->sleep.call);
    if (thread->place == PLACE_ASLEEP && is_same_place && sleeper_is_unmoved(thread, &glance->counts)) {
        sleeper_extend(sampler, thread, due_now(sampler, thread));
        return;
    }
    /* A wait that our own stop broke looks new when it starts again, but its stack is known. The lines of a
     * script may share one native stack. */
    bool has_resumed = thread->place == PLACE_RESUMING && !thread->script.stack.frames.count &&
                       !thread->script.is_wanted && is_same_place &&
                       glance->counts.turns <= thread->seen.turns + 1;
    bool was_new = thread->books.wait_is_new;
    thread->process->stirred = true;
    thread->place = PLACE_UNKNOWN;
    thread->seen = glance->counts;
    thread->sleep.call = *call;
    if (thread->identity.is_io_worker)
        ledger_blind_stack(sampler, thread, BLIND_IO_WORKER);
    if (has_resumed || thread->identity.is_io_worker) {
        sleeper_begin(sampler, thread, call->pc ? call : &(struct proc_syscall){.number = -1}, false);
        thread->books.wait_is_new = was_new || !has_resumed;
        thread->books.below.is_read = false;
        below_read_sleep(sampler, thread);
        ledger_credit(sampler, thread, thread->sleep.state, due_now(sampler, thread));
        thread->place = PLACE_ASLEEP;
    } else {
        read_new_sleep(sampler, thread, glance, ask);
    }
}
