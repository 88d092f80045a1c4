#include "symbols/symbol_table.h"

#include <sys/param.h>

#include "base/reader.h"

enum {
    VERSION_HIDDEN = 0x8000
};

static bool is_of_kind(const GElf_Sym *entry, const GElf_Shdr *home, enum symbol_kind kind)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (kind == SYMBOL_VARIABLE)
        return type == STT_OBJECT && entry->st_size;
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           (home->sh_flags & SHF_EXECINSTR) && entry->st_value - home->sh_addr < home->sh_size;
}

static void add_section(struct symbol_table *table, const struct elf_file *file,
                        const struct section *section, enum symbol_kind kind)
{
    bool is_dynamic = section->header.sh_type == SHT_DYNSYM;
    GElf_Shdr names_header;
    if (!gelf_getshdr(elf_getscn(file->elf, section->header.sh_link), &names_header))
        return;
    struct bytes names = bytes_slice(file->image, names_header.sh_offset, names_header.sh_size);
    struct reader versions = {0};
    if (is_dynamic)
        versions = reader_of(elf_file_section(file, ".gnu.version").bytes, 0);

    GElf_Shdr home = {0};
    size_t home_index = SHN_UNDEF;
    for (size_t i = 0; i < section->bytes.size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym entry;
        memcpy(&entry, section->bytes.data + i * sizeof entry, sizeof entry);
        uint64_t version = read_unsigned(&versions, sizeof(Elf64_Versym));
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= SHN_LORESERVE)
            continue;
        if (entry.st_shndx != home_index && !gelf_getshdr(elf_getscn(file->elf, entry.st_shndx), &home))
            continue;
        home_index = entry.st_shndx;
        if (!is_of_kind(&entry, &home, kind))
            continue;
        struct symbol symbol = {
            .raw_name = string_at(names, entry.st_name),
            .address = entry.st_value,
            .size = entry.st_size ? entry.st_size : home.sh_addr + home.sh_size - entry.st_value,
            .binding = GELF_ST_BIND(entry.st_info),
            .is_label = !entry.st_size,
            .is_hidden = version & VERSION_HIDDEN,
            .is_resolver = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
            .is_dynamic = is_dynamic,
        };
        if (*symbol.raw_name && *symbol.raw_name != '.')
            VEC_PUSH(&table->symbols, symbol);
    }
}

void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file, enum symbol_kind kind)
{
    /* ELF allows one table of each type. */
    bool has_full = false, has_dynamic = false;
    for (struct section section = {0}; elf_file_next_section(file, &section);) {
        bool *seen = section.header.sh_type == SHT_SYMTAB   ? &has_full
                     : section.header.sh_type == SHT_DYNSYM ? &has_dynamic
                                                            : NULL;
        if (seen && !*seen) {
            *seen = true;
            add_section(table, file, &section, kind);
        }
    }
}

static bool is_old_version(const struct symbol *symbol)
{
    const char *version = strchr(symbol->raw_name, '@');
    return symbol->is_hidden || (version && version[1] != '@');
}

/* Of aliases the best is the one that a caller writes: `read`, not `__GI___libc_read`; `free`, not `cfree`.
 */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(a->is_label, b->is_label);
    if (!order)
        order = COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
    if (!order)
        order = COMPARE(strspn(a->raw_name, "_"), strspn(b->raw_name, "_"));
    if (!order)
        order = COMPARE(is_old_version(a), is_old_version(b));
    if (!order)
        order = COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK);
    if (!order)
        order = COMPARE(strcspn(a->raw_name, "@"), strcspn(b->raw_name, "@"));
    if (!order)
        order = strcmp(a->raw_name, b->raw_name);
    return order ? order : COMPARE(a->is_dynamic, b->is_dynamic);
}

/* A radix sort. The first rows on the screen wait for this, and qsort takes several times as long. */
static void sort_by_address(struct symbol_table *table)
{
    enum {
        DIGIT_BITS = 11,
        DIGITS = 1 << DIGIT_BITS
    };
    size_t count = table->symbols.count;
    uint64_t differing = 0;
    VEC_EACH (symbol, &table->symbols)
        differing |= symbol->address ^ table->symbols.items[0].address;
    AUTO_FREE struct symbol *spare = xmalloc(count * sizeof *spare);
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        VEC_EACH (symbol, &table->symbols)
            starts[(symbol->address >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        VEC_EACH (symbol, &table->symbols)
            spare[starts[(symbol->address >> shift) % DIGITS]++] = *symbol;
        struct symbol *sorted = spare;
        spare = table->symbols.items;
        table->symbols.items = sorted;
        table->symbols.capacity = count;
    }
}

/* Moves the best of the aliases that start at `first` there, and returns the index after them. */
static size_t choose_alias(struct symbol_table *table, size_t first)
{
    struct symbol *symbols = table->symbols.items;
    size_t next = first + 1;
    for (; next < table->symbols.count && symbols[next].address == symbols[first].address; next++) {
        if (compare_aliases(&symbols[next], &symbols[first]) < 0) {
            struct symbol better = symbols[next];
            symbols[next] = symbols[first];
            symbols[first] = better;
        }
    }
    return next;
}

void symbol_table_sort(struct symbol_table *table)
{
    sort_by_address(table);
    struct symbol *symbols = table->symbols.items;
    uint64_t covered_end = 0;
    for (size_t i = 0, next = 0; i < table->symbols.count; i = next) {
        next = choose_alias(table, i);
        struct symbol *best = &symbols[i];
        if (best->is_label && best->address < covered_end)
            continue;
        /* What follows an exported label may be any function that is not exported. */
        if (best->is_label && best->is_dynamic)
            best->size = 1;
        else if (best->is_label && next < table->symbols.count)
            best->size = MIN(best->size, symbols[next].address - best->address);
        ranges_add(&table->ranges, best->address, best->address + best->size, i);
        covered_end = MAX(covered_end, best->address + best->size);
    }
    ranges_sort(&table->ranges);
}

void symbol_table_deinit(struct symbol_table *table)
{
    VEC_FREE(&table->symbols);
    VEC_FREE(&table->ranges);
}

struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct address_range *range = ranges_find(&table->ranges, address);
    return range ? &table->symbols.items[range->value] : NULL;
}

void symbol_table_add_go(struct symbol_table *symbols, const struct go_table *table)
{
    struct go_function function;
    for (uint64_t i = 0; go_function_number(table, i, &function); i++)
        if (*function.name && function.start < function.end)
            VEC_PUSH(&symbols->symbols, (struct symbol){.raw_name = function.name,
                                                        .address = function.start,
                                                        .size = function.end - function.start});
}
