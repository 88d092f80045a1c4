/* Makes selectors, and finds the lines that they name. */
#include "query/selectors.h"

#include <ctype.h>

#include "base/text.h"
#include "query/selector_bits.h"

bool selector_equal(const struct selector *a, const struct selector *b)
{
    if (a->kind == SELECT_PATTERN && b->kind == SELECT_PATTERN)
        return strcmp(a->pattern, b->pattern) == 0;
    /* Which line of a stack is shown depends on whose code is the program's own. */
    if (a->kind == SELECT_STACK && b->kind == SELECT_STACK)
        return a->id == b->id;
    return a->kind == b->kind && a->id == b->id && a->second_id == b->second_id;
}

static uint64_t pack(enum grain grain, uint32_t site, uint32_t detail)
{
    return (uint64_t)site << 32 | (uint32_t)(detail << 1) | grain;
}

static enum grain path_grain(enum path_kind kind)
{
    return kind == PATH_OF_LINES ? BY_LINE : BY_FUNCTION;
}

struct selector select_site(enum grain grain, uint32_t site, uint32_t tag)
{
    return (struct selector){grain == BY_LINE ? SELECT_LINE : SELECT_FUNCTION, site,
                             pack(grain, site, tag << 1), NULL};
}

struct selector select_source_line(line_id line)
{
    return (struct selector){SELECT_LINE, line, pack(BY_LINE, line, DETAIL_ANY_FUNCTION), NULL};
}

struct selector select_edge(enum grain grain, uint32_t caller, uint32_t callee, bool shows_caller)
{
    return (struct selector){SELECT_EDGE, (uint64_t)caller << 32 | callee,
                             pack(grain, shows_caller ? caller : callee, shows_caller), NULL};
}

struct selector select_stack(uint64_t hash, line_id shown)
{
    return (struct selector){SELECT_STACK, hash, pack(BY_LINE, shown, 0), NULL};
}

struct selector select_sample(uint64_t hash, line_id shown, uint32_t tag)
{
    return (struct selector){SELECT_SAMPLE, hash, pack(BY_LINE, shown, tag), NULL};
}

struct selector select_callers(enum path_kind kind, uint64_t hash, uint32_t shown)
{
    return (struct selector){SELECT_CALLERS, hash, pack(path_grain(kind), shown, kind), NULL};
}

struct selector select_callees(enum path_kind kind, uint64_t hash, uint32_t shown, uint32_t steps)
{
    return (struct selector){SELECT_CALLEES, hash,
                             pack(path_grain(kind), shown, steps * PATH_KIND_COUNT + kind), NULL};
}

struct selector select_instruction(module_id module, uint64_t address, uint32_t size, line_id shown)
{
    return (struct selector){SELECT_INSTRUCTION, address,
                             pack(BY_LINE, shown, module * INSTRUCTION_SIZE_LIMIT + size), NULL};
}

uint64_t wait_hash(const struct profile *profile, const struct tally *tally, bool by_object)
{
    if (tally->state == STATE_QUEUED)
        return 0;
    const struct profile_wait *wait = profile_wait(profile, tally->wait);
    return scatter(scatter((uintptr_t)wait->syscall, by_object ? (uintptr_t)wait->object : 0),
                   (uint64_t)wait->work << 32 | wait->kind);
}

struct selector select_wait(const struct places *places, const struct tally *tally, bool by_object)
{
    return (struct selector){SELECT_WAIT, wait_hash(places->profile, tally, by_object),
                             pack(BY_LINE, innermost_own_line(places, tally->node), 0), NULL};
}

struct selector select_executable(const char *kept_path)
{
    return (struct selector){.kind = SELECT_EXECUTABLE, .id = (uintptr_t)kept_path};
}

bool selector_site(const struct profile *profile, const struct selector *selector, enum grain *grain,
                   uint32_t *site)
{
    if (selector->kind == SELECT_ALL || selector->kind == SELECT_PATTERN || selector->kind == SELECT_THREAD ||
        selector->kind == SELECT_EXECUTABLE)
        return false;
    *grain = selector_grain(selector);
    *site = selector_shown(selector);
    return *site < site_count(profile, *grain);
}

