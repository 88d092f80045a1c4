#include "symbols/debug_info.h"

#include <dwarf.h>

#include "base/i18n.h"
#include "base/text.h"
#include "symbols/die_names.h"
#include "symbols/dwarf_image.h"
#include "symbols/line_tables.h"
#include "symbols/scopes.h"

/* A function that is inlined somewhere, once for each unit that describes it. */
struct inlined {
    void *die;
    Dwarf_CU *cu;
    const char *plain_name; /* or NULL */
};

struct debug_info {
    const struct symbols_options *options;
    const struct module *module;
    struct strings *pool;
    const atomic_bool *cancelled;
    uint64_t first_code;
    struct dwarf_image *image, *shared_image;
    bool has_supplement; /* libdw would follow references into it to the wrong DIEs */
    bool is_open;
    Dwarf *dwarf;
    struct scopes *scopes;
    struct die_names names;
    struct line_tables lines;
    struct dict inlined;
    bool has_inlined;
    const char *problem;
};

struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *shared,
                                     const struct symbols_options *options, const struct module *module,
                                     struct strings *pool, const atomic_bool *cancelled)
{
    struct debug_info *info = xmalloc(sizeof *info);
    *info = (struct debug_info){
        .options = options,
        .module = module,
        .pool = pool,
        .cancelled = cancelled,
        .first_code = elf_file_first_code(file),
        .image = dwarf_image_create(file, cancelled),
        .shared_image = shared ? dwarf_image_create(shared, cancelled) : NULL,
        .has_supplement = elf_file_section(file, ".debug_sup").bytes.size,
        .names = die_names_in(pool),
        .inlined = DICT_OF(struct inlined, cu),
    };
    info->lines = line_tables_in(pool, info->first_code, info->image, info->shared_image);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    scopes_destroy(info->scopes);
    die_names_deinit(&info->names);
    line_tables_deinit(&info->lines);
    dict_deinit(&info->inlined);
    dwarf_image_destroy(info->image);
    dwarf_image_destroy(info->shared_image);
    free(info);
}

/* libdw can be given a split unit only as a path to open. It gets that of a file which we hold open, and so
 * have found inside the target's root, and know to be no FIFO. */
static bool find_split_unit(void *context, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    struct debug_info *info = context;
    Dwarf_Attribute name_attribute, folder_attribute;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &name_attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &name_attribute));
    if (!name)
        return false;
    const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &folder_attribute));
    struct debug_search search = {info->options->debug_dirs, info->options->debug_dir_count, info->module,
                                  NULL};
    struct elf_file *file = debug_file_find_split(&search, folder, name);
    AUTO_FREE char *path = file ? xasprintf("/proc/self/fd/%d", file->fd) : NULL;
    bool found = file && dwarf_image_redirect(info->image, skeleton, &name_attribute, path) &&
                 dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->addr;
    if (!found && !info->problem)
        info->problem = strings_format(
            info->pool,
            file ? _("no inlined calls or values: %s is from another build, or this libdw cannot read it")
                 : _("no inlined calls or values: %s is missing, and a .dwp package is not read; name the "
                     "folder "
                     "of the .dwo files with --debug-dir"),
            text_base_name(name));
    elf_file_close(file);
    return found;
}

Dwarf *debug_info_open(struct debug_info *info)
{
    if (info->is_open)
        return info->dwarf;
    info->is_open = true;
    info->dwarf = dwarf_image_open(info->image);
    const char *section = dwarf_image_unreadable(info->image);
    if (info->dwarf && info->shared_image) {
        dwarf_setalt(info->dwarf, dwarf_image_open(info->shared_image));
        section = section ? section : dwarf_image_unreadable(info->shared_image);
    }
    Dwarf_CU *first;
    if (info->dwarf && dwarf_get_units(info->dwarf, NULL, &first, NULL, NULL, NULL, NULL) != 0)
        info->dwarf = NULL;
    if (section)
        info->problem = strings_format(
            info->pool,
            _("its section %s cannot be read: it is damaged, too large, or compressed in an unknown way"),
            section);
    else if (!info->dwarf)
        info->problem = strings_format(info->pool, _("this libdw cannot read its section .debug_info: %s"),
                                       dwarf_errmsg(-1));
    else if (info->has_supplement)
        info->problem = _("no inlined calls or values: libdw cannot read its section .debug_sup; run dwz "
                          "without --dwarf-5");
    if (info->dwarf)
        info->scopes = scopes_create(info->dwarf, info->first_code, find_split_unit, info);
    return info->dwarf;
}

void debug_info_add_values(struct debug_info *info)
{
    dwarf_image_add_values(info->image);
    if (info->shared_image)
        dwarf_image_add_values(info->shared_image);
}

const char *debug_info_problem(const struct debug_info *info)
{
    return info->problem;
}

