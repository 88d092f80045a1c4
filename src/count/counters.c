#include "count/counters.h"

#include "base/clock.h"
#include "base/dict.h"
#include "base/i18n.h"
#include "base/strings.h"
#include "control/breakpoint.h"
#include "control/entry_points.h"
#include "control/loader.h"
#include "count/probes.h"

static const char not_in_all[] = N_("undercounted, perhaps: it is not counted in all of the processes");

struct function_key {
    const struct module *module;
    const char *function; /* interned */
};

struct counted_site {
    uint64_t pid, address;
};

/* The entry points that one call of counters_add brought. */
struct probe_batch {
    struct probes *probes;
    VEC(uint32_t) functions; /* the number of each one's function */
};

struct counters {
    struct module_set *modules;
    struct symbols *symbols;
    struct strings names;
    struct dict numbers; /* of struct function_key; indexes `functions` */
    struct dict sites;
    struct dict pids; /* that counters were added for, in any run */
    VEC(struct counted_function) functions;
    VEC(uint64_t) retired_calls; /* of each function, in earlier runs */
    VEC(struct probe_batch) batches;
};

struct counters *counters_create(struct module_set *modules, struct symbols *symbols)
{
    struct counters *counters = xcalloc(1, sizeof *counters);
    counters->modules = modules;
    counters->symbols = symbols;
    counters->numbers = DICT_OF_KEYS(struct function_key);
    counters->sites = DICT_OF_KEYS(struct counted_site);
    counters->pids = DICT_OF_KEYS(pid_t);
    return counters;
}

static void batch_deinit(struct probe_batch *batch)
{
    probes_close(batch->probes);
    VEC_FREE(&batch->functions);
}

void counters_destroy(struct counters *counters)
{
    if (!counters)
        return;
    VEC_EACH (batch, &counters->batches)
        batch_deinit(batch);
    VEC_FREE(&counters->batches);
    VEC_FREE(&counters->functions);
    VEC_FREE(&counters->retired_calls);
    dict_deinit(&counters->numbers);
    dict_deinit(&counters->sites);
    dict_deinit(&counters->pids);
    strings_deinit(&counters->names);
    free(counters);
}

/* The first doubt stands. */
static void doubt(struct counted_function *function, const char *note)
{
    if (note && function->exact) {
        function->exact = false;
        function->note = note;
    }
}

static bool jumps_to_its_start(struct live_process *process, const struct entry_point *entry)
{
    const struct memory *memory = &process->memory.memory;
    AUTO_FREE uint8_t *bytes = xmalloc(entry->size);
    struct machine_code code = {entry->address,
                                {bytes, memory->read(memory, entry->address, bytes, entry->size)}};
    for (uint64_t at = code.address; at - code.address < code.bytes.size;) {
        struct instruction instruction = instruction_in(process->decoder, code, at);
        if (instruction.flow == FLOW_JUMP && instruction.target == code.address)
            return true;
        at = instruction.next ? instruction.next : at + 1;
    }
    return false;
}

static const char *doubt_about_code(struct live_process *process, const struct entry_point *entry)
{
    if (symbols_is_inlined(process->symbols, entry->module, entry->function))
        return _("undercounted: it is also inlined, and inlined calls are not counted");
    if (jumps_to_its_start(process, entry))
        return _("overcounted: it jumps back to its first instruction, which counts as a call");
    return NULL;
}

static uint32_t add_function(struct counters *counters, const struct entry_point *entry, uint64_t since_ns)
{
    bool added;
    struct function_key key = {entry->module, strings_intern(&counters->names, entry->function)};
    uint32_t number = dict_intern(&counters->numbers, &key, &added);
    if (added) {
        VEC_PUSH(&counters->functions, (struct counted_function){.function = entry->function,
                                                                 .module = entry->module,
                                                                 .since_ns = since_ns,
                                                                 .exact = true,
                                                                 .note = ""});
        VEC_PUSH(&counters->retired_calls, 0);
    }
    return number;
}

/* The first `inherited_count` functions get no further counters. */
static struct error *start_counting(struct counters *counters, struct live_process *process,
                                    entry_points *entries, uint32_t inherited_count)
{
    size_t new_count = 0;
    VEC_EACH (entry, entries) {
        struct function_key key = {entry->module, strings_intern(&counters->names, entry->function)};
        if (dict_find(&counters->numbers, &key) >= inherited_count &&
            dict_find(&counters->sites, &(struct counted_site){(uint64_t)process->pid, entry->address}) ==
                DICT_NONE)
            entries->items[new_count++] = *entry;
    }
    entries->count = new_count;
    if (!new_count)
        return NULL;
    /* The code is read first, as uprobes change it. */
    AUTO_FREE const char **notes = xcalloc(new_count, sizeof *notes);
    for (size_t i = 0; i < new_count; i++)
        notes[i] = doubt_about_code(process, &entries->items[i]);
    struct probe_batch batch = {0};
    TRY(probes_open(process, entries, &batch.probes));
    uint64_t since_ns = clock_now_ns();
    for (size_t i = 0; i < new_count; i++) {
        uint32_t number = add_function(counters, &entries->items[i], since_ns);
        doubt(&counters->functions.items[number], notes[i]);
        dict_intern(&counters->sites,
                    &(struct counted_site){(uint64_t)process->pid, entries->items[i].address}, NULL);
        VEC_PUSH(&batch.functions, number);
    }
    VEC_PUSH(&counters->batches, batch);
    dict_intern(&counters->pids, &process->pid, NULL);
    return NULL;
}

