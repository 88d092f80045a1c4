#include "symbols/elf_module.h"

#include <fcntl.h>

#include "arch/patterns.h"
#include "base/i18n.h"
#include "base/text.h"
#include "base/thread.h"
#include "symbols/debug_info.h"
#include "symbols/download.h"

/* There are two locks. `quick` is never held during slow work, and may be taken by the holder of `slow`. */
struct elf_module {
    const struct module *module;
    const struct symbols_options *options;
    const atomic_bool *cancelled;

    pthread_mutex_t quick;
    struct strings quick_pool;
    struct debug_search search;
    bool is_open, is_prepared, was_read;
    struct elf_file *binary, *debug, *shared;
    struct elf_names *names;
    struct download *download;
    bool is_downloading;
    struct debug_info *info;  /* its contents belong to `slow` */
    struct debug_info *stale; /* what a download has replaced: its Dwarf may still be in use */
    struct symbols_status status;
    const char *problem;

    pthread_mutex_t slow;
    struct strings slow_pool;
    struct debug_info *held;
};

struct elf_module *elf_module_create(const struct module *module, const struct symbols_options *options,
                                     const atomic_bool *cancelled)
{
    struct elf_module *self = xmalloc(sizeof *self);
    *self = (struct elf_module){
        .module = module,
        .options = options,
        .cancelled = cancelled,
        .quick = PTHREAD_MUTEX_INITIALIZER,
        .search = {options->debug_dirs, options->debug_dir_count, module, NULL},
        .slow = PTHREAD_MUTEX_INITIALIZER,
    };
    return self;
}

void elf_module_destroy(struct elf_module *self)
{
    if (!self)
        return;
    download_destroy(self->download);
    debug_info_destroy(self->info);
    debug_info_destroy(self->stale);
    elf_names_destroy(self->names);
    elf_file_close(self->binary);
    elf_file_close(self->debug);
    elf_file_close(self->shared);
    strings_deinit(&self->quick_pool);
    strings_deinit(&self->slow_pool);
    free(self->search.rejected);
    free(self);
}

/* Takes `quick`. The result is NULL if the file cannot be read. */
static struct elf_names *lock_names(struct elf_module *self)
{
    pthread_mutex_lock(&self->quick);
    if (!self->is_open) {
        self->is_open = true;
        self->binary = module_open_elf(self->module);
        if (self->binary && !elf_file_has_dwarf(self->binary))
            self->debug = debug_file_find(&self->search, self->binary);
    }
    if (self->binary && !self->names)
        self->names =
            elf_names_create(self->binary, self->debug, self->module->shown_path, &self->quick_pool);
    return self->names;
}

static void unlock_names(struct elf_module *self)
{
    pthread_mutex_unlock(&self->quick);
}

static const struct elf_file *dwarf_file(const struct elf_module *self)
{
    const struct elf_file *file = self->debug ? self->debug : self->binary;
    return file && elf_file_has_dwarf(file) ? file : NULL;
}

/* The path of the dwz file if that is wanted and was not found, or NULL. */
static const char *missing_shared_file(const struct elf_module *self)
{
    if (self->shared || !dwarf_file(self))
        return NULL;
    struct shared_link link = debug_file_shared_link(dwarf_file(self));
    free(link.build_id);
    return link.path;
}

static void begin_reading(struct elf_module *self)
{
    const struct elf_file *file = dwarf_file(self);
    if (!file)
        return;
    if (!self->shared)
        self->shared = debug_file_find_shared(&self->search, file);
    self->stale = self->info;
    self->info =
        debug_info_create(file, self->shared, self->options, self->module, &self->slow_pool, self->cancelled);
}

static void prepare(struct elf_module *self)
{
    if (self->is_prepared || !self->binary)
        return;
    self->is_prepared = true;
    begin_reading(self);
    self->is_downloading =
        self->options->debuginfod && *self->module->build_id && (!self->info || missing_shared_file(self));
    if (self->is_downloading)
        self->download = download_start(self->module->build_id, dwarf_file(self), self->cancelled);
}

static void adopt_download(struct elf_module *self)
{
    if (!self->is_downloading || !download_has_ended(self->download))
        return;
    self->is_downloading = false;
    struct elf_file *debug, *shared;
    download_take(self->download, &debug, &shared);
    if (!shared && (!debug || self->info)) {
        elf_file_close(debug);
        return;
    }
    elf_names_destroy(self->names);
    elf_file_close(self->debug);
    self->debug = debug;
    self->shared = shared;
    self->names = elf_names_create(self->binary, self->debug, self->module->shown_path, &self->quick_pool);
    begin_reading(self);
    self->status.revision++;
}

