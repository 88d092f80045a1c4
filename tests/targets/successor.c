/* Becomes the program that its arguments name, once its input has ended. */
#include "target.h"

__attribute__((noinline)) void landmark(void);
void landmark(void)
{
    TALLY(landmarks, 1);
}

int main(int argc, char **argv)
{
    char byte;
    READY();
    if (argc > 1 && read(STDIN_FILENO, &byte, 1) == 0)
        execv(argv[1], argv + 1);
    landmark();
    return EXIT_FAILURE;
}
