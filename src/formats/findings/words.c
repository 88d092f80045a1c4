#include "formats/findings/words.h"

#include <ctype.h>

#include "base/i18n.h"
#include "base/text.h"

enum {
    ANY = -1,
    COMMAND_WIDTH = 52,
    BRIEF_COMMAND_WIDTH = 28,
    NAME_WIDTH = 48,
};

static const double whole_percent = 90, telling_percent = 40;

/* The first row that fits is taken. A message gets what is waited for: the object, or the process at the far
 * end. A row that takes one does not fit a wait that has none. */
static const struct {
    int kind, use, purpose;
    enum {
        OF_OBJECT,
        OF_PEER,
        OF_EITHER
    } of;
    const char *message;
} doings[] = {
    /* TRANSLATORS: each of these completes "The thread is ..." and "It spends half of its time ...". */
    {WAIT_FROZEN, ANY, ANY, OF_OBJECT, N_("frozen with the cgroup %s")},
    {WAIT_MUTEX, ANY, ANY, OF_OBJECT, N_("waiting for the mutex %s")},
    {WAIT_MUTEX, ANY, ANY, OF_OBJECT, N_("waiting for a mutex")},
    {WAIT_RWLOCK, ANY, ANY, OF_OBJECT, N_("waiting for the rwlock %s")},
    {WAIT_RWLOCK, ANY, ANY, OF_OBJECT, N_("waiting for an rwlock")},
    {WAIT_COLLECTOR, ANY, ANY, OF_OBJECT, N_("stopped for the garbage collector")},
    {ANY, ANY, PURPOSE_UPKEEP, OF_OBJECT, N_("waiting for work")},
    {ANY, ANY, PURPOSE_WORK, OF_OBJECT, N_("waiting for work")},
    {ANY, ANY, PURPOSE_WORK_OR_REPLY, OF_EITHER, N_("waiting for work, or for a reply from %s")},
    {WAIT_CHANNEL, USE_WRITE, ANY, OF_OBJECT, N_("waiting to send on the channel %s")},
    {WAIT_CHANNEL, USE_WRITE, ANY, OF_OBJECT, N_("waiting to send on a channel")},
    {WAIT_CHANNEL, USE_READ, ANY, OF_OBJECT, N_("waiting to receive from the channel %s")},
    {WAIT_CHANNEL, USE_READ, ANY, OF_OBJECT, N_("waiting to receive from a channel")},
    {ANY, USE_CONNECT, ANY, OF_OBJECT, N_("waiting to connect to %s")},
    {WAIT_PIPE, USE_WRITE, ANY, OF_PEER, N_("waiting to write to a pipe to %s")},
    {WAIT_PIPE, ANY, ANY, OF_PEER, N_("waiting to read a pipe from %s")},
    {ANY, USE_WRITE, ANY, OF_EITHER, N_("waiting to write to %s")},
    {ANY, ANY, PURPOSE_REPLY, OF_EITHER, N_("waiting for a reply from %s")},
    {ANY, ANY, PURPOSE_REPLY, OF_EITHER, N_("waiting for a reply")},
    {WAIT_FILE_LOCK, ANY, ANY, OF_EITHER, N_("waiting for a lock on %s")},
    {WAIT_CHILD, ANY, ANY, OF_PEER, N_("waiting for its child, %s")},
    {WAIT_CHILD, ANY, ANY, OF_PEER, N_("waiting for a child")},
    {WAIT_JOIN, ANY, ANY, OF_OBJECT, N_("waiting for a thread to end")},
    {WAIT_GROUP, ANY, ANY, OF_OBJECT, N_("waiting for a wait group")},
    {WAIT_CHANNEL, USE_NONE, ANY, OF_OBJECT, N_("waiting for ever, in an empty select")},
    {WAIT_CHANNEL, ANY, ANY, OF_OBJECT, N_("waiting in a select")},
    {WAIT_POLL, ANY, ANY, OF_PEER, N_("waiting for %s")},
    {WAIT_CONDITION, ANY, ANY, OF_OBJECT, N_("waiting on the condition %s")},
    {WAIT_CONDITION, ANY, ANY, OF_OBJECT, N_("waiting on a condition")},
    {WAIT_SEMAPHORE, ANY, ANY, OF_OBJECT, N_("waiting for the semaphore %s")},
    {WAIT_SEMAPHORE, ANY, ANY, OF_OBJECT, N_("waiting for a semaphore")},
    {WAIT_BARRIER, ANY, ANY, OF_OBJECT, N_("waiting at a barrier")},
    {WAIT_SLEEP, ANY, ANY, OF_OBJECT, N_("sleeping")},
    {WAIT_SIGNAL, ANY, ANY, OF_OBJECT, N_("waiting for a signal")},
    {ANY, USE_READ, ANY, OF_EITHER, N_("waiting to read from %s")},
    {ANY, USE_OPEN, ANY, OF_OBJECT, N_("waiting to open %s")},
};

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[FINDING_KIND_COUNT] = {
        [FINDING_CPU] = "cpu",           [FINDING_WAIT] = "wait", [FINDING_LOCK] = "lock",
        [FINDING_DEADLOCK] = "deadlock", [FINDING_LOOP] = "loop", [FINDING_STALL] = "stall",
        [FINDING_STARVED] = "starved",   [FINDING_IDLE] = "idle", [FINDING_MEMORY] = "memory"};
    return names[kind];
}

