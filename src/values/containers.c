#include "values/containers.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    MOST_NESTED = 2048,     /* types within an item */
    MOST_SEARCHED = 256,    /* members, for one name */
    MOST_ITEMS = INT32_MAX, /* a larger count is that of a container which is not yet made */
    MOST_TREE_HEIGHT = 128,
    MOST_EMPTY_BUCKETS = 1 << 16,
};

struct container_reading {
    const struct frame_scope *scope;
    const struct object *record;
    size_t most;
    struct container found;
    bool has_failed;
    uint64_t alignment; /* of an item; 0 until it is needed */
};

static bool is_among(const char *name, const char *names)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "@(%s)", names);
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* The outermost member with one of these names, in the record or the records within it. */
static struct object find(struct container_reading *reading, const struct object *record, const char *names,
                          enum object_kind kind)
{
    VEC(struct object) records = {0};
    struct object found = {place_absent(UNSUPPORTED), {0}, 0, 0, 0};
    VEC_PUSH(&records, *record);
    for (size_t next = 0; next < MIN(records.count, MOST_SEARCHED) && !found.type.addr; next++) {
        const struct object outer = records.items[next];
        die_list members = {0};
        object_members(reading->scope, &outer, &members);
        for (size_t i = 0; i < members.count && !found.type.addr; i++) {
            struct object member = object_member(reading->scope, &outer, &members.items[i]);
            if (is_among(member_name(&members.items[i]), names) &&
                (kind == OBJECT_ANY || object_kind(&member) == kind))
                found = member;
            else if (object_kind(&member) == OBJECT_RECORD && records.count < MOST_SEARCHED)
                VEC_PUSH(&records, member);
        }
        VEC_FREE(&members);
    }
    VEC_FREE(&records);
    reading->has_failed |= !found.type.addr;
    return found;
}

static uint64_t number_of(struct container_reading *reading, const struct object *object)
{
    unsigned __int128 bits;
    reading->has_failed |= object_read(reading->scope, object, &bits) != PRESENT;
    return (uint64_t)bits;
}

static uint64_t number_in(struct container_reading *reading, const struct object *record, const char *name,
                          enum object_kind kind)
{
    struct object member = find(reading, record, name, kind);
    return number_of(reading, &member);
}

static Dwarf_Die pointee_type(const struct object *pointer)
{
    Dwarf_Die plain = type_peel(pointer->type);
    return type_of(&plain);
}

static Dwarf_Die parameter_of(const struct object *record, unsigned index)
{
    Dwarf_Die plain = type_peel(record->type);
    DIE_EACH_CHILD (child, &plain)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && !index--)
            return type_of(&child);
    return (Dwarf_Die){0};
}

/* gcc states it only where the program has asked for one. */
static uint64_t alignment_of(Dwarf_Die type, int *budget)
{
    uint64_t alignment = 1;
    type = type_peel(type);
    if (die_number(&type, DW_AT_alignment, &alignment) || --*budget < 0)
        return MAX(alignment, 1);
    if (die_tag(&type) == DW_TAG_array_type && !die_flag(&type, DW_AT_GNU_vector))
        return alignment_of(type_of(&type), budget);
    if (!type_is_record(type)) {
        bool is_pair =
            type_encoding(type) == DW_ATE_complex_float || die_tag(&type) == DW_TAG_ptr_to_member_type;
        return MAX(is_pair ? type_size(type) / 2 : type_size(type), 1);
    }
    DIE_EACH_CHILD (child, &type)
        if (is_data_member(&child)) {
            uint64_t own = alignment_of(type_of(&child), budget);
            alignment = MAX(alignment, own);
        }
    return alignment;
}

static uint64_t word_at(const struct container_reading *reading, uint64_t address, unsigned index)
{
    return memory_word(reading->scope->stack->memory, address + (uint64_t)index * WORD_SIZE);
}

