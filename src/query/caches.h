/* What queries keep beside a profile. Private to this folder. */
#pragma once

#include "profile/store.h"

struct caches {
    struct profile_observer observer;
    struct selection *selection;
    struct places *places;
    struct blocks *blocks;
};

/* query.c. They are empty at first, and again whenever the profile renumbers its stacks. */
struct caches *caches_of(struct profile *profile);
