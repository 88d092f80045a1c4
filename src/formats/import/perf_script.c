/* The output of `perf script`. A sample is a header, then its frames, innermost first, each perhaps followed
 * by a line with its place; without a call graph, the one frame ends the header:
 *
 *     my server 812/815 [003] 2261.097885:    2004008 cpu-clock:
 *                 1750 parse+0x20 (/usr/bin/server)
 *       parse.c:7
 */
#include <ctype.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "base/strings.h"
#include "formats/import/scan.h"
#include "formats/import/text.h"

enum {
    MAX_COMMAND_SIZE = 256,
    PLACE_INDENT = 2,
    ADDRESS_WIDTH = 16,
};

struct header {
    const char *command;
    int32_t pid, tid;
    bool timed;
    uint64_t time_ns, period;
    const char *event;
    char *rest;
};

struct perf_script_frame {
    uint64_t address;
    const char *module;
    struct location location;
    bool inlined;
};

struct perf_script {
    struct strings strings;
    const char *event; /* the first, and the only one that counts */
    bool other_events;
    uint64_t first_ns;

    bool in_sample; /* else frames are read, and dropped */
    struct sample sample;
    VEC(struct perf_script_frame) frames;
    bool frame_from_header;
};

static bool ends_word(const char *cursor)
{
    return !*cursor || isblank((unsigned char)*cursor);
}

/* perf writes -1 where it does not know. */
static bool scan_perf_id(char **cursor, int32_t *id)
{
    *id = 0;
    return scan_literal(cursor, "-1") || scan_id(cursor, id);
}

/* What follows the command: ids, processor, time, period and event. The ids and a time or event are needed.
 */
static bool parse_fields(char *cursor, struct header *header)
{
    *header = (struct header){.event = ""};
    if (!scan_perf_id(&cursor, &header->tid))
        return false;
    if (scan_literal(&cursor, "/")) {
        header->pid = header->tid;
        if (!scan_perf_id(&cursor, &header->tid))
            return false;
    }
    if (!ends_word(cursor))
        return false;
    cursor = skip_blanks(cursor);
    if (scan_literal(&cursor, "[")) {
        cursor += strspn(cursor, "-" DIGITS);
        if (!scan_literal(&cursor, "]"))
            return false;
    }
    char *time = cursor = skip_blanks(cursor);
    header->timed = scan_scaled(&time, NS_PER_S, &header->time_ns) && scan_literal(&time, ":");
    char *event = cursor = skip_blanks(header->timed ? time : cursor);
    if (!scan_decimal(&event, UINT64_MAX, &header->period) || !ends_word(event)) {
        header->period = 0;
        event = cursor;
    }
    event = skip_blanks(event);
    size_t length = strcspn(event, BLANKS);
    bool named = length > 1 && event[length - 1] == ':' && isalpha((unsigned char)*event);
    header->rest = named ? event + length : cursor;
    if (named) {
        event[length - 1] = '\0';
        header->event = event;
    }
    return named || header->timed;
}

/* A command may hold blanks and numbers, so the fields are tried after each of its words. */
static bool parse_header(char *line, struct header *header)
{
    char *command = skip_blanks(line);
    for (char *end = command + strcspn(command, BLANKS); *end && end - command < MAX_COMMAND_SIZE;) {
        char *fields = skip_blanks(end);
        if (parse_fields(fields, header)) {
            *end = '\0';
            header->command = command;
            return true;
        }
        end = fields + strcspn(fields, BLANKS);
    }
    return false;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    bool found = length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
    if (found)
        text[length - suffix_length] = '\0';
    return found;
}

static void cut_offset(char *symbol)
{
    char *plus = strrchr(symbol, '+'), *cursor = plus;
    uint64_t offset;
    if (plus && scan_literal(&cursor, "+0x") && scan_hex(&cursor, &offset) && !*cursor)
        *plus = '\0';
}

static bool parse_frame(char *line, struct perf_script_frame *frame)
{
    char *symbol = skip_blanks(line);
    *frame = (struct perf_script_frame){.module = ""};
    if (!scan_hex(&symbol, &frame->address) || !ends_word(symbol))
        return false;
    frame->inlined = cut_suffix(symbol, " (inlined)");
    char *open = last_parenthesis(symbol);
    if (open && open[-1] == ' ') {
        cut_suffix(open, ")");
        cut_suffix(open, " (deleted)");
        open[-1] = '\0';
        frame->module = strcmp(open + 1, "[unknown]") == 0 ? "" : open + 1;
    }
    symbol = skip_blanks(symbol);
    cut_offset(symbol);
    strip_symbol_suffix(symbol);
    frame->location.function = strcmp(symbol, "[unknown]") == 0 ? "" : symbol;
    return true;
}

static bool recognises(char *line)
{
    struct header header;
    uint64_t address;
    char *cursor = skip_blanks(line);
    if (*line == '\t' && scan_hex(&cursor, &address) && cursor - line == 1 + ADDRESS_WIDTH && *cursor == ' ')
        return true;
    return *line != '#' && parse_header(line, &header) && (header.timed || !*skip_blanks(header.rest));
}

static bool take_frame(struct perf_script *perf, char *line)
{
    struct perf_script_frame frame;
    if (!parse_frame(line, &frame))
        return false;
    frame.module = strings_intern(&perf->strings, frame.module);
    frame.location.function = strings_intern(&perf->strings, frame.location.function);
    if (perf->frames.count <= READER_MAX_DEPTH)
        VEC_PUSH(&perf->frames, frame);
    return true;
}

