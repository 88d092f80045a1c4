#include "values/value_text.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/i18n.h"
#include "base/text.h"
#include "runtimes/libc/locks.h"
#include "values/containers.h"
#include "values/expression.h"

enum {
    FULL_LENGTH = 140, /* past this many bytes a summary starts no further part */
    BRIEF_LENGTH = 40,
    FULL_DEPTH = 3,
    BRIEF_DEPTH = 1,
    NUMBER_SIZE = 48,
    MOST_SHOWN_ITEMS = FULL_LENGTH / 3,
};

struct value_writer {
    struct phrase *phrase;
    const struct frame_scope *scope;
    const struct memory *memory;
    size_t end;
    bool full;
    unsigned holders; /* that the present value lies in */
};

static enum presence add_value(struct value_writer *writer, const struct object *object, int depth);

static size_t most_quoted(const struct value_writer *writer, int depth)
{
    return writer->full && depth == 0 ? MOST_QUOTED : BRIEF_LENGTH;
}

static const char *absence_text(const struct value_writer *writer, enum presence why)
{
    if (why == UNREADABLE)
        return writer->scope->stack->partial ? _("<not copied>") : _("<unreadable>");
    if (why == NOT_YET_SET)
        return _("<not yet set>");
    if (why == UNSUPPORTED)
        return _("<type not supported>");
    return writer->scope->stack->lacks_registers ? _("<not known>") : _("<optimised out>");
}

static void add_integer(struct phrase *phrase, unsigned __int128 bits, bool has_sign)
{
    bool negative = has_sign && (__int128)bits < 0;
    char digits[NUMBER_SIZE] = "", *first = digits + sizeof digits - 1;
    for (bits = negative ? -bits : bits; bits || !*first; bits /= 10)
        *--first = (char)('0' + (int)(bits % 10));
    phrase_add(phrase, "%s%s", negative ? "-" : "", first);
}

static bool reads_back(const char *text, long double real, size_t size)
{
    if (size == sizeof(float))
        return strtof(text, NULL) == real;
    return (size == sizeof(double) ? strtod(text, NULL) : strtold(text, NULL)) == real;
}

/* With the fewest digits that give the same number again. */
static bool add_real(struct phrase *phrase, const void *bytes, size_t size, Dwarf_Die type)
{
    union {
        float single;
        double full;
        long double extended;
        quadruple_real quadruple;
    } number;
    if (size != sizeof number.single && size != sizeof number.full && size != sizeof number.extended)
        return false;
    memcpy(&number, bytes, size);
    long double real = size == sizeof number.single           ? number.single
                       : size == sizeof number.full           ? number.full
                       : type_is_called(type, "*@(128|=16)*") ? (long double)number.quadruple
                                                              : number.extended;
    char text[NUMBER_SIZE] = "";
    for (int digits = FLT_DIG; digits <= DECIMAL_DIG && !(*text && reads_back(text, real, size)); digits++)
        snprintf(text, sizeof text, "%.*Lg", digits, real);
    phrase_add(phrase, "%s", text);
    return true;
}

static bool add_complex(struct phrase *phrase, const void *bytes, size_t size, Dwarf_Die type)
{
    if (!add_real(phrase, bytes, size / 2, type))
        return false;
    phrase_add(phrase, " + ");
    add_real(phrase, (const char *)bytes + size / 2, size / 2, type);
    phrase_add(phrase, "i");
    return true;
}

static bool add_enumerator(struct phrase *phrase, Dwarf_Die type, uint64_t bits)
{
    uint64_t size = type_size(type), value;
    uint64_t mask = size < sizeof bits ? (UINT64_C(1) << size * CHAR_BIT) - 1 : UINT64_MAX;
    DIE_EACH_CHILD (enumerator, &type) {
        if (die_number(&enumerator, DW_AT_const_value, &value) && ((value ^ bits) & mask) == 0) {
            phrase_add(phrase, "%s", die_name(&enumerator));
            return true;
        }
    }
    return false;
}

/* Rust's has four bytes. */
static bool add_letter(struct phrase *phrase, Dwarf_Die type, unsigned __int128 bits)
{
    enum {
        LAST_CHARACTER = 0x10ffff
    };
    char text[8];
    if (type_size(type) != sizeof(uint32_t) || !type_is_called(type, "char") || bits > LAST_CHARACTER)
        return false;
    text_from_units(text, sizeof text, &(uint32_t){(uint32_t)bits}, 1, sizeof(uint32_t));
    phrase_add_quoted(phrase, '\'', text, bits ? strlen(text) : 1, false);
    return true;
}

