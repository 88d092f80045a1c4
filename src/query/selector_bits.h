/* A selector's `second_id` holds the site that its row shows, that site's grain, and a detail that depends
 * on its kind. Only for selectors.c, which packs them, and matching.c. */
#pragma once

#include "query/selectors.h"

enum {
    DETAIL_ANY_FUNCTION = 1,     /* SELECT_LINE */
    INSTRUCTION_SIZE_LIMIT = 16, /* SELECT_INSTRUCTION: the detail is the module times this, plus the size */
};

static inline uint32_t selector_shown(const struct selector *selector)
{
    return (uint32_t)(selector->second_id >> 32);
}

static inline uint32_t selector_detail(const struct selector *selector)
{
    return (uint32_t)selector->second_id >> 1;
}

static inline enum grain selector_grain(const struct selector *selector)
{
    return selector->second_id & 1 ? BY_FUNCTION : BY_LINE;
}

/* The `id` of a SELECT_WAIT. */
uint64_t wait_hash(const struct profile *profile, const struct tally *tally, bool by_object);
