#include "query/telling.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"

enum sort {
    SORT_ANY = 1,
    SORT_NAMELESS,
    SORT_NAMED,
    SORT_HEADER,
    SORT_OWN,
    SORT_BITS = 7,
    MARK_PLAIN = 8, /* its function's name says only that it waits */
    MARK_JUDGED = 16,
};

enum {
    MOST_LINES = 256, /* of a stack, from the innermost */
    LONGEST_WORD = 16,
};

void teller_deinit(struct teller *teller)
{
    free(teller->marks);
    VEC_FREE(&teller->lines);
}

static bool is_plain_word(const char *start, size_t length)
{
    static const char words[] =
        " acquire api base block blocking call cond condition condvar do epoll event events extended for "
        "from futex "
        "impl internal io latch lock loop ms multi mutex nanosleep ns on one park poll proc read receive "
        "recv "
        "select send set sleep sock socket sync sys syscall timed timeout until us usleep wait with write ";
    char word[LONGEST_WORD + 3] = " ";
    for (size_t i = 0; i < length && length <= LONGEST_WORD; i++)
        word[i + 1] = (char)tolower((unsigned char)start[i]);
    word[MIN(length, LONGEST_WORD) + 1] = ' ';
    return length <= 2 || (length <= LONGEST_WORD && strstr(words, word));
}

/* Such as WaitEventSetWait, but not XactLockTableWait. */
static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at && *at != '(' && *at != '<';) {
        const char *end = at + 1;
        while (isalpha((unsigned char)*at) &&
               (islower((unsigned char)*end) ||
                (isupper((unsigned char)*end) && isupper((unsigned char)end[-1]) &&
                 !islower((unsigned char)end[1]))))
            end++;
        if (!is_plain_word(at, (size_t)(end - at)))
            return false;
        at = end;
    }
    return true;
}

static bool is_runtime_library(const char *module)
{
    static const char *const starts[] = {"libc.",   "libc-",  "libpthread", "ld-",
                                         "libstdc", "libc++", "libgcc",     "[vdso]"};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (text_begins_with(module, starts[i]))
            return true;
    return false;
}

static bool is_header(const char *file)
{
    const char *ending = strrchr(file, '.') ?: "";
    return !strcmp(ending, ".h") || !strcmp(ending, ".hh") || !strcmp(ending, ".hpp") ||
           !strcmp(ending, ".hxx");
}

/* Every line of a live profile comes here several times a second, which is too often for fnmatch. */
static enum sort sort_of(struct teller *teller, line_id line)
{
    if (!teller->marks)
        teller->marks = xcalloc(teller->inquiry->profile->lines.count + 1, sizeof *teller->marks);
    if (teller->marks[line])
        return teller->marks[line] & SORT_BITS;
    struct place place = line_place(teller->inquiry->places, line);
    bool is_runtime =
        is_runtime_library(place.module) || *place.function == '[' || strcmp(place.function, "_start") == 0;
    enum sort sort = place.own && place.line ? (is_header(place.file) ? SORT_HEADER : SORT_OWN)
                     : is_runtime            ? SORT_ANY
                     : !location_is_name(place.function) || strcmp(place.function, "main") == 0
                         ? SORT_NAMELESS
                         : SORT_NAMED;
    teller->marks[line] = (uint8_t)sort;
    return sort;
}

static bool is_plain(struct teller *teller, line_id line)
{
    if (!(teller->marks[line] & MARK_JUDGED))
        teller->marks[line] |=
            (uint8_t)(MARK_JUDGED |
                      (is_plain_name(line_place(teller->inquiry->places, line).function) ? MARK_PLAIN : 0));
    return teller->marks[line] & MARK_PLAIN;
}

static void offer_chain(struct teller *teller, struct chain chain, enum sort *best)
{
    for (uint32_t i = 0; i < chain.length; i++) {
        enum sort sort = sort_of(teller, chain.lines[i]);
        if (sort > *best)
            teller->lines.count = 0;
        *best = MAX(*best, sort);
        if (sort == *best &&
            (!teller->lines.count || teller->lines.items[teller->lines.count - 1] != chain.lines[i]))
            VEC_PUSH(&teller->lines, chain.lines[i]);
    }
}

static const number_list *list_lines(struct teller *teller, node_id stack, size_t enough)
{
    enum sort best = SORT_ANY;
    teller->lines.count = 0;
    EACH_CALLER(node, teller->inquiry->profile, stack_above_kernel(teller->inquiry->profile, stack))
    {
        offer_chain(teller, node_chain(teller->inquiry->profile, node), &best);
        if (teller->lines.count >= (best == SORT_OWN ? enough : MOST_LINES))
            break;
    }
    return &teller->lines;
}

const number_list *teller_lines(struct teller *teller, node_id stack)
{
    return list_lines(teller, stack, MOST_LINES);
}

/* A program whose every caller has a plain name is told by the innermost. */
static size_t first_telling(struct teller *teller)
{
    enum {
        MOST_PLAIN = 8
    };
    for (size_t i = 0; i < teller->lines.count && i < MOST_PLAIN; i++)
        if (!is_plain(teller, teller->lines.items[i]))
            return i && strcmp(line_place(teller->inquiry->places, teller->lines.items[i]).function,
                               "main") == 0
                       ? 0
                       : i;
    return 0;
}

line_id teller_wait_line(struct teller *teller, node_id stack)
{
    line_id innermost = list_lines(teller, stack, 1)->items[0];
    if (!is_plain(teller, innermost))
        return innermost;
    teller_lines(teller, stack);
    return teller->lines.items[first_telling(teller)];
}

struct row_frame teller_frame(const struct teller *teller, line_id line)
{
    return (struct row_frame){.place = line_place(teller->inquiry->places, line),
                              .line = select_site(BY_LINE, line, 0)};
}

