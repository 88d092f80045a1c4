/* From a frame of Erlang's code to its caller.
 *
 * Its frames lie on the stack of an Erlang process, apart from those of the C functions that it calls.
 * Nothing describes them. But it is regular enough to be read from any address to where the function leaves.
 */
#include "runtimes/beam/beam.h"

enum {
    MOST_SITES = 1 << 17,
    MOST_INSTRUCTIONS = 2048,
    MOST_FRAME_WORDS = 1024 + 2,
    MOST_REPEATS = 1 << 16, /* which are followed while the thread is stopped */
    ENTRY_BYTES = 64,       /* of a function: its name, and where its callers and its own loops enter */
    TERM_TAG_MASK = 3,
    MOST_STUB_INSTRUCTIONS = 5,
};

struct beam_site {
    uint64_t key;
    uint64_t place;
    struct erlang_exit back; /* to the Erlang process's stack, if it is off that */
    enum {
        SIZE_UNKNOWN,
        SIZE_KNOWN,
        SIZE_OF_SCHEDULER, /* it is between two processes */
    } kind;
    int64_t size;          /* of the frame, below the return address */
    enum erlang_link link; /* what it next does with the link register */
    int64_t place_of_link;
};

static bool is_tail_call(struct beam *beam, struct address_span own, uint64_t target)
{
    struct address_span code = span_has(own, target) ? own : beam_function_at(beam, target).code;
    return code.size && (code.start != own.start || target - code.start < ENTRY_BYTES);
}

/* Every way on from an address has the same frame, so it takes no conditional jump. */
static void measure(struct beam *beam, struct beam_site *site, struct address_span own, uint64_t address)
{
    const struct memory *memory = beam->base.memory;
    bool is_in_c = false, has_switched = false;
    uint64_t written = 0;
    for (unsigned count = 0; count < MOST_INSTRUCTIONS; count++) {
        uint8_t bytes[MAX_INSTRUCTION_SIZE];
        struct machine_code code = {address, {bytes, memory->read(memory, address, bytes, sizeof bytes)}};
        struct instruction instruction = instruction_in(beam->decoder, code, address);
        struct erlang_effect effect = generated_erlang_effect(code, &instruction);
        struct erlang_exit back = effect.back;
        if (back.is_there && !has_switched && written >> back.base & 1) {
            site->kind = SIZE_OF_SCHEDULER;
            site->place =
                module_add_place(beam->base.scripts, &(struct location){"[scheduler]", "", "", 0, 0});
            return;
        }
        if (effect.link) {
            site->kind = SIZE_KNOWN;
            site->link = effect.link;
            site->place_of_link = effect.place;
            site->size += effect.link == LINK_FROM_PROCESS ? effect.place : 0;
            return;
        }
        if (back.is_there && !has_switched)
            *site = (struct beam_site){site->key, site->place, back, .kind = SIZE_UNKNOWN};
        if (back.is_there || effect.leaves) {
            is_in_c = !back.is_there && !HAS_LINK_REGISTER;
            has_switched = true;
        } else if (!is_in_c) {
            site->size += effect.amount;
        }
        written |= REGISTER_BIT(effect.loaded);
        bool jumps = instruction.flow == FLOW_JUMP && !instruction.is_conditional;
        if (instruction.flow == FLOW_RETURN ||
            (jumps && (!instruction.target || is_tail_call(beam, own, instruction.target)))) {
            /* The stubs of far calls lie behind any function, and are no part of it. Any other jump through a
             * register may be a switch. */
            bool is_computed = HAS_LINK_REGISTER && jumps && !instruction.target && own.size;
            bool is_stub = is_computed && instruction.operand == ERLANG_REGISTER_STUB && !(site->key & 1);
            site->kind = is_in_c || (is_computed && !is_stub) ? SIZE_UNKNOWN : SIZE_KNOWN;
            site->place = is_stub && count < MOST_STUB_INSTRUCTIONS ? 0 : site->place;
            return;
        }
        /* A call that raises an error may be a function's last instruction. */
        if (!jumps && (instruction_breaks_off(&instruction) || instruction.next == own.start + own.size))
            return;
        address = jumps ? instruction.target : instruction.next;
    }
}

static struct beam_site site_at(struct beam *beam, uint64_t address, bool is_return, bool is_first)
{
    if ((is_first && beam_read_modules(beam)) || !beam->sites.record_size ||
        beam->sites.count >= MOST_SITES) {
        dict_deinit(&beam->sites);
        beam->sites = DICT_OF(struct beam_site, place);
    }
    bool added;
    struct beam_site *site = dict_put(&beam->sites, &(uint64_t){address << 1 | is_return}, &added);
    if (added) {
        struct beam_function function = beam_function_at(beam, address - is_return);
        site->place = function.place;
        measure(beam, site, function.code, address);
    }
    return *site;
}

