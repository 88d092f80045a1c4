#include "query/disassembly.h"

#include <capstone.h>
#include <inttypes.h>

/* Where a call or a jump leads, or the slot that it or a load reads; 0 if that is not fixed. */
static uint64_t target_of(csh handle, const cs_insn *decoded)
{
    const cs_x86 *details = &decoded->detail->x86;
    bool branches =
        cs_insn_group(handle, decoded, CS_GRP_CALL) || cs_insn_group(handle, decoded, CS_GRP_JUMP);
    for (unsigned i = 0; i < details->op_count; i++) {
        const cs_x86_op *operand = &details->operands[i];
        if (operand->type == X86_OP_IMM && branches)
            return (uint64_t)operand->imm;
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            return decoded->address + decoded->size + (uint64_t)operand->mem.disp;
    }
    return 0;
}

static int compare_targets(const void *a, const void *b)
{
    return COMPARE(((const struct code_target *)a)->address, ((const struct code_target *)b)->address);
}

static char *describe(csh handle, const cs_insn *decoded, const struct code *code)
{
    AUTO_FREE char *plain =
        xasprintf("%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
    struct code_target key = {.address = target_of(handle, decoded)};
    const struct code_target *named =
        key.address && code->targets.count
            ? bsearch(&key, code->targets.items, code->targets.count, sizeof key, compare_targets)
            : NULL;
    if (named)
        return xasprintf("%s <%s>", plain, named->name);
    if (key.address && key.address == code->address)
        return xasprintf("%s <%s>", plain, code->function);
    return xstrdup(plain);
}

void disassemble(const struct code *code, instruction_list *instructions)
{
    csh handle;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(handle);
    const uint8_t *bytes = code->bytes.items;
    size_t left = code->bytes.count;
    for (uint64_t address = code->address; left;) {
        if (cs_disasm_iter(handle, &bytes, &left, &address, decoded)) {
            VEC_PUSH(instructions, (struct listed_instruction){decoded->address, decoded->size,
                                                               describe(handle, decoded, code)});
        } else {
            VEC_PUSH(instructions,
                     (struct listed_instruction){address++, 1, xasprintf(".byte 0x%02x", *bytes++)});
            left--;
        }
    }
    cs_free(decoded, 1);
    cs_close(&handle);
}
