/* Leaves a grandchild behind, in a session of its own, that computes for a while. With an argument, it waits
 * for that. */
#include "target.h"

int main(int argc, char **argv)
{
    (void)argv;
    if (fork())
        return argc > 1 ? usleep(500000) : 0;
    if (setsid() < 0 || fork())
        _exit(0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    spin_us(argc > 1 ? 500000 : 10000000); /* mark: serving */
}
