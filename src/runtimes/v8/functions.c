/* The names, scripts and lines of JavaScript's functions. */
#include <limits.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtimes/v8/v8.h"

enum {
    SHARED_DATA = 8,
    INTERPRETER_DATA_BYTECODE = 8,
    DEBUG_SCRIPT = 24,
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
    SCOPE_LOCAL_COUNT = 24,
    FIRST_HASHED_COUNT = 75, /* of locals, whose names then are one table */

    NAME_SIZE = 256,
    MOST_CHARACTERS = 1 << 27, /* of one script */
    MOST_FUNCTIONS = 1 << 16,  /* then they are forgotten, with the scripts */
    MOST_LINES = 1 << 23,
    CHUNK_UNITS = 1 << 15,
};

struct v8_script {
    uint64_t address, id; /* the second tells it from an earlier one there */
    const char *file;
    int64_t first_line;
    uint32_t first, count; /* of `line_starts`; none if its source could not be read */
    uint32_t length;
};

struct v8_function {
    uint64_t address, name, script, script_id, number;
    const char *text;
    int64_t start;
};

uint64_t v8_function_of(const struct v8 *v8, uint64_t closure)
{
    return v8_is_object(closure) ? v8_as(v8, v8_field(v8, closure, v8->at.closure_shared), v8->is.shared_type)
                                 : 0;
}

uint64_t v8_bytecode_of(const struct v8 *v8, uint64_t function)
{
    uint64_t data = v8_field(v8, function, SHARED_DATA);
    if (v8_as(v8, data, v8->is.code_type))
        data = v8_field(v8, data, v8->at.code_data);
    if (v8_as(v8, data, v8->is.interpreter_data_type))
        data = v8_field(v8, data, INTERPRETER_DATA_BYTECODE);
    return v8_as(v8, data, v8->is.bytecode_type);
}

/* V8 counts a script's lines only when it is asked for one. They end here as they do in a view of the source.
 */
static bool count_lines(struct v8 *v8, struct v8_characters source)
{
    AUTO_FREE uint8_t *units = xmalloc(CHUNK_UNITS * sizeof(uint16_t));
    unsigned last = 0;
    VEC_PUSH(&v8->line_starts, 0);
    for (uint32_t done = 0; done < source.count; done += CHUNK_UNITS) {
        size_t count = MIN(source.count - done, CHUNK_UNITS);
        if (v8->line_starts.count > 2UL * MOST_LINES ||
            !memory_read(v8->base.memory, source.address + (uint64_t)done * source.width, units,
                         count * source.width))
            return false;
        for (size_t i = 0; i < count; i++) {
            unsigned unit =
                source.width == 1 ? units[i] : units[2 * i] | (unsigned)units[2 * i + 1] << CHAR_BIT;
            if (unit == '\n' && last == '\r')
                v8->line_starts.items[v8->line_starts.count - 1]++;
            else if (unit == '\n' || unit == '\r')
                VEC_PUSH(&v8->line_starts, done + (uint32_t)i + 1);
            last = unit;
        }
    }
    return true;
}

/* A module is named by its URL. */
static void make_path(char *name)
{
    if (!text_begins_with(name, "file:///"))
        return;
    for (const char *next = name + strlen("file://"); *next && !strchr("?#", *next); name++) {
        bool is_escaped = *next == '%' && strspn(next + 1, "0123456789ABCDEFabcdef") >= 2;
        *name = (char)(is_escaped ? strtol((char[]){next[1], next[2], '\0'}, NULL, 16) : *next);
        next += is_escaped ? 3 : 1;
    }
    *name = '\0';
}

