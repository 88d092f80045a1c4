/* What only an inspection asks about a wait. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "target/calls.h"
#include "target/kernel.h"
#include "waits/call_text.h"
#include "waits/waits.h"

enum {
    MOST_LISTED = 4, /* descriptors or children */
    MS_PER_S = 1000,
};

struct detailer {
    struct waits *waits;
    const struct wait_call *call;
    const struct memory *memory;
    struct wait *wait;
    struct phrase *name;
};

static void add_process(struct phrase *phrase, pid_t pid)
{
    struct proc_stat stat;
    phrase_add(phrase, "%d", pid);
    if (proc_read_stat(pid, pid, &stat))
        phrase_add(phrase, " (%s)", stat.name);
}

static void add_descriptor(const struct detailer *detailer, int fd)
{
    char link[WAIT_TARGET_SIZE] = "";
    if (!detailer->waits->is_of_core)
        wait_call_read_link(detailer->call->tid, fd, link);
    const struct socket_name *socket = sockets_find(&detailer->waits->sockets, detailer->call->tid, link);
    if (*link)
        phrase_add(detailer->name, "%s", socket && *socket->address ? socket->address : link);
    else
        phrase_add(detailer->name, _("descriptor %d"), fd);
}

static void name_children(const struct detailer *detailer)
{
    struct wait_end *end = &detailer->wait->end;
    pid_t own_pid = holders_wanted_child(detailer->call);
    if (detailer->waits->is_of_core && own_pid) {
        *end = (struct wait_end){END_PROCESS, own_pid, .name = ""};
        phrase_add(detailer->name, "%d", own_pid);
    } else if (end->party == END_PROCESS && !end->others) {
        add_process(detailer->name, end->id);
    } else if (end->party == END_PROCESS) {
        pid_list children = {0};
        proc_list_children(detailer->call->pid, &children);
        for (size_t i = 0; i < children.count && i < MOST_LISTED; i++) {
            phrase_add(detailer->name, "%s", i ? ", " : "");
            add_process(detailer->name, children.items[i]);
        }
        phrase_add(detailer->name, "%s", children.count > MOST_LISTED ? ", ..." : "");
        VEC_FREE(&children);
        *end = NO_WAITING.end;
    }
}

static void name_sleep(const struct detailer *detailer, bool is_stopped)
{
    const uint64_t *arguments = detailer->call->arguments;
    const struct call *row = call_of(detailer->call->number);
    int at = call_argument(row, "mtv");
    if (at < 0)
        return;
    char unit = row->arguments[at];
    double seconds = (double)(int)arguments[at] / MS_PER_S;
    if (unit != 'm' && !call_read_seconds(detailer->memory, arguments[at],
                                          unit == 't' ? NS_PER_S : NS_PER_S / NS_PER_US, &seconds))
        return;
    /* A call that resumes has written back what is left: a sleep, to its next argument. */
    detailer->wait->is_rest =
        is_stopped && unit != 'm' &&
        (row->wait == WAIT_SLEEP ? arguments[at] == arguments[at + 1] : row->stop == CALL_RESUMES);
    bool is_futex = detailer->call->number == SYS_futex;
    if (is_futex ? ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET
                 : detailer->call->number == SYS_clock_nanosleep && arguments[1] & TIMER_ABSTIME) {
        clockid_t clock = !is_futex                             ? (clockid_t)arguments[0]
                          : arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME
                                                                : CLOCK_MONOTONIC;
        seconds -= clock_seconds(clock_read_ns(clock));
        detailer->wait->is_rest = true;
        if (detailer->waits->is_of_core || seconds <= 0)
            return;
    }
    detailer->wait->sleep_seconds = seconds;
    phrase_add(detailer->name, seconds < 100 ? "%.3g s" : "%.0f s", seconds);
}

static void name_polled(const struct detailer *detailer)
{
    polled_list fds = {0};
    descriptors_polled(detailer->waits, detailer->call, &fds);
    phrase_cut(detailer->name, 0);
    for (size_t i = 0; i < fds.count && i < MOST_LISTED; i++) {
        phrase_add(detailer->name, "%s", i ? ", " : "");
        add_descriptor(detailer, fds.items[i].fd);
    }
    phrase_add(detailer->name, "%s", fds.count > MOST_LISTED ? ", ..." : "");
    VEC_FREE(&fds);
}

static void look_closer(const struct detailer *detailer, bool is_stopped)
{
    const struct wait_call *call = detailer->call;
    enum wait_kind kind = detailer->wait->kind;
    if (kind == WAIT_CHILD)
        name_children(detailer);
    else if (kind == WAIT_POLL)
        name_polled(detailer);
    else if (call->fd >= 0 && !detailer->name->length)
        add_descriptor(detailer, call->fd);
    else if (call->fd < 0 && kind == WAIT_SLEEP && detailer->wait->timed)
        name_sleep(detailer, is_stopped);
}

void waits_detail(struct waits *waits, const struct wait_call *call, const struct memory *memory,
                  bool is_stopped, struct strings *strings, struct wait *wait)
{
    look_closer(&(struct detailer){waits, call, memory, wait, &waits->name}, is_stopped);
    struct proc_stat stat;
    bool has_stat = wait->end.party == END_THREAD && !waits->is_of_core &&
                    proc_read_stat(wait->end.id, wait->end.id, &stat);
    wait->end.name = strings_intern(strings, has_stat ? stat.name : wait->end.name);

    char function[KERNEL_NAME_SIZE];
    if (!is_stopped && !waits->is_of_core && thread_state_letter(call->pid, call->tid) == 'D' &&
        kernel_read_wait(call->tid, function))
        wait->kernel_function = strings_intern(strings, function);
    wait->object.name = strings_intern(strings, waits->name.text);
}
