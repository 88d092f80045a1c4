/* What only an inspection asks about a wait. */
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "target/calls.h"
#include "waits/call_text.h"
#include "waits/waits.h"

enum {
    MOST_LISTED = 4, /* descriptors or children */
    MOST_POLLED = 1024,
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
        phrase_add(detailer->name, "%s", socket ? socket->address : link);
    else
        phrase_add(detailer->name, _("descriptor %d"), fd);
}

/* The child that is waited for, or 0 for any of several. */
static pid_t name_children(const struct detailer *detailer)
{
    const struct wait_call *call = detailer->call;
    pid_t own_pid = call->number == SYS_wait4 ? (pid_t)call->arguments[0]
                    : call->number == SYS_waitid && (int)call->arguments[0] == P_PID
                        ? (pid_t)call->arguments[1]
                        : 0;
    if (detailer->waits->is_of_core) {
        if (own_pid > 0)
            phrase_add(detailer->name, "%d", own_pid);
        return own_pid > 0 ? own_pid : 0;
    }
    pid_t child = own_pid > 0 ? holders_child(&detailer->waits->holders, own_pid) : 0;
    const pid_list *children =
        own_pid > 0 ? &(pid_list){&child, child != 0, 0} : holders_children(&detailer->waits->holders);
    for (size_t i = 0; i < children->count && i < MOST_LISTED; i++) {
        phrase_add(detailer->name, "%s", i ? ", " : "");
        add_process(detailer->name, children->items[i]);
    }
    phrase_add(detailer->name, "%s", children->count > MOST_LISTED ? ", ..." : "");
    return children->count == 1 ? children->items[0] : 0;
}

static void name_sleep(const struct detailer *detailer, bool is_stopped)
{
    const uint64_t *arguments = detailer->call->arguments;
    const struct call *row = call_of(detailer->call->number);
    int at = call_argument(row, "mtv");
    char unit = row->arguments[at];
    double seconds = (double)(int)arguments[at] / MS_PER_S;
    if (unit != 'm' && !call_read_seconds(detailer->memory, arguments[at],
                                          unit == 't' ? NS_PER_S : NS_PER_S / NS_PER_US, &seconds))
        return;
    /* A call that resumes has written back what is left: a sleep, to its next argument. */
    detailer->wait->is_rest =
        is_stopped && unit != 'm' &&
        (row->wait == WAIT_SLEEP ? arguments[at] == arguments[at + 1] : row->stop == CALL_RESUMES);
    if (detailer->call->number == SYS_clock_nanosleep && arguments[1] & TIMER_ABSTIME) {
        seconds -= clock_seconds(clock_read_ns((clockid_t)arguments[0]));
        detailer->wait->is_rest = true;
        if (detailer->waits->is_of_core || seconds <= 0)
            return;
    }
    phrase_add(detailer->name, seconds < 100 ? "%.3g s" : "%.0f s", seconds);
}

typedef VEC(int) descriptor_list;

static void list_selected(const struct detailer *detailer, descriptor_list *fds)
{
    fd_set sets[2] = {0}; /* to read, and to write */
    int count = (int)detailer->call->arguments[0];
    count = count > 0 && count < FD_SETSIZE ? count : FD_SETSIZE;
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        memory_read(detailer->memory, detailer->call->arguments[1 + i], &sets[i], ((size_t)count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &sets[0]) || FD_ISSET(fd, &sets[1]))
            VEC_PUSH(fds, fd);
}

static void list_polled(const struct detailer *detailer, descriptor_list *fds)
{
    const struct wait_call *call = detailer->call;
    const struct memory *memory = detailer->memory;
    struct pollfd polled;
    char text[BUFSIZ];
    if (call->number == SYS_select || call->number == SYS_pselect6) {
        list_selected(detailer, fds);
    } else if (call->number == SYS_poll || call->number == SYS_ppoll) {
        for (size_t i = 0; i < (uint32_t)call->arguments[1] && i < MOST_POLLED; i++)
            if (memory_read(memory, call->arguments[0] + i * sizeof polled, &polled, sizeof polled) &&
                polled.fd >= 0)
                VEC_PUSH(fds, polled.fd);
    } else if (!detailer->waits->is_of_core &&
               proc_read(text, sizeof text, "%d/fdinfo/%d", call->tid, (int)call->arguments[0]) > 0) {
        for (char *at = text; (at = strstr(at, "\ntfd:"));)
            VEC_PUSH(fds, (int)strtol(at + strlen("\ntfd:"), &at, 10));
    }
}

static void name_polled(const struct detailer *detailer)
{
    descriptor_list fds = {0};
    list_polled(detailer, &fds);
    phrase_cut(detailer->name, 0);
    for (size_t i = 0; i < fds.count && i < MOST_LISTED; i++) {
        phrase_add(detailer->name, "%s", i ? ", " : "");
        add_descriptor(detailer, fds.items[i]);
    }
    phrase_add(detailer->name, "%s", fds.count > MOST_LISTED ? ", ..." : "");
    VEC_FREE(&fds);
}

/* Returns the process at the far end, or 0. */
static pid_t look_closer(const struct detailer *detailer, bool is_stopped)
{
    const struct wait_call *call = detailer->call;
    struct waits *waits = detailer->waits;
    enum wait_kind kind = detailer->wait->kind;
    if (kind == WAIT_CHILD)
        return name_children(detailer);
    if (kind == WAIT_POLL)
        name_polled(detailer);
    else if (call->fd >= 0 && !detailer->name->length)
        add_descriptor(detailer, call->fd);
    else if (call->fd < 0 && kind == WAIT_SLEEP && detailer->wait->timed)
        name_sleep(detailer, is_stopped);
    if (kind == WAIT_FILE_LOCK && !waits->is_of_core)
        return holders_of_file_lock(&waits->holders, call, detailer->memory);
    return kind == WAIT_PIPE && !call->is_fifo ? holders_of_pipe(&waits->holders, call) : 0;
}

void waits_detail(struct waits *waits, const struct wait_call *call, const struct memory *memory,
                  bool is_stopped, struct strings *strings, struct wait *wait)
{
    waits->holders.pid = call->pid;
    pid_t process = look_closer(&(struct detailer){waits, call, memory, wait, &waits->name}, is_stopped);
    if (process)
        wait->end = (struct wait_end){END_PROCESS, process, ""};
    struct proc_stat stat;
    if ((process || wait->end.party == END_THREAD) && !waits->is_of_core &&
        proc_read_stat(wait->end.id, wait->end.id, &stat))
        wait->end.name = strings_intern(strings, stat.name);

    char function[THREAD_NAME_SIZE * 2]; /* "0" where it is hidden */
    if (!is_stopped && !waits->is_of_core && thread_state_letter(call->pid, call->tid) == 'D' &&
        proc_read(function, sizeof function, "%d/wchan", call->tid) > 1)
        wait->kernel_function = strings_intern(strings, function);
    wait->object.name = strings_intern(strings, waits->name.text);
}
