/* Fills rows from sums, and keeps the memory of a table. */
#include <sys/param.h>

#include "base/clock.h"
#include "query/inquiry.h"

enum {
    MAX_CYCLE_LENGTH = 40,
    MIN_CYCLE_FRAMES = 3, /* in all its turns */
};

const struct row blank_row = {
    .place = {.function = "", .file = "", .short_file = "", .module = ""},
    .role = "",
    .syscall = "",
    .object = "",
    .host = "",
    .name = "",
    .command = "",
    .date = "",
    .clock = "",
    .text = "",
    .note = "",
};

void *table_allocate(struct inquiry *inquiry, size_t count, size_t size)
{
    void *memory = xcalloc(count, size);
    VEC_PUSH(&inquiry->store->allocations, memory);
    return memory;
}

const char *table_adopt(struct inquiry *inquiry, char *text)
{
    VEC_PUSH(&inquiry->store->allocations, text);
    return text;
}

void table_add_row(struct inquiry *inquiry, const struct row *row)
{
    VEC_APPEND(&inquiry->store->rows, row, 1);
}

void table_destroy(struct table *table)
{
    if (!table)
        return;
    struct table_store *store = (struct table_store *)table;
    VEC_EACH (allocation, &store->allocations)
        free(*allocation);
    VEC_FREE(&store->allocations);
    VEC_FREE(&store->rows);
    VEC_FREE(&store->notes);
    free(store);
}

void row_set_site(const struct inquiry *inquiry, struct row *row, enum grain grain, uint32_t site)
{
    row->selector = row->about = select_site(grain, site, 0);
    row->place = site_place(inquiry->places, grain, site);
}

static double percent_of(const struct inquiry *inquiry, uint64_t weight_ns)
{
    uint64_t whole_ns = inquiry->selection->weight_ns;
    return whole_ns ? 100 * ((double)MIN(weight_ns, whole_ns) / (double)whole_ns) : 0;
}

/* The weights of imported stacks are no times. */
static double seconds_of(const struct inquiry *inquiry, uint64_t weight_ns)
{
    return facts_have_seconds(&inquiry->profile->facts) ? clock_seconds(weight_ns) : 0;
}

static void set_kernel_times(const struct inquiry *inquiry, struct row *row, const struct times *times)
{
    enum metric metric = inquiry->query->metric;
    uint64_t kernel_ns = MIN(times->traits_ns[TRAIT_IN_KERNEL], times->ns[TIME_RUNNING]);
    uint64_t user_ns = times->ns[TIME_RUNNING] - kernel_ns;
    row->user_seconds = seconds_of(inquiry, user_ns);
    row->kernel_seconds = seconds_of(inquiry, kernel_ns);
    row->fault_seconds = seconds_of(inquiry, times->traits_ns[TRAIT_IN_FAULT]);
    row->disk_seconds = seconds_of(inquiry, times->traits_ns[TRAIT_ON_DISK]);
    row->user_percent = metric_has(metric, TIME_RUNNING) ? percent_of(inquiry, user_ns) : 0;
    row->kernel_percent = metric_has(metric, TIME_RUNNING) ? percent_of(inquiry, kernel_ns) : 0;
}

static void set_bytes(struct row *row, const struct times *times)
{
    row->bytes = (double)times_weight_ns(times, METRIC_MEMORY) / COUNT_WEIGHT_NS;
    row->heap_bytes = (double)times->traits_ns[TRAIT_OF_HEAP] / COUNT_WEIGHT_NS;
    row->stack_bytes = (double)times->traits_ns[TRAIT_OF_STACK] / COUNT_WEIGHT_NS;
    row->file_bytes = (double)times->traits_ns[TRAIT_OF_FILE] / COUNT_WEIGHT_NS;
}