void elf_module_prepare(struct elf_module *self)
{
    lock_names(self);
    prepare(self);
    unlock_names(self);
}

bool elf_module_is_worth_awaiting(struct elf_module *self)
{
    LOCK_SCOPE(&self->quick);
    if (self->is_downloading && self->options->is_interrupted && self->options->is_interrupted())
        download_interrupt(self->download);
    else if (self->is_downloading)
        download_end_if_silent(self->download);
    adopt_download(self);
    return self->is_downloading;
}

static bool has_own_lines(const struct elf_module *self)
{
    return self->names && elf_names_have_lines(self->names);
}

static void unlock_info(struct elf_module *self)
{
    pthread_mutex_lock(&self->quick);
    if (self->held == self->info && !*self->cancelled) {
        self->was_read = true;
        self->status.has_lines = self->held ? debug_info_open(self->held) != NULL : has_own_lines(self);
        self->problem = self->held ? debug_info_problem(self->held) : NULL;
    }
    pthread_mutex_unlock(&self->quick);
    pthread_mutex_unlock(&self->slow);
}

/* Takes `slow`, unless the result is NULL. */
static struct debug_info *lock_info(struct elf_module *self)
{
    if (*self->cancelled)
        return NULL;
    pthread_mutex_lock(&self->slow);
    lock_names(self);
    prepare(self);
    adopt_download(self);
    self->held = self->info;
    unlock_names(self);
    if (self->held && debug_info_open(self->held) && !*self->cancelled)
        return self->held;
    unlock_info(self);
    return NULL;
}

static struct named_range find_symbol(struct elf_module *self, uint64_t address)
{
    struct elf_names *names = lock_names(self);
    struct named_range symbol = {0};
    if (names)
        symbol = elf_names_function(names, address);
    else
        symbol.name = elf_names_unnamed(&self->quick_pool, self->module->shown_path, address);
    unlock_names(self);
    return symbol;
}

const char *elf_module_name(struct elf_module *self, uint64_t address)
{
    return find_symbol(self, address).name;
}

const char *elf_module_variable(struct elf_module *self, uint64_t address, uint64_t *offset)
{
    struct elf_names *names = lock_names(self);
    const char *name = names ? elf_names_variable(names, address, offset) : NULL;
    unlock_names(self);
    return name;
}

struct loaded_file {
    struct memory memory;
    const struct elf_file *file;
};

static size_t read_loaded(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct bytes bytes = elf_file_loaded(((const struct loaded_file *)memory)->file, address);
    if (bytes.size < size)
        return 0;
    memcpy(buffer, bytes.data, size);
    return size;
}

bool elf_module_is_at_call(struct elf_module *self, uint64_t address)
{
    enum {
        LONGEST_CALL = 4 /* in bytes, on any processor */
    };
    bool is_open = lock_names(self), is_at_call = false;
    const struct loaded_file loaded = {{read_loaded}, self->binary};
    for (uint64_t back = 0; is_open && !is_at_call && back <= LONGEST_CALL; back += 2)
        is_at_call = code_is_system_call(&loaded.memory, address - back);
    unlock_names(self);
    return is_at_call;
}

size_t elf_module_locate(struct elf_module *self, uint64_t address, struct location chain[MAX_INLINE_DEPTH])
{
    struct debug_info *info = lock_info(self);
    struct named_range symbol = find_symbol(self, address);
    size_t count = 1;
    chain[0] = (struct location){.function = symbol.name, .file = "", .function_file = ""};
    if (info) {
        count = debug_info_locate(info, address, &symbol, chain);
        unlock_info(self);
    }
    if (chain->line && !symbol.is_folded)
        return count;
    struct elf_names *names = lock_names(self);
    if (symbol.is_folded)
        chain[count - 1].function =
            strings_format(&self->quick_pool, "%s (folded)", chain[count - 1].function);
    size_t of_go = names && !chain->line ? elf_names_locate(names, address, chain) : 0;
    unlock_names(self);
    return of_go ?: count;
}

static void find_symbols(struct elf_module *self, const char *pattern, function_symbols *found)
{
    struct elf_names *names = lock_names(self);
    if (names)
        elf_names_find_functions(names, pattern, found);
    unlock_names(self);
}

/* A pattern for the symbols of a function that the debug information spells in another way: `f_` for
 * Fortran's `f`, `add` for `shop::total::add`, `f<long>` for `f<long int>`, `{lambda#1}` for `{lambda:12}`.
 */
