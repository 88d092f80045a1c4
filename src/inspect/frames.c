/* The frames of an inspection's threads and tasks, and which of them tell the most. */
#include "inspect/subject.h"

enum {
    REPEATS_SHOWN = 3 /* of a frame that calls itself, at each end */
};

static bool is_own(const struct module *module, const struct location *location)
{
    if (!module || !*location->file)
        return module && module->is_executable;
    return location_is_own(location, location_is_own_file(location->file)) &&
           (module->is_executable || !location_is_foreign_library(module->path));
}

/* `place` has what the frames share with each other. */
static void add_frames(struct inspection *inspection, inspected_frames *frames, struct symbols *symbols,
                       const struct raw_frame *raw, struct inspected_frame place)
{
    struct strings *strings = &inspection->strings;

    struct location chain[MAX_INLINE_DEPTH];
    chain[0] = (struct location){.function = "[unknown]"};
    size_t length =
        raw->module ? symbols_locate(symbols, raw->module, raw->address - raw->is_return, chain) : 1;
    for (uint32_t i = 0; i < length; i++) {
        struct location location = chain[i];
        location.function = strings_intern(strings, location.function);
        location.file = strings_intern(strings, location.file);
        location.function_file = strings_intern(strings, location.function_file);
        VEC_PUSH(frames,
                 (struct inspected_frame){
                     .location = location,
                     .module_path = strings_intern(strings, raw->module ? raw->module->shown_path : ""),
                     .module = raw->module,
                     .physical = place.physical,
                     .is_script = place.is_script,
                     .script_index = place.script_index,
                     .inlined_index = i,
                     .inlined = i + 1 < length,
                     .inferred = raw->inferred,
                     .own = raw->role != FRAME_OF_SERVICE && is_own(raw->module, &location),
                 });
    }
}

/* A program that has been installed as a package lies among its libraries. */
static bool is_packaged(const struct inspected_frame *frame)
{
    return frame->is_script && strstr(frame->location.file, "-packages/");
}

/* In a static program the frames of libc count as its own too, but they have no lines. */
static size_t find_telling_frame(const inspected_frames *frames)
{
    size_t first_own = NO_INDEX, first_script = NO_INDEX;
    for (size_t i = 0; i < frames->count; i++) {
        if (frames->items[i].own && frames->items[i].location.line)
            return i;
        if ((frames->items[i].own || is_packaged(&frames->items[i])) && first_own == NO_INDEX)
            first_own = i;
        if (frames->items[i].is_script && first_script == NO_INDEX)
            first_script = i;
    }
    return first_own != NO_INDEX ? first_own : first_script != NO_INDEX ? first_script : 0;
}

/* The values of libraries' frames tell little, unless the program's own have none to show. */
static void mark_telling_frames(const inspected_frames *all, size_t telling_frame)
{
    struct inspected_frame *frames = all->items;
    bool has_own_lines = all->count && frames[telling_frame].own && frames[telling_frame].location.line;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        while (end < all->count && frames[end].location.function == frames[first].location.function &&
               frames[end].location.line == frames[first].location.line)
            end++;
        bool is_deep = end - first > 2 * REPEATS_SHOWN + 1;
        if (is_deep)
            frames[first + REPEATS_SHOWN].repeats = (uint32_t)(end - first) - 2 * REPEATS_SHOWN;
        for (size_t i = first; i < end; i++)
            frames[i].telling =
                (!is_deep || i < first + REPEATS_SHOWN || i >= end - REPEATS_SHOWN) &&
                (frames[i].own || (!has_own_lines && frames[i].module &&
                                   (frames[i].module->is_executable || is_packaged(&frames[i]))));
    }
}

void inspection_add_frames(struct inspection *inspection, const struct subject *subject, size_t index)
{
    struct inspected_thread *thread = &inspection->threads.items[index];
    struct survey *survey = subject->survey;
    raw_frames native = {0};
    for (size_t i = 0; i < thread->depth; i++)
        VEC_PUSH(&native, thread->unwound[i].raw);
    const raw_frames *frames = &native;
    if (survey && survey->threads.count && native.count) {
        frames = scripts_weave(&survey->scripts, survey->interpreter, &survey->threads.items[index].stack,
                               native.items, native.count);
        thread->cut |= survey->scripts.has_gap && subject->frames != FRAMES_NATIVE;
    }
    enum frame_choice choice = frames->count > native.count ? subject->frames : FRAMES_NATIVE;
    struct inspected_frame next = {0};
    VEC_EACH (frame, frames) {
        next.is_script = frame->role == FRAME_OF_SCRIPT;
        if (frame_choice_has(choice, frame->role))
            add_frames(inspection, &thread->frames, subject->symbols, frame, next);
        next.script_index += next.is_script;
        next.physical += !next.is_script && next.physical + 1 < native.count;
    }
    VEC_FREE(&native);
    thread->telling_frame = find_telling_frame(&thread->frames);
    mark_telling_frames(&thread->frames, thread->telling_frame);
}

void inspection_add_task_frames(struct inspection *inspection, const struct subject *subject,
                                struct task_group *group, const raw_frames *frames)
{
    VEC_EACH (frame, frames)
        add_frames(inspection, &group->frames, subject->symbols, frame,
                   (struct inspected_frame){.is_script = frame->role == FRAME_OF_SCRIPT});
    group->telling_frame = find_telling_frame(&group->frames);
    mark_telling_frames(&group->frames, group->telling_frame);
}