static enum presence add_scalar(struct value_writer *writer, const struct object *object)
{
    struct phrase *phrase = writer->phrase;
    Dwarf_Die plain = type_peel(object->type);
    unsigned __int128 bits;
    enum presence presence = object_read(writer->scope, object, &bits);
    if (presence != PRESENT)
        return presence;
    unsigned encoding = type_encoding(plain);
    if (die_tag(&plain) == DW_TAG_enumeration_type) {
        if (add_enumerator(phrase, plain, (uint64_t)bits))
            return PRESENT;
    } else if (die_tag(&plain) != DW_TAG_base_type || encoding == DW_ATE_decimal_float) {
        return UNSUPPORTED;
    }
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
        return (encoding == DW_ATE_float ? add_real : add_complex)(phrase, &bits, type_size(plain), plain)
                   ? PRESENT
                   : UNSUPPORTED;
    if (add_letter(phrase, plain, bits))
        return PRESENT;
    if (encoding == DW_ATE_boolean && bits <= 1)
        phrase_add(phrase, "%s", bits ? "true" : "false");
    else
        add_integer(phrase, bits, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
    if (type_is_character(object->type) && bits && bits < SCHAR_MAX && !object->bit_count) {
        phrase_add(phrase, " ");
        phrase_add_quoted(phrase, '\'', (const char *)&bits, 1, false);
    }
    return PRESENT;
}

/* Of an array, `size` bytes or those before a NUL. */
static enum presence add_characters(struct value_writer *writer, const struct value_place *place,
                                    uint64_t size, int depth)
{
    char bytes[MOST_QUOTED];
    size_t most = most_quoted(writer, depth);
    size_t read = place_read(place, writer->memory, bytes, size < most ? size : most),
           length = strnlen(bytes, read);
    if (!read && size)
        return place->in_memory ? UNREADABLE : OPTIMISED_OUT;
    phrase_add_quoted(writer->phrase, '"', bytes, length, length == read && read < size);
    return PRESENT;
}

static void add_symbol(struct value_writer *writer, uint64_t address)
{
    const struct stack_view *stack = writer->scope->stack;
    const struct mapping *mapping = space_peek(stack->space, address);
    if (!mapping || !mapping->module || mapping->module->kind != MODULE_ELF)
        return;
    uint64_t offset = 0;
    const char *name = symbols_variable(stack->symbols, mapping->module, address - mapping->bias, &offset);
    if (!name && mapping->executable)
        name = symbols_name(stack->symbols, mapping->module, address - mapping->bias).function;
    if (name && offset)
        phrase_add(writer->phrase, " <%s+%" PRIu64 ">", name, offset);
    else if (name)
        phrase_add(writer->phrase, " <%s>", name);
}

static enum presence add_pointer(struct value_writer *writer, const struct object *pointer, int depth)
{
    struct phrase *phrase = writer->phrase;
    struct object pointee;
    bool leads_on = object_pointee(writer->scope, pointer, &pointee), top = writer->full && depth == 0;
    bool is_string = leads_on && type_is_character(pointee.type);
    unsigned __int128 bits;
    enum presence presence = object_read(writer->scope, pointer, &bits);
    if (is_string && (!top || presence != PRESENT) &&
        add_characters(writer, &pointee.place, UINT64_MAX, depth) == PRESENT)
        return PRESENT;
    if (presence != PRESENT && !(leads_on && top))
        return presence;
    if (presence == PRESENT)
        phrase_add(phrase, "0x%" PRIx64, (uint64_t)bits);
    else
        phrase_add(phrase, "%s", absence_text(writer, presence));
    if (bits && !is_string)
        add_symbol(writer, (uint64_t)bits);
    if (!leads_on || !top)
        return PRESENT;

