/* The names that a module's files give without debug information: symbols, the PLT and the GOT, and the
 * entries of the unwind table for the rest. Each table is read when it is first needed. One thread at a
 * time may use it. */
#pragma once

#include "base/strings.h"
#include "elf/elf_file.h"
#include "symbols/symbols.h"

struct elf_names;

/* `debug` may be NULL. The files and the pool, which holds all names returned, must outlive it. */
struct elf_names *elf_names_create(const struct elf_file *binary, const struct elf_file *debug,
                                   const char *shown_path, struct strings *pool);
void elf_names_destroy(struct elf_names *names);

struct named_range {
    const char *name;
    uint64_t start, end; /* equal where nothing tells the bounds */
    bool has_symbol, is_exported, is_mangled;
    bool is_folded; /* the linker has made one function of several with the same code */
};

/* What to call code that is known by nothing but its address. */
const char *elf_names_unnamed(struct strings *pool, const char *path, uint64_t address);

struct named_range elf_names_function(struct elf_names *names, uint64_t address);
const char *elf_names_variable(struct elf_names *names, uint64_t address, uint64_t *offset);
void elf_names_find_functions(struct elf_names *names, const char *pattern, function_symbols *found);

/* Fills all of `code` but its spans. */
bool elf_names_code(struct elf_names *names, uint64_t address, struct code *code);

/* Whether there are symbols for more than what is exported. */
bool elf_names_are_complete(const struct elf_names *names);

/* A Go program has lines without debug information too. The chain is empty for any other code. */
bool elf_names_have_lines(const struct elf_names *names);
void elf_names_add_spans(struct elf_names *names, struct code *code);
size_t elf_names_locate(struct elf_names *names, uint64_t address, struct location chain[MAX_INLINE_DEPTH]);
