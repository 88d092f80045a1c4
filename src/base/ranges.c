#include "base/ranges.h"

void ranges_add(range_table *table, uint64_t start, uint64_t end, size_t value)
{
    if (start < end)
        VEC_PUSH(table, (struct address_range){.start = start, .end = end, .value = (uint32_t)value});
}

static int compare_ranges(const void *first, const void *second)
{
    const struct address_range *a = first, *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(a->value, b->value);
}

/* How many ranges are left when those at the end of the first `count` that end by `address` are dropped. */
static size_t drop_ended(const range_table *table, size_t count, uint64_t address)
{
    while (count && table->items[count - 1].end <= address)
        count = table->items[count - 1].longer;
    return count;
}

void ranges_sort(range_table *table)
{
    size_t in_order = 1;
    while (in_order < table->count &&
           compare_ranges(&table->items[in_order - 1], &table->items[in_order]) < 0)
        in_order++;
    if (in_order < table->count)
        VEC_SORT(table, compare_ranges);
    for (size_t i = 0; i < table->count; i++)
        table->items[i].longer = (uint32_t)drop_ended(table, i, table->items[i].end);
}

static size_t count_started(const range_table *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct address_range *last_holding(const range_table *table, size_t count, uint64_t address)
{
    count = drop_ended(table, count, address);
    return count ? &table->items[count - 1] : NULL;
}

const struct address_range *ranges_find(const range_table *table, uint64_t address)
{
    return last_holding(table, count_started(table, address), address);
}

const struct address_range *ranges_find_outer(const range_table *table, const struct address_range *found,
                                              uint64_t address)
{
    return last_holding(table, (size_t)(found - table->items), address);
}

uint64_t ranges_next_start(const range_table *table, uint64_t address)
{
    size_t next = count_started(table, address);
    return next < table->count ? table->items[next].start : UINT64_MAX;
}
