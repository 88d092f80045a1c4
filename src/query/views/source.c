/* The source view: the sampled lines of one file, whichever functions they are in. */
#include "query/inquiry.h"

struct source_line {
    uint32_t number;

    line_id line; /* the first that has this number */
};

struct file_lines {
    const struct profile *profile;
    uint32_t *row_of; /* for each line, or NO_ID */
    struct dict rows;
    site_sums_list sums;
};

static uint32_t read_rows(void *context, frame_id caller, frame_id frame, uint32_t numbers[MAX_FRAME_NUMBERS])
{
    (void)caller;
    const struct file_lines *file = context;
    struct chain chain = frame_chain(file->profile, frame);
    for (uint32_t i = 0; i < chain.length; i++)
        numbers[i] = file->row_of[chain.lines[chain.length - 1 - i]];
    return chain.length;
}

/* True if a number occurs in several functions. */
static bool find_lines(struct file_lines *file, const char *path)
{
    bool shared = false;
    for (line_id id = 0; id < file->profile->lines.count; id++) {
        const struct line *line = line_at(file->profile, id);
        file->row_of[id] = NO_ID;
        if (line->file != path)
            continue;
        bool added;
        file->row_of[id] = dict_intern(&file->rows, &line->number, &added);
        if (added)
            ((struct source_line *)dict_at(&file->rows, file->row_of[id]))->line = id;
        shared |= !added;
    }
    return shared;
}

static bool fill_line(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct file_lines *file = context;
    line_id line = ((const struct source_line *)dict_at(&file->rows, number))->line;
    row_set_site(inquiry, row, BY_LINE, line);
    row_set_sums(inquiry, row,
                 file->sums.count ? &file->sums.items[number]
                                  : &selection_sites(inquiry->selection, BY_LINE)[line]);
    row->selector = select_source_line(line);
    return row->percent > 0;
}

struct error *make_source(struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct line_set lines;
    TRY(inquiry_subject(inquiry, &lines));
    free(lines.has);
    const char *path = inquiry->store->table.subject.file;
    if (!*path)
        return NULL;

    struct file_lines file = {profile, xcalloc(profile->lines.count, sizeof *file.row_of),
                              .rows = DICT_OF(struct source_line, line)};
    if (find_lines(&file, path)) {
        VEC_RESIZE(&file.sums, file.rows.count);
        walk_selection(inquiry->selection, read_rows, &file, &file.sums);
    } else {
        inquiry_mark_sites_exact(inquiry);
    }
    add_ranked_rows(inquiry, file.rows.count, fill_line, &file);
    free(file.row_of);
    dict_deinit(&file.rows);
    VEC_FREE(&file.sums);
    return NULL;
}
