/* A hundred threads that each wake about a thousand times a second. */
#include <pthread.h>

#include "target.h"

static void *fidget(void *unused)
{
    while (usleep(1000) == 0)
        spin_us(5);
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        pthread_create(&thread, NULL, fidget, NULL);
    READY();
    pause();
}
