#include "values/lock_names.h"

#include <inttypes.h>

#include "values/object.h"

enum {
    MOST_POINTERS = 3, /* in one path */
    MOST_VISITS = 4096,
    MOST_ELEMENTS = 16, /* of an array of pointers */
    LARGEST_LOCK = 64,
};

struct name_search {
    const struct frame_scope *scope;
    uint64_t address;
    struct phrase path;
    struct lock_name *name;
    unsigned visits;
    bool from_reference; /* the path begins at one */
};

static void visit(struct name_search *search, const struct object *object, const char *separator,
                  int pointers, int depth);

static bool is_done(const struct name_search *search)
{
    return search->name->quality == LOCK_BY_PATH || search->visits > MOST_VISITS;
}

static bool holds_the_lock(const struct name_search *search, const struct object *object)
{
    return object->place.in_memory &&
           search->address - object->place.address < object_size(search->scope, object);
}

/* A name ends at the lock's own type, and leaves out the fields that its library has put inside. */
static bool is_the_lock(const struct name_search *search, const struct object *object)
{
    enum object_kind kind = object_kind(object);
    return kind == OBJECT_SCALAR ||
           (kind == OBJECT_RECORD && object->place.address == search->address &&
            type_size(object->type) <= LARGEST_LOCK &&
            type_is_called(object->type,
                           "@(pthread_*_t|sem_t|mtx_t|cnd_t|*mutex|Mutex|RwLock|condition_variable)"));
}

static void visit_members(struct name_search *search, const struct object *record, const char *separator,
                          int pointers, int depth)
{
    die_list members = {0};
    object_members(search->scope, record, &members);
    size_t length = search->path.length;
    if (*separator == '.' && type_is_called(record->type, "@(unique|shared)_ptr<*"))
        separator = "";
    for (size_t i = 0; i < members.count && !is_done(search); i++) {
        struct object member = object_member(search->scope, record, &members.items[i]);
        /* A base class and an anonymous member have no name. */
        const char *name = *separator ? die_name(&members.items[i]) : "";
        if (*name)
            phrase_add(&search->path, "%s%s", separator, name);
        visit(search, &member, *name ? "." : separator, pointers, depth + 1);
        phrase_cut(&search->path, length);
    }
    VEC_FREE(&members);
}

static void visit_elements(struct name_search *search, const struct object *array, int pointers, int depth)
{
    struct array_shape shape = object_shape(search->scope, array);
    uint64_t first = 0, end = shape.count < MOST_ELEMENTS ? shape.count : MOST_ELEMENTS;
    if (holds_the_lock(search, array)) {
        first = (search->address - array->place.address) / shape.stride;
        end = first + 1;
    } else if (!pointers || shape.stride < sizeof(uint64_t)) {
        return;
    }
    size_t length = search->path.length;
    for (uint64_t i = first; i < end && !is_done(search); i++) {
        struct object element = object_element(search->scope, array, &shape, i);
        phrase_add(&search->path, "[%" PRIu64 "]", shape.first_index + i);
        visit(search, &element, ".", pointers, depth + 1);
        phrase_cut(&search->path, length);
    }
}

static void found(struct name_search *search, enum lock_name_quality quality)
{
    if (quality > search->name->quality)
        *search->name = (struct lock_name){quality, search->path};
}

/* `separator` is what a member's name would follow; "" inside a smart pointer, whose members go unnamed. */
static void visit(struct name_search *search, const struct object *object, const char *separator,
                  int pointers, int depth)
{
    search->visits++;
    bool holds = holds_the_lock(search, object);
    struct object pointee;
    if (object->place.presence != PRESENT || depth > MAX_DIE_DEPTH)
        return;
    if (holds && is_the_lock(search, object)) {
        /* A member that points to a lock is as good a name as one that is a lock. */
        bool bare = *separator == '-' ? depth == 1 : depth == 0 && search->from_reference;
        found(search, bare ? LOCK_BY_POINTER : LOCK_BY_PATH);
    } else if (object_kind(object) == OBJECT_RECORD && (holds || pointers)) {
        visit_members(search, object, separator, pointers, depth);
    } else if (object_kind(object) == OBJECT_ARRAY && *separator != '-') {
        visit_elements(search, object, pointers, depth);
    } else if (object_kind(object) == OBJECT_POINTER && *separator != '-' && pointers &&
               object_pointee(search->scope, object, &pointee)) {
        visit(search, &pointee, "->", pointers - 1, depth + 1);
    }
}

static void list_globals(Dwarf_Die *parent, int depth, die_list *globals)
{
    DIE_EACH_CHILD (child, parent) {
        if (dwarf_tag(&child) == DW_TAG_namespace && depth < MAX_DIE_DEPTH)
            list_globals(&child, depth + 1, globals);
        else if (dwarf_tag(&child) == DW_TAG_variable && *die_name(&child))
            VEC_PUSH(globals, child);
    }
}

/* A guard's pointer to its mutex says no more than any other. */
static bool is_guard(Dwarf_Die *variable)
{
    return type_is_called(type_of(variable), "@(lock_guard|unique_lock|scoped_lock|shared_lock)<*");
}

static void visit_root(struct name_search *search, const struct lock *lock, Dwarf_Die *variable, int pointers)
{
    const char *name = die_name(variable);
    if (is_guard(variable) || strcmp(name, "__closure") == 0 || (lock->global && !strstr(lock->global, name)))
        return;
    struct object root = object_of_variable(search->scope, variable);
    if (lock->global && strcmp(lock->global, name) == 0 && dwarf_hasattr(variable, DW_AT_declaration))
        root.place = place_in_memory(lock->address - lock->offset); /* another unit defines it */
    if (root.place.presence != PRESENT)
        return;
    search->from_reference = type_is_reference(type_of(variable));
    phrase_cut(&search->path, 0);
    phrase_add(&search->path, "%s", name);
    visit(search, &root, ".", pointers, 0);
}

void lock_name_search(const struct stack_view *stack, size_t frame, size_t inlined, const struct lock *lock,
                      struct lock_name *name)
{
    struct frame_scope scope;
    if (!frame_scope_open(&scope, stack, frame, inlined))
        return;
    die_list roots = {0};
    Dwarf_Die unit;
    frame_scope_variables(&scope, &roots);
    if (dwarf_diecu(&scope.function, &unit, NULL, NULL))
        list_globals(&unit, 0, &roots);

    struct name_search search = {.scope = &scope, .address = lock->address, .name = name};
    for (int pointers = 0; pointers <= (lock->global ? 0 : MOST_POINTERS); pointers++)
        for (size_t i = 0; i < roots.count && !is_done(&search); i++)
            visit_root(&search, lock, &roots.items[i], pointers);
    VEC_FREE(&roots);
    frame_scope_close(&scope);
}
