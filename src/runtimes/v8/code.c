/* What an address in V8's bytecode or compiled code stands for. */
#include <sys/param.h>
#include <xxhash.h>

#include "runtimes/v8/v8.h"

/* A search for the start of some code is dear, so one that has found none is not repeated at once. */
#define SEARCH_REST_NS (20 * NS_PER_MS)

enum {
    MOST_SITES = 1 << 17,
    MOST_INLINED = 1 << 20,
    MOST_CODE_BYTES = 4 << 20,
    STREAM_ALIGNMENT = 16,
    MOST_HEADER_BYTES = 128,
    STREAM_CODE = 8,
    CODE_START = 40,
    KIND_MASK = 15,
    REGEXP_KIND = 3,
    INLINING_SIZE = 16,
    OPERAND_WIDTHS = 3,
    NO_OFFSET = -2, /* -1 is a function's entry */
};

struct bytecode_owner {
    uint64_t bytecode, function;
};

/* A position in the source, and the inlined call that it is in. Each is -1 if there is none. */
struct v8_position {
    int64_t offset, inlining;
};

static struct v8_position unpack(uint64_t bits)
{
    enum {
        OFFSET_BITS = 30,
        INLINING_BITS = 16
    };
    return (struct v8_position){bits & 1 ? -1 : (int64_t)(bits >> 1 & ((1 << OFFSET_BITS) - 1)) - 1,
                                (int64_t)(bits >> (1 + OFFSET_BITS) & ((1 << INLINING_BITS) - 1)) - 1};
}

static uint64_t read_zigzag(struct reader *reader)
{
    uint64_t bits = read_uleb(reader);
    return bits >> 1 ^ -(bits & 1);
}

/* An entry has the differences of the offset and of the position. The first is negated in an expression. */
static struct v8_position find_position(struct v8 *v8, uint64_t table, int64_t offset)
{
    struct reader reader = v8_read_table(v8, table);
    uint64_t at = (uint64_t)-1, bits = 0;
    while (reader.left) {
        uint64_t step = read_zigzag(&reader);
        at += (int64_t)step < 0 ? ~step : step;
        if ((int64_t)at > offset)
            break;
        bits += read_zigzag(&reader);
    }
    return unpack(bits);
}

static bool add_frame(struct v8 *v8, uint64_t function, int64_t position)
{
    struct script_frame frame = v8_frame(v8, function, position);
    VEC_PUSH(&v8->inlined, frame);
    return frame.place;
}

/* Bytecode does not lead to its function. A closure does, and what one has shown is kept. */
static uint64_t owner_of(struct v8 *v8, uint64_t bytecode, uint64_t closure)
{
    const struct bytecode_owner *known = dict_get(&v8->owners, &bytecode);
    if (known && v8_bytecode_of(v8, known->function) == bytecode)
        return known->function;
    uint64_t function = v8_function_of(v8, closure);
    if (!function || !bytecode || v8_bytecode_of(v8, function) != bytecode)
        return 0;
    return ((struct bytecode_owner *)dict_put(&v8->owners, &bytecode, NULL))->function = function;
}

static bool add_bytecode(struct v8 *v8, uint64_t function, uint64_t bytecode, int64_t offset)
{
    uint64_t positions = v8_field(v8, bytecode, v8->at.bytecode_positions);
    return function && !v8_is_moving(v8, positions) &&
           add_frame(v8, function, find_position(v8, positions, offset).offset);
}

static bool add_interpreted(struct v8 *v8, struct v8_site *site, uint64_t bytecode, int64_t offset,
                            uint64_t closure)
{
    site->function = owner_of(v8, bytecode, closure);
    return add_bytecode(v8, site->function, bytecode, offset);
}

/* The table has the size of the code for the prologue, and then of that for each bytecode. */
static int64_t find_bytecode(struct v8 *v8, uint64_t code, uint64_t bytecode, uint64_t offset)
{
    const struct memory *memory = v8->base.memory;
    struct reader sizes = v8_read_table(v8, v8_field(v8, code, v8->at.code_positions));
    size_t length = MIN(v8_length(v8, bytecode), V8_MOST_TABLE_BYTES),
           kinds = v8->bytecode_sizes.count / OPERAND_WIDTHS;
    VEC_RESERVE(&v8->bytecode, length + 1);
    const uint8_t *bytes = v8->bytecode.items;
    length = memory->read(memory, bytecode - 1 + v8->at.bytecode_start, v8->bytecode.items, length);
    uint64_t end = read_uleb(&sizes);
    if (offset < end)
        return -1;
    for (size_t at = 0; at + 1 <= length && sizes.left;) {
        end += read_uleb(&sizes);
        if (offset < end)
            return (int64_t)at;
        /* The first two are prefixes that widen the operands. */
        size_t width = bytes[at] < OPERAND_WIDTHS - 1 ? bytes[at++] + 1U : 0;
        if (at == length || bytes[at] >= kinds)
            break;
        at += MAX(v8->bytecode_sizes.items[width * kinds + bytes[at]], 1U);
    }
    return NO_OFFSET;
}