/* NULL if the collector has got in the way. */
static const struct v8_script *script_at(struct v8 *v8, uint64_t address)
{
    struct v8_script script = {address, v8_field(v8, address, SCRIPT_ID),
                               .first = (uint32_t)v8->line_starts.count};
    const struct v8_script *known = dict_get(&v8->scripts, &script);
    if (known)
        return known;
    char name[PATH_MAX];
    uint64_t source = v8_field(v8, address, SCRIPT_SOURCE), name_object = v8_field(v8, address, SCRIPT_NAME);
    struct v8_characters characters = v8_characters_of(v8, source);
    bool is_named = v8_read_string(v8, name_object, name, sizeof name);
    make_path(name);
    bool is_counted = characters.count && characters.count <= MOST_CHARACTERS && count_lines(v8, characters);
    if (!is_named || v8_type_of(v8, source) == V8_NO_TYPE) {
        v8->line_starts.count = script.first;
        return NULL;
    }
    v8->line_starts.count = is_counted ? v8->line_starts.count : script.first;
    script.count = (uint32_t)v8->line_starts.count - script.first;
    script.length = characters.count;
    script.first_line = v8_integer(v8_field(v8, address, SCRIPT_FIRST_LINE));
    script.file = module_set_keep(v8->base.modules, *name ? name : "<eval>");
    return memcpy(dict_put(&v8->scripts, &script, NULL), &script, sizeof script);
}

static uint32_t line_at(const struct v8 *v8, const struct v8_script *script, int64_t position)
{
    if (!script->count || position < 0 || position > script->length)
        return 0;
    uint32_t low = 0, high = script->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (v8->line_starts.items[script->first + middle] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)MAX(script->first_line + low, 0);
}

/* After the names and kinds of its locals, a function's scope has its name, a number, and the name that was
 * inferred for it. Function 0 is the script itself. */
static void name_function(struct v8 *v8, struct v8_function *function)
{
    char name[NAME_SIZE] = "";
    uint64_t scope = v8_as(v8, function->name, v8->is.scope_type);
    uint64_t locals = (uint32_t)v8_integer(v8_field(v8, scope, SCOPE_LOCAL_COUNT));
    uint64_t slot = v8->at.scope_names + (locals < FIRST_HASHED_COUNT ? locals : 1) + locals;
    if (function->number) {
        if (!v8_read_string(v8, scope ? v8_field(v8, scope, slot * WORD_SIZE) : function->name, name,
                            sizeof name) ||
            (!*name && !v8_read_string(v8, v8_field(v8, scope, (slot + 2) * WORD_SIZE), name, sizeof name)))
            return;
        uint64_t start = v8_field(v8, scope, (v8->at.scope_start ?: slot + 3) * WORD_SIZE);
        function->start = scope && !(uint32_t)start ? v8_integer(start) : -1;
    }
    function->text = module_set_keep(v8->base.modules, *name ? name : "(anonymous)");
}

struct script_frame v8_frame(struct v8 *v8, uint64_t address, int64_t position)
{
    if (!v8->functions.record_size || v8->functions.count >= MOST_FUNCTIONS ||
        v8->line_starts.count >= MOST_LINES) {
        dict_deinit(&v8->functions);
        dict_deinit(&v8->scripts);
        v8->functions = DICT_OF(struct v8_function, text);
        v8->scripts = DICT_OF(struct v8_script, file);
        v8->line_starts.count = 0;
    }
    uint64_t holder = v8_field(v8, v8_as(v8, address, v8->is.shared_type), v8->at.shared_script);
    if (v8_as(v8, holder, v8->is.debug_type))
        holder = v8_field(v8, holder, DEBUG_SCRIPT);
    const struct v8_script *script = v8_as(v8, holder, v8->is.script_type) ? script_at(v8, holder) : NULL;
    if (!script)
        return (struct script_frame){0};
    struct v8_function key = {address, v8_field(v8, address, v8->at.shared_name), holder, script->id,
                              .number = (uint32_t)v8_field(v8, address, v8->at.shared_number)};
    struct v8_function *function = dict_put(&v8->functions, &key, NULL);
    if (!function->text)
        name_function(v8, function);
    if (!function->text)
        return (struct script_frame){0};
    struct location location = {
        function->text, script->file, script->file,
        line_at(v8, script, position == V8_START_POSITION ? function->start : position),
        line_at(v8, script, function->start)};
    return (struct script_frame){module_add_place(v8->base.scripts, &location), address, 0};
}
