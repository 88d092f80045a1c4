#include "query/columns.h"

#include <math.h>

#include "base/i18n.h"

#define MEMBER(member) .offset = offsetof(struct row, member), .size = sizeof(((struct row *)0)->member)
#define NUMBER(type, width, member) type, width, MEMBER(member)
#define ORDINAL(type, width, member) type, width, .ascending = true, MEMBER(member)
#define WIDE(type, width, member) type, width, .stretches = true, .ascending = true, MEMBER(member)

/* clang-format off */
static const struct column columns[COLUMN_COUNT] = {
    [COLUMN_NONE] = {"", "", "", ORDINAL(CELL_TEXT, 0, note)},
    [COLUMN_PERCENT] = {"percent", N_("Percent"),
        N_("the share of the samples in scope that it is on"), NUMBER(CELL_PERCENT, 5, percent)},
    [COLUMN_MARGIN] = {"margin", N_("+/-"),
        /* xgettext:no-c-format */
        N_("half the width of the 95% interval around percent; in a diff, the noise"), NUMBER(CELL_MARGIN, 4, margin)},
    [COLUMN_SELF_PERCENT] = {"self_percent", N_("Self"),
        N_("the share of the samples in which it is innermost"), NUMBER(CELL_PERCENT, 5, self_percent)},
    [COLUMN_CPU_PERCENT] = {"cpu_percent", N_("Ran"),
        N_("the part of percent that was on a processor"), NUMBER(CELL_PERCENT, 5, cpu_percent)},
    [COLUMN_WAIT_PERCENT] = {"wait_percent", N_("Waited"),
        N_("the part of percent that slept or stood in the run queue"), NUMBER(CELL_PERCENT, 5, wait_percent)},
    [COLUMN_USER_PERCENT] = {"user_percent", N_("User"),
        N_("the part of percent that ran outside the kernel"), NUMBER(CELL_PERCENT, 5, user_percent)},
    [COLUMN_KERNEL_PERCENT] = {"kernel_percent", N_("Kernel"),
        N_("the part of percent that ran in the kernel"), NUMBER(CELL_PERCENT, 5, kernel_percent)},
    [COLUMN_BYTES] = {"bytes", N_("Memory"),
        N_("the memory that percent stands for"), NUMBER(CELL_BYTES, 7, bytes)},
    [COLUMN_SELF_BYTES] = {"self_bytes", N_("Self memory"),
        N_("the memory that self percent stands for"), NUMBER(CELL_BYTES, 7, self_bytes)},
    [COLUMN_HEAP_BYTES] = {"heap_bytes", N_("Heap"),
        N_("the part of the memory that is neither stack nor file"), NUMBER(CELL_BYTES, 7, heap_bytes)},
    [COLUMN_STACK_BYTES] = {"stack_bytes", N_("Stacks"),
        N_("the part of the memory that is in threads' stacks"), NUMBER(CELL_BYTES, 7, stack_bytes)},
    [COLUMN_FILE_BYTES] = {"file_bytes", N_("Files"),
        N_("the part of the memory that is mapped from files, or shared"), NUMBER(CELL_BYTES, 7, file_bytes)},
    [COLUMN_MEMORY] = {"memory", N_("Kind"),
        N_("heap, stack or file, if nine tenths of the memory are; else mixed"), ORDINAL(CELL_WORD, 5, bytes)},
    [COLUMN_SAMPLES] = {"samples", N_("Samples"),
        N_("how many samples it is on"), NUMBER(CELL_INTEGER, 7, samples)},
    [COLUMN_SECONDS] = {"seconds", N_("Time s"),
        N_("the time that percent stands for"), NUMBER(CELL_SECONDS, 8, seconds)},
    [COLUMN_SELF_SECONDS] = {"self_seconds", N_("Self s"),
        N_("the time that self percent stands for"), NUMBER(CELL_SECONDS, 8, self_seconds)},
    [COLUMN_CPU_SECONDS] = {"cpu_seconds", N_("CPU s"),
        N_("time on a processor, with what it calls"), NUMBER(CELL_SECONDS, 8, cpu_seconds)},
    [COLUMN_SELF_CPU_SECONDS] = {"self_cpu_seconds", N_("Self CPU s"),
        N_("time on a processor, without what it calls"), NUMBER(CELL_SECONDS, 8, self_cpu_seconds)},
    [COLUMN_USER_SECONDS] = {"user_seconds", N_("User s"),
        N_("time on a processor, outside the kernel"), NUMBER(CELL_SECONDS, 8, user_seconds)},
    [COLUMN_KERNEL_SECONDS] = {"kernel_seconds", N_("Kernel s"),
        N_("time on a processor, in the kernel"), NUMBER(CELL_SECONDS, 8, kernel_seconds)},
    [COLUMN_FAULT_SECONDS] = {"fault_seconds", N_("Faults s"),
        N_("time in page faults, running or waiting"), NUMBER(CELL_SECONDS, 8, fault_seconds)},
    [COLUMN_DISK_SECONDS] = {"disk_seconds", N_("Disk s"),
        N_("time asleep for the disk, or for a file system's journal"), NUMBER(CELL_SECONDS, 8, disk_seconds)},
    [COLUMN_WAIT_SECONDS] = {"wait_seconds", N_("Wait s"),
        N_("time off the processors, with what it calls"), NUMBER(CELL_SECONDS, 8, wait_seconds)},
    [COLUMN_SELF_WAIT_SECONDS] = {"self_wait_seconds", N_("Self wait s"),
        N_("time off the processors, without what it calls"), NUMBER(CELL_SECONDS, 8, self_wait_seconds)},
    [COLUMN_QUEUE_SECONDS] = {"queue_seconds", N_("Of it queued"),
        N_("the part of the wait that was in the run queue"), NUMBER(CELL_SECONDS, 8, queue_seconds)},
    [COLUMN_SYNC_SECONDS] = {"sync_wait_seconds", N_("Sync s"),
        N_("time asleep on locks, conditions and joins, with what it calls"),
        NUMBER(CELL_SECONDS, 8, sync_wait_seconds)},
    [COLUMN_SELF_SYNC_SECONDS] = {"self_sync_wait_seconds", N_("Self sync s"),
        N_("time asleep on locks, conditions and joins, without what it calls"),
        NUMBER(CELL_SECONDS, 8, self_sync_wait_seconds)},
    [COLUMN_SYNC_COUNT] = {"sync_wait_count", N_("Syncs"),
        N_("an estimate of the separate sync waits, with what it calls"),
        NUMBER(CELL_ESTIMATE, 7, sync_wait_count)},
    [COLUMN_SELF_SYNC_COUNT] = {"self_sync_wait_count", N_("Self syncs"),
        N_("an estimate of the separate sync waits, without what it calls"),
        NUMBER(CELL_ESTIMATE, 7, self_sync_wait_count)},
    [COLUMN_FUNCTION] = {"function", N_("Function"),
        N_("its name in the source"), WIDE(CELL_TEXT, 16, place.function)},
    [COLUMN_PLACE] = {"place", N_("Place"),
        N_("the file and the line"), WIDE(CELL_PLACE, 14, place)},
    [COLUMN_FILE] = {"file", N_("File"),
        N_("the path in the debug information"), WIDE(CELL_TEXT, 14, place.file)},
    [COLUMN_LINE] = {"line", N_("Line"),
        N_("the number of the line; of a function, its first"), ORDINAL(CELL_INTEGER, 5, place.line)},
    [COLUMN_MODULE] = {"module", N_("Module"),
        N_("the executable or the library"), ORDINAL(CELL_TEXT, 12, place.module)},
    [COLUMN_OWN] = {"own", N_("Own"),
        N_("whether it is the program's own code"), NUMBER(CELL_FLAG, 3, place.own)},
    [COLUMN_DEPTH] = {"depth", N_("Depth"),
        N_("how many rows it lies within"), ORDINAL(CELL_INTEGER, 5, depth)},
    [COLUMN_FRAMES] = {"frames", N_("Stack"),
        N_("the frames, from the innermost"), WIDE(CELL_FRAMES, 24, place)},
    [COLUMN_CUT] = {"cut", N_("Cut"),
        N_("whether the stack could not be followed to its root"), NUMBER(CELL_FLAG, 3, cut)},
    [COLUMN_ROLE] = {"role", N_("Role"),
        N_("a caller, the subject itself, a callee, or the owner of a lock"), ORDINAL(CELL_WORD, 6, role)},
    [COLUMN_SYSCALL] = {"syscall", N_("Call"),
        N_("the system call that it waits in"), ORDINAL(CELL_TEXT, 15, syscall)},
    [COLUMN_OBJECT] = {"object", N_("Object"),
        N_("a lock's name, a path, or a peer's address"), WIDE(CELL_TEXT, 12, object)},
    [COLUMN_WAIT_KIND] = {"kind", N_("Kind"),
        N_("what sort of thing it waits for"), ORDINAL(CELL_WORD, 9, wait_kind)},
    [COLUMN_KERNEL_WORK] = {"kernel_work", N_("In the kernel"),
        N_("what the kernel does for it, where that is known"), ORDINAL(CELL_WORD, 10, kernel_work)},
    [COLUMN_HOST] = {"host", N_("Host"),
        N_("the machine"), ORDINAL(CELL_TEXT, 10, host)},
    [COLUMN_PID] = {"pid", N_("PID"),
        N_("the id of the process"), ORDINAL(CELL_INTEGER, 7, pid)},
    [COLUMN_TID] = {"tid", N_("TID"),
        N_("the id of the thread"), ORDINAL(CELL_INTEGER, 7, tid)},
    [COLUMN_NAME] = {"name", N_("Name"),
        N_("the name of the thread or the executable"), ORDINAL(CELL_TEXT, 15, name)},
    [COLUMN_COMMAND] = {"command", N_("Command"),
        N_("the command line of the process, or the title that it has given itself"), WIDE(CELL_TEXT, 16, command)},
    [COLUMN_IDLE] = {"idle", N_("Idle"),
        N_("whether the thread slept throughout, and not for a lock or a reply"), NUMBER(CELL_FLAG, 4, idle)},
    [COLUMN_STRIP] = {"strip", N_("Over time"),
        N_("what the thread did, from the start of the range to its end"),
        CELL_STRIP, 16, .stretches = true, MEMBER(cpu_seconds)},
    [COLUMN_TIME] = {"time", N_("At s"),
        N_("when it was taken, in seconds from the start"), ORDINAL(CELL_SECONDS, 8, time_seconds)},
    [COLUMN_DATE] = {"time", N_("Date"),
        N_("of a stall: when it began, in ISO 8601"), ORDINAL(CELL_TEXT, 29, date)},
    [COLUMN_CLOCK] = {"clock", N_("Began"),
        N_("the time of day at which a stall began"), ORDINAL(CELL_TEXT, 12, clock)},
    [COLUMN_USUAL_SECONDS] = {"usual_seconds", N_("Usually"),
        N_("the usual length of such a turn"), NUMBER(CELL_DURATION, 7, usual_seconds)},
    [COLUMN_STATE] = {"state", N_("State"),
        N_("what the thread was doing"), ORDINAL(CELL_WORD, 8, state)},
    [COLUMN_ADDRESS] = {"address", N_("Address"),
        N_("of the instruction, in the module's file"), ORDINAL(CELL_ADDRESS, 8, address)},
    [COLUMN_TEXT] = {"text", N_("Instruction"),
        N_("the instruction, with the name of its target"), WIDE(CELL_TEXT, 28, text)},
    [COLUMN_CALLS] = {"calls", N_("Calls"),
        N_("how often it was called"), NUMBER(CELL_INTEGER, 10, calls)},
    [COLUMN_CALLS_PER_SECOND] = {"calls_per_second", N_("Calls/s"),
        N_("calls a second, while they were counted"), NUMBER(CELL_RATE, 9, calls_per_second)},
    [COLUMN_SECONDS_PER_CALL] = {"seconds_per_call", N_("Per call"),
        N_("its sampled time, with what it calls, over its calls"), NUMBER(CELL_DURATION, 8, seconds_per_call)},
    [COLUMN_EXACT] = {"exact", N_("Exact"),
        N_("whether every call was counted"), NUMBER(CELL_FLAG, 5, exact)},
    [COLUMN_NOTE] = {"note", N_("Note"),
        N_("why the count is not exact"), WIDE(CELL_TEXT, 10, note)},
    [COLUMN_PATH_COUNT] = {"count", N_("Count"),
        N_("how often the path was taken"), NUMBER(CELL_INTEGER, 8, calls)},
    [COLUMN_LINES] = {"lines", N_("Lines"),
        N_("the lines of the path, in order"), WIDE(CELL_LINES, 24, line_count)},
    [COLUMN_BEFORE_PERCENT] = {"before_percent", N_("Before"),
        N_("percent in the first profile"), NUMBER(CELL_PERCENT, 5, before_percent)},
    [COLUMN_AFTER_PERCENT] = {"after_percent", N_("After"),
        N_("percent in the second profile"), NUMBER(CELL_PERCENT, 5, after_percent)},
    [COLUMN_CHANGE] = {"change", N_("Change"),
        N_("after less before, in points"), NUMBER(CELL_CHANGE, 6, change)},
    [COLUMN_BEFORE_SECONDS] = {"before_seconds", N_("Before s"),
        N_("time in the first profile"), NUMBER(CELL_SECONDS, 8, before_seconds)},
    [COLUMN_AFTER_SECONDS] = {"after_seconds", N_("After s"),
        N_("time in the second profile"), NUMBER(CELL_SECONDS, 8, after_seconds)},
    [COLUMN_CHANGE_SECONDS] = {"change_seconds", N_("Change s"),
        N_("after less before, in seconds of one run, or of as long as the first profile"),
        NUMBER(CELL_SECONDS_CHANGE, 8, change_seconds)},
    [COLUMN_BEFORE_BYTES] = {"before_bytes", N_("Had"),
        N_("memory in the first profile"), NUMBER(CELL_BYTES, 7, before_bytes)},
    [COLUMN_AFTER_BYTES] = {"after_bytes", N_("Has"),
        N_("memory in the second profile"), NUMBER(CELL_BYTES, 7, after_bytes)},
    [COLUMN_CHANGE_BYTES] = {"change_bytes", N_("Memory"),
        N_("after less before, in memory gained in as long as the first profile"), NUMBER(CELL_BYTES_CHANGE, 8, change_bytes)},
    [COLUMN_SIGNIFICANT] = {"significant", N_("Real"),
        N_("whether the change is beyond the noise"), NUMBER(CELL_FLAG, 4, significant)},
};
/* clang-format on */

