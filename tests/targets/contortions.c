/* Computes and sleeps in turn, on the stack or among the doings that its argument names. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

#define APART __attribute__((noinline))

static char **arguments, other_stack[1 << 18];
static volatile size_t sink;

static void count_turn(void)
{
    TALLY(turns, 1);
}

static APART void turn(void)
{
    SPEND(computing, spin_us(3000));
    SPEND(asleep, usleep(1000));
    count_turn();
}

static void *toil(void *unused)
{
    READY();
    for (;;)
        turn();
    return unused;
}

static void *do_little(void *unused)
{
    spin_us(200);
    return unused;
}

static void short_threads(void)
{
    READY();
    for (pthread_t threads[8];; count_turn()) {
        for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
            pthread_create(&threads[i], NULL, do_little, NULL);
        for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
            pthread_join(threads[i], NULL);
    }
}

static void main_exits(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, toil, NULL);
    pthread_exit(NULL);
}

static void *exec_later(void *unused)
{
    READY();
    for (int left = 25; left > 0; left--)
        turn();
    execv(arguments[0], arguments);
    return unused;
}

static void execs(void)
{
    exec_later(NULL);
}

static void execs_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_later, NULL);
    pthread_join(thread, NULL);
}

static void toil_in_handler(int number)
{
    toil(&number);
}

static void handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = toil_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1); // mark: raise
    sink++;
}

static void alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    handler();
}

static void count_signal(int number)
{
    TALLY(signals, number > 0);
}

static void signal_flood(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    toil(NULL);
}

#ifdef __GLIBC__
static ucontext_t scheduler, fiber;

static void run_fiber(void)
{
    for (;; swapcontext(&fiber, &scheduler))
        turn();
}

static void fibers(void)
{
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    makecontext(&fiber, run_fiber, 0);
    READY();
    for (;; swapcontext(&scheduler, &fiber))
        turn();
}

#else
#define fibers abort /* musl has none */
#endif

static APART void descend_widely(int depth)
{
    volatile char wide[300 << 10];
    wide[sink & 1] = 1;
    if (depth)
        descend_widely(depth - 1);
    else
        toil(NULL);
    sink += (size_t)wide[0];
}

static void large_frames(void)
{
    descend_widely(2); // mark: wide
    sink++;
}

static APART void descend(long depth)
{
    if (depth)
        descend(depth - 1);
    else
        toil(NULL);
    sink++;
}

static void deep(void)
{
    descend(strtol(arguments[2], NULL, 10));
}

static APART void turn_below(size_t size)
{
    volatile char *room = alloca(size);
    *room = 1;
    turn(); // mark: alloca
    sink += (size_t)*room;
}

static void varying_frames(void)
{
    READY();
    for (size_t turns = 0;; turns++)
        turn_below(16 + turns * 48 % 4000);
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
static void vforks(void)
{
    READY();
    for (;; count_turn()) {
        if (vfork() == 0) { // mark: vfork
            usleep(20000);
            _exit(0);
        }
        wait(NULL);
    }
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

static void spawns(void)
{
    READY();
    for (pid_t child;; count_turn()) {
        posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ);
        wait(NULL);
    }
}

static APART void fill_a_pipe(void)
{
    char unset[4096]; /* it keeps the return addresses of earlier calls */
    int ends[2];
    if (pipe(ends) == 0)
        while (write(ends[1], unset, sizeof unset) > 0)
            continue;
}

static void blocked_write(void)
{
    turn();
    READY();
    fill_a_pipe();
    sink++;
}

static void three_turns(void)
{
    for (int left = 3; left > 0; left--)
        turn();
}

/* Goes round the libraries that the further arguments name. */
static void plugins(void)
{
    for (char **path = arguments + 2;; path = path[1] ? path + 1 : arguments + 2) {
        void *library = dlopen(*path, RTLD_NOW);
        READY();
        ((void (*)(void (*)(void)))dlsym(library, "enter"))(three_turns); // mark: enter
        if (arguments[3])
            dlclose(library);
    }
}

/* As programs do that put their code on huge pages. */
static void remapped_text(void)
{
    extern char etext[];
    extern void _init(void);
    char *start = (char *)((uintptr_t)_init & -(size_t)getpagesize());
    size_t size = (size_t)(etext - start);
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start)
        toil(NULL);
}

static void *serve_child(void *unused)
{
    for (;;)
        spin_us(1000); // mark: child
    return unused;
}

static void forks_a_worker(void)
{
    if (fork() == 0)
        serve_child(NULL);
    toil(NULL);
}

int main(int argc, char **argv)
{
#define WAY(name) \
    { \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(short_threads), WAY(main_exits),      WAY(execs),          WAY(execs_from_thread),
                WAY(handler),       WAY(alternate_stack), WAY(signal_flood),   WAY(fibers),
                WAY(large_frames),  WAY(varying_frames),  WAY(vforks),         WAY(spawns),
                WAY(plugins),       WAY(remapped_text),   WAY(forks_a_worker), WAY(blocked_write),
                WAY(deep)};
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 1;
}
