#include "control/loop_step.h"

#include <inttypes.h>
#include <sys/ptrace.h>

#include "base/dict.h"
#include "base/i18n.h"
#include "control/loop_progress.h"
#include "control/loop_state.h"
#include "values/variables.h"

#define PATIENCE_NS (500 * NS_PER_MS) /* a frame that has not returned by then is taken not to */
#define BLOCKED_NS (3 * NS_PER_S)     /* likewise, a system call */
#define TRACE_NS (200 * NS_PER_MS)
#define TURNS_NS (500 * NS_PER_MS)
#define LOOK_NS (20 * NS_PER_MS)

enum {
    ENOUGH_HOPS = 2000,
    VALUE_FRAMES = 4, /* callers supply entry values */
};

struct back_edge {
    uint64_t from, to;
    uint64_t count;
};

struct loop_search {
    struct stepper *stepper;
    struct live_process *process;
    uint64_t deadline_ns;
    enum move failure; /* what has ended the search, or MOVE_GOING */
    bool blocked;
    full_frames frames;

    /* Of the frame that is being watched. */
    uint64_t cfa, since_ns;
    VEC(uint64_t) stops;
    bool makes_calls;
    uint64_t head, head_sp;
    size_t inlined_index; /* of the loop's function at its head */

    /* Of its turns. */
    VEC(uint64_t) states, values; /* of the whole frame, and of its variables alone */
    variable_list latest;
    VEC(uint64_t) changes; /* one for each of `latest` */
    uint64_t system_calls;
    size_t period; /* after so many the frame's state comes again; 0 if it does not */
};

static bool goes_on(const struct loop_search *search)
{
    return search->failure == MOVE_GOING && !search->blocked && clock_now_ns() < search->deadline_ns;
}

static enum move wait_for(struct loop_search *search, uint64_t length_ns)
{
    uint64_t until_ns = clock_now_ns() + length_ns;
    return stepper_wait(search->stepper, until_ns < search->deadline_ns ? until_ns : search->deadline_ns);
}

/* False if the thread did not get there in time. It is stopped somewhere else then, or the search is over. */
static bool reach(struct loop_search *search, uint64_t goal, uint64_t least_sp)
{
    struct stepper *stepper = search->stepper;
    uint64_t began_ns = clock_now_ns();
    stepper_start(stepper, goal, least_sp);
    enum move move = wait_for(search, PATIENCE_NS);
    /* A loop may well sleep for longer on each turn, and then needs time for the way from that call. */
    for (uint64_t call = stepper->system_calls, until_ns = 0;
         move == MOVE_GOING && stepper->system_calls == call && goes_on(search);) {
        if (stepper->in_system_call)
            until_ns = clock_now_ns() + PATIENCE_NS;
        else if (clock_now_ns() >= until_ns)
            break;
        move = wait_for(search, LOOK_NS);
        search->blocked = move == MOVE_GOING && clock_now_ns() - began_ns >= BLOCKED_NS;
    }
    if (move == MOVE_GOING && !stepper_halt(stepper))
        search->blocked = true;
    if (move != MOVE_ARRIVED)
        search->failure = move;
    return move == MOVE_ARRIVED;
}

static bool reach_frame(struct loop_search *search, size_t index)
{
    const uint64_t *there = search->frames.items[index].registers.value;
    return reach(search, there[REGISTER_PC], there[REGISTER_SP]);
}

static void unwind(struct loop_search *search, size_t most)
{
    live_process_unwind(search->process, &search->stepper->stop.cpu, most, &search->frames);
}

/* Steps out until a frame does not return, and then brings the thread back to that frame. */
static bool find_lasting_frame(struct loop_search *search)
{
    do {
        unwind(search, 2);
        search->cfa = search->frames.items[0].cfa;
        search->since_ns = clock_now_ns();
        if (search->frames.count < 2)
            return true;
    } while (reach_frame(search, 1) && goes_on(search));
    if (!goes_on(search))
        return false;
    unwind(search, MAX_STACK_DEPTH);
    for (size_t index = 0; index < search->frames.count; index++)
        if (search->frames.items[index].cfa == search->cfa)
            return index == 0 || reach_frame(search, index);
    return false;
}

