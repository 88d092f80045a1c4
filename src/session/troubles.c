#include "session/troubles.h"

#include "base/clock.h"
#include "base/i18n.h"

/* What is worth a word: a share of the whole, and more than a few cases. */
enum {
    LEAST_CASES = 30,
    RUNNING_TICKS_PER_HASTY_ONE = 4,
    TICKS_PER_BRIEF_THREAD = 20,
};

static PRINTF_LIKE(4, 5) void note_if(bool holds, struct profile *profile, const char *topic,
                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = holds ? xvasprintf(format, arguments) : NULL;
    va_end(arguments);
    profile_set_note(profile, topic, text);
}

void troubles_note(struct profile *profile, const struct sampler_progress *progress)
{
    note_if(progress->cut_pid, profile, "cut",
            _("a stop made a long write of process %d come back short, which a few programs lose data by; "
              "with sudo, perf events avoid that"),
            progress->cut_pid);
    note_if(progress->demoted_pid, profile, "setuid",
            _("process %d was sampled as it started a setuid program, which so ran without its privilege; "
              "run tprof with sudo"),
            progress->demoted_pid);
    note_if(progress->stalled_ns, profile, "stalled", _("%.1f s went unwatched while tprof was held up"),
            clock_seconds(progress->stalled_ns));
    note_if(progress->lacks_descriptors, profile, "descriptors", "%s",
            _("some threads are left out: too many open files; raise the hard limit (ulimit -Hn)"));
    note_if(progress->hasty_ticks >= LEAST_CASES && progress->hasty_ticks * RUNNING_TICKS_PER_HASTY_ONE >
                                                        progress->ptrace_ticks + progress->perf_ticks,
            profile, "hasty threads", "%s",
            _("threads sleep and wake thousands of times a second, so their work is underrated beside their "
              "waits"));
    note_if(progress->brief_threads >= LEAST_CASES &&
                progress->brief_threads * TICKS_PER_BRIEF_THREAD > progress->ticks,
            profile, "brief threads", "%s",
            _("many threads live for a tick or two, and a part of their time is missed"));
}
