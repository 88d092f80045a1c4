#include "symbols/x86_branches.h"

#include "base/reader.h"

enum {
    OP_TWO_BYTES = 0x0f,
    OP_SHORT_IF = 0x70, /* the low four bits are the condition */
    OP_NEAR_IF = 0x80,  /* after OP_TWO_BYTES */
    CONDITION_MASK = 0x0f,
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
    OP_SHORT_JUMP = 0xeb,
    OP_INDIRECT = 0xff,
    CALL_THROUGH_RIP = 0x15,
    JUMP_THROUGH_RIP = 0x25,
};

enum branch_kind branch_at(struct bytes code, uint64_t address, size_t offset, uint64_t *target)
{
    struct reader reader = reader_of(code, offset);
    enum branch_kind kind = BRANCH_DIRECT;
    size_t distance_size = sizeof(int32_t);
    uint8_t opcode = read_u8(&reader);
    if (opcode == OP_SHORT_JUMP || (opcode & ~CONDITION_MASK) == OP_SHORT_IF) {
        distance_size = sizeof(int8_t);
    } else if (opcode == OP_INDIRECT) {
        uint8_t operand = read_u8(&reader);
        if (operand != CALL_THROUGH_RIP && operand != JUMP_THROUGH_RIP)
            return BRANCH_NONE;
        kind = BRANCH_THROUGH_SLOT;
    } else if (opcode == OP_TWO_BYTES) {
        if ((read_u8(&reader) & ~CONDITION_MASK) != OP_NEAR_IF)
            return BRANCH_NONE;
    } else if (opcode != OP_CALL && opcode != OP_JUMP) {
        return BRANCH_NONE;
    }
    uint64_t distance = read_signed(&reader, distance_size);
    *target = address + (code.size - reader.left) + distance;
    return reader.failed ? BRANCH_NONE : kind;
}

enum slot_kind slot_kind_of(const GElf_Rela *relocation)
{
    switch (GELF_R_TYPE(relocation->r_info)) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
        return SLOT_OF_SYMBOL;
    case R_X86_64_IRELATIVE:
        return SLOT_OF_RESOLVER;
    case R_X86_64_RELATIVE:
        return SLOT_OF_ADDRESS;
    default:
        return SLOT_OTHER;
    }
}
