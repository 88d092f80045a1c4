#include "arch/decoder.h"

#include <elf.h>

#include "base/phrase.h"

struct decoder *decoder_create_for(unsigned machine)
{
    struct decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->kind = machine == EM_AARCH64 ? &arm64_decoder : &x86_64_decoder;
    if (cs_open(decoder->kind->architecture, decoder->kind->mode, &decoder->capstone) != CS_ERR_OK)
        xmalloc_failed(0);
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->decoded = cs_malloc(decoder->capstone);
    return decoder;
}

struct decoder *decoder_create(void)
{
    return decoder_create_for(ARCH_ELF_MACHINE);
}

void decoder_destroy(struct decoder *decoder)
{
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

bool decoder_disassemble(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address)
{
    return size && cs_disasm_iter(decoder->capstone, &bytes, &size, &address, decoder->decoded);
}

char *decoder_known_text(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    return xasprintf("%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
}

char *decoder_unknown_text(const cs_insn *instruction, const char *family)
{
    struct phrase text = {0};
    for (size_t i = 0; i < instruction->size; i++)
        phrase_add(&text, "%s%02x", i ? " " : "", instruction->bytes[i]);
    return xasprintf("%s [%s]", family, text.text);
}

struct instruction instruction_in(struct decoder *decoder, struct machine_code code, uint64_t address)
{
    return decoder->kind->decode(decoder, code, address);
}

struct instruction instruction_at(struct decoder *decoder, const struct memory *memory, uint64_t address)
{
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    size_t size = memory->read(memory, address, bytes, sizeof bytes);
    return instruction_in(decoder, (struct machine_code){address, {bytes, size}}, address);
}

char *instruction_text(struct decoder *decoder)
{
    return decoder->kind->write(decoder);
}
