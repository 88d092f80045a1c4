/* Folded stacks: `main;parse;read 60`, outermost first. A frame may end in " (file:line)". */
#include <sys/param.h>

#include "base/i18n.h"
#include "formats/import/scan.h"
#include "formats/import/text.h"

struct folded {
    bool begun;
    module_id module;
    thread_id thread;
};

/* The blank before the line's count, or NULL. */
static char *find_count(char *line, uint64_t *weight_ns)
{
    char *blank = strchr(line, '\0');
    while (blank > line && !strchr(BLANKS, blank[-1]))
        blank--;
    char *cursor = blank;
    return blank > line && scan_scaled(&cursor, COUNT_WEIGHT_NS, weight_ns) && !*cursor ? blank - 1 : NULL;
}

bool folded_resembles(char *line)
{
    uint64_t weight_ns;
    const char *semicolon = strchr(line, ';');
    return find_count(line, &weight_ns) || (semicolon && semicolon[1] && semicolon[1] != ' ');
}

static bool recognises(char *line)
{
    uint64_t weight_ns;
    return *line != '#' && strchr(line, ';') && find_count(line, &weight_ns);
}

static struct location parse_frame(char *text)
{
    trim_end(text);
    struct location location = {.function = skip_blanks(text)};
    char *open = last_parenthesis(location.function);
    if (!open || open == location.function || open[-1] != ' ')
        return location;
    char *close = strchr(open, '\0') - 1;
    *close = '\0';
    if (split_place(open + 1, &location))
        open[-1] = '\0';
    else
        *close = ')';
    return location;
}

static void take_line(void *state, struct text_import *import, char *line)
{
    struct folded *folded = state;
    struct builder *builder = &import->builder;
    uint64_t weight_ns;
    char *blank = find_count(line, &weight_ns);
    if (!*line || (*line == '#' && !(blank && strchr(line, ';'))))
        return;
    if (!blank)
        text_complain(import, import->line_number,
                      _("a folded stack must end in a space and a count, as in `main;parse 12`"));
    if (!blank || !weight_ns)
        return;
    if (!folded->begun)
        *folded = (struct folded){true, builder_module(builder, "", ""),
                                  builder_thread(builder, 0, 0, builder->reading->name)};
    builder->stack.count = 0;
    bool cut = scan_literal(&line, CUT_STACK_ROOT ";");
    for (char *end = blank; end;) {
        *end = '\0';
        end = memrchr(line, ';', (size_t)(end - line));
        struct location location = parse_frame(end ? end + 1 : line);
        if (*location.function)
            VEC_PUSH(&builder->stack, builder_frame(builder, folded->module, 0, &location, 1));
    }
    uint64_t count = MAX((weight_ns + COUNT_WEIGHT_NS / 2) / COUNT_WEIGHT_NS, 1);
    struct sample sample = {.weight_ns = weight_ns,
                            .count = (uint32_t)MIN(count, UINT32_MAX),
                            .thread = folded->thread,
                            .cut = cut};
    text_add_sample(import, sample);
}

const struct text_format folded_format = {
    .name = "folded",
    .state_size = sizeof(struct folded),
    .recognises = recognises,
    .take_line = take_line,
};
