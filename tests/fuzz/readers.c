#include "readers.h"

#include <assert.h>

#include "base/clock.h"
#include "formats/export.h"
#include "formats/output.h"
#include "formats/recorder.h"
#include "formats/recording/loader.h"
#include "query/views.h"

static void show(struct profile *profile, enum view_id view)
{
    struct query query = {.view = view, .threads = "all", .strip_width = 8, .with_frames = true, .top = 9};
    if (view_get(view)->subject >= SUBJECT_SITE)
        query.subject = (struct selector){SELECT_PATTERN, .pattern = view == VIEW_PATHS ? "parse" : "main"};
    struct table *table = NULL;
    error_destroy(query_run(profile, &query, &table));
    table_destroy(table);
}

static void export(struct profile *profile, const struct export_format *format)
{
    const struct export_options options = {.query.threads = "all", .lines = true};
    struct output *output;
    struct error *error = output_open("/dev/null", &output);
    assert(!error);
    error_destroy(export_profile(format, profile, &options, output));
    output_discard(output);
}

static void use_profile(struct profile *profile, size_t use)
{
    if (use < VIEW_DIFF) {
        show(profile, (enum view_id)use);
    } else if (use < VIEW_DIFF + export_format_count) {
        export(profile, &export_formats[use - VIEW_DIFF]);
    } else {
        struct error *error = recording_save(profile, "/dev/null", &(struct recorder_options){true, true});
        assert(!error);
    }
}

static void read_records(struct reading *reading, const uint8_t *bytes, size_t size)
{
    byte_list records = {(uint8_t *)bytes, size, size};
    for (int copy = 0; copy < 2 && size; copy++) { /* the second is merged */
        struct loader *loader = loader_create(reading);
        loader_take(loader, &records, NS_PER_S);
        loader_destroy(loader);
    }
}

static struct error *read_in_halves(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    TRY(reader->take(reader, bytes, size / 2));
    TRY(reader->take(reader, bytes + size / 2, size - size / 2));
    return reader->finish(reader);
}

void fuzz_reader(const char *target, const uint8_t *bytes, size_t size, bool thorough)
{
    struct reading reading = {.profile = profile_create(), .name = "fuzzed"};
    struct error *error = NULL;
    if (strcmp(target, "records") == 0) {
        read_records(&reading, bytes, size);
    } else {
        struct file_reader *reader =
            strcmp(target, "pprof") == 0 ? reader_of_pprof(&reading) : reader_of_any_format(&reading, true);
        error = read_in_halves(reader, bytes, size);
        reader_destroy(reader);
    }
    assert(!error || strstr(error->message, reading.name));
    assert(!reading.warning || strstr(reading.warning, reading.name));
    const size_t uses = VIEW_DIFF + export_format_count + 1;
    for (size_t use = 0; use < uses && !error; use++)
        if (thorough || use == size % uses)
            use_profile(reading.profile, use);
    error_destroy(error);
    free(reading.warning);
    profile_destroy(reading.profile);
}