static enum crossed go_to(const struct beam *beam, struct crossing *crossing, uint64_t pc, uint64_t sp)
{
    const struct mapping *code = space_peek(crossing->space, pc);
    if (!code || !code->executable || !code->module || code->module->kind != MODULE_JIT)
        return CROSSED_IN_VAIN;
    crossing->role = FRAME_OF_MACHINERY;
    crossing_go_to(crossing, pc, sp, 0);
    return pc == beam->exit_address ? CROSSED_AT_ROOT : CROSSED_TO_CALLER;
}

static enum crossed go_by_slot(const struct beam *beam, struct crossing *crossing, uint64_t slot)
{
    return go_to(beam, crossing, memory_word(crossing->stack, slot), slot + WORD_SIZE);
}

/* With +JPperf the frames are linked and have names, so they are left to the unwinder. That is settled at the
 * start, so it is not asked again once the modules have been read. */
enum crossed beam_cross(struct interpreter *interpreter, struct crossing *crossing)
{
    struct beam *beam = (struct beam *)interpreter;
    const struct registers registers = crossing->registers;
    const struct module *module = crossing->frame->module;
    if (!module || module->kind != MODULE_JIT ||
        (!beam->exit_address && (uint32_t)memory_word(interpreter->memory, beam->at.frame_layout)))
        return CROSSED_NOTHING;
    struct beam_site site =
        site_at(beam, registers.value[REGISTER_PC], crossing->is_return, !crossing->script->frames.count);
    if (site.place)
        crossing_add(crossing, (struct script_frame){site.place, 0, 0});
    if (site.kind == SIZE_OF_SCHEDULER)
        return CROSSED_AT_ROOT;
    /* Only the first of its frames has that register. The others are reached at their stack pointers, with no
     * frame pointer. */
    if (HAS_LINK_REGISTER && registers_has(&registers, REGISTER_FP) && !registers.value[REGISTER_FP])
        site.back.is_there = false;
    else if (HAS_LINK_REGISTER && !site.back.is_there)
        site.back = (struct erlang_exit){true, ERLANG_REGISTER_SP, 0};
    if (site.back.is_there && !registers_has(&registers, site.back.base))
        return CROSSED_IN_VAIN;
    if (site.back.is_there) {
        uint64_t base = registers.value[site.back.base];
        crossing->sp = site.back.offset ? memory_word(interpreter->memory, base + site.back.offset) : base;
    }
    if (HAS_LINK_REGISTER && crossing->is_return && site.link < LINK_FROM_PROCESS)
        site.kind = SIZE_UNKNOWN; /* its call never returns */
    if (HAS_LINK_REGISTER && site.kind == SIZE_KNOWN && site.link != LINK_FROM_PROCESS) {
        uint64_t sp = crossing->sp + (uint64_t)site.size;
        crossing->sp = sp - 1; /* its frame is not on that stack */
        return go_to(
            beam, crossing,
            site.link == LINK_FROM_THREAD
                ? memory_word(crossing->stack, registers.value[REGISTER_SP] + (uint64_t)site.place_of_link)
                : crossing_link(crossing),
            sp);
    }
    if (site.kind == SIZE_KNOWN && site.size >= 0) {
        /* A list is often built by a call for each item. As in Erlang's own traces, those are one frame. */
        uint64_t slot = crossing->sp + (uint64_t)site.size;
        for (unsigned repeats = 0;
             crossing->is_return && memory_word(crossing->stack, slot) == registers.value[REGISTER_PC];
             repeats++) {
            if (repeats == MOST_REPEATS)
                return CROSSED_IN_VAIN;
            crossing->sp = slot + WORD_SIZE;
            slot = crossing->sp + (uint64_t)site.size;
        }
        enum crossed crossed = go_by_slot(beam, crossing, slot);
        if (crossed != CROSSED_IN_VAIN)
            return crossed;
    }
    /* A frame that has called an Erlang function holds only terms, and those have tags. */
    bool has_called =
        crossing->is_return && !(registers.value[REGISTER_PC] & TERM_TAG_MASK) && !site.back.is_there;
    for (uint64_t i = 0; has_called && i < MOST_FRAME_WORDS; i++)
        if (!(memory_word(crossing->stack, crossing->sp + i * WORD_SIZE) & TERM_TAG_MASK))
            return go_by_slot(beam, crossing, crossing->sp + i * WORD_SIZE);
    return CROSSED_IN_VAIN;
}
