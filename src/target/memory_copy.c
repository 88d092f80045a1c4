#include "target/memory_copy.h"

#include <elf.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "target/file_memory.h"

enum {
    KIB = 1024,
    BLOCK_SIZE = 512,
    LOWEST_ADDRESS = 64 * KIB,
    MOST_STACK_BYTES = 16 * KIB * KIB,
    MOST_FIBER_BYTES = 128 * KIB, /* of a stack somewhere in a heap, whose end is not known */
    SEARCHED_STACK_BYTES = 256 * KIB,
    PROGRAM_DATA_BYTES = 512 * KIB, /* of each mapping */
    LIBRARY_DATA_BYTES = 16 * KIB,
    POINTEE_BYTES = 256,
    BEFORE_POINTEE_BYTES = 32,      /* a pointer may be to a field of a lock */
    AROUND_BYTES = KIB,             /* on both sides of a thread's descriptor and of a futex */
    MOST_POINTED_BLOCKS = 16 * KIB, /* for each level of pointers */
};

struct copied_block {
    uint64_t address;
    const uint8_t *bytes; /* NULL if it could not be read */
};

static size_t read_block(const struct memory_copy *copy, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address % BLOCK_SIZE, start = address - offset;
    const struct copied_block *block = dict_get(&copy->blocks, &start);
    if (block && block->bytes) {
        size = MIN(size, BLOCK_SIZE - offset);
        memcpy(buffer, block->bytes + offset, size);
        return size;
    }
    const struct mapping *mapping = space_peek(copy->space, address);
    if (!mapping || !mapping->module || mapping->writable)
        return 0;
    size = MIN(size, mapping->end - address);
    size_t count = file_memory_read(copy->space, address, buffer, size);
    return count ? count : copy->live.memory.read(&copy->live.memory, address, buffer, size);
}

static size_t read_copy(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t count = 1; count && done < size; done += count)
        count = read_block((const struct memory_copy *)memory, address + done, (char *)buffer + done,
                           size - done);
    return done;
}

static void want(struct memory_copy *copy, uint64_t start, uint64_t size)
{
    uint64_t offset = start % BLOCK_SIZE;
    for (uint64_t at = 0; at < offset + size; at += BLOCK_SIZE)
        dict_intern(&copy->blocks, &(uint64_t){start - offset + at}, NULL);
}

static struct copied_block *block_at(const struct memory_copy *copy, size_t index)
{
    return dict_at(&copy->blocks, (uint32_t)index);
}

/* Reads as many of the blocks from `first` on as one system call takes. Returns the first that is left. */
static size_t fetch_some(struct memory_copy *copy, size_t first, void *bytes)
{
    struct iovec runs[IOV_MAX] = {0};
    size_t run_count = 0, end = first;
    for (; end < copy->blocks.count && run_count < IOV_MAX && end - first < MOST_STACK_BYTES / BLOCK_SIZE;
         end++) {
        uint64_t address = block_at(copy, end)->address;
        if (end == first || address != block_at(copy, end - 1)->address + BLOCK_SIZE)
            runs[run_count++] = (struct iovec){.iov_base = (void *)address};
        runs[run_count - 1].iov_len += BLOCK_SIZE;
    }
    struct iovec local = {bytes, (end - first) * BLOCK_SIZE};
    size_t count = memory_gather(copy->live.tid, local, runs, run_count) / BLOCK_SIZE;
    for (size_t i = 0; i < count; i++)
        block_at(copy, first + i)->bytes = (const uint8_t *)bytes + i * BLOCK_SIZE;
    return first + count == end ? end : first + count + 1;
}

static void fetch(struct memory_copy *copy, size_t first)
{
    uint8_t *bytes = xmalloc((copy->blocks.count - first) * BLOCK_SIZE);
    VEC_PUSH(&copy->batches, bytes);
    for (size_t next = first; next < copy->blocks.count;)
        next = fetch_some(copy, next, bytes + (next - first) * BLOCK_SIZE);
}

/* How much of the stack is in use, with the red zone. */
static uint64_t measure_stack(const struct memory_copy *copy, uint64_t sp, uint64_t thread_pointer,
                              uint64_t *start)
{
    if (!space_peek(copy->space, sp))
        sp = stack_start_above(copy->live.tid, sp);
    const struct mapping *mapping = space_peek(copy->space, sp);
    *start = sp;
    if (!mapping)
        return 0;
    /* The stacks of threads end below their descriptors, and may lie side by side in one mapping. */
    uint64_t end = thread_pointer > sp && thread_pointer < mapping->end ? thread_pointer : mapping->end;
    *start = MAX(mapping->start, sp - RED_ZONE_SIZE);
    return end - *start <= MOST_STACK_BYTES ? end - *start : MOST_FIBER_BYTES;
}

static void want_stack(struct memory_copy *copy, uint64_t sp, uint64_t thread_pointer)
{
    uint64_t start, size = measure_stack(copy, sp, thread_pointer, &start);
    want(copy, start, size);
}

static void want_around(struct memory_copy *copy, uint64_t address)
{
    if (space_peek(copy->space, address))
        want(copy, address - AROUND_BYTES, (uint64_t)2 * AROUND_BYTES);
}

