#include "inspect/call_waits.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/i18n.h"
#include "target/calls.h"
#include "waits/call_text.h"
#include "waits/holders.h"
#include "waits/sockets.h"
#include "waits/waits.h"

enum {
    MOST_LISTED = 4, /* descriptors or children */
    MOST_POLLED = 1024,
    MOST_FOLLOWED = 4, /* threads, and processes for each */
    MS_PER_S = 1000,
};

struct describer {
    const struct subject *subject;
    struct holders holders;
    struct sockets sockets;
    const struct wait_call *call;
    struct inspected_wait *wait;
    bool is_stopped; /* the thread; and so the kernel has written back what is left of a timeout */
    struct phrase name, words;
};

static void add_process(struct phrase *phrase, pid_t pid)
{
    struct proc_stat stat;
    phrase_add(phrase, "%d", pid);
    if (proc_read_stat(pid, pid, &stat))
        phrase_add(phrase, " (%s)", stat.name);
}

static void add_target(struct describer *describer, int fd, const char *link)
{
    const struct socket_name *socket = sockets_find(&describer->sockets, describer->call->tid, link);
    if (socket || *link)
        phrase_add(&describer->name, "%s", socket ? socket->address : link);
    else
        phrase_add(&describer->name, _("descriptor %d"), fd);
}

static const char *sentence_of(const struct wait_call *call)
{
    switch (call_of(call->number)->use) {
    case USE_READ:
        return _("waits to read from %s");
    case USE_WRITE:
        return _("waits to write to %s");
    case USE_ACCEPT:
        return _("waits for a connection on %s");
    case USE_CONNECT:
        return _("waits to connect to %s");
    default:
        return call->fd < 0 ? _("waits to open %s") : _("waits for %s");
    }
}

static void describe_transfer(struct describer *describer)
{
    const struct wait_call *call = describer->call;
    bool unnamed_pipe = describer->wait->kind == WAIT_PIPE;
    if (describer->wait->kind == WAIT_FILE && describer->subject->live &&
        S_ISFIFO(proc_read_descriptor(call->tid, call->fd).type))
        describer->wait->kind = WAIT_PIPE;
    add_target(describer, call->fd, call->target);
    phrase_add(&describer->words, sentence_of(call), describer->name.text);
    pid_t peer = unnamed_pipe ? holders_of_pipe(&describer->holders, call) : 0;
    describer->wait->process = peer == call->pid ? 0 : peer;
    if (peer) {
        struct phrase process = {0};
        add_process(&process, peer);
        phrase_add(&describer->words, _(", whose other end is open in process %s"), process.text);
    }
}

static void describe_file_lock(struct describer *describer)
{
    add_target(describer, describer->call->fd, describer->call->target);
    phrase_add(&describer->words, _("waits for a lock on %s"), describer->name.text);
    if (describer->subject->live)
        describer->wait->process = describer->wait->owner =
            holders_of_file_lock(&describer->holders, describer->call, describer->subject->memory);
    if (describer->wait->owner) {
        struct phrase process = {0};
        add_process(&process, describer->wait->owner);
        phrase_add(&describer->words, _(", held by process %s"), process.text);
    }
}

static void describe_child(struct describer *describer)
{
    const struct wait_call *call = describer->call;
    pid_t own_pid = call->number == SYS_wait4 ? (pid_t)call->arguments[0]
                    : call->number == SYS_waitid && (int)call->arguments[0] == P_PID
                        ? (pid_t)call->arguments[1]
                        : 0;
    const pid_list *children =
        describer->subject->live ? holders_children(&describer->holders) : &(pid_list){0};
    if (own_pid > 0)
        describer->wait->owner =
            describer->subject->live ? holders_child(&describer->holders, own_pid) : own_pid;
    else if (children->count == 1)
        describer->wait->owner = children->items[0];

    describer->wait->process = describer->subject->live ? describer->wait->owner : 0;
    if (describer->wait->owner && describer->subject->live)
        add_process(&describer->name, describer->wait->owner);
    else if (describer->wait->owner)
        phrase_add(&describer->name, "%d", own_pid);
    for (size_t i = 0; own_pid <= 0 && children->count > 1 && i < children->count && i <= MOST_LISTED; i++) {
        phrase_add(&describer->name, "%s%s", i ? ", " : "", i == MOST_LISTED ? "..." : "");
        if (i < MOST_LISTED)
            add_process(&describer->name, children->items[i]);
    }
    if (!describer->name.length)
        phrase_add(&describer->words, "%s", _("waits for a child"));
    else
        phrase_add(&describer->words,
                   describer->wait->owner ? _("waits for child %s") : _("waits for one of the children %s"),
                   describer->name.text);
}

struct timeout {
    bool known;
    bool is_rest;
    double seconds;
};

