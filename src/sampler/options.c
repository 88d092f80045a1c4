#include "sampler/options.h"

const char *engine_name(enum engine engine)
{
    static const char *const names[ENGINE_COUNT] = {"auto", "perf", "ptrace"};
    return names[engine];
}
