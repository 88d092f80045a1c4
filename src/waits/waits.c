#include "waits/waits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "runtimes/runtimes.h"
#include "target/calls.h"

/* Beyond these, further objects go unnamed. Addresses and pipes come and go, and must not crowd out the rest.
 */
enum {
    MOST_LABELS = 8192,
    MOST_NUMBERED_LABELS = 512,
    MOST_CONDITIONS = 1 << 16,
    MOST_GATES = 4,
    POLLING_FRAMES = 4, /* from the system call to the function that runs an event loop */
};

struct condition {
    uint64_t pid, address;
    pid_t first_waiter;
    bool is_shared;
};

struct clue {
    const struct module *module;
    uint64_t address;
    struct lock_clue lock;
    enum lock_library library;
    bool is_gate;
};

void waits_deinit(struct waits *waits)
{
    dict_deinit(&waits->clues);
    thread_ids_deinit(&waits->ids);
    sockets_deinit(&waits->sockets);
    holders_deinit(&waits->holders);
    dict_deinit(&waits->epolls);
    dict_deinit(&waits->conditions);
    strings_deinit(&waits->names);
    dict_deinit(&waits->labels);
    dict_deinit(&waits->numbered_labels);
}

static const struct clue *clue_of(struct waits *waits, const struct raw_frame *frame)
{
    if (!waits->clues.record_size)
        waits->clues = DICT_OF(struct clue, lock);
    bool added;
    struct clue key = {.module = frame->module, .address = frame->address - frame->is_return};
    struct clue *clue = dict_put(&waits->clues, &key, &added);
    if (added && frame->module) {
        const char *function = symbols_name(waits->symbols, key.module, key.address).function;
        clue->lock = runtimes_lock_clue(function);
        clue->library = libc_of_function(key.module, function);
        clue->is_gate = libc_is_gate(key.module, function);
    }
    return clue;
}

size_t waits_count_gates(struct waits *waits, const struct raw_frame *frames, size_t depth)
{
    size_t count = 0;
    if (depth < 2 || !frames->module || frames[1].module != frames->module ||
        !symbols_is_at_call(waits->symbols, frames->module, frames->address))
        return 0;
    while (count < MOST_GATES && count + 1 < depth && frames[count + 1].module == frames->module &&
           clue_of(waits, &frames[count])->is_gate)
        count++;
    return count;
}

/* A thread that runs a script is no housekeeper, though it may wait in the same functions. */
static enum wait_purpose purpose_of(struct waits *waits, const struct raw_frame *frames, size_t depth)
{
    enum wait_purpose purpose = PURPOSE_UNKNOWN;
    size_t judged = waits_count_gates(waits, frames, depth) + JUDGED_FRAMES;
    for (size_t i = 0; !purpose && i < depth && i < judged; i++)
        purpose = clue_of(waits, &frames[i])->lock.purpose;
    for (size_t i = 0; purpose == PURPOSE_UPKEEP && i < depth; i++)
        purpose = frames[i].role == FRAME_OF_NATIVE ? purpose : PURPOSE_UNKNOWN;
    return purpose;
}

/* The word that is waited on lies `inset` bytes within the lock, and at `in_module` if `module` has it. */
static void name_lock(struct waits *waits, uint64_t word, uint32_t inset, const struct module *module,
                      uint64_t in_module, struct wait *wait)
{
    struct lock *lock = &waits->lock;
    *lock = (struct lock){.address = word - inset};
    if (wait->kind == WAIT_JOIN)
        return;
    if (module)
        lock->global = symbols_variable(waits->symbols, module, in_module, &lock->offset);
    lock->offset = lock->offset > inset ? lock->offset - inset : 0;
    if (lock->global)
        phrase_add(&waits->name, lock->offset ? "%s+%" PRIu64 : "%s", lock->global, lock->offset);
    else
        wait->object.address = lock->address;
}

static struct wait_end owner_of(struct waits *waits, const struct wait_call *call,
                                const struct futex_verdict *verdict)
{
    if (verdict->is_refused)
        return (struct wait_end){END_REFUSED, .name = ""};
    if (call->is_over || !verdict->own_owner)
        return (struct wait_end){verdict->readers ? END_READERS : END_UNKNOWN, (pid_t)verdict->readers,
                                 .name = ""};
    pid_t tid = waits->is_of_core ? 0 : thread_ids_find(&waits->ids, call->pid, verdict->own_owner);
    return (struct wait_end){!tid               ? END_GONE
                             : tid == call->tid ? END_ITSELF
                                                : END_THREAD,
                             tid ? tid : verdict->own_owner, .name = ""};
}

static bool still_waits(const struct wait_call *call, pid_t tid)
{
    struct proc_syscall other;
    return proc_read_syscall(call->pid, tid, &other) && other.number == SYS_futex &&
           other.arguments[0] == call->arguments[0];
}

