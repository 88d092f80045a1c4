#include "unwind/rules.h"

#include <sys/mman.h>

#include "base/reader.h"
#include "elf/module_set.h"
#include "runtimes/go/rules.h"
#include "unwind/cfi.h"
#include "unwind/debug_frame.h"

#define CACHE_SIZE (sizeof(struct cached_rule) * RULE_WAYS << RULE_SET_BITS)

enum {
    MOST_EXPLORED = 1 << 18 /* then they are forgotten, which bounds the memory */
};

struct module_tables {
    struct elf_file file; /* without a descriptor or a path of its own */
    Dwarf_CFI *eh_frame;
    struct debug_frame *debug_frame; /* NULL until it is first needed */
    struct go_table go;
    VEC(struct machine_code) plts;
    struct eh_header header;
    range_table unindexed; /* filled when it is first needed, if .eh_frame has no index */
};

struct explored {
    struct site site;
    struct rule rule;
};

struct reached {
    struct site site;
    uint64_t entry __attribute__((packed));
    enum reach reach;
    struct rule rule;
};

void rules_init(struct rules *rules)
{
    *rules = (struct rules){
        .explored = DICT_OF(struct explored, rule),
        .reached = DICT_OF(struct reached, reach),
        .decoder = decoder_create(),
    };
    rules->explorer = explorer_create(rules->decoder);
    /* Aligned to lines of the processor's cache, and untouched until it is used. */
    rules->cache = mmap(NULL, CACHE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (rules->cache == MAP_FAILED)
        xmalloc_failed(CACHE_SIZE);
}

static void tables_destroy(struct module_tables *tables)
{
    if (!tables)
        return;
    debug_frame_destroy(tables->debug_frame);
    dwarf_cfi_end(tables->eh_frame);
    elf_end(tables->file.elf);
    VEC_FREE(&tables->plts);
    VEC_FREE(&tables->unindexed);
    free(tables);
}

void rules_deinit(struct rules *rules)
{
    VEC_EACH (tables, &rules->tables)
        tables_destroy(*tables);
    VEC_FREE(&rules->tables);
    dict_deinit(&rules->explored);
    dict_deinit(&rules->reached);
    explorer_destroy(rules->explorer);
    decoder_destroy(rules->decoder);
    munmap(rules->cache, CACHE_SIZE);
}

static struct module_tables *tables_create(const struct module *module)
{
    struct module_tables *tables = xcalloc(1, sizeof *tables);
    struct elf_file *file = &tables->file;
    file->elf = module_begin_elf(module);
    if (!file->elf)
        return tables;
    file->image.data = (const uint8_t *)elf_rawfile(file->elf, &file->image.size);
    tables->eh_frame = dwarf_getcfi_elf(file->elf);
    tables->header = eh_header_of(file);
    tables->go = go_table_of(file);
    for (struct section section = {0}; elf_file_next_section(file, &section);)
        if (section_is_plt(&section))
            VEC_PUSH(&tables->plts, (struct machine_code){section.header.sh_addr, section.bytes});
    return tables;
}

static struct module_tables *tables_of(struct rules *rules, const struct module *module)
{
    if (module->index >= rules->tables.count)
        VEC_RESIZE(&rules->tables, module->index + 1);
    struct module_tables **tables = &rules->tables.items[module->index];
    if (!*tables)
        *tables = tables_create(module);
    return *tables;
}

struct machine_code rules_code(struct rules *rules, const struct module *module, uint64_t address)
{
    const Elf64_Phdr *segment = image_segment_at(module_image(module), address);
    if (!segment || !(segment->p_flags & PF_X))
        return (struct machine_code){0};
    struct bytes file = tables_of(rules, module)->file.image;
    return (struct machine_code){segment->p_vaddr, bytes_slice(file, segment->p_offset, segment->p_filesz)};
}

struct bytes rules_loaded(struct rules *rules, const struct module *module, uint64_t address)
{
    return elf_file_loaded(&tables_of(rules, module)->file, address);
}

const struct eh_header *rules_eh_header(struct rules *rules, const struct module *module)
{
    return &tables_of(rules, module)->header;
}

/* gcc has the linker leave the index out of a static program. */
struct address_range rules_function_bounds(struct rules *rules, const struct module *module, uint64_t address)
{
    struct module_tables *tables = tables_of(rules, module);
    if (tables->header.index.size)
        return eh_header_find(&tables->file, &tables->header, address);
    if (!tables->unindexed.count && tables->eh_frame)
        eh_frame_list(&tables->file, &tables->unindexed);
    const struct address_range *found = ranges_find(&tables->unindexed, address);
    return found ? *found : (struct address_range){0};
}

static const struct machine_code *plt_at(const struct module_tables *tables, uint64_t address)
{
    VEC_EACH (plt, &tables->plts)
        if (address - plt->address < plt->bytes.size)
            return plt;
    return NULL;
}

bool rules_is_in_plt(struct rules *rules, const struct module *module, uint64_t address)
{
    return plt_at(tables_of(rules, module), address) != NULL;
}

/* Sets RULE_PROVISIONAL while .debug_frame is being loaded. */
static struct rule rule_from_debug_frame(struct rules *rules, const struct module *module, uint64_t address)
{
    struct module_tables *tables = tables_of(rules, module);
    if (!tables->debug_frame)
        tables->debug_frame = debug_frame_begin((struct debug_search){
            .module = module, .debug_dirs = rules->debug_dirs, .debug_dir_count = rules->debug_dir_count});
    Dwarf_CFI *table;
    if (!debug_frame_get(tables->debug_frame, rules->may_wait, &table))
        return (struct rule){.kind = RULE_NONE, .flags = RULE_PROVISIONAL};
    struct rule rule = cfi_rule(table, address);
    return rule.kind == RULE_EXPRESSION ? (struct rule){.kind = RULE_NONE} : rule; /* libunwind lacks it */
}

/* The PLT comes first, since linkers describe it with an expression, wrongly or not at all. */
static struct rule rule_from_tables(struct rules *rules, const struct module *module, uint64_t address)
{
    const struct module_tables *tables = tables_of(rules, module);
    const struct machine_code *plt = plt_at(tables, address);
    if (plt)
        return rule_frameless(code_plt_frame_size(*plt, address));
    struct rule rule = go_rule(&tables->go, address);
    return rule.kind == RULE_NONE ? cfi_rule(tables->eh_frame, address) : rule;
}

static bool is_start_code(struct rules *rules, const struct module *module, struct machine_code code,
                          uint64_t address)
{
    uint64_t entry = module_image(module)->header.e_entry;
    return address - entry < PAGE_SIZE && address < explore_start_code(rules->explorer, code, entry);
}

struct rule rules_from_code(struct rules *rules, const struct module *module, uint64_t address,
                            bool is_return)
{
    struct machine_code code = rules_code(rules, module, address - is_return);
    if (rules->explored.count >= MOST_EXPLORED)
        dict_deinit(&rules->explored);
    bool added;
    struct site site = site_of(module, address, is_return);
    struct explored *explored = dict_put(&rules->explored, &site, &added);
    if (added && is_start_code(rules, module, code, address - is_return))
        explored->rule.kind = RULE_ROOT;
    else if (added)
        explored->rule = explore_to_return(rules->explorer, code, address, is_return);
    if (!is_return && code_is_after_clone(code, address))
        explored->rule.flags |= RULE_AFTER_CLONE;
    return explored->rule;
}

/* A caller is looked up at the address before its return address, which after a call that never returns
 * may belong to the next function. */
static struct rule make_rule(struct rules *rules, const struct module *module, uint64_t address,
                             bool is_return)
{
    struct machine_code code = rules_code(rules, module, address - is_return);
    if (code_returns_from_signal(code, address, is_return))
        return (struct rule){.kind = RULE_SIGNAL};
    struct rule rule = rule_from_tables(rules, module, address - is_return);
    if (rule.kind == RULE_NONE)
        rule = rule_from_debug_frame(rules, module, address - is_return);
    if (rule.kind == RULE_NONE) {
        uint8_t flags = rule.flags;
        rule = rules_from_code(rules, module, address, is_return);
        rule.flags |= flags;
    }
    if (!is_return || !code.bytes.size || code_call_before(code, address).kind)
        rule.flags |= RULE_AFTER_CALL;
    return rule;
}

const struct rule *rules_fill(struct rules *rules, const struct module *module, uint64_t address,
                              bool is_return)
{
    static const struct rule no_rule = {.kind = RULE_NONE, .flags = RULE_AFTER_CALL};
    if (module->kind != MODULE_ELF)
        return &no_rule;
    struct site site = site_of(module, address, is_return);
    struct cached_rule *set = rules_set_of(rules, site);
    if (set->site.kind)
        memmove(set + 1, set, (RULE_WAYS - 1) * sizeof *set);
    set->rule = make_rule(rules, module, address, is_return);
    set->site = set->rule.flags & RULE_PROVISIONAL ? (struct site){0} : site;
    return &set->rule;
}

enum reach rules_reach(struct rules *rules, const struct module *module, uint64_t entry, uint64_t address,
                       struct rule *rule)
{
    if (rules->reached.count >= MOST_EXPLORED)
        dict_deinit(&rules->reached);
    bool added;
    struct reached key = {.site = site_of(module, address, false), .entry = entry};
    struct reached *reached = dict_put(&rules->reached, &key, &added);
    if (added)
        reached->reach = explore_from_entry(rules->explorer, rules_code(rules, module, entry), entry, address,
                                            &reached->rule);
    *rule = reached->rule;
    return reached->reach;
}
