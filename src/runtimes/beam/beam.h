/* Erlang's virtual machine, which compiles every module as it loads it, as the files of this folder share it.
 */
#pragma once

#include "arch/generated.h"
#include "base/dict.h"
#include "runtimes/interpreter.h"

struct beam {
    struct interpreter base;
    unsigned release;
    struct {
        uint64_t active_index, atom_segments, normal_exit, code_size, frame_layout;
    } at;                  /* variables in the process */
    VEC(uint64_t) guesses; /* at the three tables of modules, which have no symbol */
    uint64_t tables;       /* the right one, once it is known */
    struct decoder *decoder;

    uint64_t stamp;                  /* of the code that is loaded */
    uint64_t stamped_ns, changed_ns; /* when it was last read, and last found new */
    struct address_span modules;
    uint64_t exit_address; /* to which the first function of an Erlang process returns */
    struct dict sites;
};

/* code.c */

/* Returns whether modules have been loaded or dropped since the last call. */
bool beam_read_modules(struct beam *beam);

struct beam_function {
    struct address_span code; /* empty outside any module */
    uint64_t place;           /* 0 if it cannot be read */
};

struct beam_function beam_function_at(struct beam *beam, uint64_t address);

/* frames.c */
enum crossed beam_cross(struct interpreter *interpreter, struct crossing *crossing);
