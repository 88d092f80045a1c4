#include "waits/sockets.h"

#include <arpa/inet.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "target/proc.h"

enum {
    MOST_REMEMBERED = 1 << 16,
    REST_PER_READING = 30, /* so that reading tables takes about 3% of the time at most */
    MOST_FIELDS = 10,
    DIGITS_PER_WORD = 8,
};

static const char link_prefix[] = "socket:[";

typedef uint8_t port_set[(UINT16_MAX + 1) / CHAR_BIT];

void sockets_deinit(struct sockets *sockets)
{
    dict_deinit(&sockets->names);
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
static void read_internet_line(struct sockets *sockets, char *line, port_set listening)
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
    if (strtoul(fields[STATE], NULL, 16) == TCP_LISTEN)
        listening[port / CHAR_BIT] |= bit;
    bool connected = port_of(fields[REMOTE]);
    struct socket_name *name = name_of(sockets, fields[INODE]);
    name->accepted = connected && (listening[port / CHAR_BIT] & bit);
    format_address(fields[connected ? REMOTE : LOCAL], name->address);
}

static void read_unix_line(struct sockets *sockets, char *line)
{
    enum {
        INODE = 6,
        PATH
    };
    char *fields[MOST_FIELDS];
    size_t count = split(line, fields, PATH + 1);
    if (count <= INODE)
        return;
    struct socket_name *name = name_of(sockets, fields[INODE]);
    if (count > PATH)
        snprintf(name->address, sizeof name->address, "%s", fields[PATH]);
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
            read_internet_line(sockets, line, listening);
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
        dict_deinit(&sockets->names);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        read_table(sockets, tid, tables[i]);
    sockets->next_read_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_READING;
}

const struct socket_name *sockets_find(struct sockets *sockets, pid_t tid, const char *link)
{
    if (!sockets_is_socket(link))
        return NULL;
    if (!sockets->names.record_size)
        sockets->names = DICT_OF(struct socket_name, address);
    uint64_t inode = strtoull(link + sizeof link_prefix - 1, NULL, 10);
    if (!dict_get(&sockets->names, &inode))
        read_tables(sockets, tid);
    struct socket_name *name = dict_get(&sockets->names, &inode);
    if (name && !*name->address && !name->asked_for_peer) {
        const struct socket_name *peer = dict_get(&sockets->names, &(uint64_t){unix_peer(inode)});
        name->asked_for_peer = true;
        if (peer && peer->inode)
            memmove(name->address, peer->address, sizeof name->address);
    }
    return name && *name->address ? name : NULL;
}
