/* From an address in an Erlang module to its function and line, by the tables that stack traces use. */
#include <limits.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/phrase.h"
#include "base/text.h"
#include "runtimes/beam/beam.h"

/* The tables are used in turn, so after a few changes that no sample has seen, other code may have the same
 * stamp. So it is trusted only across a short gap. That is longer once loading has ceased: forgetting every
 * site makes a sample dear, which lowers the rate, and so would keep the gaps long. */
#define LOADING_GAP_NS (10 * NS_PER_MS)
#define SETTLED_GAP_NS (100 * NS_PER_MS)
#define SETTLING_NS NS_PER_S

enum {
    TABLE_COUNT = 3, /* one is active, while the next is being filled */
    MOST_MODULES = 1 << 20,
    MOST_FUNCTIONS = 1 << 20,
    RANGE_SIZE = 2 * WORD_SIZE,

    /* A module's header, in words. Its functions follow fields that differ from release to release. */
    HEADER_LINES = 9,
    HEADER_FIRST_FUNCTION = 10,
    HEADER_LAST_FUNCTION = 24,

    FUNCTION_NAME = 2 * WORD_SIZE, /* the module, the name and the arity */

    LINES_FILES = 0,
    LINES_SIZE = WORD_SIZE,
    LINES_LOCATIONS = 2 * WORD_SIZE,
    LINES_FUNCTIONS = 3 * WORD_SIZE,
    LINE_BITS = 24,

    ATOM_TAG = 0xb,
    ATOM_TAG_BITS = 6,
    SEGMENT_BITS = 10,
    ATOM_INDEX = 16,
    ATOM_LENGTH = 24,
    ATOM_TEXT = 32,
    FIRST_WITH_BINARY_ATOMS = 28,
    LIST_TAG = 1,
    BOX_TAG = 2,
    TAG_MASK = 3,
    INTEGER_TAG_BITS = 4,
};

struct module_table {
    uint64_t ranges, count, room, middle;
};

static uint64_t word_at(const struct beam *beam, uint64_t array, uint64_t index)
{
    return memory_word(beam->base.memory, array + index * WORD_SIZE);
}

static bool read_tables(const struct beam *beam, uint64_t address, struct module_table tables[TABLE_COUNT])
{
    bool is_sound = memory_read(beam->base.memory, address, tables, TABLE_COUNT * sizeof *tables);
    for (const struct module_table *table = tables; is_sound && table < tables + TABLE_COUNT; table++)
        is_sound = table->count && table->count <= table->room && table->room <= MOST_MODULES &&
                   table->middle - table->ranges <= table->count * RANGE_SIZE;
    return is_sound;
}

bool beam_read_modules(struct beam *beam)
{
    struct module_table tables[TABLE_COUNT] = {0};
    beam->exit_address = beam->exit_address ?: word_at(beam, beam->at.normal_exit, 0);
    VEC_EACH (guess, &beam->guesses)
        beam->tables = beam->tables ?: read_tables(beam, *guess, tables) ? *guess : 0;
    if (!beam->tables || !memory_read(beam->base.memory, beam->tables, tables, sizeof tables))
        return false;
    const struct module_table *active =
        &tables[(uint32_t)word_at(beam, beam->at.active_index, 0) % TABLE_COUNT];
    uint64_t facts[] = {active->ranges, active->count % MOST_MODULES, word_at(beam, beam->at.code_size, 0)};
    uint64_t before = beam->stamp;
    beam->modules = (struct address_span){facts[0], facts[1]};
    beam->stamp = XXH3_64bits(facts, sizeof facts);
    uint64_t earlier_ns = beam->stamped_ns;
    beam->stamped_ns = clock_now_ns();
    beam->changed_ns = beam->stamp != before ? beam->stamped_ns : beam->changed_ns;
    bool has_settled = beam->stamped_ns - beam->changed_ns > SETTLING_NS;
    return beam->stamp != before ||
           beam->stamped_ns - earlier_ns > (has_settled ? SETTLED_GAP_NS : LOADING_GAP_NS);
}

