#include "waits/sockets.h"

#include <arpa/inet.h>
#include <limits.h>
#include <linux/net.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "target/proc.h"

enum {
    MOST_REMEMBERED = 1 << 16,
    REST_PER_READING = 30, /* so that reading tables takes about 3% of the time at most */
    MOST_FIELDS = 10,
    DIGITS_PER_WORD = 8,
    FIRST_PASSING_PORT = 32768,
    UNIX_LISTENS = 1 << 16,
};

struct connection {
    uint64_t ends; /* a hash of its own address and the peer's */
    uint64_t inode;
};

static const char link_prefix[] = "socket:[";

typedef uint8_t port_set[(UINT16_MAX + 1) / CHAR_BIT];

void sockets_deinit(struct sockets *sockets)
{
    dict_deinit(&sockets->names);
    dict_deinit(&sockets->connections);
}

bool sockets_is_socket(const char *link)
{
    return strncmp(link, link_prefix, sizeof link_prefix - 1) == 0;
}

/* Splits off up to `most` fields in place; the last takes the rest of the line. */
static size_t split(char *line, char **fields, size_t most)
{
    size_t count = 0;
    line[strcspn(line, "\n")] = '\0';
    while (count < most && *(line += strspn(line, " "))) {
        fields[count++] = line;
        line += strcspn(line, " ");
        if (*line && count < most)
            *line++ = '\0';
    }
    return count;
}

static uint16_t port_of(const char *field)
{
    const char *colon = strchr(field, ':');
    return colon ? (uint16_t)strtoul(colon + 1, NULL, 16) : 0;
}

/* From the kernel's "0100007F:18EB". */
static void format_address(const char *field, char text[SOCKET_ADDRESS_SIZE])
{
    struct in6_addr address = {0};
    size_t words = strcspn(field, ":") / DIGITS_PER_WORD;
    for (size_t i = 0; i < words && i < ARRAY_SIZE(address.s6_addr32); i++) {
        char digits[DIGITS_PER_WORD + 1] = "";
        memcpy(digits, field + i * DIGITS_PER_WORD, DIGITS_PER_WORD);
        address.s6_addr32[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    bool mapped = words > 1 && IN6_IS_ADDR_V4MAPPED(&address), six = words > 1 && !mapped;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(six ? AF_INET6 : AF_INET, &address.s6_addr32[mapped ? 3 : 0], host, sizeof host);
    snprintf(text, SOCKET_ADDRESS_SIZE, six ? "[%s]:%u" : "%s:%u", host, port_of(field));
}

static struct socket_name *name_of(struct sockets *sockets, const char *inode)
{
    return dict_put(&sockets->names, &(uint64_t){strtoull(inode, NULL, 10)}, NULL);
}

/* The kernel lists the listening sockets first. */
static void read_internet_line(struct sockets *sockets, char *line, bool is_udp, port_set listening)
{
    enum {
        LOCAL = 1,
        REMOTE,
        STATE,
        INODE = 9
    };
    char *fields[MOST_FIELDS];
    if (split(line, fields, INODE + 1) <= INODE)
        return;
    uint16_t port = port_of(fields[LOCAL]);
    uint8_t bit = (uint8_t)(1U << port % CHAR_BIT);
    struct socket_name *name = name_of(sockets, fields[INODE]);
    char own[SOCKET_ADDRESS_SIZE];
    format_address(fields[LOCAL], own);
    if (!port_of(fields[REMOTE])) {
        bool listens = is_udp ? port < FIRST_PASSING_PORT : strtoul(fields[STATE], NULL, 16) == TCP_LISTEN;
        if (listens)
            listening[port / CHAR_BIT] |= bit;
        name->role = listens ? SOCKET_LISTENING : SOCKET_UNCONNECTED;
        memcpy(name->address, own, sizeof own);
        return;
    }
    /* A server may have stopped listening since. */
    if (name->role != SOCKET_ACCEPTED)
        name->role = listening[port / CHAR_BIT] & bit ? SOCKET_ACCEPTED : SOCKET_OPENED;
    format_address(fields[REMOTE], name->address);
    name->way_back = text_hash(name->address, text_hash(own, is_udp));
    uint64_t ends = text_hash(own, text_hash(name->address, is_udp));
    ((struct connection *)dict_put(&sockets->connections, &ends, NULL))->inode = name->inode;
}

static void read_unix_line(struct sockets *sockets, char *line)
{
    enum {
        FLAGS = 3,
        STATE = 5,
        INODE,
        PATH
    };
    char *fields[MOST_FIELDS];
    size_t count = split(line, fields, PATH + 1);
    if (count <= INODE)
        return;
    struct socket_name *name = name_of(sockets, fields[INODE]);
    if (count > PATH)
        snprintf(name->address, sizeof name->address, "%s", fields[PATH]);
    /* A connection that was accepted has the path of its listener. */
    if (strtoul(fields[STATE], NULL, 16) == SS_CONNECTED)
        name->role = count > PATH ? SOCKET_ACCEPTED : SOCKET_OPENED;
    else if (count > PATH || strtoul(fields[FLAGS], NULL, 16) & UNIX_LISTENS)
        name->role = SOCKET_LISTENING;
}

static void read_table(struct sockets *sockets, pid_t tid, const char *table)
{
    int fd = proc_open("%d/net/%s", tid, table);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return;
    port_set listening = {0};
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        if (strcmp(table, "unix") == 0)
            read_unix_line(sockets, line);
        else
            read_internet_line(sockets, line, *table == 'u', listening);
    }
    fclose(file);
}

/* The inode at the other end of a Unix socket, or 0. No table in /proc has it. */
static uint64_t unix_peer(uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = AF_UNIX,
                 .udiag_ino = (uint32_t)inode,
                 .udiag_show = UDIAG_SHOW_PEER,
                 .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } reply;
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    bool answered = fd >= 0 && send(fd, &request, sizeof request, 0) > 0 &&
                    recv(fd, &reply, sizeof reply, 0) == sizeof reply &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    reply.attribute.rta_type == UNIX_DIAG_PEER;
    return answered ? reply.peer : 0;
}

static void read_tables(struct sockets *sockets, pid_t tid)
{
    static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6", "unix"};
    uint64_t start_ns = clock_now_ns();
    if (start_ns < sockets->next_read_ns)
        return;
    if (sockets->names.count > MOST_REMEMBERED)
        sockets_deinit(sockets);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        read_table(sockets, tid, tables[i]);
    sockets->next_read_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_READING;
}

const struct socket_name *sockets_find(struct sockets *sockets, pid_t tid, const char *link)
{
    if (!sockets_is_socket(link))
        return NULL;
    if (!sockets->names.record_size) {
        sockets->names = DICT_OF(struct socket_name, address);
        sockets->connections = DICT_OF(struct connection, inode);
    }
    uint64_t inode = strtoull(link + sizeof link_prefix - 1, NULL, 10);
    if (!dict_get(&sockets->names, &inode))
        read_tables(sockets, tid);
    struct socket_name *name = dict_get(&sockets->names, &inode);
    if (name && name->way_back) {
        const struct connection *back = dict_get(&sockets->connections, &name->way_back);
        name->peer = back ? back->inode : 0;
    } else if (name && name->role >= SOCKET_ACCEPTED && !name->asked_for_peer) {
        name->asked_for_peer = true;
        name->peer = unix_peer(inode);
        const struct socket_name *peer = name->peer ? dict_get(&sockets->names, &name->peer) : NULL;
        if (peer && !*name->address)
            memmove(name->address, peer->address, sizeof name->address);
    }
    return name;
}
