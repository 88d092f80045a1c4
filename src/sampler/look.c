#include "sampler/look.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "sampler/capture.h"
#include "sampler/lateness.h"
#include "sampler/ledger.h"
#include "sampler/misses.h"
#include "sampler/perf_share.h"
#include "sampler/stops.h"
#include "target/long_io.h"

/* A sleep that has lasted this long is worth the dearer reads that tell a stopped thread from a sleeper, and
 * a name or a program that has just changed. */
#define LONG_SLEEP_NS (20 * NS_PER_MS)

/* A lock changes hands while its waiters sleep on. */
#define OWNER_AGE_NS (2 * NS_PER_MS)
#define COLD_OWNER_AGE_NS (20 * NS_PER_MS)

/* A child that means to exec has done so before it has run for this long. */
#define BEFORE_EXEC_NS (3 * NS_PER_MS)

#define LONGEST_NAME_AGE_NS (250 * NS_PER_MS)
#define LESSON_AGE_NS NS_PER_S

enum {
    MOST_OPEN_SYSCALL_FILES = 256,
    MOST_TRIES = 3,   /* to read a sleeper before it wakes */
    FREE_LESSONS = 3, /* stops for one frame's sake, before they are rationed */
};

static bool same_schedstat(const struct proc_schedstat *a, const struct proc_schedstat *b)
{
    return a->turns == b->turns && a->run_ns == b->run_ns;
}

/* A kernel without these statistics gives zeros, which prove nothing. */
static bool has_not_run(const struct watched_thread *thread, const struct proc_schedstat *now)
{
    return now->turns && same_schedstat(&thread->seen, now);
}

bool look_still_asleep(const struct watched_thread *thread)
{
    struct proc_schedstat now;
    return thread->place == PLACE_ASLEEP && proc_reread_schedstat(thread->schedstat_fd, &now) &&
           has_not_run(thread, &now);
}

static bool is_always_interruptible(long number)
{
    return number == SYS_futex || number == SYS_clock_nanosleep || number == SYS_nanosleep ||
           number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_poll || number == SYS_ppoll;
}

void look_take_state(struct watched_thread *thread, char letter)
{
    if (letter == 'D')
        thread->sleep_state = STATE_UNINTERRUPTIBLE;
    else if (letter == 'T' || letter == 't')
        thread->sleep_state = STATE_STOPPED;
}

static void read_wait(const struct sampler *sampler, const struct watched_thread *thread,
                      struct wait_call *call)
{
    memset(call, 0, sizeof *call); /* it is hashed */
    space_touch(thread->process->space, thread->tid, sampler->tick_ns);
    wait_call_capture(call, thread->process->pid, thread->tid, &thread->call, thread->process->space);
}

void look_extend_sleep(struct sampler *sampler, struct watched_thread *thread, struct due due)
{
    uint64_t now_ns = sampler->pace.done.ns;
    if (!thread->sleep_is_settled && now_ns - thread->asleep_since_ns > LONG_SLEEP_NS) {
        thread->sleep_is_settled = true;
        if (ledger_name(sampler, thread))
            look_take_state(thread, thread->state_letter);
    }
    if (wait_call_may_have_owner(&thread->call) &&
        now_ns - thread->wait_read_ns >= (thread->is_cold ? COLD_OWNER_AGE_NS : OWNER_AGE_NS)) {
        struct wait_call call;
        read_wait(sampler, thread, &call);
        ledger_wait(sampler, thread, &call);
    }
    ledger_credit(sampler, thread, thread->sleep_state, due);
}

/* One stop gives all registers, from which the unwinder learns to cross that frame without them. */
static bool is_worth_a_stop(struct sampler *sampler, const struct watched_thread *thread,
                            const struct unwind_result *unwound)
{
    struct lesson {
        const struct module *module;
        uint64_t address;
        uint64_t stops, last_ns;
    };
    if (thread->sleep_state == STATE_UNINTERRUPTIBLE || thread->stop.is_awaited ||
        long_io_may_fall_short(thread->tid, &thread->call))
        return false;
    const struct raw_frame *last = &unwound->frames[unwound->depth - 1];
    if (!sampler->lessons.record_size)
        sampler->lessons = DICT_OF(struct lesson, stops);
    struct lesson *lesson =
        dict_put(&sampler->lessons, &(struct lesson){last->module, last->address, 0, 0}, NULL);
    if (lesson->stops >= FREE_LESSONS && sampler->tick_ns - lesson->last_ns < LESSON_AGE_NS)
        return false;
    lesson->stops++;
    lesson->last_ns = sampler->tick_ns;
    return true;
}

