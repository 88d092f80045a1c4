#include "arch/patterns.h"

#include <sys/syscall.h>

#include "arch/arm64/words.h"

#define LANDING_PAD 0xd503245f     /* bti c */
#define PLT_HEADER_PUSH 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */

enum {
    PLT_HEADER_SIZE = 32,
    PLT_ENTRY_SIZE = 16,
    GUARDED_PLT_ENTRY_SIZE = 24,
};

static struct branch branch_of(struct machine_code code, uint64_t address, enum flow flow)
{
    struct instruction instruction = decoded_at(code, address);
    if (instruction.flow != flow)
        return (struct branch){0};
    uint64_t slot = instruction.target ? 0 : slot_at(code, address);
    return (struct branch){instruction.target ? BRANCH_DIRECT
                           : slot             ? BRANCH_THROUGH_SLOT
                                              : BRANCH_COMPUTED,
                           instruction.target ?: slot, instruction.next};
}

struct branch code_branch_at(struct machine_code code, uint64_t address)
{
    struct branch branch = branch_of(code, address, FLOW_JUMP);
    branch = branch.kind ? branch : branch_of(code, address, FLOW_CALL);
    return branch.kind == BRANCH_COMPUTED ? (struct branch){0} : branch;
}

struct branch code_call_before(struct machine_code code, uint64_t address)
{
    return branch_of(code, address - INSTRUCTION_SIZE, FLOW_CALL);
}

struct branch code_jump_before(struct machine_code code, uint64_t address)
{
    return code_branch_at(code, address - INSTRUCTION_SIZE);
}

/* An entry makes its way with the two registers that are kept for the linker. */
uint64_t code_stub_slot(struct machine_code code, uint64_t address)
{
    enum {
        LINKERS_REGISTER = 16
    };
    for (uint64_t at = address; at < address + GUARDED_PLT_ENTRY_SIZE; at += INSTRUCTION_SIZE) {
        struct instruction instruction = decoded_at(code, at);
        if (instruction.flow != FLOW_ONWARD)
            return instruction.flow == FLOW_JUMP ? slot_at(code, at) : 0;
        if (instruction.operand != REGISTER_COUNT && (instruction.operand & ~1U) != LINKERS_REGISTER)
            break;
    }
    return 0;
}

static uint64_t header_push(struct machine_code section)
{
    uint64_t at = section.address + (word_in(section, section.address) == LANDING_PAD ? INSTRUCTION_SIZE : 0);
    return word_in(section, at) == PLT_HEADER_PUSH ? at : 0;
}

/* Entries are longer where they have a landing pad or check a signature, and then end in a `nop` or later. */
struct plt_layout code_plt_layout(struct machine_code section, const GElf_Shdr *header)
{
    (void)header;
    uint32_t start = header_push(section) ? PLT_HEADER_SIZE : 0;
    bool is_plain =
        decoded_at(section, section.address + start + PLT_ENTRY_SIZE - INSTRUCTION_SIZE).flow == FLOW_JUMP;
    return (struct plt_layout){start, is_plain ? PLT_ENTRY_SIZE : GUARDED_PLT_ENTRY_SIZE};
}

int32_t code_plt_frame_size(struct machine_code section, uint64_t address)
{
    uint64_t push = header_push(section);
    return push && address > push && address < section.address + PLT_HEADER_SIZE ? 2 * WORD_SIZE : 0;
}

static bool calls_kernel(struct machine_code code, uint64_t address)
{
    return word_in(code, address) == (uint32_t)SUPERVISOR_CALL;
}

long code_call_number_before(struct machine_code code, uint64_t address)
{
    struct instruction instruction = decoded_at(code, address - INSTRUCTION_SIZE);
    return instruction.effect == EFFECT_SET_CALL_NUMBER ? instruction.amount : -1;
}

bool code_returns_from_signal(struct machine_code code, uint64_t address, bool is_return)
{
    for (uint64_t back = 0; back <= (is_return ? 0 : 2 * INSTRUCTION_SIZE); back += INSTRUCTION_SIZE) {
        uint64_t call = address - back + INSTRUCTION_SIZE;
        if (calls_kernel(code, call) && code_call_number_before(code, call) == SYS_rt_sigreturn)
            return true;
    }
    return false;
}

bool code_is_after_clone(struct machine_code code, uint64_t address)
{
    for (uint64_t back = INSTRUCTION_SIZE; back <= 2UL * INSTRUCTION_SIZE; back += INSTRUCTION_SIZE)
        if (calls_kernel(code, address - back)) {
            long number = code_call_number_before(code, address - back);
            return number == SYS_clone || number == SYS_clone3;
        }
    return false;
}

/* It clears the frame pointer. */
bool code_begins_process(struct machine_code code, uint64_t entry)
{
    for (uint64_t at = entry; at < entry + 2UL * INSTRUCTION_SIZE; at += INSTRUCTION_SIZE)
        if (loaded_constant(word_in(code, at)) == 0 && destination_of(word_in(code, at)) == FIELD_FP)
            return true;
    return false;
}

bool code_is_in_epilogue(struct machine_code code)
{
    for (uint64_t at = code.address;; at += INSTRUCTION_SIZE) {
        struct instruction instruction = decoded_at(code, at);
        bool is_hint = instruction.flow == FLOW_ONWARD && instruction.operand == REGISTER_COUNT;
        if (!is_hint && instruction.effect != EFFECT_LOAD && instruction.effect != EFFECT_ADD_TO_SP)
            return instruction.flow == FLOW_RETURN;
    }
}

bool code_is_system_call(const struct memory *memory, uint64_t address)
{
    int32_t word;
    return memory_read(memory, address, &word, sizeof word) && word == SUPERVISOR_CALL;
}

/* The kernel refuses what it can neither step nor imitate: exceptions, and the loads that begin an atomic
 * sequence. */
bool code_takes_uprobe(const struct memory *memory, uint64_t address)
{
    uint32_t word;
    return memory_read(memory, address, &word, sizeof word) && word >> 24 != 0xd4 &&
           bits(word, 23, 7) != 0x10;
}

enum slot_kind slot_kind_of(const GElf_Rela *relocation)
{
    switch (GELF_R_TYPE(relocation->r_info)) {
    case R_AARCH64_JUMP_SLOT:
    case R_AARCH64_GLOB_DAT:
        return SLOT_OF_SYMBOL;
    case R_AARCH64_IRELATIVE:
        return SLOT_OF_RESOLVER;
    case R_AARCH64_RELATIVE:
        return SLOT_OF_ADDRESS;
    default:
        return SLOT_OTHER;
    }
}
