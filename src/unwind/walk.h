/* One pass over a stack, as the parts of the unwinder share it. */
#pragma once

#include "unwind/functions.h"
#include "unwind/unwind.h"

enum {
    MODULES_MET = 4,
    WORDS_PEEKED = 4,
    MOST_FOLLOWED =
        16, /* functions, from a call through PLT entries, cold parts and calls in tail position */
    MAX_FRAME_BYTES =
        1 << 20 /* a frame pointer that is further above the stack pointer is on another stack */
};

struct unwinder {
    struct rules rules;
    struct functions functions;
    struct dict learned_callers; /* see learn.c */
    struct dict links;           /* see link.c */
    struct evaluator *evaluator; /* NULL until it is first needed */
    struct raw_frame *frames;    /* MAX_STACK_DEPTH of them */
};

/* The frame that the walk has come to. A copy of it can be tried out, and dropped. */
struct cursor {
    struct registers registers;
    uint64_t
        untouched; /* the registers that are as in the innermost frame: what stopping a sleeper would give */
    struct raw_frame frame;
    bool is_on_chain;    /* it was reached through a frame pointer */
    uint64_t callee_cfa; /* of the frame before */
};

struct walk {
    struct unwinder *unwinder;
    struct space *space;
    const struct stack_copy *copy; /* or NULL, and then `memory` holds the stack */
    const struct memory *memory;
    struct interpreter *interpreter; /* one that crosses frames, or NULL */
    struct script_stack *script;
    bool may_infer;
    uint64_t missing;
    uint64_t used_end[MAX_STACK_PIECES];
    struct mapping met[MODULES_MET];
    size_t met_count;
    struct {
        uint64_t address, word;
    } peeked[WORDS_PEEKED]; /* the latest that were read from the process, each by a system call */
    size_t peeked_count;
};

/* What a step gives: STEP_DONE with the cursor at the caller, or a way to end and the cursor unchanged. */
enum step {
    STEP_ROOT = UNWIND_COMPLETE,
    STEP_NEEDS_REGISTERS = UNWIND_NEEDS_REGISTERS,
    STEP_NEEDS_STACK = UNWIND_NEEDS_STACK,
    STEP_NO_RULE = UNWIND_NO_RULE,
    STEP_DONE = UNWIND_TOO_DEEP + 1,
};

static inline uint64_t cursor_value(const struct cursor *cursor, unsigned number)
{
    return cursor->registers.value[number];
}

static inline bool cursor_is_generated(const struct cursor *cursor)
{
    return cursor->frame.module && cursor->frame.module->kind == MODULE_JIT;
}

/* Whether a register that is not known is worth a stop. */
static inline bool walk_may_ask_for(const struct walk *walk, const struct cursor *cursor, unsigned number)
{
    return !walk->may_infer && cursor->untouched >> number & 1;
}

/* step.c */

bool walk_read(struct walk *walk, uint64_t address, uint64_t *word);

/* Records that the stack from `address` on is wanted. */
enum step walk_lacks(struct walk *walk, uint64_t address);

/* The end of the mapping that holds `sp`, or UINT64_MAX if it is not known. */
uint64_t walk_stack_end(struct walk *walk, uint64_t sp);

/* The call that the cursor's frame returns from. Its target is an address of the frame's module. */
struct branch walk_call_before(struct walk *walk, const struct cursor *cursor);

/* Moves the cursor to a caller with these registers, if its pc is in code. A pc that is only a guess never
 * has the mappings read again. */
enum step step_to(struct walk *walk, struct cursor *cursor, const struct registers *caller, bool is_guess);

/* For a cursor that a frame pointer has led to. With a link register, that says nothing sure of the stack
 * pointer, but the frame's own rule may. */
void step_settle_sp(struct walk *walk, struct cursor *cursor);

/* Takes the word at `slot` for the return address, and knows nothing of the registers. */
enum step step_to_slot(struct walk *walk, struct cursor *cursor, uint64_t slot);

