#include "symbols/unwind_entries.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/dict.h"
#include "base/reader.h"

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
};

struct frame_table {
    struct bytes bytes;
    uint64_t address;
    bool is_eh_frame;
};

struct common_entry {
    Dwarf_Off offset;
    uint64_t encoding;
};

/* `address` is where the pointer itself is loaded. */
static uint64_t read_pointer(struct reader *reader, uint64_t encoding, uint64_t address)
{
    uint64_t base = (encoding & BASE_MASK) == DW_EH_PE_pcrel ? address : 0;
    bool is_signed = encoding & DW_EH_PE_signed;
    size_t size = sizeof(uint64_t);
    switch (encoding & FORMAT_MASK & ~(uint64_t)DW_EH_PE_signed) {
    case DW_EH_PE_uleb128:
        return base + read_leb128(reader, is_signed);
    case DW_EH_PE_udata2:
        size = sizeof(uint16_t);
        break;
    case DW_EH_PE_udata4:
        size = sizeof(uint32_t);
        break;
    default:
        break;
    }
    return base + (is_signed ? read_signed(reader, size) : read_unsigned(reader, size));
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    struct reader data = {.next = cie->augmentation_data, .left = cie->augmentation_data_size};
    for (const char *letter = cie->augmentation; data.next && *letter; letter++) {
        if (*letter == 'R')
            return read_u8(&data);
        if (*letter == 'L')
            read_u8(&data);
        if (*letter == 'P')
            read_pointer(&data, read_u8(&data), 0);
    }
    return DW_EH_PE_absptr;
}

static void read_table(const struct elf_file *file, struct frame_table table, range_table *entries)
{
    Elf_Data data = {.d_buf = (void *)table.bytes.data, .d_size = table.bytes.size};
    struct dict encodings = DICT_OF(struct common_entry, encoding);
    uint64_t first_code = elf_file_first_code(file);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_next_cfi(file->image.data, &data, table.is_eh_frame, offset, &next, &entry) == 0 &&
         next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            struct common_entry *common = dict_put(&encodings, &offset, NULL);
            common->encoding = address_encoding(&entry.cie);
            continue;
        }
        const struct common_entry *common = dict_get(&encodings, &entry.fde.CIE_pointer);
        if (!common || entry.fde.start > entry.fde.end)
            continue;
        struct reader reader = {.next = entry.fde.start, .left = (size_t)(entry.fde.end - entry.fde.start)};
        uint64_t field = table.address + (uint64_t)(entry.fde.start - table.bytes.data);
        uint64_t start = read_pointer(&reader, common->encoding, field);
        uint64_t size = read_pointer(&reader, common->encoding & FORMAT_MASK, 0);
        if (start >= first_code)
            ranges_add(entries, start, start + size, 0);
    }
    dict_deinit(&encodings);
}

/* A file without section headers still has the segment that leads to the table. */
static struct frame_table find_eh_frame(const struct elf_file *file)
{
    struct section section = elf_file_section(file, ".eh_frame");
    GElf_Phdr segment;
    for (int i = 0; !section.handle && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        struct reader header = reader_of(elf_file_loaded(file, segment.p_vaddr), 1);
        uint8_t encoding = read_u8(&header);
        read_bytes(&header, 2);
        uint64_t address = read_pointer(&header, encoding, segment.p_vaddr + 4);
        return (struct frame_table){elf_file_loaded(file, address), address, true};
    }
    return (struct frame_table){section.bytes, section.header.sh_addr, true};
}

void unwind_entries_read(const struct elf_file *file, range_table *entries)
{
    read_table(file, find_eh_frame(file), entries);
    struct section debug_frame = elf_file_section(file, ".debug_frame");
    if (!(debug_frame.header.sh_flags & SHF_COMPRESSED))
        read_table(file, (struct frame_table){.bytes = debug_frame.bytes}, entries);
}
