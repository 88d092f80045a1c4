/* Splits text into lines, learns its format from them, and keeps account of those that are malformed. */
#include "formats/import/text.h"

#include "base/i18n.h"
#include "formats/import/scan.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_LINE_MIB = 16,
    MAX_LINE_SIZE = MAX_LINE_MIB << 20,
    MAX_PREAMBLE_SIZE = 4 << 20, /* before a line must show the format */
};

struct text {
    struct file_reader reader;
    struct reading *reading;
    const struct text_format *format; /* NULL until it is known */
    void *state;
    struct text_import import;

    VEC(char) line;
    bool after_return;
    VEC(char) preamble; /* lines, each with its NUL */
    size_t lines_seen;
};

void text_complain(struct text_import *import, size_t line_number, const char *complaint)
{
    if (!import->malformed++ || line_number < import->first_malformed) {
        import->first_malformed = line_number;
        import->complaint = complaint;
    }
}

void text_add_sample(struct text_import *import, struct sample sample)
{
    if (!builder_add(&import->builder, sample))
        text_complain(import, import->line_number, _("the sample's time or count is too large"));
}

static void take_line(struct text *text, char *line)
{
    text->import.line_number++;
    text->format->take_line(text->state, &text->import, line);
}

static void choose(struct text *text, const struct text_format *format)
{
    text->format = format;
    text->state = xcalloc(1, format->state_size);
    text->import.builder.facts.engine = format->name;
    for (size_t at = 0; at < text->preamble.count;) {
        char *line = text->preamble.items + at;
        at += strlen(line) + 1;
        take_line(text, line);
    }
    VEC_FREE(&text->preamble);
}

/* Stacks of one frame each have nothing that only folded stacks have, so most lines must look the part. */
static struct error *choose_at_last(struct text *text)
{
    size_t folded = 0, others = 0;
    for (size_t at = 0; at < text->preamble.count;) {
        char *line = text->preamble.items + at;
        at += strlen(line) + 1;
        if (*line && *line != '#')
            ++*(folded_resembles(line) ? &folded : &others);
    }
    if (!folded && !others)
        return error_new(_("%s holds no stacks"), text->reading->name);
    if (folded < others)
        return reading_unknown_format(text->reading);
    choose(text, &folded_format);
    return NULL;
}

static struct error *study_line(struct text *text, const char *line)
{
    static const struct text_format *const formats[] = {&dumps_format, &perf_script_format, &folded_format};
    VEC_APPEND(&text->preamble, line, strlen(line) + 1);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        AUTO_FREE char *copy = xstrdup(line);
        if (formats[i]->recognises(copy)) {
            choose(text, formats[i]);
            return NULL;
        }
    }
    return text->preamble.count > MAX_PREAMBLE_SIZE ? choose_at_last(text) : NULL;
}

static struct error *end_line(struct text *text)
{
    size_t length = text->line.count;
    VEC_PUSH(&text->line, '\0');
    char *line = text->line.items;
    text->line.count = 0;
    text->lines_seen++;
    if (strlen(line) < length) {
        text_complain(&text->import, text->lines_seen, _("it holds a NUL byte"));
        *line = '\0';
    }
    scan_literal(&line, BYTE_ORDER_MARK);
    trim_end(line);
    if (!text->format)
        return study_line(text, line);
    take_line(text, line);
    return NULL;
}

static void publish(struct text *text)
{
    if (!text->import.builder.has_samples)
        return;
    builder_publish(&text->import.builder);
    if (text->import.malformed)
        reading_warn(text->reading,
                     ngettext("%s:%zu: %s; %zu malformed line is left out",
                              "%s:%zu: %s; %zu malformed lines are left out", text->import.malformed),
                     text->reading->name, text->import.first_malformed, text->import.complaint,
                     text->import.malformed);
}

static struct error *take(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    struct text *text = (struct text *)reader;
    for (const uint8_t *end = bytes + size; bytes < end;) {
        const uint8_t *stop = bytes;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        VEC_APPEND(&text->line, bytes, (size_t)(stop - bytes));
        if (text->line.count > MAX_LINE_SIZE)
            return error_new(_("%s:%zu: the line is longer than the limit of %d MiB"), text->reading->name,
                             text->lines_seen + 1, MAX_LINE_MIB);
        if (stop == end)
            break;
        /* A line ends in LF, CR, CR LF or, through two terminals, CR CR LF. */
        if (!text->after_return || text->line.count)
            TRY(end_line(text));
        text->after_return = *stop == '\r';
        bytes = stop + 1;
    }
    publish(text);
    return NULL;
}

static struct error *finish(struct file_reader *reader)
{
    struct text *text = (struct text *)reader;
    if (text->line.count)
        TRY(end_line(text));
    if (!text->format)
        TRY(choose_at_last(text));
    if (text->format && text->format->finish)
        text->format->finish(text->state, &text->import);
    publish(text);
    if (text->import.builder.has_samples)
        return NULL;
    if (text->import.malformed)
        return error_new("%s:%zu: %s", text->reading->name, text->import.first_malformed,
                         text->import.complaint);
    return error_new(_("%s holds no stacks"), text->reading->name);
}

static void destroy(struct file_reader *reader)
{
    struct text *text = (struct text *)reader;
    if (text->format && text->format->deinit)
        text->format->deinit(text->state);
    free(text->state);
    builder_deinit(&text->import.builder);
    VEC_FREE(&text->line);
    VEC_FREE(&text->preamble);
    free(text);
}

struct file_reader *reader_of_text(struct reading *reading)
{
    struct text *text = xmalloc(sizeof *text);
    *text = (struct text){{take, finish, destroy}, .reading = reading};
    builder_init(&text->import.builder, reading, "");
    return &text->reader;
}