static struct timeout timeout_at(const struct describer *describer, uint64_t address, uint64_t parts_per_s,
                                 bool is_rest)
{
    struct timeout timeout = {.is_rest = is_rest && describer->is_stopped};
    timeout.known = call_read_seconds(describer->subject->memory, address, parts_per_s, &timeout.seconds);
    return timeout;
}

static struct timeout timeout_in_ms(uint64_t argument)
{
    return (struct timeout){.known = (int)argument >= 0, .seconds = (double)(int)argument / MS_PER_S};
}

static struct timeout timeout_of(const struct describer *describer)
{
    const uint64_t *arguments = describer->call->arguments;
    const struct call *row = call_of(describer->call->number);
    int at = call_argument(row, "mtv");
    if (at < 0)
        return (struct timeout){0};
    if (row->arguments[at] == 'm')
        return timeout_in_ms(arguments[at]);
    /* A call that resumes has written back what is left: a sleep, to its next argument. */
    bool is_rest = row->wait == WAIT_SLEEP ? arguments[at] == arguments[at + 1] : row->stop == CALL_RESUMES;
    struct timeout timeout = timeout_at(describer, arguments[at],
                                        row->arguments[at] == 't' ? NS_PER_S : NS_PER_S / NS_PER_US, is_rest);
    if (describer->call->number == SYS_clock_nanosleep && arguments[1] & TIMER_ABSTIME) {
        timeout.seconds -= clock_seconds(clock_read_ns((clockid_t)arguments[0]));
        timeout.known = timeout.known && describer->subject->live && timeout.seconds > 0;
        timeout.is_rest = true;
    }
    return timeout;
}

static void describe_sleep(struct describer *describer)
{
    struct timeout timeout = timeout_of(describer);
    describer->wait->timed = timeout.known;
    if (!timeout.known) {
        phrase_add(&describer->words, "%s", _("sleeps"));
        return;
    }
    phrase_add(&describer->name, timeout.seconds < 100 ? "%.3g s" : "%.0f s", timeout.seconds);
    phrase_add(&describer->words, timeout.is_rest ? _("sleeps for another %s") : _("sleeps for %s in all"),
               describer->name.text);
}

typedef VEC(int) descriptor_list;

