#include "arch/patterns.h"

#include "arch/x86_64/decoder.h"
#include "base/alloc.h"

#define MATCHES(code, address, text) matches(code, address, text, sizeof(text) - 1)

#define SYSCALL "\x0f\x05"
#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define SIGRETURN_NUMBER "\x0f\x00\x00\x00"

enum {
    OP_TWO_BYTES = 0x0f,
    OP_SHORT_IF = 0x70, /* the low four bits are the condition */
    OP_NEAR_IF = 0x80,  /* after OP_TWO_BYTES */
    CONDITION_MASK = 0x0f,
    OP_MOV_TO_EAX = 0xb8,
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
    OP_SHORT_JUMP = 0xeb,
    OP_INDIRECT = 0xff, /* the next byte says whether it is a call, a jump or a push */
    INDIRECT_CALL = 2,
    CALL_THROUGH_RIP = 0x15,
    JUMP_THROUGH_RIP = 0x25,
    SHORT_SIZE = 2,
    NEAR_SIZE = 5,
    THROUGH_SLOT_SIZE = 6,
    PLT_ENTRY_SIZE = 16,
};

static struct bytes bytes_at(struct machine_code code, uint64_t address, size_t size)
{
    struct bytes bytes = bytes_slice(code.bytes, address - code.address, size);
    return bytes.size == size ? bytes : (struct bytes){0};
}

static bool matches(struct machine_code code, uint64_t address, const char *text, size_t size)
{
    struct bytes bytes = bytes_at(code, address, size);
    return bytes.size && memcmp(bytes.data, text, size) == 0;
}

struct branch code_branch_at(struct machine_code code, uint64_t address)
{
    struct reader reader = reader_of(code.bytes, address - code.address);
    uint8_t opcode = read_u8(&reader);
    bool is_short = opcode == OP_SHORT_JUMP || (opcode & ~CONDITION_MASK) == OP_SHORT_IF;
    uint8_t second = opcode == OP_INDIRECT || opcode == OP_TWO_BYTES ? read_u8(&reader) : 0;
    bool has_slot = opcode == OP_INDIRECT && (second == CALL_THROUGH_RIP || second == JUMP_THROUGH_RIP);
    bool is_near = opcode == OP_CALL || opcode == OP_JUMP ||
                   (opcode == OP_TWO_BYTES && (second & ~CONDITION_MASK) == OP_NEAR_IF);
    if (!is_short && !has_slot && !is_near)
        return (struct branch){0};
    uint64_t distance = read_signed(&reader, is_short ? sizeof(int8_t) : sizeof(int32_t));
    uint64_t next = code.address + code.bytes.size - reader.left;
    return (struct branch){reader.failed ? BRANCH_NONE
                           : has_slot    ? BRANCH_THROUGH_SLOT
                                         : BRANCH_DIRECT,
                           next + distance, next};
}

/* A direct call that leads out of the code is the less likely reading. */
struct branch code_call_before(struct machine_code code, uint64_t address)
{
    struct bytes call = bytes_at(code, address - NEAR_SIZE, NEAR_SIZE);
    struct branch direct =
        call.size && call.data[0] == OP_CALL ? code_branch_at(code, address - NEAR_SIZE) : (struct branch){0};
    if (direct.kind && bytes_at(code, direct.target, 1).size)
        return direct;
    for (size_t size = SHORT_SIZE; size <= MAX_CALL_SIZE; size++) {
        call = bytes_at(code, address - size, size);
        if (call.size && call.data[0] == OP_INDIRECT && (call.data[1] >> 3 & 7) == INDIRECT_CALL &&
            1 + decoder_operand_size((uint8_t[]){call.data[1], size > SHORT_SIZE ? call.data[2] : 0}) == size)
            return call.data[1] == CALL_THROUGH_RIP
                       ? code_branch_at(code, address - size)
                       : (struct branch){.kind = BRANCH_COMPUTED, .next = address};
    }
    return direct;
}

struct branch code_jump_before(struct machine_code code, uint64_t address)
{
    static const uint8_t sizes[] = {NEAR_SIZE, THROUGH_SLOT_SIZE, SHORT_SIZE};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        struct branch jump = code_branch_at(code, address - sizes[i]);
        if (jump.kind && jump.next == address)
            return jump;
    }
    return (struct branch){0};
}

uint64_t code_stub_slot(struct machine_code code, uint64_t address)
{
    address += MATCHES(code, address, END_BRANCH) ? strlen(END_BRANCH) : 0;
    address += MATCHES(code, address, "\xf2"); /* bnd */
    return MATCHES(code, address, "\xff\x25") ? code_branch_at(code, address).target : 0;
}

