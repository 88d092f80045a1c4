/* delegator MODE: has the kernel work for it. */
#include "target.h"

enum {
    SIZE = 1 << 20
};

static char buffer[SIZE] __attribute__((aligned(4096))), other[SIZE];

static void touch_anew(void)
{
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile char *at = memory; at < memory + SIZE; at += 4096)
        *at = 1; /* mark: fault */
    munmap(memory, SIZE);
}

static void mix(void)
{
    int zero = open("/dev/zero", O_RDONLY);
    READY();
    for (;;) {
        SPEND(compute, spin_us(1000));
        SPEND(copy, for (int i = 0; i < 20; i++) memcpy(other, buffer, SIZE - (size_t)i % 2));
        SPEND(call, for (int i = 0; i < 40; i++) if (read(zero, buffer, SIZE) < 0) return );
        SPEND(touch, touch_anew());
        SPEND(sleep, usleep(1500));
        buffer[0] = other[target_now_ns() % SIZE];
    }
}

static void flush(void)
{
    int fd = open("flushed", O_WRONLY | O_CREAT, 0600);
    READY();
    for (; pwrite(fd, buffer, SIZE, 0) > 0 && ftruncate(fd, SIZE / 2) == 0;)
        fsync(fd); /* mark: flush */
}

int main(int count, char **words)
{
    (count > 1 && strcmp(words[1], "flush") == 0 ? flush : mix)();
    return 1;
}
