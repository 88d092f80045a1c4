/* Where the runtime keeps what. Every program describes the runtime's structs for reflection, stripped or
 * not, so no offset depends on a version. */
#include <sys/param.h>

#include "arch/instruction.h"
#include "runtimes/go/go.h"

static const struct {
    const char *type, *name;
    bool takes_last_word; /* from Go 1.26 on it is a pair, of which the second word is always the pointer */
} fields[GO_FIELD_COUNT] = {
    [G_STACK] = {"g", .name = "stack"},
    [G_THREAD] = {"g", .name = "m"},
    [G_SAVED] = {"g", .name = "sched"},
    [G_CALL_SP] = {"g", .name = "syscallsp"},
    [G_CALL_PC] = {"g", .name = "syscallpc"},
    [G_STATUS] = {"g", .name = "atomicstatus"},
    [G_ID] = {"g", .name = "goid"},
    [G_TURNS] = {"g", .name = "trackingSeq"},
    [G_CREATOR] = {"g", .name = "gopc"},
    [G_START] = {"g", .name = "startpc"},
    [G_WAITING] = {"g", .name = "waiting"},
    [SAVED_SP] = {"gobuf", .name = "sp"},
    [SAVED_PC] = {"gobuf", .name = "pc"},
    [SAVED_G] = {"gobuf", .name = "g"},
    [WAITER_G] = {"sudog", .name = "g"},
    [WAITER_NEXT] = {"sudog", .name = "next"},
    [WAITER_PREVIOUS] = {"sudog", .name = "prev"},
    [WAITER_OBJECT] = {"sudog", "elem", true},
    [WAITER_CHANNEL] = {"sudog", "c", true},
    [POLLED_FD] = {"pollDesc", .name = "fd"},
    [POLLED_READER] = {"pollDesc", .name = "rg"},
    [POLLED_WRITER] = {"pollDesc", .name = "wg"},
};

/* The descriptor of a struct's type, and of each of its fields. */
struct go_type {
    uint64_t size, pointer_bytes;
    uint32_t hash;
    uint8_t flags, alignment, field_alignment, kind;
    uint64_t comparison, pointer_map;
    uint32_t name, pointer_type;
    uint64_t package, fields, field_count, field_capacity;
};

struct go_type_field {
    uint64_t name, type, offset;
};

enum {
    KIND_MASK = 31,
    KIND_STRUCT = 25,
    MOST_FIELDS = 256,
    MOST_CODE_BYTES = 1024,
};

static struct bytes described_at(const struct go_table *table, uint64_t address)
{
    return bytes_slice(table->types, address - table->types_address, UINT64_MAX);
}

/* Behind its flags and its length. */
static struct bytes name_at(const struct go_table *table, uint64_t address)
{
    struct reader reader = reader_of(described_at(table, address), 1);
    return read_bytes(&reader, read_uleb(&reader));
}

static bool is_text(struct bytes bytes, const char *text)
{
    return bytes.data && bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

/* Returns a bit for each field that it has found. */
static uint32_t take_struct(struct go *go, const struct go_type *type)
{
    static const char prefix[] = "*runtime.";
    const struct go_table *table = &go->table;
    struct bytes name = name_at(table, table->types_address + type->name);
    if (!is_text(bytes_slice(name, 0, strlen(prefix)), prefix))
        return 0;
    name = bytes_slice(name, strlen(prefix), UINT64_MAX);
    struct reader list = reader_of(described_at(table, type->fields), 0);
    uint32_t found = 0;
    for (uint64_t i = 0; i < type->field_count; i++) {
        struct go_type_field field = {read_u64(&list), read_u64(&list), read_u64(&list)};
        for (enum go_field id = 0; id < GO_FIELD_COUNT; id++) {
            if (!is_text(name, fields[id].type) || !is_text(name_at(table, field.name), fields[id].name))
                continue;
            struct reader size = reader_of(described_at(table, field.type), 0);
            uint64_t offset = field.offset + (fields[id].takes_last_word ? read_u64(&size) - WORD_SIZE : 0);
            go->at[id] = (uint32_t)offset;
            found |= (uint32_t)(offset < MOST_STRUCT_BYTES / 2) << id;
        }
    }
    return found;
}

static bool find_fields(struct go *go)
{
    const uint32_t all = (1U << GO_FIELD_COUNT) - 1;
    struct bytes types = go->table.types;
    uint32_t found = 0;
    for (size_t at = 0; found != all && at + sizeof(struct go_type) <= types.size; at += WORD_SIZE) {
        if ((types.data[at + offsetof(struct go_type, kind)] & KIND_MASK) != KIND_STRUCT)
            continue;
        struct go_type type;
        memcpy(&type, types.data + at, sizeof type);
        if (type.field_count == type.field_capacity && type.field_count <= MOST_FIELDS)
            found |= take_struct(go, &type);
    }
    /* A program that has no files or sockets to wait for may lack their struct. */
    const uint32_t polled = 1U << POLLED_FD | 1U << POLLED_READER | 1U << POLLED_WRITER;
    if ((found & polled) != polled)
        go->at[POLLED_FD] = go->at[POLLED_READER] = go->at[POLLED_WRITER] = 0;
    if ((found | polled) != all)
        return false;
    for (enum go_field id = SAVED_SP; id <= SAVED_G; id++)
        go->at[id] += go->at[G_SAVED];
    for (enum go_field id = 0; id <= SAVED_G; id++)
        go->g_size = MAX(go->g_size, go->at[id] + 2 * WORD_SIZE);
    return go->g_size <= MOST_STRUCT_BYTES;
}

/* A zeroed one if there is none. */
static struct go_function find_function(const struct go *go, const char *name)
{
    struct go_function function;
    for (uint64_t i = 0; go_function_number(&go->table, i, &function); i++)
        if (strcmp(function.name, name) == 0)
            return function;
    return (struct go_function){0};
}

static void find_root(struct go *go)
{
    struct location chain[MAX_INLINE_DEPTH];
    go->callback = find_function(go, "runtime.cgocallback").start;
    const char *end = go_locate(&go->table, find_function(go, "runtime.main").start, chain)
                          ? strstr(chain->file, "/runtime/proc.go")
                          : NULL;
    go->root = end ? xstrndup(chain->file, (size_t)(end + 1 - chain->file)) : NULL;
}

/* The function that appends to the list touches all three words of that slice, maybe two of them at once. */
static void find_lists(struct go *go)
{
    struct go_function function = find_function(go, "runtime.allgadd");
    struct machine_code code = {function.start,
                                bytes_slice(elf_file_loaded(go->file, function.start), 0,
                                            MIN(function.end - function.start, MOST_CODE_BYTES))};
    struct decoder *decoder = decoder_create();
    struct dict slots = DICT_OF_KEYS(uint64_t);
    for (struct instruction instruction = {.next = code.address};
         instruction.next && instruction.next - code.address < code.bytes.size;) {
        instruction = instruction_in(decoder, code, instruction.next);
        dict_intern(&slots, &instruction.slot, NULL);
    }
    for (uint32_t i = 0; i < slots.count; i++) {
        uint64_t slot = *(uint64_t *)dict_at(&slots, i);
        if (dict_get(&slots, &(uint64_t){slot + WORD_SIZE}) ||
            dict_get(&slots, &(uint64_t){slot + WORD_SIZE + WORD_SIZE}))
            VEC_PUSH(&go->lists, go->base.bias + slot);
    }
    dict_deinit(&slots);
    decoder_destroy(decoder);
}

bool go_find_layout(struct go *go)
{
    find_lists(go);
    find_root(go);
    return go->lists.count && go->table.details.size && find_fields(go);
}
