/* Debug information as it is shipped: in other files, damaged, hostile, and through the cache. */
#include "symbols_kit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/random.h"
#include "base/thread.h"
#include "elf/elf_file.h"
#include "symbols/cache.h"

enum {
    PATIENCE_S = 900, /* the alarm ends a test that hangs on a FIFO */
    CORRUPTIONS = 400,
};

#define GCC "gcc -O2 -g -D_GNU_SOURCE \"$T/named.c\" "
#define SPLIT_OFF "objcopy --only-keep-debug whole prog.debug && strip whole -o prog"
#define LINK "objcopy --add-gnu-debuglink=prog.debug prog"
#define ID_PATH \
    "id=$(readelf -n whole | awk '/Build ID/ { print $3 }') && mkdir -p dir/.build-id/${id%${id#??}} && " \
    "path=dir/.build-id/${id%${id#??}}/${id#??}.debug"

static struct location open_and_locate(struct workshop *shop)
{
    shop->debug_dir = "dir";
    workshop_open(shop, "prog");
    return outermost_at(shop, address_in("whole", "cloned"));
}

static void assert_located(struct workshop *shop)
{
    struct location location = open_and_locate(shop);
    assert_string_equal(location.function, "cloned");
    assert_int_equal(location.function_line, marked_line("named.c", "cloned_starts"));
    assert_contains(location.function_file, "named.c");
    assert_string_equal(note_of(shop), "");
}

static void is_found(void **state)
{
    struct workshop *shop = *state;
    shell("%s", (const char *)shop->given);
    assert_located(shop);
}

struct refusal {
    const char *command, *function, *note;
};

static void is_explained(void **state)
{
    struct workshop *shop = *state;
    const struct refusal *refusal = shop->given;
    shell("%s", refusal->command);
    struct location location = open_and_locate(shop);
    assert_contains(location.function, refusal->function);
    assert_contains(note_of(shop), refusal->note);
}

#define STRIPPED GCC "-o whole && " SPLIT_OFF " && "
#define WITHOUT_ID GCC "-o whole -Wl,--build-id=none && " SPLIT_OFF " && " LINK
#define SPLIT GCC "-gsplit-dwarf -o whole && cp whole prog && "
#define DWZ \
    GCC "-fno-eliminate-unused-debug-types -o whole && cp whole prog && cp whole twin && dwz -m " \
        "$PWD/shared prog twin && grep -q gnu_debugaltlink prog && "
#define MINI \
    STRIPPED "objcopy -S -K main -K cloned.constprop.0 prog.debug mini && rm prog.debug && xz mini && " \
             "objcopy --add-section .gnu_debugdata=mini.xz prog"
#define PATCH(section, bytes) \
    "printf '" bytes \
    "' | dd of=prog bs=1 conv=notrunc status=none seek=$((0x$(objdump -h prog | awk '$2 == \"" section \
    "\" { print $6 }')))"

/* Large enough to be cached. */
static void build_compressed(void)
{
    shell("seq 9000 | sed 's/.*/int variable&;/' > many.c && " GCC "many.c -gz -o whole && cp whole prog");
}

static uint64_t cached_inode(void)
{
    return shell_number("stat -c %%i tprof/*.debug_info");
}

static void the_cache_is_used_again(void **state)
{
    build_compressed();
    assert_located(*state);
    uint64_t first = cached_inode();
    assert_located(*state);
    assert_int_equal(cached_inode(), first);
    shell("test $(stat -c %%a tprof) = 700 && rm -r tprof");
    assert_located(*state);
}

/* The link keeps the inode's number from being used again. */
static void a_doubtful_entry_is_replaced(void **state)
{
    struct workshop *shop = *state;
    if (strstr(shop->given, "chown") && geteuid() != 0)
        skip();
    build_compressed();
    assert_located(shop);
    uint64_t first = cached_inode();
    shell("entry=$(echo tprof/*.debug_info) && ln $entry kept && %s", (const char *)shop->given);
    assert_located(shop);
    assert_int_not_equal(cached_inode(), first);
}

static void an_unusable_cache_does_no_harm(void **state)
{
    build_compressed();
    shell("touch tprof");
    assert_located(*state);
    shell("rm tprof && mkdir -m 777 tprof");
    assert_located(*state);
    shell("rmdir tprof");
}

