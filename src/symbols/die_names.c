#include "symbols/die_names.h"

#include <dwarf.h>

#include "symbols/names.h"

/* Damaged references may form a circle. */
enum {
    MAX_REFERENCES = 16,
    MAX_NESTING = 32,
};

struct named_die {
    const void *die;
    const char *name;
};

/* libdw cannot go from a DIE to its parent, and a unit of C++ has tens of thousands of children. */
struct family {
    const void *parent;
    VEC(void *) children;
};

struct die_names die_names_in(struct strings *pool)
{
    return (struct die_names){pool, DICT_OF(struct named_die, name), DICT_OF(struct family, children)};
}

void die_names_deinit(struct die_names *names)
{
    for (uint32_t i = 0; i < names->families.count; i++)
        VEC_FREE(&((struct family *)dict_at(&names->families, i))->children);
    dict_deinit(&names->families);
    dict_deinit(&names->names);
}

/* The child of `parent` that is `die` or has it as a descendant, or NULL. */
static void *child_around(struct die_names *names, Dwarf_Die *parent, const Dwarf_Die *die)
{
    bool added;
    struct family *family = dict_put(&names->families, &parent->addr, &added);
    Dwarf_Die child;
    for (bool more = added && dwarf_child(parent, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0)
        VEC_PUSH(&family->children, child.addr);

    size_t low = 0, high = family->children.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (family->children.items[middle] <= die->addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? family->children.items[low - 1] : NULL;
}

/* The nearest ancestor below the unit that is no mere block. */
static bool find_parent(struct die_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die ancestor;
    if (!dwarf_diecu(die, &ancestor, NULL, NULL))
        return false;
    bool found = false;
    for (void *child; (child = child_around(names, &ancestor, die)) && child != die->addr;) {
        ancestor = (Dwarf_Die){.addr = child, .cu = die->cu};
        if (dwarf_tag(&ancestor) != DW_TAG_lexical_block) {
            *parent = ancestor;
            found = true;
        }
    }
    return found;
}

/* The DIE that stands where the source declares the thing. */
static Dwarf_Die first_declaration(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ||
              dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

static const char *demangled_name(struct die_names *names, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!symbol)
        symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    const char *name = symbol && names_is_mangled(symbol) ? names_readable(names->pool, symbol) : NULL;
    return name && !names_is_mangled(name) ? name : NULL;
}

static const char *qualified_name(struct die_names *names, Dwarf_Die *die, int depth);

static bool is_lambda(Dwarf_Die *type, const char *member)
{
    const char *name = dwarf_diename(type);
    int tag = dwarf_tag(type);
    return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && (!name || *name == '<') &&
           strncmp(member, "operator()", strlen("operator()")) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static const char *name_from_parents(struct die_names *names, Dwarf_Die *die, int depth)
{
    Dwarf_Die unit, parent;
    const char *name = dwarf_diename(die);
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
    if (name)
        name = language == DW_LANG_Go ? strings_intern(names->pool, name) : names_readable(names->pool, name);
    bool is_flat = language == DW_LANG_Go || language == DW_LANG_C || language == DW_LANG_C89 ||
                   language == DW_LANG_C99 || language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
    if (is_flat || depth == MAX_NESTING || !find_parent(names, die, &parent))
        return name;

    int line = 0;
    if (name && is_lambda(&parent, name)) {
        bool has_line = dwarf_decl_line(&parent, &line) == 0;
        name = has_line ? strings_format(names->pool, "{lambda:%d}", line)
                        : strings_intern(names->pool, "{lambda}");
    }
    const char *outer = qualified_name(names, &parent, depth + 1);
    if (!name)
        return depth ? outer : NULL;
    return outer ? strings_format(names->pool, "%s::%s", outer, name) : name;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static const char *qualified_name(struct die_names *names, Dwarf_Die *die, int depth)
{
    Dwarf_Die declaration = first_declaration(*die);
    const struct named_die *known = dict_get(&names->names, &declaration.addr);
    if (known)
        return known->name;
    const char *name = dwarf_tag(&declaration) == DW_TAG_subprogram ? demangled_name(names, die) : NULL;
    if (!name)
        name = name_from_parents(names, &declaration, depth);
    ((struct named_die *)dict_put(&names->names, &declaration.addr, NULL))->name = name;
    return name;
}

const char *die_names_function(struct die_names *names, Dwarf_Die *die)
{
    return qualified_name(names, die, 0);
}

bool die_names_declaration(struct die_names *names, Dwarf_Die *die, Dwarf_Die *declared)
{
    *declared = *die;
    if (dwarf_hasattr_integrate(die, DW_AT_decl_line))
        return true;
    Dwarf_Die declaration = first_declaration(*die);
    const char *name = dwarf_diename(die);
    return name && find_parent(names, &declaration, declared) && is_lambda(declared, name);
}
