#include "runtimes/go/rules.h"

#include "base/alloc.h"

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
    {"_rt0_arm64_linux", RULE_ROOT},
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

bool go_interrupts(const struct go_function *function)
{
    return strcmp(function->name, "runtime.asyncPreempt") == 0 ||
           strncmp(function->name, "runtime.sigpanic", strlen("runtime.sigpanic")) == 0;
}

struct rule go_rule(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    if (!go_function_at(table, address, &function))
        return (struct rule){.kind = RULE_NONE};
    int64_t size = go_frame_size(table, &function, address);
    if (size < 0 || size > INT32_MAX - WORD_SIZE)
        return (struct rule){.kind = RULE_NONE};
    struct rule rule = rule_frameless((int32_t)size + RETURN_SIZE);
    if (size) {
        int64_t return_at = (int64_t)go_return_offset(size) - rule.offset;
        rule.flags = 0;
        rule_save_return(&rule, return_at);
        rule_save(&rule, SAVED_FP, return_at - WORD_SIZE);
    }
    /* Go keeps no register for its caller but the frame pointer. */
    rule.lost = SAVED_MASK & ~REGISTER_BIT(REGISTER_FP);
    if (go_interrupts(&function))
        rule.flags |= RULE_INTERRUPTS;
    for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
        if (strcmp(function.name, special_functions[i].name) == 0)
            rule.kind = (uint8_t)special_functions[i].kind;
    return rule;
}
