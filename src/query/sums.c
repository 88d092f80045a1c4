#include "query/sums.h"

#include <math.h>

/* The 97.5th percentiles of the normal distribution, and of Student's for BLOCK_COUNT values. */
static const double normal_95 = 1.96, student_95 = 2.131;

enum {
    LEAST_BLOCKS = 4
};

/* Wilson's interval, which does not shrink to nothing at 0% and 100%. */
double sampling_margin(double share, double samples)
{
    double prior = normal_95 * normal_95;
    return normal_95 * sqrt(samples * share * (1 - share) + prior / 4) / (samples + prior);
}

double samples_for_margin(double share, double margin)
{
    return share * (1 - share) * pow(normal_95 / margin, 2);
}

double variance_over_time(const float part[BLOCK_COUNT], const float whole[BLOCK_COUNT], bool phased)
{
    double part_sum = 0, whole_sum = 0;
    unsigned blocks = 0;
    for (unsigned i = 0; i < BLOCK_COUNT; i++) {
        part_sum += part[i];
        whole_sum += whole[i];
        blocks += whole[i] > 0;
    }
    if (blocks < LEAST_BLOCKS)
        return 0;

    double squares = 0, previous = NAN;
    for (unsigned i = 0; i < BLOCK_COUNT; i++) {
        if (whole[i] <= 0)
            continue;
        double excess = (part[i] - part_sum / whole_sum * whole[i]) / whole_sum;
        if (!phased)
            squares += excess * excess;
        else if (!isnan(previous))
            squares += (excess - previous) * (excess - previous) / 2;
        previous = excess;
    }
    return squares * blocks / (blocks - 1);
}

double margin_over_time(double variance)
{
    return student_95 * sqrt(variance);
}
