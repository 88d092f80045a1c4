/* The first lines of a dump: what was found, or else what the threads do and what could not be seen. */
#include <fnmatch.h>

#include "base/i18n.h"
#include "base/phrase.h"
#include "formats/dump/text.h"

enum {
    MOST_SUMMARIES = 5,
    MOST_CALLERS = 4,
};

static void print_place(FILE *out, const struct inspected_thread *thread, size_t others)
{
    AUTO_FREE char *who =
        others ? xasprintf(ngettext("thread %d (%s) and %zu more", "thread %d (%s) and %zu more", others),
                           thread->tid, thread->name, others)
               : xasprintf(_("thread %d (%s)"), thread->tid, thread->name);
    if (thread->frames.count) {
        const struct inspected_frame *frame = &thread->frames.items[thread->telling_frame];
        AUTO_FREE char *place = dump_describe_place(&frame->location, frame->module_path);
        dump_print_line(out, DUMP_INDENT, "%s, %s", who, place);
    } else {
        dump_print_line(out, DUMP_INDENT, "%s", who);
    }
}

/* The innermost frame is often a helper that all waits share, and its callers tell why. */
static void print_callers(FILE *out, const struct inspected_thread *thread)
{
    struct phrase names = {0};
    const char *last =
        thread->frames.count ? thread->frames.items[thread->telling_frame].location.function : NULL;
    for (size_t i = thread->telling_frame + 1, count = 0; i < thread->frames.count && count < MOST_CALLERS;
         i++) {
        const char *function = thread->frames.items[i].location.function;
        if (function == last || !location_is_name(function) || *function == '[' ||
            fnmatch("@(_start|__libc_start*|start_thread|?(__)clone*)", function, FNM_EXTMATCH) == 0)
            continue;
        phrase_add(&names, "%s%s", count++ ? " < " : "", function);
        last = function;
    }
    if (names.length)
        dump_print_line(out, DUMP_DETAIL_INDENT, _("called from %s"), names.text);
}

static void print_activity(FILE *out, const struct inspected_thread *thread)
{
    dump_print_holds(out, DUMP_DETAIL_INDENT, thread);
    dump_print_line(out, DUMP_DETAIL_INDENT, "%s", activity_words(thread->state, &thread->wait).text);
    VEC_EACH (followed, &thread->beyond) {
        AUTO_FREE char *line = dump_describe_followed(followed);
        dump_print_line(out, DUMP_DETAIL_INDENT, "%s", line);
    }
}

static void print_summary(FILE *out, const struct inspected_thread *thread, size_t others)
{
    print_place(out, thread, others);
    print_callers(out, thread);
    print_activity(out, thread);
}

static void print_deadlocks(FILE *out, const struct inspection *inspection)
{
    VEC_EACH (cycle, &inspection->deadlocks) {
        if (cycle->count == 1)
            dump_print_line(out, 0, "%s", _("Deadlock: a thread waits for itself."));
        else
            dump_print_line(out, 0,
                            ngettext("Deadlock: %zu thread waits in a circle.",
                                     "Deadlock: %zu threads wait in a circle.", cycle->count),
                            cycle->count);
        VEC_EACH (member, cycle) {
            print_place(out, &inspection->threads.items[*member], 0);
            print_activity(out, &inspection->threads.items[*member]);
        }
    }
}

static void print_circles(FILE *out, const struct inspection *inspection)
{
    VEC_EACH (circle, &inspection->circles) {
        dump_print_line(out, 0, _("Deadlock: %zu threads of several processes wait in a circle."),
                        circle->count);
        VEC_EACH (member, circle) {
            AUTO_FREE char *line = dump_describe_followed(member);
            AUTO_FREE char *place =
                *member->module_path ? dump_describe_place(&member->location, member->module_path) : NULL;
            dump_print_line(out, DUMP_INDENT, "%s", line);
            if (place)
                dump_print_line(out, DUMP_DETAIL_INDENT, "%s", place);
        }
    }
}

