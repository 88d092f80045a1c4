/* Three threads that take turns at a lock, and sleep both inside and outside it. */
#include "target.h"

#include <pthread.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *pass(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&gate);
        usleep(2000); /* mark: inside */
        pthread_mutex_unlock(&gate);
        usleep(1000); /* mark: outside */
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, pass, NULL);
    pthread_create(&thread, NULL, pass, NULL);
    READY();
    pass(NULL);
}
