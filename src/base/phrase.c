#include "base/phrase.h"

#include <stdarg.h>
#include <stdio.h>

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + phrase->length, sizeof phrase->text - phrase->length, format, arguments);
    va_end(arguments);
    phrase->length += strlen(phrase->text + phrase->length);
}

void phrase_cut(struct phrase *phrase, size_t length)
{
    phrase->length = length;
    phrase->text[length] = '\0';
}

void phrase_add_quoted(struct phrase *phrase, char quote, const char *bytes, size_t size, bool more)
{
    static const char special[] = "\n\t\r\\", letters[] = "ntr\\";
    phrase_add(phrase, "%c", quote);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        const char *found = byte ? strchr(special, byte) : NULL;
        if (found || bytes[i] == quote)
            phrase_add(phrase, "\\%c", found ? letters[found - special] : quote);
        else if (byte < ' ' || byte == '\x7f')
            phrase_add(phrase, "\\x%02x", byte);
        else
            phrase_add(phrase, "%c", byte);
    }
    phrase_add(phrase, "%c%s", quote, more ? "..." : "");
}

bool phrase_add_c_string(struct phrase *phrase, const struct memory *memory, uint64_t address, size_t most)
{
    char bytes[MOST_QUOTED + 1];
    size_t size = memory->read(memory, address, bytes, most + 1), length = strnlen(bytes, size);
    if (size)
        phrase_add_quoted(phrase, '"', bytes, length > most ? most : length, length == size);
    return size;
}
