/* Where x86-64 code may lead. This looks at bytes and does not disassemble, which is a hundred times as
 * fast: the caller keeps only the addresses at which it knows something to start. */
#pragma once

#include "elf/elf_file.h"

enum {
    PLT_ENTRY_SIZE = 16
};

enum branch_kind {
    BRANCH_NONE,
    BRANCH_DIRECT,
    BRANCH_THROUGH_SLOT, /* the target is the address of a pointer */
};

/* Supposes that an instruction starts at `offset` in `code`, which is loaded at `address`. */
enum branch_kind branch_at(struct bytes code, uint64_t address, size_t offset, uint64_t *target);

enum slot_kind {
    SLOT_OTHER,
    SLOT_OF_SYMBOL,
    SLOT_OF_RESOLVER, /* the addend is the address of an ifunc */
    SLOT_OF_ADDRESS,  /* the addend is what it points to */
};

enum slot_kind slot_kind_of(const GElf_Rela *relocation);
