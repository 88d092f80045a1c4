#include "symbols/names.h"

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <setjmp.h>
#include <stdio.h>

#include "base/text.h"

enum {
    MAX_NAME_SIZE = 8192
};

static const char DIGITS[] = "0123456789", CALL_OPERATOR[] = "::operator()";

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_clone_word(const char *word)
{
    static const char *const words[] = {"cold",     "constprop",   "isra",       "part",
                                        "lto_priv", "llvm",        "localalias", "clone",
                                        "__uniq",   "specialized", "__part"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

/* Cuts one ".cold" or ".isra.0", or the ".0" of a local name. "main._omp_fn.0" keeps its number. */
static bool cut_suffix(char *name)
{
    char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return false;
    bool is_number = dot[1] && !dot[1 + strspn(dot + 1, DIGITS)];
    if (!is_number && !is_clone_word(dot + 1))
        return false;
    *dot = '\0';
    const char *word = strrchr(name, '.');
    if (!is_number || !word || is_clone_word(word + 1) || names_is_mangled(name))
        return true;
    *dot = '.';
    return false;
}

bool names_is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

bool names_is_part(const char *symbol)
{
    return text_matches("*.cold", symbol) || text_matches("*.cold.[0-9]*", symbol) ||
           text_matches("*.part.[0-9]*", symbol) || strstr(symbol, ".__part.");
}

struct demangled {
    char text[MAX_NAME_SIZE];
    size_t length;
    jmp_buf too_long; /* a short symbol can stand for gigabytes */
};

static void append_demangled(const char *piece, size_t length, void *context)
{
    struct demangled *name = context;
    if (length >= sizeof name->text - name->length)
        longjmp(name->too_long, 1);
    memcpy(name->text + name->length, piece, length);
    name->length += length;
    name->text[name->length] = '\0';
}

static bool demangle(const char *symbol, struct demangled *name)
{
    if (setjmp(name->too_long))
        return false;
    name->length = 0;
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_demangled, name))
        return name->length > 0;
    name->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append_demangled, name) && name->length > 0;
}

/* Just after the parenthesis that closes the one at `open`. */
static const char *after_parentheses(const char *open)
{
    size_t depth = 0;
    do {
        depth += *open == '(';
        depth -= *open == ')';
        open++;
    } while (depth && *open);
    return open;
}

/* Where the text goes on, if it starts with something that nobody writes as part of a name. */
static const char *skip_clutter(const char *name, const char *text)
{
    static const char anonymous[] = "(anonymous namespace)::";
    if (starts_with(text, anonymous))
        return text + strlen(anonymous);
    if (starts_with(text, "[abi:") && strchr(text, ']'))
        return strchr(text, ']') + 1;
    if (text > name && text[-1] == '}' && starts_with(text, CALL_OPERATOR))
        return text + strlen(CALL_OPERATOR);
    size_t keyword = strlen("operator");
    if (*text != '(' || (text - name >= (ptrdiff_t)keyword && starts_with(text - keyword, "operator()")))
        return text;

    /* The parameters of a lambda, or of the function around a local name. */
    const char *after = after_parentheses(text);
    if (starts_with(after, " const"))
        after += strlen(" const");
    return *after == '#' || starts_with(after, "::") ? after : text;
}

/* clang calls a lambda "$_0" where others say "{lambda#1}". Where the text goes on after one, or NULL. */
static const char *skip_clang_lambda(const char *text, unsigned long *number)
{
    if (!starts_with(text, "$_"))
        return NULL;
    char *end;
    *number = strtoul(text + 2, &end, 10) + 1;
    return starts_with(end, CALL_OPERATOR) ? end + strlen(CALL_OPERATOR) : NULL;
}

/* libiberty gives up on Rust's older names at the first letter outside ASCII, and leaves the rest as it is.
 * Where the text goes on after one of their escapes, which it has written to `letter`; or NULL. */
static const char *skip_rust_escape(const char *text, char letter[8])
{
    static const char *const escapes[][2] = {{"$LT$", "<"}, {"$GT$", ">"}, {"$RF$", "&"}, {"$BP$", "*"},
                                             {"$LP$", "("}, {"$RP$", ")"}, {"$C$", ","},  {"..", "::"}};
    for (size_t i = 0; i < ARRAY_SIZE(escapes); i++)
        if (starts_with(text, escapes[i][0])) {
            stpcpy(letter, escapes[i][1]);
            return text + strlen(escapes[i][0]);
        }
    size_t digits = starts_with(text, "$u") ? strspn(text + 2, "0123456789abcdef") : 0;
    if (digits < 2 || digits > 5 || text[2 + digits] != '$')
        return NULL;
    text_from_units(letter, 8, &(uint32_t){(uint32_t)strtoul(text + 2, NULL, 16)}, 1, sizeof(uint32_t));
    return text + 3 + digits;
}

static const char *without_clutter(struct strings *pool, const char *name)
{
    char tidy[MAX_NAME_SIZE]; /* no replacement is longer than what it replaces */
    size_t length = 0;
    bool is_escaped = strstr(name, "$u");
    for (const char *text = name, *next; *text; text = next) {
        unsigned long number;
        char letter[8];
        if (is_escaped && (next = skip_rust_escape(text, letter)))
            length = (size_t)(stpcpy(tidy + length, letter) - tidy);
        else if ((next = skip_clang_lambda(text, &number)))
            length += (size_t)snprintf(tidy + length, sizeof tidy - length, "{lambda#%u}", (uint16_t)number);
        else if ((next = skip_clutter(name, text)) == text)
            tidy[length++] = *next++;
    }
    return strings_intern_bytes(pool, tidy, length);
}

const char *names_readable(struct strings *pool, const char *symbol)
{
    AUTO_FREE char *name = xstrndup(symbol, *symbol ? 1 + strcspn(symbol + 1, "@") : 0);
    while (cut_suffix(name))
        continue;

    struct demangled demangled;
    if (names_is_mangled(name) && demangle(name, &demangled))
        return without_clutter(pool, demangled.text);

    /* gfortran: __module_MOD_procedure */
    const char *separator = starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    if (separator)
        return strings_format(pool, "%.*s::%s", (int)(separator - name - 2), name + 2,
                              separator + strlen("_MOD_"));
    return strings_intern(pool, name);
}

const char *names_readable_go(struct strings *pool, const char *symbol)
{
    const char *dot = strrchr(symbol, '.');
    bool has_abi = dot && (strcmp(dot, ".abi0") == 0 || strcmp(dot, ".abiinternal") == 0);
    return strings_intern_bytes(pool, symbol, has_abi ? (size_t)(dot - symbol) : strlen(symbol));
}

const char *names_path(struct strings *pool, const char *folder, const char *path)
{
    AUTO_FREE char *joined =
        *path != '/' && folder && *folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    size_t root = *joined == '/', length = root, removable = 0;
    char *rest = joined + root;
    for (const char *part; (part = strsep(&rest, "/"));) {
        bool is_parent = strcmp(part, "..") == 0;
        if (is_parent && removable) {
            const char *slash = memrchr(joined + root, '/', length - root);
            length = slash ? (size_t)(slash - joined) : root;
            removable--;
        } else if (*part && strcmp(part, ".") != 0 && !(is_parent && root)) {
            if (length > root)
                joined[length++] = '/';
            size_t size = strlen(part);
            memmove(joined + length, part, size + 1);
            length += size;
            removable += !is_parent;
        }
    }
    return strings_intern_bytes(pool, joined, length);
}
