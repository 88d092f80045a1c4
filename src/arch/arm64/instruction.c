/* The few instructions that matter to a profiler are told by their bits. capstone only writes them out. */
#include "arch/arm64/words.h"
#include "arch/decoder.h"

enum {
    LOOK_BEHIND_BYTES = 16 * INSTRUCTION_SIZE
};

uint32_t word_in(struct machine_code code, uint64_t address)
{
    struct reader reader = reader_of(code.bytes, address - code.address);
    return address % INSTRUCTION_SIZE ? 0 : read_u32(&reader);
}

static struct access indexed(struct access access, int64_t distance, bool is_before, bool is_after)
{
    access.offset = is_after ? 0 : distance;
    access.advance = is_before || is_after ? distance : 0;
    return access;
}

struct access access_of(uint32_t word)
{
    unsigned size = bits(word, 30, 2), operation = bits(word, 22, 2);
    bool is_vector = bits(word, 26, 1);
    struct access access = {source_of(word), operation & 1, {FIELD_NONE, FIELD_NONE}, 0, 0};
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        if (!is_vector && size == 2) {
            access.moved[0] = destination_of(word);
            access.moved[1] = bits(word, 10, 5);
        }
        int64_t scale = is_vector ? 4 << size : size == 2 ? 8 : 4;
        return indexed(access, signed_bits(word, 15, 7) * scale, bits(word, 23, 2) == 3,
                       bits(word, 23, 2) == 1);
    }
    access.is_load |= !is_vector && operation;
    if (!is_vector && size == 3 && operation < 2)
        access.moved[0] = destination_of(word);
    if ((word & 0x3b000000) == 0x39000000)
        return indexed(access, bits(word, 10, 12) << (is_vector && operation >= 2 ? 4 : size), false, false);
    if ((word & 0x3b200000) == 0x38000000)
        return indexed(access, signed_bits(word, 12, 9), bits(word, 10, 2) == 3, bits(word, 10, 2) == 1);
    return (struct access){.base = FIELD_NONE};
}

static bool is_branch_or_system(uint32_t word)
{
    return (word & 0x1c000000) == 0x14000000;
}

static struct instruction as_branch(uint32_t word, uint64_t address)
{
    static const enum flow by_register[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_UNKNOWN};
    struct instruction branch = {.flow = FLOW_JUMP, .is_conditional = true, .operand = REGISTER_COUNT};
    int64_t distance = signed_bits(word, 5, 19);
    if ((word & 0x7c000000) == 0x14000000) {
        branch.flow = bits(word, 31, 1) ? FLOW_CALL : FLOW_JUMP;
        branch.is_conditional = false;
        distance = signed_bits(word, 0, 26);
    } else if ((word & 0x7e000000) == 0x36000000) { /* on one bit */
        distance = signed_bits(word, 5, 14);
    } else if ((word & 0xfe000000) == 0xd6000000) {
        return (struct instruction){.flow = bits(word, 23, 1) ? FLOW_UNKNOWN : by_register[bits(word, 21, 2)],
                                    .operand = source_of(word)};
    } else if ((word & 0xff000000) != 0x54000000 && (word & 0x7e000000) != 0x34000000) {
        return (struct instruction){.flow = word == (uint32_t)SUPERVISOR_CALL ? FLOW_SYSTEM_CALL
                                            : word >> 24 == 0xd4              ? FLOW_TRAP
                                                                              : FLOW_ONWARD,
                                    .operand = REGISTER_COUNT};
    }
    branch.target = address + (uint64_t)(distance * INSTRUCTION_SIZE);
    return branch;
}

static enum effect effect_of(uint32_t word, int64_t *amount)
{
    unsigned to = destination_of(word), from = source_of(word);
    bool is_extended_sum = (word & 0xbfe00000) == 0x8b200000;
    if (adds_constant(word, amount) && to == FIELD_SP)
        return from == FIELD_SP ? EFFECT_ADD_TO_SP : from == FIELD_FP ? EFFECT_SP_FROM_FP : EFFECT_LOSE_SP;
    if (adds_constant(word, amount))
        return to == FIELD_FP && from == FIELD_SP ? EFFECT_FP_FROM_SP : EFFECT_NONE;
    if (to == FIELD_SP && (is_extended_sum || (word & 0xff800000) == 0x92000000)) /* or an `and` */
        return EFFECT_LOSE_SP;
    *amount = loaded_constant(word);
    if (*amount >= 0 && to == FIELD_CALL_NUMBER)
        return EFFECT_SET_CALL_NUMBER;
    return is_extended_sum || (word & 0xff200000) == 0x8b000000 ? EFFECT_SUM : EFFECT_NONE;
}

