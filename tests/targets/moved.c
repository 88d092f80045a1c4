/* Works in code that is not where a file has it: `anonymous` or `memfd` is where it moves its own, and
 * `FILE OFFSET` is a build of this with -DLIBRARY inside another file. */
__attribute__((noinline)) static void work(void)
{
    for (volatile long sink = 0;; sink++) // mark: working
        continue;
}

#ifdef LIBRARY
void enter(void)
{
    work();
}
#else
#include <link.h>

#include "target.h"

static size_t page;

static int move_code(struct dl_phdr_info *program, size_t unused, void *to_memfd)
{
    for (const Elf64_Phdr *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum;
         part++) {
        size_t slack = part->p_vaddr % page, size = slack + part->p_memsz;
        char *start = (char *)(program->dlpi_addr + part->p_vaddr - slack);
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
            continue;
        int fd = to_memfd ? memfd_create("code", 0) : -1;
        if (to_memfd && ftruncate(fd, (off_t)size) != 0)
            abort();
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                          to_memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
        if (mremap(memcpy(copy, start, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
            abort();
    }
    return (int)unused;
}

static void run_library(int fd, off_t offset)
{
    const Elf64_Ehdr *header = mmap(NULL, page, PROT_READ, MAP_PRIVATE, fd, offset);
    const Elf64_Phdr *parts = (const void *)((const char *)header + header->e_phoff);
    char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (const Elf64_Phdr *part = parts; part < parts + header->e_phnum; part++) {
        size_t slack = part->p_vaddr % page;
        if (part->p_type == PT_LOAD &&
            mmap(base + part->p_vaddr - slack, slack + part->p_filesz,
                 PROT_READ | (part->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED, fd,
                 offset + (off_t)(part->p_offset - slack)) == MAP_FAILED)
            abort();
    }
    READY();
    ((void (*)(void))(base + header->e_entry))();
}

int main(int argc, char **argv)
{
    page = (size_t)getpagesize();
    if (argc == 3)
        run_library(open(argv[1], O_RDONLY), strtol(argv[2], NULL, 10));
    if (argc == 2)
        dl_iterate_phdr(move_code, strcmp(argv[1], "memfd") == 0 ? argv : NULL);
    READY();
    work();
}
#endif