bool function_matches(const char *pattern, const char *name)
{
    enum {
        MOST_TRIES = 32 /* for the parenthesis that opens its parameters */
    };
    if (text_matches(pattern, name))
        return true;
    /* What follows "f()::" is another function, local to f. */
    const char *open = name;
    for (const char *local; (local = strstr(open, ")::"));)
        open = local + 1;
    for (int tries = 0; tries < MOST_TRIES && (open = strchr(open, '(')); tries++, open++) {
        AUTO_FREE char *bare = xstrndup(name, (size_t)(open - name) - (open > name && open[-1] == ' '));
        if (text_matches(pattern, bare))
            return true;
    }
    return false;
}

static void add_line(struct line_set *lines, line_id line)
{
    lines->has[line] = true;
    if (lines->first == NO_ID)
        lines->first = line;
}

/* `number` 0 stands for every line. */
static void add_lines_of_file(const struct profile *profile, const char *pattern, unsigned long number,
                              struct line_set *lines)
{
    const char *last_file = NULL;
    bool matches = false;
    for (line_id id = 0; id < profile->lines.count; id++) {
        const struct line *line = line_at(profile, id);
        if (!*line->file || (number && line->number != number))
            continue;
        if (line->file != last_file)
            matches = text_matches_path(pattern, last_file = line->file);
        if (matches)
            add_line(lines, id);
    }
}

static void add_lines_of_functions(const struct profile *profile, const bool *functions,
                                   struct line_set *lines)
{
    lines->grain = BY_FUNCTION;
    for (line_id id = 0; id < profile->lines.count; id++)
        if (functions[line_at(profile, id)->function])
            add_line(lines, id);
    /* A function is first met under the name from its symbol table, which has no file. */
    for (line_id id = 0;
         lines->first != NO_ID && !line_at(profile, lines->first)->number && id < profile->lines.count; id++)
        if (lines->has[id] && line_at(profile, id)->number)
            lines->first = id;
}

static void add_pattern(const struct profile *profile, const char *pattern, struct line_set *lines)
{
    const char *colon = strrchr(pattern, ':');
    char *end = NULL;
    unsigned long number = colon && isdigit((unsigned char)colon[1]) ? strtoul(colon + 1, &end, 10) : 0;
    if (number && !*end) {
        AUTO_FREE char *file = xstrndup(pattern, (size_t)(colon - pattern));
        add_lines_of_file(profile, file, number, lines);
        if (lines->first != NO_ID)
            return;
    }
    AUTO_FREE bool *functions = xcalloc(profile->functions.count + 1, sizeof *functions);
    for (function_id id = 0; id < profile->functions.count; id++)
        functions[id] = function_matches(pattern, function_at(profile, id)->name);
    add_lines_of_functions(profile, functions, lines);
    if (lines->first == NO_ID)
        add_lines_of_file(profile, pattern, 0, lines);
}

void line_set_widen(const struct profile *profile, struct line_set *lines)
{
    AUTO_FREE bool *functions = xcalloc(profile->functions.count + 1, sizeof *functions);
    for (line_id id = 0; id < profile->lines.count; id++)
        functions[line_at(profile, id)->function] |= lines->has[id];
    add_lines_of_functions(profile, functions, lines);
}

struct line_set selector_lines(const struct profile *profile, const struct selector *selector)
{
    struct line_set lines = {xcalloc(profile->lines.count + 1, sizeof *lines.has), BY_LINE, NO_ID};
    enum grain grain;
    uint32_t site;
    if (selector->kind == SELECT_PATTERN)
        add_pattern(profile, selector->pattern, &lines);
    if (!selector_site(profile, selector, &grain, &site))
        return lines;

    add_line(&lines, grain == BY_LINE ? site : function_at(profile, site)->first_line);
    if (grain == BY_FUNCTION) {
        line_set_widen(profile, &lines);
    } else if (selector->kind == SELECT_LINE && selector_detail(selector) & DETAIL_ANY_FUNCTION) {
        const struct line *line = line_at(profile, site);
        for (line_id id = 0; id < profile->lines.count; id++)
            lines.has[id] =
                line_at(profile, id)->file == line->file && line_at(profile, id)->number == line->number;
    }
    return lines;
}
