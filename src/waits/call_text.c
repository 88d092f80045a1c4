#include "waits/call_text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sys/file.h>

#include "base/clock.h"
#include "target/calls.h"

#define CONSTANT(letter, name) \
    { \
#name, name, letter \
    }

static const struct {
    const char *name;
    int value;
    char letter;
} constants[] = {
    CONSTANT('X', FUTEX_WAIT),
    CONSTANT('X', FUTEX_WAIT_PRIVATE),
    CONSTANT('X', FUTEX_WAIT_BITSET),
    CONSTANT('X', FUTEX_WAIT_BITSET_PRIVATE),
    CONSTANT('X', FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME),
    CONSTANT('X', FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME),
    CONSTANT('X', FUTEX_LOCK_PI),
    CONSTANT('X', FUTEX_LOCK_PI_PRIVATE),
    CONSTANT('L', LOCK_SH),
    CONSTANT('L', LOCK_EX),
    CONSTANT('F', F_SETLKW),
    CONSTANT('F', F_OFD_SETLKW),
    CONSTANT('C', CLOCK_REALTIME),
    CONSTANT('C', CLOCK_MONOTONIC),
    CONSTANT('C', CLOCK_BOOTTIME),
    CONSTANT('f', AT_FDCWD),
};

bool call_read_seconds(const struct memory *memory, uint64_t address, uint64_t parts_per_s, double *seconds)
{
    int64_t time[2];
    if (!address || !memory_read(memory, address, time, sizeof time))
        return false;
    *seconds = (double)time[0] + (double)time[1] / (double)parts_per_s;
    return true;
}

static void add_int(struct phrase *phrase, const struct wait_call *call, char letter, int value)
{
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
        if (constants[i].letter == letter && constants[i].value == value) {
            phrase_add(phrase, "%s", constants[i].name);
            return;
        }
    }
    phrase_add(phrase, "%d", value);
    if (letter == 'f' && value == call->fd && *call->target)
        phrase_add(phrase, "<%s>", call->target);
}

static void add_argument(struct phrase *phrase, const struct wait_call *call, const struct memory *memory,
                         char letter, uint64_t value)
{
    double seconds;
    if (!strchr("nxMpstv", letter))
        add_int(phrase, call, letter, (int)value);
    else if (letter == 'n')
        phrase_add(phrase, "%" PRIu64, value);
    else if (letter == 'x' || letter == 'M')
        phrase_add(phrase, "%#" PRIx32, (uint32_t)value);
    else if (strchr("tv", letter) &&
             call_read_seconds(memory, value, letter == 't' ? NS_PER_S : NS_PER_S / NS_PER_US, &seconds))
        phrase_add(phrase, "{%.13g s}", seconds);
    else if (letter != 's' || !phrase_add_c_string(phrase, memory, value, MOST_QUOTED))
        phrase_add(phrase, value ? "%#" PRIx64 : "NULL", value);
}

void call_add_text(struct phrase *phrase, const struct wait_call *call, const struct memory *memory)
{
    if (call->number < 0)
        return;
    const char *signature = call_of(call->number)->arguments;
    phrase_add(phrase, "%s(%s", call_name(call->number), signature ? "" : "...");
    for (size_t i = 0; signature && signature[i]; i++) {
        phrase_add(phrase, "%s", i ? ", " : "");
        add_argument(phrase, call, memory, signature[i], call->arguments[i]);
    }
    phrase_add(phrase, ")");
}
