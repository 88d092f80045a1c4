#include "runtimes/go/rules.h"

#include "base/alloc.h"
#include "base/reader.h"

struct go_function {
    uint64_t start;
    const char *name;
    uint32_t sizes; /* where the table of its frame's sizes begins */
};

/* The runtime's functions whose frames are not what their sizes say. */
static const struct {
    const char *name;
    enum rule_kind kind;
} special_functions[] = {
    {"runtime.goexit", RULE_ROOT},
    {"runtime.mstart", RULE_ROOT},
    {"runtime.rt0_go", RULE_ROOT},
    {"runtime.clone", RULE_ROOT},
    {"runtime.mcall", RULE_ROOT}, /* it leaves a goroutine for the scheduler, and never comes back */
    {"runtime.morestack", RULE_ROOT},
    {"gogo", RULE_ROOT},
    {"_rt0_amd64_linux", RULE_ROOT},
    {"_rt0_amd64", RULE_ROOT},
    {"runtime.systemstack", RULE_SWITCH},
    {"runtime.asmcgocall", RULE_SWITCH},
    {"runtime.nanotime1", RULE_SWITCH},
    {"runtime.walltime", RULE_SWITCH},
    {"runtime.vgetrandom1", RULE_SWITCH},
    {"runtime.cgocallback", RULE_SWITCH},
    {"runtime.callCgoMmap", RULE_SWITCH},
    {"runtime.callCgoMunmap", RULE_SWITCH},
    {"runtime.callCgoSigaction", RULE_SWITCH},
    {"time.now", RULE_SWITCH},
};

static uint32_t u32_at(struct bytes bytes, uint64_t index)
{
    struct reader reader = reader_of(bytes, index * sizeof(uint32_t));
    return read_u32(&reader);
}

/* The index has two numbers for each function: where its code starts, and where its record does. */
static bool find_function(const struct go_table *table, uint64_t address, struct go_function *function)
{
    enum {
        NAME_FIELD = 1,
        SIZES_FIELD = 4
    };
    uint64_t offset = address - table->text_start, low = 0, high = table->function_count;
    if (!high || offset < u32_at(table->functions, 0) || offset >= u32_at(table->functions, 2 * high))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(u32_at(table->functions, 2 * middle) <= offset ? &low : &high) = middle;
    }
    struct bytes record = bytes_slice(table->functions, u32_at(table->functions, 2 * low + 1), UINT64_MAX);
    *function = (struct go_function){.start = table->text_start + u32_at(table->functions, 2 * low),
                                     .name = string_at(table->names, u32_at(record, NAME_FIELD)),
                                     .sizes = u32_at(record, SIZES_FIELD)};
    return function->sizes != 0;
}

/* The table is pairs of changes: to the value, in zigzag form, and to the address. -1 past its end. */
static int64_t frame_size_at(const struct go_table *table, const struct go_function *function,
                             uint64_t address)
{
    struct reader reader = reader_of(table->values, function->sizes);
    uint64_t size = UINT64_MAX;
    for (uint64_t end = function->start; end <= address; end += read_uleb(&reader)) {
        uint64_t change = read_uleb(&reader);
        if (!change)
            return -1;
        size += change & 1 ? ~(change >> 1) : change >> 1;
    }
    return (int64_t)size;
}

struct rule go_rule(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    if (!find_function(table, address, &function))
        return (struct rule){.kind = RULE_NONE};
    int64_t size = frame_size_at(table, &function, address);
    if (size < 0 || size > INT32_MAX - WORD_SIZE)
        return (struct rule){.kind = RULE_NONE};
    struct rule rule = rule_plain(REGISTER_SP, (int32_t)size + WORD_SIZE);
    /* Go keeps no register for its caller but the frame pointer, which every frame begins with. */
    rule.lost = SAVED_MASK & ~(1U << REGISTER_FP);
    if (size)
        rule_save(&rule, SAVED_FP, -2 * WORD_SIZE);
    if (strcmp(function.name, "runtime.asyncPreempt") == 0 ||
        strncmp(function.name, "runtime.sigpanic", strlen("runtime.sigpanic")) == 0)
        rule.flags = RULE_INTERRUPTS;
    for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
        if (strcmp(function.name, special_functions[i].name) == 0)
            rule.kind = (uint8_t)special_functions[i].kind;
    return rule;
}