static void list_selected(const struct describer *describer, descriptor_list *fds)
{
    fd_set sets[2] = {0}; /* to read, and to write */
    int count = (int)describer->call->arguments[0];
    count = count > 0 && count < FD_SETSIZE ? count : FD_SETSIZE;
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        memory_read(describer->subject->memory, describer->call->arguments[1 + i], &sets[i],
                    ((size_t)count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        if (FD_ISSET(fd, &sets[0]) || FD_ISSET(fd, &sets[1]))
            VEC_PUSH(fds, fd);
}

static void list_polled(const struct describer *describer, descriptor_list *fds)
{
    const struct wait_call *call = describer->call;
    const struct memory *memory = describer->subject->memory;
    struct pollfd polled;
    char text[BUFSIZ];
    if (call->number == SYS_select || call->number == SYS_pselect6) {
        list_selected(describer, fds);
    } else if (call->number == SYS_poll || call->number == SYS_ppoll) {
        for (size_t i = 0; i < (uint32_t)call->arguments[1] && i < MOST_POLLED; i++)
            if (memory_read(memory, call->arguments[0] + i * sizeof polled, &polled, sizeof polled) &&
                polled.fd >= 0)
                VEC_PUSH(fds, polled.fd);
    } else if (describer->subject->live &&
               proc_read(text, sizeof text, "%d/fdinfo/%d", call->tid, (int)call->arguments[0]) > 0) {
        for (char *at = text; (at = strstr(at, "\ntfd:"));)
            VEC_PUSH(fds, (int)strtol(at + strlen("\ntfd:"), &at, 10));
    }
}

static void describe_poll(struct describer *describer)
{
    descriptor_list fds = {0};
    list_polled(describer, &fds);
    for (size_t i = 0; i < fds.count && i < MOST_LISTED; i++) {
        char link[WAIT_TARGET_SIZE] = "";
        if (describer->subject->live)
            wait_call_read_link(describer->call->tid, fds.items[i], link);
        phrase_add(&describer->name, "%s", i ? ", " : "");
        add_target(describer, fds.items[i], link);
    }
    phrase_add(&describer->name, "%s", fds.count > MOST_LISTED ? ", ..." : "");
    if (fds.count)
        phrase_add(&describer->words, _("waits for events on %s"), describer->name.text);
    else
        phrase_add(&describer->words, "%s", _("waits for events"));
    describer->wait->timed = timeout_of(describer).known;
    if (describer->wait->timed)
        phrase_add(&describer->words, "%s", _(", with a timeout"));
    VEC_FREE(&fds);
}

static void describe_kind(struct describer *describer)
{
    const struct wait_call *call = describer->call;
    enum wait_kind kind = describer->wait->kind;
    if (kind == WAIT_POLL)
        describe_poll(describer);
    else if (kind == WAIT_FILE_LOCK)
        describe_file_lock(describer);
    else if (call->fd >= 0 || kind == WAIT_FILE)
        describe_transfer(describer);
    else if (kind == WAIT_CHILD)
        describe_child(describer);
    else if (kind == WAIT_SLEEP)
        describe_sleep(describer);
    else if (kind == WAIT_SIGNAL)
        phrase_add(&describer->words, "%s", _("waits for a signal"));
    else if (call->number >= 0)
        phrase_add(&describer->words, _("waits in %s"), call_name(call->number));
    else
        phrase_add(&describer->words, "%s", _("waits outside a system call, as for a page of memory"));
}

static void add_kernel_function(struct describer *describer)
{
    char function[THREAD_NAME_SIZE * 2];
    if (proc_read(function, sizeof function, "%d/wchan", describer->call->tid) <=
        1) /* "0" where it is hidden */
        return;
    if (!describer->name.length)
        phrase_add(&describer->name, "%s", function);
    phrase_add(&describer->words, _("; it sleeps uninterruptibly in the kernel's %s"), function);
}

void call_waits_describe(struct inspection *inspection, const struct subject *subject,
                         const struct wait_call *calls)
{
    struct describer describer = {.subject = subject, .holders = {.pid = subject->pid}};
    for (size_t i = 0; i < subject->thread_count; i++) {
        if (subject->threads[i].call.running || calls[i].number == SYS_futex)
            continue;
        describer.call = &calls[i];
        describer.is_stopped = subject->threads[i].stopped;
        describer.wait = &inspection->threads.items[i].wait;
        describer.wait->kind = waits_kind_of_call(&calls[i]);
        phrase_cut(&describer.name, 0);
        phrase_cut(&describer.words, 0);
        describe_kind(&describer);
        if (subject->live && !subject->threads[i].stopped &&
            subject->threads[i].state == STATE_UNINTERRUPTIBLE)
            add_kernel_function(&describer);
        describer.wait->name = strings_intern(&inspection->strings, describer.name.text);
        describer.wait->words = strings_intern(&inspection->strings, describer.words.text);
    }
    holders_deinit(&describer.holders);
    sockets_deinit(&describer.sockets);
}

static void describe_other(struct describer *describer, const struct proc_stat *stat,
                           const struct proc_syscall *syscall)
{
    const struct subject *subject = describer->subject;
    struct wait_call call;
    wait_call_capture(&call, subject->pid, subject->pid, syscall, NULL);
    describer->call = &call;
    describer->wait->kind = waits_kind_of_call(&call);
    if (stat->state == 'T' || stat->state == 't')
        phrase_add(&describer->words, "%s", _(thread_state_name(STATE_STOPPED)));
    else if (syscall->running)
        phrase_add(&describer->words, "%s", _(thread_state_name(STATE_RUNNING)));
    else
        describe_kind(describer);
    describer->call = NULL;
}

/* `next` becomes the process that its main thread waits for in turn, or 0. False if it cannot be read. */
static bool describe_process(pid_t pid, struct phrase *line, pid_t *next)
{
    struct proc_stat stat;
    struct proc_syscall syscall;
    if (!proc_read_stat(pid, pid, &stat) || stat.state == 'Z' || !proc_read_syscall(pid, pid, &syscall))
        return false;
    struct live_memory live = live_memory_of(pid);
    const struct subject subject = {.memory = &live.memory, .pid = pid, .live = true};
    struct inspected_wait wait = {0};
    struct describer describer = {.subject = &subject, .holders = {.pid = pid}, .wait = &wait};
    describe_other(&describer, &stat, &syscall);
    pid_list tids = {0};
    proc_list(pid, &tids);
    phrase_add(line, tids.count > 1 ? _("process %d (%s), in its main thread: %s") : _("process %d (%s): %s"),
               pid, stat.name, describer.words.text);
    *next = wait.process;
    VEC_FREE(&tids);
    holders_deinit(&describer.holders);
    sockets_deinit(&describer.sockets);
    return true;
}

static void follow(struct inspection *inspection, struct inspected_thread *thread)
{
    pid_t followed[MOST_FOLLOWED + 2] = {inspection->pid, thread->wait.process};
    for (size_t count = 1; count <= MOST_FOLLOWED && followed[count]; count++) {
        size_t first = 0;
        while (followed[first] != followed[count])
            first++;
        struct phrase line = {0};
        if (first < count || !describe_process(followed[count], &line, &followed[count + 1]))
            return;
        VEC_PUSH(&thread->beyond, strings_intern(&inspection->strings, line.text));
    }
}

void call_waits_follow(struct inspection *inspection)
{
    size_t count = 0;
    VEC_EACH (group, &inspection->groups) {
        struct inspected_thread *thread = &inspection->threads.items[group->items[0]];
        if (thread->wait.process && count++ < MOST_FOLLOWED)
            follow(inspection, thread);
    }
}
