/* The names, files and lines of Java's methods. */
#include <fnmatch.h>
#include <sys/param.h>
#include <xxhash.h>

#include "runtimes/hotspot/hotspot.h"

enum {
    MOST_METHODS = 1 << 16, /* then they are forgotten, and so are the places */
    MOST_PLACES = 1 << 18,
    MOST_SYMBOL_SIZE = 400,
    MOST_LINE_BYTES = 32 << 10,
};

struct java_place {
    uint64_t stamp;
    int64_t index;
    uint64_t place;
};

/* A number has up to five bytes, and ends with the first that is low. From Java 20 on no byte is 0. */
uint32_t hotspot_read_number(const struct hotspot *vm, struct reader *reader)
{
    enum {
        HIGH_BYTE = 192,
        DIGIT_BITS = 6,
        MOST_BYTES = 5,
        FIRST_WITHOUT_ZERO = 20,
    };
    uint32_t number = 0, byte = HIGH_BYTE;
    for (unsigned i = 0; i < MOST_BYTES && byte >= HIGH_BYTE; i++) {
        byte = read_u8(reader);
        number += (byte - (vm->version >= FIRST_WITHOUT_ZERO)) << DIGIT_BITS * i;
    }
    return number;
}

static bool add_symbol(const struct hotspot *vm, uint64_t symbol, struct phrase *text)
{
    char bytes[MOST_SYMBOL_SIZE];
    size_t length = MIN(GET(vm, symbol, symbol_length), sizeof bytes);
    if (!length || !memory_read(vm->base.memory, symbol + vm->at.symbol_text.at, bytes, length) ||
        memchr(bytes, '\0', length))
        return false;
    phrase_add(text, "%.*s", (int)length, bytes);
    return true;
}

bool hotspot_add_constant(const struct hotspot *vm, uint64_t pool, uint64_t index, struct phrase *text)
{
    return index && index < GET(vm, pool, pool_length) &&
           add_symbol(vm, memory_word(vm->base.memory, pool + vm->at.pool_size.at + index * WORD_SIZE), text);
}

/* A symbol begins with the count of its users, and then a random number. */
uint64_t hotspot_class_stamp(const struct hotspot *vm, uint64_t class)
{
    uint64_t name = GET(vm, class, class_name);
    return name ^ memory_word(vm->base.memory, name + sizeof(uint16_t));
}

static void replace_all(char *text, char old, char new)
{
    while ((text = strchr(text, old)))
        *text++ = new;
}

/* The name of a class that was made at run time ends in its address, which differs from run to run. */
bool hotspot_add_class_name(const struct hotspot *vm, uint64_t class, struct phrase *text)
{
    char *name = text->text + text->length;
    if (!add_symbol(vm, GET(vm, class, class_name), text))
        return false;
    const char *address = strstr(name, "+0x");
    if (address)
        phrase_cut(text, (size_t)(address - text->text));
    replace_all(name, '/', '.');
    return true;
}

static int64_t read_difference(const struct hotspot *vm, struct reader *reader)
{
    uint32_t number = hotspot_read_number(vm, reader);
    return number & 1 ? -(int64_t)(number >> 1) - 1 : number >> 1;
}

/* The table follows the bytecode. It has the differences from entry to entry, most of them in one byte. */
static uint32_t find_line(const struct hotspot *vm, const struct java_method *method, int64_t index)
{
    enum {
        LINE_BITS = 3,
        ESCAPE = 0xff,
        USUAL_BYTES = 256,
    };
    uint8_t bytes[MOST_LINE_BYTES];
    const struct memory *memory = vm->base.memory;
    size_t size = method->has_lines ? MIN(USUAL_BYTES + 2 * method->code.size, sizeof bytes) : 0;
    struct reader reader = {bytes, memory->read(memory, method->code.start + method->code.size, bytes, size),
                            false};
    int64_t at = 0, line = 0, best_at = -1, best_line = 0;
    for (uint8_t byte; (byte = read_u8(&reader));) {
        at += byte == ESCAPE ? read_difference(vm, &reader) : byte >> LINE_BITS;
        line += byte == ESCAPE ? read_difference(vm, &reader) : byte & ((1 << LINE_BITS) - 1);
        if (at <= index && (at > best_at || (at == best_at && at < index))) {
            best_at = at;
            best_line = line;
        }
    }
    return !reader.failed && best_line > 0 && best_line <= UINT16_MAX ? (uint32_t)best_line : 0;
}