/* The head of the outermost loop is the target of the longest jump back that is taken again. */
static void note_back_edge(struct loop_search *search, struct dict *edges, struct back_edge jump,
                           uint64_t *longest)
{
    struct back_edge *edge = dict_put(edges, &jump, NULL);
    if (++edge->count >= 2 && jump.from - jump.to >= *longest) {
        *longest = jump.from - jump.to;
        search->head = jump.to;
        search->head_sp = cpu_sp(&search->stepper->stop.cpu);
    }
}

/* Steps through the frame, over its calls. False if it returns after all, or a call does not. */
static bool trace_cycle(struct loop_search *search)
{
    const struct tracee_stop *stop = &search->stepper->stop;
    struct dict edges = DICT_OF(struct back_edge, count);
    uint64_t enough_ns = clock_now_ns() + TRACE_NS, longest = 0;
    search->head = search->stops.count = 0;
    search->makes_calls = false;
    bool stays = true;
    while (stays && (!search->head || (search->stops.count < ENOUGH_HOPS && clock_now_ns() < enough_ns))) {
        uint64_t from = cpu_pc(&stop->cpu);
        struct hop hop = live_process_plan_hop(search->process, stop, HOP_ALONG_LINE | HOP_OVER_CALLS);
        stays = goes_on(search) && hop.flow != FLOW_RETURN && reach(search, hop.goal, hop.least_sp);
        VEC_PUSH(&search->stops, cpu_pc(&stop->cpu));
        search->makes_calls |= hop.flow == FLOW_CALL;
        if (stays && hop.flow == FLOW_JUMP && cpu_pc(&stop->cpu) <= from)
            note_back_edge(search, &edges, (struct back_edge){.from = from, .to = cpu_pc(&stop->cpu)},
                           &longest);
    }
    dict_deinit(&edges);
    return stays;
}

static void add_line(struct loop_report *report, const struct location *place)
{
    VEC_EACH (known, &report->cycle)
        if (!place->line || (known->line == place->line && strcmp(known->file, place->file) == 0))
            return;
    VEC_PUSH(&report->cycle, *place);
}

/* The loop is in the innermost inlined call that holds all of its turns. */
static void list_cycle(struct loop_search *search, struct loop_report *report)
{
    const uint64_t *first = search->stops.items, *last = first + search->stops.count - 1;
    while (*first != search->head)
        first++;
    while (*last != search->head)
        last--;
    struct position head, position;
    live_process_locate(search->process, search->head, &head);
    size_t depth = head.depth;
    for (const uint64_t *stop = first; stop < last; stop++) {
        live_process_locate(search->process, *stop, &position);
        size_t shared = position_shared_depth(&head, &position);
        if (shared && shared < depth && position.levels[position.depth - 1].line)
            depth = shared;
    }
    search->inlined_index = head.depth - depth;
    for (const uint64_t *stop = first; stop < last; stop++) {
        live_process_locate(search->process, *stop, &position);
        if (position_shared_depth(&head, &position) >= depth)
            add_line(report, &position.levels[depth - 1]);
    }
}

