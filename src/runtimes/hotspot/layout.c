/* Reads the tables in which HotSpot describes its fields, types, constants and flags. */
#include <sys/param.h>

#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"

enum {
    MOST_ROWS = 8192,
    MOST_ROW_SIZE = 128,
};

struct named_entry {
    uint64_t hash;
    struct hotspot_entry entry;
};

struct layout_reader {
    const struct hotspot *vm;
    const struct elf_file *file;
    struct dict entries; /* the library's exports among them, with their values */
};

static struct hotspot_entry find(const struct layout_reader *reader, const char *name)
{
    const struct named_entry *found = dict_get(&reader->entries, &(uint64_t){text_hash(name, 0)});
    return found ? found->entry : (struct hotspot_entry){0};
}

static void add(struct layout_reader *reader, const char *name, struct hotspot_entry entry)
{
    ((struct named_entry *)dict_put(&reader->entries, &(uint64_t){text_hash(name, 0)}, NULL))->entry = entry;
}

static void note_export(void *context, const char *name, const GElf_Sym *symbol)
{
    struct layout_reader *reader = context;
    const struct interpreter *base = &reader->vm->base;
    if (text_begins_with(name, "gHotSpotVM"))
        add(reader, name + strlen("gHotSpotVM"),
            (struct hotspot_entry){memory_word(base->memory, base->bias + symbol->st_value), WORD_SIZE});
}

/* The pointers are the process's, but the strings are in the file. */
static const char *text_at(const struct layout_reader *reader, uint64_t address)
{
    return string_at(elf_file_loaded(reader->file, address - reader->vm->base.bias), 0);
}

struct hotspot_row {
    const char *table;
    struct bytes bytes;
};

static uint64_t cell(const struct layout_reader *reader, struct hotspot_row row, const char *column,
                     size_t size)
{
    char name[MOST_ROW_SIZE];
    snprintf(name, sizeof name, "%sEntry%sOffset", row.table, column);
    struct reader bytes = reader_of(row.bytes, find(reader, name).at);
    return read_unsigned(&bytes, size);
}

static const char *text_cell(const struct layout_reader *reader, struct hotspot_row row, const char *column)
{
    return text_at(reader, cell(reader, row, column, WORD_SIZE));
}

static bool take_type(struct layout_reader *reader, struct hotspot_row row)
{
    const char *name = text_cell(reader, row, "TypeName");
    add(reader, name, (struct hotspot_entry){cell(reader, row, "Size", WORD_SIZE), WORD_SIZE});
    return *name;
}

/* A type that is not listed is a pointer, or one that is never read whole. */
static bool take_field(struct layout_reader *reader, struct hotspot_row row)
{
    const char *class = text_cell(reader, row, "TypeName"), *type = text_cell(reader, row, "TypeString");
    AUTO_FREE char *name = xasprintf("%s::%s", class, text_cell(reader, row, "FieldName"));
    type += text_begins_with(type, "const ") ? strlen("const ") : 0;
    uint64_t size = *type ? find(reader, type).at : 0;
    bool is_static = cell(reader, row, "IsStatic", sizeof(int32_t));
    add(reader, name,
        (struct hotspot_entry){cell(reader, row, is_static ? "Address" : "Offset", WORD_SIZE),
                               (uint32_t)MIN(size ?: WORD_SIZE, WORD_SIZE)});
    return *class;
}

static bool take_constant(struct layout_reader *reader, struct hotspot_row row)
{
    const char *name = text_cell(reader, row, "Name");
    add(reader, name, (struct hotspot_entry){cell(reader, row, "Value", sizeof(int32_t)), WORD_SIZE});
    return *name;
}

/* The caller frees the rows. */
static struct bytes copy_rows(const struct layout_reader *reader, uint64_t address, uint64_t count,
                              uint64_t size)
{
    const struct memory *memory = reader->vm->base.memory;
    size_t wanted = size <= MOST_ROW_SIZE ? MIN(count, MOST_ROWS) * size : 0;
    uint8_t *bytes = xmalloc(wanted + 1);
    return (struct bytes){bytes, memory->read(memory, address, bytes, wanted)};
}

static void read_table(struct layout_reader *reader, const char *table,
                       bool (*take)(struct layout_reader *reader, struct hotspot_row row))
{
    AUTO_FREE char *start = xasprintf("%ss", table), *stride = xasprintf("%sEntryArrayStride", table);
    uint64_t size = find(reader, stride).at, at = 0;
    struct bytes rows = copy_rows(reader, find(reader, start).at, MOST_ROWS / 4, size);
    while (at < rows.size && take(reader, (struct hotspot_row){table, bytes_slice(rows, at, size)}))
        at += size;
    free((void *)rows.data);
}

/* Only flags that are true or false are used. */
static void read_flags(struct layout_reader *reader)
{
    uint64_t size = find(reader, "JVMFlag").at, name_at = find(reader, "JVMFlag::_name").at,
             address_at = find(reader, "JVMFlag::_addr").at;
    struct bytes rows = copy_rows(reader, hotspot_read(reader->vm, 0, find(reader, "JVMFlag::flags")),
                                  hotspot_read(reader->vm, 0, find(reader, "JVMFlag::numFlags")), size);
    for (uint64_t at = 0; at < rows.size; at += size) {
        struct reader name = reader_of(rows, at + name_at), address = reader_of(rows, at + address_at);
        add(reader, text_at(reader, read_u64(&name)),
            (struct hotspot_entry){read_u64(&address), sizeof(bool)});
    }
    free((void *)rows.data);
}

bool hotspot_read_layout(struct hotspot *vm, const struct elf_file *file)
{
#define ALWAYS(name, ...) {offsetof(struct hotspot_layout, name), true, {__VA_ARGS__}},
#define MAYBE(name, ...) {offsetof(struct hotspot_layout, name), false, {__VA_ARGS__}},
    static const struct {
        size_t offset;
        bool is_needed;
        const char *names[2];
    } wanted[] = {HOTSPOT_ENTRIES(ALWAYS, MAYBE)};
    struct layout_reader reader = {vm, file, DICT_OF(struct named_entry, entry)};
    elf_file_each_symbol(file, SHT_DYNSYM, note_export, &reader);
    read_table(&reader, "Type", take_type);
    read_table(&reader, "Struct", take_field);
    read_table(&reader, "IntConstant", take_constant);
    read_table(&reader, "LongConstant", take_constant);
    read_flags(&reader);
    bool is_whole = true;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        struct hotspot_entry entry = find(&reader, wanted[i].names[0]);
        if (!entry.size && wanted[i].names[1])
            entry = find(&reader, wanted[i].names[1]);
        memcpy((char *)&vm->at + wanted[i].offset, &entry, sizeof entry);
        is_whole &= entry.size || !wanted[i].is_needed;
    }
    dict_deinit(&reader.entries);
    vm->version = (unsigned)GET(vm, 0, version);
    return is_whole && vm->at.point_size.at;
}
