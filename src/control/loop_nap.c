#include "control/loop_nap.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "control/breakpoint.h"
#include "control/loop_place.h"
#include "target/calls.h"
#include "waits/waits.h"

#define LOOK_NS NS_PER_MS

enum {
    MOST_THREADS = 64,
    MOST_TRIES = 20, /* to meet a thread asleep */
    ENOUGH_NAPS = 8,
};

static const double longest_nap_seconds = 1.05;

struct napper {
    pid_t tid;
    double nap_seconds;
    full_frames frames;
    struct script_stack script;
    uint64_t sleeps, others_sleeps; /* the kernel's counts */
};

static void pass_moment(void)
{
    struct timespec moment = clock_timespec(LOOK_NS);
    nanosleep(&moment, NULL);
}

static bool read_sleep(struct live_process *process, pid_t tid, struct proc_syscall *syscall)
{
    for (unsigned tries = 0; tries < MOST_TRIES && proc_read_syscall(process->pid, tid, syscall); tries++) {
        if (!syscall->running)
            return true;
        pass_moment();
    }
    return false;
}

static struct wait judge_thread(struct live_process *process, pid_t tid, const struct proc_syscall *syscall)
{
    struct waits waits = {.symbols = process->symbols};
    struct strings strings = {0};
    struct wait_call call;
    wait_call_capture(&call, process->pid, tid, syscall, NULL);
    struct wait wait = {.kind = call_of(call.number)->wait};
    if (wait.kind == WAIT_FUTEX || wait.kind == WAIT_SLEEP ||
        (wait.kind == WAIT_POLL && !call.polled_count)) {
        wait = waits_judge(&waits, &call, NULL, 0);
        waits_detail(&waits, &call, &process->memory.memory, false, &strings, &wait);
    }
    waits_deinit(&waits);
    strings_deinit(&strings);
    return (struct wait){wait.kind, .purpose = wait.purpose, .sleep_seconds = wait.sleep_seconds};
}

/* False unless one thread naps, and the others are held up by something else than a lack of work. */
static bool find_napper(struct live_process *process, struct script_reader *scripts, struct napper *napper)
{
    pid_list tids = {0};
    bool fits = proc_list(process->pid, &tids) && tids.count <= MOST_THREADS;
    struct proc_syscall syscall;
    struct proc_status status;
    for (size_t i = 0; fits && i < tids.count; i++) {
        pid_t tid = tids.items[i];
        fits = read_sleep(process, tid, &syscall) && proc_read_status(tid, &status) &&
               thread_state_letter(process->pid, tid) == 'S';
        if (!fits)
            break;
        live_process_touch(process, tid);
        struct wait wait = judge_thread(process, tid, &syscall);
        bool naps =
            wait.kind == WAIT_SLEEP && wait.sleep_seconds > 0 && wait.sleep_seconds <= longest_nap_seconds;
        fits = !(naps && napper->tid) && wait.kind != WAIT_POLL && wait.kind != WAIT_ACCEPT &&
               wait.purpose < PURPOSE_WORK;
        *(naps ? &napper->sleeps : &napper->others_sleeps) += status.sleeps;
        if (!naps || !fits)
            continue;
        struct registers registers = proc_syscall_registers(&syscall);
        napper->tid = tid;
        script_reader_read(scripts, tid, &napper->script);
        napper->nap_seconds = wait.sleep_seconds;
        fits = unwind_stack(process->unwinder, &(struct stack_request){process->space, &registers,
                                                                       .memory = &process->memory.memory,
                                                                       .full = &napper->frames,
                                                                       .interpreter = scripts->interpreter,
                                                                       .script = &napper->script})
                   .end == UNWIND_COMPLETE;
    }
    VEC_FREE(&tids);
    return fits && napper->tid;
}

static bool is_same_stack(const struct napper *a, const struct napper *b)
{
    bool same = a->frames.count == b->frames.count && a->script.frames.count == b->script.frames.count;
    for (size_t i = 0; same && i < a->frames.count; i++)
        same = frame_code_address(&a->frames.items[i]) == frame_code_address(&b->frames.items[i]);
    for (size_t i = 0; same && i < a->script.frames.count; i++)
        same = a->script.frames.items[i].place == b->script.frames.items[i].place;
    return same;
}

struct candidate_loop {
    struct location place;
    int return_fd;
};

/* The innermost frames of the program's own whose call lies within a loop. */
static size_t list_candidates(struct live_process *process, const struct script_reader *scripts,
                              const struct napper *napper, struct candidate_loop *candidates)
{
    if (napper->script.frames.count) {
        *candidates = (struct candidate_loop){
            script_stack_own_place(&napper->script, scripts->interpreter->scripts), -1};
        return 1;
    }
    size_t count = 0;
    for (size_t i = 0; i + 1 < napper->frames.count && count < MAX_BREAKPOINTS; i++) {
        const struct full_frame *frame = &napper->frames.items[i];
        uint64_t address = frame_code_address(frame);
        if (!frame->raw.module ||
            (!frame->raw.module->is_executable && location_is_foreign_library(frame->raw.module->path)) ||
            !loop_place_of(process, &address, 1, &candidates[count].place))
            continue;
        candidates[count++].return_fd =
            breakpoint_open_once(napper->tid, frame[1].registers.value[REGISTER_PC]);
    }
    return count;
}

static uint64_t count_naps(const struct napper *napper)
{
    struct proc_status status;
    return proc_read_status(napper->tid, &status) ? status.sleeps - napper->sleeps : 0;
}

void loop_nap_watch(struct live_process *process, struct script_reader *scripts, uint64_t duration_ns,
                    loops *found)
{
    struct napper first = {0}, last = {0};
    struct candidate_loop candidates[MAX_BREAKPOINTS];
    size_t count =
        find_napper(process, scripts, &first) ? list_candidates(process, scripts, &first, candidates) : 0;
    first.sleeps += count ? count_naps(&first) : 0; /* only those since the breakpoints were set */
    uint64_t began_ns = clock_now_ns(), nap_ns = (uint64_t)(first.nap_seconds * (double)NS_PER_S),
             watched_ns = 0;
    for (; count && watched_ns < duration_ns + nap_ns &&
           count_naps(&first) < (watched_ns < duration_ns ? ENOUGH_NAPS : 1);
         watched_ns = clock_now_ns() - began_ns)
        pass_moment();

    bool came_back = count && find_napper(process, scripts, &last) && last.tid == first.tid &&
                     last.sleeps > first.sleeps && last.others_sleeps == first.others_sleeps &&
                     is_same_stack(&first, &last);
    for (struct candidate_loop *candidate = candidates; candidate < candidates + count; candidate++) {
        unsigned long naps = last.sleeps - first.sleeps;
        if (came_back && !breakpoint_hits(candidate->return_fd)) {
            VEC_PUSH(
                found,
                (struct loop){
                    first.tid, candidate->place, candidate->return_fd < 0, false, watched_ns,
                    xasprintf(ngettext("woke %lu time in %.1f s, and went back to sleep at the same place",
                                       "woke %lu times in %.1f s, and went back to sleep at the same place",
                                       naps),
                              naps, clock_seconds(watched_ns))});
            came_back = false;
        }
        close_descriptor(&candidate->return_fd);
    }
    VEC_FREE(&first.frames);
    VEC_FREE(&last.frames);
    VEC_FREE(&first.script.frames);
    VEC_FREE(&last.script.frames);
}
