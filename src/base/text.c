#include "base/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <wchar.h>
#include <xxhash.h>

#include "base/alloc.h"

/* The length of the UTF-8 character at `text`, or 0. mbrtowc will not do: it follows the locale. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~(*code << 24));
    if (length < 2 || length > 4)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static char *cleaned(const char *text, bool printable)
{
    char *copy = xmalloc(strlen(text) * 4 + 1), *end = copy;
    while (*text) {
        uint32_t code;
        size_t length = decode(text, &code);
        if (length && !(printable && is_control(code))) {
            end = mempcpy(end, text, length);
            text += length;
        } else if (printable) {
            end += snprintf(end, sizeof "\\xNN", "\\x%02x", (unsigned char)*text++);
        } else {
            end = stpcpy(end, "\xef\xbf\xbd");
            text++;
        }
    }
    *end = '\0';
    return copy;
}

char *text_utf8(const char *text)
{
    return cleaned(text, false);
}

char *text_printable(const char *text)
{
    return cleaned(text, true);
}

size_t text_width(const char *printable)
{
    size_t width = 0;
    while (*printable) {
        uint32_t code;
        size_t length = decode(printable, &code);
        int columns = length > 1 ? wcwidth((wchar_t)code) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
        printable += length ? length : 1;
    }
    return width;
}

void text_list_add(char **list, const char *separator, const char *item)
{
    *list = *list ? reconcat(*list, *list, separator, item, NULL) : xstrdup(item);
}

uint64_t text_hash(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool text_matches_path(const char *pattern, const char *path)
{
    while (!text_matches(pattern, path)) {
        path = strchr(path, '/');
        if (!path)
            return false;
        path++;
    }
    return true;
}
