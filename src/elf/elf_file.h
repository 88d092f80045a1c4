/* An open ELF file, which may be damaged or hostile. One thread at a time may use it. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/reader.h"

struct elf_file {
    int fd;
    Elf *elf;
    char *path;
    struct bytes image;
};

/* Takes over `fd`, which may be -1. NULL unless it is a 64-bit, little-endian ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);

/* The same file, for another thread. NULL stays NULL. */
struct elf_file *elf_file_copy(const struct elf_file *file);
void elf_file_close(struct elf_file *file);

struct section {
    Elf_Scn *handle;
    const char *name;
    GElf_Shdr header;
    struct bytes bytes; /* as they are in the file; none if they lie outside it */
};

/* Moves to the next section, or from a zeroed one to the first. False at the end. */
bool elf_file_next_section(const struct elf_file *file, struct section *section);

bool section_is_plt(const struct section *section);

/* Zeroed if there is none of this name. */
struct section elf_file_section(const struct elf_file *file, const char *name);

/* Visits the symbols that its table of this type defines. */
void elf_file_each_symbol(const struct elf_file *file, uint32_t type,
                          void (*visit)(void *context, const char *name, const GElf_Sym *symbol),
                          void *context);

/* What is loaded from `address` to the end of its segment. */
struct bytes elf_file_loaded(const struct elf_file *file, uint64_t address);

/* The lowest address of code. Debug information below it is for code that the linker dropped. */
uint64_t elf_file_first_code(const struct elf_file *file);

/* In hexadecimal, or "". The caller frees it. */
char *elf_file_build_id(const struct elf_file *file);
char *bytes_in_hexadecimal(struct bytes bytes);

bool elf_file_has_dwarf(const struct elf_file *file);

/* The file in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_file *elf_file_open_embedded(const struct elf_file *file);
