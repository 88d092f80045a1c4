#include "symbols/elf_names.h"

#include <inttypes.h>
#include <sys/param.h>

#include "arch/patterns.h"
#include "base/reader.h"
#include "base/text.h"
#include "elf/eh_frame.h"
#include "runtimes/go/table.h"
#include "symbols/names.h"
#include "symbols/symbol_table.h"

enum {
    MAX_CODE_SIZE = 16 << 20
};

/* A slot of the GOT. It has the name of a symbol, or else the address of a function. */
struct import_slot {
    uint64_t address;
    const char *raw_name;
    uint64_t function;
};

struct elf_names {
    const struct elf_file *binary, *debug;
    struct elf_file *embedded;
    struct strings *pool;
    const char *shown_path;
    bool is_go, is_complete, may_be_folded;
    struct go_table go_table;
    struct symbol_table functions, variables;
    range_table stubs; /* the sections of the PLT; a value is the size of an entry */
    range_table unwind_entries;
    struct dict slots;
    bool has_variables, has_unwind_entries, has_slots;
};

static void add_files(struct elf_names *names, struct symbol_table *table, enum symbol_kind kind)
{
    const struct elf_file *files[] = {names->binary, names->debug, names->embedded};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (files[i])
            symbol_table_add_file(table, files[i], kind);
}

static void find_stubs(struct elf_names *names)
{
    for (struct section section = {0}; elf_file_next_section(names->binary, &section);) {
        const GElf_Shdr *header = &section.header;
        if (!section_is_plt(&section))
            continue;
        struct plt_layout layout =
            code_plt_layout((struct machine_code){header->sh_addr, section.bytes}, header);
        ranges_add(&names->stubs, header->sh_addr, header->sh_addr + layout.start, layout.start);
        ranges_add(&names->stubs, header->sh_addr + layout.start, header->sh_addr + header->sh_size,
                   layout.entry_size);
    }
    ranges_sort(&names->stubs);
}

/* gold, lld and mold can, and each signs its work. */
static bool linker_can_fold(const struct elf_file *file)
{
    struct bytes comment = elf_file_section(file, ".comment").bytes;
    return elf_file_section(file, ".note.gnu.gold-version").handle ||
           (comment.size && (memmem(comment.data, comment.size, "LLD", strlen("LLD")) ||
                             memmem(comment.data, comment.size, "mold", strlen("mold"))));
}

struct elf_names *elf_names_create(const struct elf_file *binary, const struct elf_file *debug,
                                   const char *shown_path, struct strings *pool)
{
    struct elf_names *names = xmalloc(sizeof *names);
    *names = (struct elf_names){
        .binary = binary,
        .debug = debug,
        .embedded = debug ? NULL : elf_file_open_embedded(binary),
        .pool = pool,
        .shown_path = shown_path,
        .is_go = go_is_in(binary),
        .may_be_folded = linker_can_fold(binary),
        .go_table = go_table_of(binary),
        .slots = DICT_OF(struct import_slot, raw_name),
    };
    names->is_complete = debug || names->embedded || elf_file_section(binary, ".symtab").bytes.size;
    add_files(names, &names->functions, SYMBOL_FUNCTION);
    if (!names->is_complete) {
        symbol_table_add_go(&names->functions, &names->go_table);
        names->is_complete = names->go_table.function_count;
    }
    symbol_table_sort(&names->functions);
    find_stubs(names);
    return names;
}

void elf_names_destroy(struct elf_names *names)
{
    if (!names)
        return;
    symbol_table_deinit(&names->functions);
    symbol_table_deinit(&names->variables);
    VEC_FREE(&names->stubs);
    VEC_FREE(&names->unwind_entries);
    dict_deinit(&names->slots);
    elf_file_close(names->embedded);
    free(names);
}

bool elf_names_are_complete(const struct elf_names *names)
{
    return names->is_complete;
}

bool elf_names_have_lines(const struct elf_names *names)
{
    return names->go_table.details.size;
}

void elf_names_add_spans(struct elf_names *names, struct code *code)
{
    go_add_spans(&names->go_table, code);
    VEC_EACH (span, &code->spans)
        span->file = strings_intern(names->pool, span->file);
}

size_t elf_names_locate(struct elf_names *names, uint64_t address, struct location chain[MAX_INLINE_DEPTH])
{
    size_t count = go_locate(&names->go_table, address, chain);
    for (struct location *location = chain; location < chain + count; location++) {
        location->function = strings_intern(names->pool, location->function);
        location->file = strings_intern(names->pool, location->file);
        location->function_file = strings_intern(names->pool, location->function_file);
    }
    return count;
}

