/* Path profiling: how often a function takes each acyclic sequence of its lines, from tracing real calls. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"
#include "elf/module.h"
#include "symbols/symbols.h"

/* A path runs from the function's entry, or from the head of a loop, to its return or to a jump back. */
struct traced_path {
    const char *function, *file; /* live as long as the symbols */
    VEC(uint32_t) lines;
    uint64_t count;
};

struct traced_paths {
    VEC(struct traced_path) paths;
    uint64_t calls; /* that were followed to their return */
};

struct path_request {
    pid_t pid;
    const char *function; /* a name, or a pattern that matches one function */
    uint64_t duration_ns;
    const atomic_bool *cancelled; /* ends it early, with what was traced so far; may be NULL */
    struct module_set *modules;
    struct symbols *symbols;
};

/* Traces until the time is over or the process ends, and fills `traced`; the process then runs on. Nothing
 * else in tprof may trace meanwhile. The tracing is done by a thread that has ended on return, so any thread
 * may call this. A function that was not called is an error that says so. */
MUST_USE struct error *paths_trace(const struct path_request *request, struct traced_paths *traced);

void traced_paths_deinit(struct traced_paths *traced);
