/* The insides of the reader of CPython, shared by its files. A read that fails gives 0. */
#pragma once

#include "base/dict.h"
#include "base/phrase.h"
#include "runtimes/interpreter.h"

/* Offsets and sizes, which make-layouts.py explains. One that a version lacks is 0. */
struct python_layout {
#define LAYOUT_FIELDS
    int32_t
#include "runtimes/python/layouts.inc"
        ;
#undef LAYOUT_FIELDS
};

enum {
    MOST_INTERPRETERS = 256,
    PYTHON_DIGITS = 4, /* of 30 bits */
    MOST_THREAD_STATES = 1 << 16,
    MOST_ENTRIES = 1 << 20, /* of a dict or a set */
};

struct python_type {
    uint64_t address, flags;
    char name[64]; /* "" if the object is none */
};

struct python {
    struct interpreter base;
    unsigned minor;
    struct python_layout at;
    uint64_t runtime;
    bool has_failed; /* some read has, since this was last cleared */

    /* objects.c */
    struct python_type static_types[61];

    /* code.c */
    struct dict codes, places, paths;
    bool is_hasty;
    VEC(uint64_t) trusted_codes; /* in the last hasty reading */

    /* frames.c */
    struct dict threads;
    bool has_one_interpreter; /* at the last look */

    /* locks.c */
    struct dict lock_names;
    uint64_t lock_names_until_ns, active_threads;

    /* tasks.c */
    struct task_layout {
        uint64_t size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
        uint64_t interpreter_size, interpreter_tasks;
        uint64_t thread_size, running_loop, running_task, thread_tasks;
    } tasks;
    uint64_t task_set, next_search_ns;
};

/* objects.c */

uint64_t python_read(struct python *python, uint64_t address, size_t size);

/* The member of a struct that the layout has under this name, as a word or as an int. */
#define WORD(python, address, field) \
    python_read(python, (address) + (uint64_t)(python)->at.field, sizeof(uint64_t))
#define INT(python, address, field) \
    ((int32_t)python_read(python, (address) + (uint64_t)(python)->at.field, sizeof(int32_t)))
#define BYTE(python, address, field) \
    ((int8_t)python_read(python, (address) + (uint64_t)(python)->at.field, 1))

/* One of the words that follow an object's head. The first is the length of most sequences. */
uint64_t python_member(struct python *python, uint64_t object, unsigned index);

/* What a slot of a frame refers to; 0 also for a bare number. */
uint64_t python_slot(struct python *python, uint64_t address);

enum type_flag {
    TYPE_INLINE_VALUES = 1 << 2,
    TYPE_MANAGED_DICT = 1 << 4,
    TYPE_ON_HEAP = 1 << 9,
    TYPE_READY = 1 << 12,
    TYPE_INT = 1 << 24,
    TYPE_LIST = 1 << 25,
    TYPE_TUPLE = 1 << 26,
    TYPE_BYTES = 1 << 27,
    TYPE_STRING = 1 << 28,
    TYPE_DICT = 1 << 29,
};

#define TYPE_OF_TYPES (UINT64_C(1) << 31)

struct python_type python_type_of(struct python *python, uint64_t object);
bool python_is(struct python *python, uint64_t object, const char *type_name);

/* Writes as much of a str as fits, in UTF-8. Returns its size, and -1 if it is no str. */
ssize_t python_string(struct python *python, uint64_t string, char *text, size_t size, bool *has_more);

/* A copy that the caller frees, or NULL. */
char *python_string_copy(struct python *python, uint64_t string);

/* The magnitude of an int of up to PYTHON_DIGITS. `digits` becomes their number, which is negative if it is.
 */
unsigned __int128 python_integer(struct python *python, uint64_t object, int64_t *digits);

/* An attribute in a slot has no key, but a C string for a name. */
struct python_item {
    uint64_t key, value, c_name;
};

typedef VEC(struct python_item) python_items;

/* These append, until there are `most`. */
void python_dict_items(struct python *python, uint64_t dict, size_t most, python_items *items);
void python_set_items(struct python *python, uint64_t set, size_t most, python_items *items);
void python_attributes(struct python *python, uint64_t object, size_t most, python_items *items);

struct phrase python_item_name(struct python *python, const struct python_item *item);
uint64_t python_attribute(struct python *python, uint64_t object, const char *name);

/* A global variable of a module of the main interpreter. It reads the names of all modules. */
uint64_t python_global(struct python *python, const char *module, const char *name);

/* code.c */

enum place_result {
    PLACE_OF_NO_FRAME,
    PLACE_OF_SHIM, /* which the interpreter has put between two frames */
    PLACE_FOUND,
};

enum place_result python_place(struct python *python, uint64_t frame, uint64_t *place);

/* Whether the trusted codes are still what they were. Those that are not are forgotten. */
bool python_confirm_codes(struct python *python);

/* The variables of a frame in the order of its slots, set or not. Its stack of values follows them. */
void python_locals(struct python *python, uint64_t frame, python_items *items);
uint64_t python_count_locals(struct python *python, uint64_t frame);
uint64_t python_code_of(struct python *python, uint64_t frame);

/* frames.c */

typedef VEC(uint64_t) python_states;

void python_list_interpreters(struct python *python, python_states *interpreters);

/* Appends up to `most` of an interpreter's thread states, the newest first. */
void python_list_threads(struct python *python, uint64_t interpreter, size_t most, python_states *states);

void python_read_stack(struct interpreter *interpreter, pid_t tid, enum script_reading reading,
                       struct script_stack *stack);
bool python_confirm_stack(struct interpreter *interpreter);

/* locks.c */

struct script_wait python_judge_futex(struct interpreter *interpreter, pid_t tid,
                                      const struct script_stack *stack, uint64_t futex);
char *python_name_thread(struct interpreter *interpreter, pid_t tid, const struct script_stack *stack);

/* values.c */

void python_read_variables(struct interpreter *interpreter, uint64_t record, const uint32_t *path,
                           size_t path_length, variable_list *variables);

/* tasks.c */

bool python_list_tasks(struct interpreter *interpreter, struct space *space, task_list *tasks);
void python_read_task(struct interpreter *interpreter, struct memory_cache *cache, uint64_t address,
                      uint64_t known_stamp, struct task *task);
const char *python_name_root(struct interpreter *interpreter, const struct raw_frame *frame);
char *python_name_task(struct interpreter *interpreter, uint64_t address, const struct task *task);
