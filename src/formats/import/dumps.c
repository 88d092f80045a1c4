/* Stack dumps, any number to a file, among whatever else their tools print. gdb and pstack write
 *
 *     Thread 2 (Thread 0x7f3428c1e6c0 (LWP 815) "worker"):
 *     #0  0x000055e17ca15749 in parse (n=160) at parse.c:7
 *
 * and eu-stack writes
 *
 *     TID 815:
 *     #0  0x000055e17ca15749 parse - /usr/bin/server
 *         /src/parse.c:7:138
 */
#include <ctype.h>

#include "base/i18n.h"
#include "formats/import/scan.h"
#include "formats/import/text.h"

enum {
    CONTINUATION_INDENT = 4, /* the locals of `bt full` have more */
    MAX_FRAME_SIZE = 1 << 20,
};

struct dumped_frame {
    uint64_t address;
    const char *module;
    struct location location;
    bool holds_previous; /* the frame before was inlined into it */
};

struct dumps {
    int32_t pid, tid;
    char *name;
    bool has_header; /* a thread's header came before this stack */
    bool cut;
    uint64_t next_number;

    VEC(char) text;     /* of the last frame, with a newline before each continuation */
    size_t line_number; /* where that began */
    ptrdiff_t indent;
    struct location chain[MAX_INLINE_DEPTH];
    size_t chain_length;
    module_id module;
    uint64_t address;
    VEC(char *) kept; /* the texts that `chain` points into */
};

static bool scan_frame_number(char **cursor, uint64_t *number)
{
    char *at = *cursor;
    if (!scan_literal(&at, "#") || !scan_decimal(&at, UINT32_MAX, number) || !isblank((unsigned char)*at))
        return false;
    *cursor = skip_blanks(at);
    return true;
}

/* The blank before gdb's list of arguments. Names have parentheses too, as `std::function<void ()>` does. */
static char *find_arguments(char *text)
{
    for (char *open = strstr(text, " ("); open; open = strstr(open + 1, " (")) {
        char *cursor = open + 2;
        if (scan_literal(&cursor, ")") || scan_literal(&cursor, "...)")) {
            if (!*cursor || scan_literal(&cursor, " at ") || scan_literal(&cursor, " from "))
                return open;
        } else if (cursor[strcspn(cursor, "=() ,")] == '=') {
            return open;
        }
    }
    return NULL;
}

static char *find_last(char *text, const char *wanted)
{
    char *last = NULL;
    for (char *found = strstr(text, wanted); found; found = strstr(found + 1, wanted))
        last = found;
    return last;
}

static void join_lines(char *text)
{
    for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n'))
        *end = ' ';
}

static bool parse_gdb_frame(char *text, struct dumped_frame *frame)
{
    join_lines(text);
    frame->location.function = text;
    char *arguments = find_arguments(text);
    if (!arguments)
        return *text == '<'; /* <signal handler called> */
    char *at = find_last(arguments, ") at "), *from = find_last(arguments, ") from ");
    bool placed = at && split_place(at + strlen(") at "), &frame->location);
    if (!placed && from && !strchr(from, '"'))
        frame->module = from + strlen(") from ");
    *arguments = '\0';
    if (strcmp(text, "??") == 0)
        *text = '\0';
    strip_symbol_suffix(text);
    return true;
}

static void parse_eu_stack_frame(char *text, struct dumped_frame *frame)
{
    char *first = strsep(&text, "\n");
    for (char *more; (more = strsep(&text, "\n"));)
        split_place(more, &frame->location);
    char *module = find_last(first, " - ");
    if (module && strchr("/[", module[strlen(" - ")])) {
        *module = '\0';
        frame->module = module + strlen(" - ");
    }
    trim_end(first);
    first = skip_blanks(first);
    if (scan_literal(&first, "- 1")) /* -a marks return addresses */
        first = skip_blanks(first);
    strip_symbol_suffix(first);
    frame->location.function = first;
}

static bool parse_frame(char *text, struct dumped_frame *frame)
{
    *frame = (struct dumped_frame){.module = ""};
    if (!scan_literal(&text, "0x")) {
        frame->holds_previous = *text != '<';
        return parse_gdb_frame(text, frame);
    }
    if (!scan_hex(&text, &frame->address) || (*text && !isspace((unsigned char)*text)))
        return false;
    if (scan_literal(&text, " in ") || scan_literal(&text, " in\n"))
        return parse_gdb_frame(text, frame);
    parse_eu_stack_frame(text, frame);
    return true;
}

