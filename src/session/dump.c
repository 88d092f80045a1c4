#include "session/dump.h"

#include <signal.h>

#include "base/i18n.h"
#include "control/loop_watch.h"
#include "control/pause.h"
#include "inspect/subject.h"
#include "target/access.h"
#include "target/cgroup.h"
#include "target/memory_copy.h"

/* A dump, and all that its values are read from. */
struct collector {
    struct dump dump;
    const struct session_options *options;
    struct module_set *modules;
    struct subject subject;
    struct source_cache sources;
    struct core *core;
    struct space *live_space, *space; /* the second is the first as it was during the pause */
    struct thread_image *images;
    struct memory_copy copy;
    char command[COMMAND_SIZE], cgroup[CGROUP_NAME_SIZE];
};

static struct collector *collector_create(const struct session_options *options)
{
    struct collector *collector = xcalloc(1, sizeof *collector);
    collector->options = options;
    collector->modules = module_set_create();
    collector->subject.symbols = symbols_create(&options->symbols);
    collector->subject.unwinder = unwinder_create();
    collector->subject.frames = options->frames;
    return collector;
}

static struct error *conclude(struct collector *collector, struct error *error, struct dump **dump)
{
    if (error) {
        dump_destroy(&collector->dump);
        return error;
    }
    survey_finish(collector->subject.survey);
    collector->dump.inspection = inspection_create(&collector->subject);
    inspection_follow(collector->dump.inspection, &collector->subject, collector->modules);
    *dump = &collector->dump;
    return NULL;
}

static void take_command(struct collector *collector)
{
    if (!collector->options->with_values)
        collector->command[strcspn(collector->command, " ")] = '\0';
    collector->dump.command = collector->command;
}

/* The mappings were read just before the pause. Reading them again takes long where there are many threads.
 */
static bool is_mapped(const struct space *space, const struct thread_image *images, size_t count)
{
    for (const struct thread_image *image = images; image < images + count; image++)
        if (!space_peek(space, image->registers.value[REGISTER_SP]) ||
            !space_peek(space, image->registers.value[REGISTER_PC]))
            return false;
    return true;
}

static void copy_process(struct pause *pause, void *context)
{
    struct collector *collector = context;
    pid_t tid = pause_live_tid(pause);
    if (!tid)
        return;
    collector->images = pause_images(pause);
    space_touch(collector->live_space, tid, clock_now_ns());
    if (!is_mapped(collector->live_space, collector->images, pause->threads.count))
        space_reload(collector->live_space);
    collector->space = space_copy(collector->live_space);
    collector->subject.thread_count = pause->threads.count;
    memory_copy_init(&collector->copy, pause->pid, tid, collector->space, collector->images,
                     pause->threads.count);
    survey_take(collector->subject.survey, collector->subject.unwinder, collector->images,
                pause->threads.count);
    collector->dump.stopped_ns = clock_now_ns() - pause->began_ns;
}

/* Whether a loop was found before its debug information had been downloaded. */
static bool loop_lacks_known_line(const struct dump *dump)
{
    VEC_EACH (loop, &dump->loops)
        VEC_EACH (thread, &dump->inspection->threads)
            if (thread->tid == loop->tid && !loop->place.line && thread->frames.count &&
                thread->frames.items[thread->telling_frame].location.line)
                return true;
    return false;
}

static struct error *collect(const struct session_options *options, pid_t pid, struct dump **dump)
{
    struct collector *collector = collector_create(options);
    struct subject *subject = &collector->subject;
    if (cgroup_is_frozen(pid, collector->cgroup))
        collector->dump.frozen_cgroup = collector->cgroup;
    else
        loops_watch(pid, collector->modules, subject->symbols, LOOP_WATCH_NS, &collector->dump.loops);
    collector->live_space = space_create(collector->modules, pid);
    space_reload(collector->live_space); /* so that the modules are not opened during the pause */

    subject->survey = survey_create(
        collector->modules, collector->live_space, space_memory(collector->live_space), pid,
        SURVEY_TASKS | (options->with_values && options->frames != FRAMES_NATIVE ? SURVEY_VALUES : 0U));
    struct error *error = pause_run(pid, STOP_UNNOTICED, copy_process, collector);
    if (!error && !collector->images)
        error = error_new(_("process %d has ended; dump one that is still there"), pid);
    proc_read_command(collector->copy.live.tid, collector->command, sizeof collector->command);
    take_command(collector);
    subject->space = collector->space;
    subject->memory = &collector->copy.memory;
    subject->pid = pid;
    subject->live = subject->partial = subject->awaits_downloads = true;
    subject->threads = collector->images;
    TRY(conclude(collector, error, dump));
    if (options->symbols.debuginfod && loop_lacks_known_line(*dump)) {
        loops_deinit(&collector->dump.loops);
        loops_watch(pid, collector->modules, subject->symbols, LOOP_WATCH_NS, &collector->dump.loops);
    }
    return NULL;
}

struct error *dump_process(const struct session_options *options, pid_t pid, struct dump **dump)
{
    TRY(access_check(pid));
    TRY(access_check_untraced(pid));

