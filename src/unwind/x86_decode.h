/* Instructions, reduced to what they do to the stack and to the flow of control. */
#pragma once

#include <capstone.h>

#include "unwind/x86.h"

enum {
    NO_INDEX = -1
};

/* What an instruction does, as far as it matters here. */
enum effect {
    EFFECT_NONE,
    EFFECT_PUSH,
    EFFECT_POP,
    EFFECT_ADD_TO_SP,
    EFFECT_SP_FROM_FP, /* plus `amount` */
    EFFECT_FP_FROM_SP,
    EFFECT_LEAVE,
    EFFECT_LOSE_SP,
    EFFECT_SET_AX,
    EFFECT_SYSCALL,
    EFFECT_CALL,
    EFFECT_BRANCH,
    EFFECT_JUMP,
    EFFECT_JUMP_AWAY, /* through a slot of the GOT: a call in tail position */
    EFFECT_JUMP_ANYWHERE,
    EFFECT_RETURN,
    EFFECT_STOP,
};

struct instruction {
    enum effect effect;
    int index;      /* of the saved register that is pushed or popped, or NO_INDEX */
    int64_t amount; /* or the target of a jump, or the slot that it goes through */
    uint64_t next;
    x86_reg operand; /* the first, if that is a register */
    bool is_sum;     /* of two registers */
};

struct decoder {
    csh capstone;
    cs_insn *decoded;
};

void decoder_init(struct decoder *decoder);
void decoder_deinit(struct decoder *decoder);

/* What cannot be decoded is a jump to anywhere, with a `next` of 0. */
struct instruction decode(struct decoder *decoder, struct machine_code code, uint64_t address);

enum {
    MOST_LOADS = 3
};

/* How to compute the target of an indirect call in the frame that made it: the base register plus the first
 * offset, and then for each load the word that is there plus the next offset. */
struct pointer {
    uint8_t base, loads;
    int64_t offsets[MOST_LOADS + 1];
};

/* For the call that ends at `return_address`. The base is REGISTER_COUNT if the code before does not say.
 * Jumps into that code are not seen, so the answer may be wrong. */
struct pointer decode_pointer(struct decoder *decoder, struct machine_code code, uint64_t return_address);
