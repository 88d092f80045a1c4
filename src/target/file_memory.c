#include "target/file_memory.h"

#include <sys/param.h>

#include "elf/module_set.h"

size_t file_memory_read(struct space *space, uint64_t address, void *buffer, size_t size)
{
    const struct mapping *mapping = space_peek(space, address);
    if (!mapping || mapping->writable || !mapping->module || mapping->module->kind != MODULE_ELF)
        return 0;
    const Elf64_Phdr *segment = image_segment_at(module_image(mapping->module), address - mapping->bias);
    uint64_t offset = segment ? address - mapping->bias - segment->p_vaddr : 0;
    /* A writable segment that is mapped read-only has been relocated. */
    if (!segment || (segment->p_flags & PF_W) || offset >= segment->p_filesz)
        return 0;
    ssize_t got = pread(mapping->module->fd, buffer, MIN(size, segment->p_filesz - offset),
                        (off_t)(segment->p_offset + offset));
    return got < 0 ? 0 : (size_t)got;
}
