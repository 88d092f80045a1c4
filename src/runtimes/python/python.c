/* Recognises CPython by its symbols, and chooses the layout of its version. */
#include "runtimes/python/python.h"

#include <sys/param.h>

#include "base/i18n.h"
#include "base/text.h"
#include "elf/module_set.h"

enum {
    FIELD_COUNT = sizeof(struct python_layout) / sizeof(int32_t),
    RELEASE_CANDIDATE = 0xc,
    FIRST_PUBLISHING = 13,
};

/* A field that the version publishes has its place in _Py_DebugOffsets under `published`. */
static const struct known_version {
    unsigned minor;
    bool is_free_threaded;
    struct python_layout fixed, published;
} versions[] = {
#include "runtimes/python/layouts.inc"
};

/* Those before 3.11 have no number to read, and are told by what they were the first to export. */
static const char *const first_exports[] = {
    [8] = "PyConfig_InitPythonConfig", "PyFrame_GetCode", "PyIter_Send"};

struct python_symbols {
    uint64_t runtime, version;
    unsigned old_minor;
    bool has_main; /* the module is Python and nothing else */
    struct address_span loops[2], main;
    struct address_span from_entry; /* up to the next of Python's functions */
};

static void note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    struct python_symbols *found = context;
    const struct address_span span = {symbol->st_value, symbol->st_size};
    if (strcmp(name, "main") == 0)
        found->main = span;
    if (strncmp(name + (*name == '_'), "Py", 2) != 0)
        return;
    if (strcmp(name, "_PyRuntime") == 0)
        found->runtime = span.start;
    else if (strcmp(name, "Py_Version") == 0)
        found->version = span.start;
    else if (strcmp(name, "_PyEval_EvalFrameDefault.cold") == 0)
        found->loops[1] = span;
    else if (strcmp(name, "_PyEval_EvalFrameDefault") == 0 ||
             (strcmp(name, "PyEval_EvalFrameEx") == 0 && !found->loops[0].size))
        found->loops[0] = span;
    found->has_main |= strcmp(name, "Py_BytesMain") == 0;
    for (unsigned minor = found->old_minor + 1; minor < ARRAY_SIZE(first_exports); minor++)
        found->old_minor =
            first_exports[minor] && strcmp(name, first_exports[minor]) == 0 ? minor : found->old_minor;
    if (span.start > found->from_entry.start && strncmp(name, "PyInit_", strlen("PyInit_")) != 0)
        found->from_entry.size = MIN(found->from_entry.size, span.start - found->from_entry.start);
}

/* Most files are passed over by their names and sections, since a large one has many symbols. */
static struct python_symbols read_symbols(const struct module *module, const struct elf_file *file)
{
    struct python_symbols found = {.from_entry = {module_image(module)->header.e_entry, INT64_MAX}};
    bool is_likely =
        elf_file_section(file, ".PyRuntime").handle || text_matches_path("libpython*", module->path);
    if (is_likely || module->is_executable)
        elf_file_each_symbol(file, SHT_DYNSYM, note_symbol, &found);
    if (is_likely || found.loops[0].size)
        elf_file_each_symbol(file, SHT_SYMTAB, note_symbol, &found);
    return found;
}

static bool is_in(const struct module *module, const struct elf_file *file)
{
    return read_symbols(module, file).loops[0].size;
}

/* False if what the process publishes is not laid out as expected. */
static bool take_layout(struct python *python, const struct known_version *version)
{
    int32_t fields[FIELD_COUNT], places[FIELD_COUNT];
    memcpy(fields, &version->fixed, sizeof fields);
    memcpy(places, &version->published, sizeof places);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (places[i])
            fields[i] = (int32_t)python_read(python, python->runtime + (uint64_t)places[i], sizeof(int32_t));
    memcpy(&python->at, fields, sizeof fields);
    python->minor = version->minor;
    return version->minor < FIRST_PUBLISHING || python->at.last_published == python->at.string_ascii;
}

static const char *choose_layout(struct python *python, const struct python_symbols *symbols)
{
    uint64_t number = symbols->version
                          ? python_read(python, python->base.bias + symbols->version, sizeof(uint32_t))
                          : 3 << 24 | symbols->old_minor << 16 | RELEASE_CANDIDATE << 4;
    unsigned major = (unsigned)(number >> 24), minor = number >> 16 & UINT8_MAX;
    bool is_final = (number >> 4 & 0xf) >= RELEASE_CANDIDATE;
    bool is_free_threaded =
        minor >= FIRST_PUBLISHING && python_read(python, python->runtime + 2 * sizeof number, 1);
    for (const struct known_version *known = versions; known < versions + ARRAY_SIZE(versions); known++)
        if (symbols->runtime && major == 3 && is_final && known->minor == minor &&
            known->is_free_threaded == is_free_threaded && take_layout(python, known))
            return NULL;
    unsigned first = versions[0].minor, last = versions[ARRAY_SIZE(versions) - 1].minor;
    AUTO_FREE char *name =
        !minor ? xstrdup(_("this Python"))
               : xasprintf(is_final ? "Python %u.%u" : _("a preview of Python %u.%u"), major, minor);
    AUTO_FREE char *problem = xasprintf(
        _("The frames are the interpreter's: tprof cannot read %s, only the releases from 3.%u to 3.%u."),
        name, first, last);
    return module_set_keep(python->base.modules, problem);
}

static struct interpreter *create(const struct interpreter *base, const struct elf_file *file)
{
    struct python_symbols symbols = read_symbols(base->module, file);
    struct python *python = xcalloc(1, sizeof *python);
    python->base = *base;
    python->runtime = base->bias + symbols.runtime;
    memcpy(python->base.loops, symbols.loops, sizeof symbols.loops);
    /* The linker puts a program's own objects between its entry and the libraries', but for main(). */
    if (!symbols.has_main && base->module->is_executable) {
        python->base.hosts[0] = symbols.from_entry;
        python->base.hosts[1] = symbols.main;
    }
    python->base.problem = choose_layout(python, &symbols);
    if (!python->has_failed)
        return &python->base;
    free(python); /* the process has gone */
    return NULL;
}

static void destroy(struct interpreter *interpreter)
{
    struct python *python = (struct python *)interpreter;
    dict_deinit(&python->codes);
    dict_deinit(&python->places);
    dict_deinit(&python->paths);
    VEC_FREE(&python->trusted_codes);
    dict_deinit(&python->threads);
    dict_deinit(&python->lock_names);
    free(python);
}

const struct interpreter_kind python_kind = {
    .module_path = "<python>",
    .launcher = "python*",
    .event_loop = "asyncio/*",
    .is_in = is_in,
    .create = create,
    .destroy = destroy,
    .read_stack = python_read_stack,
    .confirm_stack = python_confirm_stack,
    .judge_futex = python_judge_futex,
    .name_thread = python_name_thread,
    .read_variables = python_read_variables,
    .list_tasks = python_list_tasks,
    .read_task = python_read_task,
    .name_root = python_name_root,
    .name_task = python_name_task,
};
