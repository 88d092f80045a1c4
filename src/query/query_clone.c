/* Copies of queries, for other threads and for caches. */
#include "query/query.h"

static const char *copy_text(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static void copy_pattern(struct selector *selector)
{
    selector->pattern = selector->kind == SELECT_PATTERN ? copy_text(selector->pattern) : NULL;
}

static void *copy_array(const void *items, size_t count, size_t size)
{
    return count ? xmemdup(items, count * size, count * size) : NULL;
}

struct query *query_clone(const struct query *query)
{
    struct query *clone = xmemdup(query, sizeof *query, sizeof *query);
    clone->threads = copy_text(query->threads);
    clone->own = copy_text(query->own);
    clone->filter = copy_text(query->filter);
    clone->sort = copy_text(query->sort);
    copy_pattern(&clone->subject);

    struct narrowing *narrowings = copy_array(query->narrowings, query->narrowing_count, sizeof *narrowings);
    for (size_t i = 0; i < query->narrowing_count; i++) {
        copy_pattern(&narrowings[i].selector);
        narrowings[i].name = copy_text(narrowings[i].name);
    }
    clone->narrowings = narrowings;

    struct selector *toggled = copy_array(query->toggled, query->toggled_count, sizeof *toggled);
    for (size_t i = 0; i < query->toggled_count; i++)
        copy_pattern(&toggled[i]);
    clone->toggled = toggled;
    return clone;
}

void query_destroy(struct query *clone)
{
    if (!clone)
        return;
    for (size_t i = 0; i < clone->narrowing_count; i++) {
        free((void *)clone->narrowings[i].selector.pattern);
        free((void *)clone->narrowings[i].name);
    }
    for (size_t i = 0; i < clone->toggled_count; i++)
        free((void *)clone->toggled[i].pattern);
    const void *owned[] = {clone->threads,         clone->own,        clone->filter, clone->sort,
                           clone->subject.pattern, clone->narrowings, clone->toggled};
    for (size_t i = 0; i < ARRAY_SIZE(owned); i++)
        free((void *)owned[i]);
    free(clone);
}
