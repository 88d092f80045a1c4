#include "formats/recorder.h"

#include "base/i18n.h"
#include "formats/output.h"
#include "formats/recording/writer.h"
#include "profile/contents.h"
#include "query/readout.h"

struct recorder {
    struct output *output; /* NULL once it is closed */
    struct writer *writer;
    char *name;
    bool begun;
};

struct error *recorder_create(const char *path, struct profile *profile,
                              const struct recorder_options *options, struct recorder **result)
{
    struct output *output;
    *result = NULL;
    TRY((options->with_values ? output_open_private : output_open)(path, &output));
    if (output_is_terminal(output)) {
        output_discard(output);
        return error_usage(
            _("a recording cannot be written to a terminal; name a file with -o, or use a pipe"));
    }
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){
        .output = output,
        .writer = writer_create(profile, options),
        .name = xstrdup(output_name(output)),
    };
    *result = recorder;
    return NULL;
}

struct error *recorder_begin(struct recorder *recorder, pid_t pid)
{
    if (recorder->begun)
        return NULL;
    FILE *stream;
    TRY(output_begin(recorder->output, pid, &stream));
    recorder->begun = true;
    free(recorder->name);
    recorder->name = xstrdup(output_name(recorder->output));
    writer_begin(recorder->writer, stream);
    return output_flush(recorder->output);
}

void recorder_skip_to(struct recorder *recorder, uint64_t from_ns)
{
    writer_skip_to(recorder->writer, from_ns);
}

void recorder_add_sample(struct recorder *recorder, const struct sample *sample)
{
    writer_add_sample(recorder->writer, sample);
}

void recorder_add_snapshot(struct recorder *recorder, const struct sample *sample,
                           const struct snapshot_arguments *arguments, size_t count)
{
    writer_add_snapshot(recorder->writer, sample, arguments, count);
}

struct error *recorder_flush(struct recorder *recorder)
{
    if (!recorder->begun || !recorder->output)
        return NULL;
    writer_flush(recorder->writer, false);
    return output_flush(recorder->output);
}

struct error *recorder_finish(struct recorder *recorder)
{
    if (!recorder->begun || !recorder->output)
        return NULL;
    writer_flush(recorder->writer, true);
    struct error *error = output_close(recorder->output);
    recorder->output = NULL;
    return error;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    output_discard(recorder->output);
    writer_destroy(recorder->writer);
    free(recorder->name);
    free(recorder);
}

uint64_t recorder_bytes(const struct recorder *recorder)
{
    return writer_bytes(recorder->writer);
}

const char *recorder_name(const struct recorder *recorder)
{
    return recorder->name;
}

static void save_sample(void *writer, const struct sample *sample)
{
    writer_add_sample(writer, sample);
    if (writer_is_full(writer))
        writer_flush(writer, false);
}

static void save_snapshot(void *writer, const struct sample *sample,
                          const struct snapshot_arguments *arguments, size_t count)
{
    writer_add_snapshot(writer, sample, arguments, count);
}

struct error *recording_save(struct profile *profile, const char *path,
                             const struct recorder_options *options)
{
    struct recorder *recorder;
    struct error *error = recorder_create(path, profile, options, &recorder);
    if (!recorder)
        return error;
    error = recorder_begin(recorder, profile_facts(profile)->pid);
    if (!error) {
        profile_each_saved_sample(profile, save_sample, recorder->writer);
        profile_each_snapshot(profile, save_snapshot, recorder->writer);
        error = recorder_finish(recorder);
    }
    recorder_destroy(recorder);
    return error;
}