/* With the thread at the loop's head. A signal's handler may have brought it back there without a turn. */
static void note_turn(struct loop_search *search, bool was_signalled)
{
    struct live_process *process = search->process;
    struct vectors vectors = {0};
    vectors_read(search->stepper->tid, &vectors);
    unwind(search, VALUE_FRAMES);
    struct stack_view stack = {
        .symbols = process->symbols,
        .space = process->space,
        .memory = &process->memory.memory,
        .frames = search->frames.items,
        .depth = search->frames.count,
        .vectors = &vectors,
        .thread_pointer = cpu_thread_pointer(&search->stepper->stop.cpu),
    };
    variable_list variables = {0};
    variables_read(&stack, 0, search->inlined_index, NULL, 0, &variables);
    uint64_t values = 0;
    VEC_EACH (variable, &variables)
        values = loop_state_add(values, variable->value, strlen(variable->value));
    if (was_signalled && search->values.count > 1 &&
        values == search->values.items[search->values.count - 1] &&
        values != search->values.items[search->values.count - 2]) {
        variable_list_deinit(&variables);
        return;
    }
    uint64_t state = values ^ loop_state_of(stack.frames, stack.memory, !search->makes_calls);
    if (!search->makes_calls)
        state = loop_state_add(state, vectors_bytes(&vectors).data, vectors_bytes(&vectors).size);
    VEC_RESIZE(&search->changes, variables.count);
    for (size_t i = 0; i < variables.count && i < search->latest.count; i++)
        search->changes.items[i] += strcmp(variables.items[i].value, search->latest.items[i].value) != 0;
    VEC_PUSH(&search->states, state);
    VEC_PUSH(&search->values, values);
    variable_list_deinit(&search->latest);
    search->latest = variables;
}

/* Lets it run from head to head. False if it leaves the loop. */
static bool follow_turns(struct loop_search *search)
{
    uint64_t enough_ns = clock_now_ns() + TURNS_NS, calls_before = search->stepper->system_calls;
    search->states.count = search->values.count = search->changes.count = 0;
    variable_list_deinit(&search->latest);
    search->latest = (variable_list){0};
    while (search->states.count < 2 || clock_now_ns() < enough_ns) {
        uint64_t signals_before = search->stepper->signals;
        if (!goes_on(search) || !reach(search, search->head, search->head_sp))
            return false;
        note_turn(search, search->stepper->signals != signals_before);
    }
    search->system_calls = search->stepper->system_calls - calls_before;
    return search->frames.items[0].cfa == search->cfa;
}

/* After how many turns the state has always come again, if it did so at least twice; else 0. */
static size_t period_of(const uint64_t *states, size_t count)
{
    size_t period = 1;
    while (period < count && states[period] != states[0])
        period++;
    return 2 * period < count && memcmp(states, states + period, (count - period) * sizeof *states) == 0
               ? period
               : 0;
}

/* Seen at other points of its round, a variable that goes round could seem to move one way. */
static bool run_rounds(void *context, uint64_t length_ns)
{
    struct loop_search *search = context;
    uint64_t end_ns = clock_now_ns() + length_ns;
    for (size_t turns = 1; goes_on(search) && reach(search, search->head, search->head_sp); turns++)
        if (turns % search->period == 0 && clock_now_ns() >= end_ns)
            return true;
    return false;
}

static void judge_round(struct loop_search *search, struct loop_report *report)
{
    size_t period = search->period;
    enum progress progress = loop_progress_of(search->process, search->head_sp, run_rounds, search);
    if (progress == PROGRESS_SEEN) {
        report->meaning = xasprintf(_("Its frame is in the same state again every %zu turns, but a number "
                                      "elsewhere in memory keeps moving one way: it may be making progress."),
                                    period);
    } else if (progress == PROGRESS_UNKNOWN) {
        report->meaning = xasprintf(_("Its frame was in the same state again every %zu turns, until it left "
                                      "the loop or the time ran out."),
                                    period);
    } else {
        report->verdict = LOOP_ENDLESS;
        report->meaning = xasprintf(_("It seems endless: its frame is in the same state again every %zu "
                                      "turns, and it makes no system call."),
                                    period);
    }
}

