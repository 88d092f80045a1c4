#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/dict.h"
#include "base/error.h"
#include "base/random.h"
#include "base/strings.h"
#include "base/text.h"

static void a_dict_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        KEYS = 5000,
        TURNS = 10000
    };
    struct entry {
        uint64_t key, sum;
    };
    static uint64_t sums[KEYS];
    struct dict dict = DICT_OF(struct entry, sum);
    struct random random = {1};
    for (uint64_t turn = 1; turn <= TURNS; turn++) {
        bool added;
        uint64_t key = random_below(&random, KEYS);
        ((struct entry *)dict_put(&dict, &key, &added))->sum += turn;
        assert_int_equal(added, sums[key] == 0);
        sums[key] += turn;
    }
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct entry *entry = dict_get(&dict, &key);
        assert_int_equal(entry ? entry->sum : 0, sums[key]);
    }
    dict_deinit(&dict);
}

static void equal_strings_are_one_pointer_that_never_moves(void **state)
{
    (void)state;
    struct strings strings = {0};
    const char *first = strings_intern(&strings, "name 7");
    for (int number = 0; number < 10000; number++)
        assert_int_equal(strings_format(&strings, "name %d", number) == first, number == 7);
    assert_string_equal(first, "name 7");
    assert_ptr_equal(strings_intern(&strings, NULL), strings_intern(&strings, ""));
    strings_deinit(&strings);
}

static void no_byte_of_a_target_moves_the_cursor(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"gr\xc3\xbcn", "gr\xc3\xbcn", "gr\xc3\xbcn"},
        {"\033[2J\n", "\\x1b[2J\\x0a", "\033[2J\n"},
        {"\xc2\x9b", "\\xc2\\x9b", "\xc2\x9b"},                 /* CSI */
        {"a\xff", "a\\xff", "a\xef\xbf\xbd"},                   /* never UTF-8 */
        {"\xc0\xaf", "\\xc0\\xaf", "\xef\xbf\xbd\xef\xbf\xbd"}, /* a slash, written too long */
        {"\xe2\x80", "\\xe2\\x80", "\xef\xbf\xbd\xef\xbf\xbd"}, /* cut short */
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *printable = text_printable(cases[i][0]);
        AUTO_FREE char *utf8 = text_utf8(cases[i][0]);
        assert_string_equal(printable, cases[i][1]);
        assert_string_equal(utf8, cases[i][2]);
    }
}

static void a_path_is_named_by_whole_parts_of_its_end(void **state)
{
    (void)state;
    assert_true(text_matches_path("net/*.c", "/src/net/socket.c"));
    assert_true(text_matches_path("socket.c", "/src/net/socket.c"));
    assert_false(text_matches_path("ket.c", "/src/net/socket.c"));
    assert_true(text_matches("operator[]", "operator[]"));
}

static void an_error_keeps_its_cause_under_its_context(void **state)
{
    (void)state;
    struct error *error = error_context(error_system(ENOENT, "cannot open %s", "a"), "reading %d", 2);
    assert_string_equal(error->message, "reading 2: cannot open a: No such file or directory");
    assert_int_equal(error->number, ENOENT);
    error_destroy(error);
}

static void assert_made(char *made, const char *wanted)
{
    assert_string_equal(made, wanted);
    free(made);
}

static void names_lose_their_arguments_first(void **state)
{
    (void)state;
    const char *name = "std::vector<std::pair<int, long>>::emplace<int>(int&&, long) const";
    assert_made(text_shorten_name(name, 66), name);
    assert_made(text_shorten_name(name, 60), "std::vector<std::pair<..>>::emplace<int>(int&&, long) const");
    assert_made(text_shorten_name(name, 50), "std::vector<..>::emplace<..>(int&&, long) const");
    assert_made(text_shorten_name(name, 40), "std::vector<..>::emplace<..>(..) const");
    assert_made(text_shorten_name(name, 20), "std::ve...(..) const");
    assert_made(text_shrink_arguments("operator<<(Log<char, int>&)", 22), "operator<<(Log<..>&)");
    assert_made(text_shrink_arguments("<Vec<String> as Drop>::drop", 0), "<Vec<..> as Drop>::drop");
    assert_made(text_shrink_arguments("a<b, and no end", 0), "a<b, and no end");
}

static void commands_keep_their_file_and_titles_their_end(void **state)
{
    (void)state;
    assert_made(
        text_shorten_command("/usr/lib/gcc/cc1 -quiet -imultiarch x86_64-linux-gnu src/big.c -O2", 24),
        "cc1 big.c ...");
    assert_made(text_shorten_command("cc1 -MD big.d -MF .deps/big.Tpo -MT big.o big.c -o x.s", 24),
                "cc1 big.c ...");
    assert_made(text_shorten_command("/usr/bin/gzip -9 /var/log/messages", 24), "gzip -9 messages");
    assert_made(text_shorten_command("postgres: shop orders [local] UPDATE waiting", 28),
                "postgres: s...UPDATE waiting");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_arguments_first),
        cmocka_unit_test(commands_keep_their_file_and_titles_their_end),
        cmocka_unit_test(a_dict_agrees_with_an_array),
        cmocka_unit_test(equal_strings_are_one_pointer_that_never_moves),
        cmocka_unit_test(no_byte_of_a_target_moves_the_cursor),
        cmocka_unit_test(a_path_is_named_by_whole_parts_of_its_end),
        cmocka_unit_test(an_error_keeps_its_cause_under_its_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
