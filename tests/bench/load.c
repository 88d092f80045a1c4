/* The programs that the benchmarks profile.
 *   load busy [SLEEPERS]   one thread under 30 frames, which tallies the time that is taken from it
 *   load rally             two threads that pass a byte to and fro through pipes
 *   load crowd             200 threads that each wake every millisecond
 *   load pool              a busy thread, and 1,000 that wake five times a second. The file "delays" is a
 *                          ring of the nanoseconds by which they were late
 *   load fault             faults 100,000 pages a second and keeps a few; that time is tallied as taken too
 *   load stuck             two threads that take two locks in opposite orders */
#include "target.h"

#include <pthread.h>

enum {
    FAULTS_EACH_MS = 100,
    PAGE_SIZE = 4096,
    DEPTH = 30,
    LEAST_GAP_NS = 2000,
    CROWD_SIZE = 200,
    POOL_SIZE = 1000,
    POOL_WAIT_NS = 200000000,
    DELAY_COUNT = 1 << 16,
    SMALL_STACK_SIZE = 1 << 16,
};

static volatile int returns;

static void start_threads(long count, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_SIZE);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &attributes, body, argument) != 0)
            abort();
}

__attribute__((noinline)) static void count_gaps(void)
{
    READY();
    for (uint64_t before_ns = target_now_ns(), now_ns; (now_ns = target_now_ns()); before_ns = now_ns)
        if (now_ns - before_ns > LEAST_GAP_NS)
            TALLY(lost_ns, now_ns - before_ns);
}

__attribute__((noinline)) static void nest(int levels)
{
    volatile long locals[16] = {levels};
    if (levels)
        nest(levels - 1);
    else
        count_gaps();
    returns += (int)locals[0];
}

static void *doze(void *unused)
{
    pause();
    return unused;
}

static int serves[2], replies[2];

static void *reply(void *unused)
{
    for (char ball; read(serves[0], &ball, 1) == 1 && write(replies[1], &ball, 1) == 1;)
        TALLY(turns, 1);
    return unused;
}

static void rally(void)
{
    if (pipe(serves) != 0 || pipe(replies) != 0)
        abort();
    start_threads(1, reply, NULL);
    READY();
    for (char ball = 0; write(serves[1], &ball, 1) == 1 && read(replies[0], &ball, 1) == 1;)
        continue;
}

static void *fidget(void *unused)
{
    while (usleep(1000) == 0)
        TALLY(turns, 1);
    return unused;
}

static void *wait_for_work(void *delays)
{
    static uint64_t threads, wake_ups;
    usleep((useconds_t)(__atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) * POOL_WAIT_NS / POOL_SIZE / 1000));
    for (;;) {
        uint64_t due_ns = target_now_ns() + POOL_WAIT_NS;
        usleep(POOL_WAIT_NS / 1000);
        uint32_t delay_ns = (uint32_t)(target_now_ns() - due_ns);
        ((uint32_t *)delays)[__atomic_fetch_add(&wake_ups, 1, __ATOMIC_RELAXED) % DELAY_COUNT] = delay_ns;
        TALLY(wake_ups, 1);
    }
    return NULL;
}

static void pool(void)
{
    size_t size = DELAY_COUNT * sizeof(uint32_t);
    int fd = open("delays", O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, (off_t)size) != 0)
        abort();
    start_threads(POOL_SIZE, wait_for_work, mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0));
    nest(DEPTH);
}

static void touch(char *memory, size_t pages)
{
    for (size_t page = 0; page < pages; page++)
        ((volatile char *)memory)[page * PAGE_SIZE] = 1;
}

static void fault(void)
{
    size_t size = (size_t)FAULTS_EACH_MS * PAGE_SIZE;
    READY();
    for (uint64_t due_ns = 0, before_ns = target_now_ns(), now_ns; (now_ns = target_now_ns());
         before_ns = now_ns) {
        if (now_ns - before_ns > LEAST_GAP_NS)
            TALLY(lost_ns, now_ns - before_ns);
        if (now_ns < due_ns)
            continue;
        due_ns = now_ns + 1000000;
        char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        touch(memory, FAULTS_EACH_MS);
        munmap(memory, size - PAGE_SIZE);
    }
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;

static void *take_both(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold_one);
    READY();
    pthread_mutex_lock(first == &locks[0] ? &locks[1] : &locks[0]);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    if (strcmp(kind, "busy") == 0) {
        start_threads(argc > 2 ? strtol(argv[2], NULL, 10) : 0, doze, NULL);
        nest(DEPTH);
    } else if (strcmp(kind, "rally") == 0) {
        rally();
    } else if (strcmp(kind, "crowd") == 0) {
        start_threads(CROWD_SIZE, fidget, NULL);
        READY();
        pause();
    } else if (strcmp(kind, "fault") == 0) {
        fault();
    } else if (strcmp(kind, "pool") == 0) {
        pool();
    } else if (strcmp(kind, "stuck") == 0) {
        pthread_barrier_init(&both_hold_one, NULL, 2);
        start_threads(1, take_both, &locks[0]);
        take_both(&locks[1]);
    }
    return EXIT_FAILURE;
}