static void add_frame(const struct teller *teller, struct finding_step *step, line_id line)
{
    if (step->frame_count < MOST_STEP_FRAMES)
        step->frames[step->frame_count++] = teller_frame(teller, line);
}

static void tell_lines(struct teller *teller, struct finding_step *step)
{
    const number_list *lines = &teller->lines;
    size_t first = first_telling(teller);
    step->frame_count = 0;
    if (first && sort_of(teller, lines->items[0]) >= SORT_HEADER)
        add_frame(teller, step, lines->items[0]);
    step->headline = step->frame_count;
    for (size_t i = first; i < lines->count; i++)
        add_frame(teller, step, lines->items[i]);
}

void teller_tell_wait(struct teller *teller, node_id stack, struct finding_step *step)
{
    teller_lines(teller, stack);
    tell_lines(teller, step);
}

void teller_tell_frames(struct teller *teller, const frame_id *frames, size_t depth,
                        struct finding_step *step)
{
    enum sort best = SORT_ANY;
    teller->lines.count = 0;
    for (size_t i = 0; i < depth; i++)
        if (frame_may_be_shown(teller->inquiry->profile, frames[i]))
            offer_chain(teller, frame_chain(teller->inquiry->profile, frames[i]), &best);
    if (teller->lines.count)
        tell_lines(teller, step);
}

struct vote {
    uint32_t candidate;
    uint32_t count, last_voter;
    uint64_t depths;
};

static void vote(struct dict *votes, uint32_t candidate, size_t voter, size_t depth)
{
    struct vote *vote = dict_put(votes, &candidate, NULL);
    if (vote->count && vote->last_voter == voter)
        return;
    *vote = (struct vote){candidate, vote->count + 1, (uint32_t)voter, vote->depths + depth};
}

/* The deepest of those that have enough votes, or else the one that has most. Empties the list. */
static struct vote winner(struct dict *votes, size_t enough)
{
    struct vote best = {NO_ID, 0, 0, 0};
    for (uint32_t i = 0; i < votes->count; i++) {
        const struct vote *vote = dict_at(votes, i);
        if (best.count >= enough
                ? vote->count >= enough && vote->depths * best.count > best.depths * vote->count
                : vote->count > best.count)
            best = *vote;
    }
    dict_deinit(votes);
    return best;
}

/* One of the samples, and how far its lines have been followed outwards. */
struct caller_trail {
    tally_id tally;
    size_t at, end; /* in the list of all lines */
};

typedef VEC(struct caller_trail) trail_list;

/* Keeps the trails whose next line is the most frequent, and steps past it. */
static struct vote follow_most(trail_list *trails, const number_list *lines)
{
    struct dict votes = DICT_OF(struct vote, count);
    VEC_EACH (trail, trails)
        if (trail->at < trail->end)
            vote(&votes, lines->items[trail->at], (size_t)(trail - trails->items), 0);
    struct vote most = winner(&votes, SIZE_MAX);
    size_t kept = 0;
    VEC_EACH (trail, trails)
        if (trail->at < trail->end && lines->items[trail->at++] == most.candidate)
            trails->items[kept++] = *trail;
    trails->count = kept;
    return most;
}

static void tell_trails(struct teller *teller, trail_list *trails, const number_list *lines,
                        struct finding_step *step)
{
    const struct inquiry *inquiry = teller->inquiry;
    size_t all = trails->count;
    struct vote line = follow_most(trails, lines);
    struct dict votes = DICT_OF(struct vote, count);
    VEC_EACH (trail, trails)
        vote(&votes, innermost_own_line(inquiry->places, tally_at(inquiry->profile, trail->tally)->node),
             (size_t)(trail - trails->items), 0);
    struct vote innermost = winner(&votes, SIZE_MAX);
    step->frame_count = 0;
    if (innermost.candidate != line.candidate && sort_of(teller, innermost.candidate) >= SORT_HEADER &&
        2 * innermost.count > line.count)
        add_frame(teller, step, innermost.candidate);
    step->headline = step->frame_count;
    step->line_percent = 100.0 * line.count / (double)all;
    for (; line.count && step->frame_count < MOST_STEP_FRAMES; line = follow_most(trails, lines))
        add_frame(teller, step, line.candidate);
}

function_id teller_tell_running(struct teller *teller, number_list *tallies, struct finding_step *step)
{
    const struct profile *profile = teller->inquiry->profile;
    struct dict votes = DICT_OF(struct vote, count);
    number_list lines = {0};
    trail_list trails = {0};
    for (size_t i = 0; i < tallies->count; i++) {
        const number_list *own = teller_lines(teller, tally_at(profile, tallies->items[i])->node);
        VEC_PUSH(&trails, (struct caller_trail){tallies->items[i], lines.count, lines.count + own->count});
        VEC_APPEND(&lines, own->items, own->count);
        for (size_t at = 0; at < own->count; at++)
            vote(&votes, line_at(profile, own->items[at])->function, i, own->count - at);
    }
    function_id function = winner(&votes, (tallies->count + 1) / 2).candidate;
    size_t kept = 0;
    tallies->count = 0;
    VEC_EACH (trail, &trails) {
        while (trail->at < trail->end && line_at(profile, lines.items[trail->at])->function != function)
            trail->at++;
        if (trail->at < trail->end)
            trails.items[kept++] = *trail;
        else
            tallies->items[tallies->count++] = trail->tally;
    }
    trails.count = kept;
    if (kept)
        tell_trails(teller, &trails, &lines, step);
    step->samples = select_site(BY_FUNCTION, function, 0);
    VEC_FREE(&trails);
    VEC_FREE(&lines);
    return function;
}
