/* What the code of a function that has tables says beyond them: where it may jump to, how large its frame is,
 * and where its calls get their pointers. Addresses are those of the module's file, and answers are cached.
 */
#pragma once

#include "unwind/rules.h"

enum {
    MOST_EXITS = 8
};

struct functions {
    struct rules *rules;
    struct dict starts, outlines, distances, pointers;
};

void functions_init(struct functions *functions, struct rules *rules);
void functions_deinit(struct functions *functions);

/* Where the function, the cold part of one or the PLT entry begins that holds `address`; 0 if not known. */
uint64_t functions_start(struct functions *functions, const struct module *module, uint64_t address);

/* A jump out of a function: to its cold part and back, or a call in tail position. */
struct exit {
    uint64_t address;
    bool is_slot; /* the address is that of a pointer */
};

struct outline {
    struct exit exits[MOST_EXITS];
    size_t exit_count;
    bool has_other_exits;
    bool is_partial; /* the function is very long, or has instructions that the decoder does not know */
    bool frame_may_vary;
};

/* `start` is from functions_start. Valid until the next call. */
const struct outline *functions_outline(struct functions *functions, const struct module *module,
                                        uint64_t start);

/* As explore_fp_distance, but a frame that varies on any path has no fixed size. */
int32_t functions_fp_distance(struct functions *functions, const struct module *module, uint64_t address,
                              bool is_return, bool *is_sure);

/* As instruction_pointer. */
struct pointer functions_pointer(struct functions *functions, const struct module *module,
                                 uint64_t return_address);