static const char *name_of(struct elf_names *names, struct symbol *symbol)
{
    if (!symbol->name) {
        bool is_go = names->is_go && !names_is_mangled(symbol->raw_name);
        symbol->name = (is_go ? names_readable_go : names_readable)(names->pool, symbol->raw_name);
    }
    return symbol->name;
}

static void add_slots(struct elf_names *names, struct section relocations)
{
    Elf *elf = names->binary->elf;
    Elf_Scn *symbols = elf_getscn(elf, relocations.header.sh_link);
    GElf_Shdr symbols_header = {0};
    gelf_getshdr(symbols, &symbols_header);
    Elf_Data *symbol_data = elf_getdata(symbols, NULL), *data = elf_getdata(relocations.handle, NULL);
    GElf_Shdr got = elf_file_section(names->binary, ".got").header;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        enum slot_kind kind = slot_kind_of(&relocation);
        if (kind == SLOT_OTHER ||
            (kind == SLOT_OF_ADDRESS && relocation.r_offset - got.sh_addr >= got.sh_size))
            continue;
        struct import_slot *slot = dict_put(&names->slots, &relocation.r_offset, NULL);
        GElf_Sym symbol;
        if (kind != SLOT_OF_SYMBOL)
            slot->function = (uint64_t)relocation.r_addend;
        else if (gelf_getsym(symbol_data, (int)GELF_R_SYM(relocation.r_info), &symbol))
            slot->raw_name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    }
}

/* The name of the function that a slot will point to, or NULL. */
static const char *slot_name(struct elf_names *names, uint64_t address)
{
    static const char *const tables[] = {".rela.dyn", ".rela.plt", ".rela.iplt"};
    for (size_t i = 0; !names->has_slots && i < ARRAY_SIZE(tables); i++)
        add_slots(names, elf_file_section(names->binary, tables[i]));
    names->has_slots = true;

    const struct import_slot *slot = dict_get(&names->slots, &address);
    if (!slot)
        return NULL;
    if (slot->raw_name && *slot->raw_name)
        return names_readable(names->pool, slot->raw_name);
    struct symbol *function = symbol_table_find(&names->functions, slot->function);
    return function && function->address == slot->function ? name_of(names, function) : NULL;
}

/* Linkers lay out an entry of the PLT in many ways, but each has a jump through the function's slot. */
static bool find_stub(struct elf_names *names, uint64_t address, struct named_range *found)
{
    const struct address_range *section = ranges_find(&names->stubs, address);
    if (!section)
        return false;
    uint64_t start = address - (address - section->start) % section->value;
    struct bytes code = bytes_slice(elf_file_loaded(names->binary, start), 0, section->value);
    const char *name = NULL;
    for (size_t offset = 0; !name && offset < code.size; offset++) {
        struct branch branch = code_branch_at((struct machine_code){start, code}, start + offset);
        name = branch.kind == BRANCH_THROUGH_SLOT ? slot_name(names, branch.target) : NULL;
    }
    *found = (struct named_range){
        .name = name ? strings_format(names->pool, "%s@plt", name) : NULL,
        .start = start,
        .end = start + code.size,
    };
    return true;
}

static const struct address_range *find_unwind_entry(struct elf_names *names, uint64_t address)
{
    if (!names->has_unwind_entries) {
        eh_frame_list(names->binary, &names->unwind_entries);
        names->has_unwind_entries = true;
    }
    return ranges_find(&names->unwind_entries, address);
}

/* Whether a symbol at the same address is another function's. In C it may be an alias, which is weak, or
 * begins with an underscore, or holds the other name. */
static bool is_another(struct elf_names *names, struct symbol *symbol, struct symbol *other)
{
    if (other->is_label || other->is_resolver || other->is_hidden || other->size != symbol->size)
        return false;
    const char *name = name_of(names, symbol), *other_name = name_of(names, other);
    if (names_is_mangled(other->raw_name) && names_is_mangled(symbol->raw_name))
        return strcmp(name, other_name) != 0;
    return other->binding != STB_WEAK && *other->raw_name != '_' && !strstr(name, other_name) &&
           !strstr(other_name, name);
}

static bool is_folded(struct elf_names *names, struct symbol *symbol)
{
    const struct symbol *end = names->functions.symbols.items + names->functions.symbols.count;
    for (struct symbol *other = symbol + 1;
         names->may_be_folded && !names->is_go && other < end && other->address == symbol->address; other++)
        if (is_another(names, symbol, other))
            return true;
    return false;
}

static struct named_range range_of(struct elf_names *names, struct symbol *symbol, uint64_t end)
{
    return (struct named_range){
        .name = name_of(names, symbol),
        .start = symbol->address,
        .end = end,
        .has_symbol = true,
        .is_exported = symbol->binding != STB_LOCAL,
        .is_mangled = names_is_mangled(symbol->raw_name),
        .is_folded = is_folded(names, symbol),
    };
}

