/* Computes with its stack pointer in a page that it has never touched, where perf can copy nothing. */
#include "target.h"

__attribute__((noinline)) static void compute(void)
{
    volatile char roomy[1 << 14];
    for (;;)
        roomy[sizeof roomy - 1] = 1; // mark: computing
}

int main(void)
{
    READY();
    compute(); // mark: call
}
