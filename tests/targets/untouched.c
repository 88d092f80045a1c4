/* Computes with its stack pointer in a page that it has never touched, where perf can copy nothing. */
#include "target.h"

/* With enough room, that page is not even mapped. */
#ifndef ROOM_BITS
#define ROOM_BITS 14
#endif

__attribute__((noinline)) static void compute(void)
{
    volatile char roomy[1 << ROOM_BITS];
    for (;;)
        roomy[sizeof roomy - 1] = 1; // mark: computing
}

int main(void)
{
    READY();
    compute(); // mark: call
}
