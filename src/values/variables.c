#include "values/variables.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "values/containers.h"
#include "values/value_text.h"

/* The entries of one level of the tree: a frame's variables, members, elements, or one thing pointed to. */
struct level {
    enum {
        LEVEL_VARIABLES,
        LEVEL_MEMBERS,
        LEVEL_ELEMENTS,
        LEVEL_ITEMS,
        LEVEL_POINTEE
    } kind;
    uint64_t count;
    struct object parent;
    die_list dies;
    struct array_shape shape;
    struct container container;
};

static void level_deinit(struct level *level)
{
    VEC_FREE(&level->dies);
    VEC_FREE(&level->container.items);
}

/* How many of its entries can be had. */
static uint64_t reach_of(const struct level *level)
{
    return level->kind == LEVEL_ITEMS ? level->container.items.count : level->count;
}

static struct object entry_at(const struct frame_scope *scope, const struct level *level, size_t index)
{
    switch (level->kind) {
    case LEVEL_VARIABLES:
        return object_of_variable(scope, &level->dies.items[index]);
    case LEVEL_MEMBERS:
        return object_member(scope, &level->parent, &level->dies.items[index]);
    case LEVEL_ELEMENTS:
        return object_element(scope, &level->parent, &level->shape, index);
    case LEVEL_ITEMS:
        return level->container.items.items[index];
    default:
        return level->parent;
    }
}

/* `name` holds the parent's name, and receives the entry's. */
static void name_entry(const struct level *level, size_t index, struct phrase *name)
{
    struct phrase own = {0};
    if (level->kind == LEVEL_POINTEE)
        phrase_add(&own, "*%s", name->text);
    else if (level->kind == LEVEL_ELEMENTS || level->kind == LEVEL_ITEMS)
        phrase_add(&own, "[%" PRId64 "]", (int64_t)(level->shape.first_index + index));
    else
        phrase_add(&own, "%s", member_name(&level->dies.items[index]));
    if (!own.length)
        phrase_add(&own, "%s", _("<unnamed>"));
    *name = own;
}

/* A pointer to a struct or an array opens straight to the parts, and so does a holder. A string is whole in
 * its value. Of a container, at most `most` items are read. */
static struct level open_level(const struct frame_scope *scope, const struct object *object, size_t most,
                               unsigned holders)
{
    struct level level = {.kind = LEVEL_POINTEE, .parent = *object};
    bool is_pointer = object_kind(object) == OBJECT_POINTER;
    char first;
    if ((is_pointer && !object_pointee(scope, object, &level.parent)) ||
        level.parent.place.presence != PRESENT ||
        (level.parent.place.in_memory &&
         !place_read(&level.parent.place, scope->stack->memory, &first, sizeof first)))
        return level;
    level.container = container_read(scope, &level.parent, most);
    if (level.container.kind == CONTAINER_HOLDER && level.container.count && holders < MOST_HOLDERS) {
        struct level inner = open_level(scope, level.container.items.items, most, holders + 1);
        level_deinit(&level);
        return inner;
    }
    if (level.container.kind) {
        level.kind = LEVEL_ITEMS;
        level.count = level.container.kind == CONTAINER_TEXT ? 0 : level.container.count;
        level.container.items.count = MIN(level.container.items.count, level.count);
    } else if (object_kind(&level.parent) == OBJECT_RECORD) {
        level.kind = LEVEL_MEMBERS;
        object_members(scope, &level.parent, &level.dies);
        level.count = level.dies.count;
    } else if (object_kind(&level.parent) == OBJECT_ARRAY) {
        level.kind = LEVEL_ELEMENTS;
        level.shape = object_shape(scope, &level.parent);
        level.count = level.shape.count;
    } else {
        level.count = is_pointer && !type_is_character(level.parent.type);
    }
    return level;
}

static struct variable describe(const struct frame_scope *scope, const struct level *level, size_t index,
                                struct phrase name)
{
    struct object object = entry_at(scope, level, index);
    Dwarf_Die *die = level->dies.count ? &level->dies.items[index] : NULL;
    struct phrase type = {0}, value = {0};
    name_entry(level, index, &name);
    if (!object.dimension) /* a row of an array has no type of its own */
        type_add_name(&type, die ? type_of(die) : object.type);
    bool known = value_add_text(&value, scope, &object, VALUE_FULL);
    struct level below = open_level(scope, &object, 1, 0);
    level_deinit(&below);
    return (struct variable){
        .name = xstrdup(name.text),
        .type = xstrdup(type.text),
        .value = xstrdup(value.text),
        .is_argument = die && dwarf_tag(die) == DW_TAG_formal_parameter,
        .known = known,
        .has_children = below.count,
    };
}

static void list_level(const struct frame_scope *scope, const struct level *level,
                       const struct phrase *parent_name, variable_list *variables)
{
    uint64_t shown = level->kind == LEVEL_VARIABLES ? level->count : MIN(reach_of(level), MAX_CHILDREN);
    for (size_t i = 0; i < shown; i++)
        VEC_PUSH(variables, describe(scope, level, i, *parent_name));
    if (level->count > shown)
        variables_add_rest(variables, level->count - shown);
}

void variables_read(const struct stack_view *stack, size_t frame, size_t inlined, const uint32_t *path,
                    size_t path_length, variable_list *variables)
{
    struct frame_scope scope;
    if (!frame_scope_open(&scope, stack, frame, inlined))
        return;
    struct level level = {.kind = LEVEL_VARIABLES};
    frame_scope_variables(&scope, &level.dies);
    level.count = level.dies.count;

    struct phrase name = {0};
    size_t followed = 0;
    for (; followed < path_length && path[followed] < reach_of(&level); followed++) {
        struct object object = entry_at(&scope, &level, path[followed]);
        name_entry(&level, path[followed], &name);
        level_deinit(&level);
        level = open_level(&scope, &object, MAX_CHILDREN, 0);
    }
    if (followed == path_length)
        list_level(&scope, &level, &name, variables);
    level_deinit(&level);
    frame_scope_close(&scope);
}
