/* Tables as text, JSON and CSV, and the tables of columns and views behind them. */
#include <jansson.h>

#include "base/text.h"
#include "formats/report/report.h"
#include "profile_fixture.h"
#include "query/summary.h"
#include "query/views.h"

static char *write_report(struct fixture *fixture, struct query query, struct report_options options)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    report_prepare_query(&options, &query);
    assert_null(report_write(out, fixture_ask(fixture, &query), &options));
    fclose(out);
    return text;
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text);
}

static void text_is_aligned_and_folded(void **state)
{
    for (int round = 0; round < 160; round++) {
        SPEND(*state, "_start:1 main:1 work:11", 3);
        SPEND(*state, "_start:1 main:2", 1, 0, WAIT_SLEEP);
    }
    AUTO_FREE char *text = write_report(*state, (struct query){.top = 2}, (struct report_options){0});
    assert_string_equal(text, "Lines\n"
                              "0.640 s, 640 samples, 1 thread\n"
                              "\n"
                              "Percent  +/-   Self   Ran  Waited  Function   Place     Module\n"
                              "  100.0       100.0  75.0    25.0  <Total>\n"
                              "  100.0  0.3      0  75.0    25.0  _start     libc.c:1  libc.so.6\n"
                              "   75.0  3.4   75.0  75.0       0  work [+1]  app.c:11  app\n"
                              "\n"
                              "[+N]: N more lines are on the same samples; --unfold lists them.\n"
                              "1 more row; --top 0 prints all.\n");
}

static void long_names_fit_the_terminal(void **state)
{
    AUTO_FREE char *stack = xasprintf("main:1 %s%0200d:11", "ünïcödé", 0);
    SPEND(*state, stack, 500);
    AUTO_FREE char *text = write_report(*state, (struct query){0}, (struct report_options){.width = 80});
    assert_has(text, "0...0000000000000  app.c:11");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        assert_in_range(text_width(line), 0, 80);
}

static void recursion_is_collapsed_and_a_cut_is_marked(void **state)
{
    SPEND(*state, "? a:1 b:11 a:1 b:11 a:1 b:11 a:1 b:11 c:21/d:31", 5);
    AUTO_FREE char *text =
        write_report(*state, (struct query){.view = VIEW_STACKS}, (struct report_options){0});
    assert_has(text, "d  app.c:31  (inlined)\n       c  app.c:21\n       b  app.c:11\n       a  app.c:1\n"
                     "       ... the last 2 frames, 3 more times\n       ... cut");
    assert_has(text, "100.0% of stacks cut");
    assert_has(text, "Too few samples");
}

static void the_head_offers_remedies(void **state)
{
    SPEND(*state, "main:1", 600, 0, WAIT_POLL, .purpose = PURPOSE_WORK);
    SPEND(*state, "main:2", 300);
    SPEND(*state, "main:3", 100);
    struct narrowing without = {PATTERN("app.c:1"), true, "app.c:1"};
    AUTO_FREE char *text = write_report(*state, (struct query){.narrowings = &without, .narrowing_count = 1},
                                        (struct report_options){0});
    assert_has(text, "60% of the time is parked, waiting for work; --parked hide");
    assert_has(text, "Without app.c:1: 2.50x as fast");
    assert_has(text, "not across threads");
}

static void a_source_file_is_shown_whole(void **state)
{
    SPEND(*state, "main:2", 500);
    const char *lines[] = {"int main()", "{\twork();", "", "}"};
    struct query query = {VIEW_SOURCE, .subject = PATTERN("main")};
    const enum column_id columns[] = {COLUMN_PERCENT, COLUMN_LINE, COLUMN_NONE};
    AUTO_FREE char *text = write_report(
        *state, query,
        (struct report_options){.columns = columns, .source_lines = lines, .source_line_count = 4});
    assert_has(text, "Percent  Line\n"
                     "            1  int main()\n"
                     "  100.0     2  {       work();\n"
                     "            3\n"
                     "            4  }\n");
}

