#include "runtimes/jit/files.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/reader.h"

#define DUMP_MAGIC UINT32_C(0x4a695444)
#define V8_PADDING UINT32_C(0xdeadbeef)
#define SAME_FILE "\xff" /* in place of a name: that of the row before */

enum {
    MAP_CHUNK_SIZE = 256 << 10, /* and so the longest line */
    DUMP_CHUNK_SIZE = 4 << 20,  /* of a longer record, only the start is read */
    DUMP_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    RECORD_ALIGNMENT = 8,
    V8_LINE_SHIFT = 0x40, /* V8 adds the size of the ELF header that `perf inject` puts before the code */
    LINE_SLACK = 4096,    /* a row may start a little outside its code */
};

enum record_kind {
    RECORD_LOAD,
    RECORD_MOVE,
    RECORD_LINES,
};

struct jit_file jit_file_in(struct strings *pool)
{
    return (struct jit_file){.fd = -1, .code = jit_code_in(pool)};
}

void jit_file_deinit(struct jit_file *file)
{
    close_descriptor(&file->fd);
    jit_code_deinit(&file->code);
    VEC_FREE(&file->lines_record);
}

static size_t read_at(const struct jit_file *file, void *buffer, size_t size, uint64_t offset)
{
    ssize_t got = pread(file->fd, buffer, size, (off_t)offset);
    return got > 0 ? (size_t)got : 0;
}

/* "START SIZE label", in hexadecimal. */
static void add_map_line(struct jit_code *code, char *line)
{
    char *size, *label;
    struct jit_piece piece = {.start = strtoull(line, &size, 16)};
    piece.size = strtoull(size, &label, 16);
    if (size == line || label == size || *label != ' ')
        return;
    label += strspn(label, " ");
    label[strcspn(label, "\r")] = '\0';
    if (*label) {
        piece.function = jit_code_parse_label(code, label);
        jit_code_add(code, piece);
    }
}

bool jit_file_read_map(struct jit_file *file)
{
    AUTO_FREE char *chunk = xmalloc(MAP_CHUNK_SIZE);
    /* The JVM writes its whole map again each time that it is asked. */
    size_t last_size = read_at(file, chunk, file->offset - file->last_offset, file->last_offset);
    if (file->offset && XXH3_64bits(chunk, last_size) != file->last_hash) {
        jit_code_deinit(&file->code);
        file->offset = file->last_offset = 0;
    }
    size_t before = file->code.pieces.count;
    for (size_t size; (size = read_at(file, chunk, MAP_CHUNK_SIZE, file->offset));) {
        char *line = chunk;
        for (char *end; (end = memchr(line, '\n', size - (size_t)(line - chunk))); line = end + 1) {
            size_t length = (size_t)(end + 1 - line);
            file->last_offset = file->offset;
            file->last_hash = XXH3_64bits(line, length);
            file->offset += length;
            *end = '\0';
            add_map_line(&file->code, line);
        }
        if (line == chunk)
            break;
    }
    return file->code.pieces.count > before;
}

static int compare_spans(const void *first, const void *second)
{
    const struct code_span *a = first, *b = second;
    return COMPARE(a->address, b->address);
}

/* With `own_file`, a file name that is spelled out is passed over as that many bytes, and `own_file` is used.
 */
static bool read_rows(struct jit_file *file, struct reader *record, const struct jit_piece *piece,
                      const char *own_file)
{
    struct jit_code *code = &file->code;
    for (uint64_t count = read_u64(record); count && !record->failed; count--) {
        struct code_span span = {.address = read_u64(record) - (file->is_from_v8 ? V8_LINE_SHIFT : 0)};
        span.line = read_u32(record);
        read_u32(record); /* the column */
        if (span.address + LINE_SLACK - piece->start > piece->size + 2 * (uint64_t)LINE_SLACK)
            return false;
        const char *name = own_file;
        if (code->spans.count > piece->first_span && record->left >= sizeof SAME_FILE &&
            memcmp(record->next, SAME_FILE, sizeof SAME_FILE) == 0) {
            read_bytes(record, sizeof SAME_FILE);
            name = code->spans.items[code->spans.count - 1].file;
        } else if (own_file) {
            read_bytes(record, strlen(own_file));
            if (read_u8(record))
                return false;
        } else {
            name = read_string(record);
        }
        if (strncmp(name, "file:///", strlen("file:///")) == 0)
            name += strlen("file://");
        if (!*name)
            span.line = 0;
        span.file = strings_intern(code->pool, span.line ? name : "");
        VEC_PUSH(&code->spans, span);
    }
    return !record->failed && record->left < RECORD_ALIGNMENT;
}

