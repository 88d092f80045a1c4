#include "values/arguments.h"

#include "target/file_memory.h"
#include "values/value_text.h"

/* Of a deeper stack, the innermost frames have their arguments read. */
enum {
    MOST_FRAMES = 256
};

struct sampled_memory {
    struct memory memory;
    const struct stack_copy *copy;
    struct space *space;
};

static size_t read_sampled(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct sampled_memory *sampled = (const struct sampled_memory *)memory;
    size_t count = stack_copy_read(sampled->copy, address, buffer, size);
    return count ? count : file_memory_read(sampled->space, address, buffer, size);
}

/* NULL without arguments. */
static char *format_arguments(const struct frame_scope *scope)
{
    die_list variables = {0};
    struct phrase text = {0};
    frame_scope_variables(scope, &variables);
    VEC_EACH (variable, &variables) {
        if (dwarf_tag(variable) != DW_TAG_formal_parameter)
            break;
        struct object object = object_of_variable(scope, variable);
        phrase_add(&text, "%s%s=", text.length ? ", " : "", die_name(variable));
        value_add_text(&text, scope, &object, VALUE_BRIEF);
    }
    VEC_FREE(&variables);
    return text.length ? xstrdup(text.text) : NULL;
}

void arguments_read(struct symbols *symbols, struct unwinder *unwinder, struct call_cache *calls,
                    struct space *space, const struct registers *registers, const struct stack_copy *copy,
                    const struct raw_frame *frames, size_t depth, argument_list *arguments)
{
    struct sampled_memory sampled = {{read_sampled}, copy, space};
    full_frames unwound = {0};
    unwind_stack(unwinder, &(struct stack_request){space, registers, .memory = &sampled.memory,
                                                   .most = depth < MOST_FRAMES ? depth : MOST_FRAMES,
                                                   .full = &unwound});
    struct stack_view stack = {.symbols = symbols,
                               .space = space,
                               .memory = &sampled.memory,
                               .frames = unwound.items,
                               .calls = calls,
                               .partial = true};
    uint32_t indexes[MOST_FRAMES]; /* among `frames`, which has those of a script too */
    for (uint32_t i = 0; i < depth && stack.depth < unwound.count; i++) {
        if (frames[i].role == FRAME_OF_SCRIPT)
            continue;
        if (unwound.items[stack.depth].raw.module != frames[i].module ||
            unwound.items[stack.depth].raw.address != frames[i].address)
            break;
        indexes[stack.depth++] = i;
    }
    struct frame_scope scope;
    for (uint32_t frame = 0; frame < stack.depth; frame++) {
        for (uint32_t inlined = 0; frame_scope_open(&scope, &stack, frame, inlined); inlined++) {
            char *text = format_arguments(&scope);
            frame_scope_close(&scope);
            if (text)
                VEC_PUSH(arguments, (struct frame_arguments){indexes[frame], inlined, text});
        }
    }
    VEC_FREE(&unwound);
}

void argument_list_deinit(argument_list *arguments)
{
    VEC_EACH (entry, arguments)
        free(entry->text);
    VEC_FREE(arguments);
}