/* Where perf finds no line it writes module[offset] or symbol+offset. */
static void take_place(struct perf_script *perf, char *text)
{
    struct perf_script_frame *frame = &perf->frames.items[perf->frames.count - 1];
    frame->inlined |= cut_suffix(text, " (inlined)");
    char *discriminator = strstr(text, " (discriminator");
    if (discriminator)
        *discriminator = '\0';
    if (split_place(text, &frame->location))
        frame->location.file = strings_intern(&perf->strings, frame->location.file);
}

static void end_sample(void *state, struct text_import *import)
{
    struct perf_script *perf = state;
    struct builder *builder = &import->builder;
    bool counts = perf->in_sample;
    const struct perf_script_frame *frames = perf->frames.items;
    size_t count = perf->frames.count;
    perf->in_sample = false;
    perf->frames.count = 0;
    if (!counts)
        return;

    /* This is how perf ends a stack that it could not follow. */
    perf->sample.cut = count && frames[count - 1].address == UINT64_MAX;
    count -= perf->sample.cut;
    struct location chain[MAX_INLINE_DEPTH];
    builder->stack.count = 0;
    for (size_t i = 0, length = 0; i < count; i++) {
        chain[length++] = frames[i].location;
        if (frames[i].inlined && i + 1 < count && frames[i + 1].address == frames[i].address &&
            length < MAX_INLINE_DEPTH)
            continue;
        module_id module = builder_module(builder, frames[i].module, "");
        VEC_PUSH(&builder->stack, builder_frame(builder, module, frames[i].address, chain, length));
        length = 0;
    }
    text_add_sample(import, perf->sample);
    if (!builder->facts.untimed)
        builder->facts.watched_ns =
            MAX(builder->facts.watched_ns, perf->sample.time_ns + perf->sample.weight_ns);
}

/* A processor with two kinds of cores has one event under two names, such as cpu_atom/cycles/. */
static const char *event_kind(const char *event)
{
    const char *slash = strchr(event, '/');
    return slash && strncmp(event, "cpu_", strlen("cpu_")) == 0 ? slash : event;
}

static void take_first_header(struct perf_script *perf, struct builder *builder, const struct header *header)
{
    bool clock = strstr(header->event, "cpu-clock") || strstr(header->event, "task-clock");
    perf->event = strings_intern(&perf->strings, header->event);
    perf->first_ns = header->time_ns;
    builder->facts.command = strings_intern(&perf->strings, header->command);
    builder->facts.pid = header->pid ? header->pid : header->tid;
    builder->facts.untimed = !clock || !header->period || !header->timed;
    if (!builder->facts.untimed)
        builder->facts.rate_hz = (double)NS_PER_S / (double)header->period;
    if (header->period && clock)
        builder->facts.quantity = builder->facts.unit = "";
    else if (header->period && *perf->event)
        builder->facts.quantity = perf->event;
}

/* One that is too large stays so, for the builder to refuse. */
static uint64_t weight_of(const struct builder *builder, uint64_t period)
{
    if (!period)
        return COUNT_WEIGHT_NS;
    return weighs_counts(&builder->facts) ? MIN(period, UINT64_MAX / COUNT_WEIGHT_NS) * COUNT_WEIGHT_NS
                                          : period;
}

static void take_header(struct perf_script *perf, struct builder *builder, const struct header *header)
{
    if (!perf->event)
        take_first_header(perf, builder, header);
    if (strcmp(event_kind(header->event), event_kind(perf->event)) != 0) {
        if (!perf->other_events)
            reading_note(builder->reading, _("of its several events only the first, %s, is shown"),
                         perf->event);
        perf->other_events = true;
        return;
    }
    perf->in_sample = true;
    perf->sample = (struct sample){
        .time_ns = builder->facts.untimed ? 0 : header->time_ns - MIN(header->time_ns, perf->first_ns),
        .weight_ns = weight_of(builder, header->period),
        .count = 1,
        .thread = builder_thread(builder, header->pid, header->tid, header->command),
    };
    perf->frame_from_header = take_frame(perf, header->rest);
}

static bool take_stack_line(struct perf_script *perf, char *line)
{
    if (perf->frames.count && strspn(line, " ") == PLACE_INDENT) {
        take_place(perf, line + PLACE_INDENT);
        return true;
    }
    if (perf->frame_from_header && *line == '\t') /* then that was a tracepoint's text */
        perf->frames.count = 0;
    perf->frame_from_header = false;
    return take_frame(perf, line);
}

/* Only a header ends a sample. A blank line would do, but not in a file that was saved double-spaced. */
static void take_line(void *state, struct text_import *import, char *line)
{
    struct perf_script *perf = state;
    struct header header;
    if (!*line || *line == '#')
        return;
    bool indented = isblank((unsigned char)*line);
    if (strstr(line, " PERF_RECORD_")) {
        end_sample(perf, import);
    } else if (*line != '\t' && parse_header(line, &header)) {
        end_sample(perf, import);
        take_header(perf, &import->builder, &header);
    } else if (!take_stack_line(perf, line)) {
        text_complain(import, import->line_number,
                      _("this is neither a frame of `perf script`, nor a header with a command, a thread, "
                        "and a time or event"));
        if (!indented) /* it may have been a header, whose frames must not join the sample before */
            end_sample(perf, import);
    }
}

static void deinit(void *state)
{
    struct perf_script *perf = state;
    strings_deinit(&perf->strings);
    VEC_FREE(&perf->frames);
}

const struct text_format perf_script_format = {
    .name = "perf script",
    .state_size = sizeof(struct perf_script),
    .recognises = recognises,
    .take_line = take_line,
    .finish = end_sample,
    .deinit = deinit,
};
