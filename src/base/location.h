/* Places in a program: what the symbolizer and the importers produce, and the profile keeps.
 * No string here is NULL, and none is owned by the struct that holds it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* The most locations that one address has: its function, and the calls inlined into it. */
enum {
    MAX_INLINE_DEPTH = 128
};

/* An address has a chain of these, innermost first. All but the last are inlined calls. */
struct location {
    const char *function;
    const char *file;          /* "" without line numbers */
    const char *function_file; /* where the function is defined, or "" */
    uint32_t line;             /* 0 without line numbers */
    uint32_t function_line;
};

/* Where an interpreter runs a script, a stack has the frames of both. Recordings hold these numbers. */
enum frame_role {
    FRAME_OF_NATIVE,
    FRAME_OF_SCRIPT,
    FRAME_OF_MACHINERY, /* the interpreter's own, on a stack that has frames of a script */
    FRAME_OF_SERVICE,   /* the same, but called by a native library, for which it works; never own code */
    FRAME_OF_KERNEL,
    FRAME_ROLE_COUNT
};

/* The function of a frame that stands for a runtime's garbage collection. */
#define COLLECTOR_FRAME "[GC]"

/* The module of the kernel's frames. */
#define KERNEL_MODULE "[kernel]"

/* perf calls it [kernel.kallsyms]. */
static inline bool location_is_kernel(const char *module)
{
    return *module == '[' && strncmp(module, KERNEL_MODULE, sizeof KERNEL_MODULE - sizeof "]") == 0;
}

enum frame_choice {
    FRAMES_MIXED,
    FRAMES_SCRIPT,
    FRAMES_NATIVE,
    FRAME_CHOICE_COUNT
};

/* Its name for --frames, and what it shows, to be passed through _. */
const char *frame_choice_name(enum frame_choice choice);
const char *frame_choice_help(enum frame_choice choice);

/* A stack of which a choice would leave nothing is shown whole. */
static inline bool frame_choice_has(enum frame_choice choice, enum frame_role role)
{
    return choice == FRAMES_SCRIPT ? role == FRAME_OF_SCRIPT
                                   : role != (choice == FRAMES_MIXED ? FRAME_OF_MACHINERY : FRAME_OF_SCRIPT);
}

/* From `address` up to the next span, the instructions belong to this line. */
struct code_span {
    uint64_t address;
    const char *file;
    uint32_t line;
};

/* The name of what a call or jump leads to: a function's entry, or a slot of the GOT. */
struct code_target {
    uint64_t address;
    const char *name;
};

/* One unbroken range of a function's machine code, with what a listing of it needs. */
struct code {
    const char *function;
    uint64_t address;
    uint32_t machine; /* the number of its processor in ELF; 0 stands for x86-64 too */
    VEC(uint8_t) bytes;
    VEC(struct code_span) spans;     /* by address */
    VEC(struct code_target) targets; /* by address */
};

void code_deinit(struct code *code);

/* False for what stands in for a missing name, such as `libz.so.1+0x4a10`. */
bool location_is_name(const char *function);

/* Whether a source file lies outside the system's and the toolchains' folders. False for "". */
bool location_is_own_file(const char *file);

/* Code is own as its file is, with two exceptions. The top level of a Python command such as bin/gunicorn
 * only calls into a package. And Go's package main is the program, even if `go install` has built it among
 * the libraries. */
bool location_is_own(const struct location *location, bool has_own_file);

/* Whether a shared library is the system's. Its code is never the program's own: its debug information names
 * the folder of its build, which could be anyone's. Not for an executable, which may lie anywhere. */
bool location_is_foreign_library(const char *module_path);