/* A log of a terminal holds gdb's colours, and a dump from a web page has no-break spaces. */
static void make_plain(char *line)
{
    char *out = line;
    for (char *in = line; *in;) {
        if (scan_literal(&in, "\033[")) {
            in += strspn(in, DIGITS ";?");
            in += *in != '\0';
        } else if (scan_literal(&in, "\xc2\xa0")) {
            *out++ = ' ';
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

static bool recognises(char *line)
{
    uint64_t number;
    struct dumped_frame frame;
    make_plain(line);
    line = skip_blanks(line);
    return scan_frame_number(&line, &number) && parse_frame(line, &frame);
}

static void free_kept(struct dumps *dumps)
{
    VEC_EACH (text, &dumps->kept)
        free(*text);
    dumps->kept.count = 0;
}

static void end_chain(struct dumps *dumps, struct builder *builder)
{
    if (dumps->chain_length && builder->stack.count <= READER_MAX_DEPTH)
        VEC_PUSH(&builder->stack,
                 builder_frame(builder, dumps->module, dumps->address, dumps->chain, dumps->chain_length));
    dumps->chain_length = 0;
    free_kept(dumps);
}

/* A frame is whole only when the next line shows that it does not go on. */
static void end_frame(struct dumps *dumps, struct text_import *import)
{
    struct builder *builder = &import->builder;
    if (!dumps->text.count)
        return;
    char *text = xstrndup(dumps->text.items, dumps->text.count);
    dumps->text.count = 0;
    struct dumped_frame frame;
    if (!parse_frame(text, &frame)) {
        free(text);
        dumps->cut = true;
        text_complain(import, dumps->line_number,
                      _("this is not a frame as gdb, pstack or eu-stack writes one"));
        return;
    }
    bool after_signal = dumps->chain_length && dumps->chain[0].function[0] == '<';
    if (!frame.holds_previous || after_signal || dumps->chain_length == MAX_INLINE_DEPTH)
        end_chain(dumps, builder);
    dumps->module = builder_module(builder, frame.module, "");
    if (!dumps->chain_length)
        dumps->address = frame.address;
    dumps->chain[dumps->chain_length++] = frame.location;
    VEC_PUSH(&dumps->kept, text);
}

static void end_stack(struct dumps *dumps, struct text_import *import)
{
    struct builder *builder = &import->builder;
    end_chain(dumps, builder);
    /* On opening a core file or changing threads, gdb prints frame 0 alone. */
    if (builder->stack.count && dumps->next_number > !dumps->has_header) {
        struct sample sample = {.weight_ns = COUNT_WEIGHT_NS, .count = 1, .cut = dumps->cut};
        sample.thread = builder_thread(builder, dumps->pid, dumps->has_header ? dumps->tid : 0,
                                       dumps->has_header && dumps->name ? dumps->name : "");
        text_add_sample(import, sample);
        dumps->has_header = false;
    }
    builder->stack.count = dumps->next_number = 0;
    dumps->cut = false;
}

static bool parse_thread_header(char *line, int32_t *tid, char **name)
{
    *name = NULL;
    if (scan_literal(&line, "TID "))
        return scan_id(&line, tid) && *line == ':';
    if (!scan_literal(&line, "Thread ") || !scan_id(&line, tid) || !strstr(line, "):"))
        return false;
    char *open = strchr(line, '"'), *close = strrchr(line, '"');
    if (open != close) {
        *open = *close = '\0';
        *name = open + 1;
    }
    static const char *const labels[] = {"LWP ", "process "};
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        char *cursor = strstr(line, labels[i]);
        if (cursor && scan_literal(&cursor, labels[i]) && scan_id(&cursor, tid))
            break;
    }
    return true;
}

static void take_other_line(struct dumps *dumps, struct text_import *import, char *line)
{
    int32_t id;
    char *name;
    if (parse_thread_header(line, &id, &name)) {
        end_stack(dumps, import);
        free(dumps->name);
        dumps->name = name ? xstrdup(name) : NULL;
        dumps->tid = id;
        dumps->has_header = true;
    } else if (scan_literal(&line, "PID ") && scan_id(&line, &id)) {
        end_stack(dumps, import);
        dumps->pid = id;
    } else if (scan_literal(&line, "Backtrace stopped") || scan_literal(&line, "(More stack frames follow") ||
               scan_literal(&line, "eu-stack: dwfl_thread_getframes")) {
        dumps->cut = true;
    }
}

static void take_line(void *state, struct text_import *import, char *line)
{
    struct dumps *dumps = state;
    uint64_t number;
    make_plain(line);
    char *text = skip_blanks(line);
    bool is_frame = scan_frame_number(&text, &number);
    if (!is_frame && !*text)
        return;
    if (!is_frame && dumps->text.count && text - line == dumps->indent + CONTINUATION_INDENT) {
        if (dumps->text.count < MAX_FRAME_SIZE) {
            VEC_PUSH(&dumps->text, '\n');
            VEC_APPEND(&dumps->text, text, strlen(text));
        }
        return;
    }
    end_frame(dumps, import);
    if (!is_frame) {
        take_other_line(dumps, import, text);
        return;
    }
    if (number < dumps->next_number)
        end_stack(dumps, import);
    dumps->cut |= number != dumps->next_number;
    dumps->next_number = number + 1;
    dumps->line_number = import->line_number;
    dumps->indent = skip_blanks(line) - line;
    VEC_APPEND(&dumps->text, text, strlen(text));
}

static void finish(void *state, struct text_import *import)
{
    end_frame(state, import);
    end_stack(state, import);
}

static void deinit(void *state)
{
    struct dumps *dumps = state;
    free_kept(dumps);
    VEC_FREE(&dumps->kept);
    VEC_FREE(&dumps->text);
    free(dumps->name);
}

const struct text_format dumps_format = {
    .name = "stack dumps",
    .state_size = sizeof(struct dumps),
    .recognises = recognises,
    .take_line = take_line,
    .finish = finish,
    .deinit = deinit,
};
