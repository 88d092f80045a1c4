/* A flame graph: callers below, width by weight, and a colour for what the time was. It has no script and
 * refers to nothing outside itself. */
#include <sys/param.h>
#include <xxhash.h>

#include "base/i18n.h"
#include "base/text.h"
#include "formats/export/data.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 17,
    BASELINE = 12,
    TEXT_INSET = 3,
    TITLE_Y = 22,
    LEGEND_Y = 34,
    LEGEND_STEP = 220,
    HEADER_HEIGHT = 62,
    FEWEST_COLUMNS = 3,
    SHADES = 24,
};

#define COLUMN_WIDTH 7.25 /* of a 12 px monospace font */
#define NARROWEST_BOX 0.3
#define ELLIPSIS "\xe2\x80\xa6"

static const struct colour {
    const char *name;
    unsigned red, green, blue;
} colours[2][2] = {
    {{N_("runnable, library"), 236, 196, 140}, {N_("runnable, own code"), 244, 138, 66}},
    {{N_("asleep, library"), 182, 202, 226}, {N_("asleep, own code"), 104, 160, 232}},
};

static void write_text(FILE *stream, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("<>&\"", text[i]))
            fprintf(stream, "&#%d;", text[i]);
        else
            fputc(text[i], stream);
    }
}

/* As much of printable text as fits, with an ellipsis for the rest. */
static void write_fitted(FILE *stream, const char *text, double width)
{
    size_t columns = (size_t)(width / COLUMN_WIDTH);
    if (text_width(text) <= columns) {
        write_text(stream, text, strlen(text));
        return;
    }
    for (size_t used = 1, length; *text; text += length) {
        for (length = 1; (text[length] & 0xc0) == 0x80;) /* the rest of a UTF-8 character */
            length++;
        AUTO_FREE char *character = xstrndup(text, length);
        if ((used += text_width(character)) > columns)
            break;
        write_text(stream, text, length);
    }
    fputs(ELLIPSIS, stream);
}

static char *amount(const struct export_data *data, uint64_t weight_ns)
{
    if (!weighs_counts(data->facts))
        return xasprintf("%.3f s", clock_seconds(weight_ns));
    AUTO_FREE char *count = export_decimal(data, weight_ns, 1);
    const char *unit = strcmp(data->unit, UNIT_COUNT) == 0 ? data->quantity : data->unit;
    /* The counts of folded stacks may be of anything. */
    return strcmp(unit, QUANTITY_SAMPLES) == 0 ? xstrdup(count) : xasprintf("%s %s", count, unit);
}

static void write_legend(FILE *stream)
{
    int x = MARGIN;
    for (int asleep = 0; asleep < 2; asleep++) {
        for (int own = 1; own >= 0; own--, x += LEGEND_STEP) {
            const struct colour *colour = &colours[asleep][own];
            fprintf(stream, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#%02x%02x%02x\"/>", x,
                    LEGEND_Y, ROW_HEIGHT - 1, ROW_HEIGHT - 1, colour->red, colour->green, colour->blue);
            fprintf(stream, "<text x=\"%d\" y=\"%d\">", x + ROW_HEIGHT + TEXT_INSET, LEGEND_Y + BASELINE);
            write_fitted(stream, _(colour->name), LEGEND_STEP - ROW_HEIGHT - TEXT_INSET);
            fputs("</text>\n", stream);
        }
    }
}

static void write_header(const struct export_data *data, unsigned height, FILE *stream)
{
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
            "font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" font-size=\"12\" fill=\"#1c1c1c\">\n"
            "<style>g:hover rect{stroke:#1c1c1c}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfcfa\"/>\n"
            "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">",
            WIDTH, height, WIDTH, height, MARGIN, TITLE_Y);
    write_fitted(stream, data->title, GRAPH_WIDTH);
    fputs("</text>\n", stream);
    if (!weighs_counts(data->facts))
        write_legend(stream);
}

static double width_of(const struct export_data *data, uint64_t weight_ns)
{
    return GRAPH_WIDTH * (double)weight_ns / (double)data->weight_ns;
}

static void write_box(const struct export_data *data, const struct export_node *node, uint64_t start_ns,
                      unsigned y, FILE *stream)
{
    double x = MARGIN + width_of(data, start_ns), width = width_of(data, node->weight_ns);
    AUTO_FREE char *weight = amount(data, node->weight_ns);

    const char *label = node->depth ? node->label : _("all");
    const struct colour *colour = &colours[node->asleep_ns > node->weight_ns / 2][node->own];
    unsigned shade = (unsigned)(XXH3_64bits(label, strlen(label)) % SHADES); /* tells neighbours apart */

    fputs("<g><title>", stream);
    write_text(stream, label, strlen(label));
    fputs(" (", stream);
    write_text(stream, weight, strlen(weight));
    fprintf(stream, ", %.2f%%)</title>", 100 * width / GRAPH_WIDTH);
    fprintf(stream,
            "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%02x%02x%02x\"/>", x, y,
            MAX(width - 2 * NARROWEST_BOX, NARROWEST_BOX), ROW_HEIGHT - 1, colour->red, colour->green + shade,
            colour->blue + shade / 2);
    if (width >= FEWEST_COLUMNS * COLUMN_WIDTH + 2 * TEXT_INSET) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + BASELINE);
        write_fitted(stream, label, width - 2 * TEXT_INSET);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static int by_parent_and_label(const void *a, const void *b, void *tree)
{
    const struct export_node *first = dict_at(tree, *(const uint32_t *)a);
    const struct export_node *second = dict_at(tree, *(const uint32_t *)b);
    int order = COMPARE(first->parent, second->parent);
    return order ? order : strcmp(first->label, second->label);
}

/* Where each node begins. In this order a parent is placed before its children are. */
static uint64_t *lay_out(struct dict *tree)
{
    uint64_t *starts_ns = xcalloc(tree->count, sizeof *starts_ns);
    AUTO_FREE uint64_t *used_ns = xcalloc(tree->count, sizeof *used_ns);
    AUTO_FREE uint32_t *order = xcalloc(tree->count, sizeof *order);
    for (uint32_t number = 0; number < tree->count; number++)
        order[number] = number;
    qsort_r(order + 1, tree->count - 1, sizeof *order, by_parent_and_label, tree);
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct export_node *node = dict_at(tree, order[i]);
        starts_ns[order[i]] = starts_ns[node->parent] + used_ns[node->parent];
        used_ns[node->parent] += node->weight_ns;
    }
    return starts_ns;
}

void write_svg(const struct export_data *data, FILE *stream)
{
    AUTO(dict_deinit) struct dict tree = export_tree(data);
    AUTO_FREE uint64_t *starts_ns = lay_out(&tree);
    VEC(uint32_t) visible = {0};
    unsigned depth = 0;
    for (uint32_t number = 0; number < tree.count; number++) {
        const struct export_node *node = dict_at(&tree, number);
        if (width_of(data, node->weight_ns) >= NARROWEST_BOX) {
            VEC_PUSH(&visible, number);
            depth = MAX(depth, node->depth);
        }
    }
    write_header(data, HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT + MARGIN, stream);
    VEC_EACH (number, &visible) {
        const struct export_node *node = dict_at(&tree, *number);
        write_box(data, node, starts_ns[*number], HEADER_HEIGHT + (depth - node->depth) * ROW_HEIGHT, stream);
    }
    fputs("</svg>\n", stream);
    VEC_FREE(&visible);
}
