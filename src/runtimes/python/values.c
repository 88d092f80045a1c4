/* The variables of a frame as text, much as repr() writes them. No code of the target is run. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/i18n.h"
#include "runtimes/python/python.h"

enum {
    LONGEST_SUMMARY = 100, /* beyond which no further item is begun */
    SUMMARY_ITEMS = 8,
    SUMMARY_DEPTH = 2,
    INNER_QUOTED = 40,
    CODE_OPTIMIZED = 1, /* it is a function's, whose variables are all in slots */
    CODE_VARARGS = 4,
    CODE_VARKEYWORDS = 8,
};

/* What a value holds. */
struct python_contents {
    enum {
        HOLDS_NOTHING,
        HOLDS_SEQUENCE,
        HOLDS_MAPPING,
        HOLDS_ATTRIBUTES
    } form;
    const char *brackets;
    uint64_t count;
    python_items items; /* the first of them */
};

static bool is_named(const struct python_type *type, const char *name)
{
    return strcmp(type->name, name) == 0;
}

static struct python_contents contents_of(struct python *python, uint64_t object,
                                          const struct python_type *type, size_t most)
{
    struct python_contents contents = {.form = HOLDS_SEQUENCE, .brackets = "{}"};
    if (type->flags & (TYPE_LIST | TYPE_TUPLE)) {
        bool is_list = type->flags & TYPE_LIST;
        uint64_t first =
            is_list ? WORD(python, object, list_items) : object + (uint64_t)python->at.tuple_items;
        contents.brackets = is_list ? "[]" : "()";
        contents.count = python_member(python, object, 0);
        for (uint64_t i = 0; i < MIN(contents.count, most); i++)
            VEC_PUSH(&contents.items,
                     (struct python_item){.value = python_slot(python, first + i * sizeof first)});
    } else if (type->flags & TYPE_DICT) {
        contents.form = HOLDS_MAPPING;
        contents.count = WORD(python, object, dict_used);
        python_dict_items(python, object, most, &contents.items);
    } else if (is_named(type, "set") || is_named(type, "frozenset")) {
        contents.count = WORD(python, object, set_used);
        python_set_items(python, object, most, &contents.items);
    } else {
        if (!(type->flags & (TYPE_OF_TYPES | TYPE_INT | TYPE_STRING | TYPE_BYTES)) &&
            !is_named(type, "module"))
            python_attributes(python, object, 4 * (size_t)MAX_CHILDREN, &contents.items);
        contents.count = contents.items.count;
        contents.items.count = MIN(contents.count, most);
        contents.form = contents.count ? HOLDS_ATTRIBUTES : HOLDS_NOTHING;
    }
    return contents;
}

static void add_integer(struct python *python, struct phrase *text, uint64_t object)
{
    int64_t digits;
    char decimal[48] = "", *first = decimal + sizeof decimal - 1;
    unsigned __int128 value = python_integer(python, object, &digits);
    if (digits > PYTHON_DIGITS || digits < -PYTHON_DIGITS) {
        phrase_add(text, _("<int of about %.0f digits>"), fabs((double)digits) * 9.03);
        return;
    }
    do
        *--first = (char)('0' + (int)(value % 10));
    while (value /= 10);
    phrase_add(text, "%s%s", digits < 0 ? "-" : "", first);
}

static void add_float(struct phrase *text, uint64_t bits)
{
    double value;
    char decimal[32];
    memcpy(&value, &bits, sizeof value);
    int precision = 15;
    do
        snprintf(decimal, sizeof decimal, "%.*g", precision, value);
    while (strtod(decimal, NULL) != value && ++precision <= 17);
    phrase_add(text, "%s%s", decimal, strpbrk(decimal, ".en") ? "" : ".0");
}

