#include "waits/waits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/strings.h"
#include "target/calls.h"
#include "waits/deadlock_watch.h"
#include "waits/futex.h"
#include "waits/sockets.h"
#include "waits/thread_ids.h"

/* Beyond these, further objects go unnamed. Addresses and pipes come and go, and must not crowd out the rest.
 */
enum {
    MOST_NAMES = 8192,
    MOST_NUMBERED_NAMES = 512,
};

struct waits {
    struct futex_judge judge;
    struct thread_ids ids;
    struct sockets sockets;
    struct deadlock_watch watch;
    struct strings strings;
    struct dict names, numbered_names; /* of struct object_name */
};

struct object_name {
    char text[WAIT_TARGET_SIZE];
    const char *kept;
};

struct waits *waits_create(struct symbols *symbols)
{
    struct waits *waits = xcalloc(1, sizeof *waits);
    waits->judge.symbols = symbols;
    waits->names = waits->numbered_names = DICT_OF(struct object_name, kept);
    return waits;
}

void waits_destroy(struct waits *waits)
{
    if (!waits)
        return;
    futex_judge_deinit(&waits->judge);
    thread_ids_deinit(&waits->ids);
    sockets_deinit(&waits->sockets);
    deadlock_watch_deinit(&waits->watch);
    strings_deinit(&waits->strings);
    dict_deinit(&waits->names);
    dict_deinit(&waits->numbered_names);
    free(waits);
}

static enum wait_kind kind_of_target(const char *target)
{
    if (sockets_is_socket(target))
        return WAIT_SOCKET;
    if (wait_call_is_pipe(target))
        return WAIT_PIPE;
    if (strcmp(target, "anon_inode:[signalfd]") == 0)
        return WAIT_SIGNAL;
    return strcmp(target, "anon_inode:[timerfd]") == 0 ? WAIT_SLEEP : WAIT_FILE;
}

enum wait_kind waits_kind_of_call(const struct wait_call *call)
{
    const struct call *row = call_of(call->number);
    int second = (int)call->arguments[1];
    /* A poll of no descriptors is a way to sleep. */
    if (row->wait == WAIT_POLL && *row->arguments != 'f' && !(int)call->arguments[call_argument(row, "d")])
        return WAIT_SLEEP;
    if (call->number == SYS_fcntl && second != F_SETLKW && second != F_OFD_SETLKW)
        return WAIT_FILE;
    if (row->wait != WAIT_NONE)
        return row->wait;
    return call->fd >= 0 ? kind_of_target(call->target) : WAIT_OTHER;
}

static const char *keep_name(struct waits *waits, const struct object_name *name, bool numbered)
{
    struct dict *names = numbered ? &waits->numbered_names : &waits->names;
    struct object_name *known = dict_get(names, name);
    if (!known && names->count < (numbered ? MOST_NUMBERED_NAMES : MOST_NAMES)) {
        known = dict_put(names, name, NULL);
        known->kept = strings_intern(&waits->strings, name->text);
    }
    return known ? known->kept : "";
}

static const char *name_lock(struct waits *waits, const struct wait_call *call,
                             const struct futex_verdict *verdict)
{
    if (verdict->runtime_lock)
        return verdict->runtime_lock;
    struct object_name name = {0};
    uint64_t offset;
    const char *variable = futex_variable(waits->judge.symbols, call, verdict, &offset);
    if (variable && !offset)
        return variable;
    if (variable)
        snprintf(name.text, sizeof name.text, "%s+%" PRIu64, variable, offset);
    else if (verdict->kind == WAIT_MUTEX || verdict->kind == WAIT_RWLOCK)
        snprintf(name.text, sizeof name.text, "%#" PRIx64, call->arguments[0] - verdict->offset);
    else
        return "";
    return keep_name(waits, &name, !variable);
}

static const char *name_target(struct waits *waits, const struct wait_call *call)
{
    struct object_name name = {0};
    if (sockets_is_socket(call->target)) {
        const struct socket_name *socket = sockets_find(&waits->sockets, call->tid, call->target);
        if (!socket)
            return "";
        int host_length =
            socket->accepted ? (int)(strrchr(socket->address, ':') - socket->address) : INT32_MAX;
        snprintf(name.text, sizeof name.text, "%.*s", host_length, socket->address);
    } else {
        memcpy(name.text, call->target, strnlen(call->target, sizeof name.text - 1));
    }
    return *name.text ? keep_name(waits, &name, wait_call_is_pipe(name.text)) : "";
}

struct wait_description waits_describe(struct waits *waits, const struct wait_call *call,
                                       const struct raw_frame *frames, size_t depth)
{
    struct wait_description description = {.syscall = call_name(call->number)};
    if (call->number != SYS_futex) {
        description.kind = waits_kind_of_call(call);
        description.object = name_target(waits, call);
        return description;
    }
    struct futex_verdict verdict = futex_judge(&waits->judge, call, frames, depth);
    description.kind = verdict.kind;
    description.object = name_lock(waits, call, &verdict);
    description.owner = call->is_over ? 0 : thread_ids_find(&waits->ids, call->pid, verdict.own_owner);
    description.may_deadlock = !verdict.timed && (verdict.kind == WAIT_MUTEX || verdict.kind == WAIT_RWLOCK ||
                                                  verdict.kind == WAIT_JOIN);
    return description;
}

pid_t waits_find_deadlock(struct waits *waits, const struct waiter *waiters, size_t count)
{
    return deadlock_watch_look(&waits->watch, &waits->ids, waiters, count);
}
