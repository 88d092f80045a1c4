/* The instruction decoder, held to objdump over all of libc. */
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/patterns.h"
#include "base/alloc.h"
#include "base/text.h"
#include "elf/elf_file.h"

#define ARM64_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"

static enum flow flow_of(const char *text)
{
    static const struct {
        const char *pattern;
        enum flow flow;
    } flows[] = {
        {"call *", FLOW_CALL},        {"addr32 call *", FLOW_CALL}, {"j*", FLOW_JUMP},
        {"notrack jmp *", FLOW_JUMP}, {"bnd jmp *", FLOW_JUMP},     {"loop*", FLOW_JUMP},
        {"ret*", FLOW_RETURN},        {"repz ret*", FLOW_RETURN},   {"syscall*", FLOW_SYSTEM_CALL},
        {"hlt*", FLOW_TRAP},          {"ud2*", FLOW_TRAP},          {"int3*", FLOW_TRAP},
        {"xbegin *", FLOW_UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
        if (text_matches(flows[i].pattern, text))
            return flows[i].flow;
    return FLOW_ONWARD;
}

/* objdump writes the wait instruction and the one behind it as one. */
static struct instruction decode_as_listed(struct decoder *decoder, struct machine_code code,
                                           uint64_t address, size_t size)
{
    struct instruction instruction = instruction_in(decoder, code, address);
    return size > 1 && code.bytes.data[address - code.address] == 0x9b
               ? instruction_in(decoder, code, instruction.next)
               : instruction;
}

static void every_instruction_of_libc_has_its_size_flow_and_target(void **state)
{
    (void)state;
    elf_version(EV_CURRENT);
    Dl_info libc;
    assert_true(dladdr((void *)gnu_get_libc_version, &libc));
    struct elf_file *file = elf_file_open(open(libc.dli_fname, O_RDONLY | O_CLOEXEC), "");
    struct section section = elf_file_section(file, ".text");
    const struct machine_code code = {section.header.sh_addr, section.bytes};
    AUTO_FREE char *command = xasprintf("objdump -dz -j .text --insn-width=15 %s", libc.dli_fname),
                   *line = NULL;
    FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c) */
    struct decoder *decoder = decoder_create();
    size_t covered = 0;
    for (size_t room = 0; getline(&line, &room, listing) > 0;) {
        char *bytes = strchr(line, '\t'), *text = bytes ? strchr(bytes + 1, '\t') : NULL;
        if (!text++)
            continue;
        uint64_t address = strtoull(line, NULL, 16);
        size_t size = 0;
        for (const char *digit = bytes + 1; digit + 1 < text && *digit != ' '; digit += strlen("00 "))
            size++;
        struct instruction found = decode_as_listed(decoder, code, address, size);
        enum flow flow = flow_of(text);
        bool is_direct = (flow == FLOW_CALL || flow == FLOW_JUMP) && text[strcspn(text, "*<")] != '*';
        uint64_t target =
            is_direct ? strtoull((char *)memrchr(text, ' ', strcspn(text, "<") - 1) + 1, NULL, 16) : 0;
        if (found.next != address + size || found.flow != flow || found.target != target)
            fail_msg("misread: %s", line);
        AUTO_FREE char *shown = instruction_text(decoder);
        if (strchr(shown, '[') && strncmp(shown, text, strcspn(shown, " ")) != 0)
            fail_msg("%s is shown for %s", shown, line);
        if (flow == FLOW_CALL)
            assert_int_not_equal(code_call_before(code, found.next).kind, BRANCH_NONE);
        covered += size;
    }
    assert_int_equal(pclose(listing), 0);
    assert_int_equal(covered, code.bytes.size);
    decoder_destroy(decoder);
    elf_file_close(file);
}

static bool is_like(const char *pattern, const char *mnemonic)
{
    return fnmatch(pattern, mnemonic, FNM_EXTMATCH) == 0;
}

static enum flow flow_on_arm64(const char *mnemonic)
{
    return is_like("bl?(r*)", mnemonic)                       ? FLOW_CALL
           : is_like("@(b|b.*|br|bra*|[ct]b?(n)z)", mnemonic) ? FLOW_JUMP
           : text_matches("ret*", mnemonic)                   ? FLOW_RETURN
           : text_matches("svc", mnemonic)                    ? FLOW_SYSTEM_CALL
           : is_like("@(brk|udf)", mnemonic)                  ? FLOW_TRAP
                                                              : FLOW_ONWARD;
}

/* What the listed instruction adds to the stack pointer, if that is a constant. */
static int64_t change_of_sp(const char *mnemonic, const char *operands)
{
    const char *after = strstr(operands, "[sp], #"), *before = strstr(operands, "[sp, #");
    if (after || (before && strstr(before, "]!")))
        return strtoll(strchr(after ?: before, '#') + 1, NULL, 0);
    if (!text_begins_with(operands, "sp, sp, #") || !is_like("@(add|sub)", mnemonic))
        return 0;
    return strtoll(strchr(operands, '#') + 1, NULL, 0) * (strstr(operands, "lsl") ? 4096 : 1) *
           (*mnemonic == 's' ? -1 : 1);
}

/* Every build reads that code, for the sake of recordings. */
static void every_instruction_of_arm64s_libc_has_its_flow_target_and_stack_pointer(void **state)
{
    (void)state;
    if (access(ARM64_LIBC, R_OK) != 0)
        skip();
    AUTO_FREE char *line = NULL;
    FILE *listing =
        popen("aarch64-linux-gnu-objdump -dz -j .text " ARM64_LIBC, "r"); /* NOLINT(cert-env33-c) */
    struct decoder *decoder = decoder_create_for(EM_AARCH64);
    size_t count = 0, named = 0;
    for (size_t room = 0; getline(&line, &room, listing) > 0;) {
        char *rest, mnemonic[16], operands[128] = "";
        uint64_t address = strtoull(line, &rest, 16);
        uint32_t word = (uint32_t)strtoul(rest + 1, &rest, 16);
        if (!strstr(line, ":\t") || sscanf(rest, "%15s %127[^<\n]", mnemonic, operands) < 1)
            continue;
        struct instruction found =
            instruction_in(decoder, (struct machine_code){address, {(uint8_t *)&word, sizeof word}}, address);
        enum flow flow = flow_on_arm64(mnemonic);
        const char *last = strrchr(operands, ',');
        uint64_t target = (flow == FLOW_CALL || flow == FLOW_JUMP) && strchr(rest, '<')
                              ? strtoull(last ? last + 1 : operands, NULL, 16)
                              : 0;
        bool moves_sp =
            found.effect == EFFECT_ADD_TO_SP || found.effect == EFFECT_LOAD || found.effect == EFFECT_STORE;
        if (found.next != address + sizeof word || found.flow != flow || found.target != target ||
            (moves_sp ? found.amount : 0) != change_of_sp(mnemonic, operands))
            fail_msg("misread: %s", line);
        AUTO_FREE char *shown = instruction_text(decoder);
        named += text_begins_with(shown, mnemonic);
        count++;
    }
    assert_int_equal(pclose(listing), 0);
    assert_true(count > 100000 && named > count * 9 / 10);
    decoder_destroy(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_libc_has_its_size_flow_and_target),
        cmocka_unit_test(every_instruction_of_arm64s_libc_has_its_flow_target_and_stack_pointer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
