#include "runtimes/go/table.h"

#include <sys/param.h>

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)
#define NO_DETAIL UINT32_MAX

/* The 32-bit fields of a function's record. Behind them are the places of more tables of values, and then
 * those of its details. */
enum function_field {
    FIELD_NAME = 1,
    FIELD_SIZES = 4,
    FIELD_FILES,
    FIELD_LINES,
    FIELD_TABLE_COUNT,
    FIELD_UNIT,
    FIELD_FIRST_LINE, /* from Go 1.20 on */
    FIELD_COUNTS,
};

enum {
    TABLE_OF_INLINING = 2,
    DETAIL_OF_INLINING = 3,
    DETAIL_OF_WRAPPING = 7,
};

struct inlined_call {
    uint32_t name, caller_offset, first_line;
};

static uint32_t u32_at(struct bytes bytes, uint64_t index)
{
    struct reader reader = reader_of(bytes, index * sizeof(uint32_t));
    return read_u32(&reader);
}

static uint64_t u64_at(struct bytes bytes, uint64_t index)
{
    struct reader reader = reader_of(bytes, index * sizeof(uint64_t));
    return read_u64(&reader);
}

/* The index has two numbers for each function: where its code starts, and where its record does. */
bool go_function_number(const struct go_table *table, uint64_t number, struct go_function *function)
{
    if (number >= table->function_count)
        return false;
    struct bytes record = bytes_slice(table->functions, u32_at(table->functions, 2 * number + 1), UINT64_MAX);
    *function = (struct go_function){table->text_start + u32_at(table->functions, 2 * number),
                                     table->text_start + u32_at(table->functions, 2 * number + 2),
                                     string_at(table->names, u32_at(record, FIELD_NAME)), record};
    return true;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t low = 0, high = table->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(table->text_start + u32_at(table->functions, 2 * middle) <= address ? &low : &high) = middle;
    }
    return go_function_number(table, low, function) && address >= function->start && address < function->end;
}

/* A table of values is pairs of changes: to the value, in zigzag form, and to the address. */
struct value_cursor {
    const struct go_function *function;
    struct reader reader;
    uint64_t value, end; /* it holds up to there */
    uint8_t quantum;
};

static struct value_cursor values_at(const struct go_table *table, const struct go_function *function,
                                     uint32_t place)
{
    return (struct value_cursor){function, reader_of(table->values, place ?: UINT64_MAX), UINT64_MAX,
                                 function->start, table->quantum};
}

/* Only onwards. -1 past the table's end. */
static int64_t seek_value(struct value_cursor *cursor, uint64_t address)
{
    while (cursor->end <= address) {
        uint64_t change = read_uleb(&cursor->reader), length = read_uleb(&cursor->reader) * cursor->quantum;
        if ((!change && cursor->end != cursor->function->start) || !length ||
            length > cursor->function->end - cursor->end) {
            cursor->value = cursor->end = UINT64_MAX;
            break;
        }
        cursor->value += change & 1 ? ~(change >> 1) : change >> 1;
        cursor->end += length;
    }
    return (int64_t)cursor->value;
}

static int64_t value_at(const struct go_table *table, const struct go_function *function, uint32_t place,
                        uint64_t address)
{
    struct value_cursor cursor = values_at(table, function, place);
    return seek_value(&cursor, address);
}

int64_t go_frame_size(const struct go_table *table, const struct go_function *function, uint64_t address)
{
    return value_at(table, function, u32_at(function->record, FIELD_SIZES), address);
}

static uint64_t field_of_counts(const struct go_table *table)
{
    return FIELD_COUNTS - table->is_before_1_20;
}

static uint32_t place_of_table(const struct go_table *table, const struct go_function *function,
                               uint32_t which)
{
    return which < u32_at(function->record, FIELD_TABLE_COUNT)
               ? u32_at(function->record, field_of_counts(table) + 1 + which)
               : 0;
}

static struct bytes detail_of(const struct go_table *table, const struct go_function *function,
                              uint32_t which)
{
    uint64_t counts = field_of_counts(table);
    uint32_t place =
        which < u32_at(function->record, counts) >> 24
            ? u32_at(function->record, counts + 1 + u32_at(function->record, FIELD_TABLE_COUNT) + which)
            : NO_DETAIL;
    return place == NO_DETAIL ? (struct bytes){0} : bytes_slice(table->details, place, UINT64_MAX);
}