void row_set_times(const struct inquiry *inquiry, struct row *row, const struct times *times,
                   const struct times *self)
{
    enum metric metric = inquiry->query->metric;
    uint64_t weight_ns = times_weight_ns(times, metric);
    uint64_t cpu_part_ns = metric_has(metric, TIME_RUNNING) ? times->ns[TIME_RUNNING] : 0;
    row->percent = percent_of(inquiry, weight_ns);
    row->cpu_percent = percent_of(inquiry, cpu_part_ns);
    row->wait_percent = percent_of(inquiry, weight_ns - cpu_part_ns);
    row->seconds = seconds_of(inquiry, weight_ns);
    if (facts_weigh_bytes(&inquiry->profile->facts))
        set_bytes(row, times);
    else
        set_kernel_times(inquiry, row, times);
    row->cpu_seconds = seconds_of(inquiry, times->ns[TIME_RUNNING]);
    row->wait_seconds = seconds_of(inquiry, times_weight_ns(times, METRIC_WAIT));
    row->queue_seconds = seconds_of(inquiry, times->ns[TIME_QUEUED]);
    row->sync_wait_seconds = seconds_of(inquiry, times->ns[TIME_SYNC]);
    row->sync_wait_count = times->sync_waits;
    if (!self)
        return;
    row->self_bytes = row->bytes > 0 ? (double)times_weight_ns(self, metric) / COUNT_WEIGHT_NS : 0;
    row->self_percent = percent_of(inquiry, times_weight_ns(self, metric));
    row->self_seconds = seconds_of(inquiry, times_weight_ns(self, metric));
    row->self_cpu_seconds = seconds_of(inquiry, self->ns[TIME_RUNNING]);
    row->self_wait_seconds = seconds_of(inquiry, times_weight_ns(self, METRIC_WAIT));
    row->self_sync_wait_seconds = seconds_of(inquiry, self->ns[TIME_SYNC]);
    row->self_sync_wait_count = self->sync_waits;
}

void row_set_sums(const struct inquiry *inquiry, struct row *row, const struct site_sums *sums)
{
    row_set_times(inquiry, row, &sums->all.times, &sums->self);
    row->samples = sums->all.count;
    if (!inquiry->omits_margins)
        row->margin = 100 * selection_margin(inquiry->selection, &sums->all, &inquiry->selection->kept);
}

void row_set_thread(const struct inquiry *inquiry, struct row *row, thread_id id)
{
    const struct profile_thread *thread = profile_thread(inquiry->profile, id);
    row->host = thread->host;
    row->name = thread->name;
    const struct profile_process *process = profile_process(inquiry->profile, thread->host, thread->pid);
    row->command = process ? process->command : "";
    row->pid = thread->pid;
    row->tid = thread->tid;
    row->idle = inquiry->selection->threads[id].idle;
    row->in_scope = inquiry->selection->threads[id].in_scope;
}

void row_set_wait(const struct inquiry *inquiry, struct row *row, const struct tally *tally)
{
    const struct profile_wait *wait =
        profile_wait(inquiry->profile, tally_is_runnable(tally) ? NO_WAIT : tally->wait);
    row->state = tally->state;
    row->syscall = wait->syscall;
    row->object = wait->object;
    row->wait_kind = wait->kind;
    row->kernel_work = profile_wait(inquiry->profile, tally->wait)->work;
}

struct cycle row_cycle_at(const struct row *row, size_t first, size_t least_turns)
{
    struct cycle best = {1, 1};
    for (size_t length = 1; length <= MAX_CYCLE_LENGTH; length++) {
        size_t end = first + length;
        while (end < row->frame_count &&
               selector_equal(&row->frames[end].line, &row->frames[end - length].line))
            end++;
        size_t turns = (end - first) / length;
        if (turns >= least_turns && turns * length >= MAX(best.turns * best.length + 1, MIN_CYCLE_FRAMES))
            best = (struct cycle){length, turns};
    }
    return best;
}

struct row_frame *row_set_frames(struct inquiry *inquiry, struct row *row, node_id stack)
{
    const struct profile *profile = inquiry->profile;
    row->frame_count = 0;
    EACH_CALLER(node, profile, stack)
    {
        row->frame_count += node_chain(profile, node).length;
        row->cut = node_at(profile, node)->parent == CUT_ROOT;
    }
    struct row_frame *frames = table_allocate(inquiry, row->frame_count, sizeof *frames), *next = frames;
    EACH_CALLER(node, profile, stack)
    {
        struct chain chain = node_chain(profile, node);
        for (uint32_t i = 0; i < chain.length; i++)
            *next++ = (struct row_frame){
                .place = line_place(inquiry->places, chain.lines[i]),
                .line = select_site(BY_LINE, chain.lines[i], 0),
                .inlined = i + 1 < chain.length,
                .inferred = profile_frame(profile, node_at(profile, node)->frame)->flags & FRAME_INFERRED,
            };
    }
    row->frames = frames;
    return frames;
}