/* An inlined call has the position of the call, and the number of its function among the literals. */
static bool add_by_position(struct v8 *v8, const struct v8_site *site, uint64_t data,
                            struct v8_position position)
{
    uint64_t inlinings = v8_item(v8, data, v8->at.data_inlinings);
    for (unsigned depth = 0; position.inlining >= 0; depth++) {
        uint64_t at = (uint64_t)position.inlining * INLINING_SIZE;
        if (depth == MAX_INLINE_DEPTH || at >= v8_length(v8, inlinings))
            return false;
        int32_t literal = (int32_t)v8_field(v8, inlinings, V8_ARRAY_ITEMS + at + WORD_SIZE);
        if (!add_frame(v8,
                       literal < 0 ? site->function
                                   : v8_item(v8, v8_item(v8, data, v8->at.data_literals), (uint64_t)literal),
                       position.offset))
            return false;
        position = unpack(v8_field(v8, inlinings, V8_ARRAY_ITEMS + at));
    }
    return add_frame(v8, site->function, position.offset);
}

static bool add_optimized(struct v8 *v8, struct v8_site *site, uint64_t code, struct address_span span,
                          struct machine_code around, uint64_t address, bool is_return)
{
    uint64_t data = v8_field(v8, code, v8->at.code_data),
             positions = v8_field(v8, code, v8->at.code_positions);
    struct v8_position position = {V8_NO_POSITION, -1};
    site->function = v8_item(v8, data, v8->at.data_shared);
    if (v8->at.has_bare_maglev && !v8_length(v8, positions) && !site->extent.size &&
        !site->extent.is_in_link) {
        struct v8_maglev_frame frames[MAX_INLINE_DEPTH];
        size_t count = v8_maglev_frames(v8, data, span, address - span.start, is_return, frames);
        bool is_read = count && frames[0].function == site->function;
        for (size_t i = count; is_read && i-- > 0;)
            is_read = add_bytecode(v8, frames[i].function, v8_bytecode_of(v8, frames[i].function),
                                   frames[i].offset);
        if (count)
            return is_read;
    } else if (!generated_script_is_abandoned(around, address)) {
        position = find_position(v8, positions, (int64_t)(address - is_return - span.start));
    }
    if (position.offset == V8_NO_POSITION && !is_return)
        position.offset = V8_START_POSITION;
    return add_by_position(v8, site, data, position);
}

/* The pointer in a closure is not to the code that runs after a replacement on the stack. But instructions
 * follow the header of an object, which begins with a known map. */
static uint64_t find_holder(const struct v8 *v8, uint64_t address)
{
    uint64_t words[512]; /* which lie in one page */
    for (uint64_t end = roundup(address, (uint64_t)WORD_SIZE); address - end + WORD_SIZE < MOST_CODE_BYTES;) {
        uint64_t start = (end - 1) / sizeof words * sizeof words;
        if (!memory_read(v8->base.memory, start, words, end - start))
            break;
        for (size_t i = (end - start) / WORD_SIZE; i-- > 0;)
            if (i % (STREAM_ALIGNMENT / WORD_SIZE) == 0 && v8_is_object(words[i]) &&
                v8_as(v8, start + i * WORD_SIZE + 1, v8->is.stream_type ?: v8->is.code_type))
                return start + i * WORD_SIZE + 1;
        end = start;
    }
    return 0;
}

/* Before node 20 the code is that object itself. */
static uint64_t code_of(const struct v8 *v8, uint64_t holder)
{
    return v8->is.stream_type ? v8_field(v8, holder, STREAM_CODE) : holder;
}

/* A header's first words lead to its tables. Those of another object there would differ. A function that has
 * moved leaves no map behind, and the next one there has another number. */
static uint64_t stamp_of(const struct v8 *v8, const struct v8_site *site)
{
    uint64_t words[5];
    uint64_t seed =
        v8_field(v8, site->function, 0) ^ (uint32_t)v8_field(v8, site->function, v8->at.shared_number);
    return site->holder && memory_read(v8->base.memory, site->holder - 1, words, sizeof words)
               ? XXH3_64bits_withSeed(words, sizeof words, seed)
               : 0;
}

