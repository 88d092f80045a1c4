#include "runtimes/go/table.h"

#include "base/reader.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)

static struct bytes read_part(struct reader *header, struct bytes whole)
{
    return bytes_slice(whole, read_u64(header), UINT64_MAX);
}

struct go_table go_table_of(const struct elf_file *file)
{
    struct bytes whole = elf_file_section(file, ".gopclntab").bytes;
    if (!whole.size)
        whole = elf_file_section(file, ".data.rel.ro.gopclntab").bytes;
    struct reader header = reader_of(whole, 0);
    uint32_t magic = read_u32(&header);
    if (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20)
        return (struct go_table){0};
    read_u32(&header); /* the sizes of an instruction and of a pointer */
    struct go_table table = {.function_count = read_u64(&header)};
    read_u64(&header); /* the number of files */
    table.text_start = read_u64(&header);
    if (!table.text_start)
        table.text_start = elf_file_section(file, ".text").header.sh_addr;
    table.names = read_part(&header, whole);
    table.units = read_part(&header, whole);
    table.files = read_part(&header, whole);
    table.values = read_part(&header, whole);
    table.functions = read_part(&header, whole);
    return table;
}
