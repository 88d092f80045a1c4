/* The bounds of functions as the unwind tables give them. libdw reads the tables' rules. */
#pragma once

#include "base/ranges.h"
#include "elf/elf_file.h"

/* What .eh_frame_hdr says. A zeroed one says nothing. */
struct eh_header {
    uint64_t address;       /* its own, which the index counts from */
    uint64_t table_address; /* of .eh_frame */
    uint64_t index_address;
    struct bytes
        index; /* a pair of 32-bit distances for each function, to its code and to its entry; or empty */
};

/* `bytes` are loaded at `address`, where the header begins. */
struct eh_header eh_header_read(struct bytes bytes, uint64_t address);
struct eh_header eh_header_of(const struct elf_file *file);

/* By the header's index: the function that holds `address`, or an empty range. */
struct address_range eh_header_find(const struct elf_file *file, const struct eh_header *header,
                                    uint64_t address);

/* Adds a range for each entry of .eh_frame and .debug_frame, and sorts the table. */
void eh_frame_list(const struct elf_file *file, range_table *entries);
