#include "query/places.h"

#include "base/text.h"
#include "query/caches.h"
#include "query/readout.h"

struct file {
    const char *path;

    const char *short_name; /* the end of the path */
    bool own;
};

/* `own_file` and `foreign` are what location.h says of the file and the module, which is slow to ask. */
static bool is_own(const struct profile_module *module, const struct location *location, const char *pattern,
                   bool own_file, bool foreign)
{
    if (pattern && *pattern)
        return text_matches_path(pattern, location->file) || text_matches_path(pattern, module->path) ||
               text_matches(pattern, location->function);
    if (*location->file)
        return location_is_own(location, own_file) && (module->is_executable || !foreign);
    /* Where an executable has lines, the code without them was linked in: the C library, or stubs. */
    return (module->is_executable && !module->has_lines) || !*module->path;
}

bool profile_location_is_own(const struct profile *profile, module_id id, const struct location *location,
                             const char *own_pattern)
{
    const struct profile_module *module = profile_module(profile, id);
    return is_own(module, location, own_pattern, location_is_own_file(location->file),
                  location_is_foreign_library(module->path));
}

static void classify_new_lines(struct places *places)
{
    enum {
        UNKNOWN,
        FOREIGN,
        OURS
    };
    const struct profile *profile = places->profile;
    AUTO_FREE char *modules = xcalloc(profile->modules.count + 1, sizeof *modules);
    for (line_id id = (line_id)places->own.count; id < profile->lines.count; id++) {
        struct location location = store_location(profile, id);
        module_id module = function_at(profile, line_at(profile, id)->function)->module;
        const struct profile_module *details = profile_module(profile, module);
        if (modules[module] == UNKNOWN)
            modules[module] = location_is_foreign_library(details->path) ? FOREIGN : OURS;
        bool added;
        uint32_t number = dict_intern(&places->files, &location.file, &added);
        struct file *file = dict_at(&places->files, number);
        if (added)
            file->own = location_is_own_file(location.file);
        VEC_PUSH(&places->file_numbers, number);
        VEC_PUSH(&places->own,
                 is_own(details, &location, places->own_pattern, file->own, modules[module] == FOREIGN));
    }
}

static int compare_base_names(const void *a, const void *b)
{
    return strcmp((*(struct file *const *)a)->short_name, (*(struct file *const *)b)->short_name);
}

/* Takes in one more folder; false if there is none. */
static bool lengthen(struct file *file)
{
    if (file->short_name == file->path)
        return false;
    do
        file->short_name--;
    while (file->short_name > file->path && file->short_name[-1] != '/');
    return true;
}

/* Lengthens the names that are equal, and keeps only their files in the list. */
static size_t lengthen_equal_names(struct file **files, size_t count)
{
    qsort(files, count, sizeof *files, compare_base_names);
    size_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && compare_base_names(&files[first], &files[end]) == 0;)
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++)
            if (lengthen(files[i]))
                files[kept++] = files[i];
    }
    return kept;
}

static void shorten_names(struct places *places)
{
    size_t count = places->files.count;
    AUTO_FREE struct file **files = xcalloc(count, sizeof *files);
    for (uint32_t i = 0; i < count; i++) {
        files[i] = dict_at(&places->files, i);
        files[i]->short_name = text_base_name(files[i]->path);
    }
    while (count)
        count = lengthen_equal_names(files, count);
}

static void find_own_lines(struct places *places)
{
    const struct profile *profile = places->profile;
    VEC_RESIZE(&places->own_lines, profile->frames.count);
    for (frame_id id = 0; id < profile->frames.count; id++) {
        struct chain chain = frame_chain(profile, id);
        for (uint32_t i = 0;
             !*places->own_pattern && frame_role_of(profile_frame(profile, id)) == FRAME_OF_SERVICE &&
             i < chain.length;
             i++)
            places->own.items[chain.lines[i]] = false;
        uint32_t i = 0;
        while (i < chain.length && !line_is_own(places, chain.lines[i]))
            i++;
        places->own_lines.items[id] = i < chain.length ? chain.lines[i] : NO_ID;
    }
}

const struct places *places_get(struct profile *profile, const char *own_pattern)
{
    if (!caches_of(profile)->places) {
        caches_of(profile)->places = xmalloc(sizeof *caches_of(profile)->places);
        *caches_of(profile)->places =
            (struct places){profile, xstrdup(""), .files = DICT_OF(struct file, short_name)};
    }
    struct places *places = caches_of(profile)->places;
    if (strcmp(places->own_pattern, own_pattern ?: "") != 0 ||
        places->modules_revision != profile->modules_revision) {
        free(places->own_pattern);
        places->own_pattern = xstrdup(own_pattern ?: "");
        places->modules_revision = profile->modules_revision;
        places->own.count = places->file_numbers.count = 0;
    }
    uint32_t files = places->files.count;
    classify_new_lines(places);
    if (places->files.count > files)
        shorten_names(places);
    find_own_lines(places);
    return places;
}

void places_destroy(struct places *places)
{
    if (!places)
        return;
    free(places->own_pattern);
    VEC_FREE(&places->own);
    VEC_FREE(&places->own_lines);
    VEC_FREE(&places->file_numbers);
    dict_deinit(&places->files);
    free(places);
}

const char *short_file_name(const struct places *places, const char *file)
{
    const struct file *known = dict_get(&places->files, &file);
    return known ? known->short_name : text_base_name(file);
}

struct place line_place(const struct places *places, line_id id)
{
    const struct line *line = line_at(places->profile, id);
    const struct function *function = function_at(places->profile, line->function);
    return (struct place){
        .function = function->name,
        .file = line->file,
        .short_file =
            ((const struct file *)dict_at(&places->files, places->file_numbers.items[id]))->short_name,
        .module = function->module_name,
        .line = line->number,
        .module_id = function->module,
        .own = line_is_own(places, id),
        .is_of_kernel = location_is_kernel(function->module_name),
    };
}

struct place site_place(const struct places *places, enum grain grain, uint32_t site)
{
    if (grain == BY_LINE)
        return line_place(places, site);
    const struct function *function = function_at(places->profile, site);
    struct place place = line_place(places, function->first_line);
    place.line = function->line;
    if (*function->file) {
        place.file = function->file;
        place.short_file = short_file_name(places, function->file);
    }
    return place;
}

line_id innermost_own_line(const struct places *places, node_id stack)
{
    EACH_CALLER(node, places->profile, stack)
    {
        line_id line = places->own_lines.items[node_at(places->profile, node)->frame];
        if (line != NO_ID)
            return line;
    }
    return node_chain(places->profile, stack).lines[0];
}
