/* A flame graph: callers below, width by weight, and a colour for what the time was or for how it has
 * changed. It refers to nothing outside itself. Its script is always the same, and treats names only as text.
 */
#include <math.h>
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

static const struct colour kernel_colour = {N_("kernel"), 206, 160, 216};

static const struct colour change_colours[] = {
    {N_("less time"), 70, 130, 235}, {N_("no change"), 226, 226, 222}, {N_("more time"), 240, 80, 64}};

/* A click zooms in on a box, and a search marks those whose names hold a text. */
static const char script[] =
    "<script><![CDATA[\n"
    "const byId = id => document.getElementById(id);\n"
    "const boxes = [...document.querySelectorAll('g')].map(group => {\n"
    "  const rect = group.querySelector('rect'), title = group.firstChild.textContent;\n"
    "  const text = group.querySelector('text') || "
    "group.appendChild(document.createElementNS(rect.namespaceURI, 'text'));\n"
    "  const [x, width] = group.getAttribute('data-span').split(' ').map(Number);\n"
    "  const box = {group, rect, text, x, width, y: +rect.getAttribute('y'), fill: "
    "rect.getAttribute('fill'),\n"
    "               name: title.slice(0, title.lastIndexOf(' ('))};\n"
    "  group.onclick = () => zoom(box);\n"
    "  return box;\n"
    "});\n"
    "const root = boxes[0], left = +root.rect.getAttribute('x'), whole = "
    "document.documentElement.getAttribute('width') - 2 * left;\n"
    "function zoom(on) {\n"
    "  for (const box of boxes) {\n"
    "    const from = Math.max(box.x, on.x), to = Math.min(box.x + box.width, on.x + on.width);\n"
    "    const x = left + (from - on.x) / on.width * whole, width = (to - from) / on.width * whole;\n"
    "    box.group.style.display = width > 0.2 ? '' : 'none';\n"
    "    box.group.style.opacity = box.y > on.y ? 0.5 : 1;\n"
    "    const columns = Math.floor((width - 6) / 7.25), name = [...box.name];\n"
    "    box.rect.setAttribute('x', x);\n"
    "    box.rect.setAttribute('width', Math.max(width - 0.6, 0.3));\n"
    "    box.text.setAttribute('x', x + 3);\n"
    "    box.text.setAttribute('y', box.y + 12);\n"
    "    box.text.textContent = columns < 3 ? '' : name.length <= columns ? box.name : name.slice(0, columns "
    "- 1).join('') + '\\u2026';\n"
    "  }\n"
    "}\n"
    "function search(wanted) {\n"
    "  let end = 0, share = 0;\n"
    "  for (const box of [...boxes].sort((a, b) => a.x - b.x)) {\n"
    "    const matches = wanted && box.name.toLowerCase().includes(wanted.toLowerCase());\n"
    "    box.rect.setAttribute('fill', matches ? '#e070e0' : box.fill);\n"
    "    if (matches && box.x + box.width > end) {\n"
    "      share += box.x + box.width - Math.max(box.x, end);\n"
    "      end = box.x + box.width;\n"
    "    }\n"
    "  }\n"
    "  byId('found').textContent = wanted ? wanted + ': ' + (100 * share).toFixed(1) + '%' : '';\n"
    "}\n"
    "const ask = () => search(prompt(byId('search').textContent) || '');\n"
    "byId('search').onclick = ask;\n"
    "window.onkeydown = event => {\n"
    "  if (event.key == '/') { event.preventDefault(); ask(); }\n"
    "  if (event.key == 'Escape') { zoom(root); search(''); }\n"
    "};\n"
    "]]></script>\n";

struct sides {
    uint64_t before_ns, after_ns;
};

