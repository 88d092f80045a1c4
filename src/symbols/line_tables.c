#include "symbols/line_tables.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/line_program.h"
#include "symbols/names.h"

struct unit_lines {
    const Dwarf_CU *cu;
    const char *folder; /* of the compilation, or NULL */
    struct line_program program;
};

struct known_path {
    const struct line_file *file;
    const char *folder;
    const char *path;
};

struct line_tables line_tables_in(struct strings *pool, uint64_t first_code, struct dwarf_image *image,
                                  struct dwarf_image *shared_image)
{
    return (struct line_tables){pool,
                                first_code,
                                {image, shared_image},
                                DICT_OF(struct unit_lines, folder),
                                DICT_OF(struct known_path, path)};
}

void line_tables_deinit(struct line_tables *tables)
{
    for (uint32_t i = 0; i < tables->tables.count; i++)
        line_program_deinit(&((struct unit_lines *)dict_at(&tables->tables, i))->program);
    dict_deinit(&tables->tables);
    dict_deinit(&tables->paths);
}

/* A split unit has the table of its skeleton. Valid until the next call. */
static struct unit_lines *table_of(struct line_tables *tables, Dwarf_CU *cu)
{
    bool added;
    struct unit_lines *table = dict_put(&tables->tables, &cu, &added);
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!added || !dwarf_cu_die(cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return table;
    table->folder = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
    if (dwarf_formudata(dwarf_attr_integrate(&unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return table;
    for (size_t i = 0; i < ARRAY_SIZE(tables->images); i++) {
        struct dwarf_image *image = tables->images[i];
        if (!image || dwarf_image_open(image) != dwarf_cu_getdwarf(attribute.cu))
            continue;
        struct line_sections sections = {dwarf_image_section(image, ".debug_line"),
                                         dwarf_image_section(image, ".debug_str"),
                                         dwarf_image_section(image, ".debug_line_str")};
        table->program = line_program_read(&sections, offset);
    }
    return table;
}

/* Behind a symbolic link, ".." leads elsewhere than its text says. */
static const char *join(struct strings *pool, const char *folder, const char *path)
{
    const char *plain = names_path(pool, folder, path);
    if (!folder || *folder != '/' || !text_begins_with(path, "../") || access(plain, F_OK) == 0)
        return plain;
    AUTO_FREE char *joined = xasprintf("%s/%s", folder, path), *real = realpath(joined, NULL);
    return real ? strings_intern(pool, real) : plain;
}

static const char *path_of(struct line_tables *tables, const struct line_program *program, uint64_t index,
                           const char *folder)
{
    if (index >= program->files.count || !*program->files.items[index].name)
        return "";
    const struct line_file *file = &program->files.items[index];
    struct known_path *known =
        dict_put(&tables->paths, &(struct known_path){.file = file, .folder = folder}, NULL);
    if (known->path)
        return known->path;
    /* -ffile-prefix-map=TOP=. makes both "./build" and "./src" of paths that were absolute. */
    const char *first = file->folder ? file->folder : file->name;
    if (folder && *folder == '.' && text_matches(file->folder ? "./?*" : "./?*/*", first))
        folder = NULL;
    known->path = join(tables->pool, folder, names_path(tables->pool, file->folder, file->name));
    return known->path;
}

struct code_span line_tables_find(struct line_tables *tables, Dwarf_Die *unit, uint64_t address,
                                  uint64_t *end)
{
    struct unit_lines *table = table_of(tables, unit->cu);
    line_program_run(&table->program, tables->first_code);
    const struct line_row *row = line_program_find(&table->program, address);
    *end = row ? row[1].address : ranges_next_start(&table->program.sequences, address);
    const char *path = row && row->line ? path_of(tables, &table->program, row->file, table->folder) : "";
    return (struct code_span){address, path, *path ? row->line : 0};
}

const char *line_tables_file(struct line_tables *tables, Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
    Dwarf_Word index;
    if (dwarf_formudata(attribute, &index) != 0)
        return "";
    const char *code_folder = table_of(tables, unit->cu)->folder;
    const struct unit_lines *table = table_of(tables, attribute->cu);
    /* Under LTO, -ffile-prefix-map reaches the units with the declarations, and not those with the code. A
     * file must have one path in both. */
    bool is_lost = !table->folder || (*table->folder != '/' && code_folder && *code_folder == '/');
    return path_of(tables, &table->program, index, is_lost ? code_folder : table->folder);
}
