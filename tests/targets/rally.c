/* Two threads pass a byte to and fro through pipes. After a SIGUSR1 one of them computes for ever instead. */
#include <pthread.h>
#include <signal.h>

#include "target.h"

static int serves[2], replies[2];
static volatile sig_atomic_t is_over;

static void on_signal(int number)
{
    is_over = number;
}

static void *reply(void *unused)
{
    for (char ball; read(serves[0], &ball, 1) == 1 && write(replies[1], &ball, 1) == 1;)
        continue;
    return unused;
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    if (pipe(serves) || pipe(replies) || pthread_create(&(pthread_t){0}, NULL, reply, NULL))
        abort();
    READY();
    for (char ball = 0; !is_over && write(serves[1], &ball, 1) == 1 && read(replies[0], &ball, 1) == 1;)
        continue;
    for (;;)
        spin_us(1000);
}
