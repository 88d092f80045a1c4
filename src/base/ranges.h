/* Ranges of addresses, each with a number that its user gives a meaning. They may nest and overlap. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct address_range {
    uint64_t start, end;
    uint32_t value;
    uint32_t longer; /* one more than the index of the nearest earlier range that ends later, or 0 */
};

typedef VEC(struct address_range) range_table;

/* An empty range is left out. Call ranges_sort before the next search. */
void ranges_add(range_table *table, uint64_t start, uint64_t end, size_t value);
void ranges_sort(range_table *table);

/* Of the ranges that hold `address`, the one that starts last, or NULL. Of those that start together it is
 * the shortest, and of equal ones that with the highest value. */
const struct address_range *ranges_find(const range_table *table, uint64_t address);

/* The next range that holds `address`, further out than `found`, or NULL. */
const struct address_range *ranges_find_outer(const range_table *table, const struct address_range *found,
                                              uint64_t address);

/* The lowest start above `address`, or UINT64_MAX. */
uint64_t ranges_next_start(const range_table *table, uint64_t address);
