/* The instructions view: a function's machine code, with the share of stacks that each instruction is on. */
#include "arch/instruction.h"
#include "base/i18n.h"
#include "base/text.h"
#include "query/inquiry.h"

struct listed {
    uint64_t address;
    uint32_t size;
    const char *text;
    const struct code *code;
    module_id module;
    struct code_span span;
    line_id line; /* of a frame that is on it, or NO_ID */
    bool wanted;
};

struct code_listing {
    const struct profile *profile;
    const bool *lines;       /* of the subject's functions */
    const bool *has_subject; /* for each frame */
    VEC(struct listed) rows; /* by module and address */
    uint32_t *row_of;        /* for each frame, or NO_ID */
    site_sums_list sums;
};

static int compare_target(const void *address, const void *target)
{
    return COMPARE(*(const uint64_t *)address, ((const struct code_target *)target)->address);
}

/* With the name of what it calls, jumps to or reads. */
static char *describe(struct decoder *decoder, const struct instruction *instruction, const struct code *code)
{
    AUTO_FREE char *plain = instruction_text(decoder);
    uint64_t address = instruction->target ? instruction->target : instruction->slot;
    const struct code_target *named =
        code->targets.count
            ? bsearch(&address, code->targets.items, code->targets.count, sizeof *named, compare_target)
            : NULL;
    const char *name = named ? named->name : address == code->address ? code->function : NULL;
    return address && name ? xasprintf("%s <%s>", plain, name) : xstrdup(plain);
}

/* A byte that begins no instruction is listed alone. */
static void list_code(struct inquiry *inquiry, struct code_listing *listing, const struct profile_code *kept,
                      bool whole)
{
    const struct code *code = &kept->code;
    const struct machine_code bytes = {code->address, {code->bytes.items, code->bytes.count}};
    struct decoder *decoder = decoder_create_for(code->machine);
    struct code_span span = {.file = ""};
    for (size_t offset = 0, next_span = 0; offset < code->bytes.count;) {
        uint64_t address = code->address + offset;
        struct instruction instruction = instruction_in(decoder, bytes, address);
        uint32_t size = instruction.next ? (uint32_t)(instruction.next - address) : 1;
        while (next_span < code->spans.count && code->spans.items[next_span].address <= address)
            span = code->spans.items[next_span++];
        char *text = describe(decoder, &instruction, code);
        table_adopt(inquiry, text);
        VEC_PUSH(&listing->rows,
                 (struct listed){address, size, text, code, kept->module, span, NO_ID, whole});
        offset += size;
    }
    decoder_destroy(decoder);
}

struct sampled_code {
    const struct code *code;

    bool is_subjects; /* else the subject is inlined into it */
};

/* The code in which the subject was sampled, and any other part of it. Of a function into which it is
 * inlined, only the instructions that were sampled are known to be the subject's. */
static void list_subject(struct inquiry *inquiry, struct code_listing *listing)
{
    const struct profile *profile = inquiry->profile;
    struct dict sampled = DICT_OF(struct sampled_code, is_subjects);
    for (frame_id id = 0; id < profile->frames.count; id++) {
        if (!listing->has_subject[id])
            continue;
        const struct profile_frame *frame = profile_frame(profile, id);
        const struct code *code = profile_code_at(profile, frame->module, frame_inner_address(frame));
        struct chain chain = frame_chain(profile, id);
        struct sampled_code *known = dict_put(&sampled, &code, NULL);
        known->is_subjects |= listing->lines[chain.lines[chain.length - 1]];
    }
    const struct place *subject = &inquiry->store->table.subject;
    VEC_EACH (number, &profile->codes_by_address) {
        const struct profile_code *kept = &profile->codes.items[*number];
        const struct code *code = &kept->code;
        const struct sampled_code *known = dict_get(&sampled, &code);
        bool is_part = code->function == subject->function && kept->module == subject->module_id;
        if (known || is_part)
            list_code(inquiry, listing, kept, is_part || known->is_subjects);
    }
    dict_deinit(&sampled);
}

