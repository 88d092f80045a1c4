#include "unwind/explore.h"

#include <sys/syscall.h>

#include "base/dict.h"
#include "base/vec.h"

enum {
    MOST_INSTRUCTIONS = 600, /* of one search, which runs on the sampler's thread */
    MOST_START_INSTRUCTIONS = 40,
    MAX_FRAME_SIZE = 1 << 28,
    STILL_IN_REGISTER = INT32_MAX,
    SAVED_LINK = SAVED_COUNT,
};

/* One way through the code. Places on the stack count from `base` as it was at the address asked about, or
 * from the stack pointer at a function's entry. */
struct path {
    uint64_t address;
    enum register_number base;
    int64_t sp, fp;
    bool sp_lost, has_fp;
    int64_t saved[SAVED_COUNT + 1]; /* the last is the link register */
    unsigned saved_set;
    int64_t sp_at_call;
    bool has_called, has_branched, has_lost_link;
    int64_t call_number;
};

struct explorer {
    struct decoder *decoder;
    struct dict seen;
    VEC(struct path) waiting, after_calls;
    struct path first_call;
    bool has_lost_sp; /* on any path */
    int budget;
};

struct explorer *explorer_create(struct decoder *decoder)
{
    struct explorer *explorer = xcalloc(1, sizeof *explorer);
    explorer->decoder = decoder;
    explorer->seen = DICT_OF_KEYS(uint64_t);
    return explorer;
}

void explorer_destroy(struct explorer *explorer)
{
    dict_deinit(&explorer->seen);
    VEC_FREE(&explorer->waiting);
    VEC_FREE(&explorer->after_calls);
    free(explorer);
}

static void begin(struct explorer *explorer, struct path first)
{
    dict_deinit(&explorer->seen);
    explorer->waiting.count = explorer->after_calls.count = 0;
    explorer->first_call = (struct path){0};
    explorer->has_lost_sp = false;
    explorer->budget = MOST_INSTRUCTIONS;
    VEC_PUSH(&explorer->waiting, first);
}

/* A call may never return, and what follows it is then another function: so paths without come first. */
static bool next_path(struct explorer *explorer, struct path *path)
{
    if (explorer->waiting.count)
        *path = explorer->waiting.items[--explorer->waiting.count];
    else if (explorer->after_calls.count)
        *path = explorer->after_calls.items[--explorer->after_calls.count];
    else
        return false;
    return explorer->budget > 0;
}

static bool visit(struct explorer *explorer, const struct path *path)
{
    bool added;
    dict_intern(&explorer->seen, &path->address, &added);
    return added && explorer->budget-- > 0;
}

static bool is_jump_away(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP && instruction->slot;
}

/* Through a table or a pointer, or by an instruction that is not understood. */
static bool is_jump_anywhere(const struct instruction *instruction)
{
    return instruction->flow == FLOW_UNKNOWN ||
           (instruction->flow == FLOW_JUMP && !instruction->slot && !instruction->target);
}

static void apply(struct explorer *explorer, struct path *path, const struct instruction *instruction)
{
    switch (instruction->effect) {
    case EFFECT_PUSH:
        path->sp -= WORD_SIZE;
        break;
    case EFFECT_POP:
        path->sp += WORD_SIZE;
        break;
    case EFFECT_STORE:
    case EFFECT_LOAD:
    case EFFECT_ADD_TO_SP:
        path->sp += instruction->amount;
        break;
    case EFFECT_LOSE_SP:
        path->sp_lost = explorer->has_lost_sp = true;
        break;
    case EFFECT_FP_FROM_SP:
        path->fp = path->sp + instruction->amount;
        path->has_fp = !path->sp_lost;
        break;
    case EFFECT_SP_FROM_FP:
    case EFFECT_LEAVE:
        path->base = path->has_fp ? path->base : REGISTER_FP;
        path->sp = (path->has_fp ? path->fp : 0) +
                   (instruction->effect == EFFECT_LEAVE ? WORD_SIZE : instruction->amount);
        path->has_called &= path->has_fp;
        path->sp_lost = false;
        break;
    case EFFECT_SET_CALL_NUMBER:
        path->call_number = instruction->amount;
        break;
    default:
        break;
    }
}

