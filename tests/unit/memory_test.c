/* Who owns a page, on scripted faults; and which growth is steady. */
#include "profile_fixture.h"

#include <math.h>

#include "profile/contents.h"
#include "sampler/memory/pages.h"
#include "target/kernel.h"

#define HEAP (UINT64_C(8) * BLOCK_SIZE)
#define PAGE(index) (HEAP + (uint64_t)(index)*PAGE_SIZE)
#define PRIVATE (PAGE_IS_RESIDENT | PAGE_IS_UNSHARED)

enum {
    MEMSET = 0x1000,
    BLOCKS = 128,
};

static uint64_t entries[BLOCKS * BLOCK_PAGES];

static bool read_block(void *context, uint64_t address, uint64_t block[BLOCK_PAGES])
{
    (void)context;
    memcpy(block, &entries[(address - HEAP) / PAGE_SIZE], BLOCK_PAGES * sizeof *block);
    return true;
}

static struct pages begin(void)
{
    memset(entries, 0, sizeof entries);
    return pages_create();
}

/* A stack of 0 is none. */
static void fault(struct pages *pages, size_t index, uint64_t pc, struct page_owner owner)
{
    owner.address = PAGE(index);
    owner.weight = fmax(owner.weight, 1);
    entries[index] = PRIVATE;
    pages_add_fault(pages, owner.address, pc, owner.stack ? &owner : NULL);
}

static uint64_t pages_of(struct pages *pages, uint32_t stack, uint64_t inode)
{
    const struct region all = {HEAP, PAGE(BLOCKS * BLOCK_PAGES), .path = "", .inode = inode};
    uint64_t bytes = 0;
    assert_true(pages_settle(pages, &(struct page_source){&all, 1, read_block, NULL}));
    VEC_EACH (owner, &pages->owners)
        bytes += owner->stack == stack ? owner->bytes : 0;
    return (bytes + PAGE_SIZE / 2) / PAGE_SIZE;
}

#define BY(number, ...) ((struct page_owner){.stack = number, __VA_ARGS__})

static void the_last_fault_owns_a_page_while_it_is_there(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    for (size_t i = 0; i < 4; i++)
        fault(&pages, i, MEMSET, BY(1));
    fault(&pages, 0, MEMSET, BY(2));
    fault(&pages, 1, MEMSET + 1, BY(0));
    entries[2] = 0;
    assert_int_equal(pages_of(&pages, 1, 0), 1);
    assert_int_equal(pages_of(&pages, 2, 0), 1);
    assert_int_equal(pages.stackless_bytes[MEMORY_HEAP], PAGE_SIZE);
    entries[2] = PRIVATE;
    assert_int_equal(pages_of(&pages, 1, 0), 1);
}

static void the_pages_of_an_instruction_are_shared_among_its_stacks(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    for (size_t i = 0; i < 100; i++)
        fault(&pages, i, MEMSET, i == 0 ? BY(1, .weight = 9) : i == 50 ? BY(2, .weight = 3) : BY(0));
    assert_int_equal(pages_of(&pages, 1, 0), 75);
    assert_int_equal(pages_of(&pages, 2, 0), 25);
}

static void old_pages_and_the_page_of_zeros_are_no_gain(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    entries[0] = PRIVATE;
    pages_add_old(&pages, HEAP, entries);
    for (size_t i = 0; i < 3; i++)
        fault(&pages, i, MEMSET, BY(1));
    entries[1] = PAGE_IS_RESIDENT;
    assert_int_equal(pages_of(&pages, 1, 0), 1);
    entries[2] = PAGE_IS_RESIDENT; /* as after a fork */
    assert_int_equal(pages_of(&pages, 1, 0), 1);
}

static void one_fault_brings_in_a_huge_page_or_a_part_of_a_file(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    fault(&pages, 7, MEMSET, BY(1));
    fault(&pages, BLOCK_PAGES + 20, MEMSET, BY(2));
    for (size_t i = 0; i < BLOCK_PAGES + 64; i++)
        entries[i] = i < BLOCK_PAGES ? PRIVATE : PAGE_IS_RESIDENT | PAGE_IS_OF_FILE;
    assert_int_equal(pages_of(&pages, 1, 1), BLOCK_PAGES);
    assert_int_equal(pages_of(&pages, 2, 1), 16);
}

static void a_stack_that_gives_pages_back_counts_only_in_windows(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    fault(&pages, 0, 0, BY(1, .weight = 50));
    fault(&pages, 1, 0, BY(2, .weight = 50));
    fault(&pages, 2, 0, BY(2, .weight = 50, .rarity = 4));
    fault(&pages, 3, 0, BY(2, .weight = 50, .rarity = 4));
    fault(&pages, 3, 0, BY(0));
    assert_int_equal(pages_of(&pages, 1, 0), 50);
    assert_int_equal(pages_of(&pages, 2, 0), 200);
}

static void too_many_owners_are_thinned_without_loss(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        fault(&pages, i, MEMSET, BY(i % 4 ? 1 : 2));
    assert_in_range(pages_of(&pages, 2, 0), ARRAY_SIZE(entries) * 23 / 100, ARRAY_SIZE(entries) * 27 / 100);
    assert_in_range(pages_of(&pages, 1, 0) + pages_of(&pages, 2, 0), ARRAY_SIZE(entries) - 4,
                    ARRAY_SIZE(entries) + 4);
    assert_in_range(pages.owners.count, 1, MOST_OWNERS);
}

