/* The layout of each record of a recording, for the writer and the reader alike. doc/format.md describes
 * them. Modules, frames, threads and waits go by the numbers that they had in the writer's profile. */
#pragma once

#include "formats/reader.h"
#include "formats/recording/wire.h"
#include "profile/contents.h"

/* Files hold these numbers, so new ones go at the end. */
enum record_tag {
    RECORD_END,
    RECORD_RUN,
    RECORD_PROGRESS,
    RECORD_MODULE,
    RECORD_FRAME,
    RECORD_THREAD,
    RECORD_WAIT,
    RECORD_STACKS,
    RECORD_FORGET_STACKS,
    RECORD_SAMPLES,
    RECORD_SNAPSHOT,
    RECORD_NOTE,
    RECORD_CODE,
    RECORD_SOURCE,
    RECORD_CALL_COUNT,
    RECORD_PATH,
    RECORD_CORRECTION,
    RECORD_PROCESS,
    RECORD_DEADLOCK_MEMBER,
    RECORD_CLOCK_MARK,
    RECORD_RESIDENT_MARKS,
    RECORD_MEMORY,
    RECORD_TAG_COUNT
};

struct frame_record {
    struct profile_frame frame;
    size_t length;
    struct location chain[MAX_INLINE_DEPTH];
};

/* A branch of the tree of stacks. Stacks are numbered from 1, and no number is used twice. */
struct stacks_record {
    uint64_t first;       /* the number of the stack that ends in frames[0]; the others follow */
    uint64_t parent;      /* the stack that calls frames[0], or 0 */
    VEC(frame_id) frames; /* outermost first */
};

struct sample_record {
    struct sample sample; /* without frames */
    uint64_t stack;
};

typedef VEC(struct sample_record) sample_records;

struct snapshot_record {
    sample_records samples; /* one */
    VEC(struct snapshot_arguments) arguments;
};

struct path_record {
    const char *function, *file;
    uint64_t count; /* so far */
    VEC(uint32_t) lines;
};

struct member_record {
    struct deadlock_member member; /* without frames */
    frame_list frames;
};

struct marks_record {
    const char *host;
    int32_t pid;
    VEC(struct resident_mark) marks;
};

/* It replaces the one before. */
struct memory_record {
    uint64_t since_ns, released_bytes;
    bool is_estimate;
    sample_records holdings; /* whose weights are bytes */
};

/* The facts that seldom change, and those that do. `watched_ns` is in the header of every block. */
void record_run(struct wire *wire, struct run_facts *facts);
void record_progress(struct wire *wire, struct run_facts *facts);

void record_module(struct wire *wire, struct profile_module *module);
void record_frame(struct wire *wire, struct frame_record *frame);
void record_thread(struct wire *wire, struct profile_thread *thread);
void record_wait(struct wire *wire, struct profile_wait *wait);
void record_stacks(struct wire *wire, struct stacks_record *stacks);
void record_samples(struct wire *wire, sample_records *samples);
void record_snapshot(struct wire *wire, struct snapshot_record *snapshot);
void record_note(struct wire *wire, struct profile_note *note);
void record_code(struct wire *wire, struct profile_code *record);
void record_source(struct wire *wire, struct profile_source *source);
void record_call_count(struct wire *wire, struct call_count *count);
void record_path(struct wire *wire, struct path_record *path);
void record_correction(struct wire *wire, struct correction *correction);
void record_process(struct wire *wire, struct profile_process *process);
void record_deadlock_member(struct wire *wire, struct member_record *record);
void record_resident_marks(struct wire *wire, struct marks_record *record);
void record_memory(struct wire *wire, struct memory_record *record);
void record_clock_mark(struct wire *wire, struct clock_mark *mark);