/* The name is NULL where there is no symbol. */
static struct named_range find_function(struct elf_names *names, uint64_t address)
{
    struct named_range found;
    if (find_stub(names, address, &found))
        return found;
    struct symbol *symbol = symbol_table_find(&names->functions, address);
    if (symbol && !symbol->is_label)
        return range_of(names, symbol, symbol->address + symbol->size);

    const struct address_range *entry = find_unwind_entry(names, address);
    if (entry) {
        if (!symbol || symbol->address < entry->start)
            symbol = symbol_table_find(&names->functions, entry->start);
        if (symbol && symbol->is_label && symbol->address >= entry->start)
            return range_of(names, symbol, entry->end);
        return (struct named_range){.start = entry->start, .end = entry->end};
    }
    uint64_t next_entry = symbol ? ranges_next_start(&names->unwind_entries, symbol->address) : 0;
    if (address < next_entry)
        return range_of(names, symbol, MIN(symbol->address + symbol->size, next_entry));
    return (struct named_range){.start = address, .end = address};
}

const char *elf_names_unnamed(struct strings *pool, const char *path, uint64_t address)
{
    return strings_format(pool, "%s+0x%" PRIx64, text_base_name(path), address);
}

struct named_range elf_names_function(struct elf_names *names, uint64_t address)
{
    struct named_range found = find_function(names, address);
    if (!found.name)
        found.name = elf_names_unnamed(names->pool, names->shown_path, found.start);
    return found;
}

const char *elf_names_variable(struct elf_names *names, uint64_t address, uint64_t *offset)
{
    if (!names->has_variables) {
        add_files(names, &names->variables, SYMBOL_VARIABLE);
        symbol_table_sort(&names->variables);
        names->has_variables = true;
    }
    struct symbol *symbol = symbol_table_find(&names->variables, address);
    if (!symbol)
        return NULL;
    *offset = address - symbol->address;
    return name_of(names, symbol);
}

void elf_names_find_functions(struct elf_names *names, const char *pattern, function_symbols *found)
{
    uint64_t last_found = 0;
    VEC_EACH (symbol, &names->functions.symbols) {
        if (symbol->address == last_found || symbol->is_label || symbol->is_resolver ||
            ranges_find(&names->stubs, symbol->address) ||
            (!names->is_go && names_is_part(symbol->raw_name)) ||
            !text_matches(pattern, name_of(names, symbol)))
            continue;
        VEC_PUSH(found, (struct function_symbol){symbol->name, symbol->address, symbol->size});
        last_found = symbol->address;
    }
}

static const char *target_name(struct elf_names *names, enum branch_kind kind, uint64_t target)
{
    if (kind == BRANCH_THROUGH_SLOT)
        return slot_name(names, target);
    struct named_range found = find_function(names, target);
    return found.start == target && found.end > target ? elf_names_function(names, target).name : NULL;
}

static int compare_targets(const void *first, const void *second)
{
    const struct code_target *a = first, *b = second;
    return COMPARE(a->address, b->address);
}

static void add_targets(struct elf_names *names, struct bytes bytes, struct code *code)
{
    struct dict seen = DICT_OF_KEYS(uint64_t);
    for (size_t offset = 0; offset < bytes.size; offset++) {
        struct branch branch =
            code_branch_at((struct machine_code){code->address, bytes}, code->address + offset);
        uint64_t target = branch.target;
        if (branch.kind == BRANCH_NONE || (target > code->address && target - code->address < bytes.size) ||
            dict_find(&seen, &target) != DICT_NONE)
            continue;
        const char *name = target_name(names, branch.kind, target);
        if (name) {
            dict_intern(&seen, &target, NULL);
            VEC_PUSH(&code->targets, (struct code_target){target, name});
        }
    }
    dict_deinit(&seen);
    VEC_SORT(&code->targets, compare_targets);
}

bool elf_names_code(struct elf_names *names, uint64_t address, struct code *code)
{
    struct named_range function = elf_names_function(names, address);
    uint64_t size = function.end - function.start;
    struct bytes bytes =
        bytes_slice(elf_file_loaded(names->binary, function.start), 0, MIN(size, MAX_CODE_SIZE));
    if (address - function.start >= bytes.size)
        return false;
    *code = (struct code){.function = function.name, .address = function.start, .machine = ARCH_ELF_MACHINE};
    VEC_APPEND(&code->bytes, bytes.data, bytes.size);
    add_targets(names, bytes, code);
    return true;
}