uint64_t go_wrapped(const struct go_table *table, const struct go_function *function)
{
    struct bytes wrapping = detail_of(table, function, DETAIL_OF_WRAPPING);
    return wrapping.size ? table->text_start + u32_at(wrapping, 0) : 0;
}

/* False if the code at that address is the function's own. */
static bool find_inlined_call(const struct go_table *table, const struct go_function *function,
                              uint64_t address, struct inlined_call *call)
{
    int64_t index = value_at(table, function, place_of_table(table, function, TABLE_OF_INLINING), address);
    struct bytes calls = detail_of(table, function, DETAIL_OF_INLINING);
    uint64_t at = (uint64_t)index * (table->is_before_1_20 ? 5 : 4);
    *call = table->is_before_1_20
                ? (struct inlined_call){u32_at(calls, at + 3), u32_at(calls, at + 4), 0}
                : (struct inlined_call){u32_at(calls, at + 1), u32_at(calls, at + 2), u32_at(calls, at + 3)};
    return index >= 0;
}

static struct location place_of(const struct go_table *table, const struct go_function *function,
                                int64_t file, int64_t line)
{
    uint64_t unit = u32_at(function->record, FIELD_UNIT);
    const char *path =
        file < 0 || line <= 0 ? "" : string_at(table->files, u32_at(table->units, unit + (uint64_t)file));
    return (struct location){function->name, path, path, *path ? (uint32_t)line : 0, 0};
}

static struct location place_at(const struct go_table *table, const struct go_function *function,
                                uint64_t address)
{
    return place_of(table, function,
                    value_at(table, function, u32_at(function->record, FIELD_FILES), address),
                    value_at(table, function, u32_at(function->record, FIELD_LINES), address));
}

void go_add_spans(const struct go_table *table, struct code *code)
{
    struct go_function function;
    if (!table->details.size || !go_function_at(table, code->address, &function))
        return;
    struct value_cursor files = values_at(table, &function, u32_at(function.record, FIELD_FILES)),
                        lines = values_at(table, &function, u32_at(function.record, FIELD_LINES));
    for (uint64_t at = code->address; at - code->address < code->bytes.count && at < function.end;
         at = MIN(files.end, lines.end)) {
        struct location place = place_of(table, &function, seek_value(&files, at), seek_value(&lines, at));
        VEC_PUSH(&code->spans, (struct code_span){at, place.file, place.line});
    }
}

size_t go_locate(const struct go_table *table, uint64_t address, struct location chain[MAX_INLINE_DEPTH])
{
    struct go_function function;
    if (!table->details.size || !go_function_at(table, address, &function))
        return 0;
    size_t count = 0;
    for (struct inlined_call call;
         count + 1 < MAX_INLINE_DEPTH && find_inlined_call(table, &function, address, &call);
         address = function.start + call.caller_offset) {
        chain[count] = place_at(table, &function, address);
        chain[count].function = string_at(table->names, call.name);
        chain[count++].function_line = call.first_line;
    }
    struct location entry = place_at(table, &function, function.start);
    chain[count] = place_at(table, &function, address);
    chain[count].function_file = entry.file;
    chain[count].function_line =
        table->is_before_1_20 ? entry.line : u32_at(function.record, FIELD_FIRST_LINE);
    return count + 1;
}

/* Whether the first few inlined calls have names, and lie within their functions. */
static bool has_sound_details(const struct go_table *table)
{
    enum {
        TRIED_FUNCTIONS = 256,
        TRIED_BYTES = 256,
        STRIDE = 16,
        ENOUGH_CALLS = 16,
    };
    struct go_function function;
    unsigned sound = 0;
    for (uint64_t i = 0;
         i < TRIED_FUNCTIONS && sound < ENOUGH_CALLS && go_function_number(table, i, &function); i++)
        for (uint64_t at = 0, size = function.end - function.start; at < MIN(size, TRIED_BYTES);
             at += STRIDE) {
            struct inlined_call call;
            if (!find_inlined_call(table, &function, function.start + at, &call))
                continue;
            if (!call.caller_offset || call.caller_offset >= size || !*string_at(table->names, call.name) ||
                (call.name && *string_at(table->names, call.name - 1)))
                return false;
            sound++;
        }
    return sound;
}

