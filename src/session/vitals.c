/* What the profile says of each process: its command line, its memory, and what its cgroup does to it. */
#include <sys/param.h>

#include "session/intake.h"
#include "target/cgroup.h"

enum {
    PROCESSES_PER_UPDATE = 32,
    SIZES_PER_BATCH = 8,
    MARKED_BYTES = 64 << 10, /* a smaller change is not marked */
    SUSPECT_RISES = 3,
};

static struct profile_process recorded(const struct session *session, pid_t pid)
{
    const struct profile_process *held =
        profile_process(session->profile, profile_facts(session->profile)->host, pid);
    return held ? *held : (struct profile_process){.host = session->facts.host, .pid = pid};
}

static void read_vitals(struct session *session, struct known_process *known)
{
    pid_t pid = (pid_t)known->pid;
    struct profile_process process = recorded(session, pid);
    struct proc_stat stat;
    char command[COMMAND_SIZE], frozen[CGROUP_NAME_SIZE];
    proc_read_command(pid, command, sizeof command);
    struct cpu_limit limit = cgroup_cpu_limit(pid);
    if (!proc_read_stat(pid, pid, &stat) || stat.is_exiting)
        return;
    if (!known->has_baseline)
        known->first_throttled_ns = limit.throttled_ns;
    known->has_baseline = limit.period_ns;
    known->freeze = !cgroup_is_frozen(pid, frozen)
                        ? NO_WAIT
                        : profile_put_wait(session->profile, &(struct profile_wait){.object = frozen,
                                                                                    .kind = WAIT_FROZEN,
                                                                                    .owner = NO_THREAD});
    process.command = command;
    process.processors = proc_count_processors(pid);
    process.resident_bytes = stat.resident_bytes;
    process.cgroup = limit.cgroup;
    process.limit = limit.period_ns ? (double)limit.quota_ns / (double)limit.period_ns : 0;
    process.throttled_ns = limit.throttled_ns - MIN(known->first_throttled_ns, limit.throttled_ns);
    struct memory_limit memory = known->rises ? cgroup_memory_limit(pid) : (struct memory_limit){0};
    process.memory_limit_bytes = memory.bytes;
    process.room_bytes = memory.room_bytes;
    profile_put_process(session->profile, &process);
}

uint32_t vitals_take_thread(struct session *session, const struct fed_thread *fed, bool is_new)
{
    struct intake *intake = &session->intake;
    uint32_t number = dict_intern(&intake->processes, &(int64_t){fed->pid}, NULL);
    struct known_process *known = vitals_process(intake, number);
    struct profile_process process = recorded(session, fed->pid);
    bool is_first = is_new && !known->living;
    if (is_first && !fed->is_guest)
        *known = (struct known_process){.pid = fed->pid};
    known->living += is_new;
    process.threads = known->living;
    process.is_followed = fed->is_guest;
    process.command = *fed->command ? fed->command : process.command;
    profile_put_process(session->profile, &process);
    if (is_first && (fed->is_guest || !intake->progress.watched_ns))
        read_vitals(session, known);
    return number;
}

void vitals_end_thread(struct session *session, uint32_t number)
{
    struct known_process *known = vitals_process(&session->intake, number);
    struct profile_process process = recorded(session, (pid_t)known->pid);
    process.threads = --known->living;
    profile_put_process(session->profile, &process);
}

void vitals_mark_sizes(struct session *session)
{
    struct intake *intake = &session->intake;
    for (uint32_t tried = 0, read = 0; tried < intake->processes.count && read < SIZES_PER_BATCH; tried++) {
        struct known_process *known = vitals_process(intake, intake->next_sized++ % intake->processes.count);
        struct resident_sizes sizes;
        read += known->living > 0;
        if (!known->living || !proc_read_resident((pid_t)known->pid, &sizes) ||
            llabs((long long)(sizes.anonymous - known->anonymous_bytes)) < MARKED_BYTES)
            continue;
        if (known->anonymous_bytes)
            known->rises =
                sizes.anonymous > known->anonymous_bytes ? known->rises + 1 : MAX(known->rises, 1) - 1;
        known->anonymous_bytes = sizes.anonymous;
        profile_add_resident_mark(session->profile, session->facts.host, (pid_t)known->pid,
                                  (struct resident_mark){intake->progress.watched_ns, sizes.anonymous});
        if (known->rises >= SUSPECT_RISES && session->options.sampler.memory == MEMORY_ONCE_IT_GROWS)
            atomic_store(&session->takes_memory, true);
    }
}

void vitals_update(struct session *session)
{
    struct intake *intake = &session->intake;
    if (atomic_exchange(&session->has_taken_children, false))
        profile_set_note(session->profile, NOTE_OF_CHILDREN, NULL);
    for (uint32_t tried = 0, read = 0; tried < intake->processes.count && read < PROCESSES_PER_UPDATE;
         tried++) {
        struct known_process *known =
            vitals_process(intake, intake->next_process++ % intake->processes.count);
        if (known->living)
            read_vitals(session, known);
        read += known->living > 0;
    }
}
