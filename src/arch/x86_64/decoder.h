/* What the parts of x86-64's decoder share. */
#pragma once

#include "arch/decoder.h"

/* The number of a general register of 32 or 64 bits, else REGISTER_COUNT. */
unsigned decoder_register(unsigned name);

/* The size of a ModRM byte with the index byte and the displacement that it calls for. Reads two bytes. */
size_t decoder_operand_size(const uint8_t *bytes);
