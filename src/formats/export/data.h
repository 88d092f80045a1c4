/* The samples of an export, collected once, and the writers that take them. */
#pragma once

#include "base/dict.h"
#include "base/strings.h"
#include "formats/export.h"
#include "formats/foreign.h"

/* One location of a frame. Its strings are valid UTF-8 without control characters, and equal ones are equal
 * pointers. */
struct export_place {
    const char *function, *file, *function_file;
    const char *label; /* the function, and its place if the export is by lines */
    uint32_t line, function_line;
    module_id module;
    bool own, is_of_kernel;
};

struct export_frame {
    uint32_t first_place, length; /* innermost first; none if no sample has the frame */
};

struct export_stack {
    uint32_t parent; /* or DICT_NONE */
    frame_id frame;
};

struct export_sample {
    uint64_t weight_ns, count;
    uint32_t stack;
    thread_id thread;
    enum thread_state state;
    bool cut;
};

struct export_data {
    const struct profile *profile;
    const struct run_facts *facts;
    const struct export_options *options;
    const struct export_data *base; /* to compare it with, or NULL */
    struct strings *strings;        /* which it shares with that */
    const char *title;
    const char *quantity, *unit;     /* of the facts, but printable */
    bool has_fractions;              /* the weights are counts, and not all are whole */
    VEC(struct export_place) places; /* the first is CUT_STACK_ROOT */
    VEC(struct export_frame) frames; /* by id */
    struct dict stacks;
    VEC(struct export_sample) samples;
    uint64_t weight_ns;
};

MUST_USE struct error *export_data_collect(struct export_data *data, struct profile *profile,
                                           struct strings *strings, const struct export_options *options,
                                           bool timed);
void export_data_deinit(struct export_data *data);

typedef VEC(uint32_t) place_list;

/* Replaces the list with the sample's places, outermost first; a cut stack begins with CUT_STACK_ROOT. */
void export_sample_places(const struct export_data *data, const struct export_sample *sample,
                          place_list *places);

/* Stacks with the same labels, as a tree. Node 0 is the root, and a parent comes before its children. */
struct export_node {
    const char *label;
    uint64_t parent;
    uint64_t weight_ns, self_ns, asleep_ns;
    uint32_t depth;
    bool own, is_of_kernel;
};

struct dict export_tree(const struct export_data *data);

/* A weight as a decimal number: a count exactly, and a time in whole units, of which it has at least one. */
char *export_decimal(const struct export_data *data, uint64_t weight_ns, uint64_t time_unit_ns);

/* For formats without fractions: a weight in nanoseconds, in counts, or else in thousandths of counts. */
uint64_t export_integer(const struct export_data *data, uint64_t weight_ns);
char *export_integer_unit(const struct export_data *data);

void write_folded(const struct export_data *data, FILE *stream);
void write_pprof(const struct export_data *data, FILE *stream);
void write_speedscope(const struct export_data *data, FILE *stream);
void write_callgrind(const struct export_data *data, FILE *stream);
void write_svg(const struct export_data *data, FILE *stream);
