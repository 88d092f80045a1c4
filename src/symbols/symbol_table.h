/* The symbols of one kind from a module's files, sorted by address. */
#pragma once

#include "base/ranges.h"
#include "runtimes/go/table.h"

struct symbol {
    const char *raw_name; /* in the file */
    const char *name;     /* readable; NULL until it is first wanted */
    uint64_t address, size;
    uint8_t binding;
    bool is_label;    /* it had no size, and `size` reaches to the next symbol or the end of its section */
    bool is_hidden;   /* an old version, which no new program links to */
    bool is_resolver; /* of an ifunc: it runs once, to choose the function that calls go to */
    bool is_dynamic;  /* from the table that holds only what is exported */
};

struct symbol_table {
    VEC(struct symbol) symbols; /* with all aliases */
    range_table ranges;         /* only the best of aliases; a value is an index of `symbols` */
};

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_VARIABLE,
};

/* The file must outlive the table. Call symbol_table_sort after the last. */
void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file, enum symbol_kind kind);
void symbol_table_add_go(struct symbol_table *symbols, const struct go_table *table);
void symbol_table_sort(struct symbol_table *table);
void symbol_table_deinit(struct symbol_table *table);

/* The innermost symbol around `address`, or NULL. A label holds what follows it, up to the next symbol. */
struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
