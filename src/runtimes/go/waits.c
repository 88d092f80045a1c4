/* What a parked goroutine waits for. The runtime's numbers for that change with its version, and the names of
 * the functions on the stack do not. */
#include <fnmatch.h>
#include <sys/param.h>

#include "arch/registers.h"
#include "runtimes/go/go.h"

enum object_source {
    FROM_NOTHING,
    FROM_CHANNEL,
    FROM_SEMAPHORE,
    FROM_POLLER,
};

/* A row overrules what earlier ones say. */
static const struct {
    const char *function;
    enum wait_kind kind;
    enum call_use use;
    enum wait_purpose purpose;
    enum object_source source;
    uint32_t offset; /* of the semaphore within its lock */
} clues[] = {
    {"runtime.chanrecv", WAIT_CHANNEL, USE_READ, .source = FROM_CHANNEL},
    {"runtime.chansend", WAIT_CHANNEL, USE_WRITE, PURPOSE_PROGRESS, .source = FROM_CHANNEL},
    {"runtime.selectgo", WAIT_CHANNEL, .use = USE_OTHER},
    {"runtime.block", .kind = WAIT_CHANNEL},
    {"time.Sleep", .kind = WAIT_SLEEP},
    {"sync.runtime_notifyListWait", .kind = WAIT_CONDITION},
    {"sync.(\\*WaitGroup).Wait", WAIT_GROUP, .source = FROM_SEMAPHORE, .offset = 8},
    {"sync.(\\*RWMutex).RLock", WAIT_RWLOCK, .source = FROM_SEMAPHORE, .offset = 12},
    {"sync.(\\*RWMutex).Lock", WAIT_RWLOCK, .source = FROM_SEMAPHORE, .offset = 8},
    {"*sync.(\\*Mutex).lockSlow", WAIT_MUTEX, .source = FROM_SEMAPHORE, .offset = 4},
    {"sync.(\\*RWMutex).Lock", .kind = WAIT_RWLOCK}, /* a writer first takes a mutex at its start */
    {"internal/poll.(\\*fdMutex).rwlock", .kind = WAIT_MUTEX},
    {"internal/poll.(\\*FD).readLock", .kind = WAIT_OTHER}, /* behind another that waits for input */
    {"runtime.netpollblock", WAIT_SOCKET, .source = FROM_POLLER},
    {"internal/poll.(\\*FD).Accept", WAIT_ACCEPT, USE_ACCEPT, .purpose = PURPOSE_WORK},
    {"net.(\\*netFD).connect", .use = USE_CONNECT},
    /* A request waits in the first, while the other two wait on its connection all the time. */
    {"net/http.(\\*persistConn).roundTrip", .purpose = PURPOSE_REPLY},
    {"net/http.(\\*persistConn).[rw]*Loop", .purpose = PURPOSE_WORK},
};

enum {
    JUDGED_CALLS = 16,
    SEARCHED_FRAMES = 4, /* the one that parks, the one that knows the object, and callers that spill it */
    MOST_SEARCHED_BYTES = 512,
};

uint32_t go_clues_of(const char *function)
{
    uint32_t found = 0;
    for (size_t i = 0; i < ARRAY_SIZE(clues); i++)
        found |= (uint32_t)(fnmatch(clues[i].function, function, 0) == 0) << i;
    return found;
}

static bool read_record(const struct go *go, uint64_t address, enum go_field first, enum go_field last,
                        uint8_t record[MOST_STRUCT_BYTES])
{
    uint32_t size = 0;
    for (enum go_field id = first; id <= last; id++)
        size = MAX(size, go->at[id] + WORD_SIZE);
    return address && memory_read(go->base.memory, address, record, size);
}

/* False unless the record at this address is the one by which the goroutine waits. */
static bool take_object(const struct go *go, enum object_source source, uint64_t address,
                        struct task_wait *wait)
{
    uint8_t record[MOST_STRUCT_BYTES];
    if (source == FROM_POLLER) {
        if (!go->at[POLLED_READER] || !read_record(go, address, POLLED_FD, POLLED_WRITER, record))
            return false;
        bool reads = go_word(go, record, POLLED_READER) == go->address;
        uint64_t fd = go_word(go, record, POLLED_FD);
        if (fd > INT_MAX || (!reads && go_word(go, record, POLLED_WRITER) != go->address))
            return false;
        wait->fd = (int)fd;
        wait->use = wait->use ?: reads ? USE_READ : USE_WRITE;
        return true;
    }
    if (!read_record(go, address, WAITER_G, WAITER_CHANNEL, record) ||
        go_word(go, record, WAITER_G) != go->address)
        return false;
    wait->address = go_word(go, record, source == FROM_CHANNEL ? WAITER_CHANNEL : WAITER_OBJECT);
    /* That is how a pool waits for work. */
    if (wait->use == USE_READ && (go_word(go, record, WAITER_NEXT) || go_word(go, record, WAITER_PREVIOUS)))
        wait->purpose = PURPOSE_WORK;
    return wait->address;
}

/* A goroutine points to that record only while it waits on a channel. Else its innermost frames do. */
static void find_object(const struct go *go, const struct task *task, enum object_source source,
                        struct task_wait *wait)
{
    if (take_object(go, source, go_word(go, go->g, G_WAITING), wait) || source == FROM_CHANNEL)
        return;
    uint64_t size = task->frames.items[MIN(SEARCHED_FRAMES, task->frames.count - 1)].sp - go->sp;
    size = MIN(MIN(size, MOST_SEARCHED_BYTES), go->stack.count);
    for (uint64_t at = 0, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, go->stack.items + at, sizeof word);
        bool may_be_record = word > UINT32_MAX && word % WORD_SIZE == 0 && word != go->address &&
                             word - task->span.start >= task->span.size;
        if (may_be_record && take_object(go, source, word, wait))
            return;
    }
}

struct task_wait go_judge_wait(struct go *go, const struct task *task)
{
    uint32_t found = 0;
    for (size_t i = 0; i < task->frames.count && i < JUDGED_CALLS; i++) {
        const struct raw_frame *frame = &task->frames.items[i];
        const struct go_site *site = go_site_at(go, frame->address - frame->is_return);
        if (found && site->is_own && !site->clues) /* what lies beyond has called back into the program */
            break;
        found |= site->clues;
    }
    struct task_wait wait = GO_PARKED;
    enum object_source source = FROM_NOTHING;
    uint32_t offset = 0;
    for (size_t i = 0; i < ARRAY_SIZE(clues); i++) {
        if (!(found >> i & 1))
            continue;
        wait.kind = clues[i].kind ?: wait.kind;
        wait.use = clues[i].use ?: wait.use;
        wait.purpose = clues[i].purpose ?: wait.purpose;
        source = clues[i].source ?: source;
        offset = clues[i].offset ?: offset;
    }
    if (source)
        find_object(go, task, source, &wait);
    wait.address -= wait.address ? offset : 0;
    return wait;
}
