/* What an address in the code cache stands for: the size of its frame, and the methods that are inlined
 * there. */
#include <xxhash.h>

#include "arch/patterns.h"
#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"

enum {
    MOST_SITES = 1 << 17,
    MOST_INLINED = 1 << 20,
    MOST_HEAPS = 8,
    MOST_HOPS = 4096, /* through the map of segments, of up to 254 each */
    FREE_SEGMENT = 0xff,
    MOST_FRAME_WORDS = 1 << 16,
    MOST_SCOPE_BYTES = 15,
    NAME_SIZE = 16,
};

/* A map has a byte for each segment of a heap, which leads back towards the start of its block. */
static uint64_t find_blob(const struct hotspot *vm, uint64_t address)
{
    uint64_t heaps = GET(vm, 0, code_heaps);
    for (uint64_t i = 0; i < GET(vm, heaps, list_length) && i < MOST_HEAPS; i++) {
        uint64_t heap = memory_word(vm->base.memory, GET(vm, heaps, list_items) + i * WORD_SIZE);
        uint64_t start = GET(vm, heap + vm->at.heap_code.at, space_start);
        if (address < start || address >= GET(vm, heap + vm->at.heap_code.at, space_end))
            continue;
        uint64_t map = GET(vm, heap + vm->at.heap_segments.at, space_start),
                 shift = GET(vm, heap, heap_shift) % 32;
        uint64_t segment = (address - start) >> shift;
        uint8_t hop = FREE_SEGMENT;
        for (unsigned hops = 0; hops < MOST_HOPS && memory_read(vm->base.memory, map + segment, &hop, 1) &&
                                hop && hop != FREE_SEGMENT && hop <= segment;
             hops++)
            segment -= hop;
        uint64_t blob = start + (segment << shift) + vm->at.block_size.at;
        return !hop && address - blob < GET(vm, blob, blob_size) ? blob : 0;
    }
    return 0;
}

/* 0 for a block that has been freed. */
static uint64_t stamp_of(const struct hotspot *vm, uint64_t blob)
{
    uint64_t facts[] = {GET(vm, blob, blob_size), GET(vm, blob, compiled_id)};
    return GET(vm, blob - vm->at.block_size.at, block_is_used) ? XXH3_64bits(facts, sizeof facts) : 0;
}

/* Java 23 has offsets where earlier versions have pointers. */
static uint64_t address_in(const struct hotspot *vm, uint64_t blob, struct hotspot_entry entry,
                           uint64_t origin)
{
    return hotspot_read(vm, blob, entry) + (entry.size == WORD_SIZE ? 0 : origin);
}

struct compiled_method {
    uint64_t method, code;
    struct address_span points; /* by address: each leads to the scope of the innermost method there */
    uint64_t scopes, metadata;
};

static struct compiled_method read_compiled(const struct hotspot *vm, uint64_t blob)
{
    bool is_split = vm->at.compiled_constant_data.size;
    uint64_t tables = is_split ? GET(vm, blob, compiled_constant_data) : blob;
    uint64_t points = GET(vm, blob, compiled_points);
    return (struct compiled_method){
        GET(vm, blob, compiled_method),
        address_in(vm, blob, vm->at.blob_code, blob),
        {tables + points, (uint32_t)(GET(vm, blob, compiled_points_end) - points)},
        address_in(vm, blob, vm->at.compiled_scopes, tables),
        vm->at.compiled_metadata.size
            ? blob + (is_split ? GET(vm, blob, blob_data) : 0) + GET(vm, blob, compiled_metadata)
            : GET(vm, blob, blob_mutable_data) + GET(vm, blob, blob_relocation_size),
    };
}