static void the_cache_is_bounded(void **state)
{
    build_compressed();
    shell("mkdir -m 700 tprof && cd tprof && truncate -s %" PRIu64 " old.debug_info new.debug_info && "
          "touch -d '2 days ago' old.debug_info && touch -d yesterday new.debug_info",
          CACHE_MAX_SIZE / 2);
    assert_located(*state);
    shell("test ! -e tprof/old.debug_info && test -e tprof/new.debug_info");
}

static void cancelled_calls_give_the_symbol(void **state)
{
    struct workshop *shop = *state;
    build_compressed();
    workshop_open(shop, "prog");
    symbols_prepare(shop->symbols, shop->module);
    symbols_cancel(shop->symbols);
    struct location location = outermost_at(shop, address_in("prog", "cloned"));
    assert_string_equal(location.function, "cloned");
    assert_int_equal(location.line, 0);
    assert_null(symbols_lock_dwarf(shop->symbols, shop->module));
}

struct asker {
    struct workshop *shop;
    uint64_t address;
    const char *name;
};

static void *ask_quickly(void *argument)
{
    struct asker *asker = argument;
    symbols_prepare(asker->shop->symbols, asker->shop->module);
    symbols_status(asker->shop->symbols, asker->shop->module);
    asker->name = symbols_name(asker->shop->symbols, asker->shop->module, asker->address).function;
    return NULL;
}

static void quick_calls_do_not_wait_for_slow_ones(void **state)
{
    struct workshop *shop = *state;
    build_compressed();
    workshop_open(shop, "prog");
    struct asker early = {shop, address_in("prog", "cloned"), NULL}, late = early;
    pthread_t thread = thread_start("early", ask_quickly, &early);
    assert_non_null(symbols_lock_dwarf(shop->symbols, shop->module));
    pthread_join(thread, NULL);
    pthread_join(thread_start("late", ask_quickly, &late), NULL);
    symbols_unlock_dwarf(shop->symbols, shop->module);
    assert_string_equal(early.name, "cloned");
    assert_string_equal(late.name, "cloned");
}

static void ask_everything(uint64_t start, uint64_t end)
{
    struct module_set *modules = module_set_create();
    struct symbols *symbols = symbols_create(&(struct symbols_options){0});
    const struct module *module;
    struct error *error = module_set_open(modules, "damaged", &module);
    for (uint64_t address = start, offset; !error && address < end; address += 23) {
        struct location chain[MAX_INLINE_DEPTH];
        for (size_t i = symbols_locate(symbols, module, address, chain); i--;)
            assert_true(*chain[i].function && chain[i].file && chain[i].function_file);
        struct code code;
        if (symbols_code(symbols, module, address, &code))
            code_deinit(&code);
        symbols_variable(symbols, module, address, &offset);
        symbols_is_inlined(symbols, module, "main");
    }
    error_destroy(error);
    symbols_destroy(symbols);
    module_set_destroy(modules);
}

/* Each round spoils a few bytes of one section, or of the headers. */
static void damage_neither_hangs_nor_crashes(void **state)
{
    struct workshop *shop = *state;
    shell("g++ -O2 -g \"$T/named.cc\" -o prog %s", (const char *)shop->given);
    uint64_t start = address_in("prog", "_init"), end = address_in("prog", "_fini");
    struct elf_file *file = elf_file_open(open("prog", O_RDONLY | O_CLOEXEC), "prog");
    assert_non_null(file);
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    VEC(struct bytes) parts = {0};
    VEC_PUSH(&parts, bytes_slice(file->image, 0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)));
    VEC_PUSH(&parts, bytes_slice(file->image, header->e_shoff, UINT64_MAX));
    for (struct section section = {0}; elf_file_next_section(file, &section);)
        if (section.bytes.size && !(section.header.sh_flags & (SHF_WRITE | SHF_EXECINSTR)))
            VEC_PUSH(&parts, section.bytes);

    struct random random = {1};
    for (size_t round = 0; round < CORRUPTIONS; round++) {
        AUTO_FREE uint8_t *copy = xmemdup(file->image.data, file->image.size, file->image.size);
        struct bytes part = parts.items[round % parts.count];
        for (uint64_t count = 1 + random_below(&random, 30); count--;)
            copy[(size_t)(part.data - file->image.data) + random_below(&random, part.size)] =
                (uint8_t)random_next(&random);
        unlink("damaged");
        AUTO_CLOSE int fd = creat("damaged", S_IRWXU);
        assert_int_equal(write(fd, copy, file->image.size), file->image.size);
        ask_everything(start, end);
    }
    VEC_FREE(&parts);
    elf_file_close(file);
}