/* The first pattern that matches nothing, or NULL. */
static const char *find_all(struct live_process *process, const char *const *patterns, size_t count,
                            entry_points *entries)
{
    entries->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!entry_points_find(process, patterns[i], entries))
            return patterns[i];
    return NULL;
}

static bool all_in_executable(const entry_points *entries)
{
    VEC_EACH (entry, entries)
        if (!entry->module->is_executable)
            return false;
    return true;
}

static struct error *add(struct counters *counters, pid_t pid, const char *const *patterns, size_t count,
                         uint32_t inherited_count, bool at_exec)
{
    if (breakpoints_are_off())
        return error_new(_("cannot count calls while TPROF_NO_BREAKPOINTS is set"));
    struct live_process process;
    entry_points entries = {0};
    live_process_init(&process, pid, counters->modules, counters->symbols);
    struct error *error = live_process_load(&process);
    const char *missing = error ? NULL : find_all(&process, patterns, count, &entries);
    if (at_exec && (missing || !all_in_executable(&entries))) {
        error = loader_map_libraries(&process);
        missing = error ? NULL : find_all(&process, patterns, count, &entries);
    }
    if (!error)
        error = missing ? entry_points_missing(&process, missing)
                        : start_counting(counters, &process, &entries, inherited_count);
    VEC_FREE(&entries);
    live_process_deinit(&process);
    return error;
}

struct error *counters_add(struct counters *counters, const pid_list *pids, const struct counting *counting)
{
    size_t old_batches = counters->batches.count;
    struct error *first_error = NULL;
    bool any_done = false;
    struct dict seen = DICT_OF_KEYS(pid_t);
    uint32_t inherited_count = counting->is_later ? counters->numbers.count : 0;
    VEC_EACH (pid, pids) {
        bool is_new;
        dict_intern(&seen, pid, &is_new);
        struct error *error =
            is_new ? add(counters, *pid, counting->patterns, counting->count, inherited_count, false) : NULL;
        any_done |= is_new && !error;
        if (first_error)
            error_destroy(error);
        else
            first_error = error;
    }
    dict_deinit(&seen);
    if (!any_done)
        return first_error;
    for (size_t i = old_batches; first_error && i < counters->batches.count; i++)
        VEC_EACH (number, &counters->batches.items[i].functions)
            doubt(&counters->functions.items[*number], _(not_in_all));
    error_destroy(first_error);
    return NULL;
}

struct error *counters_add_at_exec(struct counters *counters, pid_t pid, const char *const *patterns,
                                   size_t count)
{
    /* Earlier runs give up their descriptors. */
    size_t function_count;
    const struct counted_function *functions = counters_read(counters, &function_count);
    for (size_t i = 0; i < function_count; i++)
        counters->retired_calls.items[i] = functions[i].calls;
    VEC_EACH (batch, &counters->batches)
        batch_deinit(batch);
    counters->batches.count = 0;
    dict_deinit(&counters->sites);
    return add(counters, pid, patterns, count, 0, true);
}

void counters_note_exec(struct counters *counters, pid_t pid, const char *executable)
{
    VEC_EACH (function, &counters->functions)
        if (!dict_get(&counters->pids, &pid) &&
            (!function->module->is_executable || strcmp(function->module->path, executable) == 0))
            doubt(function, _(not_in_all));
}

const struct counted_function *counters_read(struct counters *counters, size_t *count)
{
    for (size_t i = 0; i < counters->functions.count; i++)
        counters->functions.items[i].calls = counters->retired_calls.items[i];
    VEC_EACH (batch, &counters->batches) {
        probes_refresh(batch->probes);
        for (size_t i = 0; i < batch->functions.count; i++) {
            struct counted_function *function = &counters->functions.items[batch->functions.items[i]];
            function->calls += probes_hits(batch->probes, i);
            doubt(function, probes_doubt(batch->probes, i));
        }
    }
    *count = counters->functions.count;
    return counters->functions.items;
}

const char *counters_cost_note(const struct counters *counters)
{
    return counters->functions.count ? _("counting slows each counted call by some microseconds, which the "
                                         "times of those functions and of their callers include")
                                     : NULL;
}