/* The first at or after `offset`, or 0. */
static uint64_t find_point(const struct hotspot *vm, struct address_span points, uint64_t offset)
{
    uint64_t size = vm->at.point_size.at, low = 0, high = points.size / size;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if ((int32_t)GET(vm, points.start + middle * size, point_offset) < (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < points.size / size ? points.start + low * size : 0;
}

static bool add_frame(struct hotspot *vm, uint64_t address, int64_t index)
{
    const struct java_method *method = hotspot_method(vm, address);
    if (method && !method->is_hidden)
        VEC_PUSH(&vm->inlined, hotspot_frame(vm, method, index));
    return method && index <= (int64_t)method->code.size;
}

/* A scope has the offset of its caller's, the number of its method, and one more than its bytecode's index.
 */
static bool add_scopes(struct hotspot *vm, const struct compiled_method *compiled, uint64_t scope)
{
    const struct memory *memory = vm->base.memory;
    uint64_t method = 0;
    for (unsigned depth = 0; scope && depth < MAX_INLINE_DEPTH; depth++) {
        uint8_t bytes[MOST_SCOPE_BYTES];
        struct reader reader = {bytes, memory->read(memory, compiled->scopes + scope, bytes, sizeof bytes),
                                false};
        scope = hotspot_read_number(vm, &reader);
        method =
            memory_word(memory, compiled->metadata + (hotspot_read_number(vm, &reader) - 1UL) * WORD_SIZE);
        uint32_t index = hotspot_read_number(vm, &reader);
        if (reader.failed || !add_frame(vm, method, index ? index - 1 : 0))
            return false;
    }
    return !scope && method == compiled->method;
}

/* The compilers describe only the addresses at which the VM may stop a thread. Any other takes the next. */
static void describe_method(struct hotspot *vm, struct java_site *site, uint64_t address, bool is_return,
                            struct machine_code code)
{
    struct compiled_method compiled = read_compiled(vm, site->blob);
    if (is_return && (address == address_in(vm, site->blob, vm->at.compiled_deopt, site->blob) ||
                      address == address_in(vm, site->blob, vm->at.compiled_handle_deopt, site->blob))) {
        site->kind = SITE_DEOPTIMIZED;
        site->original_pc = (uint32_t)GET(vm, site->blob, compiled_original_pc);
        site->is_resumed = true;
        return;
    }
    uint32_t whole = site->extent.size;
    /* The stubs after its code pass its own calls on. */
    if (!is_return && address >= site->blob + GET(vm, site->blob, compiled_stubs))
        return;
    if (!is_return)
        site->extent = address > address_in(vm, site->blob, vm->at.compiled_entry, compiled.code)
                           ? generated_java_extent(code, address, whole)
                           : EXTENT_AT_ENTRY;
    uint64_t point = find_point(vm, compiled.points, address - compiled.code + !is_return);
    uint64_t scope =
        point && site->extent.size == whole && !site->extent.is_in_link ? GET(vm, point, point_scope) : 0;
    site->is_resumed |= scope && compiled.code + GET(vm, point, point_offset) == address;
    site->first = (uint32_t)vm->inlined.count;
    bool is_read = scope ? add_scopes(vm, &compiled, scope) : add_frame(vm, compiled.method, 0);
    site->kind = is_read ? SITE_METHOD : SITE_UNKNOWN;
    site->count = (uint32_t)vm->inlined.count - site->first;
}

static struct java_site read_site(struct hotspot *vm, uint64_t address, bool is_return)
{
    const struct memory *memory = vm->base.memory;
    struct java_site site = {.blob = find_blob(vm, address - is_return), .checked_ns = vm->now_ns};
    site.stamp = site.blob ? stamp_of(vm, site.blob) : 0;
    if (!site.stamp)
        return site;
    uint8_t bytes[GENERATED_BYTES_BEFORE + GENERATED_BYTES_AFTER];
    uint64_t start = address - GENERATED_BYTES_BEFORE, words = GET(vm, site.blob, blob_frame_words);
    struct machine_code code = {start, {bytes, memory->read(memory, start, bytes, sizeof bytes)}};
    char name[NAME_SIZE + 1] = "";
    memory->read(memory, GET(vm, site.blob, blob_name), name, NAME_SIZE);
    site.kind = text_begins_with(name, "upcall") ? SITE_UPCALL : SITE_STUB;
    site.extent = (struct frame_extent){words <= MOST_FRAME_WORDS ? (uint32_t)words * WORD_SIZE : 0,
                                        .has_kept_fp = true};
    site.is_resumed = is_return && code_call_before(code, address).kind;
    /* The methods without a frame only link a method handle. */
    if (site.extent.size && (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0))
        describe_method(vm, &site, address, is_return, code);
    return site;
}

struct java_site hotspot_site(struct hotspot *vm, uint64_t address, bool is_return)
{
    uint64_t key = address << 1 | is_return;
    struct java_site *known = dict_get(&vm->sites, &key);
    if (known && hotspot_trusts(vm, known->checked_ns, CODE_TRUST_NS))
        return *known;
    if (known && stamp_of(vm, known->blob) == known->stamp) {
        known->checked_ns = vm->now_ns;
        return *known;
    }
    struct java_site site =
        span_has(vm->code, address) ? read_site(vm, address, is_return) : (struct java_site){0};
    site.key = key;
    if (site.kind != SITE_UNKNOWN)
        *(struct java_site *)dict_put(&vm->sites, &key, NULL) = site;
    return site;
}

void hotspot_trim_sites(struct hotspot *vm)
{
    if (vm->sites.record_size && vm->sites.count < MOST_SITES && vm->inlined.count < MOST_INLINED)
        return;
    dict_deinit(&vm->sites);
    vm->sites = DICT_OF(struct java_site, blob);
    vm->inlined.count = 0;
}