static bool wants_more(const struct container_reading *reading)
{
    return !reading->has_failed && reading->found.items.count < MIN(reading->found.count, reading->most);
}

static void begin(struct container_reading *reading, uint64_t count, Dwarf_Die item)
{
    reading->found.count = count;
    reading->has_failed |= count > MOST_ITEMS || !item.addr;
}

static void add_item(struct container_reading *reading, uint64_t address, Dwarf_Die type)
{
    VEC_PUSH(&reading->found.items, (struct object){.place = place_in_memory(address), .type = type});
}

static void add_run(struct container_reading *reading, uint64_t address, uint64_t count, Dwarf_Die type)
{
    begin(reading, count, type);
    for (uint64_t size = type_size(type); wants_more(reading); address += size)
        add_item(reading, address, type);
}

/* The item of a node follows so many words of links. */
static void add_node(struct container_reading *reading, uint64_t node, uint64_t words, Dwarf_Die type)
{
    int budget = MOST_NESTED;
    reading->alignment = reading->alignment ?: alignment_of(type, &budget);
    reading->has_failed |= budget < 0;
    add_item(reading, node + roundup(words * WORD_SIZE, reading->alignment), type);
}

/* The number of items of that size between two pointers. */
static uint64_t distance(struct container_reading *reading, uint64_t from, uint64_t to, Dwarf_Die type)
{
    uint64_t size = type_size(type);
    reading->has_failed |= !size || to < from || (to - from) % size;
    return reading->has_failed || !size ? 0 : (to - from) / size;
}

static void read_vector(struct container_reading *reading)
{
    struct object start = find(reading, reading->record, "_M_start", OBJECT_POINTER);
    uint64_t first = number_of(reading, &start),
             end = number_in(reading, reading->record, "_M_finish", OBJECT_POINTER);
    add_run(reading, first, distance(reading, first, end, pointee_type(&start)), pointee_type(&start));
}

static void read_deque(struct container_reading *reading)
{
    struct object start = find(reading, reading->record, "_M_start", OBJECT_RECORD),
                  finish = find(reading, reading->record, "_M_finish", OBJECT_RECORD),
                  present = find(reading, &start, "_M_cur", OBJECT_POINTER);
    Dwarf_Die type = pointee_type(&present);
    uint64_t first = number_in(reading, &start, "_M_first", OBJECT_POINTER),
             node = number_in(reading, &start, "_M_node", OBJECT_POINTER);
    uint64_t room = distance(reading, first, number_in(reading, &start, "_M_last", OBJECT_POINTER), type),
             skipped = distance(reading, first, number_of(reading, &present), type),
             in_last = distance(reading, number_in(reading, &finish, "_M_first", OBJECT_POINTER),
                                number_in(reading, &finish, "_M_cur", OBJECT_POINTER), type);
    uint64_t nodes = (number_in(reading, &finish, "_M_node", OBJECT_POINTER) - node) / WORD_SIZE;
    begin(reading, room ? nodes * room + in_last - skipped : UINT64_MAX, type);
    for (uint64_t i = skipped; room && wants_more(reading); i++)
        add_item(reading, word_at(reading, node, (unsigned)(i / room)) + i % room * type_size(type), type);
}

/* Each node begins with the link to the next. */
static void add_chain(struct container_reading *reading, const struct object *head, uint64_t words,
                      Dwarf_Die type)
{
    for (uint64_t node = number_in(reading, head, "_M_next|_M_nxt", OBJECT_POINTER);
         node && wants_more(reading); node = word_at(reading, node, 0))
        add_node(reading, node, words, type);
}

static void read_list(struct container_reading *reading)
{
    begin(reading, number_in(reading, reading->record, "_M_size", OBJECT_SCALAR),
          parameter_of(reading->record, 0));
    add_chain(reading, reading->record, 2, parameter_of(reading->record, 0));
}