static bool describe_code(struct v8 *v8, struct v8_site *site, uint64_t address, bool is_return,
                          uint64_t closure)
{
    const struct memory *memory = v8->base.memory;
    uint64_t code = v8_as(v8, code_of(v8, site->holder), v8->is.code_type);
    uint64_t start = v8->is.stream_type ? v8_field(v8, code, CODE_START) : code - 1 + v8->is.code_header_size;
    uint64_t offset = address - is_return - start, kind = v8_field(v8, code, v8->at.code_flags) & KIND_MASK;
    struct address_span span = {start, (uint32_t)v8_field(v8, code, v8->at.code_size)};
    if (!code || start - site->holder > MOST_HEADER_BYTES || offset >= span.size) {
        site->holder = 0;
        return false;
    }
    uint8_t bytes[GENERATED_SCRIPT_BYTES + GENERATED_BYTES_AFTER];
    uint64_t from = offset < GENERATED_SCRIPT_BYTES ? start : address - GENERATED_SCRIPT_BYTES;
    struct machine_code around = {from, {bytes, memory->read(memory, from, bytes, sizeof bytes)}};
    if (!is_return && kind != v8->is.baseline_kind)
        site->extent = generated_script_extent(around, address, from == start);
    site->kind = V8_UNNAMED;
    if (kind >= v8->is.baseline_kind && v8_is_moving(v8, v8_field(v8, code, v8->at.code_positions)))
        return false;
    if (kind > v8->is.baseline_kind)
        return add_optimized(v8, site, code, span, around, address, is_return);
    if (kind == v8->is.baseline_kind) {
        uint64_t bytecode = v8_as(v8, v8_field(v8, code, v8->at.code_data), v8->is.bytecode_type);
        int64_t at = bytecode ? find_bytecode(v8, code, bytecode, offset) : -1;
        if (at >= 0 || at == NO_OFFSET || is_return)
            return add_interpreted(v8, site, bytecode, at, closure);
    }
    if (kind == REGEXP_KIND) {
        VEC_PUSH(&v8->inlined,
                 (struct script_frame){
                     module_add_place(v8->base.scripts, &(struct location){"[regexp]", "", "", 0, 0}), 0, 0});
        return true;
    }
    site->kind = V8_STUB; /* as is a prologue that leaves the making of its frame to a built-in */
    return false;
}

static const struct v8_site *find_known(struct v8 *v8, uint64_t key)
{
    struct v8_site *known = dict_get(&v8->sites, &key);
    if (!known || v8->now_ns - known->checked_ns < (known->holder ? v8->trust_ns : SEARCH_REST_NS))
        return known;
    known->checked_ns = v8->now_ns;
    return known->holder && stamp_of(v8, known) == known->stamp ? known : NULL;
}

static struct v8_site begin_site(const struct v8 *v8, uint64_t key, uint64_t holder)
{
    return (struct v8_site){key, holder, .checked_ns = v8->now_ns, .first = (uint32_t)v8->inlined.count};
}

/* One that could not be named is tried again with the next frame, whose closure may not have moved. */
static struct v8_site keep_site(struct v8 *v8, struct v8_site site, bool is_named)
{
    v8->inlined.count = is_named ? v8->inlined.count : site.first;
    site.count = (uint32_t)v8->inlined.count - site.first;
    site.kind = is_named ? V8_NAMED : site.kind;
    site.stamp = stamp_of(v8, &site);
    struct v8_site *kept = dict_put(&v8->sites, &site.key, NULL);
    *kept = site.kind == V8_UNNAMED ? (struct v8_site){.key = site.key} : site;
    return site;
}

struct v8_site v8_code_site(struct v8 *v8, uint64_t address, bool is_return, uint64_t closure)
{
    const struct v8_site *known = find_known(v8, address << 1 | is_return);
    if (known)
        return *known;
    struct v8_site site = begin_site(v8, address << 1 | is_return, find_holder(v8, address - is_return));
    bool is_named = site.holder && describe_code(v8, &site, address, is_return, closure);
    return keep_site(v8, site, is_named);
}

struct v8_site v8_bytecode_site(struct v8 *v8, uint64_t bytecode, uint64_t offset, uint64_t closure)
{
    uint64_t key = (bytecode + offset) << 1;
    const struct v8_site *known = find_known(v8, key);
    if (known && known->holder == bytecode)
        return *known;
    struct v8_site site = begin_site(v8, key, bytecode);
    int64_t index = (int64_t)offset + 1 - v8->at.bytecode_start;
    site.kind = V8_UNNAMED;
    bool is_named = index >= -1 && index < (int64_t)v8_length(v8, bytecode) &&
                    add_interpreted(v8, &site, bytecode, index, closure);
    return keep_site(v8, site, is_named);
}

void v8_trim_sites(struct v8 *v8)
{
    if (v8->sites.record_size && v8->sites.count < MOST_SITES && v8->inlined.count < MOST_INLINED)
        return;
    dict_deinit(&v8->sites);
    dict_deinit(&v8->owners);
    v8->sites = DICT_OF(struct v8_site, holder);
    v8->owners = DICT_OF(struct bytecode_owner, function);
    v8->inlined.count = 0;
}
