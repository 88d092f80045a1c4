/* What a user may choose about sampling. */
#pragma once

#include <stdbool.h>

enum engine {
    ENGINE_AUTO,
    ENGINE_PERF,
    ENGINE_PTRACE,
    ENGINE_COUNT
};

enum {
    MAX_FREQUENCY_HZ = 20000
};

struct sampler_options {
    enum engine engine;
    double frequency_hz; /* 0: about 1,000, lowered to keep the target's loss under 5% */
    bool children;       /* follow those of a process that was attached to; a command's always are */
    bool native_only;    /* no script is read, and so nobody is stopped for one */
    bool tasks;          /* sample them beside the threads */
    bool kernel;         /* its frames too */
    enum {
        MEMORY_UNWATCHED,
        MEMORY_ONCE_IT_GROWS,
        MEMORY_WATCHED,
    } memory;
    bool goroutines; /* the same for those alone, and with less of the time */
};

const char *engine_name(enum engine engine);
