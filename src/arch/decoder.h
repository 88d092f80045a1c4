/* What the decoders of all processors share. Each is in every build, for the code in recordings. */
#pragma once

#include <capstone.h>

#include "arch/instruction.h"

struct decoder {
    const struct decoder_kind *kind;
    csh capstone;
    cs_insn *decoded; /* the latest instruction: always its address, bytes and size */
    bool is_known;    /* to capstone, so that the rest of `decoded` holds too */
};

struct decoder_kind {
    cs_arch architecture;
    cs_mode mode;
    struct instruction (*decode)(struct decoder *decoder, struct machine_code code, uint64_t address);
    char *(*write)(struct decoder *decoder);
};

extern const struct decoder_kind x86_64_decoder, arm64_decoder;

/* Fills `decoded`. False if capstone does not know the instruction. */
bool decoder_disassemble(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address);

/* The text of `decoded`; and that of an instruction which is not known. The caller frees them. */
char *decoder_known_text(const struct decoder *decoder);
char *decoder_unknown_text(const cs_insn *instruction, const char *family);