static void read_hashtable(struct container_reading *reading)
{
    struct object table = find(reading, reading->record, "_M_h", OBJECT_RECORD),
                  head = find(reading, &table, "_M_before_begin", OBJECT_RECORD);
    begin(reading, number_in(reading, &table, "_M_element_count", OBJECT_SCALAR), parameter_of(&table, 1));
    add_chain(reading, &head, 1, parameter_of(&table, 1));
}

enum {
    TREE_PARENT = 1,
    TREE_LEFT,
    TREE_RIGHT,
    TREE_WORDS,
};

/* 0 where a link cannot be read, which must not pass for a leaf's. */
static uint64_t next_in_tree(const struct container_reading *reading, uint64_t node)
{
    uint64_t links[TREE_WORDS];
    const struct memory *memory = reading->scope->stack->memory;
    bool is_read = memory_read(memory, node, links, sizeof links), descends = is_read && links[TREE_RIGHT];
    for (unsigned steps = 0; is_read && steps < MOST_TREE_HEIGHT; steps++) {
        uint64_t from = node;
        node = links[!descends ? TREE_PARENT : steps ? TREE_LEFT : TREE_RIGHT];
        is_read = memory_read(memory, node, links, sizeof links);
        if (is_read && (descends ? !links[TREE_LEFT] : links[TREE_RIGHT] != from))
            return node;
    }
    return 0;
}

static void read_tree(struct container_reading *reading)
{
    struct object tree = find(reading, reading->record, "_M_t", OBJECT_RECORD);
    begin(reading, number_in(reading, &tree, "_M_node_count", OBJECT_SCALAR), parameter_of(&tree, 1));
    for (uint64_t node = number_in(reading, &tree, "_M_left", OBJECT_POINTER); node && wants_more(reading);
         node = next_in_tree(reading, node))
        add_node(reading, node, TREE_WORDS, parameter_of(&tree, 1));
}

static void hold(struct container_reading *reading, struct object item)
{
    reading->found.count = 1;
    VEC_PUSH(&reading->found.items, item);
}

static void read_array(struct container_reading *reading)
{
    hold(reading, find(reading, reading->record, "_M_elems", OBJECT_ARRAY));
}

static void read_optional(struct container_reading *reading)
{
    uint64_t is_engaged = number_in(reading, reading->record, "_M_engaged", OBJECT_SCALAR);
    reading->has_failed |= is_engaged > 1;
    reading->found.empty = "nullopt";
    if (is_engaged)
        hold(reading, find(reading, reading->record, "_M_value", OBJECT_ANY));
}

/* A deleter may be a pointer too, to a function. */
static void read_smart_pointer(struct container_reading *reading)
{
    struct object pointer = find(reading, reading->record, "_M_ptr|_M_head_impl", OBJECT_POINTER);
    Dwarf_Die pointee = type_peel(pointee_type(&pointer));
    reading->has_failed |= die_tag(&pointee) == DW_TAG_subroutine_type;
    hold(reading, pointer);
}

static void read_vec(struct container_reading *reading)
{
    add_run(reading, number_in(reading, reading->record, "pointer", OBJECT_POINTER),
            number_in(reading, reading->record, "len", OBJECT_SCALAR), parameter_of(reading->record, 0));
}

static void read_text(struct container_reading *reading)
{
    struct object bytes = find(reading, reading->record, "vec", OBJECT_RECORD);
    reading->record = &bytes;
    reading->most = 1;
    read_vec(reading);
    reading->record = NULL;
}

static void read_slice(struct container_reading *reading)
{
    struct object start = find(reading, reading->record, "data_ptr|array", OBJECT_POINTER);
    add_run(reading, number_of(reading, &start),
            number_in(reading, reading->record, "length|len", OBJECT_SCALAR), pointee_type(&start));
}