/* With a base, a node is as wide as its samples are in whichever profile has more of each. */
struct flame_graph {
    const struct export_data *data;
    struct dict tree;
    struct sides *sides; /* for each node, if there is a base */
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

static void write_key(FILE *stream, int number, const struct colour *colour)
{
    int x = MARGIN + number * LEGEND_STEP;
    fprintf(stream, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"#%02x%02x%02x\"/>", x,
            LEGEND_Y, ROW_HEIGHT - 1, ROW_HEIGHT - 1, colour->red, colour->green, colour->blue);
    fprintf(stream, "<text x=\"%d\" y=\"%d\">", x + ROW_HEIGHT + TEXT_INSET, LEGEND_Y + BASELINE);
    write_fitted(stream, _(colour->name), LEGEND_STEP - ROW_HEIGHT - TEXT_INSET);
    fputs("</text>\n", stream);
}

static void write_legend(const struct export_data *data, FILE *stream)
{
    for (int i = 0; data->base && i < (int)ARRAY_SIZE(change_colours); i++)
        write_key(stream, i, &change_colours[i]);
    for (int i = 0; !data->base && !weighs_counts(data->facts) && i < 4; i++)
        write_key(stream, i, &colours[i / 2][1 - i % 2]);
    bool has_kernel = false;
    VEC_EACH (place, &data->places)
        has_kernel |= place->is_of_kernel;
    if (has_kernel && !data->base)
        write_key(stream, 4, &kernel_colour);
    fprintf(stream,
            "<text id=\"search\" x=\"%d\" y=\"%d\" text-anchor=\"end\" text-decoration=\"underline\">",
            WIDTH - MARGIN, TITLE_Y);
    write_fitted(stream, _("Search"), LEGEND_STEP);
    fprintf(stream, "</text>\n<text id=\"found\" x=\"%d\" y=\"%d\" text-anchor=\"end\"/>\n", WIDTH - MARGIN,
            LEGEND_Y + BASELINE);
}

static void write_header(const struct export_data *data, unsigned height, FILE *stream)
{
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
            "font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" font-size=\"12\" fill=\"#1c1c1c\">\n"
            "<style>g,#search{cursor:pointer}g:hover rect{stroke:#1c1c1c}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfcfa\"/>\n"
            "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">",
            WIDTH, height, WIDTH, height, MARGIN, TITLE_Y);
    write_fitted(stream, data->title, GRAPH_WIDTH - LEGEND_STEP);
    fputs("</text>\n", stream);
    write_legend(data, stream);
}

static struct export_node *node_of(const struct flame_graph *graph, uint32_t number)
{
    return dict_at(&graph->tree, number);
}

static double share_of(const struct flame_graph *graph, uint64_t weight_ns)
{
    return (double)weight_ns / (double)node_of(graph, 0)->weight_ns;
}

static unsigned blend(unsigned from, unsigned to, double part)
{
    return (unsigned)lround(from + ((double)to - from) * part);
}

static struct colour colour_of(const struct flame_graph *graph, uint32_t number, const char *label)
{
    const struct export_node *node = node_of(graph, number);
    if (!graph->data->base) {
        struct colour colour =
            node->is_of_kernel ? kernel_colour : colours[node->asleep_ns > node->weight_ns / 2][node->own];
        unsigned shade = (unsigned)(XXH3_64bits(label, strlen(label)) % SHADES); /* tells neighbours apart */
        return (struct colour){NULL, colour.red, colour.green + shade, colour.blue + shade / 2};
    }
    double before = (double)graph->sides[number].before_ns, after = (double)graph->sides[number].after_ns;
    double part = fabs(after - before) / fmax(fmax(before, after), 1);
    const struct colour *same = &change_colours[1], *far = &change_colours[after > before ? 2 : 0];
    return (struct colour){NULL, blend(same->red, far->red, part), blend(same->green, far->green, part),
                           blend(same->blue, far->blue, part)};
}

static char *describe(const struct flame_graph *graph, uint32_t number)
{
    uint64_t weight_ns = node_of(graph, number)->weight_ns;
    AUTO_FREE char *weight =
        amount(graph->data, graph->data->base ? graph->sides[number].after_ns : weight_ns);
    if (!graph->data->base)
        return xasprintf("%s, %.2f%%", weight, 100 * share_of(graph, weight_ns));
    AUTO_FREE char *before = amount(graph->data, graph->sides[number].before_ns);
    return xasprintf(_("%s before, %s after"), before, weight);
}

