/* The debug information of one module, with its dwz file and its split units. One thread at a time may use
 * it. */
#pragma once

#include <stdatomic.h>

#include "base/strings.h"
#include "elf/debug_file.h"
#include "symbols/elf_names.h"

struct debug_info;

/* Quick, and reading begins in the background. `file` has the sections, and need not outlive the result.
 * `shared` is the dwz file, or NULL. All the rest must outlive it; the pool holds the strings returned. */
struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *shared,
                                     const struct symbols_options *options, const struct module *module,
                                     struct strings *pool, const atomic_bool *cancelled);
void debug_info_destroy(struct debug_info *info);

/* Waits for the sections. The calls below need it to have given a handle. */
Dwarf *debug_info_open(struct debug_info *info);
void debug_info_add_values(struct debug_info *info);

/* `symbol` is what the symbol tables make of the address. Returns at least 1. */
size_t debug_info_locate(struct debug_info *info, uint64_t address, const struct named_range *symbol,
                         struct location chain[MAX_INLINE_DEPTH]);
size_t debug_info_scopes(struct debug_info *info, uint64_t address, Dwarf_Die scopes[MAX_INLINE_DEPTH]);
void debug_info_add_spans(struct debug_info *info, struct code *code);
bool debug_info_is_inlined(struct debug_info *info, const char *name);

/* After debug_info_open: what has turned out to be missing or unreadable so far, translated, or NULL. */
const char *debug_info_problem(const struct debug_info *info);
