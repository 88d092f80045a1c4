/* Fills the summary of a table: how far it can be trusted, and what its narrowings would gain. */
#include "base/clock.h"
#include "base/i18n.h"
#include "base/text.h"
#include "query/inquiry.h"
#include "query/memory.h"

enum {
    NOTED_MODULE_PART = 20,
    MAX_MODULE_NOTES = 3
};

/* With fewer samples than this, a margin can pass 10 points. */
static const double enough_samples = 100;

/* More runs are advised until no margin is above this. */
static const double settled_margin = 0.02;

void inquiry_add_note(struct inquiry *inquiry, const char *format, ...)
{
    VEC_PUSH(&inquiry->store->notes, table_adopt(inquiry, FORMATTED(format)));
}

static void count_threads(const struct inquiry *inquiry, struct summary *summary)
{
    struct process_key {
        const char *host;
        int64_t pid;
    };
    struct dict processes = DICT_OF_KEYS(struct process_key);
    for (thread_id id = 0; id < inquiry->profile->threads.count; id++) {
        const struct thread_use *use = &inquiry->selection->threads[id];
        const struct thread *thread = thread_at(inquiry->profile, id);
        if (!use->seen)
            continue;
        summary->threads += use->in_scope;
        summary->idle_threads += use->idle && !use->in_scope;
        dict_intern(&processes, &(struct process_key){thread->host, thread->pid}, NULL);
    }
    summary->processes = processes.count;
    dict_deinit(&processes);
}

static void sum_up_processes(const struct inquiry *inquiry, struct summary *summary)
{
    const struct profile *profile = inquiry->profile;
    uint64_t running_ns = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = profile_process_at(profile, i);
        bool counts = !process->is_followed && (process->threads || profile->processes.count == 1);
        summary->living_threads += counts ? process->threads : 0;
        summary->resident_bytes += counts ? process->resident_bytes : 0;
    }
    for (thread_id id = 0; id < profile->threads.count; id++) {
        const struct profile_process *process =
            profile_process(profile, thread_at(profile, id)->host, thread_at(profile, id)->pid);
        running_ns += process && !process->is_followed ? inquiry->selection->threads[id].running_ns : 0;
    }
    if (facts_have_seconds(&profile->facts))
        summary->cpu_percent = 100 * (double)running_ns / (double)MAX(inquiry->selection->watched_ns, 1);
}

static double speedup_without(double share)
{
    return share >= 1 ? INFINITY : 1 / (1 - MAX(share, 0));
}

static const char *name_narrowings(struct inquiry *inquiry, bool without)
{
    char *names = NULL;
    for (size_t i = 0; i < inquiry->query->narrowing_count; i++) {
        const struct narrowing *narrowing = &inquiry->query->narrowings[i];
        if (narrowing->without == without && narrowing->name)
            text_list_add(&names, ", ", narrowing->name);
    }
    return table_adopt(inquiry, names);
}

static void sum_up_narrowings(struct inquiry *inquiry, struct summary *summary)
{
    const struct selection *selection = inquiry->selection;
    for (size_t i = 0; i < inquiry->query->narrowing_count; i++)
        *(inquiry->query->narrowings[i].without ? &summary->dropped : &summary->focused) += 1;
    summary->focused_names = name_narrowings(inquiry, false);
    summary->dropped_names = name_narrowings(inquiry, true);
    summary->kept_percent =
        selection->scope_ns ? 100 * (double)selection->weight_ns / (double)selection->scope_ns : 100;

    uint64_t dropped_ns = times_weight_ns(&selection->dropped.times, inquiry->query->metric);
    if (!dropped_ns)
        return;
    struct sums both = selection->kept;
    sums_add(&both, &selection->dropped);
    double share = (double)dropped_ns / (double)(dropped_ns + selection->weight_ns);
    double margin = selection_margin(selection, &selection->dropped, &both);
    summary->speedup = speedup_without(share);
    summary->speedup_low = speedup_without(share - margin);
    summary->speedup_high = speedup_without(share + margin);
}

static uint64_t count_inferred(const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    AUTO_FREE bool *frames = xcalloc(profile->frames.count + 1, sizeof *frames);
    bool any = false;
    for (frame_id id = 0; id < profile->frames.count; id++)
        any |= frames[id] = profile_frame(profile, id)->flags & FRAME_INFERRED;
    if (!any)
        return 0;
    AUTO_FREE bool *tallies = match_frames(profile, frames);
    uint64_t count = 0;
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (tallies[id] && inquiry->selection->shares[id].fate == FATE_KEPT)
            count += inquiry->selection->shares[id].amount.count;
    return count;
}

/* Only the modules that have frames matter, and each name is given once. */
static void list_modules(struct inquiry *inquiry, struct summary *summary)
{
    const struct profile *profile = inquiry->profile;
    const char **names = table_allocate(inquiry, profile->modules.count, sizeof *names);
    AUTO_FREE bool *sampled = xcalloc(profile->modules.count + 1, sizeof *sampled);
    for (frame_id id = 0; id < profile->frames.count; id++)
        sampled[profile_frame(profile, id)->module] |= frame_may_be_shown(profile, id);

    struct dict said = DICT_OF_KEYS(const char *);
    for (module_id id = 0; id < profile->modules.count; id++) {
        const struct profile_module *module = profile_module(profile, id);
        if (!sampled[id])
            continue;
        bool is_new = false;
        const char *name = strings_intern(&inquiry->profile->strings, text_base_name(module->path));
        if (!module->has_lines && *name && *name != '[')
            dict_intern(&said, &name, &is_new);
        if (is_new)
            names[summary->modules_without_lines_count++] = name;
    }
    summary->modules_without_lines = names;
    dict_deinit(&said);
}

