/* How a space adds modules to a set. */
#pragma once

#include "elf/module.h"
#include "elf/module_image.h"

/* A file as /proc/PID/maps identifies it; an inode of 0 where that is not known. */
struct file_id {
    uint64_t device, inode;
};

/* The module last added for this file, or NULL. The file may have been written over since. */
const struct module *module_set_find(struct module_set *set, struct file_id file);

/* The set's module that is equal to `draft`, added if there is none. Strings are copied; both descriptors
 * and the image, which is NULL unless the kind is MODULE_ELF, are taken over. */
const struct module *module_set_add(struct module_set *set, struct file_id file, const struct module *draft,
                                    struct image *image);

/* Modules keep their descriptors for good, so they may have only half of all that are allowed. */
bool module_set_is_full(struct module_set *set);

/* Of a module of the kind MODULE_ELF. */
const struct image *module_image(const struct module *module);

/* As open_regular_file, for a descriptor that was opened with O_PATH, which it closes. Passes -1 on. */
int reopen_regular_file(int path_fd);
