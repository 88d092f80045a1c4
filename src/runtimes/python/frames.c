/* Finds the states of a thread, and follows their frames. */
#include <sys/param.h>

#include "base/frame.h"
#include "runtimes/libc/locks.h"
#include "runtimes/python/python.h"

enum {
    STATES_PER_THREAD = 4, /* one for each interpreter that it runs */
    NEWEST_STATES = 4,
};

struct python_thread {
    int64_t tid;
    uint64_t pthread, states[STATES_PER_THREAD]; /* the one that was met last comes first */
};

void python_list_interpreters(struct python *python, python_states *interpreters)
{
    for (uint64_t at = WORD(python, python->runtime, runtime_interpreters);
         at && interpreters->count < MOST_INTERPRETERS; at = WORD(python, at, interpreter_next))
        VEC_PUSH(interpreters, at);
}

void python_list_threads(struct python *python, uint64_t interpreter, size_t most, python_states *states)
{
    for (uint64_t at = WORD(python, interpreter, interpreter_threads);
         at && most-- && WORD(python, at, thread_interpreter) == interpreter;
         at = WORD(python, at, thread_next))
        VEC_PUSH(states, at);
}

/* The thread id that a state holds is stale after a fork, and libc's is not. */
static void note_state(struct python *python, uint64_t state)
{
    uint64_t pthread = WORD(python, state, thread_id);
    int64_t tid = pthread ? libc_thread_id(python->base.memory, pthread) : 0;
    if (!tid)
        return;
    struct python_thread *thread = dict_put(&python->threads, &tid, NULL);
    if (thread->pthread != pthread)
        *thread = (struct python_thread){.tid = tid, .pthread = pthread};
    size_t place = 0;
    while (place + 1 < STATES_PER_THREAD && thread->states[place] != state)
        place++;
    memmove(thread->states + 1, thread->states, place * sizeof state);
    thread->states[0] = state;
}

/* The oldest come first, so that the newest interpreter's frames are the innermost. */
static void note_states(struct python *python, const python_states *interpreters, size_t most)
{
    python_states states = {0};
    VEC_EACH (interpreter, interpreters)
        python_list_threads(python, *interpreter, most, &states);
    while (states.count)
        note_state(python, states.items[--states.count]);
    VEC_FREE(&states);
}

static bool add_frame(struct python *python, uint64_t frame, struct script_stack *stack)
{
    struct script_frame added = {.record = frame};
    enum place_result result = python_place(python, frame, &added.place);
    if (result == PLACE_FOUND)
        VEC_PUSH(&stack->frames, added);
    return result != PLACE_OF_NO_FRAME;
}

static bool is_full(const struct script_stack *stack)
{
    return stack->frames.count >= MAX_STACK_DEPTH;
}

/* Before 3.11 each frame has a call of the interpreter to itself. 3.10 keeps a record in each such call; the
 * innermost one may be there before its frame is, or the other way round. */
static bool walk_frame_objects(struct python *python, uint64_t state, struct script_stack *stack)
{
    size_t first = stack->frames.count;
    for (uint64_t at = WORD(python, state, thread_frame); at && !is_full(stack);
         at = WORD(python, at, frame_previous))
        if (!add_frame(python, at, stack))
            return false;
    python_states calls = {0};
    for (uint64_t at = python->minor == 10 ? WORD(python, state, thread_cframe) : 0;
         at && calls.count <= MAX_STACK_DEPTH; at = WORD(python, at, cframe_previous))
        VEC_PUSH(&calls, at);
    /* The outermost record is the state's own. */
    for (size_t i = stack->frames.count; calls.count > 1 && !is_full(stack) && i-- > first;) {
        stack->frames.items[i].anchor = calls.items[calls.count - 2];
        calls.count -= calls.count > 2;
    }
    VEC_FREE(&calls);
    return true;
}

/* Follows the frames of one call of the interpreter, and moves on to those of the call before. */
static bool walk_call(struct python *python, uint64_t *frame, uint64_t cframe, struct script_stack *stack)
{
    size_t first = stack->frames.count;
    for (size_t steps = 0; *frame && steps < 2 * (size_t)MAX_STACK_DEPTH; steps++) {
        uint64_t at = *frame;
        bool is_entry = BYTE(python, at, frame_owner) >= python->at.least_entry_owner;
        *frame = WORD(python, at, frame_previous);
        if ((!is_entry || python->minor == 11) && !add_frame(python, at, stack))
            return false;
        if (!is_entry && !is_full(stack))
            continue;
        for (size_t i = first; i < stack->frames.count; i++)
            stack->frames.items[i].anchor = cframe ?: is_entry ? at : UINT64_MAX;
        return true;
    }
    return false;
}

