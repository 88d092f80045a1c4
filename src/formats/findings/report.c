/* What `tprof explain` prints. */
#include "base/i18n.h"
#include "base/text.h"
#include "formats/findings/words.h"
#include "formats/report/json.h"
#include "formats/report/writers.h"

enum {
    STEP_INDENT = 2
};

/* Breaks printable text between its words. */
static void write_wrapped(FILE *out, int indent, size_t width, const char *text)
{
    AUTO_FREE char *words = xstrdup(text);
    size_t used = 0;
    for (char *rest = words, *word; *text && (word = strsep(&rest, " "));) {
        if (used && used + 1 + text_width(word) > width) {
            fputc('\n', out);
            used = 0;
            indent = STEP_INDENT;
        }
        fprintf(out, "%*s%s", used ? 1 : indent, "", word);
        used += (used ? 1 : (size_t)indent) + text_width(word);
    }
    fputs(used ? "\n" : "", out);
}

static void write_finding(FILE *out, const struct finding *finding, size_t width)
{
    AUTO_FREE char *closing = finding_closing_words(finding, READER_OF_REPORT);
    bool opens = finding->kind == FINDING_DEADLOCK;
    write_wrapped(out, 0, width, opens ? closing : "");
    for (size_t i = 0; i < finding->step_count; i++) {
        const struct finding_step *step = &finding->steps[i];
        AUTO_FREE char *words = finding_step_words(finding, i);
        write_wrapped(out, i || opens ? STEP_INDENT : 0, width, words);
        if (step->frame_count > 1 && step->state != STATE_QUEUED)
            report_write_frames(out, &(struct row){.frames = step->frames, .frame_count = step->frame_count},
                                width);
    }
    write_wrapped(out, STEP_INDENT, width, opens ? "" : closing);
}

void findings_write_text(FILE *out, const struct table *table, size_t width)
{
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (row->depth)
            continue;
        write_finding(out, row->finding, width);
        fputc('\n', out);
    }
    if (!table->row_count)
        fprintf(out, "%s\n\n", _("There are no samples to explain."));
    report_write_head(out, table, width);
}

static json_t *step_json(const struct finding *finding, size_t index)
{
    const struct finding_step *step = &finding->steps[index];
    AUTO_FREE char *words = finding_step_words(finding, index);
    json_t *tids = json_array();
    for (size_t i = 0; i < step->thread_count; i++)
        json_array_append_new(tids, json_integer(step->tids[i]));
    return json_pack("{si so so so so}", "pid", step->process.pid, "command",
                     report_json_string(step->process.command), "tids", tids, "text",
                     report_json_string(words), "frames",
                     report_json_frames(step->frames, step->frame_count, false));
}

static json_t *finding_json(const struct finding *finding)
{
    AUTO(finding_words_deinit)
    struct finding_words words = finding_words(finding, READER_OF_REPORT, WORDS_FULL);
    AUTO_FREE char *text = concat(words.first, *words.second ? " " : "", words.second, NULL);
    json_t *steps = json_array();
    for (size_t i = 0; i < finding->step_count; i++)
        json_array_append_new(steps, step_json(finding, i));
    json_t *rate =
        finding->growth.pid ? report_json_number(finding->growth.bytes_per_second, CELL_BYTES) : NULL;
    return json_pack("{ss so so so* so}", "kind", finding_kind_name(finding->kind), "text",
                     report_json_string(text), "percent", report_json_number(finding->percent, CELL_PERCENT),
                     "bytes_per_second", rate, "steps", steps);
}

void findings_write_json(FILE *out, const struct table *table)
{
    report_json_begin(out, table);
    fputs("  \"findings\": [", out);
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (row->depth)
            continue;
        fputs(row > table->rows ? ",\n    " : "\n    ", out);
        report_json_dump(out, finding_json(row->finding));
    }
    fputs(table->row_count ? "\n  ]\n}\n" : "]\n}\n", out);
}
