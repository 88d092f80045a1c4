/* The inspector: a paused process, or a core file, and a thread that reads it on request. All functions are
 * for the one thread that opened it, and only those marked so wait for anything. */
#pragma once

#include "control/loop_step.h"
#include "inspect/subject.h"
#include "session/session.h"

struct inspector;

/* Suspends the session, which must outlive it, and begins to pause the process. That resumes by itself at
 * `expires_ns` of clock_now_ns, even if the caller is stuck. */
struct inspector *inspector_pause(struct session *session, pid_t pid, uint64_t expires_ns);
void inspector_set_expiry(struct inspector *inspector, uint64_t expires_ns);

/* `executable` may be NULL. What the options point to must outlive it. */
MUST_USE struct error *inspector_open_core(const struct session_options *options, const char *path,
                                           const char *executable, struct inspector **inspector);

/* Lets the process and the session go on, and waits for that. The inspector is over soon afterwards. */
void inspector_resume(struct inspector *inspector);

/* Resumes, and unless the inspector is over waits for what it is reading. */
void inspector_destroy(struct inspector *inspector);

/* Becomes readable when there is news. inspector_status makes it unreadable again. */
int inspector_fd(const struct inspector *inspector);

enum inspector_phase {
    INSPECTOR_STOPPING,
    INSPECTOR_PAUSED, /* or showing a core file */
    INSPECTOR_STEPPING,
    INSPECTOR_LOOPING, /* the other threads run meanwhile */
    INSPECTOR_OVER,    /* the process has been resumed, has ended, or could not be stopped */
};

struct inspector_status {
    enum inspector_phase phase;
    pid_t pid;
    bool busy;           /* some request has not been answered yet */
    uint64_t paused_ns;  /* when the process stopped */
    uint64_t stepped_ns; /* when the latest step began */
    const char *failure; /* why it is over, unless the process was resumed; lives with the inspector */
};

struct inspector_status inspector_status(struct inspector *inspector);

/* The process at one stop. */
struct inspector_stop {
    uint32_t serial;
    struct inspection *inspection;
    size_t thread, frame;    /* to be selected */
    const char *remark;      /* translated: why a step has not ended as planned; or NULL */
    bool by_instruction;     /* the step was one of an instruction */
    struct loop_report loop; /* its `seen` is NULL unless the step was one until it repeats */
};

/* One line of a frame's variables, as far as they have been opened. */
struct value_row {
    uint64_t id; /* the same for this variable of this function at every stop */
    struct variable variable;
    unsigned depth;
    bool open;
    bool changed; /* by the latest step */
};

struct inspector_frame {
    uint32_t serial; /* of its stop */
    size_t thread, frame;
    VEC(struct value_row) rows;
    const struct source *source; /* NULL without line numbers; lives with the inspector */
    char *instruction;           /* the address, and what is executed next there; or NULL */
};

/* Each hands over the newest one, or gives NULL if there is none since the last call. The inspector goes on
 * reading a stop, so it is destroyed only after a later one has been taken, or after the inspector. */
struct inspector_stop *inspector_take_stop(struct inspector *inspector);
struct inspector_frame *inspector_take_frame(struct inspector *inspector);

/* Both take NULL too. */
void inspector_stop_destroy(struct inspector_stop *stop);
void inspector_frame_destroy(struct inspector_frame *frame);

/* Requests are served in their order. Each is answered by a frame, and a step first by a stop. */
void inspector_select(struct inspector *inspector, uint32_t serial, size_t thread, size_t frame);
void inspector_toggle(struct inspector *inspector, uint64_t row_id);

/* From the frame that is selected by then. Not for a core file. */
void inspector_step(struct inspector *inspector, enum step_kind kind);
void inspector_step_loop(struct inspector *inspector);

/* Ends the step in progress where it is, and drops those that wait. */
void inspector_cancel_steps(struct inspector *inspector);
