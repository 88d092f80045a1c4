/* A hash table of records of one size that begin with their key. Records are numbered from 0 in the
 * order of their arrival and are never removed, so it interns as well as maps. Keys are compared as
 * bytes: they must have no padding. A record's address holds until the next one is added. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DICT_NONE UINT32_MAX

struct dict {
    size_t key_size, record_size;
    uint32_t count;
    char *records;
    uint32_t *slots; /* 0 where empty */
    uint32_t slot_count;
};

/* An empty dict of `type`, whose key is all that comes before `first_value`. */
#define DICT_OF(type, first_value) \
    ((struct dict){.key_size = offsetof(type, first_value), .record_size = sizeof(type)})

/* An empty dict whose records are all key. */
#define DICT_OF_KEYS(type) ((struct dict){.key_size = sizeof(type), .record_size = sizeof(type)})

/* Frees the records. The dict is empty afterwards, and may be used again. */
void dict_deinit(struct dict *dict);

/* The number of the record with this key, or DICT_NONE. */
uint32_t dict_find(const struct dict *dict, const void *key);

/* The same, but adds a record that is zero after its key where there is none. `added` may be NULL. */
uint32_t dict_intern(struct dict *dict, const void *key, bool *added);

static inline void *dict_at(const struct dict *dict, uint32_t number)
{
    return dict->records + number * dict->record_size;
}

/* The record with this key, or NULL. */
static inline void *dict_get(const struct dict *dict, const void *key)
{
    uint32_t number = dict_find(dict, key);
    return number == DICT_NONE ? NULL : dict_at(dict, number);
}

/* The record with this key, added if need be. */
static inline void *dict_put(struct dict *dict, const void *key, bool *added)
{
    uint32_t number = dict_intern(dict, key, added);
    return dict_at(dict, number);
}