/* Makes a sentence of it. */
PRINTF_LIKE(1, 2) static char *sentence(const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    if (strncmp(text, PACKAGE, strlen(PACKAGE)) != 0)
        *text = (char)toupper((unsigned char)*text);
    return text_printable(text);
}

static char *name_of(const char *function)
{
    AUTO_FREE char *printable = text_printable(function);
    return text_shorten_name(printable, NAME_WIDTH);
}

static char *name_process(const struct finding_step *step, enum wordiness wordiness)
{
    const char *command = step->process.command, *slash = memrchr(command, '/', strcspn(command, " "));
    AUTO_FREE char *printable = text_printable(slash ? slash + 1 : command);
    if (wordiness == WORDS_TERSE)
        return xasprintf(_("process %s"), strsep(&(char *){printable}, " :"));
    AUTO_FREE char *title =
        text_shorten_command(printable, wordiness == WORDS_FULL ? COMMAND_WIDTH : BRIEF_COMMAND_WIDTH);
    return xasprintf(_("process %d (%s)"), step->process.pid, title);
}

static char *name_threads(const struct finding_step *step, enum wordiness wordiness)
{
    if (step->kind == THREAD_GOROUTINE)
        return step->thread_count > 1
                   ? xasprintf(ngettext("%u goroutine", "%u goroutines", step->thread_count),
                               step->thread_count)
                   : xasprintf(_("goroutine %s"), text_base_name(step->thread_name));
    if (step->kind == THREAD_TASK)
        return step->thread_count > 1
                   ? xasprintf(ngettext("%u task", "%u tasks", step->thread_count), step->thread_count)
                   : xasprintf(_("task %s"), step->thread_name);
    if (step->process_count > 1 && step->process_count == step->thread_count)
        return xasprintf(ngettext("%u process", "%u processes", step->process_count), step->process_count);
    if (step->thread_count > 1)
        return xasprintf(ngettext("%u thread", "%u threads", step->thread_count), step->thread_count);
    if (step->tids[0] == step->process.pid && step->process.threads <= 1)
        return name_process(step, wordiness);
    return wordiness == WORDS_TERSE ? xasprintf(_("thread %s"), step->thread_name)
                                    : xasprintf(_("thread %d (%s)"), step->tids[0], step->thread_name);
}

