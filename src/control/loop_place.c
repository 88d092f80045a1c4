#include "control/loop_place.h"

/* Finds the longest jump back across an address; `from` stays 0 without one. Returns whether there is one,
 * or else a jump that cannot be followed: through a table, or to another part of the function. */
static bool may_loop(struct live_process *process, uint64_t address, uint64_t *from)
{
    const struct mapping *mapping = space_find(process->space, address);
    struct code code = {0};
    if (!mapping || !mapping->module)
        return true;
    uint64_t bias = mapping->bias, longest = 0;
    if (!symbols_code(process->symbols, mapping->module, address - bias, &code))
        return true;
    const struct machine_code whole = {code.address + bias, {code.bytes.items, code.bytes.count}};
    bool escapes = false;
    for (uint64_t at = whole.address; at - whole.address < whole.bytes.size;) {
        struct instruction instruction = instruction_in(process->decoder, whole, at);
        uint64_t to = instruction.target;
        if (instruction.flow == FLOW_UNKNOWN ||
            (instruction.flow == FLOW_JUMP && to - whole.address >= whole.bytes.size)) {
            escapes = true;
        } else if (instruction.flow == FLOW_JUMP && to <= address && address <= at && at - to >= longest) {
            longest = at - to;
            *from = at;
        }
        at = instruction.next;
    }
    code_deinit(&code);
    return *from || escapes;
}

static size_t narrow(struct live_process *process, const struct position *latest, uint64_t address,
                     size_t depth)
{
    struct position position;
    live_process_locate(process, address, &position);
    size_t shared = position_shared_depth(latest, &position);
    return shared && shared < depth ? shared : depth;
}

bool loop_place_of(struct live_process *process, const uint64_t *addresses, size_t count,
                   struct location *place)
{
    uint64_t jump_back = 0;
    bool loops = may_loop(process, addresses[count - 1], &jump_back);
    struct position latest;
    live_process_locate(process, addresses[count - 1], &latest);
    size_t depth = jump_back ? narrow(process, &latest, jump_back, latest.depth) : latest.depth;
    for (size_t i = 0; i < count; i++)
        depth = narrow(process, &latest, addresses[i], depth);
    *place = latest.levels[depth - 1];
    return loops;
}