static void add_text(struct python *python, struct phrase *text, uint64_t object, bool is_bytes, size_t most)
{
    char bytes[MOST_QUOTED + 1];
    bool has_more = is_bytes && python_member(python, object, 0) > most;
    ssize_t size = is_bytes ? (ssize_t)MIN(python_member(python, object, 0), most)
                            : python_string(python, object, bytes, most + 1, &has_more);
    python->has_failed |=
        size < 0 || (is_bytes && !memory_read(python->base.memory, object + (uint64_t)python->at.bytes_data,
                                              bytes, (size_t)size));
    phrase_add(text, "%s", is_bytes ? "b" : "");
    phrase_add_quoted(text, '\'', bytes, python->has_failed ? 0 : (size_t)size, has_more);
}

/* False if it is none of those that hold no other value. */
static bool add_simple(struct python *python, struct phrase *text, uint64_t object,
                       const struct python_type *type, unsigned depth)
{
    int64_t digits;
    if (is_named(type, "NoneType")) {
        phrase_add(text, "None");
    } else if (is_named(type, "bool")) {
        phrase_add(text, python_integer(python, object, &digits) ? "True" : "False");
    } else if (type->flags & TYPE_INT) {
        add_integer(python, text, object);
    } else if (is_named(type, "float")) {
        add_float(text, python_member(python, object, 0));
    } else if (type->flags & (TYPE_STRING | TYPE_BYTES)) {
        add_text(python, text, object, type->flags & TYPE_BYTES, depth ? INNER_QUOTED : MOST_QUOTED);
    } else if (type->flags & TYPE_OF_TYPES) {
        const struct python_item name = {.c_name = WORD(python, object, type_name)};
        phrase_add(text, "<class %s>", python_item_name(python, &name).text);
    } else if (is_named(type, "function")) {
        const struct python_item name = {.key = WORD(python, object, function_name)};
        phrase_add(text, "<function %s>", python_item_name(python, &name).text);
    } else {
        return false;
    }
    return true;
}

static void add_value(struct python *python, struct phrase *text, uint64_t object, unsigned depth);

static void add_contents(struct python *python, struct phrase *text, const struct python_contents *contents,
                         unsigned depth)
{
    size_t shown = 0;
    for (; shown < contents->items.count && text->length < LONGEST_SUMMARY; shown++) {
        const struct python_item *item = &contents->items.items[shown];
        phrase_add(text, "%s", shown ? ", " : "");
        if (contents->form == HOLDS_ATTRIBUTES) {
            phrase_add(text, "%s=", python_item_name(python, item).text);
        } else if (contents->form == HOLDS_MAPPING) {
            add_value(python, text, item->key, depth + 1);
            phrase_add(text, ": ");
        }
        add_value(python, text, item->value, depth + 1);
    }
    if (shown < contents->count)
        phrase_add(text, "%s...", shown ? ", " : "");
}

static void add_value(struct python *python, struct phrase *text, uint64_t object, unsigned depth)
{
    struct python_type type = python_type_of(python, object);
    python->has_failed |= !*type.name;
    if (add_simple(python, text, object, &type, depth))
        return;
    struct python_contents contents =
        contents_of(python, object, &type, depth < SUMMARY_DEPTH ? SUMMARY_ITEMS : 0);
    bool is_plain = is_named(&type, "list") || is_named(&type, "tuple") || is_named(&type, "dict") ||
                    (is_named(&type, "set") && contents.count);
    if (contents.form == HOLDS_NOTHING) {
        phrase_add(text, "<%s at %#" PRIx64 ">", type.name, object);
    } else if (contents.form == HOLDS_ATTRIBUTES || (!is_plain && !contents.count)) {
        phrase_add(text, "%s(", type.name);
        add_contents(python, text, &contents, depth);
        phrase_add(text, ")");
    } else {
        phrase_add(text, "%s%s%c", is_plain ? "" : type.name, is_plain ? "" : "(", contents.brackets[0]);
        add_contents(python, text, &contents, depth);
        phrase_add(text, "%s%c%s",
                   contents.count == 1 && contents.items.count && type.flags & TYPE_TUPLE ? "," : "",
                   contents.brackets[1], is_plain ? "" : ")");
        if (!depth && contents.count > SUMMARY_ITEMS)
            phrase_add(text, _(" (%zu items)"), (size_t)contents.count);
    }
    VEC_FREE(&contents.items);
}

