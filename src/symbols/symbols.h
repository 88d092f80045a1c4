/* Names and lines for addresses in modules.
 *
 * Any thread may call any function. The quick ones use symbol tables alone, and never wait for debug
 * information, not even while another thread reads that of the same module. Addresses are those of the
 * module's ELF file; for a return address, pass the address before it. Strings live as long as `symbols`. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/location.h"
#include "elf/module.h"

struct symbols_options {
    const char *const *debug_dirs; /* searched before the system's */
    size_t debug_dir_count;
    bool debuginfod;              /* ask the servers in $DEBUGINFOD_URLS, in the background */
    bool (*is_interrupted)(void); /* or NULL: asked again and again by a thread that waits for a download */
};

struct symbols;

/* The options' strings and every module passed in must outlive it. */
struct symbols *symbols_create(const struct symbols_options *options);

/* Makes slow calls in progress, and all later ones, return soon with what the quick ones would give. */
void symbols_cancel(struct symbols *symbols);
void symbols_destroy(struct symbols *symbols);

/* Quick. The function alone; always some name, if only module+0xoffset. */
struct location symbols_name(struct symbols *symbols, const struct module *module, uint64_t address);

/* Quick. The variable that holds `address` and the offset into it, or NULL. */
const char *symbols_variable(struct symbols *symbols, const struct module *module, uint64_t address,
                             uint64_t *offset);

/* Quick. Whether `address` is at an instruction that makes a system call, or just past one. */
bool symbols_is_at_call(struct symbols *symbols, const struct module *module, uint64_t address);

/* Quick. Says that lines will be wanted, so that reading may begin in the background. */
void symbols_prepare(struct symbols *symbols, const struct module *module);

/* Waits for the downloads that have begun, but not for a silent server, nor after an interruption. */
void symbols_await_downloads(struct symbols *symbols);

/* Slow the first time for a module. Fills the chain, innermost first, and returns its length: at least 1. */
size_t symbols_locate(struct symbols *symbols, const struct module *module, uint64_t address,
                      struct location chain[MAX_INLINE_DEPTH]);

/* Slow. The code around `address`, for a listing. The caller calls code_deinit after a true result. */
bool symbols_code(struct symbols *symbols, const struct module *module, uint64_t address, struct code *code);

struct function_symbol {
    const char *name;
    uint64_t address, size; /* of an entry point: a clone is one, a cold part is not */
};

typedef VEC(struct function_symbol) function_symbols;

/* Slow at times. Appends the functions whose names match a pattern. */
void symbols_find_functions(struct symbols *symbols, const struct module *module, const char *pattern,
                            function_symbols *found);

/* Slow. Whether a function of this name is also inlined somewhere in the module. */
bool symbols_is_inlined(struct symbols *symbols, const struct module *module, const char *name);

struct symbols_status {
    uint32_t revision; /* grows when earlier answers may have improved: a download came, a JIT's map grew */
    bool has_lines;
    const char *note; /* translated: what is missing and what would give it, or progress; else NULL */
};

/* Quick. Before the module's first symbols_locate, `has_lines` is false and there is no note. */
struct symbols_status symbols_status(struct symbols *symbols, const struct module *module);

/* Slow. The module's debug information, for the caller alone until symbols_unlock_dwarf, or NULL (and no
 * lock) where there is none. The holder may call only the quick functions and the one below. */
Dwarf *symbols_lock_dwarf(struct symbols *symbols, const struct module *module);
void symbols_unlock_dwarf(struct symbols *symbols, const struct module *module);

/* Takes again a lock that the caller has had. That cannot fail, not even after symbols_cancel. */
void symbols_relock_dwarf(struct symbols *symbols, const struct module *module);

/* With the lock held: the inlined calls and then the function around `address`, one for each location of
 * symbols_locate. Returns how many; 0 where the debug information does not cover it. */
size_t symbols_scopes(struct symbols *symbols, const struct module *module, uint64_t address,
                      Dwarf_Die scopes[MAX_INLINE_DEPTH]);
