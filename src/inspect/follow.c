/* Follows a wait into other processes, from each thread to the one that it waits for. */
#include "base/clock.h"
#include "inspect/subject.h"
#include "waits/deadlock_watch.h"
#include "waits/glimpse.h"

#define RESETTLING_NS (100 * NS_PER_MS)

enum {
    MOST_STARTS = 4,
    MOST_STEPS = 8,
};

static struct followed_thread followed_thread_of(const struct glimpser *glimpser,
                                                 const struct glimpse *glimpse)
{
    struct followed_thread thread = {glimpse->pid,   glimpse->tid,  glimpse->name,    glimpse->is_alone,
                                     glimpse->state, glimpse->wait, .module_path = ""};
    for (const struct raw_frame *frame = glimpse->frames; frame < glimpse->frames + glimpse->depth; frame++) {
        bool is_script = frame->role == FRAME_OF_SCRIPT;
        if (!frame->module ||
            !(is_script || (frame->module->is_executable && frame->role == FRAME_OF_NATIVE)))
            continue;
        struct location chain[MAX_INLINE_DEPTH];
        size_t length = symbols_locate(glimpser->waits->symbols, frame->module,
                                       frame->address - frame->is_return, chain),
               own = 0;
        while (own + 1 < length && !location_is_own_file(chain[own].file))
            own++;
        thread.location =
            (struct location){strings_intern(glimpser->strings, chain[own].function),
                              strings_intern(glimpser->strings, chain[own].file), "", chain[own].line, 0};
        thread.module_path = strings_intern(glimpser->strings, frame->module->shown_path);
        if (!is_script || location_is_own_file(chain[own].file))
            break;
    }
    return thread;
}

static void follow(const struct inspection *inspection, struct glimpser *glimpser,
                   struct inspected_thread *start)
{
    struct glimpse glimpse = {.wait = start->wait};
    while (start->beyond.count < MOST_STEPS &&
           (glimpse.wait.end.party == END_PROCESS || glimpse.wait.end.party == END_THREAD)) {
        pid_t tid = glimpse.wait.end.id, pid = glimpse.wait.end.party == END_PROCESS ? tid : glimpse.pid;
        VEC_EACH (earlier, &start->beyond)
            if (earlier->tid == tid)
                return;
        if (pid == inspection->pid || !glimpse_thread(glimpser, pid, tid, &glimpse))
            return;
        VEC_PUSH(&start->beyond, followed_thread_of(glimpser, &glimpse));
    }
}

static void add_circles(struct inspection *inspection, struct glimpser *glimpser, const waiter_cycles *cycles)
{
    VEC_EACH (cycle, cycles) {
        followed_threads circle = {0};
        bool spans = false;
        struct glimpse glimpse;
        VEC_EACH (member, cycle)
            spans |= member->pid != inspection->pid;
        for (size_t i = 0; spans && i < cycle->count; i++)
            if (glimpse_thread(glimpser, cycle->items[i].pid, cycle->items[i].tid, &glimpse))
                VEC_PUSH(&circle, followed_thread_of(glimpser, &glimpse));
        if (circle.count)
            VEC_PUSH(&inspection->circles, circle);
    }
}

/* A thread that was stopped has to get back into its wait first. */
static void await_sleep(pid_t pid, pid_t tid)
{
    uint64_t deadline_ns = clock_now_ns() + RESETTLING_NS;
    while (thread_state_letter(pid, tid) == 'R' && clock_now_ns() < deadline_ns)
        usleep(RESETTLING_NS / NS_PER_US / 100);
}

void inspection_follow(struct inspection *inspection, const struct subject *subject,
                       struct module_set *modules)
{
    struct waits waits = {.symbols = subject->symbols};
    struct glimpser glimpser = {&waits, modules, .strings = &inspection->strings};
    VEC(struct waiter) waiters = {0};
    size_t count = 0;
    VEC_EACH (group, &inspection->groups) {
        struct inspected_thread *thread = &inspection->threads.items[group->items[0]];
        if (!subject->live || thread->wait.end.party != END_PROCESS || thread->wait.end.id == inspection->pid)
            continue;
        if (count++ < MOST_STARTS)
            follow(inspection, &glimpser, thread);
        if (wait_blocking_process(&thread->wait) && waiters.count < MOST_STARTS) {
            await_sleep(inspection->pid, thread->tid);
            VEC_PUSH(&waiters, (struct waiter){.pid = inspection->pid, .tid = thread->tid});
        }
    }
    waiter_cycles cycles = {0};
    deadlock_watch_look(&(struct deadlock_watch){0}, &glimpser, waiters.items, waiters.count, &cycles);
    add_circles(inspection, &glimpser, &cycles);
    waiter_cycles_deinit(&cycles);
    VEC_FREE(&waiters);
    glimpser_deinit(&glimpser);
    waits_deinit(&waits);
}
