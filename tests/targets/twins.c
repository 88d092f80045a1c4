/* Three functions with the same code, for a linker to fold, and one with an alias. */
#include "target.h"

static volatile unsigned long sink;

__attribute__((noinline)) void add_coins(int count) /* mark: add_coins */
{
    for (int i = 0; i < count; i++)
        sink += (unsigned long)i;
}

__attribute__((noinline)) void add_bills(int count) /* mark: add_bills */
{
    for (int i = 0; i < count; i++)
        sink += (unsigned long)i;
}

__attribute__((noinline)) void add_checks(int count) /* mark: add_checks */
{
    for (int i = 0; i < count; i++)
        sink += (unsigned long)i;
}

__attribute__((noinline)) void settle(void)
{
    for (add_coins(1), add_checks(1);;)
        add_bills(1000000); /* mark: call */
}

void settle_all(void) __attribute__((alias("settle")));

int main(void)
{
    READY();
    settle();
}
