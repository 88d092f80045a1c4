/* The part of a target's memory that its files vouch for. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "target/space.h"

/* Reads as struct memory does, but from the modules' files, and only code and constants. */
size_t file_memory_read(struct space *space, uint64_t address, void *buffer, size_t size);
