/* Makes printable text fit a width. */
#include <fnmatch.h>
#include <limits.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"

#define DOTS "..."

static bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Of its start, or of its end. */
static char *part_of(const char *text, size_t width, bool is_end)
{
    size_t length = strlen(text);
    for (size_t size = MIN(length, width * MB_LEN_MAX);; size--) {
        if (size && is_within_character(text[is_end ? length - size : size]))
            continue;
        char *part = xstrndup(is_end ? text + length - size : text, size);
        if (text_width(part) <= width)
            return part;
        free(part);
    }
}

static char *shorten(const char *text, size_t width, size_t end_width)
{
    if (text_width(text) <= width || width <= strlen(DOTS))
        return xstrdup(text);
    AUTO_FREE char *end = part_of(text, MIN(end_width, width - strlen(DOTS)), true);
    AUTO_FREE char *start = part_of(text, width - strlen(DOTS) - text_width(end), false);
    return concat(start, DOTS, end, NULL);
}

char *text_shorten_end(const char *printable, size_t width)
{
    return shorten(printable, width, 0);
}

char *text_shorten_middle(const char *printable, size_t width)
{
    return shorten(printable, width, width / 2);
}

char *text_file_of_command(const char *command)
{
    AUTO_FREE char *words = xstrdup(command);
    char *rest = words;
    for (const char *before = strsep(&rest, " "), *word; (word = strsep(&rest, " ")); before = word) {
        bool is_output = strcmp(before, "-o") == 0 || strncmp(before, "-M", 2) == 0; /* of a compiler */
        if (*word != '-' && !is_output &&
            fnmatch("[!.]*.[[:alpha:]]*([[:alnum:]+])", text_base_name(word), FNM_EXTMATCH) == 0)
            return xstrdup(text_base_name(word));
    }
    return NULL;
}

char *text_shorten_command(const char *printable, size_t width)
{
    size_t name_length = strcspn(printable, " ");
    if (text_width(printable) <= width || (name_length && printable[name_length - 1] == ':'))
        return text_shorten_middle(printable, width);
    AUTO_FREE char *words = xstrdup(printable), *plain = NULL, *file = text_file_of_command(printable);
    char *rest = words;
    const char *name = text_base_name(strsep(&rest, " "));
    text_list_add(&plain, " ", name);
    for (const char *word; (word = strsep(&rest, " "));)
        text_list_add(&plain, " ", *word == '/' ? text_base_name(word) : word);
    AUTO_FREE char *with_file = file ? concat(name, " ", file, " " DOTS, NULL) : NULL;
    return text_shorten_end(text_width(plain) > width && with_file ? with_file : plain, width);
}

static bool is_operator(const char *name, const char *at)
{
    for (size_t back = 0; back < strlen("<=>") && at > name && strchr("<>-=(", at[-1]); back++)
        at--;
    return (size_t)(at - name) >= strlen("operator") &&
           strncmp(at - strlen("operator"), "operator", strlen("operator")) == 0;
}

/* Empties the brackets that lie within `depth` others. Those that open a name, as Rust's do, are a part of
 * it. */
static char *empty_brackets(const char *name, const char brackets[2], unsigned depth)
{
    char *result = xmalloc(2 * strlen(name) + 1), *to = result;
    unsigned level = 0;
    depth += *name == brackets[0];
    for (const char *at = name; *at; at++) {
        bool counts = (*at == brackets[0] || *at == brackets[1]) && !is_operator(name, at) &&
                      !(at > name && at[-1] == '-');
        level -= counts && *at == brackets[1] && level;
        if (level <= depth)
            *to++ = *at;
        if (counts && *at == brackets[0] && level++ == depth && at[1] != brackets[1])
            to = stpcpy(to, "..");
    }
    *to = '\0';
    if (level || strlen(result) > strlen(name))
        memcpy(result, name, strlen(name) + 1);
    return result;
}

char *text_shrink_arguments(const char *name, size_t width)
{
    enum {
        DEEPEST = 2
    };
    char *text = xstrdup(name);
    for (unsigned round = 0; round <= DEEPEST + 1 && text_width(text) > width; round++) {
        char *shrunk =
            round <= DEEPEST ? empty_brackets(text, "<>", DEEPEST - round) : empty_brackets(text, "()", 0);
        free(text);
        text = shrunk;
    }
    return text;
}

char *text_shorten_name(const char *name, size_t width)
{
    AUTO_FREE char *shrunk = text_shrink_arguments(name, width);
    return text_shorten_middle(shrunk, width);
}
