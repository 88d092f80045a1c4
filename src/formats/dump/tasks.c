/* The goroutines and other tasks in a dump's text. */
#include "base/i18n.h"
#include "formats/dump/text.h"

/* The caller frees it. */
static char *name_group(const struct inspection *inspection, const struct task_group *group)
{
    const char *name = inspection->tasks.items[group->first].name;
    size_t others = group->count - 1;
    if (!others)
        return xasprintf(inspection->has_goroutines ? _("Goroutine %s") : _("Task %s"), name);
    return xasprintf(inspection->has_goroutines
                         ? ngettext("Goroutine %s and %zu more", "Goroutine %s and %zu more", others)
                         : ngettext("Task %s and %zu more", "Task %s and %zu more", others),
                     name, others);
}

static struct phrase activity_of(const struct task_group *group)
{
    struct phrase words = wait_words(&group->wait);
    if (!words.length)
        phrase_add(&words, "%s", _(group->state));
    return words;
}

void dump_sum_up_goroutines(FILE *out, const struct inspection *inspection, size_t most)
{
    for (size_t i = 0; i < inspection->task_groups.count && i < most; i++) {
        const struct task_group *group = &inspection->task_groups.items[i];
        const struct inspected_frame *frame = &group->frames.items[group->telling_frame];
        AUTO_FREE char *who = name_group(inspection, group),
                       *place = dump_describe_place(&frame->location, frame->module_path);
        dump_print_line(out, DUMP_INDENT, "%s, %s", who, place);
        dump_print_line(out, DUMP_DETAIL_INDENT, "%s", activity_of(group).text);
    }
    if (inspection->task_groups.count > most)
        dump_print_line(out, DUMP_INDENT, "...");
}

void dump_print_tasks(FILE *out, const struct inspection *inspection)
{
    VEC_EACH (group, &inspection->task_groups) {
        AUTO_FREE char *who = name_group(inspection, group);
        fputc('\n', out);
        dump_print_line(out, 0, "%s: %s", who, activity_of(group).text);
        dump_print_stack(out, &group->frames, NULL, group->cut);
    }
    if (inspection->unread_tasks)
        dump_print_line(out, 0,
                        ngettext("%zu more task was not read, to keep the pause short.",
                                 "%zu more tasks were not read, to keep the pause short.",
                                 inspection->unread_tasks),
                        inspection->unread_tasks);
}