/* For RULE_PLAIN and RULE_INDIRECT. A null return address gives STEP_ROOT. */
enum step step_by_rule(struct walk *walk, struct cursor *cursor, const struct rule *rule, bool is_guess);
enum step step_over_signal(struct walk *walk, struct cursor *cursor);

/* crossing.c */

/* False if the cursor's frame, which is `frame`, is not in the interpreter's code. */
bool step_by_runtime(struct walk *walk, struct cursor *cursor, struct raw_frame *frame, enum step *step);

/* Once the walk is over: adds the frame that says what the runtime holds the thread up for. */
void walk_add_pause(struct walk *walk, const struct raw_frame *frames, size_t depth);

/* evaluator.c: for RULE_EXPRESSION. */

enum step step_by_expression(struct walk *walk, struct cursor *cursor);
void evaluator_destroy(struct evaluator *evaluator);

/* learn.c */

struct learned_caller {
    struct site site, caller; /* all zero for a caller that was not found */
};

/* Records a caller that was found through the register `base`, if that is one which a sleeper would lack.
 * NULL records that the register led nowhere, so that no stop is asked for it. */
void learn_caller(struct walk *walk, const struct cursor *callee, unsigned base, const struct cursor *caller);
bool learned_caller(const struct walk *walk, const struct cursor *callee, const struct cursor *caller);

/* link.c: for a rule whose return address is in the link register. */

void learn_link(struct walk *walk, const struct cursor *callee, const struct cursor *caller);
enum step step_without_link(struct walk *walk, struct cursor *cursor, const struct rule *rule);

/* calls.c */

enum fit {
    FIT_NEVER,    /* there is no call, or it names a function that cannot lead to the callee */
    FIT_UNLIKELY, /* it leads elsewhere, but by a pointer that may have changed or code not all read */
    FIT_POSSIBLE,
    FIT_SURE, /* it leads to the callee's function */
};

/* How well the call that `caller` returns from explains the frame of `callee`. */
enum fit call_fit(struct walk *walk, const struct cursor *callee, const struct cursor *caller);

/* Gives the functions that the call may have led to, and returns their number. */
size_t call_targets(struct walk *walk, const struct cursor *caller, uint64_t entries[MOST_FOLLOWED]);

/* Whether the cursor's address is one that a signal handler returns to; and that any function does. */
bool call_returns_from_signal(struct walk *walk, const struct cursor *cursor);
bool call_returns_to(struct walk *walk, const struct cursor *cursor);

/* search.c */

/* `rule` is the frame's rule, whose CFA cannot be had, or NULL. The caller is marked as inferred unless
 * tables give the rule and no other word on the stack fits. With `may_ask`, a mere guess is
 * STEP_NEEDS_REGISTERS. */
enum step step_by_search(struct walk *walk, struct cursor *cursor, const struct rule *rule, bool may_ask);

/* Whether the frame of `caller` leads on, and nothing shows its chain to be false. */
bool search_confirms(struct walk *walk, const struct cursor *callee, const struct cursor *caller);

/* To a caller in the `size` bytes above the stack pointer, whose call is to code that makes just this frame.
 */
enum step step_to_measured_caller(struct walk *walk, struct cursor *cursor, uint64_t size);

/* infer.c */

/* For code without tables: by what its instructions say, which is in `rule`, by the frame pointer, or by a
 * search of the stack. */
enum step step_by_inference(struct walk *walk, struct cursor *cursor, const struct rule *rule);

/* For a rule from tables whose base register is not known. */
enum step step_without_base(struct walk *walk, struct cursor *cursor, const struct rule *rule);

/* For a rule from tables that leads nowhere, or, with `may_be_root`, to what a fiber's stack may end in. */
enum step step_despite_table(struct walk *walk, struct cursor *cursor, bool may_be_root);

/* For RULE_SWITCH. */
enum step step_across_stacks(struct walk *walk, struct cursor *cursor, const struct rule *rule);
