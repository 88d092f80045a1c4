#include "ui/column_chooser.h"

#include "base/i18n.h"

enum {
    TITLE_WIDTH = 16,
    NAME_WIDTH = 24,
    MIN_WIDTH_FOR_NAMES = 110,
};

struct chooser {
    struct view view;
    struct list list;
    struct column_list offered;
    struct column_list *chosen;
};

static void draw_column(void *context, size_t index, struct pen *pen)
{
    const struct chooser *chooser = context;
    enum column_id id = chooser->offered.ids[index];
    const struct column *column = column_get(id);
    bool is_chosen = columns_have(chooser->chosen->ids, id);
    bool shows_name = pen_room(pen) >= MIN_WIDTH_FOR_NAMES;
    pen_text(pen, STYLE_KEY, is_chosen ? " [x] " : " [ ] ");
    pen_field(pen, is_chosen ? STYLE_STRONG : STYLE_PLAIN, TITLE_WIDTH, ALIGN_LEFT, _(column->title));
    pen_field(pen, STYLE_DIM, shows_name ? NAME_WIDTH : 0, ALIGN_LEFT, column->name);
    pen_field(pen, STYLE_PLAIN, pen_room(pen), ALIGN_LEFT, _(column->help));
}

static void draw(struct view *view, struct rect area)
{
    list_draw(view->list, area, true, draw_column, view);
}

void column_list_add(struct column_list *columns, enum column_id id)
{
    enum column_id *ids = columns->ids;
    size_t count = columns_find(columns->ids, COLUMN_NONE), position = 0;
    if (columns_have(ids, id))
        return;
    /* Beside the column that is nearest to it in the list of all. */
    for (size_t i = 1; i < count; i++)
        position = abs((int)ids[i] - (int)id) < abs((int)ids[position] - (int)id) ? i : position;
    position += count && ids[position] < id;
    memmove(ids + position + 1, ids + position, (count - position + 1) * sizeof *ids);
    ids[position] = id;
}

/* One always remains. */
static void toggle(struct column_list *columns, enum column_id id)
{
    size_t count = columns_find(columns->ids, COLUMN_NONE), position = columns_find(columns->ids, id);
    if (position == count)
        column_list_add(columns, id);
    else if (count > 1)
        memmove(columns->ids + position, columns->ids + position + 1, (count - position) * sizeof id);
}

static bool act(struct view *view, enum action action)
{
    struct chooser *chooser = (struct chooser *)view;
    if (action != ACTION_TOGGLE && action != ACTION_ENTER)
        return false;
    toggle(chooser->chosen, chooser->offered.ids[chooser->list.selected]);
    return true;
}

void column_chooser_open(struct screen *screen, enum view_id view, struct column_list *columns)
{
    static const struct view_class class = {.draw = draw, .act = act, .destroy = view_free};
    static const struct hint hints[] = {{ACTION_TOGGLE, N_("show or hide")}, {0}};
    struct chooser *chooser = xcalloc(1, sizeof *chooser);
    view_open(&chooser->view, screen, &class, _("columns"));
    chooser->view.list = &chooser->list;
    chooser->view.hints = hints;
    chooser->chosen = columns;
    for (enum column_id id = COLUMN_NONE + 1; id < COLUMN_COUNT; id++)
        if (view_has_column(view, id))
            chooser->offered.ids[chooser->list.count++] = id;
}
