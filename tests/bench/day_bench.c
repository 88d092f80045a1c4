/* day_bench RECORDING HOURS: the memory that a profile takes when the recording's samples go on for so long.
 *
 * A plain replay would meet no new stack after its first lap. So a stack that the recording has only once
 * stands for those that it has not met: each time, its inner part is exchanged at a random frame for that of
 * another sample through the same frame. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/dict.h"
#include "base/random.h"
#include "base/vec.h"
#include "formats/input.h"
#include "profile/contents.h"
#include "query/readout.h"

enum {
    SAMPLES_PER_HOUR = 3600 * 1000,
    /* The first hour, in which the limits are reached, takes the most. So it is asked more often. */
    EARLY_SAMPLES_PER_QUERY = 20 * 1000,
    SAMPLES_PER_QUERY = 600 * 1000
};

struct taken {
    struct sample sample;
    uint32_t start; /* of its frames */
    uint32_t stack; /* in `stacks` */
};

struct stack {
    uint64_t hash;

    uint32_t samples;
};

/* A sample through a frame, and how many of its frames are further in. */
struct passage {
    uint32_t sample, inner;
};

struct replay {
    VEC(struct taken) samples;
    VEC(frame_id) frames, spliced;
    struct dict stacks;
    VEC(struct passage) *passages; /* for each frame */
    struct random random;
};

static void take_sample(void *context, const struct sample *sample)
{
    struct replay *replay = context;
    uint64_t hash = XXH3_64bits(sample->frames, sample->depth * sizeof *sample->frames);
    uint32_t stack = dict_intern(&replay->stacks, &hash, NULL);
    ((struct stack *)dict_at(&replay->stacks, stack))->samples++;
    for (uint32_t i = 0; i < sample->depth; i++)
        VEC_PUSH(&replay->passages[sample->frames[i]], (struct passage){(uint32_t)replay->samples.count, i});
    VEC_PUSH(&replay->samples, (struct taken){*sample, (uint32_t)replay->frames.count, stack});
    VEC_APPEND(&replay->frames, sample->frames, sample->depth);
}

static struct sample draw_sample(struct replay *replay)
{
    const struct taken *taken = &replay->samples.items[random_below(&replay->random, replay->samples.count)];
    struct sample sample = taken->sample;
    sample.frames = replay->frames.items + taken->start;
    if (((struct stack *)dict_at(&replay->stacks, taken->stack))->samples > 1)
        return sample;
    size_t joint = random_below(&replay->random, sample.depth);
    frame_id frame = sample.frames[joint];
    struct passage other =
        replay->passages[frame].items[random_below(&replay->random, replay->passages[frame].count)];
    replay->spliced.count = 0;
    VEC_APPEND(&replay->spliced, replay->frames.items + replay->samples.items[other.sample].start,
               other.inner);
    VEC_APPEND(&replay->spliced, sample.frames + joint, sample.depth - joint);
    sample.frames = replay->spliced.items;
    sample.depth = replay->spliced.count;
    return sample;
}

static void require(struct error *error)
{
    if (error) {
        fprintf(stderr, "day_bench: %s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

static void ask_for_lines(struct profile *profile)
{
    struct table *table;
    require(query_run(profile, &(struct query){.fold_above = 50}, &table));
    require(table->summary.estimated ? error_new("the totals of lines are no longer exact") : NULL);
    table_destroy(table);
}

static double most_mb(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static double resident_mb(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(text, sizeof text, file) ? NULL : error_new("cannot read statm"));
    fclose(file);
    return strtod(strchr(text, ' '), NULL) * getpagesize() / (1 << 20);
}

int main(int argc, char **argv)
{
    static struct replay replay;
    struct profile *profile = profile_create();
    struct input *input = NULL;
    require(argc == 3 ? input_open(argv[1], profile, &input) : error_new("give a recording and hours"));
    require(input_read_all(input));
    double loaded_mb = resident_mb();
    replay.stacks = DICT_OF(struct stack, samples);
    replay.passages = xcalloc(profile_counts(profile).frames, sizeof *replay.passages);
    require(profile_each_sample(profile, NULL, take_sample, &replay));
    double replay_mb = resident_mb() - loaded_mb;

    uint64_t start_ns = profile_counts(profile).end_ns;
    for (uint64_t i = 1; i <= strtoull(argv[2], NULL, 10) * SAMPLES_PER_HOUR; i++) {
        struct sample sample = draw_sample(&replay);
        sample.time_ns = start_ns + i * NS_PER_MS;
        sample.weight_ns = NS_PER_MS;
        sample.count = 1;
        profile_add_sample(profile, &sample);
        if (i % (i < SAMPLES_PER_HOUR ? EARLY_SAMPLES_PER_QUERY : SAMPLES_PER_QUERY) == 0)
            ask_for_lines(profile);
    }
    printf("at last\t%.0f\tMB\nat most\t%.0f\tMB\n", resident_mb() - replay_mb, most_mb() - replay_mb);
    return 0;
}
