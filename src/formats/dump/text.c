#include "formats/dump/report.h"

#include <stdarg.h>

#include "base/i18n.h"
#include "base/phrase.h"
#include "base/text.h"
#include "formats/dump/text.h"

enum {
    MOST_NAMED_THREADS = 16,
    MOST_SOURCE_BYTES = 160,
    REPEATS_SHOWN = 3, /* of a frame that calls itself, at each end */
};

void dump_print_line(FILE *out, int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(text);
    fprintf(out, "%*s%s\n", indent, "", printable);
}

char *dump_describe_place(const struct location *location, const char *module_path)
{
    if (location->line)
        return xasprintf(_("%s at %s:%u"), location->function, text_base_name(location->file),
                         location->line);
    if (!*module_path)
        return xstrdup(location->function);
    return xasprintf(_("%s in %s"), location->function, text_base_name(module_path));
}

char *dump_describe_activity(const struct inspected_thread *thread)
{
    const char *state = _(thread_state_name(thread->state));
    if (thread->state == STATE_STOPPED && *thread->wait.words)
        return xasprintf("%s: %s", state, thread->wait.words);
    return xstrdup(*thread->wait.words ? thread->wait.words : state);
}

void dump_print_holds(FILE *out, int indent, const struct inspected_thread *thread)
{
    VEC_EACH (lock, &thread->holds)
        dump_print_line(out, indent, _("holds %s"), *lock);
}

static void print_source(FILE *out, const char *source)
{
    AUTO_FREE char *line = xstrndup(source, MOST_SOURCE_BYTES);
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    dump_print_line(out, DUMP_DETAIL_INDENT, "| %s", line);
}

/* Neighbours that lack a value for the same reason share a line. */
static void print_variables(FILE *out, const variable_list *variables)
{
    struct phrase names = {0};
    for (size_t i = 0; i < variables->count; i++) {
        const struct variable *variable = &variables->items[i], *next = variable + 1;
        phrase_add(&names, "%s%s", names.length ? ", " : "", variable->name);
        if (!variable->known && i + 1 < variables->count && strcmp(next->value, variable->value) == 0 &&
            names.length < MOST_SOURCE_BYTES / 2)
            continue;
        dump_print_line(out, DUMP_DETAIL_INDENT, "%s = %s", names.text, variable->value);
        phrase_cut(&names, 0);
    }
}

static void print_frame(FILE *out, struct dump *dump, size_t thread, size_t index, bool in_detail)
{
    const struct inspected_frame *frame = &dump->inspection->threads.items[thread].frames.items[index];
    AUTO_FREE char *place = dump_describe_place(&frame->location, frame->module_path);
    dump_print_line(out, DUMP_INDENT, "#%-2zu %s%s%s", index, place, frame->inlined ? _(" (inlined)") : "",
                    frame->inferred ? _(" (inferred)") : "");
    if (!in_detail)
        return;
    const char *source = dump_source_line(dump, frame);
    if (source)
        print_source(out, source);
    variable_list variables = {0};
    dump_variables(dump, thread, index, &variables);
    print_variables(out, &variables);
    variable_list_deinit(&variables);
}

static size_t count_repeats(const struct inspected_thread *thread, size_t first)
{
    const struct location *location = &thread->frames.items[first].location;
    size_t end = first + 1;
    while (end < thread->frames.count && thread->frames.items[end].location.function == location->function &&
           thread->frames.items[end].location.line == location->line)
        end++;
    return end - first;
}

