#include "target/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/thread.h"
#include "elf/module.h"
#include "target/proc.h"

enum {
    NOBODY = 65534,
    ID_TEXT_SIZE = sizeof "4294967295",
    ACCOUNT_SIZE = 1 << 14,
};

/* The places in a list of ids. */
enum {
    USER,
    GROUP,
    FURTHER_GROUPS
};

typedef VEC(id_t) id_list;

/* Appends the numbers up to the end of the line. */
static void scan_ids(const char *text, id_list *ids)
{
    for (char *end; *(text += strspn(text, " \t")) >= '0' && *text <= '9'; text = end)
        VEC_PUSH(ids, (id_t)strtoul(text, &end, 10));
}

static char *ids_text(const id_list *ids)
{
    char *text = xcalloc(ids->count + 1, ID_TEXT_SIZE), *end = text;
    VEC_EACH (id, ids)
        end += snprintf(end, ID_TEXT_SIZE + 1, "%s%u", end == text ? "" : " ", *id);
    return text;
}

char *rights_of_process(pid_t pid)
{
    /* The lines Uid and Gid have four ids each. */
    enum {
        REAL,
        FILE_SYSTEM = 3,
        KINDS,
        ALL_KINDS = 2 * KINDS
    };
    int fd = proc_open("%d/status", pid);
    FILE *status = fd < 0 ? NULL : fdopen(fd, "r");
    if (!status)
        return xstrdup(RIGHTS_OF_ANYONE);
    id_list all = {0}, ids = {0};
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, status) > 0;) {
        char *numbers = line;
        const char *label = strsep(&numbers, ":");
        if (numbers &&
            (strcmp(label, "Uid") == 0 || strcmp(label, "Gid") == 0 || strcmp(label, "Groups") == 0))
            scan_ids(numbers, &all);
    }
    fclose(status);
    if (all.count >= ALL_KINDS) {
        size_t kind = all.items[REAL] ? REAL : FILE_SYSTEM;
        VEC_PUSH(&ids, all.items[kind]);
        VEC_PUSH(&ids, all.items[KINDS + kind]);
        VEC_APPEND(&ids, all.items + ALL_KINDS, all.count - ALL_KINDS);
    }
    char *rights = ids_text(&ids);
    VEC_FREE(&all);
    VEC_FREE(&ids);
    return rights;
}

char *rights_of_user(uid_t uid)
{
    struct passwd account, *found = NULL;
    char strings[ACCOUNT_SIZE];
    getpwuid_r(uid, &account, strings, sizeof strings, &found);
    id_list ids = {0};
    VEC_RESIZE(&ids, FURTHER_GROUPS + NGROUPS_MAX);
    ids.items[USER] = uid;
    ids.items[GROUP] = found ? account.pw_gid : NOBODY;
    int count = NGROUPS_MAX;
    if (!found || getgrouplist(account.pw_name, account.pw_gid, ids.items + FURTHER_GROUPS, &count) < 0)
        count = 0;
    ids.count = FURTHER_GROUPS + (size_t)count;
    char *rights = ids_text(&ids);
    VEC_FREE(&ids);
    return rights;
}

char *rights_of_author(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return xstrdup(RIGHTS_OF_ANYONE);
    return status.st_uid == geteuid() ? NULL : rights_of_user(status.st_uid);
}

struct opening {
    id_list ids;
    int root_fd;
    const char *path;
    int fd, failure;
};

/* glibc's setgroups would change every thread. setfsuid reports no error, only the id that it found. */
static bool take_on(const id_list *ids)
{
    bool has_groups = syscall(SYS_setgroups, ids->count - FURTHER_GROUPS, ids->items + FURTHER_GROUPS) == 0;
    setfsgid(ids->items[GROUP]);
    setfsuid(ids->items[USER]);
    return has_groups && (id_t)setfsgid((gid_t)-1) == ids->items[GROUP] &&
           (id_t)setfsuid((uid_t)-1) == ids->items[USER];
}

static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

/* Our working folder and our links in /proc lead past folders that the other user may not enter, so the path
 * is walked from the root. */
static int open_from_root(int root_fd, const char *path)
{
    if (root_fd >= 0)
        return open_regular_file(root_fd, path);
    AUTO_FREE char *whole = realpath(path, NULL);
    AUTO_CLOSE int our_root_fd = whole ? open("/", O_PATH | O_CLOEXEC) : -1;
    return our_root_fd < 0 ? -1 : open_regular_file(our_root_fd, whole);
}

/* Credentials belong to a thread. This one ends with the opening, so none have to be put back. */
static void *open_as_another(void *argument)
{
    struct opening *opening = argument;
    bool has_rights = geteuid() != 0 || take_on(&opening->ids);
    has_rights &= drop_capabilities();
    opening->fd = open_from_root(opening->root_fd, opening->path);
    opening->failure = errno;
    /* Root in a container may be unable to change its ids. Then the file's mode has to do. */
    struct stat status;
    if (!has_rights && opening->fd >= 0 &&
        (fstat(opening->fd, &status) != 0 || !(status.st_mode & S_IROTH))) {
        close_descriptor(&opening->fd);
        opening->failure = EACCES;
    }
    return NULL;
}

int rights_open(const char *rights, int root_fd, const char *path)
{
    struct opening opening = {.root_fd = root_fd, .path = path};
    scan_ids(rights, &opening.ids);
    if (opening.ids.count < FURTHER_GROUPS) {
        VEC_RESIZE(&opening.ids, FURTHER_GROUPS);
        opening.ids.items[USER] = opening.ids.items[GROUP] = NOBODY;
    }
    bool are_ours = opening.ids.items[USER] == geteuid();
    if (!are_ours)
        pthread_join(thread_start("tprof open", open_as_another, &opening), NULL);
    VEC_FREE(&opening.ids);
    errno = opening.failure;
    return are_ours ? open_regular_file(root_fd, path) : opening.fd;
}
