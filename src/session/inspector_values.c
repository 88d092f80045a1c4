#include "session/inspector_values.h"

#include "base/text.h"

enum {
    MAX_OPEN_DEPTH = 256
};

struct opened {
    uint64_t id;
    bool open;
};

/* A variable of one call of a function. */
struct remembered {
    uint64_t id, cfa;
    uint64_t value_hash;
};

struct value_reading {
    struct value_tree *tree;
    const struct inspection *inspection;
    const struct subject *subject;
    struct inspector_frame *frame;
    uint64_t cfa;
    uint32_t path[MAX_OPEN_DEPTH];
};

void value_tree_init(struct value_tree *tree)
{
    tree->opened = DICT_OF(struct opened, open);
    tree->now = tree->earlier = DICT_OF(struct remembered, value_hash);
}

void value_tree_deinit(struct value_tree *tree)
{
    dict_deinit(&tree->opened);
    dict_deinit(&tree->now);
    dict_deinit(&tree->earlier);
}

void value_tree_toggle(struct value_tree *tree, uint64_t row_id)
{
    struct opened *opened = dict_put(&tree->opened, &row_id, NULL);
    opened->open = !opened->open;
}

void value_tree_age(struct value_tree *tree)
{
    dict_deinit(&tree->earlier);
    tree->earlier = tree->now;
    tree->now = DICT_OF(struct remembered, value_hash);
}

/* By name, since a step may bring variables into scope. Of those that share a name, by their order. */
static uint64_t id_of(const variable_list *variables, size_t index, uint64_t parent_id)
{
    const char *name = variables->items[index].name;
    uint64_t id = text_hash(name, parent_id);
    for (size_t i = 0; i < index; i++)
        id += strcmp(variables->items[i].name, name) == 0;
    return id;
}

static bool has_changed(struct value_reading *reading, const struct value_row *row)
{
    struct remembered value = {row->id, reading->cfa, text_hash(row->variable.value, 0)};
    const struct remembered *earlier = dict_get(&reading->tree->earlier, &value);
    *(struct remembered *)dict_put(&reading->tree->now, &value, NULL) = value;
    return earlier && row->variable.known && earlier->value_hash != value.value_hash;
}

static void read_level(struct value_reading *reading, unsigned depth, uint64_t parent_id)
{
    struct inspector_frame *frame = reading->frame;
    variable_list variables = {0};
    inspection_variables(reading->inspection, reading->subject, frame->thread, frame->frame, reading->path,
                         depth, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        struct value_row row = {
            .id = id_of(&variables, i, parent_id), .variable = variables.items[i], .depth = depth};
        const struct opened *opened = dict_get(&reading->tree->opened, &row.id);
        row.open = opened && opened->open && row.variable.has_children && depth < MAX_OPEN_DEPTH;
        row.changed = has_changed(reading, &row);
        VEC_PUSH(&frame->rows, row);
        if (row.open) {
            reading->path[depth] = (uint32_t)i;
            read_level(reading, depth + 1, row.id);
        }
    }
    VEC_FREE(&variables); /* the rows own the text now */
}

void value_tree_read(struct value_tree *tree, const struct inspection *inspection,
                     const struct subject *subject, struct inspector_frame *frame)
{
    const struct inspected_thread *thread = &inspection->threads.items[frame->thread];
    const struct inspected_frame *inspected = &thread->frames.items[frame->frame];
    struct value_reading reading = {
        tree, inspection, subject, frame, thread->unwound[inspected->physical].cfa, {0}};
    read_level(&reading, 0, text_hash(inspected->location.function, 0));
}

void inspector_frame_destroy(struct inspector_frame *frame)
{
    if (!frame)
        return;
    variable_list variables = {0};
    VEC_EACH (row, &frame->rows)
        VEC_PUSH(&variables, row->variable);
    variable_list_deinit(&variables);
    VEC_FREE(&frame->rows);
    free(frame->instruction);
    free(frame);
}
