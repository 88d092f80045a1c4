#include "waits/resumed.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "arch/patterns.h"
#include "base/clock.h"
#include "target/calls.h"

enum {
    CLOCK_COUNT = 16, /* but for those of processes and threads, which are negative */
    LOADING_REACH = 64,
};

static bool is_time(const struct memory *memory, uint64_t address)
{
    struct timespec time;
    return memory_read(memory, address, &time, sizeof time) && time.tv_sec >= 0 &&
           (uint64_t)time.tv_nsec < NS_PER_S;
}

static bool is_int(uint64_t argument)
{
    return argument <= UINT32_MAX || (int64_t)argument == (int)argument;
}

static bool is_place_for_rest(const struct memory *memory, uint64_t address)
{
    struct timespec rest;
    return !address || memory_read(memory, address, &rest, sizeof rest);
}

/* A plain wait on a shared futex has the operation 0, which says little. Its word has to agree too. */
static bool fits_futex(const uint64_t *arguments, const struct memory *memory)
{
    uint32_t word;
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && is_time(memory, arguments[3]) &&
           memory_read(memory, arguments[0], &word, sizeof word) &&
           ((int)arguments[1] || word == (uint32_t)arguments[2]);
}

static bool fits_nanosleep(const uint64_t *arguments, const struct memory *memory)
{
    return is_time(memory, arguments[0]) && is_place_for_rest(memory, arguments[1]);
}

/* A sleep until a given time is made again under its own number. */
static bool fits_clock_nanosleep(const uint64_t *arguments, const struct memory *memory)
{
    return is_int(arguments[0]) && (int)arguments[0] < CLOCK_COUNT && !(int)arguments[1] &&
           is_time(memory, arguments[2]) && is_place_for_rest(memory, arguments[3]);
}

#ifdef SYS_poll
/* A timeout is an int, where a sleep has a pointer, and with 0 the call would not wait. */
static bool fits_poll(const uint64_t *arguments, const struct memory *memory)
{
    struct pollfd last;
    uint32_t count = (uint32_t)arguments[1];
    if (!is_int(arguments[2]) || !(int)arguments[2])
        return false;
    return count ? memory_read(memory, arguments[0] + (count - 1) * sizeof last, &last, sizeof last)
                 : !is_time(memory, arguments[2]);
}
#endif

/* The kernel resumes no others. */
static const struct {
    long number;
    bool (*fits)(const uint64_t *arguments, const struct memory *memory);
} resumables[] = {
    {SYS_futex, fits_futex},
    {SYS_nanosleep, fits_nanosleep},
    {SYS_clock_nanosleep, fits_clock_nanosleep},
#ifdef SYS_poll
    {SYS_poll, fits_poll},
#endif
};

/* Code that makes only one call loads its number shortly before the pc. -1 if there is none. */
static long loaded_number(uint64_t pc, const struct memory *memory)
{
    uint8_t code[LOADING_REACH];
    if (!memory_read(memory, pc - sizeof code, code, sizeof code))
        return -1;
    const struct machine_code before = {pc - sizeof code, {code, sizeof code}};
    for (uint64_t end = pc; end > before.address; end--)
        for (size_t i = 0; i < ARRAY_SIZE(resumables); i++)
            if (code_call_number_before(before, end) == resumables[i].number)
                return resumables[i].number;
    return -1;
}

/* A C library that makes many calls from one place passes zeros for the arguments that a call lacks. */
static bool has_no_more_arguments(const struct proc_syscall *call, long number)
{
    for (size_t i = strlen(call_of(number)->arguments); i < ARRAY_SIZE(call->arguments); i++)
        if (call->arguments[i])
            return false;
    return true;
}

/* musl, glibc since 2.41 and syscall() make many calls from one place. Then only the arguments tell, and a
 * number that is loaded before that place is a neighbour's. They may fit no call once the wait is over. */
long resumed_call(const struct proc_syscall *call, const struct memory *memory)
{
    long loaded = loaded_number(call->pc, memory), best = loaded;
    int best_evidence = 0;
    for (size_t i = 0; i < ARRAY_SIZE(resumables); i++) {
        long number = resumables[i].number;
        if (!resumables[i].fits(call->arguments, memory))
            continue;
        /* The arguments of a futex may fit another call by chance, but not the reverse. */
        int evidence = number == loaded      ? 4
                       : number == SYS_futex ? 3
                                             : 1 + has_no_more_arguments(call, number);
        if (evidence >= best_evidence)
            best = evidence > best_evidence ? number : -1;
        best_evidence = MAX(best_evidence, evidence);
    }
    return best < 0 ? SYS_restart_syscall : best;
}
