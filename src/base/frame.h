/* A frame of a stack as it is found in a process, before it has a name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/location.h"

/* A deeper stack keeps its innermost frames, and is cut. */
enum {
    MAX_STACK_DEPTH = 16384
};

struct raw_frame {
    const struct module *module; /* NULL for a pc that is in no mapping */
    uint64_t address;            /* in the module's ELF file */
    uint64_t sp;    /* its variables lie between this and its caller's; without tables it may be too low */
    bool is_return; /* a return address: its line is that of the address before it */
    bool inferred;  /* a guess from reading code or searching the stack */
    enum frame_role role;
};

typedef VEC(struct raw_frame) raw_frames;