/* What a module lacks is said where it matters: for the program itself, for code made at run time, and where
 * much of the time is spent. */
static void list_module_notes(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    bool any = false;
    for (module_id id = 0; id < profile->modules.count; id++)
        any |= *profile_module(profile, id)->note;
    if (!any)
        return;
    AUTO_FREE uint64_t *claims_ns = xcalloc(profile->modules.count + 1, sizeof *claims_ns);
    for (tally_id id = 0; id < profile->tallies.count; id++)
        if (share_counts(&inquiry->selection->shares[id])) {
            frame_id frame = node_at(profile, tally_at(profile, id)->node)->frame;
            claims_ns[profile_frame(profile, frame)->module] +=
                inquiry->selection->shares[id].amount.weight_ns;
        }
    uint64_t least_ns = inquiry->selection->weight_ns / NOTED_MODULE_PART + 1;
    for (module_id id = 0; id < profile->modules.count; id++) {
        const struct profile_module *module = profile_module(profile, id);
        bool is_main = module->is_executable &&
                       (!profile->has_scripts || profile->shown_frames == FRAMES_NATIVE) &&
                       inquiry->store->table.summary.processes == 1;
        bool has_no_file = *module->path == '[' && !*module->build_id;
        claims_ns[id] = *module->note ? MAX(claims_ns[id], is_main || has_no_file ? least_ns : 0) : 0;
    }
    for (unsigned said = 0; said < MAX_MODULE_NOTES; said++) {
        module_id heaviest = 0;
        for (module_id id = 0; id < profile->modules.count; id++)
            heaviest = claims_ns[id] > claims_ns[heaviest] ? id : heaviest;
        if (claims_ns[heaviest] < least_ns)
            return;
        const struct profile_module *module = profile_module(profile, heaviest);
        AUTO_FREE char *names = xstrdup(text_base_name(module->path));
        claims_ns[heaviest] = 0;
        for (module_id id = 0; id < profile->modules.count; id++) {
            const struct profile_module *other = profile_module(profile, id);
            if (other->note == module->note && claims_ns[id] >= least_ns) {
                text_list_add(&names, ", ", text_base_name(other->path));
                claims_ns[id] = 0;
            }
        }
        inquiry_add_note(inquiry, "%s: %s", names, module->note);
    }
}

static void list_notes(struct inquiry *inquiry)
{
    VEC_EACH (note, &inquiry->profile->notes)
        if (note->text && !(inquiry->selection->is_of_goroutines && strcmp(note->topic, NOTE_OF_TASKS) == 0))
            VEC_PUSH(&inquiry->store->notes, note->text);
    list_module_notes(inquiry);
    if (inquiry->query->tasks && !inquiry->store->table.summary.threads)
        inquiry_add_note(
            inquiry, "%s",
            _("No task was sampled. tprof reads goroutines, and asyncio's tasks from Python 3.11 on."));
    if (inquiry->selection->unmatched)
        inquiry_add_note(inquiry, _("No sample passes through %s."), inquiry->selection->unmatched);
}

static bool has_left_daemon(const struct profile *profile)
{
    VEC_EACH (note, &profile->notes)
        if (note->text && strcmp(note->topic, NOTE_OF_DAEMON) == 0)
            return true;
    return false;
}

void inquiry_sum_up(struct inquiry *inquiry)
{
    const struct selection *selection = inquiry->selection;
    struct summary *summary = &inquiry->store->table.summary;
    *summary = (struct summary){
        .facts = inquiry->profile->facts,
        .seconds = clock_seconds(selection->watched_ns),
        .from_seconds = clock_seconds(selection->range.from_ns),
        .samples = selection->samples,
        .complete_samples = selection->complete_samples,
        .inferred_samples = count_inferred(inquiry),
        .parked_percent = 100 * (double)selection->parked_ns / (double)MAX(selection->scope_wall_ns, 1),
        .estimated =
            inquiry->profile->stacks_merged || (selection->range.clipped && inquiry->profile->log_thinned),
        .is_of_tasks = selection->is_of_tasks || selection->is_of_goroutines,
        .growth = memory_find_growth(inquiry->profile, &selection->range),
        .parked_hidden = inquiry->query->hide_parked,
        .is_of_range = selection->range.clipped,
        .may_repeat = inquiry->profile->facts.launched && !selection->range.clipped &&
                      !has_left_daemon(inquiry->profile),
        .too_short = (double)selection->kept.count < enough_samples,
    };
    count_threads(inquiry, summary);
    sum_up_processes(inquiry, summary);
    sum_up_narrowings(inquiry, summary);
    list_modules(inquiry, summary);
    list_notes(inquiry);

    struct row *total = &inquiry->store->table.total;
    row_set_times(inquiry, total, &selection->kept.times, &selection->kept.times);
    total->samples = selection->kept.count;
    total->place.function = "<Total>";
}

uint32_t inquiry_runs_to_settle(const struct inquiry *inquiry)
{
    const struct run_facts *facts = &inquiry->profile->facts;
    if (!inquiry->store->table.summary.may_repeat)
        return 0;
    double samples = MAX(inquiry->selection->independent_samples, 1), needed = enough_samples;
    VEC_EACH (row, &inquiry->store->rows)
        needed = MAX(needed, samples_for_margin(row->percent / 100, settled_margin));
    return needed > samples ? (uint32_t)MIN(ceil(MAX(facts->runs, 1) * (needed / samples - 1)), UINT32_MAX)
                            : 0;
}
