#include "symbols/line_program.h"

#include <dwarf.h>

#include "base/reader.h"

enum {
    FIRST_VERSION = 2,
    VERSION_WITH_OPERATIONS = 4,
    VERSION_WITH_FORMS = 5,
    MD5_SIZE = 16,
};

struct header_reader {
    struct reader reader;
    const struct line_sections *sections;
    size_t offset_size;
    VEC(const char *) folders;
};

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(struct header_reader *header, uint64_t form)
{
    struct reader *reader = &header->reader;
    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = read_string(reader)};
    case DW_FORM_strp:
        return (struct field){
            .text = string_at(header->sections->strings, read_unsigned(reader, header->offset_size))};
    case DW_FORM_line_strp:
        return (struct field){
            .text = string_at(header->sections->line_strings, read_unsigned(reader, header->offset_size))};
    case DW_FORM_udata:
        return (struct field){.number = read_uleb(reader)};
    case DW_FORM_data1:
        return (struct field){.number = read_u8(reader)};
    case DW_FORM_data2:
        return (struct field){.number = read_unsigned(reader, sizeof(uint16_t))};
    case DW_FORM_data4:
        return (struct field){.number = read_u32(reader)};
    case DW_FORM_data8:
        return (struct field){.number = read_u64(reader)};
    case DW_FORM_data16:
        read_bytes(reader, MD5_SIZE);
        return (struct field){0};
    case DW_FORM_block:
        read_bytes(reader, read_uleb(reader));
        return (struct field){0};
    default:
        reader->failed = true;
        return (struct field){0};
    }
}

static void add_file(struct line_program *program, const struct header_reader *header, const char *name,
                     uint64_t folder)
{
    VEC_PUSH(&program->files,
             (struct line_file){name, folder && folder < header->folders.count ? header->folders.items[folder]
                                                                               : NULL});
}

/* Of folders, or with `program` of files. */
static void read_list_with_forms(struct header_reader *header, struct line_program *program)
{
    uint8_t field_count = read_u8(&header->reader);
    struct reader layout = header->reader;
    for (int i = 0; i < 2 * field_count; i++)
        read_uleb(&header->reader);
    for (uint64_t count = read_uleb(&header->reader); count && field_count && !header->reader.failed;
         count--) {
        struct reader fields = layout;
        struct field entry = {.text = ""};
        for (int i = 0; i < field_count; i++) {
            uint64_t content = read_uleb(&fields);
            struct field field = read_field(header, read_uleb(&fields));
            if (content == DW_LNCT_path && field.text)
                entry.text = field.text;
            else if (content == DW_LNCT_directory_index)
                entry.number = field.number;
        }
        if (program)
            add_file(program, header, entry.text, entry.number);
        else
            VEC_PUSH(&header->folders, entry.text);
    }
}

/* Before DWARF 5, both lists count from 1. */
static void read_plain_lists(struct header_reader *header, struct line_program *program)
{
    struct reader *reader = &header->reader;
    VEC_PUSH(&header->folders, "");
    for (const char *folder; *(folder = read_string(reader));)
        VEC_PUSH(&header->folders, folder);
    add_file(program, header, "", 0);
    for (const char *name; *(name = read_string(reader));) {
        add_file(program, header, name, read_uleb(reader));
        read_uleb(reader); /* its time */
        read_uleb(reader); /* its size */
    }
}

struct line_program line_program_read(const struct line_sections *sections, uint64_t offset)
{
    struct header_reader header = {.sections = sections, .offset_size = sizeof(uint32_t)};
    struct reader unit = reader_of(sections->lines, offset), *reader = &header.reader;
    uint64_t size = read_u32(&unit);
    if (size == DWARF3_LENGTH_64_BIT) {
        header.offset_size = sizeof(uint64_t);
        size = read_u64(&unit);
    }
    unit = reader_of(read_bytes(&unit, size), 0);
    uint64_t version = read_unsigned(&unit, sizeof(uint16_t));
    if (version < FIRST_VERSION || version > VERSION_WITH_FORMS)
        return (struct line_program){0};
    if (version == VERSION_WITH_FORMS)
        read_bytes(&unit, 2); /* the sizes of an address and of a segment */
    *reader = reader_of(read_bytes(&unit, read_unsigned(&unit, header.offset_size)), 0);

