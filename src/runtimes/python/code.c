/* Code objects: the function, file and line of a frame, and the names of its variables. */
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"
#include "runtimes/python/python.h"
#include "target/proc.h"

enum {
    CODE_UNIT = 2,
    MOST_TABLE_BYTES = 16 << 20,
    MOST_CACHED_CODES = 1 << 16,
    MOST_LOCALS = 4096,
    SETTLING_READS = 8,
};

/* Code that is freed leaves its address to the next, and often those of its parts too. So a code is known by
 * those addresses only once it has been read the same several times; one that exec() has made never is. */
struct known_code {
    uint64_t address;
    struct code_parts {
        uint64_t name, file, lines, first_line;
    } parts;
    uint64_t hash; /* of what the parts hold */
    unsigned same_reads;
};

struct known_place {
    uint64_t hash;
    int64_t offset;
    uint64_t place;
};

struct code_text {
    char name[PATH_MAX], file[PATH_MAX];
    VEC(uint8_t) table;
};

static bool read_text(struct python *python, const struct code_parts *parts, struct code_text *text)
{
    uint64_t size = python_member(python, parts->lines, 0);
    if (size > MOST_TABLE_BYTES || python_string(python, parts->name, text->name, PATH_MAX, NULL) < 0 ||
        python_string(python, parts->file, text->file, PATH_MAX, NULL) < 0)
        return false;
    VEC_RESIZE(&text->table, size);
    return !size || memory_read(python->base.memory, parts->lines + (uint64_t)python->at.bytes_data,
                                text->table.items, size);
}

/* Before 3.11: pairs of a step in bytes and one in lines. Before 3.10 the line follows its bytes. */
static int64_t line_in_pairs(struct bytes table, int64_t offset, bool line_leads)
{
    int64_t line = 0, end = 0;
    for (size_t i = 0; i + 1 < table.size; i += 2) {
        int8_t step = (int8_t)table.data[i + 1];
        end += table.data[i];
        if (line_leads ? step != INT8_MIN : end <= offset)
            line += step;
        if (end > offset)
            break;
    }
    return line;
}

static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. An instruction without a line gets the one before. */
static int64_t line_in_entries(struct bytes table, int64_t offset)
{
    enum {
        SAME_LINE = 10,
        NO_COLUMNS = 13,
        NO_LINE = 15
    };
    int64_t line = 0, end = 0;
    for (size_t i = 0; i < table.size && end <= offset; i++) {
        int form = table.data[i] >> 3 & 15;
        if (!(table.data[i] & 0x80))
            continue;
        end += (int64_t)((table.data[i] & 7) + 1) * CODE_UNIT;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form < NO_COLUMNS ? form - SAME_LINE
                                      : signed_varint(table.data + i + 1, table.data + table.size);
    }
    return line;
}

/* Before 3.9 a script is known by the path that was typed. The file system is asked once for each such path.
 */
static const char *whole_path(struct python *python, const char *file)
{
    struct script_path {
        uint64_t hash;
        const char *whole;
    };
    if (strchr("/<", *file) || !python->base.pid)
        return file;
    if (!python->paths.record_size)
        python->paths = DICT_OF(struct script_path, whole);
    struct script_path *known = dict_put(&python->paths, &(uint64_t){text_hash(file, 0)}, NULL);
    if (known->whole)
        return known->whole;
    char folder[PATH_MAX];
    proc_read_link(folder, "%d/cwd", python->base.pid);
    AUTO_FREE char *through_proc = xasprintf("/proc/%d/cwd/%s", python->base.pid, file);
    AUTO_FREE char *whole = xasprintf("%s/%s", strcmp(folder, "/") == 0 ? "" : folder,
                                      file + (strncmp(file, "./", 2) == 0 ? 2 : 0));
    return known->whole =
               module_set_keep(python->base.modules, access(through_proc, F_OK) == 0 ? whole : file);
}

static uint64_t add_place(struct python *python, const struct known_code *code, const struct code_text *text,
                          int64_t offset)
{
    const struct bytes table = {text->table.items, text->table.count};
    int64_t first_line = (int64_t)code->parts.first_line;
    int64_t line = first_line + (offset < 0           ? 0
                                 : python->minor < 11 ? line_in_pairs(table, offset, python->minor == 10)
                                                      : line_in_entries(table, offset));
    const char *file = whole_path(python, text->file);
    return module_add_place(python->base.scripts, &(struct location){text->name, file, file,
                                                                     (uint32_t)(line > 0 ? line : first_line),
                                                                     (uint32_t)first_line});
}

static uint64_t read_place(struct python *python, struct known_code *code, int64_t offset)
{
    struct code_text text;
    uint64_t place = 0;
    text.table = (__typeof__(text.table)){0};
    if (read_text(python, &code->parts, &text)) {
        uint64_t hash =
            XXH3_64bits_withSeed(text.table.items, text.table.count,
                                 text_hash(text.name, text_hash(text.file, code->parts.first_line)));
        bool is_made = *text.file == '<' && strncmp(text.file, "<frozen ", strlen("<frozen ")) != 0;
        code->same_reads = hash == code->hash && !is_made ? code->same_reads + 1 : 0;
        code->hash = hash;
        struct known_place *added = dict_put(&python->places, &(struct known_place){hash, offset, 0}, NULL);
        place = added->place = added->place ?: add_place(python, code, &text, offset);
    }
    VEC_FREE(&text.table);
    return place;
}

