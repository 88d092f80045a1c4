#include "symbols/scopes.h"

#include <dwarf.h>
#include <limits.h>

#include "base/ranges.h"

enum {
    MAX_DIE_DEPTH = 1024,
    NO_CALLER = UINT32_MAX,
};

/* A function, or a call inlined into it. */
struct scope {
    Dwarf_Die die;
    uint32_t caller, depth;
};

struct function_scopes {
    Dwarf_Die die;
    VEC(struct scope) scopes; /* itself first; empty until indexed */
    range_table ranges;
};

/* Few functions lie inside others (gcc's lambdas, Fortran's internal procedures), and looking for them means
 * reading the whole unit. */
enum thoroughness {
    INDEXED_NOT,
    INDEXED_OUTER,
    INDEXED_NESTED,
};

struct unit {
    Dwarf_Off offset;
    Dwarf_Die die;
    Dwarf_Die root; /* the same, or the split unit */
    enum thoroughness indexed;
    bool has_root;
    VEC(struct function_scopes) functions;
    range_table ranges;
};

struct scopes {
    Dwarf *dwarf;
    uint64_t first_code;
    split_unit_finder *find_split;
    void *context;
    struct dict units;
    range_table listed; /* from .debug_aranges, which may leave units out; a value is a unit's number */
    range_table all;    /* from the units themselves, read at the first miss */
    bool has_all;
};

static uint32_t number_unit(struct scopes *scopes, Dwarf_Off offset)
{
    return dict_intern(&scopes->units, &offset, NULL);
}

struct scopes *scopes_create(Dwarf *dwarf, uint64_t first_code, split_unit_finder *find_split, void *context)
{
    struct scopes *scopes = xmalloc(sizeof *scopes);
    *scopes = (struct scopes){.dwarf = dwarf,
                              .first_code = first_code,
                              .find_split = find_split,
                              .context = context,
                              .units = DICT_OF(struct unit, die)};
    Dwarf_Aranges *list;
    size_t count;
    if (dwarf_getaranges(dwarf, &list, &count) != 0)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &size, &offset) == 0 && start >= first_code)
            ranges_add(&scopes->listed, start, start + size, number_unit(scopes, offset));
    }
    ranges_sort(&scopes->listed);
    return scopes;
}

static void forget_functions(struct unit *unit)
{
    VEC_EACH (function, &unit->functions) {
        VEC_FREE(&function->scopes);
        VEC_FREE(&function->ranges);
    }
    VEC_FREE(&unit->functions);
    VEC_FREE(&unit->ranges);
}

void scopes_destroy(struct scopes *scopes)
{
    if (!scopes)
        return;
    for (uint32_t i = 0; i < scopes->units.count; i++)
        forget_functions(dict_at(&scopes->units, i));
    dict_deinit(&scopes->units);
    VEC_FREE(&scopes->listed);
    VEC_FREE(&scopes->all);
    free(scopes);
}

/* Whether it has any. */
static bool add_ranges(const struct scopes *scopes, Dwarf_Die *die, range_table *table, size_t value)
{
    size_t before = table->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start >= scopes->first_code)
            ranges_add(table, start, end, value);
    return table->count > before;
}

