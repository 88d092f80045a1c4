/* The frames of a goroutine that does not run. They are all Go's, even around a call back from C, so the
 * runtime's table has the size of each. */
#include <fnmatch.h>
#include <sys/param.h>

#include "runtimes/go/go.h"
#include "runtimes/go/rules.h"

enum {
    FIRST_STACK_BYTES = 2048,
    MOST_STACK_BYTES = 16 << 20,
    MOST_SITES = 1 << 18,
    MAIN_GOROUTINE = 1,
};

static bool is_of_runtime(const char *function)
{
    static const char *const patterns[] = {"runtime.*", "*.runtime_*", "os/signal.loop",
                                           "os/signal.signal_recv"};
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], function, 0) == 0)
            return strcmp(function, "runtime.main") != 0;
    return false;
}

static void study(struct go *go, struct go_site *site)
{
    struct go_function function, wrapped;
    site->frame_size = -1;
    site->started = "";
    if (!go_function_at(&go->table, site->address, &function))
        return;
    site->frame_size = go_frame_size(&go->table, &function, site->address);
    /* A call back from C returns to the start of a function that stands for the switch of stacks. */
    site->pushes_link = go_interrupts(&function);
    site->interrupts = site->pushes_link || strcmp(function.name, "runtime.cgocallback") == 0;
    site->is_root = strcmp(function.name, "runtime.goexit") == 0;
    bool wraps = go_function_at(&go->table, go_wrapped(&go->table, &function), &wrapped);
    const char *name = wraps ? wrapped.name : function.name;
    site->started = module_set_keep(go->base.modules, strcmp(name, "runtime.main") == 0 ? "main.main" : name);
    site->is_of_runtime = is_of_runtime(name);
    struct location chain[MAX_INLINE_DEPTH];
    for (size_t i = go_locate(&go->table, site->address, chain); i--;) {
        site->clues |= go_clues_of(chain[i].function);
        site->is_own |= location_is_own(&chain[i], location_is_own_file(chain[i].file)) &&
                        !(go->root && strncmp(chain[i].file, go->root, strlen(go->root)) == 0);
    }
}

struct go_site *go_site_at(struct go *go, uint64_t address)
{
    if (go->sites.count == MOST_SITES)
        dict_deinit(&go->sites);
    bool added;
    struct go_site *site = dict_put(&go->sites, &address, &added);
    if (added)
        study(go, site);
    return site;
}

/* Extends the copy of the stack until it has this many bytes. */
static bool read_stack(struct go *go, uint64_t needed, const struct task *task)
{
    uint64_t most = MIN(task->span.start + task->span.size - go->sp, MOST_STACK_BYTES), had = go->stack.count;
    if (needed <= had || needed > most)
        return needed <= had;
    uint64_t size = MIN(MAX(4 * needed, FIRST_STACK_BYTES), most);
    VEC_RESERVE(&go->stack, size);
    go->stack.count +=
        go->base.memory->read(go->base.memory, go->sp + had, go->stack.items + had, size - had);
    return needed <= go->stack.count;
}

static bool read_word(struct go *go, uint64_t offset, const struct task *task, uint64_t *word)
{
    bool is_read = read_stack(go, offset + WORD_SIZE, task);
    if (is_read)
        memcpy(word, go->stack.items + offset, sizeof *word);
    return is_read;
}

void go_walk(struct go *go, uint64_t pc, bool is_return, struct task *task)
{
    go->stack.count = task->frames.count = 0;
    task->cut = true;
    for (uint64_t used = 0, link = 0; task->frames.count + 1 < MAX_STACK_DEPTH;) {
        struct raw_frame frame = {go->base.module, pc - go->base.bias, go->sp + used, .is_return = is_return};
        const struct go_site *site = go_site_at(go, frame.address - is_return);
        task->cut = !site->is_root;
        if (site->is_root || site->frame_size < 0 || go->sp - task->span.start >= task->span.size)
            return;
        VEC_PUSH(&task->frames, frame);
        bool is_in_link = HAS_LINK_REGISTER && !site->frame_size;
        if (is_in_link && !link) { /* it has not begun */
            task->cut = is_return || used;
            return;
        }
        pc = link;
        if (!is_in_link && !read_word(go, used + go_return_offset(site->frame_size), task, &pc))
            return;
        used += (uint64_t)site->frame_size + RETURN_SIZE;
        link = 0;
        if (HAS_LINK_REGISTER && site->pushes_link && read_word(go, used, task, &link))
            used += STACK_ALIGNMENT;
        is_return = !site->interrupts;
    }
}

void go_add_creator(struct go *go, struct task *task)
{
    struct go_site *site = go_site_at(go, go_word(go, go->g, G_CREATOR) - go->base.bias - 1);
    struct location chain[MAX_INLINE_DEPTH];
    if (!site->creation && go_locate(&go->table, site->address, chain)) {
        AUTO_FREE char *name = xasprintf("created by %s", chain->function);
        chain->function = name;
        site->creation = module_add_place(go->base.scripts, chain);
    }
    task->has_creator = site->creation && go_word(go, go->g, G_ID) != MAIN_GOROUTINE;
    if (task->has_creator)
        VEC_PUSH(&task->frames, (struct raw_frame){go->base.scripts, .address = site->creation});
}
