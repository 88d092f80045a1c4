#include "formats/export.h"

#include <fnmatch.h>

#include "base/i18n.h"
#include "base/text.h"
#include "formats/export/data.h"
#include "formats/output.h"
#include "query/readout.h"

const struct export_format export_formats[] = {
    {"folded", N_("a line for each stack, in microseconds, for flamegraph.pl and others"),
     "*.@(folded|collapsed)", .write = write_folded},
    {"pprof", N_("for go tool pprof, Pyroscope and Parca"), "*.@(pprof|pb.gz)", .binary = true,
     .write = write_pprof},
    {"speedscope", N_("each thread along its time, for speedscope"), "*.speedscope?(.json)", .timed = true,
     .write = write_speedscope},
    {"callgrind", N_("for KCachegrind and callgrind_annotate"), "@(callgrind.out*|*.callgrind)",
     .write = write_callgrind},
    {"svg", N_("a flame graph that stands alone"), "*.svg", .compares = true, .write = write_svg},
};

const size_t export_format_count = ARRAY_SIZE(export_formats);

const struct export_format *export_format_of_file(const char *path)
{
    for (size_t i = 0; i < export_format_count; i++)
        if (fnmatch(export_formats[i].files, text_base_name(path), FNM_EXTMATCH) == 0)
            return &export_formats[i];
    return NULL;
}

struct error *export_profile(const struct export_format *format, struct profile *profile,
                             const struct export_options *options, struct output *output)
{
    AUTO(export_data_deinit) struct export_data data = {0};
    AUTO(export_data_deinit) struct export_data base = {0};
    AUTO(strings_deinit) struct strings strings = {0};
    FILE *stream;
    struct export_options weighed = *options, of_base = *options;
    bool is_estimate = options->query.metric == METRIC_MEMORY && memory_is_estimate(profile);
    TRY(memory_redirect(&profile, &weighed.query));
    TRY(export_data_collect(&data, profile, &strings, &weighed, format->timed));
    if (options->base) {
        TRY(memory_redirect(&of_base.base, &of_base.query));
        TRY(export_data_collect(&base, of_base.base, &strings, &of_base, false));
    }
    if (is_estimate)
        data.title = strings_format(&strings, _("%s (a rough estimate)"), data.title);
    data.base = options->base ? &base : NULL;
    if (!data.samples.count && !base.samples.count)
        return error_new(_("there are no samples to export; check the options that choose them"));
    TRY(output_begin(output, profile_facts(profile)->pid, &stream));
    format->write(&data, stream);
    return NULL;
}
