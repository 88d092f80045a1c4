#include "query/summary.h"

#include <inttypes.h>
#include <math.h>

#include "base/i18n.h"
#include "base/text.h"
#include "query/views.h"

enum {
    MAX_NAMED_MODULES = 3
};

static const double least_told_percent = 0.05, parked_hint_percent = 50, late_hint_percent = 5,
                    queued_hint_percent = 10, kernel_hint_percent = 5;

PRINTF_LIKE(3, 4) static void say(remark_list *remarks, enum remark_kind kind, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    VEC_PUSH(remarks, (struct remark){kind, text_printable(text)});
}

static void say_time(const struct summary *summary, remark_list *remarks)
{
    int decimals = summary->seconds < 1 ? 3 : 1;
    if (summary->from_seconds > 0)
        say(remarks, REMARK_FACT, _("%.*f s from %.1f s on"), decimals, summary->seconds,
            summary->from_seconds);
    else if (summary->seconds > 0)
        say(remarks, REMARK_FACT, _("%.*f s"), decimals, summary->seconds);
    if (summary->facts.runs > 1)
        say(remarks, REMARK_FACT, ngettext("%u run", "%u runs", summary->facts.runs), summary->facts.runs);
}

/* Rounded up to a tenth, so that a few do not show as none. */
static double percent_at_most(uint64_t part, uint64_t whole)
{
    return ceil(1000 * (double)part / (double)whole) / 10;
}

static void say_samples(const struct summary *summary, remark_list *remarks)
{
    unsigned long samples = summary->samples;
    say(remarks, REMARK_FACT, ngettext("%lu sample", "%lu samples", samples), samples);
    if (summary->before_samples)
        say(remarks, REMARK_FACT, _("%lu before"), (unsigned long)summary->before_samples);
    if (summary->complete_samples < summary->samples)
        say(remarks, REMARK_FACT, _("%.1f%% of stacks cut"),
            percent_at_most(summary->samples - summary->complete_samples, summary->samples));
}

static void say_memory(const struct summary *summary, remark_list *remarks)
{
    enum {
        TELLING_PART = 20
    };
    AUTO_FREE char *gained = bytes_format((double)summary->gained_bytes),
                   *released = bytes_format((double)summary->released_bytes);
    say(remarks, REMARK_FACT, _("%s gained"), gained);
    if (summary->released_bytes * TELLING_PART > summary->gained_bytes)
        say(remarks, REMARK_FACT, _("%s of older memory given back"), released);
}

static void warn_of_memory(const struct table *table, enum audience reader, remark_list *remarks)
{
    const struct summary *summary = &table->summary;
    AUTO_FREE char *rate = bytes_format(summary->growth.bytes_per_second);
    if (summary->is_of_memory && summary->estimated)
        say(remarks, REMARK_WARNING, "%s",
            _("A rough estimate, from the few page faults that ticks met; allow perf events for more."));
    if (summary->is_of_memory)
        say(remarks, REMARK_WARNING, "%s",
            _("Memory goes to the line that first touched it; another may be keeping it."));
    else if (summary->growth.pid && table->view != VIEW_FINDINGS)
        say(remarks, REMARK_WARNING,
            reader == READER_OF_REPORT || (reader == READER_OF_SCREEN && !summary->has_memory)
                ? _("Process %d grows by %s a second; --metric memory shows where.")
                : _("Process %d grows by %s a second; R shows where."),
            summary->growth.pid, rate);
}

static void say_sampling(const struct summary *summary, remark_list *remarks)
{
    const struct run_facts *facts = &summary->facts;
    if (facts->loss_percent >= least_told_percent)
        say(remarks, REMARK_FACT, _("slows it by %.1f%%"), facts->loss_percent);
    if (summary->inferred_samples * 100 >= summary->samples && summary->inferred_samples)
        say(remarks, REMARK_FACT, _("%.1f%% of stacks partly inferred"),
            percent_at_most(summary->inferred_samples, summary->samples));
    if (facts->rate_hz > 0 && !summary->is_of_tasks)
        say(remarks, REMARK_FACT, _("%.0f Hz"), facts->rate_hz);
    if (*facts->engine)
        say(remarks, REMARK_FACT, "%s", facts->engine);
}

