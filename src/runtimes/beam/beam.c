/* Recognises Erlang's virtual machine, and finds its tables. */
#include "runtimes/beam/beam.h"

#include <limits.h>

#include "base/i18n.h"
#include "base/text.h"
#include "target/proc.h"

enum {
    FIRST_RELEASE = 25,
    LAST_RELEASE = 29,
    MOST_SETUP_BYTES = 1024,
};

static bool is_in(const struct module *module, const struct elf_file *file)
{
    (void)file;
    return module->is_executable && text_matches_path("beam.smp", module->path);
}

struct beam_symbols {
    struct beam *beam;
    const struct elf_file *file;
    struct address_span setup;
};

static void note_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    struct beam_symbols *found = context;
    struct beam *beam = found->beam;
    const struct address_span span = {symbol->st_value, symbol->st_size};
    uint64_t address = beam->base.bias + span.start;
    if (strcmp(name, "the_active_code_index") == 0)
        beam->at.active_index = address;
    else if (strcmp(name, "erts_atom_table") == 0)
        beam->at.atom_segments = address + span.size - WORD_SIZE;
    else if (strcmp(name, "beam_normal_exit") == 0)
        beam->at.normal_exit = address;
    else if (strcmp(name, "erts_total_code_size") == 0)
        beam->at.code_size = address;
    else if (strcmp(name, "erts_frame_layout") == 0)
        beam->at.frame_layout = address;
    else if (strcmp(name, "erts_init_ranges") == 0)
        found->setup = span;
    else if (strcmp(name, "etp_otp_release") == 0 || strcmp(name, "otp_version") == 0)
        beam->release = (unsigned)strtoul(string_at(elf_file_loaded(found->file, span.start), 0), NULL, 10);
    else if (text_begins_with(name, "erts_garbage_collect") ||
             text_begins_with(name, "erts_gc_after_bif_call"))
        VEC_PUSH(&beam->base.collectors, span);
}

/* The function that sets the tables up names their address among a few others. */
static void guess_tables(struct beam *beam, const struct elf_file *file, struct address_span setup)
{
    struct machine_code code = {
        setup.start, bytes_slice(elf_file_loaded(file, setup.start), 0, setup.size % MOST_SETUP_BYTES)};
    for (struct instruction instruction = {.next = code.address};
         instruction.next && instruction.next - code.address < code.bytes.size;) {
        instruction = instruction_in(beam->decoder, code, instruction.next);
        if (instruction.slot)
            VEC_PUSH(&beam->guesses, beam->base.bias + instruction.slot);
    }
}

static struct interpreter *create(const struct interpreter *base, const struct elf_file *file)
{
    struct beam *beam = xcalloc(1, sizeof *beam);
    struct beam_symbols found = {.beam = beam, .file = file};
    beam->base = *base;
    beam->decoder = decoder_create();
    elf_file_each_symbol(file, elf_file_section(file, ".symtab").handle ? SHT_SYMTAB : SHT_DYNSYM,
                         note_symbol, &found);
    guess_tables(beam, file, found.setup);
    if ((beam->at.frame_layout || (HAS_LINK_REGISTER && beam->at.normal_exit && beam->at.code_size)) &&
        beam->release >= FIRST_RELEASE && beam->release <= LAST_RELEASE && beam->guesses.count)
        return &beam->base;
    AUTO_FREE char *problem = xasprintf(_("The frames are the virtual machine's: tprof cannot read this "
                                          "Erlang, only OTP %d to %d with its JIT."),
                                        FIRST_RELEASE, LAST_RELEASE);
    beam->base.problem = module_set_keep(base->modules, problem);
    return &beam->base;
}

static void destroy(struct interpreter *interpreter)
{
    struct beam *beam = (struct beam *)interpreter;
    decoder_destroy(beam->decoder);
    dict_deinit(&beam->sites);
    VEC_FREE(&beam->guesses);
    free(beam);
}

static char *list_source_folders(pid_t pid)
{
    char here[PATH_MAX];
    proc_read_link(here, "%d/cwd", pid);
    return *here ? xasprintf("%s\n%s/src", here, here) : NULL;
}

const struct interpreter_kind beam_kind = {
    .module_path = "<erlang>",
    .needs_stops = true,
    .is_in = is_in,
    .create = create,
    .destroy = destroy,
    .list_source_folders = list_source_folders,
    .cross = beam_cross,
};
