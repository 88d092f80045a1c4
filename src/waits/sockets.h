/* The addresses of a live process's sockets, from the kernel's tables. The sockets are not touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/dict.h"

enum {
    SOCKET_ADDRESS_SIZE = 112
};

struct socket_name {
    uint64_t inode;
    char address[SOCKET_ADDRESS_SIZE]; /* the peer's where there is one, else its own; "" if it has none */
    enum {
        SOCKET_UNCONNECTED,
        SOCKET_LISTENING,
        SOCKET_ACCEPTED, /* the peer is a client, so its port is a passing one */
        SOCKET_OPENED,
    } role;
    uint64_t peer;     /* the inode at its other end, if that is on this machine; else 0 */
    uint64_t way_back; /* of a connection over IP: the key of that end among `connections` */
    bool asked_for_peer;
};

/* A cache that spends a small share of the time on reading tables again. A zeroed one is empty. */
struct sockets {
    struct dict names, connections;
    uint64_t next_read_ns;
};

void sockets_deinit(struct sockets *sockets);

/* For a descriptor's link, such as "socket:[4711]". NULL if it is no socket, or in no table. Valid
 * until the next call. */
const struct socket_name *sockets_find(struct sockets *sockets, pid_t tid, const char *link);

bool sockets_is_socket(const char *link);
