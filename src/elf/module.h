/* A module is one file of code, shared by every process that maps it; or the generated code of one process;
 * or scripts. It is opened when it is first met, so that it outlives both its file and its process. A module
 * never changes, lives as long as its set, and may be read by any thread. */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/location.h"

/* The rights for a name that nobody vouches for: what every user may read. Malformed rights mean the same. */
#define RIGHTS_OF_ANYONE ""

enum module_kind {
    MODULE_ELF,        /* a file, or an image from memory such as the vDSO */
    MODULE_UNREADABLE, /* a file that could not be opened or is no ELF; addresses are file offsets */
    MODULE_JIT,        /* all executable anonymous memory of a process; addresses are its own */
    MODULE_SCRIPT,     /* the scripts of one language; an address stands for a location */
};

struct module {
    uint32_t index; /* counts from 0 within the set, for tables kept beside it */
    enum module_kind kind;
    const char *path;           /* as the target names it, without " (deleted)"; "[vdso]", "[jit]" */
    const char *shown_path;     /* that, or the link by which the program was started */
    const char *build_id;       /* in hexadecimal, or "" */
    const char *problem;        /* translated: why it is unreadable, or what its lines lack; else NULL */
    bool is_executable;         /* a process's main program */
    int fd;                     /* the ELF image (a memfd for one from memory), or -1 */
    int root_fd;                /* the root folder of the process in which it was first met, or -1 */
    int64_t modified_s;         /* the file's mtime, or 0 */
    pid_t pid, own_pid;         /* that process, in our pid namespace and in its own */
    const char *jitdump;        /* MODULE_JIT: the path of the jitdump file that the process maps, or NULL */
    const char *source_folders; /* MODULE_SCRIPT: where its relative paths may begin, a line each; or NULL */
    /* For the files that it names (target/rights.h): that process's, and those that hold in our root. They
     * differ for a process with another root, which has no more rights in ours than anyone. */
    const char *rights, *rights_here;
};

struct module_set;

/* All functions on a set may be called from any thread. */
struct module_set *module_set_create(void);
void module_set_destroy(struct module_set *set);

/* Gives these rights to the modules that are met later in no process, as those of a core file are. */
void module_set_grant(struct module_set *set, const char *rights);

/* The module for a file of ours. */
MUST_USE struct error *module_set_open(struct module_set *set, const char *path,
                                       const struct module **module);

/* The kernel's functions are places in it, as in a module of scripts. */
const struct module *module_set_kernel(struct module_set *set);

enum {
    MOST_KEPT_NAMES = 1 << 21
};

/* A copy that lives as long as the set. A program may make up names without end, so beyond MOST_KEPT_NAMES it
 * is a label. */
const char *module_set_keep(struct module_set *set, const char *text);

/* The addresses in a module of scripts that stand for no line. */
enum {
    SCRIPT_UNREAD = 1, /* frames that could not be read */
    SCRIPT_UNLISTED,   /* any place after the first MOST_SCRIPT_PLACES */
    MOST_SCRIPT_PLACES = 1 << 20,
};

/* For a module of scripts: the address of a location, which is the same in every process, and the way back.
 */
uint64_t module_add_place(const struct module *module, const struct location *location);
struct location module_place(const struct module *module, uint64_t address);

/* A handle of the caller's own, to be ended with elf_end, since libelf is not thread-safe. NULL unless
 * the kind is MODULE_ELF. */
Elf *module_begin_elf(const struct module *module);

/* The same as a file, which the caller closes. */
struct elf_file *module_open_elf(const struct module *module);

/* Opens a path that the target named, inside `root_fd` (-1 for our own root), for reading. Only a
 * regular file is ever opened: a FIFO or a device gives -1 and EINVAL, without blocking or side effect. */
int open_regular_file(int root_fd, const char *path);

/* The same for a path within a folder of ours. It fails if `..` or a symbolic link leads out. */
int open_regular_file_beneath(const char *folder, const char *path);
