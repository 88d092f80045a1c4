/* A wait in words. Each message is whole, so that a translator can reorder it. All may quote the target. */
#pragma once

#include "base/phrase.h"
#include "waits/wait.h"

/* Such as "waits for mutex orders_lock, held by thread 812 (pay)"; "" for a thread that does not wait. */
struct phrase wait_words(const struct wait *wait);

/* What a thread does: its wait, its state, or both if it is stopped in a wait. */
struct phrase activity_words(enum thread_state state, const struct wait *wait);

/* Its name, its address, or both where the name is relative to one thread's frames. */
struct phrase wait_object_words(const struct wait_object *object);
