/* The contents of the containers of libstdc++, Rust and Go. Each is known by its name and its members; one
 * that differs from the known layout is no container, and is shown as the record that it is. */
#pragma once

#include "values/object.h"

enum container_kind {
    CONTAINER_NONE,
    CONTAINER_LIST,
    CONTAINER_MAP,    /* its items are pairs */
    CONTAINER_TEXT,   /* its one item is the first of `count` bytes */
    CONTAINER_HOLDER, /* it stands for its one item, or is empty */
};

enum {
    MOST_HOLDERS = 8 /* that are opened one within another */
};

struct container {
    enum container_kind kind;
    uint64_t count;
    VEC(struct object) items;              /* the first ones, as far as they can be read */
    const char *opening, *closing, *empty; /* of a holder: what is written around its item, and without one */
};

/* Reads at most `most` items. The caller frees `items`. */
struct container container_read(const struct frame_scope *scope, const struct object *record, size_t most);