static void add_variable(struct python *python, const char *name, uint64_t object, bool is_argument,
                         variable_list *variables)
{
    struct phrase text = {0};
    python->has_failed = false;
    struct python_type type = python_type_of(python, object);
    struct python_contents contents = contents_of(python, object, &type, 0);
    add_value(python, &text, object, 0);
    bool known = !python->has_failed;
    VEC_PUSH(variables, (struct variable){xstrdup(name), xstrdup(type.name),
                                          xstrdup(known ? text.text : _("<unreadable>")), is_argument, known,
                                          known && contents.count});
    VEC_FREE(&contents.items);
}

/* A module's variables are its globals, but for its functions, classes and imports. */
static void list_globals(struct python *python, uint64_t frame, python_items *items)
{
    python_items globals = {0};
    python_dict_items(python, WORD(python, frame, frame_globals), 16 * (size_t)MAX_CHILDREN, &globals);
    VEC_EACH (item, &globals) {
        struct python_type type = python_type_of(python, item->value);
        if (!(type.flags & TYPE_OF_TYPES) && !strstr(type.name, "function") && !is_named(&type, "module") &&
            strncmp(python_item_name(python, item).text, "__", 2) != 0)
            VEC_PUSH(items, *item);
    }
    VEC_FREE(&globals);
}

/* Those that are set. Returns how many of them are arguments. */
static size_t list_variables(struct python *python, uint64_t frame, python_items *items)
{
    uint64_t code = python_code_of(python, frame);
    int32_t flags = INT(python, code, code_flags);
    int64_t arguments = (int64_t)INT(python, code, code_arguments) + INT(python, code, code_keywords) +
                        !!(flags & CODE_VARARGS) + !!(flags & CODE_VARKEYWORDS);
    size_t kept = 0, kept_arguments = 0;
    python_locals(python, frame, items);
    VEC_EACH (item, items) {
        if (python_is(python, item->value, "cell"))
            item->value = python_member(python, item->value, 0);
        kept_arguments += item->value && item - items->items < arguments;
        if (item->value)
            items->items[kept++] = *item;
    }
    items->count = kept;
    if (code && !(flags & CODE_OPTIMIZED))
        list_globals(python, frame, items);
    return kept_arguments;
}

void python_read_variables(struct interpreter *interpreter, uint64_t record, const uint32_t *path,
                           size_t path_length, variable_list *variables)
{
    struct python *python = (struct python *)interpreter;
    struct python_contents level = {.form = HOLDS_ATTRIBUTES};
    size_t arguments = list_variables(python, record, &level.items);
    level.count = level.items.count;
    level.items.count = MIN(level.count, MAX_CHILDREN);
    for (size_t i = 0; i < path_length; i++) {
        uint64_t object = path[i] < level.items.count ? level.items.items[path[i]].value : 0;
        struct python_type type = python_type_of(python, object);
        VEC_FREE(&level.items);
        level = contents_of(python, object, &type, MAX_CHILDREN);
    }
    for (size_t i = 0; i < level.items.count; i++) {
        const struct python_item *item = &level.items.items[i];
        struct phrase name =
            level.form == HOLDS_ATTRIBUTES ? python_item_name(python, item) : (struct phrase){1, "["};
        if (level.form == HOLDS_MAPPING)
            add_value(python, &name, item->key, 1);
        if (level.form != HOLDS_ATTRIBUTES)
            phrase_add(&name, level.form == HOLDS_MAPPING ? "]" : "%zu]", i);
        add_variable(python, name.text, item->value, !path_length && i < arguments, variables);
    }
    if (level.count > level.items.count)
        variables_add_rest(variables, level.count - level.items.count);
    VEC_FREE(&level.items);
}