static void list_all_units(struct scopes *scopes)
{
    if (scopes->has_all)
        return;
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(scopes->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_ranges(scopes, &die, &scopes->all, number_unit(scopes, dwarf_dieoffset(&die)));
    ranges_sort(&scopes->all);
    scopes->has_all = true;
}

static struct unit *open_unit(struct scopes *scopes, uint32_t number)
{
    struct unit *unit = dict_at(&scopes->units, number);
    if (!unit->die.addr && !dwarf_offdie(scopes->dwarf, unit->offset, &unit->die)) {
        unit->die.addr = NULL;
        return NULL;
    }
    return unit;
}

static struct unit *find_unit(struct scopes *scopes, uint64_t address)
{
    const struct address_range *range = ranges_find(&scopes->listed, address);
    if (!range) {
        list_all_units(scopes);
        range = ranges_find(&scopes->all, address);
    }
    return range ? open_unit(scopes, range->value) : NULL;
}

bool scopes_find_unit(struct scopes *scopes, uint64_t address, Dwarf_Die *unit)
{
    const struct unit *found = find_unit(scopes, address);
    if (found)
        *unit = found->die;
    return found;
}

static Dwarf_Die *root_of(struct scopes *scopes, struct unit *unit)
{
    uint8_t type = 0;
    if (!unit->has_root &&
        !(dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 &&
          type == DW_UT_skeleton && scopes->find_split(scopes->context, &unit->die, &unit->root)))
        unit->root = unit->die;
    unit->has_root = true;
    return &unit->root;
}

/* Goes through the descendants of a DIE, each before its own. */
struct die_walk {
    Dwarf_Die path[MAX_DIE_DEPTH];
    size_t depth; /* of the current DIE */
};

static Dwarf_Die *walk_on(struct die_walk *walk, bool enter)
{
    Dwarf_Die *die = &walk->path[walk->depth];
    if (enter && walk->depth + 1 < MAX_DIE_DEPTH && dwarf_child(die, die + 1) == 0)
        return &walk->path[++walk->depth];
    for (; walk->depth; walk->depth--, die--)
        if (dwarf_siblingof(die, die) == 0)
            return die;
    return NULL;
}

static Dwarf_Die *walk_begin(struct die_walk *walk, const Dwarf_Die *root)
{
    walk->path[0] = *root;
    walk->depth = 0;
    return walk_on(walk, true);
}

static bool is_namespace(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static bool may_hold_code(int tag)
{
    return is_namespace(tag) || is_block(tag) || tag == DW_TAG_subprogram ||
           tag == DW_TAG_inlined_subroutine || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static void index_unit(struct scopes *scopes, struct unit *unit)
{
    forget_functions(unit);
    unit->indexed++;
    struct die_walk walk;
    for (Dwarf_Die *die = walk_begin(&walk, root_of(scopes, unit)); die;) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_subprogram && add_ranges(scopes, die, &unit->ranges, unit->functions.count))
            VEC_PUSH(&unit->functions, (struct function_scopes){.die = *die});
        die = walk_on(&walk, unit->indexed == INDEXED_NESTED ? may_hold_code(tag) : is_namespace(tag));
    }
    ranges_sort(&unit->ranges);
}

static void index_function(const struct scopes *scopes, struct function_scopes *function)
{
    VEC_PUSH(&function->scopes, (struct scope){.die = function->die, .caller = NO_CALLER});
    uint32_t scope_at_depth[MAX_DIE_DEPTH] = {0};
    struct die_walk walk;
    for (Dwarf_Die *die = walk_begin(&walk, &function->die); die;) {
        int tag = dwarf_tag(die);
        uint32_t caller = scope_at_depth[walk.depth] = scope_at_depth[walk.depth - 1];
        uint32_t depth = function->scopes.items[caller].depth + 1;
        bool is_call = tag == DW_TAG_inlined_subroutine && depth < MAX_INLINE_DEPTH;
        if (is_call) {
            scope_at_depth[walk.depth] = (uint32_t)function->scopes.count;
            add_ranges(scopes, die, &function->ranges, function->scopes.count);
            VEC_PUSH(&function->scopes, (struct scope){*die, caller, depth});
        }
        die = walk_on(&walk, is_call || is_block(tag));
    }
    ranges_sort(&function->ranges);
}

/* gold leaves the DIEs of all the functions that it folds, and gcc writes them last first. The lines are
 * those of the one that is declared first. */
static const struct address_range *first_declared(const struct unit *unit, const struct address_range *last)
{
    const struct address_range *first = last;
    int least_line = INT_MAX, line;
    for (const struct address_range *twin = last; twin->start == last->start && twin->end == last->end;
         twin--) {
        if (dwarf_decl_line(&unit->functions.items[twin->value].die, &line) == 0 && line <= least_line) {
            least_line = line;
            first = twin;
        }
        if (twin == unit->ranges.items)
            break;
    }
    return first;
}

size_t scopes_find(struct scopes *scopes, uint64_t address, Dwarf_Die found[MAX_INLINE_DEPTH])
{
    struct unit *unit = find_unit(scopes, address);
    if (!unit)
        return 0;
    const struct address_range *range;
    while (!(range = ranges_find(&unit->ranges, address)) && unit->indexed != INDEXED_NESTED)
        index_unit(scopes, unit);
    if (!range)
        return 0;
    struct function_scopes *function = &unit->functions.items[first_declared(unit, range)->value];
    if (!function->scopes.count)
        index_function(scopes, function);

    const struct scope *all = function->scopes.items;
    uint32_t innermost = 0;
    for (range = ranges_find(&function->ranges, address); range;
         range = ranges_find_outer(&function->ranges, range, address))
        if (all[range->value].depth > all[innermost].depth)
            innermost = range->value;
    size_t count = 0;
    for (uint32_t scope = innermost; scope != NO_CALLER; scope = all[scope].caller)
        found[count++] = all[scope].die;
    return count;
}

void scopes_each_inlined(struct scopes *scopes, void (*visit)(void *context, Dwarf_Die *call), void *context,
                         const atomic_bool *cancelled)
{
    list_all_units(scopes);
    for (uint32_t i = 0; i < scopes->units.count && !*cancelled; i++) {
        struct unit *unit = open_unit(scopes, i);
        /* Types are most of a unit, and but for Rust's only those inside functions hold code. */
        bool is_rust = unit && dwarf_srclang(root_of(scopes, unit)) == DW_LANG_Rust;
        struct die_walk walk;
        for (Dwarf_Die *die = unit ? walk_begin(&walk, root_of(scopes, unit)) : NULL; die;) {
            int tag = dwarf_tag(die);
            if (tag == DW_TAG_inlined_subroutine)
                visit(context, die);
            bool is_outer = walk.depth == 1 || is_namespace(dwarf_tag(die - 1));
            bool enter = is_outer && !is_rust ? is_namespace(tag) || (tag == DW_TAG_subprogram &&
                                                                      !dwarf_hasattr(die, DW_AT_declaration))
                                              : may_hold_code(tag);
            die = walk_on(&walk, enter);
        }
    }
}
