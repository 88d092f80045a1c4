/* Where x86-64 instructions lead: all that stepping needs to know of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#include "target/memory.h"

enum flow {
    FLOW_UNKNOWN, /* unreadable, or not understood; nothing else holds then */
    FLOW_ONWARD,
    FLOW_SYSTEM_CALL,
    FLOW_JUMP, /* with a condition or without */
    FLOW_CALL,
    FLOW_RETURN,
};

struct instruction {
    enum flow flow;
    uint64_t next;   /* the address behind it */
    uint64_t target; /* of a direct jump or call, else 0 */
};

/* One thread at a time may use a decoder. */
struct decoder;

struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

struct instruction instruction_at(struct decoder *decoder, const struct memory *memory, uint64_t address);

/* In Intel's syntax, or NULL. The caller frees it. */
char *instruction_text(struct decoder *decoder, const struct memory *memory, uint64_t address);

/* Whether some jump in a range of code leads to its first instruction. */
bool instructions_jump_to_first(struct decoder *decoder, const struct memory *memory, uint64_t start,
                                size_t size);

/* The pc of a thread after the instruction that it stands at, or 0 if that cannot be told. */
uint64_t instruction_successor(struct decoder *decoder, const struct memory *memory,
                               const struct user_regs_struct *registers);

/* Whether the thread is about to make a system call. */
bool instruction_is_system_call(const struct memory *memory, uint64_t address);