static bool slept_through(const struct watched_thread *thread, const struct proc_schedstat *before)
{
    struct proc_schedstat after;
    return proc_reread_schedstat(thread->schedstat_fd, &after) && same_schedstat(before, &after);
}

/* False if the thread woke meanwhile, and nothing was credited. */
static bool read_sleeper(struct sampler *sampler, struct watched_thread *thread,
                         const struct proc_syscall *call, const struct proc_schedstat *before, struct due due)
{
    /* A wait that our own stop broke looks new when it starts again. Its stack is known, and another stop
     * would set its timeout back once more. */
    bool is_restart = thread->place == PLACE_RELEASED && thread->stop_broke_wait &&
                      call->pc == thread->call.pc && call->sp == thread->call.sp &&
                      before->turns <= thread->seen.turns + 1;
    struct capture capture = {.registers = proc_syscall_registers(call)};
    struct wait_call wait;
    misses_end_grace(sampler, thread);
    thread->place = PLACE_UNKNOWN;
    thread->call = *call;
    if (!is_restart)
        capture_copy(sampler, thread, &capture);
    /* A sleep that ends before it is confirmed is lost to the line that follows, so all that can waits until
     * afterwards. A lock's owner cannot: it would be the thread itself by then. */
    if (call->number == SYS_futex)
        read_wait(sampler, thread, &wait);
    if (!slept_through(thread, before))
        return false;
    if (call->number != SYS_futex)
        read_wait(sampler, thread, &wait);
    thread->sleep_state = STATE_ASLEEP;
    thread->sleep_is_settled = false;
    struct proc_stat stat;
    if (!is_always_interruptible(call->number) && proc_read_stat(thread->process->pid, thread->tid, &stat))
        look_take_state(thread, stat.state);
    if (!thread->does_long_io && thread->sleep_state == STATE_ASLEEP)
        thread->does_long_io = long_io_may_fall_short(thread->tid, call);

    if (!is_restart) {
        if (capture_unwind_still(sampler, thread, &capture, false) && !slept_through(thread, before))
            return false;
        thread->wait_is_new = true;
        if (capture.unwound.end == UNWIND_NEEDS_REGISTERS) {
            ledger_wait(sampler, thread, &wait);
            if (is_worth_a_stop(sampler, thread, &capture.unwound) &&
                !stops_ask(sampler, thread, due, before, true))
                return true;
            if (capture_unwind_still(sampler, thread, &capture, true) && !slept_through(thread, before))
                return false;
        }
        capture_keep(sampler, thread, &capture, true);
    } else if (!thread->stop.of_sleeper) {
        thread->wait_is_new = true;
    }
    ledger_wait(sampler, thread, &wait);
    ledger_credit(sampler, thread, thread->sleep_state,
                  misses_repay_asleep(thread, lateness_withhold(sampler, thread, before, due)));
    thread->place = PLACE_ASLEEP;
    thread->seen = *before;
    thread->asleep_since_ns = sampler->pace.done.ns;
    return true;
}

/* A name or an executable changes most often just after a thread's start. */
static void keep_named(struct sampler *sampler, struct watched_thread *thread)
{
    uint64_t now_ns = sampler->pace.done.ns;
    if (now_ns - thread->named_ns > MIN((now_ns - thread->first_seen_ns) / 2, LONGEST_NAME_AGE_NS))
        ledger_name(sampler, thread);
}

static void mark_ended(struct sampler *sampler, struct watched_thread *thread)
{
    thread->ended = sampler->any_ended = true;
    thread->process->needs_listing = true;
}

static void look_in_vain(struct sampler *sampler, struct watched_thread *thread, enum blind_spot why,
                         struct due due)
{
    if (ledger_name(sampler, thread))
        ledger_blind(sampler, thread, why, due);
    else
        mark_ended(sampler, thread);
}

/* The file is refused while the process is not dumpable, as a setuid one is not. That can change. */
static bool read_syscall(const struct sampler *sampler, struct watched_thread *thread,
                         struct proc_syscall *call)
{
    if (thread->syscall_fd < 0)
        thread->syscall_fd = proc_open("%d/task/%d/syscall", thread->process->pid, thread->tid);
    bool is_read = proc_reread_syscall(thread->syscall_fd, call);
    if (sampler->hot.count > MOST_OPEN_SYSCALL_FILES || sampler->progress.lacks_descriptors)
        close_descriptor(&thread->syscall_fd);
    return is_read;
}

static bool may_exec_soon(const struct watched_thread *thread, const struct proc_schedstat *now)
{
    struct proc_stat stat;
    return thread->tid == thread->process->pid && now->run_ns < BEFORE_EXEC_NS &&
           proc_read_stat(thread->tid, thread->tid, &stat) && stat.is_mere_fork;
}

