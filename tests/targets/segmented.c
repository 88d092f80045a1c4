/* For -fsplit-stack: computes at the end of a stack of many segments. */
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void descend(int levels)
{
    volatile char room[2000];
    room[0] = 1;
    if (levels)
        descend(levels - 1);
    for (int i = 0; !levels && i < 3000000; i++)
        sink += (unsigned long)room[0];
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 4)
        descend(100); /* mark: call */
}