static char *name_awaited(const struct finding_step *step, bool with_object, bool with_peer,
                          enum wordiness wordiness)
{
    const struct profile_wait *wait = &step->wait;
    AUTO_FREE char *peer = !with_peer || !wait->peer ? NULL
                           : wordiness == WORDS_TERSE
                               ? xasprintf(_("process %s"), wait->peer_name)
                               : xasprintf(_("process %d (%s)"), wait->peer, wait->peer_name);
    if (peer && wordiness == WORDS_TERSE && wait->kind != WAIT_FILE_LOCK)
        with_object = false;
    bool has_object =
        with_object && *wait->object && !(peer && strncmp(wait->object, "pipe:", strlen("pipe:")) == 0);
    AUTO_FREE char *name = peer && has_object ? xasprintf(wait->kind == WAIT_FILE_LOCK ? _("%s, held by %s") : _("%s in %s"), wait->object, peer)
                                              : xstrdup(has_object ? wait->object : peer ?: "");
    if (*name && step->object_count > 1)
        return xasprintf(ngettext("%s and %u more", "%s and %u more", step->object_count - 1), name,
                         step->object_count - 1);
    return peer && wait->other_peers ? xasprintf(_("%s or another"), name) : xstrdup(name);
}

static bool fits(int wanted, unsigned value)
{
    return wanted == ANY || (unsigned)wanted == value;
}

static char *name_kernel_wait(const struct profile_wait *wait)
{
    static const char *const messages[KERNEL_WORK_COUNT] = {
        [KERNEL_FAULT] = N_("waiting in a page fault"),
        [KERNEL_PAGE_IN] = N_("waiting for the disk in a page fault"),
        [KERNEL_DISK] = N_("waiting for the disk"),
        [KERNEL_JOURNAL] = N_("waiting for the journal"),
        [KERNEL_WRITEBACK] = N_("waiting for dirty pages to be written"),
    };
    const char *doing = _(messages[wait->work]);
    return *wait->object    ? xasprintf(_("%s, in %s on %s"), doing, wait->syscall, wait->object)
           : *wait->syscall ? xasprintf(_("%s, in %s"), doing, wait->syscall)
                            : xstrdup(doing);
}

static char *name_doing(const struct finding_step *step, enum wordiness wordiness)
{
    const struct profile_wait *wait = &step->wait;
    if (step->state == STATE_RUNNING) {
        AUTO_FREE char *name = name_of(step->frames[step->headline].place.function);
        return xasprintf(_("running %s"), name);
    }
    if (step->state == STATE_QUEUED)
        return xstrdup(_("waiting for a processor"));
    if (step->state == STATE_STOPPED && wait->kind != WAIT_FROZEN)
        return xstrdup(_("stopped by a signal or a debugger"));
    if (wait->work >= KERNEL_FAULT)
        return name_kernel_wait(wait);
    for (size_t i = 0; i < ARRAY_SIZE(doings); i++) {
        AUTO_FREE char *awaited =
            name_awaited(step, doings[i].of != OF_PEER, doings[i].of != OF_OBJECT, wordiness);
        if (fits(doings[i].kind, wait->kind) && fits(doings[i].use, wait->use) &&
            fits(doings[i].purpose, wait->purpose) && (*awaited || !strchr(doings[i].message, '%')))
            return xasprintf(_(doings[i].message), awaited);
    }
    if (*wait->syscall && *wait->object)
        return xasprintf(_("waiting in %s on %s"), wait->syscall, wait->object);
    return *wait->syscall ? xasprintf(_("waiting in %s"), wait->syscall)
                          : xstrdup(_("waiting outside a system call, as for a page of memory"));
}

static char *name_line(const struct place *place, enum wordiness wordiness)
{
    AUTO_FREE char *line = place_format(place), *function = name_of(place->function);
    if (!place->line)
        return xasprintf(_("called from %s"), function);
    return wordiness != WORDS_FULL ? xasprintf(_("at %s"), line)
                                   : xasprintf(_("at %s in %s"), line, function);
}

