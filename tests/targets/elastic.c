/* Traps again and again below frames that unwind tables do not settle, in the way that its argument names.
 * The frames have another size each time, and lie over what earlier calls have left on the stack. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile size_t sink;

/* Like the wrapper of a system call, it does not save the frame pointer. */
void trap(void);
__asm__(".text\n.type trap, @function\ntrap: .cfi_startproc\n int3\n ret\n .cfi_endproc");

/* A trap that, unlike int3, does not look like the end of the code. */
#define INTERRUPT ".byte 0xcd, 3\n"
#define THREE_TRAPS INTERRUPT "call trap\n" INTERRUPT

/* The table of the first leaves out its push of `word`, and that of the second counts the wrong way. */
void understated(size_t word), reversed(void);
__asm__(".text\nunderstated: .cfi_startproc\n"
        "push %rdi\n" THREE_TRAPS "pop %rdi\n ret\n .cfi_endproc\n"
        "reversed: .cfi_startproc\n"
        "sub $40, %rsp\n .cfi_adjust_cfa_offset -40\n" THREE_TRAPS "add $40, %rsp\n ret\n .cfi_endproc");

APART void with_alloca(size_t size)
{
    volatile char *room = alloca(size);
    *room = 1;
    trap();
    sink += (size_t)*room;
}

APART void sometimes_with_alloca(size_t size)
{
    volatile char little[16], *room = little;
    if (size > 100)
        room = alloca(size);
    *room = 1;
    trap();
    sink += (size_t)*room;
}

/* Its own call to the C library leaves a return address in the room that it then takes. */
APART void measuring(const char *text, size_t size)
{
    volatile char *room = alloca(size + strlen(text));
    *room = 1;
    trap();
    sink += (size_t)*room;
}

APART void realigned(size_t size)
{
    _Alignas(256) volatile char aligned[256];
    volatile char varying[size];
    aligned[sink & 1] = varying[0] = 1;
    trap();
    sink += (size_t)(aligned[0] + varying[0]);
}

static APART int compare(const void *a, const void *b)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return *(const char *)a - *(const char *)b;
}

/* Leaves chains of return addresses, of calls by name and through pointers. */
APART void litter(size_t size)
{
    char letters[200] = "stale";
    qsort(letters, strlen(letters), 1, compare);
    sink += size;
}

/* Leaves a chain that ends in a call to with_alloca itself. */
APART void detour(size_t size)
{
    volatile char padding[200];
    padding[sink & 1] = 1;
    with_alloca(size);
    sink += (size_t)padding[0];
}

APART void in_tail_position(size_t size)
{
    with_alloca(size + 1);
}

static APART void idle(size_t size)
{
    sink += size;
}

static void relay(size_t size);
static void (*volatile table[])(size_t size) = {with_alloca, relay, idle};

/* Leaves a return address that only the frame pointer of its caller shows to be stale. */
static APART void relay(size_t size)
{
    volatile char padding[64];
    padding[0] = 1;
    table[size](size);
    sink += (size_t)padding[0];
}

/* Nothing but a register that is gone tells which function it has called. */
static APART void from_table(size_t index, size_t size)
{
    volatile char *room = alloca(1 + sink % 2);
    *room = 1;
    table[index](size);
    sink += (size_t)*room;
}

static void (*volatile pointed)(size_t size);

/* Leaves a long chain, in which every link is a candidate. */
static APART void dig(size_t depth)
{
    static void (*volatile again)(size_t depth) = dig;
    volatile size_t padding[4] = {depth, depth, depth, depth};
    if (depth)
        again(depth - 1);
    sink += padding[0];
}

static volatile size_t size_in_handler;

static void handle(int number)
{
    with_alloca(size_in_handler);
    sink += (size_t)number;
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {24, 3000, 700, 1 << 20, 90, 70000, 1500, 400};
    const char *way = argv[argc - 1];
    void (*volatile local)(size_t size) = with_alloca;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes; size++) {
        litter(*size);
        if (strcmp(way, "by name") == 0) {
            dig(5000);
            with_alloca(*size);
            detour(16);
            with_alloca(*size);
            sometimes_with_alloca(*size);
            realigned(*size);
            in_tail_position(*size);
            measuring(way, *size);
        } else if (strcmp(way, "by pointer") == 0) {
            local(*size);
            void (*const turns[])(size_t size) = {litter,      with_alloca, detour,
                                                  with_alloca, litter,      realigned};
            for (size_t i = 0; i < sizeof turns / sizeof *turns; i++) {
                pointed = turns[i];
                pointed(turns[i] == detour ? 16 : *size);
            }
        } else if (strcmp(way, "by table") == 0) {
            static volatile size_t first = 0, second = 1, third = 2;
            from_table(first, *size);
            from_table(second, third);
            from_table(first, *size + 100);
        } else if (strcmp(way, "in a handler") == 0) {
            size_in_handler = *size;
            raise(SIGUSR1);
            with_alloca(*size + 8000);
        } else {
            const size_t words[] = {*size, 0, (size_t)compare, (size_t)&sink};
            for (size_t i = 0; i < sizeof words / sizeof *words; i++)
                understated(words[i]);
            reversed();
        }
    }
    return 0;
}
