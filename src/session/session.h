/* A session is one open profile, live or from files. It owns the threads that fill it, takes requests, and
 * publishes tables. All its functions are for the one thread that opened it, and only those marked so
 * wait for anything. Destroy every table before its session. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "query/query.h"
#include "sampler/options.h"
#include "symbols/source.h"
#include "symbols/symbols.h"

/* All that it points to must outlive the session. */
struct session_options {
    struct sampler_options sampler;
    struct symbols_options symbols;
    const struct source_map *source_maps;
    size_t source_map_count;
    uint64_t duration_ns;       /* of watching, over all targets; 0: no end */
    const char *const *counted; /* patterns of functions whose calls are counted */
    size_t counted_count;
    bool snapshots;   /* read the arguments of some samples */
    bool follow;      /* sample the processes that the targets wait for too */
    bool with_source; /* in recordings */
    bool with_values;
    enum frame_choice frames; /* of a dump or an inspection */
    uint64_t keep_ns;         /* a recording has only this much, of the end; 0: all */
    uint64_t stall_ns;        /* it ends once a turn of this length is over; 0: never */
};

struct session;

/* A live session, as yet without a target. */
MUST_USE struct error *session_create(const struct session_options *options, struct session **session);

/* A session of recordings and imported files, merged. Waits until they are read, except that with `follow`
 * a stream goes on being read in the background. */
MUST_USE struct error *session_open(const struct session_options *options, const char *const *paths,
                                    size_t count, bool follow, struct session **session);

/* A session of two files, whose lines and functions views give VIEW_DIFF. Waits until they are read. */
MUST_USE struct error *session_open_diff(const struct session_options *options, const char *before,
                                         const char *after, struct session **session);

/* What was lost of files that were only partly readable, a line for each; NULL past the last. */
const char *session_warning(const struct session *session, size_t index);

/* Takes NULL too. The targets run on. */
void session_destroy(struct session *session);

/* Before any target: writes the samples to a recording as they come, and keeps none in memory. */
MUST_USE struct error *session_record(struct session *session, const char *path);

/* With `keep_ns`: writes what is kept now, and goes on. Waits until it is written. */
MUST_USE struct error *session_write_kept(struct session *session);

/* From now on, samples the processes that the targets wait for too; or their children. */
void session_follow_waits(struct session *session);
void session_follow_children(struct session *session);

/* From now on, samples tasks beside the threads; or the kernel's frames too, which waits briefly. */
void session_take_tasks(struct session *session);
void session_take_kernel(struct session *session);

/* From now on, watches the memory that the targets gain. */
void session_take_memory(struct session *session);

/* Starts to sample a running process, beside any others. */
MUST_USE struct error *session_attach(struct session *session, pid_t pid);

/* Starts a command (see session/launch.h), and samples it and its children. After the last target has ended
 * it may be called again, for another run. The caller owns the launch, and collects its exit status. */
struct launch;
struct launch_options;
MUST_USE struct error *session_launch(struct session *session, const struct launch_options *options,
                                      struct launch **launch);

/* Becomes readable when there is a new status or table. session_status makes it unreadable again. */
int session_fd(const struct session *session);

enum session_phase {
    SESSION_SAMPLING, /* or reading a stream */
    SESSION_SUSPENDED,
    SESSION_TARGET_ENDED,
    SESSION_STOPPED, /* the duration is over, session_finish was called, or there is a failure */
    SESSION_FILES,
};

struct session_status {
    enum session_phase phase;
    bool live;            /* its targets are processes of this machine */
    pid_t pid;            /* the first target that is still there, or 0 */
    bool reading_symbols; /* some rows are yet to gain their lines */
    pid_t deadlocked_pid; /* a process that has a deadlock, or 0 */
    uint64_t watched_ns, samples, recorded_bytes;
    const char *recording_name; /* or NULL */
    const char *failure; /* why sampling, reading or recording broke off, or NULL; lives with the session */
    const char *message; /* the outcome of the last request that has one; likewise */
    uint32_t message_serial; /* grows with each such outcome */
    bool message_failed;
    bool is_saving;
    bool has_stalled; /* which has ended the recording */
};

struct session_status session_status(struct session *session);

/* Lets go of the targets entirely, and stops the profile's clock: for Ctrl-Z, and while the inspector or the
 * path tracer has the process. It ends any tracing of paths. Calls nest. Waits, briefly. */
void session_suspend(struct session *session);
void session_resume(struct session *session);

/* Ends the sampling, waits until every frame has its lines, and completes a recording. */
MUST_USE struct error *session_finish(struct session *session);

/* Runs one query, and waits for it. */
MUST_USE struct error *session_query(struct session *session, const struct query *query,
                                     struct table **table);

/* After session_finish: the profile itself, as for an export. */
struct profile *session_profile(struct session *session);

/* A screen keeps a query standing in each of a few slots. It is answered at once, and again a few times a
 * second while the profile changes. A NULL query empties the slot. The query is copied. */
enum {
    SESSION_SLOTS = 4
};
void session_watch(struct session *session, unsigned number, const struct query *query);

/* Hands over the newest answer to the slot's present query, a table or an error. False if there is none. */
bool session_take(struct session *session, unsigned number, struct table **table, struct error **error);

/* While frozen, queries see the profile as it was; samples wait, and are added at the thaw. */
void session_freeze(struct session *session, bool frozen);

/* Begins a new epoch, for `first_epoch` of a query. */
uint32_t session_begin_epoch(struct session *session);

/* A source file of a module, cached; NULL while it is being read. It lives as long as the session. */
const struct source *session_source(struct session *session, const char *file, module_id module);

/* The same, but waits for it, and the caller destroys it. */
struct source *session_read_source(struct session *session, const char *file, module_id id);

/* Requests whose outcome arrives as the status's message. */
void session_save(struct session *session, const char *path);
void session_count_calls(struct session *session, const char *pattern);

/* Waits for the saves that were requested. Gives the failure of the last one, even if it has been shown. */
MUST_USE struct error *session_await_saves(struct session *session);

/* To be shown beforehand, through _. */
#define SESSION_PATHS_WARNING \
    N_("Tracing paths slows the threads that call the function, a thousandfold while they are in it.")

/* Traces the paths of a function for a time, with sampling suspended, and adds them to the profile. The
 * phase is SESSION_SUSPENDED from this call until it is over, which session_cancel_paths hastens. */
void session_trace_paths(struct session *session, const char *function, uint64_t duration_ns);
void session_cancel_paths(struct session *session);

/* For an inspector, which shares what has been read already. Both are safe on any thread. */
struct module_set *session_modules(struct session *session);
struct symbols *session_symbols(struct session *session);
