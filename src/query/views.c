#include "query/views.h"

#include "base/i18n.h"
#include "base/text.h"

#define LIST(...) ((const enum column_id[]){__VA_ARGS__, COLUMN_NONE})

#define SHARES \
    COLUMN_PERCENT, COLUMN_MARGIN, COLUMN_SELF_PERCENT, COLUMN_USER_PERCENT, COLUMN_KERNEL_PERCENT, \
        COLUMN_WAIT_PERCENT
#define WHERE COLUMN_FUNCTION, COLUMN_PLACE, COLUMN_MODULE
#define PLACE_FIELDS COLUMN_FUNCTION, COLUMN_FILE, COLUMN_LINE, COLUMN_MODULE
#define TIME_FIELDS \
    COLUMN_SECONDS, COLUMN_CPU_SECONDS, COLUMN_WAIT_SECONDS, COLUMN_QUEUE_SECONDS, COLUMN_SYNC_SECONDS, \
        COLUMN_SYNC_COUNT
#define KERNEL_FIELDS COLUMN_USER_SECONDS, COLUMN_KERNEL_SECONDS, COLUMN_FAULT_SECONDS, COLUMN_DISK_SECONDS
#define PART_FIELDS \
    KERNEL_FIELDS, COLUMN_BYTES, COLUMN_SELF_BYTES, COLUMN_HEAP_BYTES, COLUMN_STACK_BYTES, \
        COLUMN_FILE_BYTES, COLUMN_MEMORY
#define LINE_FIELDS \
    PLACE_FIELDS, COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_MARGIN, COLUMN_SAMPLES, TIME_FIELDS, \
        COLUMN_SELF_SECONDS, COLUMN_SELF_CPU_SECONDS, COLUMN_SELF_WAIT_SECONDS, COLUMN_SELF_SYNC_SECONDS, \
        COLUMN_SELF_SYNC_COUNT, COLUMN_OWN
#define TREE_FIELDS \
    COLUMN_DEPTH, PLACE_FIELDS, COLUMN_PERCENT, COLUMN_SELF_PERCENT, COLUMN_SAMPLES, COLUMN_SECONDS, \
        COLUMN_SELF_SECONDS, COLUMN_OWN, COLUMN_CUT, COLUMN_BYTES, COLUMN_SELF_BYTES
#define THREAD_FIELDS COLUMN_HOST, COLUMN_PID, COLUMN_TID, COLUMN_NAME
#define SAMPLE_SHOWN COLUMN_TIME, COLUMN_TID, COLUMN_STATE, COLUMN_FUNCTION, COLUMN_PLACE
#define SAMPLE_FIELDS \
    COLUMN_TIME, THREAD_FIELDS, COLUMN_STATE, COLUMN_SYSCALL, COLUMN_OBJECT, COLUMN_WAIT_KIND, PLACE_FIELDS, \
        COLUMN_CUT, COLUMN_FRAMES

static const struct view_info views[VIEW_COUNT] = {
#define VIEW(id, maker, page, label, ...) {.name = label, __VA_ARGS__},
#include "query/view_list.h"
};

static const struct {
    const char *name, *help;
} metrics[METRIC_COUNT] = {
    [METRIC_WALL] = {"wall", N_("all time")},
    [METRIC_CPU] = {"cpu", N_("time on a processor")},
    [METRIC_WAIT] = {"wait", N_("time off the processors")},
    [METRIC_SYNC] = {"sync", N_("time asleep on locks, conditions and joins")},
    [METRIC_MEMORY] = {"memory", N_("resident memory that was gained, and is still there")},
};

const struct view_info *view_get(enum view_id id)
{
    return &views[id];
}

const char *view_column_title(enum view_id id, enum column_id column)
{
    return _(column == COLUMN_PERCENT && views[id].percent_title ? views[id].percent_title
                                                                 : column_get(column)->title);
}

size_t columns_find(const enum column_id *list, enum column_id column)
{
    size_t place = 0;
    while (list[place] && list[place] != column)
        place++;
    return place;
}

bool view_has_column(enum view_id id, enum column_id column)
{
    const struct view_info *view = &views[id];
    return columns_have(view->shown, column) || columns_have(view->fields, column) ||
           (column == COLUMN_CPU_PERCENT && columns_have(view->shown, COLUMN_USER_PERCENT));
}

struct error *view_parse_column(enum view_id id, const char *name, enum column_id *column)
{
    for (enum column_id found = COLUMN_NONE + 1; found < COLUMN_COUNT; found++)
        if (view_has_column(id, found) && strcmp(column_get(found)->name, name) == 0) {
            *column = found;
            return NULL;
        }
    AUTO_FREE char *names = NULL;
    for (enum column_id other = 0; other < COLUMN_COUNT; other++)
        if (view_has_column(id, other))
            text_list_add(&names, ", ", column_get(other)->name);
    return error_usage(_("the %s view has no column %s; choose from %s"), views[id].name, name, names);
}

/* An added number goes before the names, which are as long as they come. */
static void add_column(struct column_list *columns, enum column_id column, bool among_shown)
{
    size_t count = columns_find(columns->ids, COLUMN_NONE), place = count;
    if (among_shown && column_is_numeric(column))
        for (place = 0; place < count && !column_get(columns->ids[place])->stretches;)
            place++;
    memmove(columns->ids + place + 1, columns->ids + place, (count - place) * sizeof *columns->ids);
    columns->ids[place] = column;
}

struct error *view_parse_columns(enum view_id id, const char *names, struct column_list *columns)
{
    *columns = (struct column_list){0};
    bool adding = *names == '+';
    for (const enum column_id *shown = views[id].shown; adding && *shown; shown++)
        add_column(columns, *shown, false);
    AUTO_FREE char *words = xstrdup(names + adding);
    for (char *rest = words, *word; (word = strsep(&rest, ","));) {
        enum column_id column = COLUMN_NONE;
        TRY(view_parse_column(id, word + strspn(word, " "), &column));
        if (!columns_have(columns->ids, column))
            add_column(columns, column, adding);
    }
    return NULL;
}

const char *metric_name(enum metric metric)
{
    return metrics[metric].name;
}

const char *metric_help(enum metric metric)
{
    return metrics[metric].help;
}
