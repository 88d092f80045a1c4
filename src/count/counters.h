/* Exact counts of the calls of functions, in all threads of a process and in its later threads and children.
 *
 * The kernel counts: hardware breakpoints serve up to four entry points, and uprobes more, though not in
 * children, which is then said. The process is never stopped, and the counters die with tprof. One thread at
 * a time may use a set of counters. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "elf/module.h"
#include "symbols/symbols.h"
#include "target/proc.h"

struct counted_function {
    const char *function; /* lives as long as the symbols */
    const struct module *module;
    uint64_t calls;    /* over all the processes that it was added for */
    uint64_t since_ns; /* when counting first began, on the monotonic clock */
    bool exact;
    const char *note; /* translated: why it is not exact, or "" */
};

struct counters;

/* Both must outlive the counters. */
struct counters *counters_create(struct module_set *modules, struct symbols *symbols);

/* Takes NULL too. */
void counters_destroy(struct counters *counters);

/* A pattern is a glob over function names, with an optional glob for the module before a colon: `parse_*`,
 * `libz.so*:*`. */
struct counting {
    const char *const *patterns;
    size_t count;
    bool is_later; /* a function that is counted already is left as it is: the processes may have inherited
                      that */
};

/* Starts to count the functions that match, in those of the running processes that have them. An error, such
 * as a pattern that matches in none, says what would help, and nothing new is counted then. Slow, as
 * symbols_is_inlined. */
MUST_USE struct error *counters_add(struct counters *counters, const pid_list *pids,
                                    const struct counting *counting);

/* The same for a started command, from the hook that runs while it is held just after exec. The calling
 * thread is its tracer, and may find it further on, but still held, on return: where a pattern needs the
 * shared libraries, the dynamic linker is let run until it has mapped them. Call it again for each run of
 * the command: the counts add up. */
MUST_USE struct error *counters_add_at_exec(struct counters *counters, pid_t pid, const char *const *patterns,
                                            size_t count);

/* Unless counters were added for that process, those of the functions that it may have are no longer exact.
 */
void counters_note_exec(struct counters *counters, pid_t pid, const char *executable);

/* The counts now, also after the processes have ended. Valid until the next call on these counters. */
const struct counted_function *counters_read(struct counters *counters, size_t *count);

/* Translated: that counting slows the functions counted, and by about how much a call; to be shown beside
 * their times. NULL while nothing is counted. */
const char *counters_cost_note(const struct counters *counters);
