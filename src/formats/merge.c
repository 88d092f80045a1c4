#include "formats/merge.h"

#include <math.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "formats/foreign.h"

static bool is_blank(const char *text)
{
    return !text || !*text;
}

static bool differ(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") != 0;
}

static bool count_the_same(const struct run_facts *a, const struct run_facts *b)
{
    return !differ(a->quantity, b->quantity) && !differ(a->unit, b->unit);
}

static void place(struct merge *merge, struct reading *reading, const struct run_facts *added)
{
    const struct run_facts *held = profile_facts(reading->profile);
    uint64_t length_ns = MAX(reading->length_ns, added->watched_ns);
    bool later = added->started_ns >= held->started_ns;
    uint64_t apart_ns = later ? added->started_ns - held->started_ns : held->started_ns - added->started_ns;

    merge->placed = true;
    merge->first = !held->runs && is_blank(held->engine);
    merge->beside =
        held->started_ns && added->started_ns && apart_ns < (later ? held->watched_ns : length_ns);
    merge->offset_ns = MIN(!merge->beside ? held->watched_ns : later ? apart_ns : 0, READER_MAX_NS);
    if (!merge->first && weighs_counts(held) != weighs_counts(added))
        profile_set_note(
            reading->profile, "mixed units",
            _("some of these files hold times and others only counts, each taken as a microsecond; "
              "view them apart, or compare them with tprof diff"));
    else if (!merge->first && !count_the_same(held, added))
        profile_set_note(reading->profile, "mixed units",
                         _("these files count different things, which are added up as they are; "
                           "view them apart, or compare them with tprof diff"));
}

static double worst_of(struct worst *worst, double (*worse)(double, double), double held, double added)
{
    if (held != worst->last)
        worst->of_others = held;
    return worst->last = worse(worst->of_others, added);
}

void merge_facts(struct merge *merge, struct reading *reading, const struct run_facts *added)
{
    if (!merge->placed)
        place(merge, reading, added);
    const struct run_facts *held = profile_facts(reading->profile);
    /* A stream that came first may have been joined by others since. */
    bool alone = merge->first && held->runs == merge->runs && held->watched_ns <= added->watched_ns;
    struct run_facts facts = alone ? *added : *held;
    if (!alone) {
        facts.host = differ(held->host, added->host) ? "" : held->host;
        facts.engine = differ(held->engine, added->engine) ? "mixed" : held->engine;
        if (!count_the_same(held, added)) {
            bool are_counts = weighs_counts(held) && weighs_counts(added);
            facts.quantity = are_counts ? "mixed" : "";
            facts.unit = are_counts ? UNIT_COUNT : "";
        }
        facts.untimed |= added->untimed;
        facts.knows_kernel &= added->knows_kernel;
        facts.launched &= added->launched;
        if (added->rate_hz > 0)
            facts.rate_hz = worst_of(&merge->rate_hz, fmin, held->rate_hz, added->rate_hz);
        facts.loss_percent = worst_of(&merge->loss_percent, fmax, held->loss_percent, added->loss_percent);
        facts.late_percent = worst_of(&merge->late_percent, fmax, held->late_percent, added->late_percent);
    }
    uint32_t runs = MAX(MAX(added->runs, 1), merge->runs);
    facts.runs = merge->beside ? MAX(held->runs, runs) : held->runs + runs - merge->runs;
    merge->runs = runs;
    facts.watched_ns = MAX(held->watched_ns, merge->offset_ns + MIN(added->watched_ns, READER_MAX_NS));
    profile_set_facts(reading->profile, &facts);
}
