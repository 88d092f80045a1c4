/* Of a sleeper only pc and sp are known, so the caller of a frame that hangs on another register has to be
 * searched for. The callers that such a frame had whenever all registers were at hand settle close cases. */
#include "unwind/walk.h"

enum {
    MOST_CALLERS = 1 << 18 /* then all is forgotten, which bounds the memory */
};

static struct site site_at(const struct cursor *cursor)
{
    if (!cursor || !cursor->frame.module)
        return (struct site){0};
    return site_of(cursor->frame.module, cursor->frame.address, cursor->frame.is_return);
}

void learn_caller(struct walk *walk, const struct cursor *callee, unsigned base, const struct cursor *caller)
{
    struct dict *callers = &walk->unwinder->learned_callers;
    if (base == REGISTER_SP || !callee->frame.module || !(callee->untouched >> base & 1) ||
        !registers_has(&callee->registers, base))
        return;
    if (callers->count >= MOST_CALLERS)
        dict_deinit(callers);
    dict_intern(callers, &(struct learned_caller){site_at(callee), site_at(caller)}, NULL);
}

bool learned_caller(const struct walk *walk, const struct cursor *callee, const struct cursor *caller)
{
    struct learned_caller key = {site_at(callee), site_at(caller)};
    return dict_get(&walk->unwinder->learned_callers, &key) != NULL;
}