/* What the threads do, and where. */
static char *name_activity(const struct finding_step *step, enum wordiness wordiness)
{
    char *doing = name_doing(step, wordiness);
    const struct place *place = &step->frames[step->headline].place;
    bool runs = step->state == STATE_RUNNING;
    if (!step->frame_count || step->state == STATE_QUEUED || step->wait.kind == WAIT_FROZEN ||
        (runs && !place->line && step->headline + 1 >= step->frame_count))
        return doing;
    AUTO_FREE char *where = name_line(runs && !place->line ? &step->frames[step->headline + 1].place : place,
                                      runs && place->line ? WORDS_BRIEF : wordiness);
    AUTO_FREE char *rest = runs && place->line && step->line_percent < whole_percent
                               ? xasprintf(_("%.0f%% of that %s"), step->line_percent, where)
                               : xstrdup(where);
    return reconcat(doing, doing, ", ", rest, NULL);
}

static char *say_share(const struct finding_step *step, enum wordiness wordiness)
{
    AUTO_FREE char *who = name_threads(step, wordiness), *activity = name_activity(step, wordiness);
    unsigned count = step->thread_count;
    const char *format =
        step->is_rest ? ngettext("%s spends another %.0f%% %s.", "%s spend another %.0f%% %s.", count)
        : step->is_of_work && wordiness == WORDS_FULL
            ? ngettext("%s spends %.0f%% of its working time %s.",
                       "%s spend %.0f%% of their working time %s.", count)
        : step->is_of_work
            ? ngettext("%s spends %.0f%% of its work %s.", "%s spend %.0f%% of their work %s.", count)
        : wordiness == WORDS_TERSE
            ? ngettext("%s spends %.0f%% %s.", "%s spend %.0f%% %s.", count)
            : ngettext("%s spends %.0f%% of its time %s.", "%s spend %.0f%% of their time %s.", count);
    AUTO_FREE char *text = xasprintf(format, who, step->percent, activity);
    if (step->is_unclear && step->wait.kind != WAIT_SLEEP && step->wait.kind != WAIT_SIGNAL)
        return sentence(_("tprof cannot tell idle from blocked here: %s"), text);
    return sentence("%s", text);
}

static char *say_meanwhile(const struct finding_step *step, enum step_link link, enum wordiness wordiness)
{
    AUTO_FREE char *threads = name_threads(step, wordiness), *activity = name_activity(step, wordiness);
    AUTO_FREE char *process = name_process(step, wordiness);
    bool is_alone = step->process.threads <= 1 && step->process_count == 1;
    AUTO_FREE char *party = is_alone || step->thread_count == 1 ? xstrdup(is_alone ? process : threads)
                            : step->process_count == 1          ? xasprintf(_("a thread of %s"), process)
                                                                : xasprintf(_("one of %s"), threads);
    AUTO_FREE char *who = link == LINK_HOLDER  ? xstrdup(_("its holder"))
                          : link == LINK_STAGE ? xasprintf(_("%s, which sets the pace,"), party)
                          : link == LINK_LATER && wordiness != WORDS_TERSE
                              ? xasprintf(_("%s, at the end of the chain,"), party)
                              : xstrdup(party);
    if (step->percent >= whole_percent)
        return sentence(_("Meanwhile %s is %s."), who, activity);
    return sentence(_("For %.0f%% of that, %s is %s."), step->percent, who, activity);
}

static char *say_member(const struct finding_step *step, enum wordiness wordiness)
{
    AUTO_FREE char *who = name_threads(step, wordiness), *activity = name_activity(step, wordiness);
    return sentence(_("%s is %s."), who, activity);
}

static char *say_deadlock(const struct finding *finding)
{
    const struct profile_wait *wait = &finding->steps[0].wait;
    if (finding->count == 1 && wait->kind == WAIT_MUTEX && wait->owner == NO_THREAD && !*wait->object)
        return xstrdup(_("Deadlock: the kernel refused a thread a mutex that it could never get."));
    if (finding->count == 1)
        return xstrdup(_("Deadlock: a thread waits for itself."));
    if (finding->steps[0].process.pid != finding->steps[1].process.pid)
        return sentence(_("Deadlock: processes %d and %d wait in a circle of %u."),
                        finding->steps[0].process.pid, finding->steps[1].process.pid, finding->count);
    return sentence(ngettext("Deadlock: %zu thread waits in a circle.",
                             "Deadlock: %zu threads wait in a circle.", finding->count),
                    (size_t)finding->count);
}

