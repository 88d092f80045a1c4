#include "symbols/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "base/text.h"
#include "base/vec.h"

enum {
    CHUNK_SIZE = 128 << 10,
    FREE_SPACE_FACTOR = 10, /* an entry takes at most this part of what is left on the disk */
};

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static int open_folder(int parent_fd, const char *path, int flags)
{
    return openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
}

/* Under sudo, $HOME may be another user's, who would be left with a folder that they cannot remove. */
static void make_folder(int parent_fd, const char *name)
{
    struct stat parent;
    if (fstat(parent_fd, &parent) == 0 && (parent.st_uid == geteuid() || (parent.st_mode & S_ISVTX)))
        mkdirat(parent_fd, name, S_IRWXU);
}

int cache_open(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool is_chosen = chosen && *chosen == '/';
    if (!is_chosen && !home)
        return -1;
    AUTO_FREE char *base = is_chosen ? xstrdup(chosen) : xasprintf("%s/.cache", home);
    AUTO_FREE char *above = xstrndup(base, (size_t)(text_base_name(base) - base));
    AUTO_CLOSE int above_fd = open_folder(AT_FDCWD, above, 0);
    make_folder(above_fd, text_base_name(base));
    AUTO_CLOSE int base_fd = open_folder(AT_FDCWD, base, 0);
    make_folder(base_fd, "tprof");

    int fd = open_folder(base_fd, "tprof", O_NOFOLLOW);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || !is_private(&status)))
        close_descriptor(&fd);
    return fd;
}

static bool has_right_checksum(int fd, uint64_t size)
{
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    uint64_t done = 0, saved = 0;
    for (ssize_t got; done < size && (got = read(fd, chunk, MIN(CHUNK_SIZE, size - done))) > 0;) {
        XXH3_64bits_update(state, chunk, (size_t)got);
        done += (uint64_t)got;
    }
    bool is_right = read(fd, &saved, sizeof saved) == sizeof saved && saved == XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return is_right;
}

int cache_find(int cache_fd, const char *name, uint64_t size)
{
    int fd = openat(cache_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && is_private(&status) &&
        (uint64_t)status.st_size == size + sizeof(uint64_t) && has_right_checksum(fd, size)) {
        futimens(fd, NULL);
        return fd;
    }
    close_descriptor(&fd);
    return -1;
}

int cache_begin(int cache_fd, uint64_t size)
{
    struct statvfs disk;
    if (size > CACHE_MAX_SIZE || fstatvfs(cache_fd, &disk) != 0 ||
        size > disk.f_bavail * disk.f_frsize / FREE_SPACE_FACTOR)
        return -1;
    return openat(cache_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

struct cache_file {
    char *name;
    time_t used_s;
    uint64_t size;
};

static int compare_latest_first(const void *first, const void *second)
{
    const struct cache_file *a = first, *b = second;
    return COMPARE(b->used_s, a->used_s);
}

static void trim(int cache_fd)
{
    int fd = open_folder(cache_fd, ".", 0);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        close_descriptor(&fd);
        return;
    }
    VEC(struct cache_file) entries = {0};
    struct stat status;
    for (const struct dirent *file; (file = readdir(folder));)
        if (strstr(file->d_name, ".debug_") &&
            fstatat(cache_fd, file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            VEC_PUSH(&entries,
                     (struct cache_file){xstrdup(file->d_name), status.st_mtime, (uint64_t)status.st_size});
    closedir(folder);

    VEC_SORT(&entries, compare_latest_first);
    uint64_t total = 0;
    VEC_EACH (entry, &entries) {
        total += entry->size;
        if (total > CACHE_MAX_SIZE)
            unlinkat(cache_fd, entry->name, 0);
        free(entry->name);
    }
    VEC_FREE(&entries);
}

void cache_commit(int cache_fd, int fd, const char *name, uint64_t checksum)
{
    if (write(fd, &checksum, sizeof checksum) != sizeof checksum)
        return;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    unlinkat(cache_fd, name, 0);
    if (linkat(AT_FDCWD, path, cache_fd, name, AT_SYMLINK_FOLLOW) == 0)
        trim(cache_fd);
}
