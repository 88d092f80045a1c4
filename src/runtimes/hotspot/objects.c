/* Objects in Java's heap, and their fields. */
#include <sys/param.h>

#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"

enum {
    MOST_CLASSES = 4096, /* then they are forgotten */
    MOST_FIELD_BYTES = 8192,
    MOST_SUPERCLASSES = 32,
    MOST_CHARACTERS = 200,
    ACCESS_STATIC = 8,
    FIRST_ALWAYS_GENERATIONAL = 24,
};

struct java_class {
    uint64_t address, stamp;
    uint64_t hash; /* of its name */
    bool has_fields;
    uint32_t first, count;
};

/* Generational ZGC keeps its colours in the low bits. The one that is set among four tells their number. */
static uint64_t without_colour(const struct hotspot *vm, uint64_t pointer)
{
    enum {
        FIRST_REMAPPED_BIT = 12,
        REMAPPED_MASK = 0xf,
    };
    if (!GET(vm, 0, has_zgc) || (vm->version < FIRST_ALWAYS_GENERATIONAL && !GET(vm, 0, has_generations)))
        return pointer;
    unsigned remapped = pointer >> FIRST_REMAPPED_BIT & REMAPPED_MASK;
    return remapped ? pointer >> (FIRST_REMAPPED_BIT + 1 + __builtin_ctz(remapped)) : 0;
}

uint64_t hotspot_follow_handle(const struct hotspot *vm, uint64_t handle)
{
    return without_colour(vm, memory_word(vm->base.memory, handle));
}

static uint64_t read_reference(const struct hotspot *vm, uint64_t address)
{
    if (!GET(vm, 0, has_short_references))
        return hotspot_follow_handle(vm, address);
    uint64_t offset = hotspot_read(vm, address, (struct hotspot_entry){0, sizeof(uint32_t)});
    return offset ? GET(vm, 0, reference_base) + (offset << GET(vm, 0, reference_shift) % 32) : 0;
}

uint64_t hotspot_class_of(const struct hotspot *vm, uint64_t object)
{
    if (!object || !GET(vm, 0, has_short_classes))
        return object ? GET(vm, object, object_class) : 0;
    uint64_t offset = GET(vm, 0, has_short_headers)
                          ? memory_word(vm->base.memory, object) >> vm->at.mark_class_shift.at % 64
                          : (uint32_t)GET(vm, object, object_class);
    return offset ? GET(vm, 0, class_base) + (offset << GET(vm, 0, class_shift) % 32) : 0;
}

/* It holds until the next call. */
static struct java_class *class_at(struct hotspot *vm, uint64_t address)
{
    if (!vm->classes.record_size || vm->classes.count >= MOST_CLASSES) {
        dict_deinit(&vm->classes);
        vm->classes = DICT_OF(struct java_class, hash);
        vm->fields.count = 0;
    }
    bool added;
    struct java_class *class =
        dict_put(&vm->classes, (uint64_t[]){address, hotspot_class_stamp(vm, address)}, &added);
    if (added) {
        struct phrase name = {0};
        hotspot_add_class_name(vm, address, &name);
        class->hash = text_hash(name.text, 0);
    }
    return class;
}

struct declared_field {
    uint64_t access, name, type, offset;
};

/* Up to Java 20 a field has six numbers of 16 bits. The last two hold its offset, above a tag. */
static struct declared_field read_old_field(struct reader *reader)
{
    enum {
        TAG_BITS = 2
    };
    struct declared_field field;
    field.access = read_unsigned(reader, sizeof(uint16_t));
    field.name = read_unsigned(reader, sizeof(uint16_t));
    field.type = read_unsigned(reader, sizeof(uint16_t));
    read_unsigned(reader, sizeof(uint16_t));
    field.offset = read_u32(reader) >> TAG_BITS;
    return field;
}

/* Later ones have five small numbers, and one more for each of three flags. */
static struct declared_field read_new_field(const struct hotspot *vm, struct reader *reader)
{
    enum {
        FLAGS_WITH_NUMBER = 1 << 0 | 1 << 2 | 1 << 4
    };
    struct declared_field field;
    field.name = hotspot_read_number(vm, reader);
    field.type = hotspot_read_number(vm, reader);
    field.offset = hotspot_read_number(vm, reader);
    field.access = hotspot_read_number(vm, reader);
    for (int more = __builtin_popcount(hotspot_read_number(vm, reader) & FLAGS_WITH_NUMBER); more; more--)
        hotspot_read_number(vm, reader);
    return field;
}