static char *say_stalls(const struct finding *finding, enum wordiness wordiness)
{
    AUTO_FREE char *usual =
        column_format(COLUMN_USUAL_SECONDS, &(struct row){.usual_seconds = finding->usual_seconds});
    AUTO_FREE char *longest =
        column_format(COLUMN_USUAL_SECONDS, &(struct row){.usual_seconds = finding->longest_seconds});
    AUTO_FREE char *activity = name_activity(finding->steps, wordiness);
    AUTO_FREE char *stalls = xasprintf(ngettext("%u turn took %s", "%u turns took up to %s", finding->count),
                                       finding->count, longest);
    return *usual ? sentence(_("%s, instead of %s, %s."), stalls, usual, activity)
                  : sentence(_("%s, far longer than usual, %s."), stalls, activity);
}

static char *say_growth(const struct finding *finding, enum wordiness wordiness)
{
    const struct finding_step *step = finding->steps;
    AUTO_FREE char *who = name_process(step, wordiness),
                   *rate = bytes_format(finding->growth.bytes_per_second);
    if (!step->frame_count)
        return sentence(_("%s grows steadily by %s a second."), who, rate);
    AUTO_FREE char *function = name_of(step->frames[0].place.function);
    AUTO_FREE char *where = step->frames[0].place.line ? name_line(&step->frames[0].place, wordiness)
                                                       : xasprintf(_("in %s"), function);
    if (step->is_unclear)
        return sentence(_("%s grows steadily by %s a second, by a rough estimate %s."), who, rate, where);
    return sentence(_("%s grows steadily by %s a second, %.0f%% of it first touched %s."), who, rate,
                    step->line_percent, where);
}

static char *say_when_full(const struct finding *finding, enum audience reader)
{
    enum {
        S_PER_MINUTE = 60,
        S_PER_HOUR = 3600
    };
    const struct profile_process *process = &finding->steps[0].process;
    if (!process->memory_limit_bytes)
        return xstrdup(finding->is_watched               ? ""
                       : reader == READER_OF_LIVE_SCREEN ? _("R shows where.")
                                                         : _("--metric memory shows where."));
    double seconds = (double)process->room_bytes / finding->growth.limited_bytes_per_second;
    AUTO_FREE char *limit = bytes_format((double)process->memory_limit_bytes);
    AUTO_FREE char *time = seconds < 2 * S_PER_MINUTE ? xasprintf(_("%.0f s"), seconds)
                           : seconds < 2 * S_PER_HOUR ? xasprintf(_("%.0f min"), seconds / S_PER_MINUTE)
                                                      : xasprintf(_("%.0f h"), seconds / S_PER_HOUR);
    return sentence(_("At this rate it reaches its cgroup's limit of %s in %s."), limit, time);
}

static char *say_step(const struct finding *finding, size_t index, enum wordiness wordiness)
{
    const struct finding_step *step = &finding->steps[index];
    if (finding->kind == FINDING_DEADLOCK)
        return say_member(step, wordiness);
    if (finding->kind == FINDING_STALL)
        return say_stalls(finding, wordiness);
    if (finding->kind == FINDING_MEMORY)
        return say_growth(finding, wordiness);
    return index ? say_meanwhile(step, step->link, wordiness) : say_share(step, wordiness);
}

char *finding_step_words(const struct finding *finding, size_t index)
{
    return say_step(finding, index, WORDS_FULL);
}