struct instruction instruction_of(uint32_t word, uint64_t address)
{
    struct instruction instruction = {.flow = word >> 16 ? FLOW_ONWARD : FLOW_TRAP,
                                      .operand = destination_of(word)};
    struct access access = access_of(word);
    if (is_branch_or_system(word))
        instruction = as_branch(word, address);
    else if (access.base == FIELD_SP)
        instruction = (struct instruction){.flow = FLOW_ONWARD,
                                           .effect = access.is_load ? EFFECT_LOAD : EFFECT_STORE,
                                           .amount = access.advance,
                                           .operand = access.moved[0],
                                           .second = access.moved[1],
                                           .place = access.offset - access.advance};
    else
        instruction.effect = effect_of(word, &instruction.amount);
    instruction.next = address + INSTRUCTION_SIZE;
    return instruction;
}

/* In doubt it says yes. */
static bool writes(uint32_t word, unsigned number)
{
    struct access access = access_of(word);
    if (access.base != FIELD_NONE)
        return (access.advance && access.base == number) ||
               (access.is_load && !bits(word, 26, 1) &&
                (destination_of(word) == number || (!bits(word, 28, 1) && bits(word, 10, 5) == number)));
    bool reads_system_register = (word & 0xfff00000) == 0xd5300000;
    return destination_of(word) == number && (!is_branch_or_system(word) || reads_system_register);
}

uint64_t find_writer(struct machine_code code, uint64_t address, unsigned number)
{
    for (uint64_t at = address - INSTRUCTION_SIZE; address - at <= LOOK_BEHIND_BYTES;
         at -= INSTRUCTION_SIZE) {
        uint32_t word = word_in(code, at);
        struct instruction instruction = instruction_of(word, at);
        if (instruction_breaks_off(&instruction) || instruction.flow == FLOW_CALL)
            break;
        if (writes(word, number))
            return at;
    }
    return 0;
}

/* `adr`, or with `of_page` `adrp`. */
static uint64_t computed_address(uint32_t word, uint64_t address, bool of_page)
{
    uint64_t distance = (uint64_t)(signed_bits(word, 5, 19) * 4 + bits(word, 29, 2));
    if ((word & 0x1f000000) != 0x10000000 || bits(word, 31, 1) != of_page)
        return 0;
    return of_page ? ((address >> 12) + distance) << 12 : address + distance;
}

static uint64_t page_in(struct machine_code code, uint64_t address, unsigned number)
{
    uint64_t at = find_writer(code, address, number);
    return computed_address(word_in(code, at), at, true);
}

static uint64_t address_made_at(struct machine_code code, uint64_t address)
{
    uint32_t word = word_in(code, address);
    int64_t amount;
    uint64_t page = adds_constant(word, &amount) ? page_in(code, address, source_of(word)) : 0;
    return page ? page + (uint64_t)amount : computed_address(word, address, false);
}

uint64_t fixed_address_in(struct machine_code code, uint64_t address, unsigned number)
{
    return page_in(code, address, number) ?: address_made_at(code, find_writer(code, address, number));
}

static uint64_t address_accessed_at(struct machine_code code, uint64_t address)
{
    uint32_t word = word_in(code, address);
    struct access access = access_of(word);
    if ((word & 0x3b000000) == 0x18000000) /* a constant among the code */
        return address + (uint64_t)(signed_bits(word, 5, 19) * INSTRUCTION_SIZE);
    uint64_t base = access.base < FIELD_SP ? fixed_address_in(code, address, access.base) : 0;
    return base ? base + (uint64_t)access.offset : 0;
}

uint64_t slot_at(struct machine_code code, uint64_t address)
{
    struct instruction instruction = decoded_at(code, address);
    if (instruction.flow == FLOW_ONWARD)
        return address_accessed_at(code, address) ?: address_made_at(code, address);
    bool is_indirect =
        (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL) && !instruction.target;
    return is_indirect ? address_accessed_at(code, find_writer(code, address, instruction.operand)) : 0;
}

static struct instruction decode(struct decoder *decoder, struct machine_code code, uint64_t address)
{
    struct bytes given = bytes_slice(code.bytes, address - code.address, INSTRUCTION_SIZE);
    decoder->decoded->address = address;
    decoder->decoded->size = (uint16_t)given.size;
    if (given.size)
        memcpy(decoder->decoded->bytes, given.data, given.size);
    if (given.size < INSTRUCTION_SIZE || address % INSTRUCTION_SIZE)
        return (struct instruction){.operand = REGISTER_COUNT};
    struct instruction instruction = decoded_at(code, address);
    instruction.slot = slot_at(code, address);
    return instruction;
}

static char *write_text(struct decoder *decoder)
{
    const cs_insn latest = *decoder->decoded;
    return decoder_disassemble(decoder, latest.bytes, latest.size, latest.address)
               ? decoder_known_text(decoder)
               : decoder_unknown_text(&latest, "(unknown)");
}

const struct decoder_kind arm64_decoder = {CS_ARCH_ARM64, CS_MODE_ARM, decode, write_text};
