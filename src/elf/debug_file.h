/* Finds the files that hold a module's debug information: in the --debug-dir folders, then in the target's
 * root and in our own. A file from another build is never returned. */
#pragma once

#include "elf/elf_file.h"
#include "elf/module.h"

struct debug_search {
    const char *const *debug_dirs;
    size_t debug_dir_count;
    const struct module *module;
    char *rejected; /* the path of the first file found that is from another build; the caller frees it */
};

/* The separate debug file of the module's `binary`, by build id or debuglink, or NULL. */
struct elf_file *debug_file_find(struct debug_search *search, const struct elf_file *binary);

/* What dwz leaves in place of the debug information that several files share. */
struct shared_link {
    const char *path; /* NULL where there is no link */
    char *build_id;   /* the caller frees it */
};

struct shared_link debug_file_shared_link(const struct elf_file *file);

/* The file that the link in `file` leads to, or NULL. */
struct elf_file *debug_file_find_shared(struct debug_search *search, const struct elf_file *file);

/* The .dwo file that a unit compiled in `folder` (or NULL) names, or NULL. Whether it is from this build is
 * for libdw to say. */
struct elf_file *debug_file_find_split(struct debug_search *search, const char *folder, const char *name);
