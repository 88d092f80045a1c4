/* What the descriptors that a thread waits on say about its wait: whether it is for work or for a reply, and
 * which process is at the far end. */
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "target/calls.h"
#include "waits/waits.h"

/* The kernel lists an epoll's descriptors under a lock that the target needs, so a large one is seldom read.
 */
#define LEAST_EPOLL_AGE_NS (50 * NS_PER_MS)

enum {
    REST_PER_EPOLL = 1000,
    MOST_EPOLLS = 4096,
};

/* The later, the more it says. */
enum bearing {
    BEARING_NONE, /* only the process itself makes it ready, as an eventfd */
    BEARING_PIPE,
    BEARING_OPAQUE, /* anybody may */
    BEARING_CLIENT, /* an accepted connection that is written to */
    BEARING_REPLY,
    BEARING_WORK,
};

struct lead {
    enum bearing bearing;
    bool is_accepted, has_replies;
    uint64_t channel;
    struct wait_end end;
    char name[WAIT_TARGET_SIZE];
};

struct known_epoll {
    int32_t pid, fd;
    uint64_t expires_ns;
    struct lead lead;
};

static bool list_epoll(pid_t tid, int epoll_fd, polled_list *fds)
{
    char text[BUFSIZ], link[WAIT_TARGET_SIZE];
    wait_call_read_link(tid, epoll_fd, link);
    if (strcmp(link, "anon_inode:[eventpoll]") != 0 ||
        proc_read(text, sizeof text, "%d/fdinfo/%d", tid, epoll_fd) <= 0)
        return false;
    for (char *at = text; (at = strstr(at, "\ntfd:"));) {
        uint32_t fd = (uint32_t)strtoul(at + strlen("\ntfd:"), &at, 10);
        if (!(at = strstr(at, "events:")))
            break;
        unsigned long events = strtoul(at + strlen("events:"), &at, 16);
        VEC_PUSH(fds, (struct polled){fd & INT_MAX, (events & (EPOLLIN | EPOLLOUT)) == EPOLLOUT});
    }
    return true;
}

static bool is_epoll(const struct wait_call *call)
{
    const struct call *row = call_of(call->number);
    return row->wait == WAIT_POLL && *row->arguments == 'f';
}

bool descriptors_polled(const struct waits *waits, const struct wait_call *call, polled_list *fds)
{
    if (is_epoll(call))
        return !waits->is_of_core && list_epoll(call->tid, (int)call->arguments[0], fds);
    VEC_APPEND(fds, call->polled, MIN(call->polled_count, MOST_POLLED));
    return call->polled_count;
}

static void follow_socket(struct waits *waits, const struct wait_call *call, const struct socket_name *socket,
                          bool writes, struct lead *lead)
{
    if (*socket->address)
        snprintf(lead->name, sizeof lead->name, "%s", socket->address);
    lead->is_accepted = socket->role == SOCKET_ACCEPTED;
    lead->bearing = socket->role == SOCKET_OPENED        ? BEARING_REPLY
                    : socket->role == SOCKET_UNCONNECTED ? BEARING_OPAQUE
                    : writes                             ? BEARING_CLIENT
                                                         : BEARING_WORK;
    /* A pair of sockets beside a listener is a line to a parent or a worker. */
    lead->has_replies = socket->role == SOCKET_OPENED && *socket->address;
    lead->channel = socket->peer ? MIN(socket->inode, socket->peer) : 0;
    if (socket->peer && lead->bearing != BEARING_WORK)
        lead->end = holders_of_end(&waits->holders, call->pid, socket->peer, false);
}

static struct lead follow(struct waits *waits, const struct wait_call *call, const char *link, bool writes)
{
    struct lead lead = {BEARING_OPAQUE, .end = NO_WAITING.end};
    snprintf(lead.name, sizeof lead.name, "%.*s", WAIT_TARGET_SIZE - 1, link);
    const struct socket_name *socket = sockets_find(&waits->sockets, call->tid, link);
    if (socket) {
        follow_socket(waits, call, socket, writes, &lead);
    } else if (wait_call_is_pipe(link)) {
        lead.bearing = BEARING_PIPE;
        lead.channel = wait_call_inode(link);
        lead.end = holders_of_end(&waits->holders, call->pid, lead.channel, !writes);
    } else if (strcmp(link, "anon_inode:[eventfd]") == 0 || strcmp(link, "anon_inode:[timerfd]") == 0) {
        lead.bearing = BEARING_NONE;
    }
    /* A pipe or a pair of sockets within the process wakes one of its loops. */
    if (lead.end.id == call->pid && (!socket || !*socket->address))
        lead.bearing = BEARING_NONE;
    return lead;
}

