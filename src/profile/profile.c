/* A profile's tables of modules, frames, lines, threads and waits. */
#include <sys/param.h>

#include "base/text.h"
#include "profile/store.h"

/* At these, a profile with its caches and a query at work stays under 100 MB. */
static const struct limits usual_limits = {.nodes = 850000, .tallies = 1 << 18, .entries = 1 << 20};

struct module_record {
    const char *build_id, *path; /* one of them is NULL */

    struct profile_module details;
    const char *name;
};

static const char *keep(struct profile *profile, const char *text)
{
    return strings_intern(&profile->strings, text);
}

struct profile *profile_create(void)
{
    struct profile *profile = xcalloc(1, sizeof *profile);
    profile->modules = DICT_OF(struct module_record, details);
    profile->frames = DICT_OF(struct frame, chain_start);
    profile->threads = DICT_OF(struct thread, details);
    profile->waits = DICT_OF_KEYS(struct profile_wait);
    profile->functions = DICT_OF(struct function, module);
    profile->lines = DICT_OF_KEYS(struct line);
    profile->tallies = DICT_OF(struct tally, node);
    profile->corrections = DICT_OF(struct site_correction, amount);
    profile->limits = usual_limits;
    store_plant_roots(&profile->nodes);
    store_init_attachments(profile);
    store_init_circumstances(profile);
    profile_set_facts(profile, &(struct run_facts){0});
    profile_put_wait(profile, &(struct profile_wait){.owner = NO_THREAD});
    return profile;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    store_drop_observer(profile);
    store_free_attachments(profile);
    store_free_circumstances(profile);
    store_free_snapshots(profile);
    store_free_holdings(profile);
    struct dict *dicts[] = {&profile->modules, &profile->frames,    &profile->threads,
                            &profile->waits,   &profile->functions, &profile->lines,
                            &profile->nodes,   &profile->tallies,   &profile->corrections};
    for (size_t i = 0; i < ARRAY_SIZE(dicts); i++)
        dict_deinit(dicts[i]);
    VEC_FREE(&profile->notes);
    VEC_FREE(&profile->chains);
    VEC_FREE(&profile->log);
    VEC_FREE(&profile->epoch_starts_ns);
    strings_deinit(&profile->strings);
    free(profile);
}

void profile_set_facts(struct profile *profile, const struct run_facts *facts)
{
    const struct run_facts *old = &profile->facts;
    if (facts->watched_ns != old->watched_ns || facts->runs != old->runs ||
        facts->launched != old->launched || facts->untimed != old->untimed)
        profile->revision++;
    profile->facts = *facts;
    profile->facts.command = keep(profile, facts->command);
    profile->facts.host = keep(profile, facts->host);
    profile->facts.engine = keep(profile, facts->engine);
    profile->facts.quantity = keep(profile, facts->quantity);
    profile->facts.unit = keep(profile, facts->unit);
}

const struct run_facts *profile_facts(const struct profile *profile)
{
    return &profile->facts;
}

void profile_set_note(struct profile *profile, const char *topic, const char *text)
{
    struct profile_note note = {keep(profile, topic), text ? keep(profile, text) : NULL};
    VEC_EACH (old, &profile->notes)
        if (old->topic == note.topic) {
            *old = note;
            return;
        }
    if (text)
        VEC_PUSH(&profile->notes, note);
}

module_id profile_put_module(struct profile *profile, const struct profile_module *module)
{
    struct profile_module details = *module;
    details.path = keep(profile, module->path);
    details.build_id = keep(profile, module->build_id);
    details.note = keep(profile, module->note);
    details.rights = keep(profile, module->rights);
    struct module_record key = {0};
    if (*details.build_id)
        key.build_id = details.build_id;
    else
        key.path = details.path;

    bool added;
    module_id id = dict_intern(&profile->modules, &key, &added);
    struct module_record *record = dict_at(&profile->modules, id);
    if (added) {
        record->name = keep(profile, text_base_name(details.path));
    } else if (details.path != record->details.path || details.has_lines != record->details.has_lines ||
               details.is_executable != record->details.is_executable) {
        profile->modules_revision++;
        profile->revision++;
    }
    if (!added && details.rights != record->details.rights)
        details.rights = keep(profile, "");
    record->details = details;
    return id;
}

const struct profile_module *profile_module(const struct profile *profile, module_id id)
{
    return &((struct module_record *)dict_at(&profile->modules, id))->details;
}

