#include "formats/dump/text.h"

#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"

enum {
    MOST_NAMED_THREADS = 16,
    MOST_SOURCE_BYTES = 160,
};

void dump_print_line(FILE *out, int indent, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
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

char *dump_describe_followed(const struct followed_thread *thread)
{
    struct phrase activity = activity_words(thread->state, &thread->wait);
    if (thread->tid != thread->pid)
        return xasprintf(_("process %d, in thread %d (%s): %s"), thread->pid, thread->tid, thread->name,
                         activity.text);
    return xasprintf(thread->is_alone ? _("process %d (%s): %s")
                                      : _("process %d (%s), in its main thread: %s"),
                     thread->pid, thread->name, activity.text);
}

void dump_print_holds(FILE *out, int indent, const struct inspected_thread *thread)
{
    VEC_EACH (lock, &thread->holds)
        dump_print_line(out, indent, _("holds %s"), wait_object_words(lock).text);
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

void dump_print_stack(FILE *out, const inspected_frames *frames, const struct frame_details *details,
                      bool cut)
{
    for (size_t i = 0; i < frames->count; i++) {
        size_t hidden = frames->items[i].repeats;
        if (hidden)
            dump_print_line(out, DUMP_INDENT,
                            ngettext("... %zu more frame on the same line",
                                     "... %zu more frames on the same line", hidden),
                            hidden);
        i += hidden;
        const struct inspected_frame *frame = &frames->items[i];
        AUTO_FREE char *place = dump_describe_place(&frame->location, frame->module_path);
        dump_print_line(out, DUMP_INDENT, "#%-2zu %s%s%s", i, place, frame->inlined ? _(" (inlined)") : "",
                        frame->inferred ? _(" (inferred)") : "");
        if (details && details[i].source)
            print_source(out, details[i].source);
        if (details)
            print_variables(out, &details[i].variables);
    }
    if (cut)
        dump_print_line(out, DUMP_INDENT, "%s", _("... the stack could not be followed further"));
}

static void print_others(FILE *out, const struct inspection *inspection, const thread_indexes *group)
{
    struct phrase list = {0};
    for (size_t i = 1; i < group->count && i <= MOST_NAMED_THREADS; i++)
        phrase_add(&list, " %d", inspection->threads.items[group->items[i]].tid);
    size_t others = group->count - 1;
    dump_print_line(out, DUMP_INDENT,
                    ngettext("%zu more thread has the same stack:%s%s",
                             "%zu more threads have the same stack:%s%s", others),
                    others, list.text, others > MOST_NAMED_THREADS ? " ..." : "");
}

static void print_group(FILE *out, const struct dump *dump, size_t index, const struct frame_details *details)
{
    const struct inspected_thread *thread = &dump->inspection->threads.items[index];
    const thread_indexes *group = &dump->inspection->groups.items[thread->group_index];
    struct phrase activity = activity_words(thread->state, &thread->wait);
    fputc('\n', out);
    dump_print_line(out, 0, _("Thread %d (%s): %s"), thread->tid, thread->name, activity.text);
    if (thread->spared)
        dump_print_line(
            out, DUMP_INDENT, "%s",
            _("it was left asleep, since a stop could disturb this call; some values may be missing"));
    else if (!thread->stopped)
        dump_print_line(out, DUMP_INDENT, "%s", _("it would not stop"));
    if (group->count > 1)
        print_others(out, dump->inspection, group);
    dump_print_holds(out, DUMP_INDENT, thread);
    if (*thread->call)
        dump_print_line(out, DUMP_INDENT, "%s", thread->call);
    dump_print_stack(out, &thread->frames, details, thread->cut);
}

static void print_ending(FILE *out, const struct dump *dump)
{
    if (!dump->inspection->has_goroutines)
        dump_print_tasks(out, dump->inspection);
    fputs(dump->notes.count ? "\n" : "", out);
    VEC_EACH (note, &dump->notes)
        dump_print_line(out, 0, "%s: %s", text_base_name(note->path), note->text);
}

static void print_beginning(FILE *out, const struct dump *dump)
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
    /* They tell more than the threads, which only run them. */
    if (inspection->has_goroutines)
        dump_print_tasks(out, inspection);
}

const struct dump_writer dump_as_text = {true, print_beginning, print_group, print_ending, "\n", "\n", "",
                                         ""};
