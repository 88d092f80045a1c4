#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../targets/ring.h"
#include "target/promise.h"

static struct proc_syscall wait_for(const struct ring *ring, uint64_t count)
{
    return (struct proc_syscall){.number = SYS_io_uring_enter,
                                 .arguments = {(uint64_t)ring->fd, 0, count, IORING_ENTER_GETEVENTS}};
}

static void complete_one(struct ring *ring, struct io_uring_sqe request)
{
    if (!ring_open(ring) || !ring_lists_completions(ring))
        skip();
    assert_int_equal(ring_submit(ring, request, 1), 1);
}

static void a_ring_is_waited_on_until_it_has_enough(void **state)
{
    (void)state;
    struct ring ring;
    complete_one(&ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP});
    const struct proc_syscall one = wait_for(&ring, 1), two = wait_for(&ring, 2);
    assert_int_equal(promise_of(getpid(), &one).amount, 0);
    assert_int_equal(promise_of(getpid(), &two).amount, MOST_BYTES);
    assert_false(promise_has_lapsed(getpid(), &two));
}

static void a_request_for_a_timeout_ends_a_wait_for_more(void **state)
{
    (void)state;
    struct ring ring;
    struct timespec brief = {0, 1000};
    complete_one(&ring,
                 (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&brief, .len = 1});
    const struct proc_syscall two = wait_for(&ring, 2);
    assert_int_equal(promise_of(getpid(), &two).amount, 0);
    assert_true(promise_has_lapsed(getpid(), &two));
}

static void a_ring_that_cannot_be_read_is_waited_on_again_only_for_one(void **state)
{
    (void)state;
    const struct ring none = {.fd = -1};
    const struct proc_syscall one = wait_for(&none, 1), two = wait_for(&none, 2);
    assert_int_equal(promise_of(getpid(), &one).amount, MOST_BYTES);
    assert_int_equal(promise_of(getpid(), &two).amount, 0);
    assert_false(promise_has_lapsed(getpid(), &two));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_is_waited_on_until_it_has_enough),
        cmocka_unit_test(a_request_for_a_timeout_ends_a_wait_for_more),
        cmocka_unit_test(a_ring_that_cannot_be_read_is_waited_on_again_only_for_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
