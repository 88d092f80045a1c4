/* Perf maps and jitdumps, as this process would write them inside a root of its own. */
#include "symbols_kit.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/random.h"

struct jit {
    struct module module;
    struct symbols *symbols;
};

static void jit_deinit(struct jit *jit)
{
    symbols_destroy(jit->symbols);
    close(jit->module.root_fd);
}

static struct jit jit_here(void)
{
    mkdir("tmp", S_IRWXU);
    return (struct jit){
        {.kind = MODULE_JIT,
         .path = "[jit]",
         .build_id = "",
         .fd = -1,
         .root_fd = open(".", O_PATH | O_CLOEXEC),
         .pid = getpid(),
         .own_pid = 7,
         .jitdump = "/jit-7.dump"},
        symbols_create(&(struct symbols_options){0}),
    };
}

static struct symbols_status status_of(struct jit *jit)
{
    return symbols_status(jit->symbols, &jit->module);
}

static struct location located(struct jit *jit, uint64_t address)
{
    struct location chain[MAX_INLINE_DEPTH];
    assert_int_equal(symbols_locate(jit->symbols, &jit->module, address, chain), 1);
    return chain[0];
}

static void a_map_is_read_as_it_grows(void **state)
{
    (void)state;
    AUTO(jit_deinit) struct jit jit = jit_here();
    assert_string_equal(located(&jit, 0x1000).function, "[jit]");
    assert_contains(status_of(&jit).note, "perf map");

    shell("printf '1000 2000 first\\r\\nnonsense\\n\\n0 ffffffffffff all\\n0x4000 10 sec' > tmp/perf-7.map");
    uint32_t revision = status_of(&jit).revision;
    assert_null(status_of(&jit).note);
    assert_int_equal(status_of(&jit).revision, revision);
    assert_string_equal(located(&jit, 0x2fff).function, "first");
    assert_string_equal(located(&jit, 0x3000).function, "[jit]");
    assert_string_equal(located(&jit, 0x4000).function, "[jit]");

    shell("printf 'ond\\n1100 10 later\\n' >> tmp/perf-7.map");
    assert_true(status_of(&jit).revision > revision);
    assert_string_equal(located(&jit, 0x4000).function, "second");
    assert_string_equal(located(&jit, 0x1100).function, "later");
    assert_string_equal(located(&jit, 0x1110).function, "first");

    shell("{ echo '1000 10 anew'; seq 5000 5100 | sed 's/$/ 1 more/'; } > tmp/perf-7.map");
    status_of(&jit);
    assert_string_equal(located(&jit, 0x1000).function, "anew");
}

static void a_map_of_another_process_is_not_believed(void **state)
{
    (void)state;
    AUTO(jit_deinit) struct jit jit = jit_here();
    shell("echo '1000 10 stale' > tmp/perf-7.map && touch -d yesterday tmp/perf-7.map");
    assert_string_equal(located(&jit, 0x1000).function, "[jit]");
    if (geteuid() == 0) {
        shell("touch tmp/perf-7.map && chown nobody tmp/perf-7.map");
        assert_contains(status_of(&jit).note, "belongs to another user");
    }
    shell("rm tmp/perf-7.map && mkfifo tmp/perf-7.map jit-7.dump");
    assert_contains(status_of(&jit).note, "perf map");
}

static void labels_become_names(void **state)
{
    (void)state;
    static const struct {
        const char *label, *function, *file;
        uint32_t line;
    } cases[] = {
        {"JS:*total /app/my cart.js:12:3", "total", "/app/my cart.js", 12},
        {"LazyCompile:~get size file:///app/cart.mjs:7", "get size", "/app/cart.mjs", 7},
        {"JS:^emit node:events:467:44", "emit", "node:events", 467},
        {"JS:~ /app/cart.js:4:34", "{cart.js:4}", "/app/cart.js", 4},
        {"$lists:map/2", "lists:map/2", "", 0},
        {"$lists:map/2-CodeInfoPrologue", "lists:map/2", "", 0},
        {"long shop.Cart.total(int[], java.lang.String)", "shop.Cart.total", "", 0},
        {"StubRoutines (1)", "StubRoutines (1)", "", 0},
    };
    AUTO(jit_deinit) struct jit jit = jit_here();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        shell("echo '1000 10 %s' >> tmp/perf-7.map", cases[i].label);
        status_of(&jit);
        struct location location = located(&jit, 0x1000);
        assert_string_equal(location.function, cases[i].function);
        assert_string_equal(location.function_file, cases[i].file);
        assert_int_equal(location.function_line, cases[i].line);
    }
}

struct __attribute__((packed)) row {
    uint64_t address;
    uint32_t line, column;
    char file[sizeof "hot.erl"];
};

