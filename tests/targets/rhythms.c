/* Two lines that take turns in a way that misleads a simple sampler. The first argument says which way. */
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

static volatile int calls;

static void spin_to(uint64_t end_ns)
{
    while (target_now_ns() < end_ns)
        calls++;
}

/* In step with a clock of 1,000 Hz. */
static void keep_time(int second)
{
    uint64_t beat_ns = target_now_ns() / 1000000 * 1000000;
    spin_to(beat_ns + (second ? 1000000 : 250000));
}

/* In one long system call, which no stop interrupts. */
static void fault_in(int second)
{
    size_t size = 8 << 20;
    if (second)
        spin_us(4000);
    else
        munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size);
}

/* Likewise, and asleep at the end of it: the kernel copies many mappings, and then waits for the child. */
static void bear(int second)
{
    static int mappings;
    for (; mappings < 20000; mappings++)
        (void)mmap(NULL, 1, mappings % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_IGN);
    if (second)
        spin_us(20000);
    else if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0)
        _exit(usleep(3000));
}

/* A fork of a large process, during which its memory cannot be read. */
static void copy_tables(int second)
{
    enum {
        SIZE = 16 << 20,
        COPIES = 1000,
    };
    static int fd;
    if (!fd && (fd = (int)syscall(SYS_memfd_create, "pages", 0)) > 0 && posix_fallocate(fd, 0, SIZE) == 0) {
        for (int i = 0; i < COPIES; i++) {
            char *pages = mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_POPULATE | MAP_NORESERVE, fd, 0);
            mprotect(pages, SIZE, PROT_READ | PROT_WRITE);
            *pages = 1; /* or the fork would leave their table out */
        }
    }
    signal(SIGCHLD, SIG_IGN);
    if (second)
        spin_us(130000);
    else if (fork() == 0)
        _exit(0);
}

/* Awake again while it is being read. */
static void doze(int second)
{
    if (second)
        spin_us(130);
    else
        usleep(60);
}

/* Into the kernel again before the request for a stop has arrived. */
static void chatter(int second)
{
    if (second)
        spin_us(25);
    else
        calls += syscall(SYS_getppid) > 0;
}

__attribute__((noinline)) static void dig(int depth)
{
    volatile char ballast[200];
    ballast[0] = 0;
    if (depth)
        dig(depth - 1);
    else
        spin_us(11000);
    calls += ballast[0];
}

/* Now and then deeper than a perf sample reaches. */
static void dive(int second)
{
    dig(second ? 2 : 2500);
}

/* In one long write, which a stop would cut, to a slow reader on processor $READER_PROCESSOR. */
static void pour(int second)
{
    static char bytes[1 << 20];
    static int ends[2];
    if (!ends[1] && pipe(ends) == 0 && fork() == 0) {
        cpu_set_t processors = {0};
        CPU_SET(strtoul(getenv("READER_PROCESSOR") ?: "0", NULL, 10), &processors);
        sched_setaffinity(0, sizeof processors, &processors);
        close(ends[1]);
        while (read(ends[0], bytes, 1 << 14) > 0)
            spin_us(8);
        _exit(0);
    }
    if (second)
        spin_us(1000);
    else
        calls += write(ends[1], bytes, sizeof bytes) > 0;
}

/* The second argument adds a thread that "naps", or one that "spins" and touches no memory. */
static void *keep_company(void *way)
{
    for (int naps = strcmp(way, "naps") == 0;;)
        if (naps)
            usleep(500);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    void (*volatile turn)(int) = strcmp(way, "clock") == 0     ? keep_time
                                 : strcmp(way, "kernel") == 0  ? fault_in
                                 : strcmp(way, "fork") == 0    ? bear
                                 : strcmp(way, "tables") == 0  ? copy_tables
                                 : strcmp(way, "doze") == 0    ? doze
                                 : strcmp(way, "chatter") == 0 ? chatter
                                 : strcmp(way, "pour") == 0    ? pour
                                                               : dive;
    prctl(PR_SET_TIMERSLACK, 1);
    if (argc > 2)
        pthread_create(&(pthread_t){0}, NULL, keep_company, argv[2]);
    turn(1);
    READY();
    for (;;) {
        SPEND(first, turn(0));
        SPEND(second, turn(1));
    }
}
