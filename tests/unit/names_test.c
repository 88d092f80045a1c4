/* Names, paths, ranges and source files. */
#include "symbols_kit.h"

#include <fcntl.h>
#include <time.h>

#include "base/random.h"
#include "base/ranges.h"
#include "symbols/names.h"
#include "symbols/source.h"

static void symbols_become_readable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"parse.lto_priv.3", "parse"},
        {"parse.llvm.1234567", "parse"},
        {"counter.12", "counter"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZN4shop4CartIlE5totalEv.part.0", "shop::Cart<long>::total"},
        {"_ZN4shop4Cart5labelB5cxx11Ev", "shop::Cart::label"},
        {"_ZN12_GLOBAL__N_14TillclEi", "Till::operator()"},
        {"_ZZN4TillclEiENKUlvE0_clEv", "Till::operator()::{lambda#2}"},
        {"_ZZNK4Cart5totalEiENKUlPFviEE_clES1_", "Cart::total::{lambda#1}"},
        {"_ZZ4mainENK3$_1clEv", "main::{lambda#2}"},
        {"_ZNSt8functionIFviEED2Ev", "std::function<void (int)>::~function"},
        {"_ZN4shop25gr$uf6$$udf$e$LT$a..b$GT$17h0123456789abcdefE", "shop::größe<a::b>"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.99", "core::ptr::drop_in_place"},
        {"_RNvNtCs1234_4shop4cart5total", "shop::cart::total"},
        {"__shop_MOD_total", "shop::total"},
        {"_Zbroken", "_Zbroken"},
        {"", ""},
    };
    AUTO(strings_deinit) struct strings pool = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(names_readable(&pool, cases[i][0]), cases[i][1]);
    assert_string_equal(names_readable_go(&pool, "main.init.0"), "main.init.0");
    assert_string_equal(names_readable_go(&pool, "runtime.mstart.abi0"), "runtime.mstart");
}

/* Each argument is a pair of the one before, so the whole name has 2^30 parts. */
static void a_name_that_explodes_stays_mangled(void **state)
{
    (void)state;
    AUTO(strings_deinit) struct strings pool = {0};
    const char *symbol = "_Z1fI1pIiiE";
    for (const char *earlier = "123456789ABCDEFGHIJKLMNOPQRSTU"; *earlier; earlier++)
        symbol = strings_format(&pool, "%sS0_IS%c_S%c_E", symbol, *earlier, *earlier);
    symbol = strings_format(&pool, "%sEvv", symbol);
    assert_string_equal(names_readable(&pool, symbol), symbol);
}

static void paths_become_plain(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/a/build", "../src//x.c", "/a/src/x.c"},
        {"/a", "/b/./x.c", "/b/x.c"},
        {"./nptl", "../sysdeps/x.h", "sysdeps/x.h"},
        {".", "../../x.c", "../../x.c"},
        {"/", "../x.c", "/x.c"},
        {NULL, "x.c", "x.c"},
    };
    AUTO(strings_deinit) struct strings pool = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(names_path(&pool, cases[i][0], cases[i][1]), cases[i][2]);
}

static void ranges_are_found_as_by_a_plain_search(void **state)
{
    (void)state;
    struct random random = {1};
    for (int round = 0; round < 200; round++) {
        range_table table = {0};
        for (size_t i = random_below(&random, 30); i--;) {
            uint64_t start = random_below(&random, 100);
            ranges_add(&table, start, start + random_below(&random, 40), i);
        }
        ranges_sort(&table);
        for (uint64_t address = 0; address < 150; address++) {
            const struct address_range *found = ranges_find(&table, address);
            for (size_t i = table.count; i--;) {
                if (address < table.items[i].start || address >= table.items[i].end)
                    continue;
                assert_ptr_equal(found, &table.items[i]);
                found = ranges_find_outer(&table, found, address);
            }
            assert_null(found);
        }
        VEC_FREE(&table);
    }
}