static int compare_frame(const void *key, const void *item)
{
    const struct profile_frame *frame = key;
    const struct listed *listed = item;
    uint64_t address = frame_inner_address(frame);
    return COMPARE(frame->module, listed->module)
               ?: address - listed->address < listed->size ? 0
                                                           : COMPARE(address, listed->address);
}

static void place_frames(struct code_listing *listing)
{
    for (frame_id id = 0; id < listing->profile->frames.count; id++) {
        struct listed *listed = bsearch(profile_frame(listing->profile, id), listing->rows.items,
                                        listing->rows.count, sizeof *listed, compare_frame);
        struct chain chain = frame_chain(listing->profile, id);
        listing->row_of[id] = listed ? (uint32_t)(listed - listing->rows.items) : NO_ID;
        if (!listed || !chain.length)
            continue;
        listed->line = chain.lines[0];
        listed->wanted |= listing->has_subject[id];
    }
}

static uint32_t read_instruction(void *context, frame_id caller, frame_id frame,
                                 uint32_t numbers[MAX_FRAME_NUMBERS])
{
    (void)caller;
    const struct code_listing *listing = context;
    numbers[0] = listing->row_of[frame];
    return 1;
}

static bool fill_instruction(struct inquiry *inquiry, void *context, uint32_t number, struct row *row)
{
    const struct code_listing *listing = context;
    const struct listed *listed = &listing->rows.items[number];
    row->place = (struct place){
        .function = listed->code->function,
        .file = listed->span.file,
        .short_file = short_file_name(inquiry->places, listed->span.file),
        .module = text_base_name(profile_module(inquiry->profile, listed->module)->path),
        .line = listed->span.line,
        .module_id = listed->module,
        .own = inquiry->store->table.subject.own,
    };
    row->address = listed->address;
    row->text = listed->text;
    bool shown = listed->wanted && row_is_shown(inquiry, row);
    if (listed->line != NO_ID)
        row->about = select_site(BY_LINE, listed->line, 0);
    row_set_sums(inquiry, row, &listing->sums.items[number]);
    row->selector = select_instruction(listed->module, row->address, listed->size, listed->line);
    return shown;
}

static int compare_addresses(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    return COMPARE(a->place.module_id, b->place.module_id) ?: COMPARE(a->address, b->address);
}

/* The query's `top` keeps the heaviest, but in the order of the listing. */
static void add_instructions(struct inquiry *inquiry, struct code_listing *listing)
{
    bool in_listing_order = inquiry->order == COLUMN_NONE && !inquiry->query->reverse;
    if (in_listing_order)
        inquiry->order = COLUMN_PERCENT;
    add_ranked_rows(inquiry, (uint32_t)listing->rows.count, fill_instruction, listing);
    if (in_listing_order)
        VEC_SORT(&inquiry->store->rows, compare_addresses);
}

struct error *make_instructions(struct inquiry *inquiry)
{
    struct line_set lines;
    TRY(inquiry_subject(inquiry, &lines));
    line_set_widen(inquiry->profile, &lines);
    AUTO_FREE bool *has = lines.has, *frames = frames_with_lines(inquiry->profile, has);
    struct code_listing listing = {.profile = inquiry->profile, .lines = has, .has_subject = frames};
    for (frame_id id = 0; id < inquiry->profile->frames.count; id++)
        if (frames[id] && frame_role_of(profile_frame(inquiry->profile, id)) == FRAME_OF_SCRIPT)
            return error_new(_("%s is a script's, and has no machine code"),
                             inquiry->store->table.subject.function);
    list_subject(inquiry, &listing);
    if (!listing.rows.count) {
        inquiry_add_note(inquiry, _("The machine code of %s is not part of this profile."),
                         inquiry->store->table.subject.function);
        return NULL;
    }
    listing.row_of = xcalloc(inquiry->profile->frames.count + 1, sizeof *listing.row_of);
    place_frames(&listing);
    VEC_RESIZE(&listing.sums, listing.rows.count);
    walk_selection(inquiry->selection, read_instruction, &listing, &listing.sums);
    add_instructions(inquiry, &listing);
    VEC_FREE(&listing.rows);
    VEC_FREE(&listing.sums);
    free(listing.row_of);
    return NULL;
}