/* That is how a pool waits for work. */
static bool is_shared_condition(struct waits *waits, const struct wait_call *call, uint32_t waiters)
{
    if (!waits->conditions.record_size || waits->conditions.count >= MOST_CONDITIONS) {
        dict_deinit(&waits->conditions);
        waits->conditions = DICT_OF(struct condition, first_waiter);
    }
    struct condition *known =
        dict_put(&waits->conditions, (uint64_t[]){(uint64_t)call->pid, waits->lock.address}, NULL);
    known->first_waiter = known->first_waiter ?: call->tid;
    /* The memory of a condition that serves one request may serve another thread's next. */
    known->is_shared =
        known->is_shared || waiters > 1 ||
        (known->first_waiter != call->tid && (waits->lock.global || still_waits(call, known->first_waiter)));
    known->first_waiter = call->tid;
    return known->is_shared;
}

static void judge_for_script(struct waits *waits, const struct wait_call *call, struct wait *wait)
{
    const struct script_wait *script = &call->futex.script;
    waits->lock = (struct lock){.address = script->address};
    wait->kind = script->kind;
    wait->purpose = script->purpose;
    wait->timed &= !script->is_untimed;
    bool is_lock = script->kind == WAIT_MUTEX || script->kind == WAIT_RWLOCK;
    wait->object.address =
        (script->name && script->naming == NAMED_GLOBALLY) || !is_lock ? 0 : script->address;
    phrase_add(&waits->name, "%s", script->name ?: "");
    wait->end = owner_of(waits, call, &(struct futex_verdict){.own_owner = script->owner});
    /* One that hands the global lock over waits until another has taken it. */
    if (script->is_global && (wait->end.party == END_UNKNOWN || wait->end.party == END_ITSELF))
        wait->end = (struct wait_end){END_RUNTIME, .name = ""};
}

static bool is_in_innermost_library(uint64_t address, const struct raw_frame *frames, size_t depth)
{
    for (size_t i = 1; i < depth && i < JUDGED_FRAMES && frames->module && !frames->module->is_executable;
         i++)
        if (frames[i].module != frames->module)
            return address >= frames->sp && address < frames[i].sp;
    return false;
}

static void judge_futex(struct waits *waits, const struct wait_call *call, const struct raw_frame *frames,
                        size_t depth, struct wait *wait)
{
    struct futex_wait futex = {
        .word = call->futex.words + FUTEX_WORDS_BEFORE,
        .expected = (uint32_t)call->arguments[2],
        .operation = (int)call->arguments[1] & FUTEX_CMD_MASK,
        .shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG),
        .timed = wait->timed,
        .odd = call->arguments[0] & sizeof(uint32_t),
        .in_thread_block = call->futex.in_thread_block,
        .in_own_frames = call->futex.in_own_frames,
        .in_libc_frames = is_in_innermost_library(call->arguments[0], frames, depth),
        .library = depth ? clue_of(waits, frames)->library : LIBRARY_UNKNOWN,
    };
    const char *runtime_lock = NULL;
    size_t gates = waits_count_gates(waits, frames, depth);
    for (size_t i = 0; i < depth && i < gates + JUDGED_FRAMES; i++) {
        struct lock_clue clue = clue_of(waits, &frames[i])->lock;
        futex.named = futex.named ? futex.named : clue.kind;
        runtime_lock = runtime_lock ? runtime_lock : clue.runtime_lock;
    }
    struct futex_verdict verdict = libc_judge_futex(&futex);
    wait->kind = verdict.kind;
    if (!verdict.is_refused)
        name_lock(waits, call->arguments[0], verdict.offset, call->futex.module, call->futex.module_address,
                  wait);
    /* A stripped runtime may still export the variable that its lock is in. */
    if (!runtime_lock && verdict.kind == WAIT_CONDITION && waits->lock.global)
        runtime_lock = runtimes_lock_clue(waits->lock.global).runtime_lock;
    if (runtime_lock && verdict.kind == WAIT_CONDITION) {
        waits->lock = (struct lock){0};
        wait->object.address = 0;
        phrase_cut(&waits->name, 0);
        wait->kind = WAIT_MUTEX;
        wait->end.party = END_RUNTIME;
        wait->timed = false; /* its waiters only look again */
        phrase_add(&waits->name, "%s", runtime_lock);
        return;
    }
    wait->end = owner_of(waits, call, &verdict);
    if (wait->kind == WAIT_CONDITION || wait->kind == WAIT_SEMAPHORE)
        wait->purpose = purpose_of(waits, frames, depth);
    if (wait->kind == WAIT_CONDITION && !wait->purpose && is_shared_condition(waits, call, verdict.waiters))
        wait->purpose = PURPOSE_WORK;
}

/* A lock that is taken with a timeout is waited for without one, until an alarm rings. */
static bool catches_alarms(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.caught_signals >> (SIGALRM - 1) & 1;
}