/* The linker's record begins with the addresses of the table and of its names. Its later words move from one
 * version to the next, so the one that leads to the details is known by what it leads to. */
static void read_module_record(struct go_table *table, const struct elf_file *file, const char *section,
                               const uint64_t mark[2])
{
    enum {
        WORD_OF_TEXT = 22,
        WORD_OF_TYPES = 37,
        TRIED_WORDS = 10
    };
    struct bytes data = elf_file_section(file, section).bytes;
    const uint8_t *found = data.size ? memmem(data.data, data.size, mark, 2 * sizeof *mark) : NULL;
    if (!found)
        return;
    struct bytes record = bytes_slice(data, (uint64_t)(found - data.data), UINT64_MAX);
    uint64_t types = table->is_before_1_20 ? WORD_OF_TYPES - 2 : WORD_OF_TYPES;
    table->text_start = u64_at(record, WORD_OF_TEXT);
    table->types_address = u64_at(record, types);
    table->types = elf_file_loaded(file, table->types_address);
    for (uint64_t word = types + 3; word < types + TRIED_WORDS; word++) {
        table->details = elf_file_loaded(file, u64_at(record, word));
        if (has_sound_details(table))
            return;
    }
    table->details = (struct bytes){0};
}

static struct bytes read_part(struct reader *header, struct bytes whole)
{
    return bytes_slice(whole, read_u64(header), UINT64_MAX);
}

/* `whole` is loaded at `address`. */
static struct go_table read_table(const struct elf_file *file, struct bytes whole, uint64_t address)
{
    struct reader header = reader_of(whole, 0);
    uint32_t magic = read_u32(&header);
    if (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20)
        return (struct go_table){0};
    uint8_t quantum = (uint8_t)(read_u32(&header) >> 16); /* the size of a pointer follows it */
    struct go_table table = {read_u64(&header), .is_before_1_20 = magic == MAGIC_GO_1_18, quantum};
    read_u64(&header); /* the number of files */
    table.text_start = read_u64(&header) ?: elf_file_section(file, ".text").header.sh_addr;
    table.names = read_part(&header, whole);
    table.units = read_part(&header, whole);
    table.files = read_part(&header, whole);
    table.values = read_part(&header, whole);
    table.functions = read_part(&header, whole);
    table.function_count = MIN(table.function_count, table.functions.size / (2 * sizeof(uint32_t)));

    const uint64_t mark[] = {address, address + whole.size - table.names.size};
    read_module_record(&table, file,
                       elf_file_section(file, ".go.module").handle ? ".go.module" : ".noptrdata", mark);
    return table;
}

/* The C linker merges the table's section into another if it makes a position-independent file. */
static struct go_table search_table(const struct elf_file *file)
{
    static const uint8_t rest_of_magic[] = {0xff, 0xff, 0xff, 0, 0};
    struct section section = elf_file_section(file, ".data.rel.ro");
    for (uint64_t at = 0; at + sizeof(uint64_t) <= section.bytes.size; at += sizeof(uint64_t)) {
        if (memcmp(section.bytes.data + at + 1, rest_of_magic, sizeof rest_of_magic) != 0 ||
            section.bytes.data[at + 7] != sizeof(uint64_t))
            continue;
        struct go_table table =
            read_table(file, bytes_slice(section.bytes, at, UINT64_MAX), section.header.sh_addr + at);
        if (table.function_count)
            return table.types_address ? table : (struct go_table){0};
    }
    return (struct go_table){0};
}

bool go_is_in(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo").handle;
}

struct go_table go_table_of(const struct elf_file *file)
{
    struct section section = elf_file_section(file, ".gopclntab");
    if (!section.bytes.size)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    if (section.bytes.size)
        return read_table(file, section.bytes, section.header.sh_addr);
    return go_is_in(file) ? search_table(file) : (struct go_table){0};
}