    size_t length = phrase->length;
    phrase_add(phrase, is_string ? " " : " -> ");
    presence = is_string ? add_characters(writer, &pointee.place, UINT64_MAX, depth)
                         : add_value(writer, &pointee, 1);
    if (presence != PRESENT)
        phrase_cut(phrase, length);
    if (presence == UNREADABLE && !writer->scope->stack->partial)
        phrase_add(phrase, " %s", absence_text(writer, presence));
    return PRESENT;
}

static bool add_counted(struct value_writer *writer, uint64_t address, uint64_t length, int depth)
{
    char bytes[MOST_QUOTED];
    size_t most = most_quoted(writer, depth), size = length < most ? length : most;
    if (size && !memory_read(writer->memory, address, bytes, size))
        return false;
    phrase_add_quoted(writer->phrase, '"', bytes, size, size < length);
    return true;
}

/* The strings of libstdc++, Rust and Go all begin with a pointer and a length. */
static bool add_counted_string(struct value_writer *writer, const struct object *record, Dwarf_Die *first,
                               int depth)
{
    static const struct {
        const char *type, *first_member;
        uint64_t size;
    } strings[] = {{"basic_string<char,*", "_M_dataplus", 32},
                   {"@(&str|alloc::boxed::Box<str,*)", "data_ptr", 16},
                   {"string", "str", 16}};
    uint64_t words[2];
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        if (strcmp(die_name(first), strings[i].first_member) != 0 ||
            type_size(record->type) != strings[i].size || !type_is_called(record->type, strings[i].type) ||
            place_read(&record->place, writer->memory, words, sizeof words) != sizeof words)
            continue;
        return add_counted(writer, words[0], words[1], depth);
    }
    return false;
}

static bool add_mutex(struct value_writer *writer, const struct object *record, Dwarf_Die *first)
{
    uint32_t words[MUTEX_WORD_COUNT];
    if (strcmp(die_name(first), "__data") != 0 || !type_is_called(record->type, "pthread_mutex_t") ||
        place_read(&record->place, writer->memory, words, sizeof words) != sizeof words)
        return false;
    phrase_add(writer->phrase, "{__lock = %d, __owner = %d, ...}", (int)words[0], futex_mutex_owner(words));
    return true;
}

static bool has_room(const struct value_writer *writer, int depth)
{
    return writer->phrase->length < writer->end && depth < (writer->full ? FULL_DEPTH : BRIEF_DEPTH);
}

/* Adds what stands before a part, and says whether there is room for it. */
static bool begin_part(struct value_writer *writer, uint64_t index, int depth)
{
    bool room = has_room(writer, depth);
    phrase_add(writer->phrase, "%s%s", index ? ", " : "", room ? "" : "...");
    return room;
}

static void add_part(struct value_writer *writer, const struct object *part, int depth)
{
    enum presence presence = add_value(writer, part, depth + 1);
    if (presence != PRESENT)
        phrase_add(writer->phrase, "%s", absence_text(writer, presence));
}

static void add_entry(struct value_writer *writer, const struct object *pair, int depth)
{
    die_list members = {0};
    size_t written = 0;
    object_members(writer->scope, pair, &members);
    VEC_EACH (member, &members) {
        if (dwarf_tag(member) != DW_TAG_member)
            continue;
        struct object part = object_member(writer->scope, pair, member);
        phrase_add(writer->phrase, "%s", written++ ? ": " : "");
        add_part(writer, &part, depth);
    }
    VEC_FREE(&members);
}

static void add_items(struct value_writer *writer, const struct container *container, int depth)
{
    bool is_map = container->kind == CONTAINER_MAP;
    size_t shown = 0;
    phrase_add(writer->phrase, is_map ? "{" : "[");
    for (; shown < container->items.count && has_room(writer, depth); shown++) {
        phrase_add(writer->phrase, "%s", shown ? ", " : "");
        (is_map ? add_entry : add_part)(writer, &container->items.items[shown], depth);
    }
    if (shown < container->count) {
        phrase_add(writer->phrase, "%s", shown ? ", " : "");
        phrase_add(writer->phrase, _("... %llu in all"), (unsigned long long)container->count);
    }
    phrase_add(writer->phrase, is_map ? "}" : "]");
}

/* Holders may hold each other in a ring, so each counts as a level, though its item is shown as it would be.
 */