static char *likely_symbols(const char *name)
{
    if (strstr(name, "{lambda"))
        return xstrdup("*{lambda*");
    size_t length = strcspn(name, "<");
    const char *colon = memrchr(name, ':', length), *stem = colon ? colon + 1 : name;
    return xasprintf(colon || name[length] ? "*%.*s*" : "%.*s_", (int)(name + length - stem), stem);
}

void elf_module_find_functions(struct elf_module *self, const char *pattern, function_symbols *found)
{
    size_t before = found->count;
    find_symbols(self, pattern, found);
    if (found->count > before || strpbrk(pattern, "*?"))
        return;
    AUTO_FREE char *likely = likely_symbols(pattern);
    function_symbols candidates = {0};
    find_symbols(self, likely, &candidates);
    VEC_EACH (candidate, &candidates) {
        struct location chain[MAX_INLINE_DEPTH];
        candidate->name = chain[elf_module_locate(self, candidate->address, chain) - 1].function;
        if (text_matches(pattern, candidate->name))
            VEC_PUSH(found, *candidate);
    }
    VEC_FREE(&candidates);
}

bool elf_module_code(struct elf_module *self, uint64_t address, struct code *code)
{
    struct location chain[MAX_INLINE_DEPTH];
    size_t count = elf_module_locate(self, address, chain);
    struct elf_names *names = lock_names(self);
    bool found = names && elf_names_code(names, address, code);
    unlock_names(self);
    if (!found)
        return false;
    code->function = chain[count - 1].function;
    struct debug_info *info = lock_info(self);
    if (info) {
        debug_info_add_spans(info, code);
        unlock_info(self);
    }
    if (!code->spans.count) {
        elf_names_add_spans(lock_names(self), code);
        unlock_names(self);
    }
    return true;
}

bool elf_module_is_inlined(struct elf_module *self, const char *name)
{
    struct debug_info *info = lock_info(self);
    if (!info)
        return false;
    bool is_inlined = debug_info_is_inlined(info, name);
    unlock_info(self);
    return is_inlined;
}

static const char *explain_no_lines(struct elf_module *self, const char *failure)
{
    struct strings *pool = &self->quick_pool;
    const char *lack = self->names && elf_names_are_complete(self->names)
                           ? _("no line numbers")
                           : _("stripped: no line numbers, and only exported names");
    if (self->search.rejected)
        return strings_format(pool, _("%s; %s is from another build"), lack, self->search.rejected);
    if (failure)
        return strings_format(pool, "%s; %s", lack, failure);
    return strings_format(pool, _("%s; build it with -g, or use its debug package or --debuginfod"), lack);
}

static const char *write_note(struct elf_module *self)
{
    AUTO_FREE char *news = self->download ? download_describe(self->download) : NULL;
    if (self->is_downloading)
        return news ? strings_intern(&self->quick_pool, news) : NULL;
    if (!self->was_read || self->problem)
        return self->problem;
    if (self->module->kind == MODULE_UNREADABLE)
        return self->module->problem;
    /* The vDSO comes with the kernel, and nobody expects its lines. */
    if (!self->info)
        return strcmp(self->module->path, "[vdso]") == 0 || has_own_lines(self)
                   ? NULL
                   : explain_no_lines(self, news);
    const char *shared = missing_shared_file(self);
    if (!shared)
        return NULL;
    return strings_format(
        &self->quick_pool,
        _("some names are lost: the dwz file %s is missing; name its folder with --debug-dir"), shared);
}

struct symbols_status elf_module_status(struct elf_module *self)
{
    pthread_mutex_lock(&self->quick);
    adopt_download(self);
    struct symbols_status status = self->status;
    status.note = write_note(self);
    pthread_mutex_unlock(&self->quick);
    return status;
}

Dwarf *elf_module_lock_dwarf(struct elf_module *self)
{
    struct debug_info *info = lock_info(self);
    if (!info)
        return NULL;
    debug_info_add_values(info);
    return debug_info_open(info);
}

void elf_module_relock_dwarf(struct elf_module *self)
{
    pthread_mutex_lock(&self->slow);
    lock_names(self);
    self->held = self->info;
    unlock_names(self);
}

void elf_module_unlock_dwarf(struct elf_module *self)
{
    unlock_info(self);
}

size_t elf_module_scopes(struct elf_module *self, uint64_t address, Dwarf_Die scopes[MAX_INLINE_DEPTH])
{
    return debug_info_scopes(self->held, address, scopes);
}
