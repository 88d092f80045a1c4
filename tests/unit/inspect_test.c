/* Values, read from the test's own stack; DWARF's arithmetic; cycles; the notes of core files. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include <cmocka.h>

#include "base/text.h"
#include "target/core_notes.h"
#include "values/arguments.h"
#include "values/operands.h"
#include "values/types.h"
#include "values/variables.h"
#include "waits/cycles.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#ifdef __clang__
#define PLAIN __attribute__((noinline, optnone, no_sanitize("address", "thread")))
#else
#define PLAIN __attribute__((noipa, optimize("O0"), no_sanitize("address", "thread")))
#endif

struct self {
    struct module_set *modules;
    struct unwinder *unwinder;
    struct live_memory live;
    struct registers registers;
    full_frames frames;
    struct stack_view stack;
};

static int set_up(void **state)
{
    struct self *self = *state = xcalloc(1, sizeof *self);
    self->modules = module_set_create();
    self->unwinder = unwinder_create();
    self->live = live_memory_of(getpid());
    self->stack = (struct stack_view){.symbols = symbols_create(&(struct symbols_options){0}),
                                      .space = space_create(self->modules, getpid()),
                                      .memory = &self->live.memory};
    return !space_reload(self->stack.space);
}

static int tear_down(void **state)
{
    struct self *self = *state;
    VEC_FREE(&self->frames);
    space_destroy(self->stack.space);
    symbols_destroy(self->stack.symbols);
    unwinder_destroy(self->unwinder);
    module_set_destroy(self->modules);
    free(self);
    return 0;
}

/* Afterwards frames[1] is the caller's, for as long as that has not returned. */
PLAIN static void look_at_self(struct self *self)
{
    ucontext_t context;
    getcontext(&context);
    self->registers = (struct registers){0};
    registers_set(&self->registers, REGISTER_PC, (uint64_t)context.uc_mcontext.gregs[REG_RIP]);
    registers_set(&self->registers, REGISTER_SP, (uint64_t)context.uc_mcontext.gregs[REG_RSP]);
    registers_set(&self->registers, REGISTER_FP, (uint64_t)context.uc_mcontext.gregs[REG_RBP]);
    self->frames.count = 0;
    unwind_stack(self->unwinder,
                 &(struct stack_request){self->stack.space, &self->registers, .memory = self->stack.memory,
                                         .most = 3, .full = &self->frames});
    self->stack.frames = self->frames.items;
    self->stack.depth = self->frames.count;
}

#define PATH(...) (const uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((const uint32_t[]){__VA_ARGS__}))

/* The entry at the end of a path, as "type name = value", with a "+" if it opens. */
static void assert_entry(struct self *self, const uint32_t *path, size_t length, const char *pattern)
{
    variable_list list = {0};
    variables_read(&self->stack, 1, 0, path, length - 1, &list);
    const struct variable *entry = path[length - 1] < list.count ? &list.items[path[length - 1]] : NULL;
    AUTO_FREE char *text = entry ? xasprintf("%s %s = %s%s", entry->type, entry->name, entry->value,
                                             entry->has_children ? "+" : "")
                                 : xstrdup("none");
    variable_list_deinit(&list);
    if (!text_matches(pattern, text))
        fail_msg("%s is not %s", text, pattern);
}

struct link {
    int key;
    struct link *next;
};

PLAIN static void with_a_tree(struct self *self, struct link *ring, struct link *wild, const int *number)
{
    short many[300] = {[255] = -9};
    KEEP(many);
    look_at_self(self);
    assert_entry(self, PATH(1), "struct link \\* ring = 0x* -> {key = 1, next = 0x*}+");
    assert_entry(self, PATH(1, 1, 0), "int key = 2");
    assert_entry(self, PATH(1, 1, 1, 1, 1, 1, 1, 0), "int key = 1");
    assert_entry(self, PATH(1, 2), "none");
    assert_entry(self, PATH(2), "struct link \\* wild = 0x8 <unreadable>");
    assert_entry(self, PATH(2, 0), "none");
    assert_entry(self, PATH(3, 0), "const int \\*number = 77");
    assert_entry(self, PATH(4, 255), "short* \\[255\\] = -9");
    assert_entry(self, PATH(4, MAX_CHILDREN), " ... = 44 more");
    assert_entry(self, PATH(4, 299, 0), "none");
    KEEP(ring);
    KEEP(wild);
    KEEP(number);
}

static void variables_open_level_by_level(void **state)
{
    struct link ring[2] = {{1, &ring[1]}, {2, &ring[0]}};
    with_a_tree(*state, ring, (struct link *)8, &(int){77});
}

static char *sampled_arguments(struct self *self, size_t agreeing)
{
    const struct full_frame *frames = self->frames.items;
    struct registers registers = frames[1].registers;
    uint64_t sp = registers.value[REGISTER_SP];
    struct stack_copy copy = {{{sp, frames[2].cfa - sp, (const uint8_t *)sp}}, 1};
    struct raw_frame raw[] = {frames[1].raw, frames[2].raw};
    raw[0].address += !agreeing;
    argument_list list = {0};
    arguments_read(self->stack.symbols, self->unwinder, NULL, self->stack.space, &registers, &copy, raw, 2,
                   &list);
    char *text = xstrdup(list.count ? list.items[0].text : "");
    argument_list_deinit(&list);
    return text;
}