static void write_box(const struct flame_graph *graph, uint32_t number, uint64_t start_ns, unsigned y,
                      FILE *stream)
{
    const struct export_node *node = node_of(graph, number);
    double start = share_of(graph, start_ns), share = share_of(graph, node->weight_ns);
    double x = MARGIN + GRAPH_WIDTH * start, width = GRAPH_WIDTH * share;
    const char *label = node->depth ? node->label : _("all");
    struct colour colour = colour_of(graph, number, label);
    AUTO_FREE char *description = describe(graph, number);

    fprintf(stream, "<g data-span=\"%.8f %.8f\"><title>", start, share);
    write_text(stream, label, strlen(label));
    fputs(" (", stream);
    write_text(stream, description, strlen(description));
    fprintf(
        stream,
        ")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%02x%02x%02x\"/>",
        x, y, MAX(width - 2 * NARROWEST_BOX, NARROWEST_BOX), ROW_HEIGHT - 1, colour.red, colour.green,
        colour.blue);
    if (width >= FEWEST_COLUMNS * COLUMN_WIDTH + 2 * TEXT_INSET) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + BASELINE);
        write_fitted(stream, label, width - 2 * TEXT_INSET);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

/* What the base's weights are multiplied by: for as many runs, as long a time, or else as much in all. */
static double scale_of_base(const struct export_data *data)
{
    const struct run_facts *before = data->base->facts, *after = data->facts;
    if (before->launched && after->launched)
        return (double)MAX(after->runs, 1) / MAX(before->runs, 1);
    if (before->watched_ns && after->watched_ns)
        return (double)after->watched_ns / (double)before->watched_ns;
    return (double)data->weight_ns / (double)MAX(data->base->weight_ns, 1);
}

static void add_base(struct flame_graph *graph)
{
    AUTO(dict_deinit) struct dict base = export_tree(graph->data->base);
    AUTO_FREE uint32_t *numbers = xcalloc(base.count, sizeof *numbers);
    double scale = scale_of_base(graph->data);
    graph->sides = xcalloc((size_t)graph->tree.count + base.count, sizeof *graph->sides);
    for (uint32_t number = 0; number < graph->tree.count; number++)
        graph->sides[number].after_ns = node_of(graph, number)->weight_ns;
    for (uint32_t i = 0; i < base.count; i++) {
        const struct export_node *old = dict_at(&base, i);
        numbers[i] = i ? dict_intern(&graph->tree,
                                     &(struct export_node){old->label, .parent = numbers[old->parent]}, NULL)
                       : 0;
        struct export_node *node = node_of(graph, numbers[i]);
        node->depth = old->depth;
        node->self_ns = MAX(node->self_ns, (uint64_t)((double)old->self_ns * scale));
        graph->sides[numbers[i]].before_ns = (uint64_t)((double)old->weight_ns * scale);
    }
    for (uint32_t number = 0; number < graph->tree.count; number++)
        node_of(graph, number)->weight_ns = node_of(graph, number)->self_ns;
    for (uint32_t number = graph->tree.count; --number;)
        node_of(graph, (uint32_t)node_of(graph, number)->parent)->weight_ns +=
            node_of(graph, number)->weight_ns;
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
    struct flame_graph graph = {data, .tree = export_tree(data)};
    if (data->base)
        add_base(&graph);
    AUTO_FREE uint64_t *starts_ns = lay_out(&graph.tree);
    VEC(uint32_t) visible = {0};
    unsigned depth = 0;
    for (uint32_t number = 0; number < graph.tree.count; number++)
        if (GRAPH_WIDTH * share_of(&graph, node_of(&graph, number)->weight_ns) >= NARROWEST_BOX) {
            VEC_PUSH(&visible, number);
            depth = MAX(depth, node_of(&graph, number)->depth);
        }
    write_header(data, HEADER_HEIGHT + (depth + 1) * ROW_HEIGHT + MARGIN, stream);
    VEC_EACH (number, &visible)
        write_box(&graph, *number, starts_ns[*number],
                  HEADER_HEIGHT + (depth - node_of(&graph, *number)->depth) * ROW_HEIGHT, stream);
    fprintf(stream, "%s</svg>\n", script);
    VEC_FREE(&visible);
    free(graph.sides);
    dict_deinit(&graph.tree);
}
