#include "target/memory_cache.h"

#include <sys/param.h>
#include <sys/uio.h>

enum {
    CACHED_SIZE = 512,
    MOST_CACHED = 1024, /* which is IOV_MAX; further blocks are read each time */
    SLOT_COUNT = 4 * MOST_CACHED,
    OLDEST_AGE = 8,
};

struct memory_cache {
    struct memory memory;
    struct live_memory live;
    likely_blocks *blocks;
    uint64_t reading;
    struct cache_slot {
        uint64_t reading; /* in any other it is free */
        uint32_t index;
        bool is_fetched;
    } slots[SLOT_COUNT];
    uint8_t bytes[MOST_CACHED][CACHED_SIZE];
};

static struct cache_slot *slot_of(struct memory_cache *cache, uint64_t address)
{
    for (uint64_t at = address / CACHED_SIZE * 0x9e3779b1 >> 8;; at++) {
        struct cache_slot *slot = &cache->slots[at % SLOT_COUNT];
        if (slot->reading != cache->reading || cache->blocks->items[slot->index].address == address)
            return slot;
    }
}

/* NULL if it cannot be read, or there is no room. */
static const uint8_t *fetch_block(struct memory_cache *cache, uint64_t address)
{
    struct cache_slot *slot = slot_of(cache, address);
    if (slot->reading != cache->reading) {
        if (cache->blocks->count == MOST_CACHED)
            return NULL;
        *slot = (struct cache_slot){cache->reading, (uint32_t)cache->blocks->count, false};
        VEC_PUSH(cache->blocks, (struct likely_block){address, OLDEST_AGE});
    }
    uint8_t *bytes = cache->bytes[slot->index];
    slot->is_fetched = slot->is_fetched || memory_read(&cache->live.memory, address, bytes, CACHED_SIZE);
    cache->blocks->items[slot->index].age = slot->is_fetched ? 0 : OLDEST_AGE;
    return slot->is_fetched ? bytes : NULL;
}

static size_t read_cached(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct memory_cache *cache = (struct memory_cache *)memory;
    size_t done = 0;
    while (done < size) {
        uint64_t offset = (address + done) % CACHED_SIZE;
        const uint8_t *bytes = size > 2 * CACHED_SIZE ? NULL : fetch_block(cache, address + done - offset);
        if (!bytes)
            return done + cache->live.memory.read(&cache->live.memory, address + done, (char *)buffer + done,
                                                  size - done);
        size_t count = MIN(size - done, CACHED_SIZE - offset);
        memcpy((char *)buffer + done, bytes + offset, count);
        done += count;
    }
    return done;
}

struct memory_cache *memory_cache_create(void)
{
    struct memory_cache *cache = xcalloc(1, sizeof *cache);
    cache->memory.read = read_cached;
    return cache;
}

const struct memory *memory_cache_begin(struct memory_cache *cache, pid_t tid, likely_blocks *likely)
{
    struct iovec there[MOST_CACHED];
    size_t count = 0;
    VEC_EACH (block, likely)
        if (++block->age <= OLDEST_AGE) {
            there[count] = (struct iovec){(void *)block->address, CACHED_SIZE};
            likely->items[count++] = *block;
        }
    likely->count = count;
    size_t got =
        count ? memory_gather(tid, (struct iovec){cache->bytes, count * CACHED_SIZE}, there, count) : 0;
    cache->live = live_memory_of(tid);
    cache->blocks = likely;
    cache->reading++;
    for (uint32_t i = 0; i < count; i++)
        *slot_of(cache, likely->items[i].address) =
            (struct cache_slot){cache->reading, i, got >= (size_t)(i + 1) * CACHED_SIZE};
    return &cache->memory;
}

void memory_cache_renew(struct memory_cache *cache)
{
    memory_cache_begin(cache, cache->live.tid, cache->blocks);
}
