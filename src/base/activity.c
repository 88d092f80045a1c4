#include "base/activity.h"

#include "base/i18n.h"

static const char *const state_names[STATE_COUNT] = {
    [STATE_RUNNING] = N_("running"), [STATE_QUEUED] = N_("queued"),
    [STATE_ASLEEP] = N_("asleep"),   [STATE_UNINTERRUPTIBLE] = N_("uninterruptible"),
    [STATE_STOPPED] = N_("stopped"),
};

static const struct {
    const char *name;
    bool sync, passive;
} kinds[WAIT_KIND_COUNT] = {
    [WAIT_NONE] = {.name = ""},
    [WAIT_OTHER] = {.name = N_("other")},
    [WAIT_MUTEX] = {.name = N_("mutex"), .sync = true},
    [WAIT_RWLOCK] = {.name = N_("rwlock"), .sync = true},
    [WAIT_CONDITION] = {.name = N_("condition"), .sync = true, .passive = true},
    [WAIT_SEMAPHORE] = {.name = N_("semaphore"), .sync = true},
    [WAIT_BARRIER] = {.name = N_("barrier"), .sync = true},
    [WAIT_JOIN] = {.name = N_("join"), .sync = true, .passive = true},
    [WAIT_FUTEX] = {.name = N_("futex"), .sync = true},
    [WAIT_POLL] = {.name = N_("poll"), .passive = true},
    [WAIT_ACCEPT] = {.name = N_("accept"), .passive = true},
    [WAIT_CHILD] = {.name = N_("child"), .passive = true},
    [WAIT_SLEEP] = {.name = N_("sleep")},
    [WAIT_SIGNAL] = {.name = N_("signal")},
    [WAIT_FILE] = {.name = N_("file")},
    [WAIT_PIPE] = {.name = N_("pipe")},
    [WAIT_SOCKET] = {.name = N_("socket")},
    [WAIT_FILE_LOCK] = {.name = N_("file lock")},
    [WAIT_FROZEN] = {.name = N_("frozen")},
    [WAIT_CHANNEL] = {.name = N_("channel"), .sync = true, .passive = true},
    [WAIT_GROUP] = {.name = N_("wait group"), .sync = true, .passive = true},
    [WAIT_COLLECTOR] = {.name = N_("collector")},
};

const char *thread_state_name(enum thread_state state)
{
    return state_names[state];
}

const char *wait_kind_name(enum wait_kind kind)
{
    return kinds[kind].name;
}

const char *kernel_work_name(enum kernel_work work)
{
    static const char *const names[KERNEL_WORK_COUNT] = {
        "", N_("kernel"), N_("page fault"), N_("page-in"), N_("disk"), N_("journal"), N_("writeback")};
    return names[work];
}

bool wait_kind_is_sync(enum wait_kind kind)
{
    return kinds[kind].sync;
}

bool wait_kind_is_passive(enum wait_kind kind)
{
    return kinds[kind].passive;
}