bool code_returns_from_signal(struct machine_code code, uint64_t address, bool is_return)
{
    static const struct {
        const char *text;
        size_t size;
    } forms[] = {
        {"\x48\xc7\xc0" SIGRETURN_NUMBER SYSCALL, 9}, /* mov $15,%rax */
        {"\xb8" SIGRETURN_NUMBER SYSCALL, 7},         /* mov $15,%eax */
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        const char *text = forms[i].text;
        size_t size = forms[i].size;
        if (matches(code, address, text, size) ||
            (!is_return && (matches(code, address - size + strlen(SYSCALL), text, size) ||
                            matches(code, address - size, text, size))))
            return true;
    }
    return false;
}

bool code_is_after_clone(struct machine_code code, uint64_t address)
{
    enum {
        MOST_BYTES = 7 /* the test, and one conditional jump */
    };
    for (uint64_t call = address - strlen(SYSCALL); address - call <= MOST_BYTES; call--)
        if (MATCHES(code, call, SYSCALL "\x48\x85\xc0") || MATCHES(code, call, SYSCALL "\x85\xc0"))
            return true;
    return false;
}

/* ld has short entries where nothing is bound lazily, and then aligns them to their size. */
struct plt_layout code_plt_layout(struct machine_code section, const GElf_Shdr *header)
{
    (void)section;
    bool is_short = header->sh_addralign == PLT_ENTRY_SIZE / 2 && header->sh_entsize != PLT_ENTRY_SIZE;
    return (struct plt_layout){0, is_short ? PLT_ENTRY_SIZE / 2 : PLT_ENTRY_SIZE};
}

/* An entry pushes a number only when it is first called. The first entry, to which it then jumps, pushes
 * one more; mold's pushes both. */
int32_t code_plt_frame_size(struct machine_code section, uint64_t address)
{
    enum {
        PUSH_R11_SIZE = 2,
        PUSH_NUMBER_SIZE = 5,
    };
    uint64_t at = address - (address - section.address) % PLT_ENTRY_SIZE;
    int32_t words = at == section.address && MATCHES(section, at, "\xff\x35") ? 2 : 1;
    while (at < address) {
        size_t pushed = MATCHES(section, at, "\xff\x35")   ? THROUGH_SLOT_SIZE
                        : MATCHES(section, at, "\x68")     ? PUSH_NUMBER_SIZE
                        : MATCHES(section, at, "\x41\x53") ? PUSH_R11_SIZE
                                                           : 0;
        words += pushed > 0;
        if (pushed)
            at += pushed;
        else if (MATCHES(section, at, END_BRANCH))
            at += strlen(END_BRANCH);
        else if (MATCHES(section, at, "\xff\x25"))
            at += THROUGH_SLOT_SIZE;
        else
            break;
    }
    return words * WORD_SIZE;
}

/* It clears the frame pointer, or hands its stack pointer on. */
bool code_begins_process(struct machine_code code, uint64_t entry)
{
    for (uint64_t at = entry; at < entry + WORD_SIZE - 1; at++)
        if (MATCHES(code, at, "\x31\xed") || MATCHES(code, at, "\x48\x89\xe7"))
            return true;
    return false;
}

bool code_is_in_epilogue(struct machine_code code)
{
    enum {
        UPPER_REGISTERS = 0x41,
        POP = 0x58,
        REGISTER_BITS = 7,
        RETURN = 0xc3,
    };
    struct reader reader = reader_of(code.bytes, 0);
    uint8_t opcode = read_u8(&reader);
    while (opcode == UPPER_REGISTERS || (opcode & ~REGISTER_BITS) == POP)
        opcode = read_u8(&reader);
    return opcode == RETURN;
}

bool code_is_system_call(const struct memory *memory, uint64_t address)
{
    char bytes[sizeof SYSCALL - 1];
    return memory_read(memory, address, bytes, sizeof bytes) && memcmp(bytes, SYSCALL, sizeof bytes) == 0;
}

long code_call_number_before(struct machine_code code, uint64_t address)
{
    struct reader reader = reader_of(bytes_at(code, address - NEAR_SIZE, NEAR_SIZE), 0);
    return read_u8(&reader) == OP_MOV_TO_EAX ? (long)read_u32(&reader) : -1;
}

bool code_takes_uprobe(const struct memory *memory, uint64_t address)
{
    /* Segment and lock prefixes, hlt, and AVX, whose opcodes older kernels take for those of branches. */
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, 0xf0, 0xf4, 0x62, 0xc4, 0xc5};
    uint8_t first;
    return memory_read(memory, address, &first, sizeof first) && !memchr(refused, first, sizeof refused);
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
