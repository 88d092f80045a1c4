#include "cli/run.h"

#include "base/i18n.h"
#include "cli/console.h"
#include "cli/files.h"
#include "cli/sampling.h"
#include "query/summary.h"

/* CSV has no place for them. */
static void say_warnings(const struct table *table)
{
    remark_list remarks = {0};
    summary_remarks(table, READER_OF_REPORT, &remarks);
    VEC_EACH (remark, &remarks)
        if (remark->kind == REMARK_WARNING)
            console_say("%s", remark->text);
    remarks_deinit(&remarks);
}

/* Calls that were counted are shown in text whatever the view. */
static struct error *append_calls(struct session *session, FILE *stream, unsigned width)
{
    struct table *table;
    TRY(session_query(session, &(struct query){.view = VIEW_CALLS}, &table));
    fputc('\n', stream);
    struct error *error = report_write(stream, table, &(struct report_options){.width = width});
    table_destroy(table);
    return error;
}

/* As text, the source view is the whole file. */
static struct error *write_view(struct session *session, FILE *stream, const struct table *table,
                                struct report_options options)
{
    if (view_get(table->view)->subject != SUBJECT_FILE || options.format != REPORT_TEXT)
        return report_write(stream, table, &options);
    struct source *source = session_read_source(session, table->subject.file, table->subject.module_id);
    if (source->note)
        console_say("%s", source->note);
    options.source_lines = source->lines.items;
    options.source_line_count = source->lines.count;
    struct error *error = report_write(stream, table, &options);
    source_destroy(source);
    return error;
}

static struct error *print_view(const struct sampling *sampling, struct output *output)
{
    const struct request *request = sampling->request;
    struct report_options options = request->report;
    struct query query = request->query;
    options.width = output_is_terminal(output) ? console_width(STDOUT_FILENO) : 0;
    report_prepare_query(&options, &query);
    if (arguments_have(request->arguments, OPTION_UNFOLD))
        query.fold_above = 0;

    struct table *table;
    FILE *stream = NULL;
    TRY(session_query(sampling->session, &query, &table));
    if (options.format == REPORT_CSV && !request->arguments->files.count)
        say_warnings(table);
    struct error *error = output_begin(output, sampling->first_pid, &stream);
    if (!error)
        error = write_view(sampling->session, stream, table, options);
    table_destroy(table);
    if (!error && request->session.counted_count && query.view != VIEW_CALLS && options.format == REPORT_TEXT)
        error = append_calls(sampling->session, stream, options.width);
    return error;
}

/* Over all rows, not only those printed. */
static struct error *check_growth(struct session *session, const struct request *request)
{
    double allowed = request->arguments->options[OPTION_FAIL_ABOVE].number;
    struct query query = request->query;
    struct table *table;
    query.top = 0;
    query.hide_parked = true;
    TRY(session_query(session, &query, &table));
    const struct row *worst = NULL;
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++)
        if (row->significant && row->growth > (worst ? worst->growth : allowed))
            worst = row;
    struct error *error = NULL;
    if (worst) {
        AUTO_FREE char *place = place_format(&worst->place);
        error = error_new(_("%s%s%s grew by %.1f points; --fail-above allows %g"), worst->place.function,
                          *place ? " " : "", place, worst->growth, allowed);
    }
    table_destroy(table);
    return error;
}

static struct error *report(struct sampling *sampling, struct output *output)
{
    const struct request *request = sampling->request;
    if (request->arguments->files.count) {
        TRY(files_open(request, &sampling->session));
    } else {
        TRY(session_create(&request->session, &sampling->session));
        TRY(sampling_run(sampling));
    }
    return print_view(sampling, output);
}

int run_report(const struct request *request)
{
    struct sampling sampling = {.request = request,
                                .fills_stdout = !request->output && request->report.format != REPORT_TEXT};
    struct output *output;
    struct error *error = output_open(request->output, &output);
    if (!error)
        error = files_close_output(output, report(&sampling, output));
    if (!error && arguments_have(request->arguments, OPTION_FAIL_ABOVE))
        error = check_growth(sampling.session, request);
    return sampling_conclude(&sampling, error);
}
