#include "values/types.h"

#include <fnmatch.h>
#include <inttypes.h>

Dwarf_Die die_first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;
    return parent->addr && dwarf_child(parent, &child) == 0 ? child : (Dwarf_Die){0};
}

void die_next(Dwarf_Die *die)
{
    if (dwarf_siblingof(die, die) != 0)
        *die = (Dwarf_Die){0};
}

static Dwarf_Attribute *attribute_of(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
    return die->addr ? dwarf_attr_integrate(die, name, attribute) : NULL;
}

Dwarf_Die die_reference(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Die target;
    return dwarf_formref_die(attribute_of(die, attribute, &found), &target) ? target : (Dwarf_Die){0};
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool flag;
    return dwarf_formflag(attribute_of(die, attribute, &found), &flag) == 0 && flag;
}

/* Compilers write a negative number in a signed form, which dwarf_formudata extends as it should. */
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number)
{
    Dwarf_Attribute found;
    return attribute_of(die, attribute, &found) && found.form != DW_FORM_sec_offset &&
           dwarf_formudata(&found, number) == 0;
}

const char *die_name(Dwarf_Die *die)
{
    const char *name = die->addr ? dwarf_diename(die) : NULL;
    return name ? name : "";
}

int die_tag(Dwarf_Die *die)
{
    return die->addr ? dwarf_tag(die) : 0;
}

Dwarf_Die type_of(Dwarf_Die *die)
{
    Dwarf_Die type = die_reference(die, DW_AT_type), in_type_unit = die_reference(&type, DW_AT_signature);
    return in_type_unit.addr ? in_type_unit : type;
}

static bool is_wrapper(Dwarf_Die *type)
{
    int tag = die_tag(type);
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

Dwarf_Die type_peel(Dwarf_Die type)
{
    for (int depth = 0; depth < MAX_DIE_DEPTH && is_wrapper(&type); depth++)
        type = type_of(&type);
    return type;
}

bool type_is_called(Dwarf_Die type, const char *pattern)
{
    for (int depth = 0; depth < MAX_DIE_DEPTH; depth++, type = type_of(&type)) {
        if (fnmatch(pattern, die_name(&type), FNM_EXTMATCH) == 0)
            return true;
        if (!is_wrapper(&type))
            break;
    }
    return false;
}

uint64_t type_size(Dwarf_Die type)
{
    type = type_peel(type);
    Dwarf_Word size;
    return type.addr && dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

unsigned type_encoding(Dwarf_Die type)
{
    type = type_peel(type);
    uint64_t encoding = 0;
    if (!die_number(&type, DW_AT_encoding, &encoding) && die_tag(&type) == DW_TAG_enumeration_type) {
        type = type_peel(type_of(&type));
        die_number(&type, DW_AT_encoding, &encoding);
    }
    return (unsigned)encoding;
}

bool type_is_character(Dwarf_Die type)
{
    unsigned encoding = type_encoding(type);
    Dwarf_Die plain = type_peel(type);
    return (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char) &&
           die_tag(&plain) == DW_TAG_base_type && type_size(type) == 1 && !type_is_called(type, "*int8_t");
}

bool type_is_record(Dwarf_Die type)
{
    type = type_peel(type);
    int tag = die_tag(&type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_reference(Dwarf_Die type)
{
    type = type_peel(type);
    return die_tag(&type) == DW_TAG_reference_type || die_tag(&type) == DW_TAG_rvalue_reference_type;
}

static bool is_in_c(Dwarf_Die *type)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(type, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static void add_dimensions(struct phrase *phrase, Dwarf_Die *array)
{
    DIE_EACH_CHILD (range, array) {
        uint64_t count;
        if (die_number(&range, DW_AT_count, &count))
            phrase_add(phrase, "[%" PRIu64 "]", count);
        else if (die_number(&range, DW_AT_upper_bound, &count))
            phrase_add(phrase, "[%" PRIu64 "]", count + 1 - array_lower_bound(&range));
        else
            phrase_add(phrase, "[]");
    }
}

uint64_t array_lower_bound(Dwarf_Die *range)
{
    uint64_t bound;
    if (die_number(range, DW_AT_lower_bound, &bound))
        return bound;
    Dwarf_Die unit;
    Dwarf_Sword usual = 0;
    if (dwarf_diecu(range, &unit, NULL, NULL))
        dwarf_default_lower_bound(dwarf_srclang(&unit), &usual);
    return (uint64_t)usual;
}

static const char *keyword_of(int tag)
{
    static const struct {
        int tag;
        const char *word;
    } keywords[] = {
        {DW_TAG_structure_type, "struct"},    {DW_TAG_class_type, "class"},
        {DW_TAG_union_type, "union"},         {DW_TAG_enumeration_type, "enum"},
        {DW_TAG_const_type, "const"},         {DW_TAG_volatile_type, "volatile"},
        {DW_TAG_atomic_type, "_Atomic"},      {DW_TAG_restrict_type, "restrict"},
        {DW_TAG_pointer_type, "*"},           {DW_TAG_reference_type, "&"},
        {DW_TAG_rvalue_reference_type, "&&"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
        if (keywords[i].tag == tag)
            return keywords[i].word;
    return NULL;
}

static void add_name(struct phrase *phrase, Dwarf_Die type, int depth)
{
    int tag = die_tag(&type);
    const char *name = die_name(&type), *keyword = keyword_of(tag);
    Dwarf_Die inner = type_of(&type);
    bool tagged = tag == DW_TAG_enumeration_type || (type_is_record(type) && !is_wrapper(&type));
    if (!tag || depth > MAX_DIE_DEPTH) {
        phrase_add(phrase, "void");
    } else if (tagged && (!*name || is_in_c(&type))) {
        phrase_add(phrase, "%s %s", keyword, *name ? name : "{...}");
    } else if (*name) {
        phrase_add(phrase, "%s", name);
    } else if (is_wrapper(&type) && keyword && die_tag(&inner) != DW_TAG_pointer_type) {
        phrase_add(phrase, "%s ", keyword);
        add_name(phrase, inner, depth + 1);
    } else if (tag == DW_TAG_pointer_type && die_tag(&inner) == DW_TAG_subroutine_type) {
        add_name(phrase, type_of(&inner), depth + 1);
        phrase_add(phrase, " (*)(...)");
    } else {
        add_name(phrase, inner, depth + 1);
        if (tag == DW_TAG_array_type)
            add_dimensions(phrase, &type);
        else if (keyword)
            phrase_add(phrase, "%s%s", phrase->text[phrase->length - 1] == '*' ? "" : " ", keyword);
    }
}

void type_add_name(struct phrase *phrase, Dwarf_Die type)
{
    add_name(phrase, type, 0);
}
