/* Programs with one trouble each, which the first argument chooses. A mark names the line to blame. */
#include "target.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, inbox_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t inbox_filled = PTHREAD_COND_INITIALIZER;
static int inbox;
static long amount;
static char letter;

static void spawn(void *(*body)(void *), int count, void *argument)
{
    for (pthread_t thread; count > 0; count--)
        pthread_create(&thread, NULL, body, argument);
}

static int is_child(void)
{
    if (fork())
        return 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    return 1;
}

static int listen_locally(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (bind(listener, address, sizeof *address) || listen(listener, 8) ||
        getsockname(listener, address, &(socklen_t){sizeof *address}))
        abort();
    return listener;
}

static int watch(int fd)
{
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    return epoll;
}

static void *clerk(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&inbox_lock);
        while (!inbox)
            pthread_cond_wait(&inbox_filled, &inbox_lock);
        inbox--;
        pthread_mutex_unlock(&inbox_lock);
        spin_us(300);
        spin_us((uint64_t)amount); // mark: heavy
    }
    return unused;
}

static void *keep_house(void *unused)
{
    for (;; usleep(40000))
        spin_us(500);
    return unused;
}

static void pool(void)
{
    struct sockaddr_in address;
    spawn(clerk, 4, NULL);
    spawn(keep_house, amount > 0, NULL);
    int epoll = watch(listen_locally(&address));
    usleep(20000);
    READY();
    for (;;) {
        epoll_wait(epoll, &(struct epoll_event){0}, 1, amount ? 20 : -1);
        pthread_mutex_lock(&inbox_lock);
        inbox += inbox < 4;
        pthread_mutex_unlock(&inbox_lock);
        pthread_cond_signal(&inbox_filled);
    }
}

static void *hog_the_lock(void *unused)
{
    for (;; usleep(1000)) {
        pthread_mutex_lock(&ledger_lock); // mark: locked_out
        usleep(30000);                    // mark: hog
        pthread_mutex_unlock(&ledger_lock);
    }
    return unused;
}

static void lock(void)
{
    spawn(hog_the_lock, 4, NULL);
    READY();
    for (;;)
        pause();
}

static void *be_busy(void *unused)
{
    for (;; usleep(2000))
        spin_us(1000);
    return unused;
}

/* A client, over TCP and behind an epoll or a poll, whose server's handler is held up by another thread. */
static void client(void)
{
    struct sockaddr_in address;
    int listener = listen_locally(&address);
    if (is_child()) {
        spawn(hog_the_lock, 1, NULL);
        spawn(be_busy, 1, NULL);
        for (int line = accept(listener, NULL, NULL); read(line, &letter, 1) == 1;) {
            pthread_mutex_lock(&ledger_lock); // mark: handler
            pthread_mutex_unlock(&ledger_lock);
            if (write(line, &letter, 1) != 1)
                break;
        }
        _exit(0);
    }
    close(listener);
    int line = socket(AF_INET, SOCK_STREAM, 0), wakeup[2];
    if (connect(line, &address, sizeof address) || pipe(wakeup))
        abort();
    int epoll = watch(line);
    struct pollfd polled[] = {{wakeup[0], POLLIN, 0}, {line, POLLIN, 0}};
    READY();
    struct epoll_event event;
    for (; write(line, "?", 1) == 1; usleep(2000))
        if ((amount ? epoll_wait(epoll, &event, 1, -1) : poll(polled, 2, -1)) > 0) // mark: asks
            TALLY(replies, read(line, &letter, 1) == 1);
}

static void hiccups(void)
{
    struct sockaddr_in address;
    int epoll = watch(listen_locally(&address));
    READY();
    for (unsigned turn = 1;; turn++) {
        epoll_wait(epoll, &(struct epoll_event){0}, 1, 4);
        spin_us(1000);
        if (turn % (unsigned)amount == 0) {
            TALLY(hiccups, 1);
            usleep(400000); // mark: hiccup
        }
    }
}

static void crossed_locks(void)
{
    int is_second = is_child();
    flock(open(is_second ? "a.lock" : "b.lock", O_RDWR | O_CREAT, 0666), LOCK_EX);
    int other = open(is_second ? "b.lock" : "a.lock", O_RDWR | O_CREAT, 0666);
    while (flock(other, LOCK_EX | LOCK_NB) == 0 && flock(other, LOCK_UN) == 0)
        usleep(1000);
    READY();
    flock(other, LOCK_EX); // mark: crossed
    abort();
}

static void *drain_later(void *pipe_end)
{
    sleep(600);
    return (void *)read(*(int *)pipe_end, &letter, 1);
}

/* With an amount, another thread is going to read, and so it is no deadlock. */
static void unread(void)
{
    static char plenty[1 << 20];
    static int ends[2];
    if (pipe(ends) == 0 && is_child()) {
        close(ends[0]);
        _exit(write(ends[1], plenty, sizeof plenty) < 0); // mark: fills
    }
    close(ends[1]);
    spawn(drain_later, (int)amount, ends);
    READY();
    wait(NULL); // mark: unread
    abort();
}

/* Far from all else that a dump copies: one is near the start of a block, the other across two. */
static _Alignas(4096) struct {
    char start[(1 << 20) + 512 + 32];
    pthread_mutex_t east;
    char between[8192 - 40 - sizeof(pthread_mutex_t)];
    pthread_mutex_t west;
    char end[4096];
} wings;
static pthread_barrier_t both_hold;

static void *take_both(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold);
    usleep((first == &wings.east) == amount ? 50000 : 0); /* the later one is refused */
    READY();
    pthread_mutex_lock(first == &wings.east ? &wings.west : &wings.east); // mark: inherits
    return first;
}

static void init_inheriting(void)
{
    pthread_mutexattr_t inherits;
    pthread_mutexattr_init(&inherits);
    pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&wings.east, &inherits);
    pthread_mutex_init(&wings.west, &inherits);
}

static void inheriting(void)
{
    init_inheriting();
    pthread_barrier_init(&both_hold, NULL, 2);
    spawn(take_both, 1, &wings.east);
    take_both(&wings.west);
}

static void *take_and_leave(void *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static void orphaned(void)
{
    pthread_t owner;
    init_inheriting();
    pthread_create(&owner, NULL, take_and_leave, &wings.east);
    pthread_join(owner, NULL);
    usleep(50000);
    READY();
    take_and_leave(&wings.east);
}

static void retries(void)
{
    READY();
    while (access("never", F_OK) != 0)
        usleep((useconds_t)amount); // mark: retries
}

static void computes(void)
{
    READY();
    for (;;)
        spin_us(1000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } troubles[] = {{"pool", pool},
                    {"lock", lock},
                    {"client", client},
                    {"hiccups", hiccups},
                    {"crossed_locks", crossed_locks},
                    {"unread", unread},
                    {"inheriting", inheriting},
                    {"orphaned", orphaned},
                    {"retries", retries},
                    {"computes", computes}};
    amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof troubles / sizeof *troubles; i++)
        if (strcmp(argv[1], troubles[i].name) == 0)
            troubles[i].run();
    return 1;
}
