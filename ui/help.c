#include "ui/help.h"

#include <sys/param.h>

#include "base/i18n.h"
#include "base/vec.h"
#include "query/views.h"

enum {
    KEYS_WIDTH = 15,
    MARGINS = 3,
};

/* A title, a key, a view, a colour, or with no text a blank line. */
struct help_entry {
    const char *text;
    enum action action;
    enum style style;
    const struct view_info *view;
};

struct help {
    struct view view;
    VEC(struct help_entry) entries;
    struct list lines; /* its selection is the first line in sight */
};

static void add_group(struct help *help, enum key_group group)
{
    VEC_PUSH(&help->entries, (struct help_entry){.text = key_group_title(group), .style = STYLE_TITLE});
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (action_info(action)->group == group)
            VEC_PUSH(&help->entries,
                     (struct help_entry){.text = action_info(action)->help, .action = action});
    VEC_PUSH(&help->entries, (struct help_entry){0});
}

static void add_views(struct help *help)
{
    VEC_PUSH(&help->entries, (struct help_entry){.text = N_("Views"), .style = STYLE_TITLE});
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        if (view_get(id)->digit)
            VEC_PUSH(&help->entries, (struct help_entry){.text = view_get(id)->help, .view = view_get(id)});
    VEC_PUSH(&help->entries, (struct help_entry){0});
}

static void add_colours(struct help *help)
{
    static const struct help_entry colours[] = {
        {.text = N_("Colours"), .style = STYLE_TITLE},
        {.text = N_("running, in the kernel too"), .style = STYLE_RUNNING},
        {.text = N_("queued for a processor"), .style = STYLE_QUEUED},
        {.text = N_("asleep on a lock, a condition or a join"), .style = STYLE_LOCKED},
        {.text = N_("waiting for anything else"), .style = STYLE_WAITING},
    };
    VEC_APPEND(&help->entries, colours, ARRAY_SIZE(colours));
}

static void draw_entry(const struct help_entry *entry, struct pen *pen)
{
    pen_skip(pen, 1);
    if (entry->style == STYLE_TITLE) {
        pen_text(pen, STYLE_STRONG, _(entry->text));
        return;
    }
    pen_skip(pen, 1);
    struct pen left = pen_split(pen, KEYS_WIDTH);
    if (entry->view)
        pen_format(&left, STYLE_KEY, "%c %s", entry->view->digit, _(entry->view->name));
    else if (entry->action == ACTION_NONE)
        pen_bar(&left, entry->style, KEYS_WIDTH / 2, 1);
    for (size_t i = 0; entry->action != ACTION_NONE && i < MAX_ACTION_KEYS; i++)
        if (action_info(entry->action)->keys[i])
            pen_format(&left, STYLE_KEY, "%s ", action_info(entry->action)->keys[i]);
    pen_field(pen, STYLE_PLAIN, pen_room(pen), ALIGN_LEFT, _(entry->text));
}

static int column_width(const struct help *help)
{
    int widest = 0;
    VEC_EACH (entry, &help->entries)
        widest = MAX(widest, entry->text ? draw_width(_(entry->text)) : 0);
    return KEYS_WIDTH + widest + MARGINS;
}

static void draw(struct view *view, struct rect area)
{
    struct help *help = (struct help *)view;
    int count = (int)help->entries.count, columns = MAX(area.width / column_width(help), 1);
    int length = MAX((count + columns - 1) / columns, area.height), width = area.width / columns;
    list_set_count(&help->lines, (size_t)(length - area.height) + 1);
    help->lines.height = area.height;
    static const struct hint scrolling[] = {{ACTION_PAGE_DOWN, N_("more")}, {0}};
    view->hints = help->lines.selected + 1 < help->lines.count ? scrolling : NULL;
    for (int column = 0; column < columns; column++) {
        struct rect part = rect_take_left(&area, width);
        for (int line = 0, index = column * length + (int)help->lines.selected; line < part.height;
             line++, index++) {
            struct pen pen = pen_on(part, line, GROUND_PLAIN);
            if (index < count && help->entries.items[index].text)
                draw_entry(&help->entries.items[index], &pen);
        }
    }
}

static bool act(struct view *view, enum action action)
{
    if (action == ACTION_TOGGLE)
        return list_act(view->list, ACTION_PAGE_DOWN);
    if (action != ACTION_HELP && action != ACTION_ENTER)
        return false;
    view_close(view);
    return true;
}

static void destroy(struct view *view)
{
    VEC_FREE(&((struct help *)view)->entries);
    free(view);
}

static void add_hints(struct help *help, const struct hint *hints)
{
    VEC_PUSH(&help->entries, (struct help_entry){.text = N_("In this view"), .style = STYLE_TITLE});
    for (; hints->action != ACTION_NONE; hints++)
        VEC_PUSH(&help->entries, (struct help_entry){.text = hints->label ?: action_info(hints->action)->help,
                                                     .action = hints->action});
    VEC_PUSH(&help->entries, (struct help_entry){0});
}

void help_open(struct screen *screen, enum key_group group, const struct hint *hints)
{
    static const struct view_class class = {.draw = draw, .act = act, .destroy = destroy};
    struct help *help = xcalloc(1, sizeof *help);
    view_open(&help->view, screen, &class, _("help"));
    help->view.list = &help->lines;
    if (hints && group == KEYS_PROFILE)
        add_hints(help, hints);
    enum key_group first = group == KEYS_INSPECTOR ? KEYS_INSPECTOR : KEYS_ANYWHERE;
    for (unsigned i = 0; i < KEY_GROUP_COUNT; i++)
        add_group(help, (first + i) % KEY_GROUP_COUNT);
    add_views(help);
    add_colours(help);
}
