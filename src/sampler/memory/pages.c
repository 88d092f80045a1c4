#include "sampler/memory/pages.h"

#include <math.h>
#include <sys/param.h>

enum {
    AROUND_PAGES = 16, /* that one fault maps of a file */
    MOST_INSTRUCTIONS = 1 << 20,
    WORD_BITS = 64,
    UNCOUNTED = 1, /* the instruction of samples */
};

/* All is 0 for a page that no known fault has touched. */
struct page_state {
    uint32_t instruction; /* its number, plus one */
    uint32_t owner : 31;  /* likewise, or 0 */
    uint32_t is_real : 1; /* it has been seen to be more than the page of zeros that all processes share */
};

struct page_block {
    uint64_t address;
    uint64_t old[BLOCK_PAGES / WORD_BITS];
    struct page_state *pages; /* NULL while none has a fault */
};

struct faulting_instruction {
    uint64_t pc;
    struct instruction_gain {
        uint64_t pages;
        double weight; /* of its owners */
    } gains[2];        /* of anonymous memory, and of files */
};

struct pages pages_create(void)
{
    struct pages pages = {DICT_OF(struct page_block, old), DICT_OF(struct faulting_instruction, gains),
                          .giving_stacks = DICT_OF_KEYS(uint32_t)};
    dict_intern(&pages.instructions, &(uint64_t){0}, NULL);
    return pages;
}

void pages_deinit(struct pages *pages)
{
    for (uint32_t i = 0; i < pages->blocks.count; i++)
        free(((struct page_block *)dict_at(&pages->blocks, i))->pages);
    dict_deinit(&pages->blocks);
    dict_deinit(&pages->instructions);
    dict_deinit(&pages->giving_stacks);
    VEC_FREE(&pages->owners);
}

static struct page_block *block_of(struct pages *pages, uint64_t address)
{
    return dict_put(&pages->blocks, &(uint64_t){address / BLOCK_SIZE * BLOCK_SIZE}, NULL);
}

static bool is_old(const struct page_block *block, size_t index)
{
    return block->old[index / WORD_BITS] >> index % WORD_BITS & 1;
}

void pages_add_old(struct pages *pages, uint64_t address, const uint64_t entries[BLOCK_PAGES])
{
    struct page_block *block = NULL;
    for (size_t i = 0; i < BLOCK_PAGES; i++) {
        if (!(entries[i] & PAGE_IS_RESIDENT))
            continue;
        block = block ?: block_of(pages, address);
        block->old[i / WORD_BITS] |= UINT64_C(1) << i % WORD_BITS;
    }
}

void pages_forget_old(struct pages *pages)
{
    for (uint32_t i = 0; i < pages->blocks.count; i++) {
        struct page_block *block = dict_at(&pages->blocks, i);
        memset(block->old, 0, sizeof block->old);
    }
}

void pages_add_fault(struct pages *pages, uint64_t address, uint64_t pc, const struct page_owner *owner)
{
    struct page_block *block = block_of(pages, address);
    size_t index = address % BLOCK_SIZE / PAGE_SIZE;
    if (is_old(block, index))
        return;
    block->pages = block->pages ?: xcalloc(BLOCK_PAGES, sizeof *block->pages);
    struct page_state *page = &block->pages[index];
    if (pages->instructions.count >= MOST_INSTRUCTIONS && !dict_get(&pages->instructions, &pc))
        pc = 0;
    *page = (struct page_state){.instruction =
                                    pc || owner ? dict_intern(&pages->instructions, &pc, NULL) + 1 : 0};
    if (!owner)
        return;
    VEC_PUSH(&pages->owners, *owner);
    page->owner = pages->owners.count & INT32_MAX;
}