    struct line_program program = {.address_step = read_u8(reader)};
    if (version >= VERSION_WITH_OPERATIONS)
        read_u8(reader); /* operations in an instruction */
    read_u8(reader);     /* whether a row is a statement at first */
    program.line_base = (int8_t)read_u8(reader);
    program.line_range = read_u8(reader);
    program.opcode_base = read_u8(reader);
    program.operand_counts = read_bytes(reader, (uint64_t)program.opcode_base - 1);
    if (!reader->failed && program.line_range)
        program.instructions = read_bytes(&unit, unit.left);
    if (version == VERSION_WITH_FORMS) {
        read_list_with_forms(&header, NULL);
        read_list_with_forms(&header, &program);
    } else {
        read_plain_lists(&header, &program);
    }
    VEC_FREE(&header.folders);
    return program;
}

void line_program_deinit(struct line_program *program)
{
    VEC_FREE(&program->files);
    VEC_FREE(&program->rows);
    VEC_FREE(&program->ends);
    VEC_FREE(&program->sequences);
}

static const struct line_row INITIAL_ROW = {.file = 1, .line = 1};

struct line_machine {
    struct line_program *program;
    struct reader reader;
    struct line_row row;
    size_t first_row; /* of this sequence */
    uint64_t first_code;
};

/* Of rows at one address the last counts, and a row that changes only the column is of no use. */
static void add_row(struct line_machine *machine)
{
    struct line_program *program = machine->program;
    const struct line_row *row = &machine->row, *rows = program->rows.items;
    size_t count = program->rows.count;
    if (count > machine->first_row && rows[count - 1].address >= row->address)
        program->rows.count = --count;
    if (count == machine->first_row || rows[count - 1].line != row->line || rows[count - 1].file != row->file)
        VEC_PUSH(&program->rows, *row);
}

static void end_sequence(struct line_machine *machine)
{
    struct line_program *program = machine->program;
    VEC_PUSH(&program->rows, machine->row);
    uint64_t start = program->rows.items[machine->first_row].address;
    if (start >= machine->first_code && start < machine->row.address) {
        ranges_add(&program->sequences, start, machine->row.address, program->ends.count);
        VEC_PUSH(&program->ends, program->rows.count - 1);
        machine->first_row = program->rows.count;
    }
    program->rows.count = machine->first_row;
    machine->row = INITIAL_ROW;
}

static void run_extended(struct line_machine *machine)
{
    struct reader operands = reader_of(read_bytes(&machine->reader, read_uleb(&machine->reader)), 0);
    uint8_t opcode = read_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = read_unsigned(&operands, operands.left);
}

static uint64_t special_advance(const struct line_program *program, uint8_t opcode)
{
    return (uint64_t)((opcode - program->opcode_base) / program->line_range) * program->address_step;
}

static void run_standard(struct line_machine *machine, uint8_t opcode)
{
    const struct line_program *program = machine->program;
    struct reader *reader = &machine->reader;
    switch (opcode) {
    case 0:
        run_extended(machine);
        break;
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->row.address += read_uleb(reader) * program->address_step;
        break;
    case DW_LNS_advance_line:
        machine->row.line += (uint32_t)read_leb128(reader, true);
        break;
    case DW_LNS_set_file:
        machine->row.file = (uint32_t)read_uleb(reader);
        break;
    case DW_LNS_const_add_pc:
        machine->row.address += special_advance(program, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += read_unsigned(reader, sizeof(uint16_t));
        break;
    default:
        for (int i = 0; i < program->operand_counts.data[opcode - 1] && !reader->failed; i++)
            read_uleb(reader);
    }
}

void line_program_run(struct line_program *program, uint64_t first_code)
{
    struct line_machine machine = {program, reader_of(program->instructions, 0), INITIAL_ROW, 0, first_code};
    if (!machine.reader.left)
        return;
    while (machine.reader.left) {
        uint8_t opcode = read_u8(&machine.reader);
        if (opcode < program->opcode_base) {
            run_standard(&machine, opcode);
            continue;
        }
        machine.row.address += special_advance(program, opcode);
        machine.row.line +=
            (uint32_t)(program->line_base + (opcode - program->opcode_base) % program->line_range);
        add_row(&machine);
    }
    ranges_sort(&program->sequences);
    program->instructions = (struct bytes){0};
}

const struct line_row *line_program_find(const struct line_program *program, uint64_t address)
{
    const struct address_range *sequence = ranges_find(&program->sequences, address);
    if (!sequence)
        return NULL;
    /* Of functions that the linker has folded, it keeps the first, and may leave the others without a DIE. */
    while (sequence > program->sequences.items && sequence[-1].start == sequence->start &&
           sequence[-1].end == sequence->end)
        sequence--;
    size_t low = sequence->value ? program->ends.items[sequence->value - 1] + 1 : 0;
    size_t high = program->ends.items[sequence->value];
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (program->rows.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    return &program->rows.items[low];
}