static void find_far_end(struct waits *waits, const struct wait_call *call, struct wait *wait)
{
    if (wait->kind == WAIT_CHILD) {
        wait->end = holders_of_child_wait(call);
    } else if (wait->kind == WAIT_FILE_LOCK) {
        wait->end = holders_of_file_lock(&waits->holders, call);
        wait->timed = catches_alarms(call->tid);
    } else if (call->fd >= 0 || wait->kind == WAIT_POLL) {
        descriptors_judge(waits, call, wait);
    }
    struct proc_stat stat;
    if (wait->end.party == END_PROCESS && proc_read_stat(wait->end.id, wait->end.id, &stat))
        wait->end.name = strings_intern(&waits->names, stat.name);
}

static enum wait_kind kind_of_descriptor(const struct wait_call *call)
{
    if (sockets_is_socket(call->target))
        return WAIT_SOCKET;
    if (call->is_fifo || wait_call_is_pipe(call->target))
        return WAIT_PIPE;
    if (strcmp(call->target, "anon_inode:[signalfd]") == 0)
        return WAIT_SIGNAL;
    return strcmp(call->target, "anon_inode:[timerfd]") == 0 ? WAIT_SLEEP : WAIT_FILE;
}

static enum wait_kind kind_of_call(const struct wait_call *call, const struct call *row)
{
    int second = (int)call->arguments[1];
    /* A poll of no descriptors is a way to sleep. */
    if (row->wait == WAIT_POLL && *row->arguments != 'f' && !(int)call->arguments[call_argument(row, "d")])
        return WAIT_SLEEP;
    if (call->number == SYS_fcntl && second != F_SETLKW && second != F_OFD_SETLKW)
        return WAIT_FILE;
    if (row->wait != WAIT_NONE)
        return row->wait;
    return call->fd >= 0 ? kind_of_descriptor(call) : WAIT_OTHER;
}

struct wait waits_judge(struct waits *waits, const struct wait_call *call, const struct raw_frame *frames,
                        size_t depth)
{
    const struct call *row = call_of(call->number);
    int at = call_argument(row, "mtv");
    struct wait wait = NO_WAITING;
    wait.syscall = call_name(call->number);
    wait.use = row->use;
    wait.timed =
        at >= 0 && (row->arguments[at] == 'm' ? (int)call->arguments[at] >= 0 : call->arguments[at] != 0);
    wait.object.name = waits->name.text;
    phrase_cut(&waits->name, 0);
    if (call->is_of_task) {
        const struct task_evidence *task = &call->task;
        wait.syscall = task->wait.call;
        wait.kind = task->wait.kind;
        wait.use = task->wait.use;
        wait.purpose = call->purpose;
        name_lock(waits, task->wait.address, 0, task->module, task->module_address, &wait);
        return wait;
    }
    if (call->number == SYS_futex) {
        if (call->futex.script.address)
            judge_for_script(waits, call, &wait);
        else
            judge_futex(waits, call, frames, depth, &wait);
        return wait;
    }
    wait.kind = kind_of_call(call, row);
    wait.purpose = wait.kind == WAIT_ACCEPT ? PURPOSE_WORK : PURPOSE_UNKNOWN;
    phrase_add(&waits->name, "%.*s", WAIT_TARGET_SIZE, call->target);
    if (!waits->is_of_core)
        find_far_end(waits, call, &wait);
    if (wait.kind == WAIT_POLL && !wait.purpose)
        wait.purpose =
            purpose_of(waits, frames, MIN(depth, waits_count_gates(waits, frames, depth) + POLLING_FRAMES));
    /* That a job is held up is less than the descriptor may tell. */
    if (call->purpose && (call->purpose != PURPOSE_PROGRESS || !wait.purpose))
        wait.purpose = call->purpose;
    return wait;
}

const char *waits_label(struct waits *waits, const struct wait *wait)
{
    struct phrase *name = &waits->name;
    if (wait->is_accepted && !strchr("/@", *name->text) &&
        strchr(name->text, ':')) /* the port is a passing one */
        phrase_cut(name, (size_t)(strrchr(name->text, ':') - name->text));
    /* Most channels that one goroutine receives from are its own. */
    bool is_shared =
        wait->kind == WAIT_MUTEX || wait->kind == WAIT_RWLOCK ||
        (wait->kind == WAIT_CHANNEL && (wait->use == USE_WRITE || wait->purpose == PURPOSE_WORK));
    if (!name->length && wait->object.address && is_shared)
        phrase_add(name, "%#" PRIx64, wait->object.address);
    if (!name->length || sockets_is_socket(name->text))
        return "";
    bool is_numbered = wait->object.address || wait_call_is_pipe(name->text);
    struct dict *labels = is_numbered ? &waits->numbered_labels : &waits->labels;
    if (!labels->record_size)
        *labels = DICT_OF_KEYS(uint64_t);
    uint64_t hash = XXH3_64bits(name->text, name->length);
    if (labels->count < (is_numbered ? MOST_NUMBERED_LABELS : MOST_LABELS))
        dict_intern(labels, &hash, NULL);
    return dict_get(labels, &hash) ? name->text : "";
}
