#include "control/loop_state.h"

#include <xxhash.h>

enum {
    MAX_FRAME_SIZE = 64 * 1024,
    LOWEST_ADDRESS = 64 * 1024,
    MAX_POINTERS = 96,
    POINTEE_SIZE = 128,
};

#define PRESERVED_REGISTERS (SAVED_MASK | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC))

uint64_t loop_state_add(uint64_t state, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, state);
}

struct state_reading {
    const struct memory *memory;
    uint64_t state, sp;
    unsigned pointers;
};

/* An interpreter's frame holds the same few pointers while its program gets on, so what they point to counts
 * as well. Below the stack pointer there is only what earlier calls have left behind. */
static void add_word(struct state_reading *reading, uint64_t word)
{
    reading->state = loop_state_add(reading->state, &word, sizeof word);
    bool is_dead_stack = word < reading->sp && reading->sp - word < MAX_FRAME_SIZE;
    if (word < LOWEST_ADDRESS || is_dead_stack || reading->pointers++ >= MAX_POINTERS)
        return;
    uint8_t bytes[POINTEE_SIZE];
    size_t size = reading->memory->read(reading->memory, word, bytes, sizeof bytes);
    reading->state = loop_state_add(reading->state, bytes, size);
}

uint64_t loop_state_of(const struct full_frame *frame, const struct memory *memory, bool is_leaf)
{
    const struct registers *registers = &frame->registers;
    struct state_reading reading = {.memory = memory,
                                    .sp = registers->value[REGISTER_SP] - (is_leaf ? RED_ZONE_SIZE : 0)};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers_has(registers, number) && (is_leaf || (PRESERVED_REGISTERS >> number & 1)))
            add_word(&reading, registers->value[number]);
    uint64_t words[MAX_FRAME_SIZE / sizeof(uint64_t)];
    size_t size = frame->cfa > reading.sp ? frame->cfa - reading.sp : 0;
    size = memory->read(memory, reading.sp, words, size < sizeof words ? size : sizeof words);
    for (size_t i = 0; i < size / sizeof *words; i++)
        add_word(&reading, words[i]);
    return reading.state;
}