const struct column *column_get(enum column_id id)
{
    return &columns[id];
}

bool column_is_numeric(enum column_id id)
{
    return columns[id].type <= CELL_ADDRESS;
}

static const char *name_memory(const struct row *row)
{
    static const double most_of = 0.9;
    return row->bytes == 0                            ? ""
           : row->heap_bytes >= most_of * row->bytes  ? N_("heap")
           : row->stack_bytes >= most_of * row->bytes ? N_("stack")
           : row->file_bytes >= most_of * row->bytes  ? N_("file")
                                                      : N_("mixed");
}

static const char *read_word(enum column_id id, const struct row *row)
{
    if (id == COLUMN_STATE)
        return thread_state_name(row->state);
    if (id == COLUMN_MEMORY)
        return name_memory(row);
    if (id == COLUMN_KERNEL_WORK)
        return kernel_work_name(row->kernel_work);
    if (id == COLUMN_WAIT_KIND)
        return row->state == STATE_QUEUED && !row->depth ? N_("run queue") : wait_kind_name(row->wait_kind);
    return row->role;
}

struct cell column_read(enum column_id id, const struct row *row)
{
    const struct column *column = &columns[id];
    const void *member = (const char *)row + column->offset;
    struct cell cell = {0};
    if (column->type <= CELL_RATE)
        cell.number = *(const double *)member;
    else if (column->type == CELL_FLAG)
        cell.integer = *(const bool *)member;
    else if (column->type <= CELL_ADDRESS)
        cell.integer =
            column->size == sizeof(uint64_t) ? *(const uint64_t *)member : *(const uint32_t *)member;
    else if (column->type == CELL_TEXT)
        cell.text = *(const char *const *)member ?: "";
    else if (column->type == CELL_WORD)
        cell.text = read_word(id, row) ?: "";
    return cell;
}

struct cell column_key(enum column_id id, const struct row *row)
{
    switch (columns[id].type) {
    case CELL_CHANGE:
    case CELL_SECONDS_CHANGE:
    case CELL_BYTES_CHANGE:
        return (struct cell){.number = fabs(column_read(id, row).number)};
    case CELL_PLACE:
        /* Rows without a place come last. */
        return (struct cell){!row->place.line, row->place.line, row->place.short_file};
    case CELL_FRAMES:
        return (struct cell){.integer = row->place.line, .text = row->place.function};
    case CELL_LINES:
        return (struct cell){.integer = row->line_count};
    case CELL_STRIP:
        return (struct cell){.number = row->cpu_seconds};
    default:
        return column_read(id, row);
    }
}

int cell_compare(const struct cell *a, const struct cell *b)
{
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    int order = a->text == b->text ? 0 : strcasecmp(a->text, b->text);
    return order ? COMPARE(order, 0) : COMPARE(a->integer, b->integer);
}
