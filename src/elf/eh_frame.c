#include "elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/dict.h"
#include "base/reader.h"

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
    PAIR_SIZE = 2 * sizeof(int32_t),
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

/* The index is used only in version 1, with the encodings that all linkers use. */
struct eh_header eh_header_read(struct bytes bytes, uint64_t address)
{
    struct reader reader = reader_of(bytes, 0);
    uint8_t version = read_u8(&reader), encoding = read_u8(&reader);
    bool is_usual = read_u8(&reader) == DW_EH_PE_udata4;
    is_usual &= read_u8(&reader) == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
    struct eh_header header = {
        address, read_pointer(&reader, encoding, address + bytes.size - reader.left), 0, {0}};
    if (reader.failed || version != 1)
        return (struct eh_header){0};
    uint64_t count = is_usual ? read_u32(&reader) : 0;
    header.index_address = address + bytes.size - reader.left;
    header.index = read_bytes(&reader, count * PAIR_SIZE);
    return header;
}

struct eh_header eh_header_of(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return eh_header_read(elf_file_loaded(file, segment.p_vaddr), segment.p_vaddr);
    return (struct eh_header){0};
}

struct address_range eh_header_find(const struct elf_file *file, const struct eh_header *header,
                                    uint64_t address)
{
    uint64_t start = 0, entry = 0;
    for (size_t low = 0, high = header->index.size / PAIR_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct reader pair = reader_of(header->index, middle * PAIR_SIZE);
        uint64_t its_start = header->address + read_signed(&pair, sizeof(int32_t));
        if (its_start <= address) {
            start = its_start;
            entry = header->address + read_signed(&pair, sizeof(int32_t));
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    /* Its length, its CIE and its start come before its size, in the encoding that all compilers use. */
    struct reader fields = reader_of(elf_file_loaded(file, entry), 3 * sizeof(uint32_t));
    uint64_t end = start + read_u32(&fields);
    return entry && address < end ? (struct address_range){.start = start, .end = end}
                                  : (struct address_range){0};
}

/* A file without section headers still has the segment that leads to the table. */
static struct frame_table find_eh_frame(const struct elf_file *file)
{
    struct section section = elf_file_section(file, ".eh_frame");
    uint64_t address = section.handle ? 0 : eh_header_of(file).table_address;
    return address ? (struct frame_table){elf_file_loaded(file, address), address, true}
                   : (struct frame_table){section.bytes, section.header.sh_addr, true};
}

void eh_frame_list(const struct elf_file *file, range_table *entries)
{
    read_table(file, find_eh_frame(file), entries);
    struct section debug_frame = elf_file_section(file, ".debug_frame");
    if (!(debug_frame.header.sh_flags & SHF_COMPRESSED))
        read_table(file, (struct frame_table){.bytes = debug_frame.bytes}, entries);
    ranges_sort(entries);
}
