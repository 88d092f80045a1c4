#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "session/processes.h"
#include "target/access.h"

/* Yama cannot be switched on for a test, so its refusals are checked from the facts behind them. */
static void each_denial_names_what_is_in_the_way(void **state)
{
    (void)state;
    static const struct {
        struct access_denial denial;
        const char *remedy;
    } cases[] = {
        {{.yama = YAMA_DESCENDANTS, .same_user = true, .dumpable = true}, "ptrace_scope is 1"},
        {{.yama = YAMA_ADMINISTRATOR, .same_user = true, .dumpable = true}, "ptrace_scope is 2"},
        {{.yama = YAMA_NOBODY, .we_are_root = true, .may_ptrace_any = true}, "ptrace_scope is 3"},
        {{.yama = YAMA_DESCENDANTS, .dumpable = true}, "another user"},
        {{.yama = YAMA_DESCENDANTS, .same_user = true}, "not dumpable"},
        {{.yama = YAMA_DESCENDANTS, .we_are_root = true, .same_user = true}, "--cap-add SYS_PTRACE"},
        {{.yama = YAMA_DESCENDANTS, .we_are_root = true, .may_ptrace_any = true}, "security policy"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_non_null(strstr(access_explain(&cases[i].denial), cases[i].remedy));
}

static void the_list_has_our_parent_and_not_us(void **state)
{
    (void)state;
    struct process_list list = {0};
    process_list_refresh(&list);
    process_list_refresh(&list);
    int parents = 0;
    VEC_EACH (process, &list.processes) {
        assert_int_not_equal(process->pid, getpid());
        assert_true(process == list.processes.items || process[-1].cpu_percent >= process->cpu_percent);
        parents += process->pid == getppid() && *process->user && *process->command;
    }
    assert_int_equal(parents, 1);
    process_list_deinit(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_denial_names_what_is_in_the_way),
        cmocka_unit_test(the_list_has_our_parent_and_not_us),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
