/* Long reads and writes, each of which comes back whole unless something breaks into it. */
#include <pthread.h>
#include <sys/random.h>

#include "target.h"

#ifndef BLOCK_MB
#define BLOCK_MB 1
#endif

static char block[BLOCK_MB << 20];
static int ends[2];

static void *drain(void *unused)
{
    static char part[1 << 16];
    while (read(ends[0], part, sizeof part) > 0)
        continue;
    return unused;
}

/* The argument is "pipe", "getrandom", or a device to read. */
int main(int argc, char **argv)
{
    pthread_t reader;
    if (argc < 2 || pipe(ends) != 0 || dup2(ends[1], STDOUT_FILENO) < 0)
        return 2;
    pthread_create(&reader, NULL, drain, NULL);
    int device = open(argv[1], O_RDONLY);
    for (;;) {
        ssize_t size = 0;
        if (device >= 0)
            size = read(device, block, sizeof block);
        else if (strcmp(argv[1], "pipe") == 0)
            size = write(STDOUT_FILENO, block, sizeof block);
        else
            size = getrandom(block, sizeof block, 0);
        TALLY(calls, 1);
        TALLY(short_calls, size != sizeof block);
        READY();
    }
}