/* Of the static ones, it keeps those that hold objects. */
static void read_fields(struct hotspot *vm, struct java_class *class)
{
    const struct memory *memory = vm->base.memory;
    uint8_t bytes[MOST_FIELD_BYTES];
    uint64_t pool = GET(vm, class->address, class_pool), start = GET(vm, class->address, class_fields);
    struct reader reader = {bytes, memory->read(memory, start + vm->at.array_items.at, bytes, sizeof bytes),
                            false};
    bool is_old = vm->at.class_field_count.size;
    uint64_t count = is_old ? GET(vm, class->address, class_field_count) : hotspot_read_number(vm, &reader);
    if (!is_old)
        hotspot_read_number(vm, &reader); /* of those that the VM has added, which come last */
    class->has_fields = true;
    class->first = (uint32_t)vm->fields.count;
    for (; count && !reader.failed; count--) {
        struct declared_field field = is_old ? read_old_field(&reader) : read_new_field(vm, &reader);
        struct phrase name = {0}, type = {0};
        bool is_static = field.access & ACCESS_STATIC;
        if (!reader.failed && hotspot_add_constant(vm, pool, field.name, &name) &&
            (!is_static || (hotspot_add_constant(vm, pool, field.type, &type) && strchr("L[", *type.text))))
            VEC_PUSH(&vm->fields, (struct java_field){(uint32_t)field.offset, (uint16_t)field.name, is_static,
                                                      text_hash(name.text, 0)});
    }
    class->count = (uint32_t)vm->fields.count - class->first;
}

/* 0 if the object is of no such class. */
static uint64_t find_field(struct hotspot *vm, uint64_t object, const char *class_name,
                           const char *field_name)
{
    uint64_t address = hotspot_class_of(vm, object), wanted = text_hash(class_name, 0);
    for (unsigned level = 0; address && level < MOST_SUPERCLASSES;
         level++, address = GET(vm, address, class_super)) {
        struct java_class *class = class_at(vm, address);
        if (class->hash != wanted)
            continue;
        if (!class->has_fields)
            read_fields(vm, class);
        uint64_t hash = text_hash(field_name, 0);
        for (uint32_t i = class->first; i < class->first + class->count; i++)
            if (vm->fields.items[i].hash == hash && !vm->fields.items[i].is_static)
                return object + vm->fields.items[i].offset;
    }
    return 0;
}

uint64_t hotspot_reference(struct hotspot *vm, uint64_t object, const char *class, const char *field)
{
    uint64_t address = find_field(vm, object, class, field);
    return address ? read_reference(vm, address) : 0;
}

uint64_t hotspot_number(struct hotspot *vm, uint64_t object, const char *class, const char *field,
                        size_t size)
{
    uint64_t address = find_field(vm, object, class, field);
    return address ? hotspot_read(vm, address, (struct hotspot_entry){0, (uint32_t)size}) : 0;
}

/* A string is in Latin-1 or UTF-16. Its array's length follows the class, and that tells where the bytes are.
 */
char *hotspot_string(struct hotspot *vm, uint64_t object)
{
    enum {
        HEADER_SIZE_SHIFT = 16
    };
    uint64_t array = hotspot_reference(vm, object, "java.lang.String", "value"),
             class = hotspot_class_of(vm, array);
    if (!class || class_at(vm, class)->hash != text_hash("[B", 0))
        return NULL;
    size_t width = hotspot_number(vm, object, "java.lang.String", "coder", 1) ? sizeof(uint16_t) : 1;
    uint64_t length_at = vm->at.object_class.at + (GET(vm, 0, has_short_headers)   ? 0
                                                   : GET(vm, 0, has_short_classes) ? sizeof(uint32_t)
                                                                                   : WORD_SIZE);
    uint64_t size = hotspot_read(vm, array, (struct hotspot_entry){length_at, sizeof(uint32_t)});
    uint16_t units[MOST_CHARACTERS];
    char text[PHRASE_SIZE];
    size = MIN(size, sizeof units);
    if (!memory_read(vm->base.memory, array + (uint8_t)(GET(vm, class, class_layout) >> HEADER_SIZE_SHIFT),
                     units, size))
        return NULL;
    text_from_units(text, sizeof text, units, size / width, width);
    return *text ? xstrdup(text) : NULL;
}

bool hotspot_add_static_name(struct hotspot *vm, uint64_t address, uint64_t object, struct phrase *name)
{
    static const char *const locks[] = {"java.util.concurrent.locks.ReentrantLock",
                                        "java.util.concurrent.locks.ReentrantReadWriteLock"};
    uint64_t mirror = hotspot_follow_handle(vm, GET(vm, address, class_mirror));
    for (uint32_t i = 0; mirror; i++) {
        struct java_class *class = class_at(vm, address);
        if (!class->has_fields)
            read_fields(vm, class);
        if (i >= class->count)
            break;
        const struct java_field field = vm->fields.items[class->first + i];
        uint64_t value = field.is_static ? read_reference(vm, mirror + field.offset) : 0;
        bool holds = value == object;
        for (size_t lock = 0; value && !holds && lock < ARRAY_SIZE(locks); lock++)
            holds = hotspot_reference(vm, value, locks[lock], "sync") == object;
        if (holds && hotspot_add_class_name(vm, address, name)) {
            phrase_add(name, ".");
            return hotspot_add_constant(vm, GET(vm, address, class_pool), field.name, name);
        }
    }
    return false;
}