static bool add_container(struct value_writer *writer, const struct object *record, int depth)
{
    struct container container =
        container_read(writer->scope, record, has_room(writer, depth) ? MOST_SHOWN_ITEMS : 1);
    const struct object *first = container.items.items;
    bool is_added = container.kind != CONTAINER_NONE;
    if (container.kind == CONTAINER_TEXT) {
        is_added = add_counted(writer, first ? first->place.address : 0, container.count, depth);
    } else if (container.kind == CONTAINER_HOLDER && !first) {
        phrase_add(writer->phrase, "%s", container.empty);
    } else if (container.kind == CONTAINER_HOLDER && (is_added = writer->holders < MOST_HOLDERS)) {
        writer->holders++;
        phrase_add(writer->phrase, "%s", container.opening);
        add_part(writer, first, depth - 1);
        phrase_add(writer->phrase, "%s", container.closing);
        writer->holders--;
    } else if (is_added) {
        add_items(writer, &container, depth);
    }
    VEC_FREE(&container.items);
    return is_added;
}

static void add_record(struct value_writer *writer, const struct object *record, int depth)
{
    die_list members = {0};
    object_members(writer->scope, record, &members);
    if (!members.count) {
        phrase_add(writer->phrase, type_size(record->type) > 1 || !type_size(record->type) ? "{...}" : "{}");
    } else if (!add_counted_string(writer, record, members.items, depth) &&
               !add_mutex(writer, record, members.items)) {
        phrase_add(writer->phrase, "{");
        for (size_t i = 0; i < members.count && begin_part(writer, i, depth); i++) {
            const char *name = member_name(&members.items[i]);
            struct object member = object_member(writer->scope, record, &members.items[i]);
            phrase_add(writer->phrase, "%.*s%s", BRIEF_LENGTH, name, *name ? " = " : "");
            add_part(writer, &member, depth);
        }
        phrase_add(writer->phrase, "}");
    }
    VEC_FREE(&members);
}

static enum presence add_array(struct value_writer *writer, const struct object *array, int depth)
{
    struct array_shape shape = object_shape(writer->scope, array);
    if (shape.of_characters && shape.count)
        return add_characters(writer, &array->place, shape.count, depth);
    phrase_add(writer->phrase, shape.known ? "{" : "{...");
    for (uint64_t i = 0; i < shape.count && begin_part(writer, i, depth); i++) {
        struct object element = object_element(writer->scope, array, &shape, i);
        add_part(writer, &element, depth);
    }
    phrase_add(writer->phrase, "}");
    return PRESENT;
}

static enum presence add_fortran_string(struct value_writer *writer, const struct object *string,
                                        Dwarf_Die *type, int depth)
{
    uint64_t length;
    bool known =
        die_reference(type, DW_AT_string_length).addr
            ? expression_number(writer->scope, type, DW_AT_string_length, NULL, &length)
            : !dwarf_hasattr(type, DW_AT_string_length) && die_number(type, DW_AT_byte_size, &length);
    return known ? add_characters(writer, &string->place, length, depth) : UNSUPPORTED;
}

/* Adds nothing unless the value is present. */
static enum presence add_value(struct value_writer *writer, const struct object *object, int depth)
{
    char first;
    if (object->place.presence != PRESENT)
        return object->place.presence;
    if (object->place.in_memory && !place_read(&object->place, writer->memory, &first, sizeof first))
        return UNREADABLE;
    Dwarf_Die plain = type_peel(object->type);
    if (die_tag(&plain) == DW_TAG_string_type)
        return add_fortran_string(writer, object, &plain, depth);
    switch (object_kind(object)) {
    case OBJECT_POINTER:
        return add_pointer(writer, object, depth);
    case OBJECT_ARRAY:
        return add_array(writer, object, depth);
    case OBJECT_RECORD:
        if (!add_container(writer, object, depth))
            add_record(writer, object, depth);
        return PRESENT;
    default:
        return add_scalar(writer, object);
    }
}

bool value_add_text(struct phrase *phrase, const struct frame_scope *scope, const struct object *object,
                    enum value_detail detail)
{
    struct value_writer writer = {
        .phrase = phrase,
        .scope = scope,
        .memory = scope->stack->memory,
        .end = phrase->length + (detail == VALUE_FULL ? FULL_LENGTH : BRIEF_LENGTH),
        .full = detail == VALUE_FULL,
    };
    enum presence presence = add_value(&writer, object, 0);
    if (presence != PRESENT)
        phrase_add(phrase, "%s", absence_text(&writer, presence));
    return presence == PRESENT;
}
