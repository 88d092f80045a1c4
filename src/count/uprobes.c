#include "count/uprobes.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/patterns.h"
#include "elf/module_set.h"

/* What the headers of Linux before 6.6 lack. */
enum {
    ATTACH_UPROBE_MULTI = 48,
    GET_ATTACH_COOKIE = 174, /* a helper for BPF programs */
};

struct link_request {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, semaphore_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

static int bpf(enum bpf_cmd command, const void *request, size_t size)
{
    return (int)syscall(SYS_bpf, command, request, size);
}

static int create_counts(size_t count)
{
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_type = BPF_MAP_TYPE_ARRAY;
    request.key_size = sizeof(uint32_t);
    request.value_size = sizeof(uint64_t);
    request.max_entries = (uint32_t)count;
    request.map_flags = BPF_F_MMAPABLE;
    return bpf(BPF_MAP_CREATE, &request, sizeof request);
}

/* counts[the probe's cookie]++ */
static int load_program(int counts_fd)
{
    const int16_t key_offset = -(int16_t)sizeof(uint32_t);
    const struct bpf_insn program[] = {
        {.code = BPF_JMP | BPF_CALL, .imm = GET_ATTACH_COOKIE},
        {.code = BPF_STX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_10, .src_reg = BPF_REG_0, .off = key_offset},
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_2, .imm = key_offset},
        {.code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = counts_fd},
        {.code = 0}, /* the upper half of that constant */
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_lookup_elem},
        {.code = BPF_JMP | BPF_JEQ, .dst_reg = BPF_REG_0, .off = 2},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_1, .imm = 1},
        {.code = BPF_STX | BPF_XADD | BPF_DW, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_1, .imm = BPF_ADD},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = 0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_KPROBE;
    request.expected_attach_type = ATTACH_UPROBE_MULTI;
    request.insns = (uintptr_t)program;
    request.insn_cnt = ARRAY_SIZE(program);
    request.license = (uintptr_t) "";
    return bpf(BPF_PROG_LOAD, &request, sizeof request);
}

static int attach(int program_fd, pid_t pid, const struct entry_point *entries, size_t count)
{
    AUTO_FREE uint64_t *offsets = xcalloc(count, sizeof *offsets), *cookies = xcalloc(count, sizeof *cookies);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", entries->module->fd);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = entries[i].address - entries[i].bias;
        const Elf64_Phdr *segment = image_segment_at(module_image(entries->module), address);
        offsets[i] = segment ? address - segment->p_vaddr + segment->p_offset : UINT64_MAX; /* refused */
        cookies[i] = i;
    }
    struct link_request request = {
        .program_fd = (uint32_t)program_fd,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .cookies = (uintptr_t)cookies,
        .count = (uint32_t)count,
        .pid = (uint32_t)pid,
    };
    return bpf(BPF_LINK_CREATE, &request, sizeof request);
}

bool uprobes_can_count(const struct entry_point *entry, const struct memory *memory)
{
    return entry->module->path[0] == '/' && code_takes_uprobe(memory, entry->address);
}

int uprobes_open(struct uprobes *uprobes, pid_t pid, const struct entry_point *entries, size_t count)
{
    AUTO_CLOSE int counts_fd = create_counts(count);
    AUTO_CLOSE int program_fd = counts_fd < 0 ? -1 : load_program(counts_fd);
    if (program_fd < 0)
        return errno;
    void *counts = mmap(NULL, count * sizeof(uint64_t), PROT_READ, MAP_SHARED, counts_fd, 0);
    if (counts == MAP_FAILED)
        return errno;
    *uprobes = (struct uprobes){
        .link_fd = attach(program_fd, pid, entries, count), .counts = counts, .count = count};
    int failure = uprobes->link_fd < 0 ? errno : 0;
    if (failure)
        uprobes_close(uprobes);
    return failure;
}

void uprobes_close(struct uprobes *uprobes)
{
    close_descriptor(&uprobes->link_fd);
    munmap((void *)uprobes->counts, uprobes->count * sizeof *uprobes->counts);
}
