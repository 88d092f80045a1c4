/* Where HotSpot and V8 keep things on x86-64. Neither publishes all of it. */
#pragma once

#include "arch/x86_64/machine.h"

enum {
    /* The interpreter's frame, in words from the frame pointer. */
    JAVA_SLOT_CALLER_SP = -1,
    JAVA_SLOT_CALL_SP = -2, /* during a call of a Java method, else 0 */
    JAVA_SLOT_METHOD = -3,
    JAVA_SLOT_BYTECODE = -8,
    JAVA_FIXED_SLOTS = 9,
    JAVA_OVERLAP = 0, /* bytes: a callee's frame may begin in the part of its caller's that is not in use */

    JAVA_REGISTER_BYTECODE = REGISTER_R13,

    /* These hold the caller's stack pointer and address while the interpreter enters and leaves a method. */
    JAVA_REGISTER_ENTRY_SP = REGISTER_R13,
    JAVA_REGISTER_ENTRY_PC = REGISTER_RAX,
    JAVA_REGISTER_EXIT_SP = REGISTER_RBX,
    JAVA_REGISTER_EXIT_PC = REGISTER_R13,

    /* V8's frames, likewise. */
    SCRIPT_SLOT_CONTEXT = -1,
    SCRIPT_SLOT_CLOSURE = -2,
    SCRIPT_SLOT_EXIT_SP = -2, /* in a frame that calls C++ */
    SCRIPT_SLOT_BYTECODE = -4,
    SCRIPT_SLOT_OFFSET = -5, /* as of the last call; the register has the present one */

    SCRIPT_REGISTER_BYTECODE = REGISTER_R12,
    SCRIPT_REGISTER_OFFSET = REGISTER_R9,

    GENERATED_BYTES_AFTER = 16,            /* an address, that tell of the frame there */
    ERLANG_REGISTER_SP = REGISTER_SP,      /* of the stack of an Erlang process */
    ERLANG_REGISTER_STUB = REGISTER_COUNT, /* through which the stub of a far call jumps: there is none */
};