/* Pipes lead to a process only if all lead to the same. Of a server, a connection that it has opened is the
 * one worth naming. */
static void join(struct lead *known, const struct lead *lead)
{
    enum bearing most = MAX(known->bearing, lead->bearing);
    if (lead->bearing == BEARING_PIPE && known->bearing == BEARING_PIPE && lead->end.id != known->end.id)
        most = BEARING_OPAQUE;
    else if (!known->has_replies && (lead->has_replies || lead->bearing > known->bearing))
        *known = *lead;
    known->bearing = most;
}

static bool follow_all(struct waits *waits, const struct wait_call *call, struct lead *all)
{
    polled_list fds = {0};
    if (!descriptors_polled(waits, call, &fds))
        return false;
    *all = (struct lead){fds.count ? BEARING_NONE : BEARING_WORK, .end = NO_WAITING.end};
    for (size_t i = 0; i < fds.count && i < MOST_POLLED; i++) {
        char link[WAIT_TARGET_SIZE];
        wait_call_read_link(call->tid, fds.items[i].fd, link);
        struct lead lead = follow(waits, call, link, fds.items[i].only_writes);
        /* Neither end has opened a pair of sockets. A loop that watches one among others may have asked
         * nothing. */
        if (lead.bearing == BEARING_REPLY && !lead.has_replies && fds.count > 1)
            lead.bearing = BEARING_PIPE;
        join(all, &lead);
    }
    bool has_more = fds.count > MOST_POLLED || call->polled_count > MOST_POLLED;
    if (all->bearing == BEARING_OPAQUE || (has_more && all->bearing < BEARING_REPLY))
        *all = (struct lead){BEARING_OPAQUE, .end = NO_WAITING.end};
    VEC_FREE(&fds);
    return true;
}

static struct lead follow_epoll(struct waits *waits, const struct wait_call *call)
{
    if (!waits->epolls.record_size || waits->epolls.count >= MOST_EPOLLS) {
        dict_deinit(&waits->epolls);
        waits->epolls = DICT_OF(struct known_epoll, expires_ns);
    }
    bool is_new;
    struct known_epoll *known =
        dict_put(&waits->epolls, (int32_t[]){call->pid, (int32_t)call->arguments[0]}, &is_new);
    if (is_new)
        known->lead.end = NO_WAITING.end;
    uint64_t start_ns = clock_now_ns(),
             searched_ns = waits->holders.searched_ns + waits->sockets.next_read_ns;
    if (start_ns >= known->expires_ns && follow_all(waits, call, &known->lead)) {
        bool has_searched = searched_ns != waits->holders.searched_ns + waits->sockets.next_read_ns;
        known->expires_ns = start_ns + MAX(LEAST_EPOLL_AGE_NS,
                                           has_searched ? 0 : (clock_now_ns() - start_ns) * REST_PER_EPOLL);
    }
    return known->lead;
}

void descriptors_judge(struct waits *waits, const struct wait_call *call, struct wait *wait)
{
    struct lead lead = {.end = NO_WAITING.end};
    if (call->fd >= 0)
        lead = follow(waits, call, call->target, wait->use == USE_WRITE || call->polled[0].only_writes);
    else if (is_epoll(call))
        lead = follow_epoll(waits, call);
    else
        follow_all(waits, call, &lead);
    if (lead.bearing == BEARING_WORK)
        wait->purpose = lead.has_replies ? PURPOSE_WORK_OR_REPLY : PURPOSE_WORK;
    else if (lead.bearing >= BEARING_CLIENT)
        wait->purpose = PURPOSE_REPLY;
    wait->is_accepted = lead.is_accepted;
    wait->channel = lead.channel;
    wait->end = lead.end;
    phrase_cut(&waits->name, 0);
    phrase_add(&waits->name, "%s", lead.name);
}