static void say_scope(const struct table *table, enum audience reader, remark_list *remarks)
{
    const struct summary *summary = &table->summary;
    if (summary->is_of_tasks)
        say(remarks, REMARK_FACT, ngettext("%u task", "%u tasks", summary->threads), summary->threads);
    else if (reader != READER_OF_LIVE_SCREEN || !summary->resident_bytes) /* whose title counts the living */
        say(remarks, REMARK_FACT, ngettext("%u thread", "%u threads", summary->threads), summary->threads);
    if (summary->idle_threads)
        say(remarks, REMARK_FACT, ngettext("%u idle left out", "%u idle left out", summary->idle_threads),
            summary->idle_threads);
    if (summary->processes > 1)
        say(remarks, REMARK_FACT, ngettext("%u process", "%u processes", summary->processes),
            summary->processes);
    if (summary->parked_hidden && summary->parked_percent > 0)
        say(remarks, REMARK_FACT, _("%.0f%% parked and hidden"), summary->parked_percent);
    double wall_seconds = table->total.cpu_seconds + table->total.wait_seconds;
    if (100 * table->total.queue_seconds > queued_hint_percent * wall_seconds)
        say(remarks, REMARK_FACT, _("%.0f%% in the run queue"),
            100 * table->total.queue_seconds / wall_seconds);
    if (100 * table->total.fault_seconds > kernel_hint_percent * wall_seconds)
        say(remarks, REMARK_FACT, _("%.0f%% in page faults"),
            100 * table->total.fault_seconds / wall_seconds);
    if (100 * table->total.disk_seconds > kernel_hint_percent * wall_seconds)
        say(remarks, REMARK_FACT, _("%.0f%% waiting for the disk"),
            100 * table->total.disk_seconds / wall_seconds);
}

static void say_modules(const struct summary *summary, remark_list *remarks)
{
    size_t count = summary->modules_without_lines_count;
    if (!count)
        return;
    AUTO_FREE char *names = xstrdup(summary->modules_without_lines[0]);
    for (size_t i = 1; i < count && i < MAX_NAMED_MODULES; i++)
        names = reconcat(names, names, " ", summary->modules_without_lines[i], NULL);
    if (count > MAX_NAMED_MODULES)
        say(remarks, REMARK_FACT, _("no debug information: %s and %zu more"), names,
            count - MAX_NAMED_MODULES);
    else
        say(remarks, REMARK_FACT, _("no debug information: %s"), names);
}

static void say_what_if(const struct summary *summary, remark_list *remarks)
{
    if (summary->focused)
        say(remarks, REMARK_WHAT_IF, _("Focused on %s: %.1f%% of the whole."),
            summary->focused_names ?: "...", summary->kept_percent);
    if (!summary->dropped || summary->speedup <= 0 || facts_weigh_bytes(&summary->facts))
        return;
    if (isinf(summary->speedup)) {
        say(remarks, REMARK_WHAT_IF, "%s",
            ngettext("Without this row nothing is left.", "Without these rows nothing is left.",
                     summary->dropped));
        return;
    }
    AUTO_FREE char *interval =
        isinf(summary->speedup_high)
            ? xasprintf(_("at least %.2fx"), summary->speedup_low)
            : xasprintf(_("%.2f to %.2f"), summary->speedup_low, summary->speedup_high);
    say(remarks, REMARK_WHAT_IF,
        _("Without %s: %.2fx as fast (%s). That holds for one thread's time, not across threads."),
        summary->dropped_names ?: "...", summary->speedup, interval);
}

static void advise_on_length(const struct table *table, enum audience reader, remark_list *remarks)
{
    const struct summary *summary = &table->summary;
    unsigned runs = summary->more_runs, all_runs = runs + (summary->facts.runs ?: 1);
    bool narrowed =
        table->metric != METRIC_WALL || summary->parked_hidden || summary->focused || summary->dropped;
    if (reader == READER_OF_LIVE_SCREEN || summary->is_of_memory)
        return;
    if (summary->from_seconds > 0 && summary->seconds <= 0)
        say(remarks, REMARK_WARNING, _("The profile ends at %.1f s; choose an earlier range."),
            summary->from_seconds);
    else if (narrowed && !table->total.samples)
        say(remarks, REMARK_WARNING, "%s", _("No sample is left; choose another metric, or narrow less."));
    else if (runs && summary->too_short)
        say(remarks, REMARK_WARNING,
            ngettext("Too few samples to mean much: %u more run would settle the top rows (--repeat %u).",
                     "Too few samples to mean much: %u more runs would settle the top rows (--repeat %u).",
                     runs),
            runs, all_runs);
    else if (runs)
        say(remarks, REMARK_WARNING,
            ngettext("%u more run would settle the top rows to 2 points (--repeat %u).",
                     "%u more runs would settle the top rows to 2 points (--repeat %u).", runs),
            runs, all_runs);
    else if (summary->too_short && summary->facts.untimed)
        say(remarks, REMARK_WARNING, "%s", _("Too few samples for fine differences; collect more stacks."));
    else if (summary->too_short && summary->is_of_range)
        say(remarks, REMARK_WARNING, "%s", _("Too few samples to mean much; choose a longer range."));
    else if (summary->too_short && summary->may_repeat)
        say(remarks, REMARK_WARNING, "%s",
            _("Too few samples to mean much; add runs together with --repeat."));
    else if (summary->too_short)
        say(remarks, REMARK_WARNING, "%s",
            _("Too few samples to mean much; watch for longer (-d), or sample faster (-F)."));
}

