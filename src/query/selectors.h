/* What selectors mean. They name stacks by hashes, not by nodes, and so outlast a merging of stacks.
 * Private to this folder. */
#pragma once

#include "query/places.h"
#include "query/query.h"

/* A path is the way from one end of a stack to a place in it, in steps of one of these. Among functions,
 * one that calls itself is a single step. */
enum path_kind {
    PATH_OF_LINES,
    PATH_OF_FUNCTIONS,
    PATH_OF_OWN_FUNCTIONS,
    PATH_KIND_COUNT
};

/* The site that a line adds to a path whose last is `previous`, or NO_ID if it adds none. */
static inline uint32_t path_step(const struct places *places, enum path_kind kind, uint32_t previous,
                                 line_id line)
{
    if (kind == PATH_OF_LINES)
        return line;
    function_id function = line_at(places->profile, line)->function;
    return function == previous || (kind == PATH_OF_OWN_FUNCTIONS && !line_is_own(places, line)) ? NO_ID
                                                                                                 : function;
}

/* A path's hash begins as its root's id, or as WHOLE_ROOT from the inner end, and takes in each step. */
static inline uint64_t path_hash(uint64_t hash, uint32_t site)
{
    return scatter(hash, site);
}

/* The hash of each node's lines. The caller frees them. */
uint64_t *hash_stacks(const struct profile *profile);

/* The same for one node. */
uint64_t hash_stack(const struct profile *profile, node_id stack);

/* `tag` only tells rows apart. */
struct selector select_site(enum grain grain, uint32_t site, uint32_t tag);

/* The line's file and number, in whatever function. */
struct selector select_source_line(line_id line);
struct selector select_edge(enum grain grain, uint32_t caller, uint32_t callee, bool shows_caller);
struct selector select_stack(uint64_t hash, line_id shown);
struct selector select_sample(uint64_t hash, line_id shown, uint32_t tag);
struct selector select_callers(enum path_kind kind, uint64_t hash, uint32_t shown);
struct selector select_callees(enum path_kind kind, uint64_t hash, uint32_t shown, uint32_t steps);
struct selector select_instruction(module_id module, uint64_t address, uint32_t size, line_id shown);

/* That of the waiting samples with this tally's innermost own line, system call and, if wanted, object. */
struct selector select_wait(const struct places *places, const struct tally *tally, bool by_object);
struct selector select_executable(const char *kept_path);

/* The line or function that a selector's row shows; false if there is none. */
bool selector_site(const struct profile *profile, const struct selector *selector, enum grain *grain,
                   uint32_t *site);

/* The lines that a selector names or shows. */
struct line_set {
    bool *has;        /* for each line; the caller frees it */
    enum grain grain; /* BY_FUNCTION: they are whole functions */
    line_id first;    /* NO_ID if there is none */
};

struct line_set selector_lines(const struct profile *profile, const struct selector *selector);

/* Adds the other lines of their functions. */
void line_set_widen(const struct profile *profile, struct line_set *lines);

/* Whether a pattern names a function; one of C++ may be named without its parameters. */
bool function_matches(const char *pattern, const char *name);

/* For each tally, whether the selector has its samples. The caller frees it. */
bool *selector_match(const struct places *places, const struct selector *selector);

/* For each frame, or each tally, whether it has one of the lines. The caller frees it. */
bool *frames_with_lines(const struct profile *profile, const bool *lines);
bool *match_lines(const struct profile *profile, const bool *lines);
bool *match_frames(const struct profile *profile, const bool *frames);
