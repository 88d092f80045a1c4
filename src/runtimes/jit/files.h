/* The two files in which JITs describe their code for perf, read while they grow. */
#pragma once

#include "runtimes/jit/code.h"

struct jit_file {
    int fd;          /* or -1 */
    uint64_t offset; /* all before it has been read */
    struct jit_code code;

    uint64_t last_offset, last_hash; /* a perf map's last line, to tell whether it was written anew */

    bool is_from_v8;           /* a jitdump's */
    VEC(uint8_t) lines_record; /* it comes before the code that it describes */
};

struct jit_file jit_file_in(struct strings *pool);
void jit_file_deinit(struct jit_file *file);

/* These add what has been written since the last call, leave half a record for the next, and tell whether
 * there was any. */
bool jit_file_read_map(struct jit_file *file);
bool jit_file_read_dump(struct jit_file *file);