/* Moves on to the next instruction. False where the path ends, or has been put off. */
static bool advance(struct explorer *explorer, struct path *path, const struct instruction *instruction)
{
    path->address = instruction->next;
    path->has_branched |= instruction->flow == FLOW_CALL || instruction->is_conditional;
    apply(explorer, path, instruction);
    if (instruction->flow == FLOW_CALL) {
        path->has_lost_link = true;
        if (!path->has_called && !path->sp_lost) {
            path->has_called = true;
            path->sp_at_call = path->sp;
        }
        if (!explorer->first_call.address)
            explorer->first_call = *path;
        VEC_PUSH(&explorer->after_calls, *path);
        return false;
    }
    if (instruction->target && instruction->is_conditional) {
        VEC_PUSH(&explorer->waiting, *path);
        explorer->waiting.items[explorer->waiting.count - 1].address = instruction->target;
    } else if (instruction->target) {
        path->address = instruction->target;
    }
    return instruction->target || !instruction_breaks_off(instruction);
}

static void note_saved(struct path *path, unsigned number, int64_t place)
{
    for (unsigned i = 0; i < SAVED_COUNT + HAS_LINK_REGISTER; i++) {
        if ((i == SAVED_LINK ? REGISTER_LINK : saved_registers[i]) == number && !path->sp_lost &&
            !(path->saved_set >> i & 1)) {
            path->saved[i] = place;
            path->saved_set |= 1U << i;
        }
    }
}

static void note_moved(struct path *path, const struct instruction *instruction)
{
    note_saved(path, instruction->operand, path->sp + instruction->place);
    note_saved(path, instruction->second, path->sp + instruction->place + WORD_SIZE);
}

/* A register that is pushed on the way still has its caller's value, and one that is only popped does not. */
static void note_restored(struct path *path, const struct instruction *instruction)
{
    if (instruction->effect == EFFECT_PUSH || instruction->effect == EFFECT_STORE)
        note_saved(path, instruction->operand, STILL_IN_REGISTER);
    if (instruction->effect == EFFECT_STORE)
        note_saved(path, instruction->second, STILL_IN_REGISTER);
    if (instruction->effect == EFFECT_LOAD)
        note_moved(path, instruction);
    if (instruction->effect == EFFECT_POP || instruction->effect == EFFECT_LEAVE)
        note_saved(path, instruction->effect == EFFECT_POP ? instruction->operand : REGISTER_FP,
                   path->sp - WORD_SIZE);
}

/* `cfa` and `base` count from the same place as the path does. */
static struct rule rule_of(const struct path *path, int64_t cfa, int64_t base)
{
    if (cfa - base < RETURN_SIZE || cfa - base > MAX_FRAME_SIZE || (cfa - base) % WORD_SIZE)
        return (struct rule){.kind = RULE_NONE};
    struct rule rule = rule_plain(path->base, (int32_t)(cfa - base));
    rule.flags = RULE_FROM_CODE;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (path->saved_set >> i & 1)
            rule_save(&rule, i, path->saved[i] - cfa);
    bool is_link_moved = path->saved_set >> SAVED_LINK & 1;
    if (HAS_LINK_REGISTER && !is_link_moved && path->has_lost_link)
        return (struct rule){.kind = RULE_NONE};
    if (HAS_LINK_REGISTER && !(is_link_moved && rule_save_return(&rule, path->saved[SAVED_LINK] - cfa)))
        rule_return_in(&rule, REGISTER_LINK);
    /* Such code often restores registers with moves, which are not followed. */
    if (path->base == REGISTER_FP)
        rule.lost = (saved_mask)(SAVED_MASK & ~(uint64_t)rule.stored);
    return rule;
}

/* A path that ran past a call that never returns, and through the next function, is a word short. */
static struct rule rule_at_return(const struct path *path)
{
    int64_t cfa = path->sp + RETURN_SIZE;
    if (path->sp_lost || (path->has_called && (cfa - path->sp_at_call) % STACK_ALIGNMENT))
        return (struct rule){.kind = RULE_NONE};
    return rule_of(path, cfa, 0);
}

