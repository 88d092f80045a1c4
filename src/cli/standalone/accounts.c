/* Users and groups from the two files alone, whatever modules /etc/nsswitch.conf names. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>

#include "base/alloc.h"

enum {
    GROUP_LINE_SIZE = 1 << 20
};

int __wrap_getpwuid_r(uid_t uid, struct passwd *account, char *strings, size_t size, struct passwd **found)
{
    *found = NULL;
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return errno;
    while (fgetpwent_r(file, account, strings, size, found) == 0 && account->pw_uid != uid)
        continue;
    fclose(file);
    return 0;
}

static bool has_member(const struct group *group, const char *user)
{
    for (char **member = group->gr_mem; *member; member++)
        if (strcmp(*member, user) == 0)
            return true;
    return false;
}

/* Groups for which there is no room are left out. */
int __wrap_getgrouplist(const char *user, gid_t first, gid_t *groups, int *count)
{
    int room = *count;
    groups[0] = first;
    *count = 1;
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return *count;
    AUTO_FREE char *strings = xmalloc(GROUP_LINE_SIZE);
    struct group group, *found;
    while (*count < room && fgetgrent_r(file, &group, strings, GROUP_LINE_SIZE, &found) == 0)
        if (group.gr_gid != first && has_member(&group, user))
            groups[(*count)++] = group.gr_gid;
    fclose(file);
    return *count;
}