uint64_t python_code_of(struct python *python, uint64_t frame)
{
    uint64_t code = python_slot(python, frame + (uint64_t)python->at.frame_code);
    return python_is(python, code, "code") ? code : 0;
}

/* In bytes; below 0 before the first instruction. */
static int64_t offset_in(struct python *python, uint64_t frame, uint64_t code)
{
    if (python->minor < 11)
        return (int64_t)INT(python, frame, frame_instruction) * (python->minor == 10 ? CODE_UNIT : 1);
    /* A free-threaded Python runs a copy of the bytecode for each thread. */
    uint32_t copy = python->at.frame_copy ? (uint32_t)INT(python, frame, frame_copy) : 0;
    uint64_t start =
        copy ? python_read(python, WORD(python, code, code_copies) + (copy + 1UL) * sizeof code, sizeof code)
             : code + (uint64_t)python->at.code_bytecode;
    return (int64_t)(WORD(python, frame, frame_instruction) - start);
}

static struct code_parts parts_of(struct python *python, uint64_t code)
{
    return (struct code_parts){WORD(python, code, code_name), WORD(python, code, code_file),
                               WORD(python, code, code_lines), (uint32_t)INT(python, code, code_first_line)};
}

/* 0 unless the code has settled, and has been met at this instruction. */
static uint64_t recall_place(const struct python *python, const struct known_code *code, int64_t offset)
{
    const struct known_place *known =
        code && code->same_reads >= SETTLING_READS
            ? dict_get(&python->places, &(struct known_place){code->hash, offset, 0})
            : NULL;
    return known ? known->place : 0;
}

bool python_confirm_codes(struct python *python)
{
    bool holds = true;
    VEC_EACH (address, &python->trusted_codes) {
        struct known_code *code = dict_get(&python->codes, address);
        const struct code_parts parts = parts_of(python, *address);
        if (code && memcmp(&code->parts, &parts, sizeof parts) != 0) {
            code->same_reads = 0;
            holds = false;
        }
    }
    return holds;
}

enum place_result python_place(struct python *python, uint64_t frame, uint64_t *place)
{
    uint64_t address = python_slot(python, frame + (uint64_t)python->at.frame_code);
    int64_t offset = offset_in(python, frame, address);
    *place = python->is_hasty ? recall_place(python, dict_get(&python->codes, &address), offset) : 0;
    if (*place) {
        VEC_PUSH(&python->trusted_codes, address);
        return PLACE_FOUND;
    }
    if (!python_is(python, address, "code") ||
        (python->minor >= 11 &&
         (offset < -CODE_UNIT || offset / CODE_UNIT > (int64_t)python_member(python, address, 0))))
        return PLACE_OF_NO_FRAME;
    const struct code_parts parts = parts_of(python, address);
    if (python->minor >= 13 && parts.name == parts.file && !parts.first_line)
        return PLACE_OF_SHIM;
    if (!python->codes.record_size ||
        MAX(python->codes.count, python->places.count / 4) >= MOST_CACHED_CODES) {
        dict_deinit(&python->codes);
        dict_deinit(&python->places);
        dict_deinit(&python->paths);
        python->codes = DICT_OF(struct known_code, parts);
        python->places = DICT_OF(struct known_place, place);
    }
    struct known_code *code = dict_put(&python->codes, &address, NULL);
    if (memcmp(&code->parts, &parts, sizeof parts) != 0)
        *code = (struct known_code){.address = address, .parts = parts};
    *place = recall_place(python, code, offset) ?: read_place(python, code, offset);
    return *place ? PLACE_FOUND : PLACE_OF_NO_FRAME;
}

static void add_locals(struct python *python, uint64_t frame, uint64_t names, python_items *items)
{
    uint64_t count = MIN(python_member(python, names, 0), MOST_LOCALS);
    for (uint64_t i = 0; i < count; i++)
        VEC_PUSH(items, (struct python_item){WORD(python, names + i * sizeof names, tuple_items),
                                             python_slot(python, frame + (uint64_t)python->at.frame_locals +
                                                                     items->count * sizeof frame),
                                             0});
}

void python_locals(struct python *python, uint64_t frame, python_items *items)
{
    uint64_t code = python_code_of(python, frame);
    if (code)
        add_locals(python, frame, WORD(python, code, code_locals), items);
    if (code && python->minor < 11) {
        add_locals(python, frame, WORD(python, code, code_cells), items);
        add_locals(python, frame, WORD(python, code, code_frees), items);
    }
}

uint64_t python_count_locals(struct python *python, uint64_t frame)
{
    uint64_t code = python_code_of(python, frame),
             count = python_member(python, WORD(python, code, code_locals), 0);
    if (python->minor < 11)
        count += python_member(python, WORD(python, code, code_cells), 0) +
                 python_member(python, WORD(python, code, code_frees), 0);
    return count;
}