static void names_stay_text(void **state)
{
    SPEND(*state, "=cmd|\"x\",\033[2J\xff:1", 1);
    const enum column_id columns[] = {COLUMN_FUNCTION, COLUMN_LINE, COLUMN_PERCENT, COLUMN_NONE};
    AUTO_FREE char *csv =
        write_report(*state, (struct query){0}, (struct report_options){REPORT_CSV, .columns = columns});
    assert_string_equal(csv, "function,line,percent\n\"'=cmd|\"\"x\"\",\\x1b[2J\\xff\",1,100.000000\n");
    AUTO_FREE char *json =
        write_report(*state, (struct query){0}, (struct report_options){REPORT_JSON, .columns = columns});
    assert_has(json,
               "{\"function\": \"=cmd|\\\"x\\\",\\u001B[2J\xef\xbf\xbd\", \"line\": 1, \"percent\": 100.0}");
}

static void assert_json_fields(const char *text, const enum column_id *fields)
{
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    json_t *row = json_array_get(json_object_get(root, "rows"), 0);
    assert_non_null(row);
    for (; *fields; fields++)
        assert_int_equal(json_object_get(row, column_get(*fields)->name) != NULL,
                         summary_has_field(&(struct summary){0}, *fields));
    json_decref(root);
}

static void every_view_is_written_in_every_format(void **state)
{
    struct fixture *fixture = *state;
    SPEND(fixture, "main:1 \033odd:11", 10, 0, WAIT_MUTEX, "\033lock", .owner = 2, .arguments = "\033x");
    SPEND(fixture, "main:2", 10, 1);
    for (unsigned turn = 0; turn < 9; turn++) {
        SPEND(fixture, "main:3", 1, 2, WAIT_POLL, .purpose = PURPOSE_WORK);
        SPEND(fixture, "main:4 \033odd:12", turn == 4 ? 60 : 1, 2);
    }
    profile_put_call_count(fixture->profile,
                           &(struct call_count){.function = "main", .calls = 1, .note = "\033"});
    profile_add_path(fixture->profile, "main", "a.c", (uint32_t[]){1, 2}, 2, 1);
    struct code code = {.function = "main"};
    VEC_PUSH(&code.bytes, 0xc3);
    profile_add_code(fixture->profile, APP, &code);
    code_deinit(&code);
    for (enum view_id view = 0; view < VIEW_DIFF; view++)
        for (enum report_format format = 0; format < REPORT_FORMAT_COUNT; format++) {
            struct query query = {view, .subject = PATTERN("main")};
            AUTO_FREE char *text = write_report(fixture, query, (struct report_options){.format = format});
            assert_null(strchr(text, '\033'));
            assert_null(strstr(text, "No rows"));
            if (format == REPORT_JSON && view != VIEW_FINDINGS)
                assert_json_fields(text, view_get(view)->fields);
        }
}

static void columns_are_chosen_by_name(void **state)
{
    (void)state;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        for (enum column_id id = COLUMN_NONE + 1, found = id; id < COLUMN_COUNT; id++)
            if (view_has_column(view, id)) {
                assert_null(view_parse_column(view, column_get(id)->name, &found));
                assert_int_equal(found, id);
            }
    struct column_list list;
    assert_null(view_parse_columns(VIEW_LINES, "function,cpu_seconds,function", &list));
    assert_memory_equal(list.ids, ((enum column_id[]){COLUMN_FUNCTION, COLUMN_CPU_SECONDS, COLUMN_NONE}),
                        3 * sizeof *list.ids);
    assert_null(view_parse_columns(VIEW_LINES, "+cpu_seconds", &list));
    assert_int_equal(list.ids[6], COLUMN_CPU_SECONDS);
    assert_int_equal(list.ids[7], COLUMN_FUNCTION);
    struct error *error = view_parse_columns(VIEW_LINES, "percent,,line", &list);
    assert_has(error->message, "choose from percent, margin");
    error_destroy(error);
}

static void a_full_disk_is_an_error(void **state)
{
    SPEND(*state, "main:1", 1);
    FILE *full = fopen("/dev/full", "we");
    struct error *error = report_write(full, ASK(*state, VIEW_LINES), &(struct report_options){0});
    assert_has(error->message, "No space left");
    error_destroy(error);
    fclose(full);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(text_is_aligned_and_folded),
        FIXTURE_TEST(long_names_fit_the_terminal),
        FIXTURE_TEST(recursion_is_collapsed_and_a_cut_is_marked),
        FIXTURE_TEST(the_head_offers_remedies),
        FIXTURE_TEST(a_source_file_is_shown_whole),
        FIXTURE_TEST(names_stay_text),
        FIXTURE_TEST(every_view_is_written_in_every_format),
        FIXTURE_TEST(columns_are_chosen_by_name),
        FIXTURE_TEST(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
