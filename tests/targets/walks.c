/* Things to step through, and loops to find. The first argument chooses one. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "target.h"

#define KEPT __attribute__((noinline))

struct node {
    struct node *next;
    int key;
};

static struct node ring[3] = {{&ring[1], 11}, {&ring[2], 22}, {&ring[0], 33}};
static __thread volatile long sink;

KEPT static int twice(int number)
{
    int doubled = number * 2; // mark: twice
    return doubled;
}

KEPT static long depth_of(long levels)
{
    long below = levels ? depth_of(levels - 1) : 0; // mark: recurse
    return below + 1;                               // mark: recursed
}

/* Each byte of the standard input starts a round. */
KEPT static void rounds(struct node *first)
{
    char byte;
    int total = 5;
    while (read(STDIN_FILENO, &byte, 1) == 1) { // mark: read
        total += 100;                           // mark: add
        total = twice(total);                   // mark: call
        sink = depth_of(3) + first->key;        // mark: deep
        TALLY(rounds, 1);                       // mark: tally
    }
}

KEPT static int is_wanted(const struct node *node, int key)
{
    spin_us(3);
    return node->key == key;
}

KEPT static struct node *search(struct node *node, int key)
{
    while (!is_wanted(node, key)) // mark: ring
        node = node->next;
    return node;
}

KEPT static void count_up(long limit)
{
    for (long counter = 0; counter < limit; counter++) // mark: count
        sink += is_wanted(ring, (int)counter);
}

/* Like an interpreter's, its frame goes round, and its progress is two pointers away. */
KEPT static int has_arrived(long **far)
{
    return ++**far == 0;
}

KEPT static void interpret(struct node *node, long **far)
{
    while (!is_wanted(node, 0) && !has_arrived(far))
        node = node->next;
}

KEPT static void serve(void)
{
    for (;;) {
        sink += getppid() + is_wanted(ring, 0);
        TALLY(rounds, 1);
    }
}

KEPT static void poll_slowly(void)
{
    while (sink == 0)
        usleep(600000); // mark: poll
}

// NOLINTNEXTLINE(misc-no-recursion)
KEPT static long fibonacci(int n)
{
    long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sink++;
    return sum;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *leave(void *program)
{
    char byte;
    sink = read(STDIN_FILENO, &byte, 1);
    if (program)
        execlp(program, program, "1000", NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *what = argv[1];
    pthread_t thread;
    for (int count = 0; argc > 2 && count < 3; count++)
        pthread_create(&thread, NULL, idle, NULL);
    TALLY(rounds, 0);
    READY();
    if (strcmp(what, "rounds") == 0)
        rounds(ring); // mark: rounds
    if (strcmp(what, "ring") == 0)
        sink = search(ring, 4700 + argc)->key;
    if (strcmp(what, "count") == 0)
        count_up(INT64_MAX - argc);
    static long *far;
    if (strcmp(what, "interpret") == 0 && (far = calloc(1, sizeof *far)))
        interpret(ring, &far);
    if (strcmp(what, "serve") == 0)
        serve();
    if (strcmp(what, "poll") == 0)
        poll_slowly();
    if (strcmp(what, "recurse") == 0)
        sink = fibonacci(80 + argc);
    if (strcmp(what, "exec") == 0)
        leave("sleep");
    if (strcmp(what, "exit") == 0)
        leave(NULL);
    if (strcmp(what, "vfork") == 0 && vfork() == 0) { // NOLINT: the parent is to be unstoppable
        leave(NULL);                                  // NOLINT
        _exit(0);
    }
    if (strcmp(what, "vfork") == 0)
        serve();
    return 7;
}
