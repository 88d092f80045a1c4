/* What the notes of a core file say: its threads, its command and its mapped files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/strings.h"
#include "base/vec.h"
#include "target/space.h"
#include "target/thread_image.h"

/* A zeroed one is empty. */
struct core_notes {
    pid_t pid;
    uid_t uid;
    const char *command, *name; /* or NULL, and then the ids are unknown too */
    uint64_t entry, vdso;       /* addresses, or 0 */
    VEC(struct thread_image) threads;
    VEC(struct cpu) cpus;     /* one for each */
    VEC(struct region) files; /* without their permissions */
    struct strings strings;
};

/* Adds the notes of one segment. False if they are damaged. */
bool core_notes_read(struct core_notes *notes, const char *bytes, size_t size);
/* Gives the threads their registers and states, which may take their code to tell. */
void core_notes_finish(struct core_notes *notes, const struct memory *memory);

void core_notes_deinit(struct core_notes *notes);