static void print_loops(FILE *out, const struct dump *dump)
{
    VEC_EACH (loop, &dump->loops) {
        AUTO_FREE char *place = dump_describe_place(&loop->place, "");
        dump_print_line(out, 0,
                        loop->or_above  ? _("Loop: thread %d, in %s or a caller.")
                        : loop->endless ? _("Loop that seems endless: thread %d, in %s.")
                                        : _("Loop: thread %d, in %s."),
                        loop->tid, place);
        dump_print_line(out, DUMP_INDENT, "%s", loop->seen);
        VEC_EACH (thread, &dump->inspection->threads)
            if (thread->tid == loop->tid && !loop->place.line)
                print_summary(out, thread, 0);
    }
}

static bool may_hide_deadlock(const struct wait *wait)
{
    bool is_lock = wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK || wait->kind == WAIT_FUTEX ||
                   (wait->kind == WAIT_SEMAPHORE && strcmp(wait->syscall, "futex") == 0);
    return is_lock && !wait->timed && !wait_blocker(wait) && wait->end.party != END_GONE;
}

static void print_overview(FILE *out, const struct dump *dump)
{
    const struct inspection *inspection = dump->inspection;
    size_t unknown = 0, stopped = 0, locked_out = 0;
    VEC_EACH (group, &inspection->task_groups)
        locked_out += may_hide_deadlock(&group->wait) ? group->count : 0;
    VEC_EACH (thread, &inspection->threads) {
        unknown += may_hide_deadlock(&thread->wait);
        stopped += thread->state == STATE_STOPPED;
    }
    if (dump->frozen_cgroup)
        dump_print_line(out, 0, _("Frozen with the cgroup %s: no thread runs until that is thawed."),
                        dump->frozen_cgroup);
    else if (stopped == inspection->threads.count && !dump->from_core)
        dump_print_line(out, 0, _("Stopped by a signal: `kill -CONT %d` lets it go on."), inspection->pid);
    else if (locked_out)
        dump_print_line(
            out, 0,
            ngettext("tprof cannot tell whether this is a deadlock: %zu goroutine waits for a lock "
                     "that records no owner.",
                     "tprof cannot tell whether this is a deadlock: %zu goroutines wait for locks "
                     "that record no owner.",
                     locked_out),
            locked_out);
    else if (unknown)
        dump_print_line(out, 0,
                        ngettext("tprof cannot tell whether this is a deadlock: %zu thread waits for a lock "
                                 "that records no owner.",
                                 "tprof cannot tell whether this is a deadlock: %zu threads wait for locks "
                                 "that record no owner.",
                                 unknown),
                        unknown);
    else if (inspection->has_goroutines)
        dump_print_line(out, 0, "%s", _("No goroutine waits for a lock. What they do:"));
    else if (dump->from_core)
        dump_print_line(out, 0, "%s", _("No deadlock was found. What the threads were doing:"));
    else
        dump_print_line(out, 0, "%s", _("No deadlock or loop was found. What the threads do:"));
    if (inspection->has_goroutines) {
        dump_sum_up_goroutines(out, inspection, MOST_SUMMARIES);
        if (!unknown)
            return;
    }
    for (size_t i = 0; i < inspection->groups.count && i < MOST_SUMMARIES; i++) {
        const thread_indexes *group = &inspection->groups.items[i];
        print_summary(out, &inspection->threads.items[group->items[0]], group->count - 1);
    }
    if (inspection->groups.count > MOST_SUMMARIES)
        dump_print_line(out, DUMP_INDENT, "...");
}

void dump_print_verdict(FILE *out, const struct dump *dump)
{
    const struct inspection *inspection = dump->inspection;
    print_deadlocks(out, inspection);
    print_circles(out, inspection);
    print_loops(out, dump);
    bool found = inspection->deadlocks.count || inspection->circles.count || dump->loops.count;
    VEC_EACH (thread, &inspection->threads) {
        if (!thread->signal)
            continue;
        dump_print_line(out, 0, _("Ended by signal %d (%s)."), thread->signal, strsignal(thread->signal));
        if (!found)
            print_summary(out, thread, 0);
        found = true;
    }
    if (!found)
        print_overview(out, dump);
    VEC_EACH (note, &inspection->runtime_notes)
        dump_print_line(out, 0, "%s", *note);
}
