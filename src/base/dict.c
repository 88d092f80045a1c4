#include "base/dict.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"

enum {
    FIRST_SLOT_COUNT = 16
};

/* A slot has its record's number plus one. The bits that this leaves free have those of the key's hash, so
 * that the records of other keys need not be read. */
static uint32_t number_in(const struct dict *dict, uint32_t slot)
{
    return (slot & (dict->slot_count - 1)) - 1;
}

/* The slot that holds the key, or the empty one where it belongs. `tag` gets the bits of its hash. */
static uint32_t *slot_of(const struct dict *dict, const void *key, uint32_t *tag)
{
    uint32_t mask = dict->slot_count - 1, hash = (uint32_t)XXH3_64bits(key, dict->key_size), at = hash & mask;
    *tag = hash & ~mask;
    while (dict->slots[at] &&
           ((dict->slots[at] & ~mask) != *tag ||
            memcmp(dict_at(dict, number_in(dict, dict->slots[at])), key, dict->key_size) != 0))
        at = (at + 1) & mask;
    return &dict->slots[at];
}

/* There is room for half as many records as there are slots. */
static void grow(struct dict *dict)
{
    dict->slot_count = dict->slot_count ? dict->slot_count * 2 : FIRST_SLOT_COUNT;
    dict->records = xrealloc(dict->records, dict->slot_count / 2 * dict->record_size);
    free(dict->slots);
    dict->slots = xcalloc(dict->slot_count, sizeof *dict->slots);
    for (uint32_t number = 0; number < dict->count; number++) {
        uint32_t tag, *slot = slot_of(dict, dict_at(dict, number), &tag);
        *slot = tag | (number + 1);
    }
}

void dict_deinit(struct dict *dict)
{
    free(dict->records);
    free(dict->slots);
    *dict = (struct dict){.key_size = dict->key_size, .record_size = dict->record_size};
}

uint32_t dict_find(const struct dict *dict, const void *key)
{
    uint32_t tag;
    return dict->count ? number_in(dict, *slot_of(dict, key, &tag)) : DICT_NONE;
}

uint32_t dict_intern(struct dict *dict, const void *key, bool *added)
{
    if (!dict->slot_count)
        grow(dict);
    uint32_t tag, *slot = slot_of(dict, key, &tag);
    if (added)
        *added = !*slot;
    if (*slot)
        return number_in(dict, *slot);
    if (dict->count == dict->slot_count / 2) {
        grow(dict);
        slot = slot_of(dict, key, &tag);
    }
    char *record = dict_at(dict, dict->count);
    memcpy(record, key, dict->key_size);
    memset(record + dict->key_size, 0, dict->record_size - dict->key_size);
    *slot = tag | ++dict->count;
    return dict->count - 1;
}