static void read_counted(struct container_reading *reading)
{
    struct object pointer = find(reading, reading->record, "ptr", OBJECT_RECORD), box;
    pointer = find(reading, &pointer, "pointer", OBJECT_POINTER);
    /* That to a slice or to a trait's object has a second word, and its value no size. */
    if (type_size(reading->record->type) == WORD_SIZE && object_pointee(reading->scope, &pointer, &box))
        hold(reading, find(reading, &box, "value|data", OBJECT_ANY));
    else
        reading->has_failed = true;
}

static void read_option(struct container_reading *reading)
{
    struct object variant = find(reading, reading->record, "None|Some", OBJECT_RECORD);
    reading->found = (struct container){CONTAINER_HOLDER, .opening = "Some(", ")", "None"};
    if (type_is_called(variant.type, "Some"))
        hold(reading, find(reading, &variant, "__0", OBJECT_ANY));
}

/* A byte for each bucket says whether it is full, and the buckets lie before those bytes, backwards. */
static void read_hash_map(struct container_reading *reading)
{
    struct object table = find(reading, reading->record, "table", OBJECT_RECORD),
                  control = find(reading, &table, "ctrl", OBJECT_RECORD);
    Dwarf_Die type = parameter_of(&table, 0);
    uint64_t bytes = number_in(reading, &control, "pointer", OBJECT_POINTER),
             last = MIN(number_in(reading, &table, "bucket_mask", OBJECT_SCALAR), MOST_EMPTY_BUCKETS);
    begin(reading, number_in(reading, &table, "items", OBJECT_SCALAR), type);
    int8_t state;
    for (uint64_t i = 0;
         i <= last && wants_more(reading) && memory_read(reading->scope->stack->memory, bytes + i, &state, 1);
         i++)
        if (state >= 0)
            add_item(reading, bytes - (i + 1) * type_size(type), type);
    VEC_EACH (item, &reading->found.items) /* a set is a map to nothing */
        if (reading->found.kind == CONTAINER_LIST)
            *item = find(reading, item, "__0", OBJECT_ANY);
}

static const struct {
    const char *names;
    enum container_kind kind;
    void (*read)(struct container_reading *reading);
} layouts[] = {
    {"vector<*", CONTAINER_LIST, read_vector},
    {"deque<*", CONTAINER_LIST, read_deque},
    {"list<*", CONTAINER_LIST, read_list},
    {"?(multi)set<*", CONTAINER_LIST, read_tree},
    {"?(multi)map<*", CONTAINER_MAP, read_tree},
    {"unordered_?(multi)set<*", CONTAINER_LIST, read_hashtable},
    {"unordered_?(multi)map<*", CONTAINER_MAP, read_hashtable},
    {"array<*", CONTAINER_HOLDER, read_array},
    {"optional<*", CONTAINER_HOLDER, read_optional},
    {"@(unique|shared)_ptr<*", CONTAINER_HOLDER, read_smart_pointer},
    {"String", CONTAINER_TEXT, read_text},
    {"Vec<*", CONTAINER_LIST, read_vec},
    {"@(&?(mut )|alloc::boxed::Box<|)\\[*", CONTAINER_LIST, read_slice},
    {"@(Rc|Arc)<*", CONTAINER_HOLDER, read_counted},
    {"Option<*", CONTAINER_HOLDER, read_option},
    {"HashSet<*", CONTAINER_LIST, read_hash_map},
    {"HashMap<*", CONTAINER_MAP, read_hash_map},
};

struct container container_read(const struct frame_scope *scope, const struct object *record, size_t most)
{
    Dwarf_Die plain = type_peel(record->type);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        if (!type_is_record(plain) || !type_is_called(plain, layouts[i].names))
            continue;
        struct container_reading reading = {scope, record, most, {layouts[i].kind, .opening = "", "", ""},
                                            false, 0};
        layouts[i].read(&reading);
        if (!reading.has_failed)
            return reading.found;
        VEC_FREE(&reading.found.items);
    }
    return (struct container){0};
}
