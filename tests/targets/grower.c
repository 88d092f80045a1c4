/* grower MODE: gains memory in some way, or only seems to. Its tallies are bytes. */
#include <pthread.h>
#include <signal.h>

#include "target.h"

#define KB 1024UL
#define MB (KB * KB)

static void *volatile sink;

static char *map(size_t size, int flags, int fd)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | flags : MAP_SHARED,
                fd, 0);
}

static char *map_small_pages(size_t size)
{
    char *memory = map(size, MAP_NORESERVE, -1);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static void churn_once(size_t size)
{
    munmap(sink = memset(map_small_pages(size), 1, size), size); /* mark: churn */
}

/* All three lines fault in the same instruction. */
static void shares(void)
{
    READY();
    for (;; usleep(2000)) {
        churn_once(200 * KB);
        sink = memset(malloc(30 * KB), 1, 30 * KB); /* mark: more */
        sink = memset(malloc(10 * KB), 1, 10 * KB); /* mark: less */
        TALLY(more, 30 * KB);
        TALLY(less, 10 * KB);
    }
}

/* Each kept buffer takes the addresses of those that were given back, at more faults than can all be taken.
 */
static void race(void)
{
    READY();
    for (;;) {
        for (int i = 0; i < 4; i++)
            churn_once(40 * KB);
        sink = memset(map_small_pages(24 * KB), 1, 24 * KB); /* mark: race */
        spin_us(200);
    }
}

static void churn(void)
{
    READY();
    for (;; usleep(2000))
        churn_once((1 + target_now_ns() % 997) * 4 * KB);
}

static void warm(void)
{
    READY();
    for (double size = 100 * KB;; size *= 0.995, usleep(4000))
        sink = memset(malloc((size_t)size), 1, (size_t)size);
}

__attribute__((noinline)) static void descend(int levels)
{
    volatile char locals[4 * KB];
    locals[0] = 1; /* mark: stack */
    if (levels)
        descend(levels - 1);
    else
        pause();
    locals[1] = 1;
}

static void *descend_in_thread(void *unused)
{
    usleep(100000);
    descend(10);
    return unused;
}

static void kinds(void)
{
    int fd = memfd_create("kinds", 0);
    if (ftruncate(fd, 1024 * MB) != 0)
        return;
    char *file = map(1024 * MB, 0, fd), *heap = map_small_pages(1024 * MB),
         *zeros = map_small_pages(4096 * MB);
    READY();
    for (size_t turn = 0; turn < 8000; turn++, usleep(2000)) {
        pthread_t thread;
        memset(file + turn * 8 * KB, 1, 8 * KB);           /* mark: file */
        memset(heap + turn * 16 * KB, 1, 16 * KB);         /* mark: heap */
        sink = memchr(zeros + turn * 64 * KB, 1, 64 * KB); /* mark: zeros */
        if (turn % 25 == 0)
            pthread_create(&thread, NULL, descend_in_thread, NULL);
    }
}

static void huge(void)
{
    char *memory = map(2048 * MB, MAP_NORESERVE, -1);
    madvise(memory, 2048 * MB, MADV_HUGEPAGE);
    READY();
    for (size_t turn = 0; turn < 8000; turn++, usleep(2000))
        memset(memory + turn * 128 * KB, 1, 128 * KB); /* mark: huge */
}

/* No fault brings these pages in. */
static void populate(void)
{
    READY();
    for (;; usleep(4000))
        sink = map(64 * KB, MAP_POPULATE, -1);
}

/* Its pages are copied after each fork, which gains nothing. */
static void rewrite(void)
{
    char *memory = memset(map_small_pages(16 * MB), 1, 16 * MB);
    signal(SIGCHLD, SIG_IGN);
    READY();
    for (;; usleep(20000)) {
        if (fork() == 0)
            _exit(usleep(10000));
        sink = memset(memory, 2, 16 * MB);
    }
}

static void *serve(void *unused)
{
    usleep(5000);
    sink = memset(map_small_pages(200 * KB), 1, 200 * KB); /* mark: serve */
    return unused;
}

static void brief_threads(void)
{
    READY();
    for (pthread_t thread; pthread_create(&thread, NULL, serve, NULL) == 0;)
        pthread_join(thread, NULL);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void *leak_last(void *unused)
{
    shares();
    return unused;
}

static void crowd(void)
{
    pthread_t thread;
    for (int i = 0; i < 150; i++)
        pthread_create(&thread, NULL, rest, NULL);
    pthread_create(&thread, NULL, leak_last, NULL);
    pthread_exit(NULL);
}

static void once(void)
{
    usleep(50000);
    sink = memset(map_small_pages(20 * MB), 1, 20 * MB); /* mark: once */
    usleep(400000);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"shares", shares}, {"churn", churn},       {"warm", warm},       {"kinds", kinds},
                 {"huge", huge},     {"populate", populate}, {"rewrite", rewrite}, {"threads", brief_threads},
                 {"crowd", crowd},   {"once", once},         {"race", race}};
    alarm(60);
    for (size_t i = 0; count > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(words[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    return 2;
}
