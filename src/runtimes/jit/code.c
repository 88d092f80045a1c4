#include "runtimes/jit/code.h"

#include "base/text.h"

enum {
    PAGE_BITS = 12,
    MAX_PIECE_SIZE = 64 << 20,
    MAX_LINKS = 16 << 20,
};

/* Each page has a list of the pieces that touch it, latest first, so a map that grows is never sorted. */
struct jit_link {
    uint32_t piece;
    uint32_t earlier; /* a link's index plus one, or 0 */
};

struct jit_page {
    uint64_t number;
    uint64_t latest;
};

struct jit_code jit_code_in(struct strings *pool)
{
    return (struct jit_code){.pool = pool, .pages = DICT_OF(struct jit_page, latest)};
}

void jit_code_deinit(struct jit_code *code)
{
    VEC_FREE(&code->pieces);
    VEC_FREE(&code->spans);
    VEC_FREE(&code->links);
    dict_deinit(&code->pages);
}

void jit_code_add(struct jit_code *code, struct jit_piece piece)
{
    if (piece.size > MAX_PIECE_SIZE || piece.start + piece.size <= piece.start ||
        code->links.count > MAX_LINKS)
        return;
    for (uint64_t number = piece.start >> PAGE_BITS; number <= (piece.start + piece.size - 1) >> PAGE_BITS;
         number++) {
        struct jit_page *page = dict_put(&code->pages, &number, NULL);
        VEC_PUSH(&code->links, (struct jit_link){(uint32_t)code->pieces.count, (uint32_t)page->latest});
        page->latest = code->links.count;
    }
    VEC_PUSH(&code->pieces, piece);
}

const struct jit_piece *jit_code_find(const struct jit_code *code, uint64_t address)
{
    uint64_t number = address >> PAGE_BITS;
    const struct jit_page *page = dict_get(&code->pages, &number);
    for (uint64_t link = page ? page->latest : 0; link; link = code->links.items[link - 1].earlier) {
        const struct jit_piece *piece = &code->pieces.items[code->links.items[link - 1].piece];
        if (address - piece->start < piece->size)
            return piece;
    }
    return NULL;
}

/* Cuts ":123" from the end of `text`, and returns the number, or 0. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':'), *end;
    unsigned long number = colon ? strtoul(colon + 1, &end, 10) : 0;
    if (!number || *end)
        return 0;
    *colon = '\0';
    return (uint32_t)number;
}

/* "JS:*name /path/file.js:12:3". The mark tells the tier of the compiler, and all tiers are one function. */
static bool parse_v8(struct strings *pool, char *label, struct location *function)
{
    static const char *const kinds[] = {"JS:*",   "LazyCompile:*", "Function:*",
                                        "Eval:*", "Script:*",      "InterpretedFunction:*"};
    size_t kind = 0;
    while (kind < ARRAY_SIZE(kinds) && !text_matches(kinds[kind], label))
        kind++;
    if (kind == ARRAY_SIZE(kinds))
        return false;
    char *name = strchr(label, ':') + 1;
    name += strspn(name, "~^+*'");
    char *place = strstr(name, " /");
    if (!place)
        place = strrchr(name, ' ');
    if (place) {
        *place++ = '\0';
        uint32_t last = cut_number(place), before = cut_number(place);
        function->function_line = before ? before : last;
        function->function_file =
            strings_intern(pool, place + (text_matches("file:///*", place) ? strlen("file://") : 0));
    }
    function->function = *name ? strings_intern(pool, name)
                               : strings_format(pool, "{%s:%u}", text_base_name(function->function_file),
                                                function->function_line);
    return true;
}

/* "int shop.Cart.total(int, java.lang.String)" */
static char *java_name(char *label)
{
    if (!text_matches("?* ?*.?*(*)", label))
        return NULL;
    char *name = strchr(label, ' ') + 1, *end = name + strcspn(name, " (");
    if (*end != '(' || end == name)
        return NULL;
    *end = '\0';
    return name;
}

/* "$lists:map/2", and "$lists:map/2-CodeInfoPrologue" for the few bytes before it. */
static char *erlang_name(char *label)
{
    char *prologue = strstr(label, "-CodeInfoPrologue");
    if (prologue)
        *prologue = '\0';
    return label + text_matches("$?*:*", label);
}

struct location jit_code_parse_label(struct jit_code *code, const char *label)
{
    AUTO_FREE char *text = xstrdup(label);
    struct location function = {.file = "", .function_file = ""};
    if (!parse_v8(code->pool, text, &function)) {
        const char *name = java_name(text);
        function.function = strings_intern(code->pool, name ? name : erlang_name(text));
    }
    return function;
}
