#include "symbols/symbols.h"

#include "base/clock.h"
#include "base/thread.h"
#include "symbols/elf_module.h"
#include "symbols/jit_module.h"

#define DOWNLOAD_POLL_NS (20 * NS_PER_MS)

/* One of the two, or neither for scripts. An unreadable module is an ELF file that has nothing to say. */
struct module_symbols {
    struct elf_module *elf;
    struct jit_module *jit;
};

struct symbols {
    struct symbols_options options;
    atomic_bool cancelled;
    pthread_mutex_t lock;
    VEC(struct module_symbols) entries; /* by the modules' indexes */
};

struct symbols *symbols_create(const struct symbols_options *options)
{
    elf_version(EV_CURRENT);
    struct symbols *symbols = xmalloc(sizeof *symbols);
    *symbols = (struct symbols){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    return symbols;
}

void symbols_cancel(struct symbols *symbols)
{
    symbols->cancelled = true;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    symbols_cancel(symbols);
    VEC_EACH (entry, &symbols->entries) {
        elf_module_destroy(entry->elf);
        jit_module_destroy(entry->jit);
    }
    VEC_FREE(&symbols->entries);
    free(symbols);
}

static struct module_symbols entry_of(struct symbols *symbols, const struct module *module)
{
    LOCK_SCOPE(&symbols->lock);
    if (module->index >= symbols->entries.count)
        VEC_RESIZE(&symbols->entries, (size_t)module->index + 1);
    struct module_symbols *entry = &symbols->entries.items[module->index];
    if (module->kind == MODULE_JIT && !entry->jit)
        entry->jit = jit_module_create(module);
    if (module->kind != MODULE_JIT && module->kind != MODULE_SCRIPT && !entry->elf)
        entry->elf = elf_module_create(module, &symbols->options, &symbols->cancelled);
    return *entry;
}

struct location symbols_name(struct symbols *symbols, const struct module *module, uint64_t address)
{
    if (module->kind == MODULE_SCRIPT)
        return module_place(module, address);
    struct module_symbols entry = entry_of(symbols, module);
    const char *name =
        entry.jit ? jit_module_locate(entry.jit, address).function : elf_module_name(entry.elf, address);
    return (struct location){.function = name, .file = "", .function_file = ""};
}

const char *symbols_variable(struct symbols *symbols, const struct module *module, uint64_t address,
                             uint64_t *offset)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf ? elf_module_variable(entry.elf, address, offset) : NULL;
}

bool symbols_is_at_call(struct symbols *symbols, const struct module *module, uint64_t address)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf && elf_module_is_at_call(entry.elf, address);
}

void symbols_prepare(struct symbols *symbols, const struct module *module)
{
    struct module_symbols entry = entry_of(symbols, module);
    if (entry.elf)
        elf_module_prepare(entry.elf);
}

/* False past the last. */
static bool entry_at(struct symbols *symbols, size_t index, struct module_symbols *entry)
{
    LOCK_SCOPE(&symbols->lock);
    if (index >= symbols->entries.count)
        return false;
    *entry = symbols->entries.items[index];
    return true;
}

/* They run side by side, and so does their silence. */
void symbols_await_downloads(struct symbols *symbols)
{
    const struct timespec pause = clock_timespec(DOWNLOAD_POLL_NS);
    struct module_symbols entry;
    for (size_t i = 0; entry_at(symbols, i, &entry); i++)
        while (entry.elf && !symbols->cancelled && elf_module_is_worth_awaiting(entry.elf))
            nanosleep(&pause, NULL);
}

size_t symbols_locate(struct symbols *symbols, const struct module *module, uint64_t address,
                      struct location chain[MAX_INLINE_DEPTH])
{
    struct module_symbols entry = entry_of(symbols, module);
    if (entry.elf)
        return elf_module_locate(entry.elf, address, chain);
    chain[0] = entry.jit ? jit_module_locate(entry.jit, address) : module_place(module, address);
    return 1;
}

bool symbols_code(struct symbols *symbols, const struct module *module, uint64_t address, struct code *code)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf ? elf_module_code(entry.elf, address, code)
                     : entry.jit && jit_module_code(entry.jit, address, code);
}

void symbols_find_functions(struct symbols *symbols, const struct module *module, const char *pattern,
                            function_symbols *found)
{
    struct module_symbols entry = entry_of(symbols, module);
    if (entry.elf)
        elf_module_find_functions(entry.elf, pattern, found);
}

bool symbols_is_inlined(struct symbols *symbols, const struct module *module, const char *name)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf && elf_module_is_inlined(entry.elf, name);
}

struct symbols_status symbols_status(struct symbols *symbols, const struct module *module)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf   ? elf_module_status(entry.elf)
           : entry.jit ? jit_module_status(entry.jit)
                       : (struct symbols_status){.has_lines = true};
}

Dwarf *symbols_lock_dwarf(struct symbols *symbols, const struct module *module)
{
    struct module_symbols entry = entry_of(symbols, module);
    return entry.elf ? elf_module_lock_dwarf(entry.elf) : NULL;
}

void symbols_relock_dwarf(struct symbols *symbols, const struct module *module)
{
    elf_module_relock_dwarf(entry_of(symbols, module).elf);
}

void symbols_unlock_dwarf(struct symbols *symbols, const struct module *module)
{
    elf_module_unlock_dwarf(entry_of(symbols, module).elf);
}

size_t symbols_scopes(struct symbols *symbols, const struct module *module, uint64_t address,
                      Dwarf_Die scopes[MAX_INLINE_DEPTH])
{
    return elf_module_scopes(entry_of(symbols, module).elf, address, scopes);
}