/* Like a stack trace, a stack leaves out the classes that stand between a call and a lambda or a handle. */
static bool name_method(struct hotspot *vm, struct java_method *method, uint64_t body, uint64_t pool)
{
    static const char hidden[] = "@(*$$Lambda*|java.lang.invoke.@(LambdaForm$*|*$Holder))";
    struct phrase function = {0}, file = {0};
    if (!hotspot_add_class_name(vm, method->class, &function))
        return false;
    method->is_hidden = !method->has_lines && fnmatch(hidden, function.text, FNM_EXTMATCH) == 0;
    const char *dot = strrchr(function.text, '.');
    phrase_add(&file, "%.*s", dot ? (int)(dot + 1 - function.text) : 0, function.text);
    replace_all(file.text, '.', '/');
    if (!hotspot_add_constant(vm, pool, GET(vm, pool, pool_file), &file))
        phrase_cut(&file, 0);
    phrase_add(&function, ".");
    if (!hotspot_add_constant(vm, pool, GET(vm, body, body_name), &function))
        return false;
    const char *kept = module_set_keep(vm->base.modules, file.text);
    method->location = (struct location){module_set_keep(vm->base.modules, function.text), kept, kept, 0,
                                         find_line(vm, method, 0)};
    return true;
}

const struct java_method *hotspot_method(struct hotspot *vm, uint64_t address)
{
    if (!vm->methods.record_size || vm->methods.count >= MOST_METHODS) {
        dict_deinit(&vm->methods);
        vm->methods = DICT_OF(struct java_method, stamp);
    }
    struct java_method *known = dict_get(&vm->methods, &address);
    if (known && hotspot_trusts(vm, known->checked_ns, METHOD_TRUST_NS))
        return known;
    uint64_t body = address % WORD_SIZE ? 0 : GET(vm, address, method_body),
             pool = body ? GET(vm, body, body_pool) : 0;
    if (!pool || GET(vm, GET(vm, pool, pool_cache), cache_pool) != pool)
        return NULL;
    uint64_t class = GET(vm, pool, pool_class), size = GET(vm, body, body_code_size);
    uint64_t facts[] = {body, class, size, GET(vm, body, body_name), hotspot_class_stamp(vm, class)};
    struct java_method method = {address,
                                 XXH3_64bits(facts, sizeof facts),
                                 vm->now_ns,
                                 class,
                                 {body + vm->at.body_size.at, size},
                                 .has_lines = GET(vm, body, body_flags) & vm->at.body_has_lines.at};
    if (known && known->stamp == method.stamp) {
        known->checked_ns = vm->now_ns;
        return known;
    }
    if (!name_method(vm, &method, body, pool))
        return NULL;
    return memcpy(dict_put(&vm->methods, &address, NULL), &method, sizeof method);
}

struct script_frame hotspot_frame(struct hotspot *vm, const struct java_method *method, int64_t index)
{
    if (!vm->places.record_size || vm->places.count >= MOST_PLACES) {
        dict_deinit(&vm->places);
        vm->places = DICT_OF(struct java_place, place);
    }
    struct java_place *known = dict_put(&vm->places, &(struct java_place){method->stamp, index, 0}, NULL);
    if (!known->place) {
        struct location location = method->location;
        location.line = find_line(vm, method, index);
        known->place = module_add_place(vm->base.scripts, &location);
    }
    return (struct script_frame){known->place, method->class, 0};
}