static const struct region *region_of(const struct page_source *source, uint64_t address)
{
    size_t low = 0, high = source->region_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (source->regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < source->region_count && source->regions[low].start <= address ? &source->regions[low] : NULL;
}

/* A thread's stack has a guard below it. */
static bool is_on_stack(const struct page_source *source, const struct page_owner *owner)
{
    const struct region *region = region_of(source, owner->address);
    if (!region || strcmp(region->path, "[stack]") == 0)
        return region;
    return owner->sp >= region->start && owner->sp < region->end && region > source->regions &&
           region[-1].end == region->start && !region[-1].writable && !region[-1].inode;
}

static struct instruction_gain *gain_of(const struct pages *pages, uint32_t instruction, bool is_file)
{
    return &((struct faulting_instruction *)dict_at(&pages->instructions, instruction - 1))->gains[is_file];
}

static void credit(struct pages *pages, const struct page_state *page, bool is_file, uint32_t count)
{
    gain_of(pages, page->instruction, is_file)->pages += count;
    if (!page->owner)
        return;
    struct page_owner *owner = &pages->owners.items[page->owner - 1];
    owner->instruction = page->instruction;
    owner->is_sample = page->instruction == UNCOUNTED;
    owner->kind = is_file ? MEMORY_FILE : MEMORY_HEAP;
    owner->pages += count;
}

static bool is_of_file(const struct page_source *source, uint64_t address, uint64_t entry)
{
    const struct region *region = entry & PAGE_IS_OF_FILE ? region_of(source, address) : NULL;
    return region && region->inode;
}

/* One fault brings in a file's pages around it, or all of a huge page. */
static uint32_t count_companions(const struct page_block *block, size_t index, bool is_file,
                                 const uint64_t entries[BLOCK_PAGES])
{
    size_t size = is_file ? AROUND_PAGES : BLOCK_PAGES, first = index / size * size;
    uint32_t count = 0;
    for (size_t i = first; i < first + size; i++) {
        bool is_alike = entries[i] & PAGE_IS_RESIDENT && !((entries[i] ^ entries[index]) & PAGE_IS_OF_FILE) &&
                        !is_old(block, i);
        if (is_file ? is_alike && i < index && block->pages[i].instruction
                    : !is_alike || (i != index && block->pages[i].instruction))
            return 0;
        count += is_alike && !block->pages[i].instruction;
    }
    return count;
}

static void settle_block(struct pages *pages, struct page_block *block, const struct page_source *source,
                         const uint64_t entries[BLOCK_PAGES])
{
    size_t left = 0;
    for (size_t i = 0; i < BLOCK_PAGES; i++) {
        if (!(entries[i] & PAGE_IS_RESIDENT))
            block->pages[i] = (struct page_state){0};
        left += block->pages[i].instruction != 0;
    }
    for (size_t i = 0; i < BLOCK_PAGES; i++) {
        struct page_state *page = &block->pages[i];
        if (!page->instruction)
            continue;
        bool is_file = is_of_file(source, block->address + i * PAGE_SIZE, entries[i]);
        page->is_real = page->is_real || is_file || entries[i] & PAGE_IS_UNSHARED;
        if (page->is_real)
            credit(pages, page, is_file,
                   1 + (page->instruction != UNCOUNTED && (is_file || left == 1)
                            ? count_companions(block, i, is_file, entries)
                            : 0));
    }
    if (!left) {
        free(block->pages);
        block->pages = NULL;
    }
}

/* Gives the owner's page the number of its owner, plus one, unless a later fault has taken the page. */
static void renumber(struct pages *pages, size_t index, size_t number)
{
    uint64_t address = pages->owners.items[index].address;
    struct page_state *all = block_of(pages, address)->pages;
    if (all && all[address % BLOCK_SIZE / PAGE_SIZE].owner == index + 1)
        all[address % BLOCK_SIZE / PAGE_SIZE].owner = number & INT32_MAX;
}

static bool gives_back(const struct pages *pages, const struct page_owner *owner)
{
    return dict_get(&pages->giving_stacks, &owner->stack);
}

/* Of those lighter than `least`, some are kept by chance, and then weigh that much. */
static void keep_owners(struct pages *pages, double least)
{
    size_t kept = 0;
    for (size_t i = 0; i < pages->owners.count; i++) {
        struct page_owner owner = pages->owners.items[i];
        bool stays = owner.pages && (!owner.is_sample || owner.rarity > 0 || !gives_back(pages, &owner)) &&
                     random_fraction(&pages->random) * least <= owner.weight;
        renumber(pages, i, stays ? kept + 1 : 0);
        owner.weight = MAX(owner.weight, least);
        if (stays)
            pages->owners.items[kept++] = owner;
    }
    pages->owners.count = kept;
}

static void share_out(struct pages *pages, const struct page_source *source)
{
    VEC_EACH (owner, &pages->owners)
        gain_of(pages, owner->instruction, owner->kind == MEMORY_FILE)->weight +=
            owner->weight * owner->pages;
    VEC_EACH (owner, &pages->owners) {
        const struct instruction_gain *gain = gain_of(pages, owner->instruction, owner->kind == MEMORY_FILE);
        double share = owner->is_sample ? (gives_back(pages, owner) ? owner->rarity : 1)
                                        : (double)gain->pages / gain->weight;
        owner->bytes = (uint64_t)llround(share * owner->weight * owner->pages * PAGE_SIZE);
        owner->kind = owner->kind == MEMORY_HEAP && is_on_stack(source, owner) ? MEMORY_STACK : owner->kind;
    }
    memset(pages->stackless_bytes, 0, sizeof pages->stackless_bytes);
    for (uint32_t i = 2 * UNCOUNTED; i < 2 * pages->instructions.count; i++) {
        struct instruction_gain *gain = gain_of(pages, i / 2 + 1, i % 2);
        pages->stackless_bytes[i % 2 ? MEMORY_FILE : MEMORY_HEAP] +=
            gain->weight > 0 ? 0 : gain->pages * PAGE_SIZE;
    }
}

/* Some allocators map at ever new addresses. */
static void drop_empty_blocks(struct pages *pages)
{
    static const struct page_block empty = {0};
    struct dict kept = DICT_OF(struct page_block, old);
    for (uint32_t i = 0; i < pages->blocks.count; i++) {
        const struct page_block *block = dict_at(&pages->blocks, i);
        if (block->pages || memcmp(block->old, empty.old, sizeof empty.old) != 0)
            *(struct page_block *)dict_put(&kept, block, NULL) = *block;
    }
    dict_deinit(&pages->blocks);
    pages->blocks = kept;
    pages->kept_blocks = kept.count;
}

bool pages_settle(struct pages *pages, const struct page_source *source)
{
    uint64_t entries[BLOCK_PAGES];
    for (uint32_t i = 0; i < 2 * pages->instructions.count; i++)
        *gain_of(pages, i / 2 + 1, i % 2) = (struct instruction_gain){0};
    VEC_EACH (owner, &pages->owners)
        owner->pages = 0;
    for (uint32_t i = 0; i < pages->blocks.count; i++) {
        struct page_block *block = dict_at(&pages->blocks, i);
        if (!block->pages)
            continue;
        if (!source->read(source->context, block->address, entries))
            return false;
        settle_block(pages, block, source, entries);
    }
    VEC_EACH (owner, &pages->owners)
        if (!owner->pages)
            dict_intern(&pages->giving_stacks, &owner->stack, NULL);
    keep_owners(pages, 0);
    for (unsigned level = 1; pages->owners.count > MOST_OWNERS; level++)
        keep_owners(pages, (double)(UINT64_C(1) << level));
    share_out(pages, source);
    if (pages->blocks.count > 2 * pages->kept_blocks)
        drop_empty_blocks(pages);
    return true;
}
