/* One step by libunwind, for the tables' DWARF expressions. It sees the stack through the walk, and the
 * tables through the module's file. */
#include <libunwind.h>

#include "elf/module_set.h"
#include "unwind/walk.h"

/* libunwind exports this for accessors such as these, and declares it in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table, unw_proc_info_t *found,
                        int need_unwind_info, void *argument);

struct evaluator {
    unw_addr_space_t space;
};

struct evaluation {
    struct walk *walk;
    const struct cursor *cursor;
    uint64_t bias;
    enum step failure;
};

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *found, int need_unwind_info,
                          void *argument)
{
    const struct evaluation *evaluation = argument;
    const struct eh_header *header =
        rules_eh_header(&evaluation->walk->unwinder->rules, evaluation->cursor->frame.module);
    if (!header->index.size)
        return -UNW_EINVAL; /* after UNW_ENOINFO it would guess */
    unw_dyn_info_t table = {
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = evaluation->bias + header->address,
                  .table_data = evaluation->bias + header->index_address,
                  .table_len = header->index.size / sizeof(unw_word_t)},
    };
    return search_unwind_table(space, pc, &table, found, need_unwind_info, argument) ? -UNW_EINVAL : 0;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *found, void *argument)
{
    (void)space, (void)found, (void)argument;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libunwind's */
static int find_dynamic_tables(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)address, (void)argument;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
                         void *argument)
{
    (void)space;
    struct evaluation *evaluation = argument;
    const struct module *module = evaluation->cursor->frame.module;
    if (write)
        return -UNW_EINVAL;
    if (walk_read(evaluation->walk, address, word))
        return 0;
    const struct image *image = module_image(module);
    if (address - evaluation->bias < image->start || address - evaluation->bias >= image->end) {
        evaluation->failure = walk_lacks(evaluation->walk, cursor_value(evaluation->cursor, REGISTER_SP));
        return -UNW_EINVAL;
    }
    struct bytes bytes = rules_loaded(&evaluation->walk->unwinder->rules, module, address - evaluation->bias);
    *word = 0;
    if (bytes.size)
        memcpy(word, bytes.data, bytes.size < sizeof *word ? bytes.size : sizeof *word);
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int write,
                           void *argument)
{
    (void)space;
    struct evaluation *evaluation = argument;
    const struct cursor *cursor = evaluation->cursor;
    if (write || !registers_has(&cursor->registers, (unsigned)number)) {
        evaluation->failure = STEP_NEEDS_REGISTERS;
        return -UNW_EBADREG;
    }
    /* libunwind takes the frame that it starts from for an innermost one. */
    *word = cursor_value(cursor, (unsigned)number) - (number == REGISTER_PC && cursor->frame.is_return);
    return 0;
}

static struct evaluator *evaluator_create(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_tables,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    struct evaluator *evaluator = xmalloc(sizeof *evaluator);
    evaluator->space = unw_create_addr_space(&accessors, 0);
    if (!evaluator->space)
        xmalloc_failed(sizeof accessors);
    unw_set_caching_policy(evaluator->space, UNW_CACHE_NONE); /* it serves many processes */
    return evaluator;
}

void evaluator_destroy(struct evaluator *evaluator)
{
    if (evaluator)
        unw_destroy_addr_space(evaluator->space);
    free(evaluator);
}

enum step step_by_expression(struct walk *walk, struct cursor *cursor)
{
    if (!walk->unwinder->evaluator)
        walk->unwinder->evaluator = evaluator_create();
    struct evaluation evaluation = {.walk = walk,
                                    .cursor = cursor,
                                    .bias = cursor_value(cursor, REGISTER_PC) - cursor->frame.address,
                                    .failure = STEP_NO_RULE};
    unw_cursor_t its_cursor;
    if (unw_init_remote(&its_cursor, walk->unwinder->evaluator->space, &evaluation) != 0 ||
        unw_step(&its_cursor) < 0)
        return evaluation.failure;
    struct registers caller = {0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        unw_word_t value;
        if ((SAVED_MASK >> number & 1 || number == REGISTER_SP || number == REGISTER_PC) &&
            unw_get_reg(&its_cursor, (unw_regnum_t)number, &value) == 0)
            registers_set(&caller, number, value);
    }
    if (!registers_has(&caller, REGISTER_SP) || !registers_has(&caller, REGISTER_PC))
        return evaluation.failure;
    caller.value[REGISTER_PC] = return_address_of(caller.value[REGISTER_PC]);
    return step_to(walk, cursor, &caller, false);
}