static const struct __attribute__((packed)) dump {
    uint32_t header[10];
    uint32_t lines_header[4];
    uint64_t lines_address, row_count;
    struct row rows[2];
    uint32_t load_header[6];
    uint64_t load[4];
    char label[sizeof "hot:go/0"];
    uint8_t bytes[4];
} DUMP = {
    .header = {0x4a695444, 1, 40},
    .lines_header = {2, offsetof(struct dump, load_header) - offsetof(struct dump, lines_header)},
    .lines_address = 0x1000,
    .row_count = 2,
    .rows = {{0x1000, 5, 0, "hot.erl"}, {0x1002, 6, 0, "hot.erl"}},
    .load_header = {0, sizeof(struct dump) - offsetof(struct dump, load_header)},
    .load = {0x1000, 0x1000, 4, 0},
    .label = "hot:go/0",
    .bytes = {0x90, 0x90, 0x90, 0xc3},
};

static void a_dump_gives_lines_and_code_once_it_is_whole(void **state)
{
    (void)state;
    AUTO(jit_deinit) struct jit jit = jit_here();
    AUTO_CLOSE int fd = creat("jit-7.dump", 0600);
    for (size_t i = 0; i < sizeof DUMP; i++) {
        assert_int_equal(status_of(&jit).revision, 0);
        assert_int_equal(write(fd, (const char *)&DUMP + i, 1), 1);
    }
    assert_true(status_of(&jit).has_lines);
    assert_string_equal(located(&jit, 0x1001).function, "hot:go/0");
    assert_string_equal(located(&jit, 0x1001).file, "hot.erl");
    assert_int_equal(located(&jit, 0x1001).line, 5);
    assert_int_equal(located(&jit, 0x1003).line, 6);
    struct code code;
    assert_true(symbols_code(jit.symbols, &jit.module, 0x1003, &code));
    assert_int_equal(code.bytes.count, sizeof DUMP.bytes);
    assert_memory_equal(code.bytes.items, DUMP.bytes, sizeof DUMP.bytes);
    assert_int_equal(code.spans.count, 2);
    code_deinit(&code);
}

static void put_row(FILE *file, uint64_t address, uint32_t line, const char *name, size_t size)
{
    fwrite(&(struct row){.address = address, .line = line}, offsetof(struct row, file), 1, file);
    fwrite(name, size, 1, file);
}

/* node writes a file's name from memory that it has freed. Version 20 does so in every row, and version 18 in
 * the first, to which the others refer. */
static void a_dump_of_node_gives_lines_despite_its_garbled_names(void **state)
{
    (void)state;
    static const char garbled[] = "\xc7\0\0t.js", label[] = "JS:*go /hot.js:2";
    static const struct {
        const char *text;
        size_t size;
    } second_names[] = {{garbled, sizeof garbled}, {"\xff", 2}};
    for (size_t i = 0; i < ARRAY_SIZE(second_names); i++) {
        AUTO(jit_deinit) struct jit jit = jit_here();
        FILE *file = fdopen(creat("jit-7.dump", 0600), "w");
        size_t lines_size = 32 + 2 * offsetof(struct row, file) + sizeof garbled + second_names[i].size;
        fwrite((uint32_t[10]){0x4a695444, 1, 40, 0, 0xdeadbeef}, 40, 1, file);
        fwrite((uint32_t[8]){2, (uint32_t)lines_size, 0, 0, 0x1000, 0, 2}, 32, 1, file);
        put_row(file, 0x1040, 3, garbled, sizeof garbled);
        put_row(file, 0x1042, 4, second_names[i].text, second_names[i].size);
        fwrite((uint32_t[14]){0, 56 + sizeof label + 4, [8] = 0x1000, [10] = 4}, 56, 1, file);
        fwrite(label, sizeof label, 1, file);
        fwrite(DUMP.bytes, sizeof DUMP.bytes, 1, file);
        fclose(file);
        assert_int_equal(located(&jit, 0x1001).line, 3);
        assert_int_equal(located(&jit, 0x1003).line, 4);
        assert_string_equal(located(&jit, 0x1003).file, "/hot.js");
    }
}

static void a_damaged_dump_does_no_harm(void **state)
{
    (void)state;
    struct random random = {1};
    for (size_t i = 0; i < 2 * sizeof DUMP; i++) {
        AUTO(jit_deinit) struct jit jit = jit_here();
        struct dump dump = DUMP;
        ((uint8_t *)&dump)[i / 2] = i % 2 ? UINT8_MAX : (uint8_t)random_next(&random);
        AUTO_CLOSE int fd = creat("jit-7.dump", 0600);
        assert_int_equal(write(fd, &dump, sizeof dump), sizeof dump);
        assert_non_null(located(&jit, 0x1001).function);
        struct code code;
        if (symbols_code(jit.symbols, &jit.module, 0x1001, &code))
            code_deinit(&code);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSHOP_TEST(a_map_is_read_as_it_grows),
        WORKSHOP_TEST(a_map_of_another_process_is_not_believed),
        WORKSHOP_TEST(labels_become_names),
        WORKSHOP_TEST(a_dump_gives_lines_and_code_once_it_is_whole),
        WORKSHOP_TEST(a_dump_of_node_gives_lines_despite_its_garbled_names),
        WORKSHOP_TEST(a_damaged_dump_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
