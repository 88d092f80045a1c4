/* A file's debug sections, as libdw is given them: inflated, and mapped side by side behind ELF headers of
 * our own. Left to itself libdw inflates every section, slowly and into memory, and opens whatever files the
 * sections name. One thread at a time may use an image. */
#pragma once

#include <elfutils/libdw.h>
#include <stdatomic.h>

#include "elf/elf_file.h"

struct dwarf_image;

/* Quick: compressed sections are inflated in the background. The file need not outlive the image. */
struct dwarf_image *dwarf_image_create(const struct elf_file *file, const atomic_bool *cancelled);
void dwarf_image_destroy(struct dwarf_image *image);

/* Waits for the sections that names and lines need. The result belongs to the image; NULL on failure. */
Dwarf *dwarf_image_open(struct dwarf_image *image);

/* Adds the sections that only the values of variables need. Until then they read as zeros. */
void dwarf_image_add_values(struct dwarf_image *image);

/* The name of the first section that could not be read, or NULL. */
const char *dwarf_image_unreadable(const struct dwarf_image *image);

/* An open image's section, such as ".debug_line". */
struct bytes dwarf_image_section(const struct dwarf_image *image, const char *name);

/* Makes a unit's string attribute read as `text`, until the next call. False if it is not kept in the table
 * of strings. */
bool dwarf_image_redirect(struct dwarf_image *image, Dwarf_Die *unit, Dwarf_Attribute *attribute,
                          const char *text);