static char *say_why_starved(const struct finding *finding, const struct profile_process *process)
{
    static const double most_of = 0.8;
    if (process->limit > 0 && process->throttled_ns)
        return sentence(_("Its cgroup %s has a CPU limit of %.0f%%, and was throttled."), process->cgroup,
                        100 * process->limit);
    if (!process->processors)
        return xstrdup("");
    /* They may wait for the kernel, or for one of the runtime's threads. */
    if (finding->steps[finding->step_count - 1].kind == THREAD_GOROUTINE)
        return sentence(ngettext("The process gets %.0f%% CPU, and may use %u processor.",
                                 "The process gets %.0f%% CPU, and may use %u processors.",
                                 process->processors),
                        100 * finding->processors_used, process->processors);
    if (finding->processors_used >= most_of * process->processors)
        return sentence(ngettext("More of its threads are ready than its %u processor can run.",
                                 "More of its threads are ready than its %u processors can run.",
                                 process->processors),
                        process->processors);
    return sentence(ngettext("It gets %.0f%% CPU, and shares its %u processor with others.",
                             "It gets %.0f%% CPU, and shares its %u processors with others.",
                             process->processors),
                    100 * finding->processors_used, process->processors);
}

char *finding_closing_words(const struct finding *finding, enum audience reader)
{
    const struct finding_step *last = &finding->steps[finding->step_count - 1];
    if (finding->kind == FINDING_DEADLOCK)
        return say_deadlock(finding);
    if (finding->kind == FINDING_STALL && *finding->clock)
        return sentence(reader == READER_OF_REPORT
                            ? _("The longest began at %s; report --view stalls lists them.")
                            : _("The longest began at %s; 8 lists them."),
                        finding->clock);
    if (finding->kind == FINDING_MEMORY)
        return say_when_full(finding, reader);
    if (finding->kind == FINDING_LOOP)
        return sentence(_("It woke about %lu times and came back there: a loop that sleeps."),
                        (unsigned long)last->waits);
    if (finding->kind == FINDING_IDLE && finding->count && last->kind == THREAD_GOROUTINE)
        return sentence(ngettext("tprof cannot tell whether %u more goroutine is idle too, or blocked.",
                                 "tprof cannot tell whether %u more goroutines are idle too, or blocked.",
                                 finding->count),
                        finding->count);
    if (finding->kind == FINDING_IDLE && finding->count)
        return sentence(ngettext("tprof cannot tell whether %u more thread is idle too, or blocked.",
                                 "tprof cannot tell whether %u more threads are idle too, or blocked.",
                                 finding->count),
                        finding->count);
    if (finding->kind == FINDING_IDLE)
        return xstrdup(_("It is idle."));
    if (last->state == STATE_QUEUED)
        return say_why_starved(finding, &last->process);
    if (last->state == STATE_RUNNING && last->fault_percent >= telling_percent)
        return sentence(_("%.0f%% of it is in page faults."), last->fault_percent);
    if (last->state == STATE_RUNNING && last->kernel_percent >= telling_percent)
        return sentence(_("%.0f%% of it is in the kernel."), last->kernel_percent);
    if (last->wait.peer && !last->peer_is_sampled && reader != READER_OF_SCREEN)
        return xstrdup(reader == READER_OF_REPORT ? _("--follow samples that process too.")
                                                  : _("F samples that process too."));
    return xstrdup("");
}

struct finding_words finding_words(const struct finding *finding, enum audience reader,
                                   enum wordiness wordiness)
{
    const struct finding_step *last = &finding->steps[finding->step_count - 1];
    if (finding->kind == FINDING_DEADLOCK)
        return (struct finding_words){say_deadlock(finding), say_step(finding, 0, wordiness)};
    return (struct finding_words){
        say_step(finding, 0, wordiness),
        finding->step_count > 1
            ? say_meanwhile(last, finding->step_count > 2 ? LINK_LATER : last->link, wordiness)
            : finding_closing_words(finding, reader)};
}

void finding_words_deinit(struct finding_words *words)
{
    free(words->first);
    free(words->second);
}
