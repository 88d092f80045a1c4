/* Reads Python's basic objects: types, strings, ints, dicts, sets and attributes. */
#include <sys/param.h>
#include <sys/user.h>

#include "base/text.h"
#include "runtimes/python/python.h"

enum {
    SLOT_TAGS = 3, /* from 3.14; with both bits set, a slot holds a number */
    DIGIT_BITS = 30,
    ENTRIES_AT_ONCE = 128,
    MOST_BASES = 32,
    MOST_SLOTS = 256,
    MEMBER_OBJECT = 16, /* the type of a member that __slots__ has made */
};

uint64_t python_read(struct python *python, uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (address >= PAGE_SIZE && memory_read(python->base.memory, address, &value, size))
        return value;
    python->has_failed = true;
    return 0;
}

static uint64_t word_at(struct python *python, uint64_t address, uint64_t index)
{
    return python_read(python, address + index * sizeof address, sizeof address);
}

uint64_t python_member(struct python *python, uint64_t object, unsigned index)
{
    return word_at(python, object + (uint64_t)python->at.object_size, index);
}

uint64_t python_slot(struct python *python, uint64_t address)
{
    uint64_t slot = word_at(python, address, 0);
    return (slot & SLOT_TAGS) == SLOT_TAGS ? 0 : slot & ~(uint64_t)SLOT_TAGS;
}

struct python_type python_type_of(struct python *python, uint64_t object)
{
    struct python_type type = {.address = object ? WORD(python, object, object_type) : 0};
    if (!type.address)
        return type;
    struct python_type *known =
        &python->static_types[type.address / sizeof object % ARRAY_SIZE(python->static_types)];
    if (known->address == type.address)
        return *known;
    const struct memory *memory = python->base.memory;
    type.flags = WORD(python, type.address, type_flags);
    if (!memory->read(memory, WORD(python, type.address, type_name), type.name, sizeof type.name - 1))
        return (struct python_type){0};
    if (!(type.flags & TYPE_ON_HEAP) && type.flags & TYPE_READY)
        *known = type;
    return type;
}

bool python_is(struct python *python, uint64_t object, const char *type_name)
{
    return strcmp(python_type_of(python, object).name, type_name) == 0;
}

static bool has_flag(struct python *python, uint64_t object, enum type_flag flag)
{
    return python_type_of(python, object).flags & flag;
}

ssize_t python_string(struct python *python, uint64_t string, char *text, size_t size, bool *has_more)
{
    uint8_t units[PATH_MAX];
    *text = '\0';
    if (!has_flag(python, string, TYPE_STRING))
        return -1;
    uint32_t state = (uint32_t)INT(python, string, string_state) >> python->at.string_kind_bit,
             width = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    uint64_t length = WORD(python, string, string_length);
    uint64_t data = !is_compact
                        ? WORD(python, string, string_compact)
                        : string + (uint64_t)(is_ascii ? python->at.string_ascii : python->at.string_compact);
    if (width != 1 && width != 2 && width != 4)
        return -1;
    size_t count = MIN(length, MIN(size - 1, sizeof units / width));
    if (count && !memory_read(python->base.memory, data, units, count * width))
        return -1;
    size_t taken = text_from_units(text, size, units, count, width);
    if (has_more)
        *has_more = taken < length;
    return (ssize_t)strlen(text);
}

char *python_string_copy(struct python *python, uint64_t string)
{
    char text[PATH_MAX];
    return python_string(python, string, text, sizeof text, NULL) < 0 ? NULL : xstrdup(text);
}

unsigned __int128 python_integer(struct python *python, uint64_t object, int64_t *digits)
{
    uint64_t head = python_member(python, object, 0),
             first = object + (uint64_t)python->at.object_size + sizeof head;
    *digits = python->minor < 12 ? (int64_t)head : (int64_t)(head >> 3) * (1 - (int64_t)(head & 3));
    unsigned __int128 value = 0;
    for (uint64_t i = MIN(*digits < 0 ? -(uint64_t)*digits : (uint64_t)*digits, PYTHON_DIGITS); i > 0; i--)
        value =
            value << DIGIT_BITS | python_read(python, first + (i - 1) * sizeof(uint32_t), sizeof(uint32_t));
    return value;
}

/* With `values`, the keys are those of a class, and only the values are the object's. */
static void add_entries(struct python *python, uint64_t keys, uint64_t values, size_t most,
                        python_items *items)
{
    uint64_t size = WORD(python, keys, keys_size), count = MIN(WORD(python, keys, keys_count), MOST_ENTRIES);
    uint64_t index_bytes = python->minor >= 11 ? UINT64_C(1) << (size & 63)
                                               : size * (size <= UINT8_MAX    ? 1
                                                         : size <= UINT16_MAX ? 2
                                                                              : 4);
    size_t width = python->minor >= 11 && BYTE(python, keys, keys_kind) ? 2 : 3; /* with or without a hash */
    uint64_t first = keys + (uint64_t)python->at.keys_indices + index_bytes, words[3 * ENTRIES_AT_ONCE];
    for (size_t i = 0; i < count && items->count < most; i++) {
        if (i % ENTRIES_AT_ONCE == 0 &&
            !memory_read(python->base.memory, first + i * width * sizeof *words, words,
                         MIN(count - i, ENTRIES_AT_ONCE) * width * sizeof *words)) {
            python->has_failed = true;
            return;
        }
        const uint64_t *end = words + (i % ENTRIES_AT_ONCE + 1) * width;
        struct python_item item = {
            end[-2], values ? word_at(python, values + (uint64_t)python->at.values_items, i) : end[-1], 0};
        if (item.key && item.value)
            VEC_PUSH(items, item);
    }
}