static uint32_t line_number(Dwarf_Attribute *attribute)
{
    Dwarf_Word line;
    return dwarf_formudata(attribute, &line) == 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

/* Assemblers, and Go before 1.20, do not say where a function is declared. One that is also inlined is left
 * without a place, so that its copies stay one function. */
static void describe_by_entry(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *scope,
                              struct location *location)
{
    uint64_t entry, end;
    if (dwarf_hasattr(scope, DW_AT_abstract_origin) || dwarf_lowpc(scope, &entry) != 0)
        return;
    struct code_span span = line_tables_find(&info->lines, unit, entry, &end);
    location->function_file = span.file;
    location->function_line = span.line;
}

static void describe_function(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *scope,
                              struct location *location)
{
    const char *name = die_names_function(&info->names, scope);
    if (name && *name)
        location->function = name;
    Dwarf_Die declared;
    Dwarf_Attribute attribute;
    if (!die_names_declaration(&info->names, scope, &declared)) {
        describe_by_entry(info, unit, scope, location);
        return;
    }
    location->function_line = line_number(dwarf_attr_integrate(&declared, DW_AT_decl_line, &attribute));
    location->function_file =
        line_tables_file(&info->lines, unit, dwarf_attr_integrate(&declared, DW_AT_decl_file, &attribute));
}

static struct code_span call_site(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    uint32_t line = line_number(dwarf_attr(call, DW_AT_call_line, &attribute));
    const char *file = line_tables_file(&info->lines, unit, dwarf_attr(call, DW_AT_call_file, &attribute));
    return line && *file ? (struct code_span){.file = file, .line = line} : (struct code_span){.file = ""};
}

/* A library's inner name is not the one that its callers know (`__libc_malloc`). And where gcc gives a DIE of
 * C++ no linkage name, the symbol spells it as all other functions are spelled. */
static bool symbol_is_better(Dwarf_Die *unit, Dwarf_Die *function, const char *name,
                             const struct named_range *symbol)
{
    if (!symbol->has_symbol)
        return false;
    return (*name == '_' && symbol->is_exported) || dwarf_srclang(unit) == DW_LANG_Mips_Assembler ||
           (symbol->is_mangled && !dwarf_hasattr(function, DW_AT_abstract_origin) &&
            !dwarf_hasattr_integrate(function, DW_AT_linkage_name));
}

size_t debug_info_locate(struct debug_info *info, uint64_t address, const struct named_range *symbol,
                         struct location chain[MAX_INLINE_DEPTH])
{
    Dwarf_Die unit, scopes[MAX_INLINE_DEPTH];
    struct code_span place = {.file = ""};
    uint64_t end;
    if (scopes_find_unit(info->scopes, address, &unit))
        place = line_tables_find(&info->lines, &unit, address, &end);
    size_t count = debug_info_scopes(info, address, scopes);
    if (!count) {
        /* As with -gline-tables-only, or in assembly. */
        struct code_span entry = place.line && location_is_name(symbol->name)
                                     ? line_tables_find(&info->lines, &unit, symbol->start, &end)
                                     : (struct code_span){.file = ""};
        chain[0] = (struct location){symbol->name, place.file, entry.file, place.line, entry.line};
        return 1;
    }
    for (size_t i = 0; i < count; i++) {
        if (i)
            place = call_site(info, &unit, &scopes[i - 1]);
        chain[i] =
            (struct location){i + 1 < count ? "[inlined]" : symbol->name, place.file, "", place.line, 0};
        describe_function(info, &unit, &scopes[i], &chain[i]);
    }
    if (symbol_is_better(&unit, &scopes[count - 1], chain[count - 1].function, symbol))
        chain[count - 1].function = symbol->name;
    return count;
}

size_t debug_info_scopes(struct debug_info *info, uint64_t address, Dwarf_Die scopes[MAX_INLINE_DEPTH])
{
    return info->has_supplement ? 0 : scopes_find(info->scopes, address, scopes);
}

void debug_info_add_spans(struct debug_info *info, struct code *code)
{
    Dwarf_Die unit;
    if (!scopes_find_unit(info->scopes, code->address, &unit))
        return;
    struct code_span last = {.file = ""};
    for (uint64_t address = code->address, end; address - code->address < code->bytes.count; address = end) {
        struct code_span span = line_tables_find(&info->lines, &unit, address, &end);
        if (span.line != last.line || strcmp(span.file, last.file) != 0)
            VEC_PUSH(&code->spans, span);
        last = span;
        if (end <= address)
            break;
    }
}

static void note_inlined(void *context, Dwarf_Die *call)
{
    struct debug_info *info = context;
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
        return;
    bool added;
    struct inlined *inlined = dict_put(&info->inlined, &origin.addr, &added);
    if (added)
        *inlined = (struct inlined){origin.addr, origin.cu, dwarf_diename(&origin)};
}

/* Qualifying every name would take many times as long as finding the calls. */
static bool may_be_named(const struct inlined *inlined, const char *name)
{
    if (!inlined->plain_name)
        return false;
    if (strncmp(inlined->plain_name, "operator", strlen("operator")) == 0)
        return strstr(name, "operator") || strstr(name, "{lambda");
    return memmem(name, strlen(name), inlined->plain_name, strcspn(inlined->plain_name, "<{."));
}

bool debug_info_is_inlined(struct debug_info *info, const char *name)
{
    if (!info->has_inlined && !info->has_supplement)
        scopes_each_inlined(info->scopes, note_inlined, info, info->cancelled);
    info->has_inlined = true;
    for (uint32_t i = 0; i < info->inlined.count && !*info->cancelled; i++) {
        const struct inlined *inlined = dict_at(&info->inlined, i);
        Dwarf_Die die = {.addr = inlined->die, .cu = inlined->cu};
        const char *whole_name = may_be_named(inlined, name) ? die_names_function(&info->names, &die) : NULL;
        if (whole_name && strcmp(whole_name, name) == 0)
            return true;
    }
    return false;
}
