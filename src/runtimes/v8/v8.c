/* Recognises node's V8, its version, its built-in code and its collector. */
#include "runtimes/v8/v8.h"

#include "base/i18n.h"
#include "base/text.h"
#include "elf/eh_frame.h"

static const struct v8_layout layouts[] = {
    {18, 10, 2, .closure_shared = 24, .shared_name = 16, .shared_script = 32, .shared_number = 52,
     .scope_names = 4, .bytecode_positions = 32, .bytecode_start = 56, .code_data = 16, .code_positions = 24,
     .code_flags = 48, .code_size = 40, .data_literals = 2, .data_shared = 6, .data_inlinings = 7},
    {20, 11, 3, .closure_shared = 24, .shared_name = 16, .shared_script = 32, .shared_number = 52,
     .scope_names = 4, .bytecode_positions = 32, .bytecode_start = 54, .code_data = 16, .code_positions = 24,
     .code_flags = 48, .code_size = 56, .data_literals = 2, .data_shared = 6, .data_inlinings = 7},
    {22, 12, 4, .closure_shared = 32, .shared_name = 16, .shared_script = 32, .shared_number = 52,
     .scope_names = 4, .bytecode_positions = 24, .bytecode_start = 64, .code_data = 8, .code_positions = 16,
     .code_flags = 48, .code_size = 52, .data_literals = 2, .data_shared = 6, .data_inlinings = 7},
    {24, 13, 6, .closure_shared = 32, .shared_name = 24, .shared_script = 40, .shared_number = 60,
     .scope_names = 6, .scope_start = 4, .bytecode_positions = 24, .bytecode_start = 64, .code_data = 8,
     .code_positions = 16, .code_flags = 52, .code_size = 56, .data_literals = 3, .data_shared = 7,
     .data_inlinings = 8, .has_bare_maglev = true},
};

#define CONSTANT_PREFIX "v8dbg_"
#define INTERNAL_PREFIX "_ZN2v88internal"

static void note_constant(void *is_there, const char *name, const GElf_Sym *symbol)
{
    (void)symbol;
    *(bool *)is_there |= strcmp(name, CONSTANT_PREFIX "TaggedSize") == 0;
}

static bool is_in(const struct module *module, const struct elf_file *file)
{
    bool is_there = false;
    if (module->is_executable || text_matches_path("libnode*", module->path))
        elf_file_each_symbol(file, SHT_DYNSYM, note_constant, &is_there);
    return is_there;
}

struct v8_symbols {
    struct v8 *v8;
    const struct elf_file *file;
    uint32_t major, minor;
};

static uint32_t number_at(const struct v8_symbols *found, const GElf_Sym *symbol)
{
    struct reader reader = reader_of(elf_file_loaded(found->file, symbol->st_value), 0);
    return read_u32(&reader);
}

static void note_internal(struct v8_symbols *found, const char *name, const GElf_Sym *symbol)
{
    static const char *const collectors[] = {
        "4Heap14CollectGarbageE",
        "18IncrementalMarking4StepE",
        "17ConcurrentMarking3RunE",
        "17ConcurrentMarking8RunMajorE",
        "18ScavengerCollector7JobTask3RunE",
        "17PageEvacuationJob3RunE",
        "19PointersUpdatingJob3RunE",
        "7Sweeper10SweeperJob3RunE",
        "7Sweeper15MajorSweeperJob3RunE",
    };
    struct v8 *v8 = found->v8;
    if (strcmp(name, "7Version6major_E") == 0)
        found->major = number_at(found, symbol);
    if (strcmp(name, "7Version6minor_E") == 0)
        found->minor = number_at(found, symbol);
    if (!v8->bytecode_sizes.count && strcmp(name, "11interpreter9Bytecodes14kBytecodeSizesE") == 0) {
        struct bytes sizes = bytes_slice(elf_file_loaded(found->file, symbol->st_value), 0, symbol->st_size);
        VEC_APPEND(&v8->bytecode_sizes, sizes.data, sizes.size);
    }
    for (size_t i = 0; i < ARRAY_SIZE(collectors); i++)
        if (text_begins_with(name, collectors[i]))
            VEC_PUSH(&v8->base.collectors, (struct address_span){symbol->st_value, symbol->st_size});
}

static void note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    struct v8_symbols *found = context;
    if (text_begins_with(name, INTERNAL_PREFIX))
        note_internal(found, name + strlen(INTERNAL_PREFIX), symbol);
    if (!text_begins_with(name, CONSTANT_PREFIX))
        return;
#define TAKE(member, text) \
    if (strcmp(name + strlen(CONSTANT_PREFIX), text) == 0) \
        found->v8->is.member = number_at(found, symbol);
    V8_CONSTANTS(TAKE)
}

/* V8 has generated them while it was built. They are the one large stretch of code without unwind tables. */
static struct address_span find_builtins(const struct elf_file *file)
{
    struct eh_header header = eh_header_of(file);
    struct reader index = reader_of(header.index, 0);
    uint64_t before = 0, widest = 0, end = 0;
    for (uint64_t last = 0; index.left; read_u32(&index)) {
        uint64_t start = header.address + read_signed(&index, sizeof(int32_t));
        if (last && start - last > widest) {
            before = last;
            widest = start - last;
            end = start;
        }
        last = start;
    }
    uint64_t start = eh_header_find(file, &header, before).end;
    return (struct address_span){start, start && start < end ? end - start : 0};
}

static struct interpreter *create(const struct interpreter *base, const struct elf_file *file)
{
    struct v8 *v8 = xcalloc(1, sizeof *v8);
    struct v8_symbols found = {v8, file, 0, 0};
    v8->base = *base;
    elf_file_each_symbol(file, elf_file_section(file, ".symtab").handle ? SHT_SYMTAB : SHT_DYNSYM,
                         note_symbol, &found);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        v8->at = layouts[i].major == found.major && layouts[i].minor == found.minor ? layouts[i] : v8->at;
    v8->builtins = find_builtins(file);
    if (v8->at.node && v8->is.word_size == WORD_SIZE && v8->builtins.size)
        return &v8->base;
    AUTO_FREE char *problem = xasprintf(_("The frames are V8's: tprof cannot read this one, only those of "
                                          "the even versions of node from %u to %u."),
                                        layouts[0].node, layouts[ARRAY_SIZE(layouts) - 1].node);
    v8->base.problem = module_set_keep(base->modules, problem);
    return &v8->base;
}

static void destroy(struct interpreter *interpreter)
{
    struct v8 *v8 = (struct v8 *)interpreter;
    struct dict *dicts[] = {&v8->interpreter_returns, &v8->sites, &v8->owners, &v8->functions, &v8->scripts};
    for (size_t i = 0; i < ARRAY_SIZE(dicts); i++)
        dict_deinit(dicts[i]);
    VEC_FREE(&v8->bytecode_sizes);
    VEC_FREE(&v8->inlined);
    VEC_FREE(&v8->table);
    VEC_FREE(&v8->bytecode);
    VEC_FREE(&v8->line_starts);
    free(v8);
}

const struct interpreter_kind v8_kind = {
    .module_path = "<javascript>",
    .launcher = "node*",
    .caveat = N_("innermost lines of optimised functions are approximate"),
    .is_in = is_in,
    .create = create,
    .destroy = destroy,
    .cross = v8_cross,
};
