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

/* A byte of a path that is no UTF-8 is kept by Python as a lone surrogate. */
static size_t encode(uint32_t point, char *bytes)
{
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *bytes = (char)point;
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    *bytes = (char)(0xf00 >> size | point);
    return size;
}

size_t text_from_units(char *text, size_t size, const void *units, size_t count, size_t width)
{
    enum {
        HIGH_HALF = 0xd800,
        LOW_HALF = 0xdc00,
        HALF_BITS = 10,
    };
    size_t used = 0, taken = 0;
    while (taken < count) {
        uint32_t point = 0;
        uint16_t next = 0;
        char bytes[4];
        memcpy(&point, (const char *)units + taken * width, width);
        if (width == sizeof next && taken + 1 < count)
            memcpy(&next, (const char *)units + (taken + 1) * width, width);
        bool is_pair = (point - HIGH_HALF) >> HALF_BITS == 0 && (uint32_t)(next - LOW_HALF) >> HALF_BITS == 0;
        size_t needed =
            encode(is_pair ? 0x10000 + ((point - HIGH_HALF) << HALF_BITS) + next - LOW_HALF : point, bytes);
        if (used + needed >= size)
            break;
        memcpy(text + used, bytes, needed);
        used += needed;
        taken += 1 + (size_t)is_pair;
    }
    text[used] = '\0';
    return taken;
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