/* Its functions go by the name that it had first. */
void store_copy_module(struct profile *to, const struct profile *from, module_id id)
{
    const struct module_record *original = dict_at(&from->modules, id);
    module_id copy = profile_put_module(to, &original->details);
    ((struct module_record *)dict_at(&to->modules, copy))->name = keep(to, original->name);
}

frame_id profile_put_frame(struct profile *profile, const struct profile_frame *frame, bool *added)
{
    bool is_new;
    frame_id id = dict_intern(&profile->frames, frame, &is_new);
    if (is_new)
        frame_at(profile, id)->added_ns = profile->end_ns;
    profile->has_scripts |= frame_role_of(frame) == FRAME_OF_SCRIPT;
    profile->has_kernel |= frame_role_of(frame) == FRAME_OF_KERNEL;
    if (added)
        *added = is_new;
    return id;
}

const struct profile_frame *profile_frame(const struct profile *profile, frame_id id)
{
    return &frame_at(profile, id)->identity;
}

line_id store_line(struct profile *profile, module_id module, const struct location *location)
{
    const struct module_record *record = dict_at(&profile->modules, module);
    struct function function = {
        .name = keep(profile, location->function),
        .file = keep(profile, location->function_file),
        .module_name = record->name,
        .line = location->function_line,
    };
    bool new_function;
    struct line line = {
        .file = keep(profile, location->file),
        .function = dict_intern(&profile->functions, &function, &new_function),
        .number = location->line,
    };
    line_id id = dict_intern(&profile->lines, &line, NULL);
    if (new_function) {
        function_at(profile, line.function)->module = module;
        function_at(profile, line.function)->first_line = id;
    }
    profile->revision++;
    return id;
}

struct location store_location(const struct profile *profile, line_id id)
{
    const struct line *line = line_at(profile, id);
    const struct function *function = function_at(profile, line->function);
    return (struct location){
        .function = function->name,
        .file = line->file,
        .function_file = function->file,
        .line = line->number,
        .function_line = function->line,
    };
}

void profile_name_frame(struct profile *profile, frame_id id, const struct location *chain, size_t length)
{
    struct frame *frame = frame_at(profile, id);
    line_id lines[MAX_INLINE_DEPTH];
    length = MIN(length, MAX_INLINE_DEPTH);
    for (size_t i = 0; i < length; i++)
        lines[i] = store_line(profile, frame->identity.module, &chain[i]);
    if (!length || (length == frame->chain_length &&
                    memcmp(lines, frame_chain(profile, id).lines, length * sizeof *lines) == 0))
        return;

    if (length > frame->chain_length) {
        frame->chain_start = (uint32_t)profile->chains.count;
        VEC_RESIZE(&profile->chains, profile->chains.count + length);
    }
    memcpy(profile->chains.items + frame->chain_start, lines, length * sizeof *lines);
    frame->chain_length = (uint32_t)length;
    frame->revision++;
    profile->corrections_stale |= frame->merged;
}

size_t profile_frame_chain(const struct profile *profile, frame_id id,
                           struct location chain[MAX_INLINE_DEPTH])
{
    size_t length = frame_at(profile, id)->chain_length;
    for (size_t i = 0; i < length; i++)
        chain[i] = store_location(profile, frame_chain(profile, id).lines[i]);
    return length;
}

uint32_t profile_frame_revision(const struct profile *profile, frame_id id)
{
    return frame_at(profile, id)->revision;
}

thread_id profile_put_thread(struct profile *profile, const struct profile_thread *thread)
{
    struct thread key = {keep(profile, thread->host), thread->pid, thread->tid, .start = thread->start};
    bool added;
    thread_id id = dict_intern(&profile->threads, &key, &added);
    struct thread *record = thread_at(profile, id);
    record->details = *thread;
    record->details.host = key.host;
    record->details.name = keep(profile, thread->name);
    record->details.executable = keep(profile, thread->executable);
    if (added) {
        record->first_ns = UINT64_MAX;
        record->last_entry = NO_ID;
    }
    profile->revision++;
    return id;
}

const struct profile_thread *profile_thread(const struct profile *profile, thread_id id)
{
    return &thread_at(profile, id)->details;
}

wait_id profile_put_wait(struct profile *profile, const struct profile_wait *wait)
{
    struct profile_wait key = *wait;
    key.syscall = keep(profile, wait->syscall);
    key.object = keep(profile, wait->object);
    key.peer_name = keep(profile, wait->peer_name);
    return dict_intern(&profile->waits, &key, NULL);
}

const struct profile_wait *profile_wait(const struct profile *profile, wait_id id)
{
    return dict_at(&profile->waits, id);
}
