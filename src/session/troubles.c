#include "session/troubles.h"

#include "base/clock.h"
#include "base/i18n.h"

/* What is worth a word: a share of the whole, and more than a few cases. */
enum {
    LEAST_CASES = 30,
    RUNNING_TICKS_PER_STOP = 4,
    TICKS_PER_SKID = 20,
    TICKS_PER_BRIEF_THREAD = 20,
};

static PRINTF_LIKE(4, 5) void note_if(bool holds, struct profile *profile, const char *topic,
                                      const char *format, ...)
{
    AUTO_FREE char *text = holds ? FORMATTED(format) : NULL;
    profile_set_note(profile, topic, text);
}

/* NULL unless many of the samples of running threads were stops for one reason. Those for a script are
 * routine, unless perf was asked for. */
static const char *reason_for_stops(const struct sampler_progress *progress, enum engine asked)
{
    static const char switches[] = N_(
        "Threads that switch very often are sampled by stops, which can shift their shares by some points.");
    static const char *const texts[STOP_REASON_COUNT] = {
        [STOPS_FOR_DEPTH] = N_("Threads whose stacks perf cannot copy whole are sampled by stops."),
        [STOPS_FOR_SWITCHES] = switches,
        [STOPS_FOR_ROOM] = N_("Threads for which perf has no room are sampled by stops."),
        [STOPS_FOR_SCRIPT] =
            N_("Threads that run a script are sampled by stops; --frames native needs none."),
    };
    for (enum stop_reason reason = STOPS_NONE + 1; reason < STOP_REASON_COUNT; reason++)
        if ((reason != STOPS_FOR_SCRIPT || asked == ENGINE_PERF) &&
            progress->stops_for[reason] * RUNNING_TICKS_PER_STOP >
                progress->ptrace_ticks + progress->perf_ticks)
            return _(texts[reason]);
    return NULL;
}

void troubles_note(struct profile *profile, const struct sampler_progress *progress, enum engine asked,
                   bool has_leak_sanitizer)
{
    profile_set_note(profile, "stops", reason_for_stops(progress, asked));
    profile_set_note(profile, "interpreter", progress->script_problem);
    note_if(
        has_leak_sanitizer && progress->ptrace_ticks, profile, "sanitizer", "%s",
        _("LeakSanitizer can fail at exit in a program that is sampled by stops; run tprof with sudo, or set "
          "ASAN_OPTIONS=detect_leaks=0"));
    note_if(progress->skidded_ticks >= LEAST_CASES &&
                progress->skidded_ticks * TICKS_PER_SKID > progress->ptrace_ticks,
            profile, "skid", "%s",
            _("Stops miss some of the time that comes just before very frequent system calls."));
    note_if(progress->demoted_pid, profile, "setuid",
            _("process %d was sampled as it started a setuid program, which so ran without its privilege; "
              "run tprof with sudo"),
            progress->demoted_pid);
    note_if(progress->stalled_ns, profile, "stalled", _("%.1f s went unwatched while tprof was held up"),
            clock_seconds(progress->stalled_ns));
    note_if(!proc_has_schedstat(), profile, "schedstat", "%s",
            _("This kernel has no schedstat, so time in the run queue may count as running."));
    note_if(progress->lacks_lanes, profile, "lanes", "%s",
            _("A process has too many tasks, and some are left out"));
    note_if(progress->task_crowd, profile, "task crowd",
            _("%u tasks are read in turn, so their seconds fall short, and brief tasks are missed"),
            progress->task_crowd);
    note_if(progress->lacks_descriptors, profile, "descriptors", "%s",
            _("some threads are left out: too many open files; raise the hard limit (ulimit -Hn)"));
    note_if(progress->brief_threads >= LEAST_CASES &&
                progress->brief_threads * TICKS_PER_BRIEF_THREAD > progress->ticks,
            profile, "brief threads", "%s",
            _("many threads live for a tick or two, and a part of their time is missed"));
}

void troubles_note_kernel(struct profile *profile, const struct sampler_progress *progress)
{
    bool has_stops =
        progress->ptrace_ticks * RUNNING_TICKS_PER_STOP > progress->ptrace_ticks + progress->perf_ticks;
    note_if(progress->lacks_kernel_rights || has_stops, profile, "kernel", "%s",
            progress->lacks_kernel_rights
                ? _("Only the kernel function that a sleeper waits in is shown; run tprof with sudo for all.")
                : _("Threads that are stopped have kernel frames only asleep; try --engine perf --frames "
                    "native."));
}