static void want_module_data(struct memory_copy *copy)
{
    size_t count;
    const struct mapping *mappings = space_mappings(copy->space, &count);
    for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++)
        if (mapping->writable && mapping->module && mapping->module->kind == MODULE_ELF)
            want(copy, mapping->start,
                 MIN(mapping->end - mapping->start,
                     mapping->module->is_executable ? PROGRAM_DATA_BYTES : LIBRARY_DATA_BYTES));
}

struct pointer_search {
    struct memory_copy *copy;
    size_t first;                     /* the first block of this level */
    struct dict pointers;             /* that it has followed */
    uint64_t stack_start, stack_size; /* what is being searched as a whole */
};

static void follow(struct pointer_search *search, uint64_t word)
{
    if (word < LOWEST_ADDRESS || word - search->stack_start < search->stack_size ||
        search->copy->blocks.count - search->first >= MOST_POINTED_BLOCKS)
        return;
    const struct mapping *mapping = space_peek(search->copy->space, word);
    if (!mapping || !mapping->writable)
        return;
    uint64_t start = MAX(word - BEFORE_POINTEE_BYTES, mapping->start);
    want(search->copy, start, MIN(word + POINTEE_BYTES, mapping->end) - start);
    dict_intern(&search->pointers, &word, NULL);
}

static void follow_all_in(struct pointer_search *search, uint64_t start, uint64_t size)
{
    uint64_t words[BLOCK_SIZE / sizeof(uint64_t)];
    start -= start % sizeof *words;
    for (uint64_t done = 0; done < size; done += sizeof words) {
        size_t count = read_copy(&search->copy->memory, start + done, words, MIN(sizeof words, size - done));
        for (size_t i = 0; i < count / sizeof *words; i++)
            follow(search, words[i]);
    }
}

/* A thread in a signal handler or a fiber has its outer frames on the stack that it was born with. */
static void want_home_stack(struct memory_copy *copy, const struct thread_image *thread,
                            const struct dict *pointers, uint32_t first)
{
    const struct mapping *present = space_peek(copy->space, thread->registers.value[REGISTER_SP]);
    const struct mapping *home = thread->tid == copy->pid ? space_peek(copy->space, copy->main_stack)
                                                          : space_peek(copy->space, thread->thread_pointer);
    uint64_t lowest = UINT64_MAX;
    for (uint32_t i = first; home && home != present && i < pointers->count; i++) {
        uint64_t pointer = *(const uint64_t *)dict_at(pointers, i);
        if (pointer >= home->start && pointer < home->end)
            lowest = MIN(lowest, pointer);
    }
    if (lowest != UINT64_MAX)
        want_stack(copy, lowest, thread->thread_pointer);
}

static void copy_pointees(struct memory_copy *copy, const struct thread_image *threads, size_t thread_count)
{
    struct pointer_search near = {
        .copy = copy, .first = copy->blocks.count, .pointers = DICT_OF_KEYS(uint64_t)};
    for (const struct thread_image *thread = threads; thread < threads + thread_count; thread++) {
        uint64_t size = measure_stack(copy, thread->registers.value[REGISTER_SP], thread->thread_pointer,
                                      &near.stack_start);
        uint32_t first = near.pointers.count;
        near.stack_size = MIN(size, SEARCHED_STACK_BYTES);
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            follow(&near, thread->registers.value[i]);
        follow_all_in(&near, near.stack_start, near.stack_size);
        want_home_stack(copy, thread, &near.pointers, first);
    }
    fetch(copy, near.first);

    struct pointer_search far = {
        .copy = copy, .first = copy->blocks.count, .pointers = DICT_OF_KEYS(uint64_t)};
    for (uint32_t i = 0; i < near.pointers.count && i < MOST_POINTED_BLOCKS; i++)
        follow_all_in(&far, *(const uint64_t *)dict_at(&near.pointers, i), POINTEE_BYTES);
    fetch(copy, far.first);
    dict_deinit(&near.pointers);
    dict_deinit(&far.pointers);
}

void memory_copy_init(struct memory_copy *copy, pid_t pid, pid_t live_tid, struct space *space,
                      const struct thread_image *threads, size_t thread_count)
{
    *copy = (struct memory_copy){.memory = {read_copy},
                                 .live = live_memory_of(live_tid),
                                 .pid = pid,
                                 .main_stack =
                                     proc_read_auxv(live_tid, AT_RANDOM) /* which lies on the first stack */,
                                 .space = space,
                                 .blocks = DICT_OF(struct copied_block, bytes)};
    for (const struct thread_image *thread = threads; thread < threads + thread_count; thread++) {
        want_stack(copy, thread->registers.value[REGISTER_SP], thread->thread_pointer);
        want_around(copy, thread->thread_pointer);
        if (THREAD_BLOCK_BELOW)
            want_around(copy, thread->thread_pointer - THREAD_BLOCK_BELOW + AROUND_BYTES);
        if (!thread->call.running)
            want_around(copy, thread->call.arguments[0]);
    }
    want_module_data(copy);
    fetch(copy, 0);
    copy_pointees(copy, threads, thread_count);
}

void memory_copy_deinit(struct memory_copy *copy)
{
    VEC_EACH (batch, &copy->batches)
        free(*batch);
    VEC_FREE(&copy->batches);
    dict_deinit(&copy->blocks);
}
