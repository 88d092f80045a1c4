#include "control/loop_progress.h"

#include <sys/param.h>

#include "base/clock.h"

#define BETWEEN_LOOKS_NS (15 * NS_PER_MS)

enum {
    /* A word that goes round a few values is unlikely to seem to move one way at so many looks. */
    LOOKS = 12,
    LEAST_MOVES = 2,
    MOST_BYTES = 32 << 20,
    CHUNK_WORDS = 8192,
    WAVERING = INT8_MIN,
};

struct area {
    uint64_t start;
    size_t count; /* of words */
    uint64_t *words;
    int8_t *moves; /* how often each has risen, or less than 0 how often it has fallen; or WAVERING */
};

typedef VEC(struct area) area_list;

static int compare_sizes(const void *first, const void *second)
{
    const struct area *a = first, *b = second;
    return COMPARE(a->count, b->count);
}

static void choose_areas(struct space *space, uint64_t sp, area_list *areas)
{
    size_t count, left = MOST_BYTES / sizeof(uint64_t);
    space_reload(space);
    const struct mapping *mappings = space_mappings(space, &count);
    for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        uint64_t start = sp >= mapping->start && sp < mapping->end ? sp - sp % sizeof sp : mapping->start;
        if (mapping->writable)
            VEC_PUSH(areas, (struct area){start, .count = (mapping->end - start) / sizeof(uint64_t)});
    }
    VEC_SORT(areas, compare_sizes);
    VEC_EACH (area, areas) {
        area->count = MIN(area->count, left);
        left -= area->count;
        area->words = xcalloc(area->count + 1, sizeof *area->words);
        area->moves = xcalloc(area->count + 1, sizeof *area->moves);
    }
}

static void look_at_area(const struct memory *memory, struct area *area, bool is_first)
{
    uint64_t words[CHUNK_WORDS];
    for (size_t first = 0; first < area->count; first += CHUNK_WORDS) {
        size_t size = MIN(area->count - first, CHUNK_WORDS) * sizeof *words;
        size = memory->read(memory, area->start + first * sizeof *words, words, size);
        for (size_t i = 0; !is_first && i < size / sizeof *words; i++) {
            int move = COMPARE(words[i], area->words[first + i]);
            int8_t *moves = &area->moves[first + i];
            if (move && *moves != WAVERING)
                *moves = (int8_t)(*moves * move < 0 ? WAVERING : *moves + move);
        }
        memcpy(area->words + first, words, size);
    }
}

static bool has_moved_one_way(const struct area *area)
{
    for (size_t i = 0; i < area->count; i++)
        if (area->moves[i] != WAVERING && abs(area->moves[i]) >= LEAST_MOVES)
            return true;
    return false;
}

enum progress loop_progress_of(struct live_process *process, uint64_t sp, loop_runner *run, void *context)
{
    area_list areas = {0};
    choose_areas(process->space, sp, &areas);
    int looks = 0;
    for (; looks < LOOKS && (!looks || run(context, BETWEEN_LOOKS_NS)); looks++)
        VEC_EACH (area, &areas)
            look_at_area(&process->memory.memory, area, !looks);
    enum progress progress = looks < LOOKS ? PROGRESS_UNKNOWN : PROGRESS_NONE;
    VEC_EACH (area, &areas) {
        if (progress == PROGRESS_NONE && has_moved_one_way(area))
            progress = PROGRESS_SEEN;
        free(area->words);
        free(area->moves);
    }
    VEC_FREE(&areas);
    return progress;
}
