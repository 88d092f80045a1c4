#include "query/turns.h"

#include <time.h>

#include "base/clock.h"

#define SHORTEST_STALL_NS (20 * NS_PER_MS)

enum {
    TIMES_THE_USUAL = 10,
    LEAST_TURNS = 4,
    LEAST_SAMPLES = 3,
    BUCKETS_PER_DOUBLING = 2,
    BUCKET_COUNT = 64 * BUCKETS_PER_DOUBLING,
    USUAL_DRAWS = 256,
    STALL_DRAWS = 64,
};

static const double telling_difference = 0.25;

struct line_share {
    line_id line;
    float share;
};

/* The turns that begin at the waits of one line, in any thread. */
struct event_loop {
    uint64_t line;

    uint64_t waits, seen; /* the turns that no sample met count as the shortest */
    struct {
        uint64_t count, sum_ns;
    } buckets[BUCKET_COUNT];
    uint64_t brief_samples, brief_ns;
    tally_id draws[USUAL_DRAWS]; /* from the turns that are too short for a stall */
    struct dict shares;          /* of the lines in those, once they are asked for */
};

struct reader_of_turns {
    struct stalls *stalls;
    const struct profile *profile;
    uint32_t *loop_of; /* for each tally, plus one, if it is parked */
    bool *is_at_wait;  /* for each node: a wait for work is called from there */
    struct random random;
};

static struct event_loop *loop_at(const struct stalls *stalls, uint32_t number)
{
    return dict_at(&stalls->loops, number);
}

static node_id caller_of(const struct profile *profile, const struct tally *tally)
{
    return node_at(profile, stack_above_kernel(profile, tally->node))->parent;
}

static void find_loops(struct reader_of_turns *reader, const bool *wanted)
{
    const struct profile *profile = reader->profile;
    for (tally_id id = 0; id < profile->tallies.count; id++) {
        const struct tally *tally = tally_at(profile, id);
        /* Where one task follows another, nothing tells their turns apart. */
        if (!wanted[tally->thread] || !tally_is_parked(profile, tally) ||
            thread_kind_is_task(profile_thread(profile, tally->thread)->kind))
            continue;
        uint64_t line = teller_wait_line(reader->stalls->teller, tally->node);
        reader->loop_of[id] = dict_intern(&reader->stalls->loops, &line, NULL) + 1;
        reader->is_at_wait[caller_of(profile, tally)] = true;
    }
}

static void draw(struct reader_of_turns *reader, struct event_loop *loop, const struct moment *moments,
                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t place = loop->brief_samples < USUAL_DRAWS
                             ? loop->brief_samples
                             : random_below(&reader->random, loop->brief_samples + 1);
        loop->brief_samples++;
        loop->brief_ns += reader->profile->log.items[moments[i].entry].weight_ns;
        if (place < USUAL_DRAWS)
            loop->draws[place] = moments[i].tally;
    }
}

static void end_turn(struct reader_of_turns *reader, const struct stall *turn, uint64_t samples)
{
    struct event_loop *loop = loop_at(reader->stalls, turn->loop);
    unsigned doublings = 63 - (unsigned)__builtin_clzll(turn->length_ns | 2);
    unsigned bucket = doublings * BUCKETS_PER_DOUBLING + (turn->length_ns >> (doublings - 1) & 1);
    loop->buckets[bucket].count++;
    loop->buckets[bucket].sum_ns += turn->length_ns;
    loop->seen++;
    if (turn->length_ns >= SHORTEST_STALL_NS && samples >= LEAST_SAMPLES)
        VEC_PUSH(&reader->stalls->found, *turn);
    else
        draw(reader, loop, reader->stalls->timelines->of_thread[turn->thread].moments + turn->first,
             turn->end - turn->first);
}