static void lines_end_as_people_save_them(void **state)
{
    (void)state;
    static const char text[] = "\xef\xbb\xbfone\r\n\ntwo\0hidden\rthree";
    static const char *const lines[] = {"one", "", "two", "three"};
    struct source *source = source_from_bytes(text, sizeof text - 1);
    assert_int_equal(source->lines.count, ARRAY_SIZE(lines));
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        assert_string_equal(source->lines.items[i], lines[i]);
    source_destroy(source);
    source = source_from_bytes(NULL, 0);
    assert_int_equal(source->lines.count, 0);
    source_destroy(source);
}

/* `text` is the first line, or a part of the note. */
static void assert_source(struct source *source, enum source_state state, const char *text)
{
    assert_int_equal(source->state, state);
    assert_contains(state == SOURCE_FOUND ? source->lines.items[0] : source->note, text);
    AUTO_FREE char *path = source_path(source);
    if (state == SOURCE_FOUND)
        shell("grep -q %s %s", text, path);
    source_destroy(source);
}

static struct source_origin ours(int root_fd, int64_t built_s)
{
    static char rights[sizeof "4294967295 4294967295"];
    snprintf(rights, sizeof rights, "%u %u", geteuid(), getegid());
    return (struct source_origin){root_fd, rights, rights, built_s, NULL};
}

static void sources_are_found_or_explained(void **state)
{
    (void)state;
    shell("mkdir -p new root/app && echo moved > new/x.c && echo inside > root/app/x.c && mkfifo fifo.c && "
          "truncate -s 1G huge.c && ln -s $PWD/new/x.c root/app/out.c");
    const struct source_map maps[] = {{"/ol", "nowhere"}, {"/old/", "new"}, {".", "new/"}};
    AUTO_CLOSE int root_fd = open("root", O_PATH | O_CLOEXEC);
    assert_source(source_load("/old/x.c", maps, 3, ours(root_fd, 0)), SOURCE_FOUND, "moved");
    assert_source(source_load("x.c", maps, 3, ours(-1, time(NULL) + 9)), SOURCE_FOUND, "moved");
    assert_source(source_load("/app/x.c", maps, 3, ours(root_fd, 0)), SOURCE_FOUND, "inside");
    assert_source(source_load("new/x.c", NULL, 0, ours(root_fd, 1)), SOURCE_NEWER, "x.c is newer");
    assert_source(source_load("/older/x.c", maps, 3, ours(-1, 0)), SOURCE_MISSING, "--source-map OLD=NEW");
    assert_source(source_load("/app/out.c", NULL, 0, ours(root_fd, 0)), SOURCE_MISSING, "is missing");
    assert_source(source_load("fifo.c", NULL, 0, ours(-1, 0)), SOURCE_MISSING, "not a regular file");
    assert_source(source_load("/dev/zero", NULL, 0, ours(-1, 0)), SOURCE_MISSING, "not a regular file");
    assert_source(source_load("huge.c", NULL, 0, ours(-1, 0)), SOURCE_MISSING, "limit of 64 MiB");
}

static void made_up_names_take_bounded_memory(void **state)
{
    (void)state;
    struct module_set *modules = module_set_create();
    char name[16];
    for (unsigned i = 0; i < MOST_KEPT_NAMES; i++) {
        snprintf(name, sizeof name, "%x", i);
        assert_string_equal(module_set_keep(modules, name), name);
    }
    assert_string_equal(module_set_keep(modules, "one more"), "[too many names]");
    module_set_destroy(modules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_readable),
        cmocka_unit_test(a_name_that_explodes_stays_mangled),
        cmocka_unit_test(made_up_names_take_bounded_memory),
        cmocka_unit_test(paths_become_plain),
        cmocka_unit_test(ranges_are_found_as_by_a_plain_search),
        cmocka_unit_test(lines_end_as_people_save_them),
        WORKSHOP_TEST(sources_are_found_or_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
