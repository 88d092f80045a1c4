/* All that is known of a module that is an ELF file. The functions are those of symbols.h, and like them may
 * be called from any thread. */
#pragma once

#include <stdatomic.h>

#include "symbols/symbols.h"

struct elf_module;

/* Reads nothing yet. What is passed in must outlive it. */
struct elf_module *elf_module_create(const struct module *module, const struct symbols_options *options,
                                     const atomic_bool *cancelled);
void elf_module_destroy(struct elf_module *self);

const char *elf_module_name(struct elf_module *self, uint64_t address);
const char *elf_module_variable(struct elf_module *self, uint64_t address, uint64_t *offset);
void elf_module_prepare(struct elf_module *self);

/* Whether a download is under way, after one that is silent or interrupted has been given up. */
bool elf_module_is_worth_awaiting(struct elf_module *self);

bool elf_module_is_at_call(struct elf_module *self, uint64_t address);
size_t elf_module_locate(struct elf_module *self, uint64_t address, struct location chain[MAX_INLINE_DEPTH]);
bool elf_module_code(struct elf_module *self, uint64_t address, struct code *code);
void elf_module_find_functions(struct elf_module *self, const char *pattern, function_symbols *found);
bool elf_module_is_inlined(struct elf_module *self, const char *name);
struct symbols_status elf_module_status(struct elf_module *self);
Dwarf *elf_module_lock_dwarf(struct elf_module *self);
void elf_module_relock_dwarf(struct elf_module *self);
void elf_module_unlock_dwarf(struct elf_module *self);
size_t elf_module_scopes(struct elf_module *self, uint64_t address, Dwarf_Die scopes[MAX_INLINE_DEPTH]);