static void read_thread(struct reader_of_turns *reader, thread_id thread)
{
    const struct profile *profile = reader->profile;
    const struct timeline *timeline = &reader->stalls->timelines->of_thread[thread];
    struct stall turn = {thread, .loop = NO_ID};
    uint64_t samples = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct moment *moment = &timeline->moments[i];
        const struct entry *entry = &profile->log.items[moment->entry];
        uint32_t loop = reader->loop_of[moment->tally] - 1;
        const struct tally *tally = tally_at(profile, moment->tally);
        bool asks = loop == NO_ID && turn.loop != NO_ID && tally->state == STATE_RUNNING &&
                    reader->is_at_wait[caller_of(profile, tally)];
        if (loop == NO_ID && !asks) {
            turn.time_ns = turn.length_ns ? turn.time_ns : moment->time_ns;
            turn.length_ns += entry->weight_ns;
            samples += entry->count;
            continue;
        }
        turn.end = i;
        turn.end_ns = moment->time_ns;
        turn.may_be_many |= asks;
        if (turn.loop != NO_ID && turn.length_ns)
            end_turn(reader, &turn, samples);
        if (!asks)
            loop_at(reader->stalls, loop)->waits += entry->new_waits;
        turn = (struct stall){thread, .first = i + 1, .loop = asks ? turn.loop : loop, .may_be_many = asks};
        samples = 0;
    }
}

/* The median; or where most turns fall between two samples, the mean of those that are no stall. */
static uint64_t usual_ns(const struct event_loop *loop)
{
    uint64_t all = MAX(loop->waits, loop->seen), below = all - loop->seen;
    for (unsigned i = 0; i < BUCKET_COUNT && 2 * below < all; i++)
        if (2 * (below += loop->buckets[i].count) >= all)
            return loop->buckets[i].sum_ns / loop->buckets[i].count;
    return loop->brief_ns / MAX(all, 1);
}

static void add_shares(struct stalls *stalls, struct dict *shares, tally_id tally, float share)
{
    const number_list *lines =
        teller_lines(stalls->teller, tally_at(stalls->teller->inquiry->profile, tally)->node);
    for (size_t i = 0; i < lines->count; i++) {
        size_t first = 0;
        while (lines->items[first] != lines->items[i])
            first++;
        if (first == i)
            ((struct line_share *)dict_put(shares, &lines->items[i], NULL))->share += share;
    }
}

static double share_in(const struct dict *shares, line_id line)
{
    const struct line_share *found = dict_get(shares, &line);
    return found ? found->share : 0;
}

static const struct dict *usual_shares(struct stalls *stalls, struct event_loop *loop)
{
    size_t count = MIN(loop->brief_samples, USUAL_DRAWS);
    if (loop->shares.record_size)
        return &loop->shares;
    loop->shares = DICT_OF(struct line_share, share);
    for (size_t i = 0; i < count; i++)
        add_shares(stalls, &loop->shares, loop->draws[i], 1.0F / (float)count);
    return &loop->shares;
}

/* Of the draws that have the line, one of the most frequent stack and state. */
static tally_id most_frequent(struct stalls *stalls, const tally_id draws[STALL_DRAWS], line_id line)
{
    const struct profile *profile = stalls->teller->inquiry->profile;
    tally_id best = draws[0];
    size_t most = 0;
    for (size_t i = 0; i < STALL_DRAWS; i++) {
        size_t count = 0;
        bool has_line = false;
        for (size_t other = 0; other < STALL_DRAWS; other++)
            count +=
                (draws[other] == draws[i]) +
                (tally_at(profile, draws[other])->state == tally_at(profile, draws[i])->state ? STALL_DRAWS
                                                                                              : 0U);
        if (count <= most)
            continue;
        const number_list *lines = teller_lines(stalls->teller, tally_at(profile, draws[i])->node);
        VEC_EACH (own, lines)
            has_line |= *own == line;
        best = has_line ? draws[i] : best;
        most = has_line ? count : most;
    }
    return best;
}

struct stall_cause stall_cause(struct stalls *stalls, const struct stall *stall, number_list *lines)
{
    const struct profile *profile = stalls->teller->inquiry->profile;
    const struct dict *usual = usual_shares(stalls, loop_at(stalls, stall->loop));
    const struct moment *moment = stalls->timelines->of_thread[stall->thread].moments + stall->first;
    struct dict shares = DICT_OF(struct line_share, share);
    tally_id draws[STALL_DRAWS];
    for (uint64_t i = 0, passed_ns = 0; i < STALL_DRAWS; i++) {
        while (passed_ns + profile->log.items[moment->entry].weight_ns <=
               stall->length_ns / STALL_DRAWS * i + stall->length_ns / STALL_DRAWS / 2)
            passed_ns += profile->log.items[moment++->entry].weight_ns;
        add_shares(stalls, &shares, draws[i] = moment->tally, 1.0F / STALL_DRAWS);
    }

