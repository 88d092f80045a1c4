#include "base/strings.h"

#include <sys/param.h>
#include <xxhash.h>

enum {
    BLOCK_SIZE = 16384
};

/* At 128 bits, equal hashes are equal strings. */
struct interned {
    XXH128_hash_t hash;
    const char *text;
};

void strings_deinit(struct strings *strings)
{
    VEC_EACH (block, &strings->blocks)
        free(*block);
    VEC_FREE(&strings->blocks);
    dict_deinit(&strings->by_hash);
    *strings = (struct strings){0};
}

static const char *keep(struct strings *strings, const char *text, size_t length)
{
    if (length >= strings->free_size) {
        strings->free_size = MAX(length + 1, BLOCK_SIZE);
        strings->free_space = xmalloc(strings->free_size);
        VEC_PUSH(&strings->blocks, strings->free_space);
    }
    char *copy = memcpy(strings->free_space, text, length);
    copy[length] = '\0';
    strings->free_space += length + 1;
    strings->free_size -= length + 1;
    return copy;
}

const char *strings_intern_bytes(struct strings *strings, const char *text, size_t length)
{
    if (!strings->by_hash.record_size)
        strings->by_hash = DICT_OF(struct interned, text);
    XXH128_hash_t hash = XXH3_128bits(text, length);
    struct interned *entry = dict_put(&strings->by_hash, &hash, NULL);
    if (!entry->text)
        entry->text = keep(strings, text, length);
    return entry->text;
}

const char *strings_intern(struct strings *strings, const char *text)
{
    return strings_intern_bytes(strings, text ? text : "", text ? strlen(text) : 0);
}

const char *strings_format(struct strings *strings, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    return strings_intern(strings, text);
}