static void look_at_runnable(struct sampler *sampler, struct watched_thread *thread,
                             const struct proc_schedstat *now, struct due due)
{
    if (sampler->counts_turns && !now->turns) {
        ledger_blind(sampler, thread, BLIND_NEWBORN, due);
        return;
    }
    if (sampler->may_demote && may_exec_soon(thread, now)) {
        ledger_blind(sampler, thread, BLIND_FORKED, due);
        return;
    }
    if (perf_share_spare(sampler, thread, due) || misses_keep_in_grace(sampler, thread, now, due))
        return;
    due = lateness_repay(thread, due);
    int refusal = due.weight_ns ? stops_ask(sampler, thread, due, now, false) : 0;
    if (refusal == EPERM && ledger_name(sampler, thread)) {
        thread->tally.running_ticks += due.ticks;
        thread->seen = *now;
        ledger_blind(sampler, thread, BLIND_REFUSED, due);
    } else if (refusal) {
        ledger_blind(sampler, thread, BLIND_EXITING, due);
    }
}

/* One try. False if the thread woke while it was being read. */
static bool try_look(struct sampler *sampler, struct watched_thread *thread, struct due due, int tries)
{
    struct proc_schedstat now;
    struct proc_syscall call;
    if (!proc_reread_schedstat(thread->schedstat_fd, &now)) {
        mark_ended(sampler, thread);
        return true;
    }
    if (!read_syscall(sampler, thread, &call)) {
        thread->process->stirred = true;
        look_in_vain(sampler, thread, BLIND_REFUSED, due);
        return true;
    }

    /* Until it gets its turn it stands where it was seen. To stop it again would keep it from ever running.
     */
    bool is_unmoved = thread->place != PLACE_UNKNOWN && has_not_run(thread, &now);
    if (is_unmoved && call.running && slept_through(thread, &now)) {
        ledger_credit(sampler, thread, STATE_QUEUED, due);
        thread->asleep_since_ns = sampler->pace.done.ns;
        return true;
    }
    if (is_unmoved && !call.running && thread->place == PLACE_ASLEEP && call.pc == thread->call.pc) {
        look_extend_sleep(sampler, thread, due);
        return true;
    }

    thread->process->stirred = true;
    if (!call.running && !call.pc) {
        look_in_vain(sampler, thread, BLIND_EXITING, due);
        return true;
    }
    if (!call.running && tries <= MOST_TRIES)
        return read_sleeper(sampler, thread, &call, &now, due);
    thread->place = PLACE_UNKNOWN;
    if (tries == 1 || !misses_keep_asleep(thread, due))
        look_at_runnable(sampler, thread, &now, due);
    return true;
}

/* A thread that went into uninterruptible sleep before its stop could come is read as any sleeper is. */
static void look_at_awaited(struct sampler *sampler, struct watched_thread *thread)
{
    struct proc_schedstat now;
    struct proc_syscall call;
    struct due *due = &thread->stop.due;
    if (!proc_reread_schedstat(thread->schedstat_fd, &now) || !read_syscall(sampler, thread, &call) ||
        call.running || !stops_poll(sampler, thread))
        return;
    if (!call.pc) {
        /* The death of a main thread is not reported while other threads live. */
        stops_abandon(sampler, thread);
        return;
    }
    if (thread->place == PLACE_ASLEEP && has_not_run(thread, &now))
        look_extend_sleep(sampler, thread, *due);
    else if (!read_sleeper(sampler, thread, &call, &now, *due))
        return;
    *due = (struct due){0};
    thread->stop.before = now;
}

void look_at(struct sampler *sampler, struct watched_thread *thread, struct mark until)
{
    bool is_awaited = stops_poll(sampler, thread);
    struct due due = due_until(thread, until);
    if (is_awaited) {
        sampler->is_calm = false;
        thread->process->stirred = true;
        due_add(&thread->stop.due, due);
        look_at_awaited(sampler, thread);
    } else if (perf_share_look(sampler, thread, due)) {
        thread->process->stirred = true;
    } else {
        sampler->is_calm = false;
        due_add(&due, due_until(thread, until)); /* a ring that has just closed hands back what it was owed */
        for (int tries = 1; !try_look(sampler, thread, due, tries); tries++)
            continue;
    }
    bool has_run = thread->place != PLACE_ASLEEP || thread->asleep_since_ns == sampler->pace.done.ns;
    if (has_run && !thread->ended)
        keep_named(sampler, thread);
}