#define FOUND(name, command) WORKSHOP_CASE("found: " name, is_found, command)
#define EXPLAINED(name, ...) WORKSHOP_CASE("explained: " name, is_explained, (&(struct refusal){__VA_ARGS__}))
#define REPLACED(command) WORKSHOP_CASE("replaced: " command, a_doubtful_entry_is_replaced, command)

int main(void)
{
    alarm(PATIENCE_S);
    const struct CMUnitTest tests[] = {
        FOUND("debuglink", STRIPPED LINK),
        FOUND("in .debug", STRIPPED LINK " && mkdir .debug && mv prog.debug .debug && mkfifo prog.debug"),
        FOUND("by checksum", WITHOUT_ID),
        FOUND("by build id", STRIPPED ID_PATH " && mv prog.debug $path"),
        FOUND("an unstripped copy", STRIPPED "rm prog.debug && mkdir dir && cp whole dir/prog"),
        FOUND("a moved .dwo", SPLIT "mkdir dir && mv *.dwo dir"),
        FOUND("a moved dwz file", DWZ "mkdir dir && mv shared dir"),
        EXPLAINED("another build", STRIPPED LINK " && " GCC "-O1 -o prog.debug", "prog+0x",
                  "prog.debug is from another build"),
        EXPLAINED("another checksum", WITHOUT_ID " && echo >> prog.debug", "prog+0x",
                  "prog.debug is from another build"),
        EXPLAINED("a FIFO", STRIPPED LINK " && rm prog.debug && mkfifo prog.debug", "prog+0x", "stripped"),
        EXPLAINED("a device", STRIPPED LINK " && ln -sf /dev/zero prog.debug", "prog+0x", "stripped"),
        EXPLAINED("MiniDebugInfo", MINI, "cloned", "no line numbers;"),
        EXPLAINED("a FIFO as .dwo", SPLIT "name=$(echo *.dwo) && rm $name && mkfifo $name", "cloned",
                  ".dwo is missing"),
        EXPLAINED("a .dwo of another build",
                  SPLIT GCC "-O1 -gsplit-dwarf -o other && cp other*.dwo whole*.dwo", "cloned",
                  "from another build"),
        EXPLAINED("a FIFO as dwz file", DWZ "rm shared && mkfifo shared", "cloned", "shared is missing"),
        EXPLAINED("dwz for DWARF 5",
                  GCC "-fno-eliminate-unused-debug-types -o whole && cp whole prog && cp whole twin && dwz "
                      "-5 -m shared prog twin",
                  "cloned", ".debug_sup"),
        EXPLAINED("unknown compression", GCC "-gz -o whole && cp whole prog && " PATCH(".debug_info", "\\11"),
                  "cloned", ".debug_info cannot be read"),
        EXPLAINED("a size of terabytes",
                  GCC "-gz -o whole && cp whole prog && " PATCH(".debug_line",
                                                                "\\1\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\7"),
                  "cloned", ".debug_line cannot be read"),
        EXPLAINED("a later DWARF",
                  GCC "-o whole && cp whole prog && " PATCH(".debug_info", "\\40\\0\\0\\0\\11"), "cloned",
                  "cannot read its section .debug_info"),
        WORKSHOP_TEST(the_cache_is_used_again),
        REPLACED("printf damage | dd of=$entry bs=1 seek=999 conv=notrunc status=none"),
        REPLACED("truncate -s 70000 $entry"),
        REPLACED("chmod 666 $entry"),
        REPLACED("chown nobody $entry"),
        REPLACED("rm $entry && mkfifo $entry"),
        WORKSHOP_TEST(an_unusable_cache_does_no_harm),
        WORKSHOP_TEST(the_cache_is_bounded),
        WORKSHOP_TEST(quick_calls_do_not_wait_for_slow_ones),
        WORKSHOP_TEST(cancelled_calls_give_the_symbol),
        WORKSHOP_CASE("damage", damage_neither_hangs_nor_crashes, ""),
        WORKSHOP_CASE("damage, compressed", damage_neither_hangs_nor_crashes, "-gz -gdwarf-4"),
        WORKSHOP_CASE("damage, split", damage_neither_hangs_nor_crashes, "-gsplit-dwarf"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