struct rule explore_to_return(struct explorer *explorer, struct machine_code code, uint64_t address,
                              bool is_return)
{
    struct rule by_tail_call = {.kind = RULE_NONE}; /* a last resort, since the jump may be a switch */
    begin(explorer,
          (struct path){
              .address = address, .base = REGISTER_SP, .has_called = is_return, .has_lost_link = is_return});
    for (struct path path; next_path(explorer, &path);) {
        for (bool goes_on = true; goes_on && visit(explorer, &path);) {
            struct instruction instruction = instruction_in(explorer->decoder, code, path.address);
            if (instruction.flow == FLOW_SYSTEM_CALL && path.call_number == SYS_exit && is_return &&
                !path.has_branched)
                return (struct rule){.kind = RULE_ROOT}; /* what called a thread's function */
            struct rule rule = {.kind = RULE_NONE};
            if (instruction.flow == FLOW_RETURN || is_jump_away(&instruction))
                rule = rule_at_return(&path);
            else if (!HAS_LINK_REGISTER && instruction.effect == EFFECT_FP_FROM_SP && !path.has_branched &&
                     !is_return && path.base == REGISTER_SP && !path.sp_lost && path.sp >= -WORD_SIZE &&
                     path.sp <= 0)
                rule = rule_of(&path, path.sp + 2 * WORD_SIZE, 0); /* a prologue, just after its push */
            else if (instruction.flow == FLOW_JUMP && is_jump_anywhere(&instruction) && !path.has_branched)
                by_tail_call = rule_at_return(&path);
            if (rule.kind != RULE_NONE && !(is_return && rule.flags & RULE_IN_REGISTER))
                return rule;
            goes_on = advance(explorer, &path, &instruction);
            note_restored(&path, &instruction);
        }
    }
    return by_tail_call;
}

static enum reach rule_on_arrival(struct path *path, struct rule *rule)
{
    if (path->sp_lost && !path->has_fp)
        return REACH_UNKNOWN;
    path->base = path->sp_lost ? REGISTER_FP : REGISTER_SP;
    *rule = rule_of(path, RETURN_SIZE, path->sp_lost ? path->fp : path->sp);
    return rule->kind == RULE_NONE ? REACH_UNKNOWN : REACH_FOUND;
}

/* Leaves `path` at `address`, if it finds a way there. */
static enum reach find_path(struct explorer *explorer, struct machine_code code, uint64_t entry,
                            uint64_t address, struct path *path)
{
    enum reach reach = REACH_NEVER;
    begin(explorer, (struct path){.address = entry, .base = REGISTER_SP});
    while (next_path(explorer, path)) {
        for (bool goes_on = true; goes_on && visit(explorer, path);) {
            if (path->address == address)
                return REACH_FOUND;
            struct instruction instruction = instruction_in(explorer->decoder, code, path->address);
            if (is_jump_away(&instruction) || is_jump_anywhere(&instruction))
                reach = REACH_UNKNOWN;
            goes_on = advance(explorer, path, &instruction);
            if (instruction.effect == EFFECT_PUSH && !path->has_called)
                note_saved(path, instruction.operand, path->sp);
            if (instruction.effect == EFFECT_STORE && !path->has_called)
                note_moved(path, &instruction);
        }
    }
    return explorer->budget > 0 ? reach : REACH_UNKNOWN;
}

enum reach explore_from_entry(struct explorer *explorer, struct machine_code code, uint64_t entry,
                              uint64_t address, struct rule *rule)
{
    struct path path;
    enum reach reach = find_path(explorer, code, entry, address, &path);
    return reach == REACH_FOUND ? rule_on_arrival(&path, rule) : reach;
}

int32_t explore_fp_distance(struct explorer *explorer, struct machine_code code, uint64_t entry,
                            uint64_t address, bool *is_sure)
{
    struct path path;
    *is_sure = find_path(explorer, code, entry, address, &path) == REACH_FOUND;
    if (!*is_sure)
        path = explorer->first_call;
    int64_t distance = path.fp - path.sp;
    return path.has_fp && !explorer->has_lost_sp && distance >= 0 && distance <= MAX_FRAME_SIZE
               ? (int32_t)distance
               : -1;
}

uint64_t explore_start_code(struct explorer *explorer, struct machine_code code, uint64_t entry)
{
    uint64_t end = entry;
    for (int i = 0; i < MOST_START_INSTRUCTIONS && code_begins_process(code, entry); i++) {
        struct instruction instruction = instruction_in(explorer->decoder, code, end);
        end = instruction.next ? instruction.next : end;
        if (instruction_breaks_off(&instruction))
            break;
    }
    return end;
}