PLAIN static void with_strings(struct self *self, int count, const char *fixed, const char *stacked,
                               const char *heap)
{
    look_at_self(self);
    AUTO_FREE char *text = sampled_arguments(self, true), *none = sampled_arguments(self, false);
    assert_true(
        text_matches("self=0x*, count=-3, fixed=\"in the file\", stacked=\"near\", heap=0x*[!\"]", text));
    assert_string_equal(none, "");
    KEEP(fixed + count);
    KEEP(stacked);
    KEEP(heap);
}

PLAIN static void a_sample_follows_pointers_only_where_nothing_has_changed(void **state)
{
    char stacked[] = "near";
    AUTO_FREE char *heap = xstrdup("may have changed");
    with_strings(*state, -3, "in the file", stacked, heap);
}

static struct operands run(struct operand left, struct operand right, uint8_t atom)
{
    struct operands stack = {0};
    operands_push(&stack, left);
    operands_push(&stack, right);
    operands_operate(&stack, &(Dwarf_Op){.atom = atom});
    return stack;
}

static void arithmetic_follows_the_types(void **state)
{
    (void)state;
    struct operand minus_seven = operand_generic((uint64_t)-7), two = operand_generic(2);
    struct operand byte = {0xf9, 1, DW_ATE_unsigned}, signed_byte = {0xf9, 1, DW_ATE_signed};
    assert_int_equal(run(minus_seven, two, DW_OP_div).items[0].bits, -3);
    assert_int_equal(run(minus_seven, two, DW_OP_mod).items[0].bits, 1);
    assert_int_equal(run(minus_seven, two, DW_OP_shra).items[0].bits, -2);
    assert_int_equal(run(minus_seven, two, DW_OP_lt).items[0].bits, 1);
    assert_int_equal(run(minus_seven, two, DW_OP_swap).items[0].bits, 2);
    assert_int_equal(run(two, operand_generic(64), DW_OP_shl).items[0].bits, 0);
    assert_int_equal(run(byte, byte, DW_OP_plus).items[0].bits, 0xf2);
    assert_int_equal(run(signed_byte, two, DW_OP_shr).items[0].bits, 0x3e);
    assert_true(run(two, operand_generic(0), DW_OP_div).failed);
    assert_true(run(operand_generic(1ULL << 63), operand_generic(UINT64_MAX), DW_OP_div).failed);
    assert_true(run(two, two, DW_OP_rot).failed);
    assert_true(run(two, two, DW_OP_xderef).failed);

    struct operands stack = run(signed_byte, signed_byte, DW_OP_drop);
    operands_convert(&stack, (struct operand){0, sizeof(float), DW_ATE_float});
    assert_int_equal(stack.items[0].bits, 0xc0e00000); /* -7.0 */
}

static void cycles_are_found_once_and_without_their_tails(void **state)
{
    (void)state;
    const size_t next[] = {1, 2, 3, 1, NO_INDEX, 5, 4, 5};
    thread_sets cycles = {0};
    cycles_find(next, ARRAY_SIZE(next), &cycles);
    assert_int_equal(cycles.count, 2);
    assert_int_equal(cycles.items[0].count, 3);
    assert_memory_equal(cycles.items[0].items, ((size_t[]){1, 2, 3}), 3 * sizeof(size_t));
    assert_int_equal(cycles.items[1].count, 1);
    assert_int_equal(cycles.items[1].items[0], 5);
    thread_sets_deinit(&cycles);
}

static void notes_that_overrun_are_refused(void **state)
{
    (void)state;
    struct {
        Elf64_Nhdr header;
        char owner[8];
        uint32_t words[10];
        char name[4];
    } note = {{5, 44, NT_FILE}, "CORE", {1, 0, 4096, 0, 0x1000, 0, 0x2000, 0, 3, 0}, "/ab"};
    struct core_notes notes = {0};
    assert_true(core_notes_read(&notes, (const char *)&note, sizeof note));
    assert_string_equal(notes.files.items[0].path, "/ab");
    assert_int_equal(notes.files.items[0].offset, 3 * 4096);
    assert_false(core_notes_read(&notes, (const char *)&note, sizeof note - 1));
    note.name[3] = 'c';
    assert_false(core_notes_read(&notes, (const char *)&note, sizeof note));
    note.words[1] = 1U << 30;
    assert_false(core_notes_read(&notes, (const char *)&note, sizeof note));
    core_notes_deinit(&notes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_open_level_by_level),
        cmocka_unit_test(a_sample_follows_pointers_only_where_nothing_has_changed),
        cmocka_unit_test(arithmetic_follows_the_types),
        cmocka_unit_test(cycles_are_found_once_and_without_their_tails),
        cmocka_unit_test(notes_that_overrun_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
