#include "formats/export/data.h"

static char *stack_text(const struct dict *tree, const struct export_node *leaf)
{
    size_t size = 0;
    for (const struct export_node *node = leaf; node->depth; node = dict_at(tree, (uint32_t)node->parent))
        size += strlen(node->label) + 1;
    char *text = xmalloc(size), *start = text + size;
    for (const struct export_node *node = leaf; node->depth; node = dict_at(tree, (uint32_t)node->parent)) {
        *--start = node == leaf ? '\0' : ';';
        /* The format has no escape for a semicolon, such as that of Rust's [u8; 4]. */
        for (size_t i = strlen(node->label); i-- > 0;)
            *--start = (char)(node->label[i] == ';' ? ':' : node->label[i]);
    }
    return text;
}

struct folded_line {
    char *stack;
    uint64_t weight_ns;
};

static int by_stack(const void *a, const void *b)
{
    return strcmp(((const struct folded_line *)a)->stack, ((const struct folded_line *)b)->stack);
}

void write_folded(const struct export_data *data, FILE *stream)
{
    AUTO(dict_deinit) struct dict tree = export_tree(data);
    VEC(struct folded_line) lines = {0};
    for (uint32_t number = 1; number < tree.count; number++) {
        const struct export_node *node = dict_at(&tree, number);
        if (node->self_ns)
            VEC_PUSH(&lines, (struct folded_line){stack_text(&tree, node), node->self_ns});
    }
    VEC_SORT(&lines, by_stack);
    VEC_EACH (line, &lines) {
        AUTO_FREE char *count = export_decimal(data, line->weight_ns, NS_PER_US);
        fprintf(stream, "%s %s\n", line->stack, count);
        free(line->stack);
    }
    VEC_FREE(&lines);
}