static void judge(struct loop_search *search, struct loop_report *report)
{
    size_t period = search->period = period_of(search->states.items, search->states.count);
    size_t value_period = period_of(search->values.items, search->values.count);
    report->verdict = LOOP_UNDECIDED;
    bool changes = false;
    VEC_EACH (variable, &report->variables)
        changes |= variable->changes > 0;
    if (changes && !value_period) {
        report->verdict = LOOP_PROGRESSES;
        report->meaning = xstrdup(_("It seems to make progress: its variables did not go round."));
    } else if (value_period > 1 && (period < 2 || search->system_calls)) {
        report->meaning = xasprintf(_("Its variables have the same values again every %zu turns: any "
                                      "progress is in other memory, or in its system calls."),
                                    value_period);
    } else if (search->system_calls) {
        report->meaning = xstrdup(_("It makes system calls as it goes, like a loop that serves or polls: "
                                    "what ends it may come from outside."));
    } else if (period > 1) {
        judge_round(search, report);
    } else if (period) {
        report->meaning =
            xstrdup(_("Nothing in its frame changes: only other memory, or another thread, can end it."));
    } else {
        report->meaning = xstrdup(
            _("Its frame changes, though in no variable that can be read: it may be making progress."));
    }
}

static void describe_loop(struct loop_search *search, struct loop_report *report)
{
    report->turns = search->states.count - 1;
    for (size_t i = 0; i < search->latest.count; i++)
        if (search->latest.items[i].known)
            VEC_PUSH(&report->variables,
                     (struct loop_variable){xstrdup(search->latest.items[i].name), search->changes.items[i]});
    report->seen = xasprintf(
        ngettext("Did not leave %s in %.1f s; %" PRIu64 " turn was followed.",
                 "Did not leave %s in %.1f s; %" PRIu64 " turns were followed.", report->turns),
        report->cycle.items[0].function, clock_seconds(clock_now_ns() - search->since_ns), report->turns);
    judge(search, report);
}

static void describe_no_loop(const struct loop_search *search, struct loop_report *report)
{
    uint64_t watched_ns = clock_now_ns() + LOOP_STEP_LIMIT_NS - search->deadline_ns;
    report->cycle.count = 0;
    report->seen = xasprintf(_("No loop found in %.1f s."), clock_seconds(watched_ns));
    report->meaning =
        xstrdup(search->blocked ? _("The thread is blocked in one system call.")
                                : _("Its frames kept returning, or one turn takes longer than that."));
}

enum move loop_step(struct stepper *stepper, struct live_process *process, struct step_frame *frame,
                    struct loop_report *report)
{
    struct loop_search search = {
        .stepper = stepper,
        .process = process,
        .deadline_ns = clock_now_ns() + LOOP_STEP_LIMIT_NS,
        .failure = MOVE_GOING,
    };
    *report = (struct loop_report){.verdict = LOOP_NOT_FOUND};
    live_process_touch(process, stepper->tid);
    bool found = false;
    while (!found && goes_on(&search)) {
        if (!find_lasting_frame(&search) || !trace_cycle(&search))
            continue;
        report->cycle.count = 0;
        list_cycle(&search, report);
        found = follow_turns(&search);
    }
    if (found) {
        describe_loop(&search, report);
        *frame = (struct step_frame){.inlined_index = search.inlined_index};
    } else if (search.failure == MOVE_GOING) {
        describe_no_loop(&search, report);
    }
    VEC_FREE(&search.frames);
    VEC_FREE(&search.stops);
    VEC_FREE(&search.states);
    VEC_FREE(&search.values);
    VEC_FREE(&search.changes);
    variable_list_deinit(&search.latest);
    return search.failure == MOVE_GOING ? MOVE_ARRIVED : search.failure;
}

void loop_report_deinit(struct loop_report *report)
{
    VEC_EACH (variable, &report->variables)
        free(variable->name);
    VEC_FREE(&report->variables);
    VEC_FREE(&report->cycle);
    free(report->seen);
    free(report->meaning);
    *report = (struct loop_report){0};
}