    /* An inner line that does nearly as well says more. */
    static const double inner_advantage = 0.2;
    struct stall_cause cause = {.difference = -2};
    double best = -2;
    for (size_t i = 0; i < STALL_DRAWS; i++) {
        const number_list *own = teller_lines(stalls->teller, tally_at(profile, draws[i])->node);
        for (size_t at = 0; at < own->count; at++) {
            double difference = share_in(&shares, own->items[at]) - share_in(usual, own->items[at]);
            double score = difference + inner_advantage * (double)(own->count - at) / (double)own->count +
                           share_in(&shares, own->items[at]) / STALL_DRAWS;
            if (score > best)
                cause = (struct stall_cause){own->items[at], draws[i], difference};
            best = MAX(best, score);
        }
    }
    cause.tally = most_frequent(stalls, draws, cause.line);
    const number_list *own = teller_lines(stalls->teller, tally_at(profile, cause.tally)->node);
    VEC_EACH (line, own)
        if (lines &&
            (*line == cause.line || share_in(&shares, *line) - share_in(usual, *line) >= telling_difference))
            VEC_PUSH(lines, *line);
    dict_deinit(&shares);
    return cause;
}

/* Many short turns in a row have the usual lines. */
static bool is_stall(struct stalls *stalls, struct stall *turn)
{
    const struct event_loop *loop = loop_at(stalls, turn->loop);
    const struct range *range = &stalls->teller->inquiry->selection->range;
    turn->usual_ns = usual_ns(loop);
    return turn->time_ns >= range->from_ns && turn->time_ns < range->to_ns &&
           MAX(loop->waits, loop->seen) >= LEAST_TURNS &&
           turn->length_ns >= TIMES_THE_USUAL * turn->usual_ns &&
           (!turn->may_be_many || stall_cause(stalls, turn, NULL).difference >= 2 * telling_difference);
}

struct stalls stalls_find(struct teller *teller, const struct timelines *timelines, const bool *wanted)
{
    const struct profile *profile = teller->inquiry->profile;
    struct stalls stalls = {teller, timelines, .loops = DICT_OF(struct event_loop, waits)};
    AUTO_FREE uint32_t *loop_of = xcalloc(profile->tallies.count + 1, sizeof *loop_of);
    AUTO_FREE bool *is_at_wait = xcalloc(profile->nodes.count, sizeof *is_at_wait);
    struct reader_of_turns reader = {&stalls, profile, loop_of, is_at_wait, {0}};
    find_loops(&reader, wanted);
    for (thread_id id = 0; stalls.loops.count && id < profile->threads.count; id++)
        if (wanted[id])
            read_thread(&reader, id);
    size_t kept = 0;
    VEC_EACH (turn, &stalls.found)
        if (is_stall(&stalls, turn))
            stalls.found.items[kept++] = *turn;
    stalls.found.count = kept;
    return stalls;
}

void stalls_deinit(struct stalls *stalls)
{
    for (uint32_t i = 0; i < stalls->loops.count; i++)
        dict_deinit(&loop_at(stalls, i)->shares);
    dict_deinit(&stalls->loops);
    VEC_FREE(&stalls->found);
}

void stall_times(struct inquiry *inquiry, const struct stall *stall, const char **whole, const char **clock)
{
    uint64_t unix_ns = profile_unix_ns(inquiry->profile, stall->time_ns);
    struct tm parts;
    *whole = *clock = "";
    if (!unix_ns || !localtime_r(&(time_t){(time_t)(unix_ns / NS_PER_S)}, &parts))
        return;
    char day[sizeof "-2147483648-12-31"], zone[sizeof "+0100"];
    strftime(day, sizeof day, "%F", &parts);
    strftime(zone, sizeof zone, "%z", &parts);
    *clock = table_adopt(inquiry, xasprintf("%02d:%02d:%02d.%03d", parts.tm_hour, parts.tm_min, parts.tm_sec,
                                            (int)(unix_ns % NS_PER_S / NS_PER_MS)));
    *whole = table_adopt(inquiry, xasprintf("%sT%s%.3s:%.2s", day, *clock, zone, zone + 3));
}
