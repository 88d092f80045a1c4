/* Computes for ever. It needs no library, so it can be built for 32 bits anywhere. */
void _start(void);

void _start(void)
{
    for (;;)
        __asm__ volatile("");
}
