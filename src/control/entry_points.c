#include "control/entry_points.h"

#include "base/dict.h"
#include "base/i18n.h"
#include "base/text.h"

struct entry_search {
    struct live_process *process;
    entry_points *found;
    struct dict addresses; /* of `found`; aliases share one */
};

/* The dynamic linker has copies of its own of strlen and the like, which are never the ones meant. */
static const char any_library[] = "*";

/* A NULL pattern is the executable. */
static bool is_chosen(const char *module_pattern, const struct module *module)
{
    if (module_pattern == any_library)
        return !text_matches_path("ld-linux*", module->path);
    return module_pattern ? text_matches_path(module_pattern, module->path) : module->is_executable;
}

static bool find_in(struct entry_search *finding, const char *module_pattern, const char *pattern)
{
    size_t count;
    const struct mapping *mappings = space_mappings(finding->process->space, &count);
    bool matched = false;
    for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        const struct module *module = mapping->module;
        if (!mapping->executable || !module || module->kind != MODULE_ELF ||
            !is_chosen(module_pattern, module))
            continue;
        function_symbols functions = {0};
        symbols_find_functions(finding->process->symbols, module, pattern, &functions);
        VEC_EACH (function, &functions) {
            uint64_t address = function->address + mapping->bias;
            if (address < mapping->start || address >= mapping->end)
                continue;
            bool added;
            matched = true;
            dict_intern(&finding->addresses, &address, &added);
            if (added)
                VEC_PUSH(finding->found, (struct entry_point){function->name, module, address, function->size,
                                                              mapping->bias});
        }
        VEC_FREE(&functions);
    }
    return matched;
}

/* The first colon that is not part of a C++ name's "::". */
static const char *module_colon(const char *pattern)
{
    const char *colon = strchr(pattern, ':');
    return colon && colon != pattern && colon[1] != ':' ? colon : NULL;
}

bool entry_points_find(struct live_process *process, const char *pattern, entry_points *found)
{
    struct entry_search finding = {process, found, DICT_OF_KEYS(uint64_t)};
    VEC_EACH (entry, found)
        dict_intern(&finding.addresses, &entry->address, NULL);
    const char *colon = module_colon(pattern);
    AUTO_FREE char *module_pattern = colon ? xstrndup(pattern, (size_t)(colon - pattern)) : NULL;
    bool matched = (colon && find_in(&finding, module_pattern, colon + 1)) ||
                   find_in(&finding, NULL, pattern) || find_in(&finding, any_library, pattern);
    dict_deinit(&finding.addresses);
    return matched;
}

struct error *entry_points_missing(struct live_process *process, const char *pattern)
{
    const struct module *executable = space_executable(process->space);
    if (executable && symbols_is_inlined(process->symbols, executable, pattern))
        return error_new(_("%s is inlined wherever it is used, so it has no calls; choose its caller"),
                         pattern);
    return error_new(_("no function of process %d matches %s; it may be inlined everywhere, stripped, in a "
                       "library that is not loaded yet, or have a version for each processor (try '*%s*')"),
                     process->pid, pattern, pattern);
}

uint64_t entry_point_of_catch(struct live_process *process)
{
    static const char name[] = "__cxa_begin_catch";
    if (process->catch_sought)
        return process->catch_entry;
    entry_points found = {0};
    struct entry_search finding = {process, &found, DICT_OF_KEYS(uint64_t)};
    bool has_one = find_in(&finding, "lib*c++*", name) || find_in(&finding, NULL, name);
    process->catch_entry = has_one ? found.items->address : 0;
    process->catch_sought = true;
    dict_deinit(&finding.addresses);
    VEC_FREE(&found);
    return process->catch_entry;
}