static void addresses_that_were_given_back_leave_nothing_behind(void **state)
{
    (void)state;
    AUTO(pages_deinit) struct pages pages = begin();
    for (size_t block = 0; block < BLOCKS; block++) {
        fault(&pages, block * BLOCK_PAGES, MEMSET, BY(1));
        entries[block * BLOCK_PAGES] = 0;
        assert_int_equal(pages_of(&pages, 1, 0), 0);
    }
    assert_int_equal(pages.blocks.count, 0);
}

static void stacks_that_hold_nothing_make_room(void **state)
{
    (void)state;
    struct profile *profile = profile_create();
    frame_list frames = {0};
    frame_id last = 0;
    while (profile_put_held_stack(profile, (frame_id[]){last + 1, 0}, 2, false) != NO_HELD_STACK)
        last++;
    struct holding kept = {.stack = profile_put_held_stack(profile, (frame_id[]){last, 0}, 2, false)};
    profile_keep_held_stacks(profile, (uint32_t *[]){&kept.stack}, 1);
    assert_int_not_equal(profile_put_held_stack(profile, (frame_id[]){last + 1, 0}, 2, false), NO_HELD_STACK);
    assert_int_equal(profile_holding_sample(profile, &kept, &frames).depth, 2);
    assert_int_equal(frames.items[0], last);
    VEC_FREE(&frames);
    profile_destroy(profile);
}

static void the_function_of_a_wait_tells_what_it_is_for(void **state)
{
    (void)state;
    assert_int_equal(kernel_work_of_wait("jbd2_log_wait_commit", true), KERNEL_JOURNAL);
    assert_int_equal(kernel_work_of_wait("balance_dirty_pages", true), KERNEL_WRITEBACK);
    assert_int_equal(kernel_work_of_wait("__wait_on_buffer", true), KERNEL_DISK);
    assert_int_equal(kernel_work_of_wait("folio_wait_bit_common", false), KERNEL_PAGE_IN);
    assert_int_equal(kernel_work_of_wait("kernel_clone", true), KERNEL_NOTHING);
}

/* In MB a second, of a process that has so many MB at each tenth of a second. */
static long rate_of(double (*megabytes)(double seconds), unsigned length_s)
{
    struct profile *profile = profile_create();
    struct table *table;
    profile_set_facts(profile, &(struct run_facts){.watched_ns = length_s * NS_PER_S});
    profile_put_process(profile, &(struct profile_process){.pid = 7, .threads = 1});
    for (unsigned tenth = 0; tenth <= 10 * length_s; tenth++)
        profile_add_resident_mark(
            profile, "", 7,
            (struct resident_mark){tenth * NS_PER_S / 10, (uint64_t)(1e6 * megabytes(tenth / 10.0))});
    assert_null(query_run(profile, &(struct query){0}, &table));
    long rate = lround(table->summary.growth.bytes_per_second / 1e6);
    table_destroy(table);
    profile_destroy(profile);
    return rate;
}

static double leaking(double seconds)
{
    return 10 + 3 * seconds;
}

static double warming(double seconds)
{
    return 100 - 90 * exp(-seconds / 3);
}

static double collected(double seconds)
{
    return 10 + 50 * fmod(seconds, 1.3);
}

static double collected_and_leaking(double seconds)
{
    return collected(seconds) + 20 * seconds;
}

static double leaking_late(double seconds)
{
    return leaking(fmax(seconds - 500, 0));
}

static double leaking_at_last(double seconds)
{
    return leaking(fmax(seconds - 3570, 0)) + fmod(seconds, 0.2);
}

static void only_steady_growth_is_reported(void **state)
{
    (void)state;
    assert_int_equal(rate_of(leaking, 5), 3);
    assert_int_equal(rate_of(leaking, 3600), 3);
    assert_int_equal(rate_of(leaking_late, 600), 3);
    assert_int_equal(rate_of(leaking_at_last, 3600), 3);
    assert_in_range(rate_of(collected_and_leaking, 20), 18, 23);
    assert_int_equal(rate_of(leaking, 1), 0);
    assert_int_equal(rate_of(warming, 5), 0);
    for (unsigned length_s = 2; length_s < 60; length_s++)
        assert_int_equal(rate_of(collected, length_s), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_fault_owns_a_page_while_it_is_there),
        cmocka_unit_test(the_pages_of_an_instruction_are_shared_among_its_stacks),
        cmocka_unit_test(old_pages_and_the_page_of_zeros_are_no_gain),
        cmocka_unit_test(one_fault_brings_in_a_huge_page_or_a_part_of_a_file),
        cmocka_unit_test(a_stack_that_gives_pages_back_counts_only_in_windows),
        cmocka_unit_test(too_many_owners_are_thinned_without_loss),
        cmocka_unit_test(addresses_that_were_given_back_leave_nothing_behind),
        cmocka_unit_test(stacks_that_hold_nothing_make_room),
        cmocka_unit_test(the_function_of_a_wait_tells_what_it_is_for),
        cmocka_unit_test(only_steady_growth_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