void python_dict_items(struct python *python, uint64_t dict, size_t most, python_items *items)
{
    if (has_flag(python, dict, TYPE_DICT))
        add_entries(python, WORD(python, dict, dict_keys), WORD(python, dict, dict_values), most, items);
}

void python_set_items(struct python *python, uint64_t set, size_t most, python_items *items)
{
    uint64_t table = WORD(python, set, set_table), count = MIN(WORD(python, set, set_mask) + 1, MOST_ENTRIES);
    struct {
        uint64_t key;
        int64_t hash; /* -1 where a key was removed */
    } entries[ENTRIES_AT_ONCE];
    for (size_t i = 0; i < count && items->count < most; i++) {
        size_t at = i % ENTRIES_AT_ONCE;
        if (!at && !memory_read(python->base.memory, table + i * sizeof *entries, entries,
                                MIN(count - i, ENTRIES_AT_ONCE) * sizeof *entries)) {
            python->has_failed = true;
            return;
        }
        if (entries[at].key && entries[at].hash != -1)
            VEC_PUSH(items, (struct python_item){.value = entries[at].key});
    }
}

static void add_slots(struct python *python, uint64_t object, uint64_t type, size_t most, python_items *items)
{
    struct {
        uint64_t name;
        int32_t type;
        uint64_t offset, flags, text;
    } member;
    uint64_t members = WORD(python, type, type_members);
    for (size_t i = 0;
         members && i < MOST_SLOTS && items->count < most &&
         memory_read(python->base.memory, members + i * sizeof member, &member, sizeof member) && member.name;
         i++) {
        uint64_t value = member.type == MEMBER_OBJECT ? word_at(python, object + member.offset, 0) : 0;
        if (value)
            VEC_PUSH(items, (struct python_item){0, value, member.name});
    }
}

/* From 3.11 an object has a dict only once somebody has asked for it. Returns its values if it has none. */
static uint64_t find_managed(struct python *python, uint64_t object, struct python_type type, uint64_t *dict)
{
    *dict = WORD(python, object, managed_dict);
    if (python->minor == 11)
        return *dict ? 0 : WORD(python, object - sizeof object, managed_dict);
    if (python->minor == 12)
        return *dict & 1 ? *dict + 1 : 0;
    return !*dict && type.flags & TYPE_INLINE_VALUES ? object + WORD(python, type.address, type_size) : 0;
}

void python_attributes(struct python *python, uint64_t object, size_t most, python_items *items)
{
    struct python_type type = python_type_of(python, object);
    if (!type.address)
        return;
    uint64_t dict = 0, values = 0, offset = WORD(python, type.address, type_dict_offset);
    if (python->minor >= 11 && type.flags & TYPE_MANAGED_DICT)
        values = find_managed(python, object, type, &dict);
    else if ((int64_t)offset > 0)
        dict = word_at(python, object + offset, 0);
    if (values)
        add_entries(python, WORD(python, type.address, type_keys), values, most, items);
    else
        python_dict_items(python, dict, most, items);
    uint64_t base = type.address;
    for (int i = 0; i < MOST_BASES && base && WORD(python, base, type_flags) & TYPE_ON_HEAP; i++) {
        add_slots(python, object, base, most, items);
        base = WORD(python, base, type_base);
    }
}

struct phrase python_item_name(struct python *python, const struct python_item *item)
{
    struct phrase name = {0};
    if (item->c_name)
        python->base.memory->read(python->base.memory, item->c_name, name.text, MOST_QUOTED);
    else
        python_string(python, item->key, name.text, MOST_QUOTED, NULL);
    name.length = strlen(name.text);
    return name;
}

/* Frees the items. Most keys are passed over for their length, which takes one read. */
static uint64_t find_item(struct python *python, python_items *items, const char *name)
{
    uint64_t value = 0;
    VEC_EACH (item, items)
        if (!value && (item->c_name || WORD(python, item->key, string_length) == strlen(name)) &&
            strcmp(python_item_name(python, item).text, name) == 0)
            value = item->value;
    VEC_FREE(items);
    return value;
}

uint64_t python_attribute(struct python *python, uint64_t object, const char *name)
{
    python_items items = {0};
    python_attributes(python, object, MOST_ENTRIES, &items);
    return find_item(python, &items, name);
}

uint64_t python_global(struct python *python, const char *module, const char *name)
{
    python_states interpreters = {0};
    python_items modules = {0};
    python_list_interpreters(python, &interpreters);
    if (interpreters.count)
        python_dict_items(python,
                          WORD(python, interpreters.items[interpreters.count - 1], interpreter_modules),
                          MOST_ENTRIES, &modules);
    VEC_FREE(&interpreters);
    return python_attribute(python, find_item(python, &modules, module), name);
}
