/* Search, and finding a row that lies in a closed one. */
#include <ctype.h>

#include "base/i18n.h"
#include "ui/page.h"

static bool holds(const char *text, const char *part)
{
    return text && strcasestr(text, part);
}

bool place_matches(const struct place *place, const char *text)
{
    if (!text || !*text)
        return false;
    if (holds(place->function, text) || holds(place->module, text))
        return true;
    const char *colon = strrchr(text, ':');
    if (!colon || !place->line)
        return holds(place->short_file, text) || (strchr(text, '/') && holds(place->file, text));
    AUTO_FREE char *whole = xasprintf("%s:%u", place->file, place->line);
    return holds(whole, text);
}

/* Of the places that `mix.c:3` matches, line 3 is the one meant, and not line 35. */
static bool place_fits(const struct place *place, const char *text, bool exactly)
{
    const char *colon = strrchr(text, ':');
    bool names_line = colon && isdigit((unsigned char)colon[1]);
    return place_matches(place, text) &&
           (!exactly || !names_line || strtoul(colon + 1, NULL, 10) == place->line);
}

static const struct row_frame *matching_frame(const struct row_frame *frames, size_t count, const char *text,
                                              bool exactly)
{
    for (size_t i = 0; frames && i < count; i++)
        if (place_fits(&frames[i].place, text, exactly))
            return &frames[i];
    return NULL;
}

bool row_matches(const struct row *row, const char *text, bool exactly)
{
    return text && *text &&
           (place_fits(&row->place, text, exactly) || holds(row->name, text) || holds(row->syscall, text) ||
            holds(row->object, text) || holds(row->text, text) ||
            matching_frame(row->folded, row->holds, text, exactly) ||
            matching_frame(row->frames, row->frame_count, text, exactly));
}

static struct list *searched_list(struct page *page)
{
    return page->class->lists_frames ? &page->frames.list : &page->rows;
}

/* Looks at every row once, beginning with `*index`. */
static bool find_from(struct page *page, size_t *index, bool forwards, bool exactly)
{
    size_t count = page->table ? searched_list(page)->count : 0;
    for (size_t step = 0; step < count; step++) {
        size_t at = (*index + (forwards ? step : count - step)) % count;
        if (page->class->matches ? page->class->matches(page, at, page->search)
                                 : row_matches(&page->table->rows[at], page->search, exactly)) {
            *index = at;
            return true;
        }
    }
    return false;
}

static bool find(struct page *page, size_t *index, bool forwards)
{
    return find_from(page, index, forwards, true) || find_from(page, index, forwards, false);
}

static void move_to(struct page *page, size_t index)
{
    page->view.list = searched_list(page);
    list_select(page->view.list, index);
    page->view.class->moved(&page->view);
}

void search_seek(struct page *page, const struct selector *selector)
{
    page->selected = *selector;
    page->anchored = page->seeking = true;
}

static void open_fold_at_match(struct page *page)
{
    const struct row *row = page_row(page);
    if (!row || !row->folded || row->open || place_fits(&row->place, page->search, true))
        return;
    const struct row_frame *match = matching_frame(row->folded, row->holds, page->search, true);
    if (match || (match = matching_frame(row->folded, row->holds, page->search, false))) {
        search_seek(page, &match->line);
        page_toggle(page, &row->selector);
    }
}

static void say_no_match(struct page *page)
{
    screen_say(page->view.screen, STYLE_WARNING, _("nothing here matches '%s'"), page->search);
}

static void search_from(struct page *page, size_t index, bool forwards)
{
    if (find(page, &index, forwards)) {
        move_to(page, index);
        open_fold_at_match(page);
    } else if (page->info->is_tree) {
        page->searching_closed = true;
        page_ask(page);
    } else {
        say_no_match(page);
    }
}

static void on_search(struct view *view, enum prompt_event event, const char *text)
{
    struct page *page = (struct page *)view;
    free(page->search);
    page->search = event != PROMPT_CANCELLED && *text ? xstrdup(text) : NULL;
    size_t index = 0;
    if (page->search && event == PROMPT_ACCEPTED)
        search_from(page, 0, true);
    else
        move_to(page, page->search && find(page, &index, true) ? index : page->search_origin);
}

bool search_act(struct page *page, enum action action)
{
    const struct list *list = searched_list(page);
    if (action == ACTION_SEARCH) {
        page->search_origin = list->selected;
        view_prompt(&page->view, _("Search:"), "", on_search);
        return true;
    }
    if (action != ACTION_NEXT_MATCH && action != ACTION_PREVIOUS_MATCH)
        return false;
    if (!page->search)
        screen_say(page->view.screen, STYLE_PLAIN, _("there is no search yet; / begins one"));
    else if (action == ACTION_NEXT_MATCH)
        search_from(page, list->selected + 1, true);
    else
        search_from(page, list->selected + list->count - 1, false);
    return true;
}

/* The table has every node of the tree. Notes the way to the first match, and asks for the usual one. */
static void search_whole_tree(struct page *page)
{
    const struct row *rows = page->table->rows;
    size_t index = 0;
    page->searching_closed = false;
    page->ancestors.count = 0;
    if (page->search && find(page, &index, true)) {
        search_seek(page, &rows[index].selector);
        for (uint32_t depth = rows[index].depth; depth > 0 && index-- > 0;) {
            if (rows[index].depth < depth) {
                depth = rows[index].depth;
                VEC_PUSH(&page->ancestors, rows[index].selector);
            }
        }
    } else if (page->search) {
        say_no_match(page);
    }
    page_ask(page);
}

static bool find_closed_holder(const struct page *page, size_t *index)
{
    VEC_EACH (ancestor, &page->ancestors)
        if (page_find(page, ancestor, index))
            return !page->table->rows[*index].open;
    return page_find_fold(page, &page->selected, index);
}

void search_continue(struct page *page)
{
    size_t index;
    if (page->searching_closed) {
        search_whole_tree(page);
    } else if (page->seeking && !page_find(page, &page->selected, &index) &&
               find_closed_holder(page, &index)) {
        page_toggle(page, &page->table->rows[index].selector);
    } else {
        page->seeking = false;
        page->ancestors.count = 0;
    }
}
