#include "arch/generated.h"

#include "arch/arm64/words.h"

static bool moves_link(const struct instruction *instruction, enum effect effect)
{
    return instruction->effect == effect &&
           (instruction->operand == FIELD_LINK || instruction->second == FIELD_LINK);
}

/* What the straight way on from an address does to the frame, up to where it tells about the return address.
 */
struct outlook {
    enum {
        SEES_NOTHING,
        SEES_SAVING,
        SEES_RETURN,
    } sees;
    int64_t growth; /* of the frame */
};

static struct outlook look_ahead(struct machine_code code, uint64_t address)
{
    struct outlook outlook = {0};
    for (;; address += INSTRUCTION_SIZE) {
        struct instruction instruction = decoded_at(code, address);
        enum effect effect = instruction.effect;
        if (effect == EFFECT_ADD_TO_SP || effect == EFFECT_STORE || effect == EFFECT_LOAD)
            outlook.growth -= instruction.amount;
        if (instruction.flow == FLOW_RETURN)
            outlook.sees = SEES_RETURN;
        else if (moves_link(&instruction, EFFECT_STORE) && instruction.operand == FIELD_FP)
            return (struct outlook){SEES_SAVING, outlook.growth - instruction.place};
        if (instruction_breaks_off(&instruction) || instruction.flow == FLOW_CALL ||
            moves_link(&instruction, EFFECT_LOAD))
            return outlook;
    }
}

/* The frame pointer and the return address are saved at the top of the frame: after it has been made if it is
 * small, else before. They are loaded again likewise. */
struct frame_extent generated_java_extent(struct machine_code code, uint64_t address, uint32_t size)
{
    struct outlook outlook = look_ahead(code, address);
    struct instruction next = decoded_at(code, address);
    if (outlook.sees)
        return (struct frame_extent){
            (uint32_t)((outlook.sees == SEES_SAVING ? 2 * WORD_SIZE : 0) - outlook.growth),
            .is_in_link = true};
    bool is_bare = (next.effect == EFFECT_ADD_TO_SP && next.amount == 2L * WORD_SIZE - size) ||
                   (moves_link(&next, EFFECT_LOAD) && next.amount == 2L * WORD_SIZE);
    return (struct frame_extent){is_bare ? 2 * WORD_SIZE : size, .has_kept_fp = true};
}

uint64_t generated_script_next_jump(struct machine_code code, uint64_t first_exit, uint64_t end)
{
    for (uint64_t at = code.address; at - code.address < code.bytes.size; at += INSTRUCTION_SIZE) {
        struct instruction jump = decoded_at(code, at);
        bool is_to_exit = jump.target >= first_exit && jump.target < end;
        if (jump.flow == FLOW_JUMP && jump.target &&
            (is_to_exit || (!jump.is_conditional && jump.target < at)))
            return jump.target;
    }
    return 0;
}

/* The exits are calls, side by side. A call that is still wanted is followed by none. */
bool generated_script_is_abandoned(struct machine_code code, uint64_t address)
{
    return decoded_at(code, address).flow == FLOW_CALL &&
           decoded_at(code, address - INSTRUCTION_SIZE).flow == FLOW_CALL;
}

/* Once a function has left its frame, it drops its arguments, so the stack pointer says little. */
struct frame_extent generated_script_extent(struct machine_code code, uint64_t address, bool has_start)
{
    for (uint64_t at = code.address; has_start && at < code.address + code.bytes.size; at += INSTRUCTION_SIZE)
        if (decoded_at(code, at).effect == EFFECT_FP_FROM_SP) {
            if (address <= at)
                return (struct frame_extent){address == at ? 2 * WORD_SIZE : 0, .is_in_link = true};
            break;
        }
    return (struct frame_extent){.is_in_link = look_ahead(code, address).sees == SEES_RETURN};
}

/* The code keeps the stack of its process in a register of its own, and stores that in the process for C
 * functions that may move the stack. */
struct erlang_effect generated_erlang_effect(struct machine_code code, const struct instruction *instruction)
{
    enum {
        PROCESS = 21
    };
    uint32_t word = word_in(code, code.address);
    struct access access = access_of(word);
    struct erlang_effect effect = {.loaded = REGISTER_COUNT};
    int64_t amount;
    if (adds_constant(word, &amount) && destination_of(word) == ERLANG_REGISTER_SP &&
        source_of(word) == ERLANG_REGISTER_SP)
        effect.amount = amount;
    if (copied_register(word) != FIELD_NONE)
        effect.loaded = instruction->operand;
    if (access.base == ERLANG_REGISTER_SP)
        effect.amount = access.advance;
    for (int64_t i = 0; access.base != FIELD_NONE && i < 2; i++) {
        int64_t place = access.offset + i * WORD_SIZE;
        if (access.moved[i] == ERLANG_REGISTER_SP && access.base == PROCESS) {
            effect.back = (struct erlang_exit){access.is_load, PROCESS, (uint8_t)place};
            effect.leaves = !access.is_load;
        } else if (access.moved[i] == FIELD_LINK &&
                   (access.base == ERLANG_REGISTER_SP || access.base == FIELD_SP)) {
            effect.link = !access.is_load           ? LINK_SAVED
                          : access.base == FIELD_SP ? LINK_FROM_THREAD
                                                    : LINK_FROM_PROCESS;
            effect.place = place;
        }
    }
    return effect;
}