/* How many of the addresses, which are sorted and `stride` words apart, are at or below `address`. */
static uint64_t count_up_to(const struct beam *beam, uint64_t array, uint64_t count, uint64_t stride,
                            uint64_t address)
{
    uint64_t low = 0;
    while (low < count) {
        uint64_t middle = low + (count - low) / 2;
        if (word_at(beam, array, middle * stride) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static bool is_atom(uint64_t term)
{
    return term % (1 << ATOM_TAG_BITS) == ATOM_TAG;
}

static bool add_atom(const struct beam *beam, uint64_t term, struct phrase *text)
{
    char bytes[PHRASE_SIZE];
    uint64_t index = term >> ATOM_TAG_BITS, segments = word_at(beam, beam->at.atom_segments, 0);
    uint64_t atom =
        word_at(beam, word_at(beam, segments, index >> SEGMENT_BITS), index % (1 << SEGMENT_BITS));
    size_t length = (uint16_t)word_at(beam, atom + ATOM_LENGTH, 0);
    uint64_t start = word_at(beam, atom + ATOM_TEXT, 0);
    if (beam->release >= FIRST_WITH_BINARY_ATOMS)
        start += 2 * WORD_SIZE - BOX_TAG;
    if (!is_atom(term) || !atom || (uint32_t)word_at(beam, atom + ATOM_INDEX, 0) != index ||
        length > sizeof bytes || !memory_read(beam->base.memory, start, bytes, length))
        return false;
    phrase_add(text, "%.*s", (int)length, bytes);
    return true;
}

/* A string is a list of its characters. */
static void read_list(const struct beam *beam, uint64_t list, char text[PHRASE_SIZE])
{
    uint32_t characters[PHRASE_SIZE];
    size_t count = 0;
    for (; (list & TAG_MASK) == LIST_TAG && count < ARRAY_SIZE(characters);
         list = word_at(beam, list - LIST_TAG, 1))
        characters[count++] = (uint32_t)(word_at(beam, list - LIST_TAG, 0) >> INTEGER_TAG_BITS);
    text_from_units(text, PHRASE_SIZE, characters, count, sizeof *characters);
}

/* Each function has a run of addresses in one array, and each address a file and a line in another. */
static uint32_t find_line(const struct beam *beam, uint64_t lines, uint64_t function, uint64_t address,
                          char file[PHRASE_SIZE])
{
    uint64_t first = word_at(beam, lines + LINES_FUNCTIONS, function);
    uint64_t count = (word_at(beam, lines + LINES_FUNCTIONS, function + 1) - first) / WORD_SIZE;
    uint64_t size = (uint32_t)word_at(beam, lines + LINES_SIZE, 0);
    uint64_t found = lines && count < MOST_FUNCTIONS ? count_up_to(beam, first, count, 1, address) : 0;
    uint64_t index = (first - word_at(beam, lines + LINES_FUNCTIONS, 0)) / WORD_SIZE + found - 1;
    uint32_t location = 0;
    if (!found || size > sizeof location ||
        !memory_read(beam->base.memory, word_at(beam, lines + LINES_LOCATIONS, 0) + index * size, &location,
                     size) ||
        !location)
        return 0;
    read_list(beam, word_at(beam, word_at(beam, lines + LINES_FILES, 0), location >> LINE_BITS), file);
    return *file ? location % (1 << LINE_BITS) : 0;
}

/* They are the first of the header's words that ascend through the module, from a function's name. */
static uint64_t find_functions(const struct beam *beam, uint64_t header, uint64_t end)
{
    uint64_t count = word_at(beam, header, 0);
    for (uint64_t at = HEADER_FIRST_FUNCTION; count < MOST_FUNCTIONS && at <= HEADER_LAST_FUNCTION; at++) {
        uint64_t first = word_at(beam, header, at), last = word_at(beam, header, at + count);
        if (first > header + (at + count) * WORD_SIZE && first < word_at(beam, header, at + 1) &&
            last <= end && is_atom(word_at(beam, first + FUNCTION_NAME, 0)) &&
            is_atom(word_at(beam, first + FUNCTION_NAME, 1)))
            return header + at * WORD_SIZE;
    }
    return 0;
}

struct beam_function beam_function_at(struct beam *beam, uint64_t address)
{
    uint64_t number = count_up_to(beam, beam->modules.start, beam->modules.size, 2, address);
    uint64_t range = beam->modules.start + (number - 1) * RANGE_SIZE, header = word_at(beam, range, 0);
    uint64_t functions = number && address < word_at(beam, range, 1)
                             ? find_functions(beam, header, word_at(beam, range, 1))
                             : 0;
    uint64_t count = functions ? word_at(beam, header, 0) % MOST_FUNCTIONS : 0;
    uint64_t index = count_up_to(beam, functions, count + !!count, 1, address) - 1;
    if (index >= count)
        return (struct beam_function){0};
    uint64_t start = word_at(beam, functions, index), lines = word_at(beam, header, HEADER_LINES);
    struct beam_function function = {{start, word_at(beam, functions, index + 1) - start}, 0};
    struct phrase name = {0};
    char file[PHRASE_SIZE] = "", first_file[PHRASE_SIZE] = "";
    if (!add_atom(beam, word_at(beam, start + FUNCTION_NAME, 0), &name))
        return function;
    phrase_add(&name, ":");
    if (!add_atom(beam, word_at(beam, start + FUNCTION_NAME, 1), &name))
        return function;
    phrase_add(&name, "/%u", (uint8_t)word_at(beam, start + FUNCTION_NAME, 2));
    uint32_t line = find_line(beam, lines, index, address, file),
             first_line = find_line(beam, lines, index, start, first_file);
    function.place = module_add_place(beam->base.scripts,
                                      &(struct location){name.text, file, first_file, line, first_line});
    return function;
}