static void warn(const struct table *table, enum audience reader, remark_list *remarks)
{
    const struct summary *summary = &table->summary;
    bool has_shares = table->view != VIEW_FINDINGS && table->view != VIEW_STALLS;
    if (summary->parked_percent > parked_hint_percent && !summary->parked_hidden &&
        table->metric != METRIC_CPU && has_shares)
        say(remarks, REMARK_WARNING,
            reader == READER_OF_REPORT
                ? _("%.0f%% of the time is parked, waiting for work; --parked hide leaves it out.")
                : _("%.0f%% of the time is parked, waiting for work; W hides it."),
            summary->parked_percent);
    warn_of_memory(table, reader, remarks);
    for (size_t i = 0; i < summary->note_count; i++)
        say(remarks, REMARK_WARNING, "%s", summary->notes[i]);
    if (view_get(table->view)->needs == NEEDS_COUNTS && !table->all_rows && reader == READER_OF_REPORT)
        say(remarks, REMARK_WARNING, "%s", _("No calls were counted; name a function with --count."));
    if (summary->facts.late_percent > late_hint_percent)
        say(remarks, REMARK_WARNING,
            _("Ticks ran late for %.0f%% of the time; a lower rate (-F) or a free processor would help."),
            summary->facts.late_percent);
    if (summary->estimated && !summary->is_of_memory)
        say(remarks, REMARK_WARNING, "%s",
            _("These are estimates: samples were thinned at random to bound memory."));
    advise_on_length(table, reader, remarks);
}

void summary_remarks(const struct table *table, enum audience reader, remark_list *remarks)
{
    say_time(&table->summary, remarks);
    if (table->summary.is_of_memory)
        say_memory(&table->summary, remarks);
    say_samples(&table->summary, remarks);
    say_scope(table, reader, remarks);
    say_sampling(&table->summary, remarks);
    say_modules(&table->summary, remarks);
    say_what_if(&table->summary, remarks);
    warn(table, reader, remarks);
}

void remarks_deinit(remark_list *remarks)
{
    VEC_EACH (remark, remarks)
        free(remark->text);
    VEC_FREE(remarks);
}

static bool is_of_kernel(enum column_id column)
{
    return column == COLUMN_USER_PERCENT || column == COLUMN_KERNEL_PERCENT || column == COLUMN_KERNEL_WORK ||
           (column >= COLUMN_USER_SECONDS && column <= COLUMN_DISK_SECONDS);
}

bool summary_has_field(const struct summary *summary, enum column_id column)
{
    enum cell_type type = column_get(column)->type;
    if (column == COLUMN_MEMORY || (column >= COLUMN_HEAP_BYTES && column <= COLUMN_FILE_BYTES))
        return summary->is_of_memory;
    if (type == CELL_BYTES || type == CELL_BYTES_CHANGE)
        return facts_weigh_bytes(&summary->facts);
    return !is_of_kernel(column) || (summary->facts.knows_kernel && facts_have_seconds(&summary->facts));
}

static bool knows_column(const struct summary *summary, enum column_id column)
{
    enum cell_type type = column_get(column)->type;
    if (column == COLUMN_COMMAND)
        return summary->processes > 1;
    return summary_has_field(summary, column) &&
           (facts_have_seconds(&summary->facts) ||
            (type != CELL_SECONDS && type != CELL_SECONDS_CHANGE && type != CELL_STRIP &&
             column != COLUMN_CPU_PERCENT && column != COLUMN_WAIT_PERCENT && column != COLUMN_STATE));
}

enum column_id summary_column(const struct summary *summary, enum view_id view, enum column_id column)
{
    static const enum column_id of_bytes[COLUMN_COUNT] = {
        [COLUMN_USER_PERCENT] = COLUMN_BYTES,          [COLUMN_CPU_PERCENT] = COLUMN_BYTES,
        [COLUMN_CPU_SECONDS] = COLUMN_BYTES,           [COLUMN_SAMPLES] = COLUMN_BYTES,
        [COLUMN_WAIT_PERCENT] = COLUMN_MEMORY,         [COLUMN_CHANGE_SECONDS] = COLUMN_CHANGE_BYTES,
        [COLUMN_BEFORE_SECONDS] = COLUMN_BEFORE_BYTES, [COLUMN_AFTER_SECONDS] = COLUMN_AFTER_BYTES};
    if (facts_weigh_bytes(&summary->facts) && of_bytes[column] && view_has_column(view, of_bytes[column]) &&
        columns_have(view_get(view)->shown, column))
        column = of_bytes[column];
    else if (column == COLUMN_USER_PERCENT && !summary->facts.knows_kernel)
        column = COLUMN_CPU_PERCENT;
    return knows_column(summary, column) ? column : COLUMN_NONE;
}
