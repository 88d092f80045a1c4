/* The instructions of arm64, each of which is one word of 32 bits. */
#pragma once

#include "arch/instruction.h"

enum {
    INSTRUCTION_SIZE = 4,
    SUPERVISOR_CALL = (int32_t)0xd4000001,

    /* In the fields of an instruction. */
    FIELD_CALL_NUMBER = 8,
    FIELD_FP = 29,
    FIELD_LINK = 30,
    FIELD_SP = 31, /* or the zero register */
    FIELD_NONE = 33,
};

static inline unsigned bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned first, unsigned count)
{
    return (int64_t)bits(word, first, count) - ((int64_t)bits(word, first + count - 1, 1) << count);
}

static inline unsigned destination_of(uint32_t word)
{
    return bits(word, 0, 5);
}

static inline unsigned source_of(uint32_t word)
{
    return bits(word, 5, 5);
}

/* The register that a `mov` of 64 bits copies, or FIELD_NONE. */
static inline unsigned copied_register(uint32_t word)
{
    return (word & 0xffe0ffe0) == 0xaa0003e0 ? bits(word, 16, 5) : FIELD_NONE;
}

/* What a `mov` of 16 bits loads, or -1. */
static inline int64_t loaded_constant(uint32_t word)
{
    return (word & 0x7fe00000) == 0x52800000 ? (int64_t)bits(word, 5, 16) : -1;
}

/* Whether it adds a constant to a register of 64 bits, or subtracts one. */
static inline bool adds_constant(uint32_t word, int64_t *amount)
{
    *amount = (int64_t)bits(word, 10, 12) * (bits(word, 22, 1) ? 4096 : 1) * (bits(word, 30, 1) ? -1 : 1);
    return (word & 0xbf800000) == 0x91000000;
}

/* A load or a store at a fixed distance from a register. */
struct access {
    unsigned base; /* FIELD_NONE for any other instruction */
    bool is_load;
    unsigned moved[2]; /* general registers of 64 bits, else FIELD_NONE */
    int64_t offset;
    int64_t advance; /* of the base */
};

struct access access_of(uint32_t word);

/* 0, which is no instruction, outside the code and between two instructions. */
uint32_t word_in(struct machine_code code, uint64_t address);

/* All but what takes the instructions before it to know. */
struct instruction instruction_of(uint32_t word, uint64_t address);

static inline struct instruction decoded_at(struct machine_code code, uint64_t address)
{
    return instruction_of(word_in(code, address), address);
}

/* Where the register was last written on the straight way to `address`; 0 if that is not near. */
uint64_t find_writer(struct machine_code code, uint64_t address, unsigned number);

/* The fixed address that the register holds at `address`, or 0. */
uint64_t fixed_address_in(struct machine_code code, uint64_t address, unsigned number);

/* The fixed address that the instruction uses, or from which its jump has got its target; or 0. */
uint64_t slot_at(struct machine_code code, uint64_t address);
