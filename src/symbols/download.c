#include "symbols/download.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/stat.h>
#ifdef HAVE_ELFUTILS_DEBUGINFOD_H
#include <elfutils/debuginfod.h>
#endif

#include "base/clock.h"
#include "base/i18n.h"
#include "elf/debug_file.h"
#include "symbols/background.h"

#define LIBRARY "libdebuginfod.so.1"
#define BYTES_PER_MB 1e6

/* The library's own default is 90 s, three times over. */
enum {
    DEFAULT_PATIENCE_S = 5
};

/* The first to leave RUNNING decides. After the last two the thread may run on for a second. */
enum download_state {
    DOWNLOAD_RUNNING,
    DOWNLOAD_FINISHED,
    DOWNLOAD_SILENT,
    DOWNLOAD_INTERRUPTED,
};

struct download {
    char *build_id;
    const atomic_bool *cancelled;
    struct background job;
    atomic_long received, total;
    _Atomic uint64_t heard_ns; /* when it began, or last got a byte */
    _Atomic enum download_state state;
    struct elf_file *debug, *shared;
    char *failure;
    bool was_aborted; /* the thread's own: it has told the library to stop */
};

static void end_as(struct download *download, enum download_state state)
{
    enum download_state running = DOWNLOAD_RUNNING;
    atomic_compare_exchange_strong(&download->state, &running, state);
}

#ifdef HAVE_ELFUTILS_DEBUGINFOD_H
/* The library is loaded only on request: with libcurl and its thirty libraries it would double the time that
 * tprof takes to start. */
static struct {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_get_url) *get_url;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
} library;

static _Thread_local struct download *current;

static void load_library(void)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
    library.get_url = dlsym(handle, "debuginfod_get_url");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
}

static bool is_unwanted(const struct download *download)
{
    return *download->cancelled || download_has_ended(download);
}

static int note_progress(debuginfod_client *client, long received, long total)
{
    /* Until a server sends the file there is no URL, and the library counts its rounds of waiting instead. */
    if (library.get_url(client) && received != current->received) {
        current->heard_ns = clock_now_ns();
        current->received = received;
        current->total = total;
    }
    current->was_aborted = is_unwanted(current);
    return current->was_aborted;
}

static void remove_if_empty(const char *variable, const char *folder, const char *build_id)
{
    const char *top = getenv(variable);
    AUTO_FREE char *path = top ? xasprintf("%s/%s/%s/debuginfo", top, folder, build_id) : NULL;
    struct stat status;
    if (path && lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        unlink(path);
}

/* libdebuginfod 0.188 takes an aborted request for the answer "no such file", and notes that with an empty
 * file, which gdb and every other client then believe. It does not tell which of its folders it has used. */
static void forget_false_miss(const char *build_id)
{
    if (getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR)) {
        remove_if_empty(DEBUGINFOD_CACHE_PATH_ENV_VAR, ".", build_id);
        return;
    }
    remove_if_empty("HOME", ".debuginfod_client_cache", build_id);
    remove_if_empty("XDG_CACHE_HOME", "debuginfod_client", build_id);
    remove_if_empty("HOME", ".cache/debuginfod_client", build_id);
}

static struct elf_file *fetch(struct download *download, debuginfod_client *client, const char *build_id)
{
    AUTO_FREE char *path = NULL;
    int fd = library.find_debuginfo(client, (const unsigned char *)build_id, 0, &path);
    if (fd < 0) {
        if (download->was_aborted)
            forget_false_miss(build_id);
        download->failure = fd == -ENOENT ? xstrdup(_("the debuginfod servers do not have it"))
                                          : xasprintf(_("debuginfod failed: %s"), strerror(-fd));
        return NULL;
    }
    struct elf_file *file = elf_file_open(fd, path ? path : "");
    AUTO_FREE char *actual_id = file ? elf_file_build_id(file) : NULL;
    if (actual_id && strcmp(actual_id, build_id) == 0)
        return file;
    elf_file_close(file);
    download->failure = xstrdup(_("debuginfod sent a file that is not from this build"));
    return NULL;
}

static void fetch_all(struct download *download)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !*servers) {
        download->failure = xstrdup(_("--debuginfod needs a server in DEBUGINFOD_URLS"));
        return;
    }
    pthread_once(&once, load_library);
    debuginfod_client *client = library.begin ? library.begin() : NULL;
    if (!client) {
        download->failure = xasprintf(_("--debuginfod needs %s; install it"), LIBRARY);
        return;
    }
    current = download;
    library.set_progressfn(client, note_progress);
    if (!download->debug)
        download->debug = fetch(download, client, download->build_id);
    AUTO_FREE char *shared_id = download->debug ? debug_file_shared_link(download->debug).build_id : NULL;
    if (shared_id)
        download->shared = fetch(download, client, shared_id);
    library.end(client);
}
#else
static void fetch_all(struct download *download)
{
    download->failure = xstrdup(_("this tprof was built without debuginfod"));
}
#endif

static void run(void *context)
{
    fetch_all(context);
    end_as(context, DOWNLOAD_FINISHED);
}

struct download *download_start(const char *build_id, const struct elf_file *have,
                                const atomic_bool *cancelled)
{
    struct download *download = xcalloc(1, sizeof *download);
    download->build_id = xstrdup(build_id);
    download->cancelled = cancelled;
    download->heard_ns = clock_now_ns();
    download->debug = elf_file_copy(have);
    background_start(&download->job, run, download);
    return download;
}

void download_destroy(struct download *download)
{
    if (!download)
        return;
    background_finish(&download->job);
    elf_file_close(download->debug);
    elf_file_close(download->shared);
    free(download->failure);
    free(download->build_id);
    free(download);
}

bool download_has_ended(const struct download *download)
{
    return download->state != DOWNLOAD_RUNNING;
}

void download_end_if_silent(struct download *download)
{
    const char *setting = getenv("DEBUGINFOD_TIMEOUT");
    double patience_s = setting ? strtod(setting, NULL) : DEFAULT_PATIENCE_S;
    uint64_t heard_ns = download->heard_ns;
    if (patience_s > 0 && clock_seconds(clock_now_ns() - heard_ns) > patience_s)
        end_as(download, DOWNLOAD_SILENT);
}

void download_interrupt(struct download *download)
{
    end_as(download, DOWNLOAD_INTERRUPTED);
}

char *download_describe(const struct download *download)
{
    enum download_state state = download->state;
    if (state == DOWNLOAD_SILENT)
        return xstrdup(_("the debuginfod servers are silent; to wait longer, set $DEBUGINFOD_TIMEOUT"));
    if (state == DOWNLOAD_INTERRUPTED)
        return xstrdup(_("the download was interrupted"));
    if (state == DOWNLOAD_FINISHED)
        return download->failure ? xstrdup(download->failure) : NULL;
    long received = download->received, total = download->total;
    if (total <= 0)
        return xstrdup(_("asking debuginfod for debug information"));
    return xasprintf(_("downloading debug information: %.0f%% of %.1f MB"),
                     100 * (double)received / (double)total, (double)total / BYTES_PER_MB);
}

void download_take(struct download *download, struct elf_file **debug, struct elf_file **shared)
{
    *debug = *shared = NULL;
    if (download->state != DOWNLOAD_FINISHED)
        return;
    *debug = download->debug;
    *shared = download->shared;
    download->debug = download->shared = NULL;
}
