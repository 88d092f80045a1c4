/* Whose rights a file is opened with. A target names files, and must not borrow root's rights to read them.
 *
 * Rights are a text, so that modules, profiles and recordings can keep them as they keep a path: the uid, the
 * gid and any further groups, in decimal with spaces between. The functions' results are the caller's to
 * free. */
#pragma once

#include <sys/types.h>

#include "elf/module.h"

/* Those of anyone if it is gone. A setuid program has those of the user who ran it. */
char *rights_of_process(pid_t pid);

/* With the groups of the user database. */
char *rights_of_user(uid_t uid);

/* For the names in an open file that another user owns, and so may have written: that user's. Anyone's for a
 * pipe. NULL for a file of our own, which is believed when it says whose names they are. */
char *rights_of_author(int fd);

/* As open_regular_file, with these rights. Only root can take on another's: other users keep their own, less
 * any capabilities. Any thread may call it. */
int rights_open(const char *rights, int root_fd, const char *path);
