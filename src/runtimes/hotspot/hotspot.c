/* Recognises HotSpot, and the frames in which it holds a thread up. */
#include "runtimes/hotspot/hotspot.h"

#include <fnmatch.h>

#include "base/i18n.h"
#include "base/text.h"

static bool is_in(const struct module *module, const struct elf_file *file)
{
    (void)file;
    return text_matches_path("libjvm.so", module->path);
}

static void note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    static const struct {
        const char *start;
        unsigned deed;
    } functions[] = {
        {"JVM_GC", COLLECTS},
        {"_ZN8GCLocker17stall_until_clear", COLLECTS},
        {"_ZN14ZPageAllocator16alloc_page_stall", COLLECTS},
        {"_ZN14XPageAllocator16alloc_page_stall", COLLECTS},
        {"_ZN20ShenandoahController20handle_alloc_failure", COLLECTS},
        {"_ZN23ShenandoahControlThread20handle_alloc_failure", COLLECTS},
        {"_ZN20SafepointSynchronize5block", OPERATES},
        {"_ZN8VMThread7execute", OPERATES},
        {"_ZN8VMThread19wait_until_executed", OPERATES},
        {"_ZNK12MemAllocator8allocate", ALLOCATES},
        {"_ZN5Mutex14lock_contended", CONTENDS},
    };
    static const char collections[] = "_ZTV+([0-9])VM_@(*Collect*|G1Pause*|G1Try*|ParallelGC*|[XZ]Mark*|"
                                      "[XZ]Relocate*|Shenandoah*)";
    struct hotspot_symbols *found = context;
    const struct address_span span = {symbol->st_value, symbol->st_size};
    if (text_begins_with(name, "_ZTV") && found->collection_count < ARRAY_SIZE(found->collections) &&
        strstr(name, "VM_") && fnmatch(collections, name, FNM_EXTMATCH) == 0)
        found->collections[found->collection_count++] = span;
    if (strcmp(name, "_ZN8VMThread17_cur_vm_operationE") == 0)
        found->operation = span.start;
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
        if (text_begins_with(name, functions[i].start) &&
            found->function_count < ARRAY_SIZE(found->functions))
            found->functions[found->function_count++] = (struct hotspot_function){span, functions[i].deed};
}

static bool is_collecting(const struct hotspot *vm)
{
    const struct interpreter *base = &vm->base;
    uint64_t table = memory_word(base->memory, memory_word(base->memory, base->bias + vm->symbols.operation));
    for (size_t i = 0; vm->symbols.operation && i < vm->symbols.collection_count; i++)
        if (span_has(vm->symbols.collections[i], table - base->bias))
            return true;
    return false;
}

static struct runtime_pause find_pause(struct interpreter *interpreter, const struct raw_frame *frames,
                                       size_t count)
{
    const struct hotspot *vm = (struct hotspot *)interpreter;
    struct runtime_pause pause = {0};
    unsigned deeds = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t known = 0; known < vm->symbols.function_count; known++) {
            const struct hotspot_function *function = &vm->symbols.functions[known];
            if (!interpreter_has_frame_in(interpreter, &frames[i], function->span))
                continue;
            deeds |= 1U << function->deed;
            pause.frame = function->deed == ALLOCATES ? pause.frame : i;
        }
    bool operates = deeds >> OPERATES & 1;
    if (deeds >> COLLECTS & 1 || (operates && deeds >> ALLOCATES & 1) ||
        ((operates || deeds >> CONTENDS & 1) && is_collecting(vm)))
        pause.name = COLLECTOR_FRAME;
    else if (operates)
        pause.name = SAFEPOINT_FRAME;
    return pause;
}

static void destroy(struct interpreter *interpreter)
{
    struct hotspot *vm = (struct hotspot *)interpreter;
    struct dict *dicts[] = {&vm->sites,   &vm->methods, &vm->places,    &vm->classes,
                            &vm->threads, &vm->clues,   &vm->lock_names};
    for (size_t i = 0; i < ARRAY_SIZE(dicts); i++)
        dict_deinit(dicts[i]);
    VEC_FREE(&vm->inlined);
    VEC_FREE(&vm->fields);
    free(vm);
}

static struct interpreter *create(const struct interpreter *base, const struct elf_file *file)
{
    if (!base->has_generated_code) /* it is only just being loaded, and its tables may be half filled */
        return NULL;
    struct hotspot *vm = xcalloc(1, sizeof *vm);
    vm->base = *base;
    if (hotspot_read_layout(vm, file) && vm->version >= FIRST_JAVA && vm->version <= LAST_JAVA) {
        elf_file_each_symbol(file, SHT_SYMTAB, note_symbol, &vm->symbols);
        return &vm->base;
    }
    AUTO_FREE char *problem =
        xasprintf(_("The frames are the JVM's: tprof cannot read this one, only HotSpot from %d to %d."),
                  FIRST_JAVA, LAST_JAVA);
    vm->base.problem = module_set_keep(base->modules, problem);
    return &vm->base;
}

const struct interpreter_kind hotspot_kind = {
    .module_path = "<java>",
    .launcher = "java*",
    .caveat = N_("innermost lines of compiled methods are approximate"),
    .is_in = is_in,
    .create = create,
    .destroy = destroy,
    .list_source_folders = hotspot_list_source_folders,
    .cross = hotspot_cross,
    .find_pause = find_pause,
    .judge_futex = hotspot_judge_futex,
    .name_thread = hotspot_name_thread,
};
