/* What the parts of the decoder share. */
#pragma once

#include <capstone.h>

#include "arch/instruction.h"

struct decoder {
    csh capstone;
    cs_insn *decoded; /* the latest instruction: always its address, bytes and size */
    bool is_known;    /* to capstone, so that the rest of `decoded` holds too */
};

/* The number of a general register of 32 or 64 bits, else REGISTER_COUNT. */
unsigned decoder_register(unsigned name);

/* The size of a ModRM byte with the index byte and the displacement that it calls for. Reads two bytes. */
size_t decoder_operand_size(const uint8_t *bytes);