/* The values of libraries' frames are left out, unless the program's own have none to show. */
static void print_stack(FILE *out, struct dump *dump, size_t index)
{
    const struct inspected_thread *thread = &dump->inspection->threads.items[index];
    const struct inspected_frame *frames = thread->frames.items;
    bool has_own_lines = thread->frames.count && frames[thread->telling_frame].own &&
                         frames[thread->telling_frame].location.line;
    for (size_t first = 0, repeats; first < thread->frames.count; first += repeats) {
        repeats = count_repeats(thread, first);
        size_t hidden = repeats > 2 * REPEATS_SHOWN + 1 ? repeats - (size_t)2 * REPEATS_SHOWN : 0;
        for (size_t i = first; i < first + repeats; i++) {
            if (hidden && i == first + REPEATS_SHOWN) {
                dump_print_line(out, DUMP_INDENT,
                                ngettext("... %zu more frame on the same line",
                                         "... %zu more frames on the same line", hidden),
                                hidden);
                i += hidden;
            }
            print_frame(out, dump, index, i,
                        frames[i].own ||
                            (!has_own_lines && frames[i].module && frames[i].module->is_executable));
        }
    }
    if (thread->cut)
        dump_print_line(out, DUMP_INDENT, "%s", _("... the stack could not be followed further"));
}

static void print_others(FILE *out, const struct inspection *inspection, const thread_indexes *group)
{
    AUTO_FREE char *list = xstrdup("");
    for (size_t i = 1; i < group->count && i <= MOST_NAMED_THREADS; i++) {
        char *longer = xasprintf("%s %d", list, inspection->threads.items[group->items[i]].tid);
        free(list);
        list = longer;
    }
    size_t others = group->count - 1;
    dump_print_line(out, DUMP_INDENT,
                    ngettext("%zu more thread has the same stack:%s%s",
                             "%zu more threads have the same stack:%s%s", others),
                    others, list, others > MOST_NAMED_THREADS ? " ..." : "");
}

static void print_group(FILE *out, struct dump *dump, const thread_indexes *group)
{
    const struct inspected_thread *thread = &dump->inspection->threads.items[group->items[0]];
    AUTO_FREE char *activity = dump_describe_activity(thread);
    fputc('\n', out);
    dump_print_line(out, 0, _("Thread %d (%s): %s"), thread->tid, thread->name, activity);
    if (thread->spared)
        dump_print_line(
            out, DUMP_INDENT, "%s",
            _("it was left asleep, since a stop could disturb this call; some values may be missing"));
    else if (!thread->stopped)
        dump_print_line(out, DUMP_INDENT, "%s", _("it would not stop"));
    if (group->count > 1)
        print_others(out, dump->inspection, group);
    dump_print_holds(out, DUMP_INDENT, thread);
    if (*thread->wait.call)
        dump_print_line(out, DUMP_INDENT, "%s", thread->wait.call);
    print_stack(out, dump, group->items[0]);
}

static void print_module_notes(FILE *out, const struct dump *dump)
{
    struct dict seen = DICT_OF_KEYS(const struct module *);
    const char *gap = "\n";
    VEC_EACH (thread, &dump->inspection->threads) {
        VEC_EACH (frame, &thread->frames) {
            bool added;
            dict_intern(&seen, (const void *)&frame->module, &added);
            const char *note = added && frame->module ? dump_module_note(dump, frame->module) : NULL;
            if (!note)
                continue;
            fputs(gap, out);
            gap = "";
            dump_print_line(out, 0, "%s: %s", text_base_name(frame->module_path), note);
        }
    }
    dict_deinit(&seen);
}

void dump_report_text(struct dump *dump, FILE *out)
{
    const struct inspection *inspection = dump->inspection;
    size_t count = inspection->threads.count;
    dump_print_verdict(out, dump);
    fputc('\n', out);
    dump_print_line(out, 0, _("Process %d: %s"), inspection->pid, dump->command);
    if (dump->from_core)
        dump_print_line(
            out, 0, ngettext("%zu thread, from a core file", "%zu threads, from a core file", count), count);
    else
        dump_print_line(
            out, 0, ngettext("%zu thread, stopped for %.1f ms", "%zu threads, stopped for %.1f ms", count),
            count, (double)dump->stopped_ns / NS_PER_MS);
    VEC_EACH (group, &inspection->groups)
        print_group(out, dump, group);
    print_module_notes(out, dump);
}