static bool try_lines(struct jit_file *file, struct jit_piece *piece, const char *own_file)
{
    struct reader record = {.next = file->lines_record.items, .left = file->lines_record.count};
    piece->first_span = file->code.spans.count;
    if (read_u64(&record) != piece->start || !read_rows(file, &record, piece, own_file)) {
        file->code.spans.count = piece->first_span;
        return false;
    }
    piece->span_count = file->code.spans.count - piece->first_span;
    if (piece->span_count)
        qsort(file->code.spans.items + piece->first_span, piece->span_count, sizeof(struct code_span),
              compare_spans);
    return true;
}

static void add_lines(struct jit_file *file, struct jit_piece *piece)
{
    /* The V8 of node 18 and 20 writes as many bytes as the file's name has, but from the wrong place. */
    if (!(file->is_from_v8 && try_lines(file, piece, piece->function.function_file)))
        try_lines(file, piece, NULL);
    file->lines_record.count = 0;
    if (piece->span_count && !*piece->function.function_file) {
        piece->function.function_file = file->code.spans.items[piece->first_span].file;
        piece->function.function_line = file->code.spans.items[piece->first_span].line;
    }
}

static void load_code(struct jit_file *file, struct reader *record)
{
    const uint8_t *start = record->next;
    read_bytes(record, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and another address */
    struct jit_piece piece = {.start = read_u64(record)};
    piece.size = read_u64(record);
    read_u64(record); /* its number */
    const char *label = read_string(record);
    if (!*label)
        return;
    piece.function = jit_code_parse_label(&file->code, label);
    piece.bytes_offset = file->offset + RECORD_HEADER_SIZE + (uint64_t)(record->next - start);
    add_lines(file, &piece);
    jit_code_add(&file->code, piece);
}

/* Its lines are not moved with it. */
static void move_code(struct jit_code *code, struct reader *record)
{
    read_bytes(record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    const struct jit_piece *old = jit_code_find(code, read_u64(record));
    uint64_t start = read_u64(record);
    if (old && !record->failed)
        jit_code_add(code, (struct jit_piece){.start = start, .size = old->size, .function = old->function});
}

static void read_dump_header(struct jit_file *file)
{
    uint8_t bytes[DUMP_HEADER_SIZE];
    struct reader header = {.next = bytes, .left = read_at(file, bytes, sizeof bytes, 0)};
    uint32_t magic = read_u32(&header);
    read_u32(&header); /* the version */
    uint32_t size = read_u32(&header);
    read_u32(&header); /* the machine */
    file->is_from_v8 = read_u32(&header) == V8_PADDING;
    if (!header.failed && magic == DUMP_MAGIC && size >= DUMP_HEADER_SIZE)
        file->offset = size;
}

/* False if the chunk does not start with a whole record, or with as much of one as it can hold. */
static bool read_record(struct jit_file *file, struct reader *chunk)
{
    bool is_full = chunk->left == DUMP_CHUNK_SIZE;
    uint32_t kind = read_u32(chunk), size = read_u32(chunk);
    read_u64(chunk); /* the time */
    if (chunk->failed || size < RECORD_HEADER_SIZE || (size - RECORD_HEADER_SIZE > chunk->left && !is_full))
        return false;
    struct reader record = reader_of(read_bytes(chunk, MIN(size - RECORD_HEADER_SIZE, chunk->left)), 0);
    if (kind == RECORD_LOAD) {
        load_code(file, &record);
    } else if (kind == RECORD_MOVE) {
        move_code(&file->code, &record);
    } else if (kind == RECORD_LINES) {
        file->lines_record.count = 0;
        VEC_APPEND(&file->lines_record, record.next, record.left);
    }
    file->offset += size;
    return true;
}

bool jit_file_read_dump(struct jit_file *file)
{
    if (!file->offset)
        read_dump_header(file);
    size_t before = file->code.pieces.count;
    AUTO_FREE uint8_t *bytes = xmalloc(DUMP_CHUNK_SIZE);
    for (uint64_t start = 0; file->offset != start;) {
        start = file->offset;
        struct reader chunk = {.next = bytes, .left = read_at(file, bytes, DUMP_CHUNK_SIZE, start)};
        while (read_record(file, &chunk))
            continue;
    }
    return file->code.pieces.count > before;
}