static bool walk_calls(struct python *python, uint64_t state, struct script_stack *stack)
{
    uint64_t frame = WORD(python, state, thread_frame);
    for (size_t calls = 0; frame && !is_full(stack); calls++)
        if (calls > MAX_STACK_DEPTH || !walk_call(python, &frame, 0, stack))
            return false;
    return true;
}

/* In 3.11 and 3.12 a call of the interpreter publishes its record just before it fills it in. What the record
 * holds until then is left from an earlier call, and does not lead to the present caller. The call has no
 * frames yet. */
static bool walk_cframes_from(struct python *python, uint64_t cframe, struct script_stack *stack)
{
    for (uint64_t caller, calls = 0; !is_full(stack) && (caller = WORD(python, cframe, cframe_previous));
         calls++, cframe = caller) {
        size_t first = stack->frames.count;
        uint64_t frame = WORD(python, cframe, cframe_frame);
        if (calls > MAX_STACK_DEPTH)
            return false;
        if (!frame) /* the root of a greenlet */
            continue;
        if (walk_call(python, &frame, cframe, stack) &&
            (is_full(stack) || frame == WORD(python, caller, cframe_frame)))
            continue;
        stack->frames.count = first;
        if (calls)
            return false;
    }
    return true;
}

/* If not even the link to its caller's record is there, that lies at the same place in the next native frame.
 */
static bool walk_cframes(struct python *python, uint64_t state, struct script_stack *stack)
{
    uint64_t cframe = WORD(python, state, thread_cframe), distance = python->base.loop_distance;
    size_t first = stack->frames.count;
    bool is_whole = walk_cframes_from(python, cframe, stack);
    if ((is_whole && stack->frames.count > first) || !distance || !python->has_one_interpreter ||
        WORD(python, cframe, cframe_previous) == cframe + distance)
        return is_whole;
    stack->frames.count = first;
    return walk_cframes_from(python, cframe + distance, stack);
}

static void walk_thread(struct python *python, pid_t tid, struct script_stack *stack)
{
    const struct python_thread *thread = dict_get(&python->threads, &(int64_t){tid});
    stack->frames.count = 0;
    stack->is_broken = false;
    for (size_t i = 0; thread && i < STATES_PER_THREAD && thread->states[i] && !stack->is_broken; i++) {
        uint64_t state = thread->states[i];
        if (WORD(python, state, thread_id) == thread->pthread)
            stack->is_broken = !(python->minor < 11   ? walk_frame_objects
                                 : python->minor < 13 ? walk_cframes
                                                      : walk_calls)(python, state, stack);
    }
    if (stack->is_broken)
        stack->frames.count = 0;
}

void python_read_stack(struct interpreter *interpreter, pid_t tid, enum script_reading reading,
                       struct script_stack *stack)
{
    struct python *python = (struct python *)interpreter;
    python->trusted_codes.count = 0;
    python->is_hasty = reading == READ_HASTILY && python->has_one_interpreter;
    stack->frames.count = 0;
    if (python->is_hasty)
        walk_thread(python, tid, stack);
    python->is_hasty = false;
    if (stack->frames.count)
        return;

    python_states interpreters = {0};
    python_list_interpreters(python, &interpreters);
    python->has_one_interpreter = interpreters.count == 1;
    bool is_thorough = reading == READ_THOROUGHLY || !python->threads.record_size ||
                       python->threads.count > MOST_THREAD_STATES;
    if (is_thorough) {
        dict_deinit(&python->threads);
        python->threads = DICT_OF(struct python_thread, pthread);
    }
    /* A callback from C gets a new state each time. */
    note_states(python, &interpreters, is_thorough ? MOST_THREAD_STATES : NEWEST_STATES);
    python->trusted_codes.count = 0;
    walk_thread(python, tid, stack);
    VEC_FREE(&interpreters);
}

bool python_confirm_stack(struct interpreter *interpreter)
{
    struct python *python = (struct python *)interpreter;
    if (!python->trusted_codes.count)
        return true;
    python->has_one_interpreter =
        !WORD(python, WORD(python, python->runtime, runtime_interpreters), interpreter_next);
    bool holds = python_confirm_codes(python) && python->has_one_interpreter;
    python->trusted_codes.count = 0;
    return holds;
}