    /* Ctrl-Z must not catch tprof while it holds the process. */
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    struct error *error = collect(options, pid, dump);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

struct error *dump_core(const struct session_options *options, const char *path, const char *executable,
                        struct dump **dump)
{
    struct collector *collector = collector_create(options);
    struct error *error = core_open(collector->modules, path, executable, &collector->core);
    if (!error) {
        collector->subject =
            subject_of_core(collector->core, collector->subject.symbols, collector->subject.unwinder);
        collector->subject.frames = options->frames;
        collector->subject.survey = survey_create(collector->modules, collector->core->space,
                                                  collector->core->memory, 0, SURVEY_TASKS);
        survey_take(collector->subject.survey, collector->subject.unwinder, collector->core->threads,
                    collector->core->thread_count);
        snprintf(collector->command, sizeof collector->command, "%s", collector->core->command);
        take_command(collector);
        collector->dump.from_core = true;
    }
    return conclude(collector, error, dump);
}

/* NULL if the file is missing or has changed. */
static const char *source_line(struct collector *collector, const struct inspected_frame *frame)
{
    const struct session_options *options = collector->options;
    const struct location *location = &frame->location;
    if (!location->line)
        return NULL;
    const struct source *source = source_cache_get(&collector->sources, location->file, frame->module,
                                                   options->source_maps, options->source_map_count);
    if (source->state != SOURCE_FOUND || location->line > source->lines.count)
        return NULL;
    const char *line = source->lines.items[location->line - 1];
    return line + strspn(line, " \t");
}

static void write_thread(struct collector *collector, const struct dump_writer *writer, size_t index,
                         FILE *out)
{
    const struct inspection *inspection = collector->dump.inspection;
    const struct inspected_thread *thread = &inspection->threads.items[index];
    AUTO_FREE struct frame_details *details = xcalloc(thread->frames.count, sizeof *details);
    for (size_t i = 0; i < thread->frames.count; i++) {
        bool is_wanted = !writer->is_brief || thread->frames.items[i].telling;
        if (is_wanted && writer->is_brief)
            details[i].source = source_line(collector, &thread->frames.items[i]);
        if (is_wanted && collector->options->with_values)
            inspection_variables(inspection, &collector->subject, index, i, NULL, 0, &details[i].variables);
    }
    writer->thread(out, &collector->dump, index, details);
    for (size_t i = 0; i < thread->frames.count; i++)
        variable_list_deinit(&details[i].variables);
}

static void note_modules(struct dump *dump, struct symbols *symbols)
{
    struct dict seen = DICT_OF_KEYS(const struct module *);
    VEC_EACH (thread, &dump->inspection->threads) {
        VEC_EACH (frame, &thread->frames) {
            bool added;
            dict_intern(&seen, (const void *)&frame->module, &added);
            const char *note = added && frame->module
                                   ? frame->module->problem ?: symbols_status(symbols, frame->module).note
                                   : NULL;
            if (note)
                VEC_PUSH(&dump->notes, (struct module_note){frame->module_path, note});
        }
    }
    dict_deinit(&seen);
}

void dump_write(struct dump *dump, const struct dump_writer *writer, FILE *out)
{
    struct collector *collector = (struct collector *)dump;
    const struct inspection *inspection = dump->inspection;
    writer->begin(out, dump);
    for (size_t i = 0;
         i < (writer->is_brief ? inspection->groups.count : inspection->threads.count) && !ferror(out); i++)
        write_thread(collector, writer, writer->is_brief ? inspection->groups.items[i].items[0] : i, out);
    note_modules(dump, collector->subject.symbols);
    writer->end(out, dump);
}

void dump_write_children(const struct session_options *options, pid_t pid, const struct dump_writer *writer,
                         FILE *out, void (*on_failure)(const char *message))
{
    pid_list descendants = {0};
    size_t written = 0;
    proc_list_descendants(pid, &descendants);
    fputs(writer->before_children, out);
    VEC_EACH (child, &descendants) {
        struct dump *dump = NULL;
        struct error *error = dump_process(options, *child, &dump);
        if (error && thread_state_letter(*child, *child) != 'Z')
            on_failure(error->message);
        if (!error) {
            fputs(written++ ? writer->between : "", out);
            dump_write(dump, writer, out);
            fputs(writer->closing, out);
        }
        error_destroy(error);
        dump_destroy(dump);
    }
    fputs(writer->after_children, out);
    VEC_FREE(&descendants);
}

void dump_destroy(struct dump *dump)
{
    struct collector *collector = (struct collector *)dump;
    if (!collector)
        return;
    source_cache_deinit(&collector->sources);
    inspection_destroy(dump->inspection);
    loops_deinit(&dump->loops);
    VEC_FREE(&dump->notes);
    memory_copy_deinit(&collector->copy);
    survey_destroy(collector->subject.survey);
    free(collector->images);
    space_destroy(collector->space);
    space_destroy(collector->live_space);
    core_destroy(collector->core);
    unwinder_destroy(collector->subject.unwinder);
    symbols_destroy(collector->subject.symbols);
    module_set_destroy(collector->modules);
    free(collector);
}
