/* Modules and spaces, on this very process. The clock that a space is given is the test's own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "elf/module_set.h"
#include "target/space_layout.h"
#include "unwind/unwind.h"
#include "workshop.h"

struct fixture {
    char *folder, *path;
    struct module_set *modules;
    struct space *space;
    uint64_t now_ns;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof *fixture);
    fixture->folder = workshop_create();
    fixture->path = xasprintf("%s/plugin.so", fixture->folder);
    fixture->modules = module_set_create();
    fixture->space = space_create(fixture->modules, getpid());
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    space_destroy(fixture->space);
    module_set_destroy(fixture->modules);
    workshop_destroy(fixture->folder);
    free(fixture->path);
    free(fixture);
    return 0;
}

/* Looks a little later than last time, and well before the mappings are read again unasked. */
static const struct mapping *find(struct fixture *fixture, const void *address)
{
    space_touch(fixture->space, getpid(), fixture->now_ns += 100 * NS_PER_MS);
    return space_find(fixture->space, (uintptr_t)address);
}

static void build_plugin(const struct fixture *fixture, const char *flags)
{
    AUTO_FREE char *compiler = xasprintf("gcc -O2 -shared -fPIC %s", flags);
    workshop_build(compiler, "plugin.c", fixture->path);
}

static bool file_holds(const struct module *module, const char *text)
{
    Elf *elf = module_begin_elf(module);
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    bool holds = memmem(bytes, size, text, strlen(text));
    elf_end(elf);
    return holds;
}

static int lowest_free_descriptor(void)
{
    AUTO_CLOSE int fd = open("/", O_PATH);
    return fd;
}

static void tells_the_parts_of_a_process_apart(void **state)
{
    static char bss[1 << 20];
    struct fixture *fixture = *state;
    struct mapping code = *find(fixture, set_up);
    assert_string_equal(text_base_name(code.module->path), "space_test");
    assert_true(code.executable && code.module->is_executable);
    assert_int_equal(module_image(code.module)->header.e_entry + code.bias, getauxval(AT_ENTRY));
    assert_ptr_equal(find(fixture, bss + sizeof bss - 1)->module, code.module);
    assert_null(find(fixture, &code)->module);
    assert_null(find(fixture, NULL));
    const struct module *vdso = find(fixture, (void *)getauxval(AT_SYSINFO_EHDR))->module;
    assert_string_equal(vdso->path, "[vdso]");
    assert_true(file_holds(vdso, "clock_gettime"));
}

static void processes_share_modules_and_descriptors(void **state)
{
    struct fixture *fixture = *state;
    const struct module *ours = find(fixture, set_up)->module;
    int free_before = lowest_free_descriptor();
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child)
            pause();
        struct space *space = space_create(fixture->modules, child);
        assert_true(space_reload(space));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        assert_false(space_reload(space));
        assert_ptr_equal(space_find(space, (uintptr_t)set_up)->module, ours);
        space_destroy(space);
    }
    assert_int_equal(lowest_free_descriptor(), free_before);
}

static void notices_another_library_in_the_same_place(void **state)
{
    static const char *const flags[] = {"-DNAME=alpha", "-DNAME=bravo", "-DNAME=delta -Wl,--build-id=none",
                                        "-DNAME=hotel -Wl,--build-id=none"};
    struct fixture *fixture = *state;
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        build_plugin(fixture, flags[i]);
        void *library = dlopen(fixture->path, RTLD_NOW);
        AUTO_FREE char *name = xstrndup(flags[i] + strlen("-DNAME="), strlen("alpha"));
        assert_true(file_holds(find(fixture, dlsym(library, "enter"))->module, name));
        dlclose(library);
    }
}

static void a_library_does_not_get_the_name_of_the_one_before_it(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FREE char *other = xasprintf("%s/other.so", fixture->folder);
    build_plugin(fixture, "-DNAME=alpha -Wl,--build-id=none");
    workshop_build("gcc -O2 -shared -fPIC -DNAME=bravo -Wl,--build-id=none", "plugin.c", other);
    AUTO(region_list_deinit) struct region_list list = {0};
    void *library = dlopen(fixture->path, RTLD_NOW), *entry = dlsym(library, "enter");
    for (int round = 0; round < 2; round++) /* the first one allocates, and so moves what comes next */
        assert_true(region_list_read(&list, getpid()));
    dlclose(library);
    library = dlopen(other, RTLD_NOW);
    assert_ptr_equal(dlsym(library, "enter"), entry);

    struct layout_source source = {fixture->modules,   space_memory(fixture->space),
                                   list.regions.items, list.regions.count,
                                   getpid(),           .tid = getpid()};
    const struct region *stale = list.regions.items;
    while (stale->end <= (uintptr_t)entry)
        stale++;
    assert_string_equal(stale->path, fixture->path);
    assert_null(layout_place(&source, stale).module);
    assert_string_equal(find(fixture, entry)->module->path, other);
    dlclose(library);
}

static void remembers_code_that_has_just_gone(void **state)
{
    struct fixture *fixture = *state;
    build_plugin(fixture, "");
    void *library = dlopen(fixture->path, RTLD_NOW), *entry = dlsym(library, "enter");
    const struct module *module = find(fixture, entry)->module;
    dlclose(library);
    const struct mapping *now = find(fixture, entry);
    assert_true(!now || !now->module);
    assert_ptr_equal(space_find_code(fixture->space, (uintptr_t)entry)->module, module);
    space_touch(fixture->space, getpid(), fixture->now_ns + NS_PER_S);
    assert_null(space_find_code(fixture->space, (uintptr_t)entry));
}

static void finds_text_that_was_moved_to_anonymous_memory(void **state)
{
    struct fixture *fixture = *state;
    build_plugin(fixture, "");
    void *library = dlopen(fixture->path, RTLD_NOW), *entry = dlsym(library, "enter");
    void *page = (void *)page_start((uintptr_t)entry);
    void *copy =
        mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, page, PAGE_SIZE);
    assert_ptr_equal(mremap(copy, PAGE_SIZE, PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, page), page);
    assert_string_equal(find(fixture, entry)->module->path, fixture->path);
    dlclose(library);
}

static void gathers_generated_code_in_one_module(void **state)
{
    struct fixture *fixture = *state;
    AUTO_CLOSE int shared = memfd_create("code", 0);
    assert_int_equal(ftruncate(shared, PAGE_SIZE), 0);
    void *anonymous = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *twice_mapped = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, shared, 0);
    const struct module *module = find(fixture, anonymous)->module;
    assert_int_equal(module->kind, MODULE_JIT);
    assert_null(module->jitdump);
    assert_ptr_equal(find(fixture, twice_mapped)->module, module);

    AUTO_FREE char *path = xasprintf("%s/jit-%d.dump", fixture->folder, getpid());
    AUTO_CLOSE int dump = open(path, O_RDWR | O_CREAT, 0600);
    void *marker = mmap(NULL, PAGE_SIZE, PROT_READ, MAP_PRIVATE, dump, 0);
    space_reload(fixture->space);
    assert_string_equal(find(fixture, anonymous)->module->jitdump, path);
    munmap(marker, PAGE_SIZE);
    munmap(twice_mapped, PAGE_SIZE);
    munmap(anonymous, PAGE_SIZE);
}

static void looks_at_a_file_once_for_all_its_views(void **state)
{
    enum {
        VIEWS = 100
    };
    struct fixture *fixture = *state;
    AUTO_CLOSE int fd = open(fixture->path, O_RDWR | O_CREAT, 0600);
    char *views = mmap(NULL, VIEWS * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(ftruncate(fd, PAGE_SIZE), 0);
    for (char *view = views; view < views + VIEWS * PAGE_SIZE; view += PAGE_SIZE)
        assert_ptr_equal(mmap(view, PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0), view);
    const struct module *module = find(fixture, views)->module;
    const struct mapping *last = find(fixture, views + (VIEWS - 1) * PAGE_SIZE);
    assert_int_equal(module->kind, MODULE_UNREADABLE);
    assert_ptr_equal(last->module, module);
    assert_int_equal(last->bias, last->start);
    munmap(views, VIEWS * PAGE_SIZE);
}

static void misses_do_not_read_the_mappings_for_ever(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 100000; i++) {
        space_touch(fixture->space, getpid(), NS_PER_S);
        assert_null(space_find(fixture->space, 1));
    }
    uint64_t free_address = 1 << 20;
    void *page = mmap((void *)free_address, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(page, free_address);
    space_touch(fixture->space, getpid(), NS_PER_S);
    assert_null(space_find(fixture->space, free_address));
    space_touch(fixture->space, getpid(), 10 * NS_PER_S);
    assert_non_null(space_find(fixture->space, free_address));
    munmap(page, PAGE_SIZE);
}

static void leaves_descriptors_for_the_rest(void **state)
{
    struct fixture *fixture = *state;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int used = lowest_free_descriptor(), allowed = 2 * (used + 5);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)allowed, limit.rlim_max});
    size_t count, unreadable = 0;
    const struct mapping *mappings = space_mappings(fixture->space, &count);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_in_range(lowest_free_descriptor() - used, 1, allowed / 2 + 2);
    for (size_t i = 0; i < count; i++)
        unreadable += mappings[i].module && mappings[i].module->problem &&
                      strstr(mappings[i].module->problem, "ulimit -n");
    assert_true(unreadable > 0);
}

/* As of a core file: only the names in the regions lead to files. */
static struct space *fixed_space(const struct fixture *fixture)
{
    AUTO(region_list_deinit) struct region_list list = {0};
    assert_true(region_list_read(&list, getpid()));
    VEC_EACH (region, &list.regions)
        region->device = region->inode = 0;
    return space_create_fixed(fixture->modules, list.regions.items, list.regions.count,
                              space_memory(fixture->space), NULL);
}

static void takes_a_replaced_library_from_memory(void **state)
{
    struct fixture *fixture = *state;
    build_plugin(fixture, "-DNAME=alpha");
    void *library = dlopen(fixture->path, RTLD_NOW);
    build_plugin(fixture, "-DNAME=bravo");
    struct space *space = fixed_space(fixture);
    const struct module *module = space_find(space, (uintptr_t)dlsym(library, "enter"))->module;
    assert_string_equal(module->path, fixture->path);
    struct elf_file *file = elf_file_open(dup(module->fd), module->path);
    struct bytes names = elf_file_section(file, ".dynstr").bytes;
    assert_non_null(memmem(names.data, names.size, "alpha", strlen("alpha")));
    assert_true(elf_file_section(file, ".dynsym").bytes.size &&
                elf_file_section(file, ".eh_frame").bytes.size);
    elf_file_close(file);
    space_destroy(space);
    dlclose(library);
}

static void keeps_a_name_off_a_library_of_the_same_name_that_came_later(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FREE char *other = xasprintf("%s/other/%s", fixture->folder, text_base_name(fixture->path));
    build_plugin(fixture, "-DNAME=alpha -Wl,--build-id=none");
    assert_int_equal(shell(xasprintf("mkdir %s/other && mv %s %s", fixture->folder, fixture->path, other)),
                     0);
    build_plugin(fixture, "-DNAME=bravo -Wl,--build-id=none");
    void *library = dlopen(fixture->path, RTLD_NOW), *entry = dlsym(library, "enter");
    AUTO(region_list_deinit) struct region_list list = {0};
    assert_true(region_list_read(&list, getpid()));
    dlclose(library);
    library = dlopen(other, RTLD_NOW);
    assert_ptr_equal(dlsym(library, "enter"), entry);
    const struct layout_source source = {fixture->modules,   space_memory(fixture->space),
                                         list.regions.items, list.regions.count,
                                         getpid(),           .tid = getpid()};
    VEC_EACH (region, &list.regions)
        if ((uintptr_t)entry - region->start < region->end - region->start)
            assert_null(layout_place(&source, region).module);
    dlclose(library);
}

static void opens_only_regular_files(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(mkfifo(fixture->path, 0600), 0);
    const char *const paths[] = {fixture->path, fixture->folder, "/dev/zero", "/proc/self/status"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        assert_int_equal(open_regular_file(-1, paths[i]), -1);
        assert_int_equal(errno, EINVAL);
    }
}

static void links_stay_within_the_root(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(shell(xasprintf("cd %s && touch file && ln -s /file inner && ln -s $PWD/file outer",
                                     fixture->folder)),
                     0);
    AUTO_CLOSE int root = open(fixture->folder, O_PATH), inner = open_regular_file(root, "/../inner");
    assert_true(inner >= 0);
    assert_int_equal(open_regular_file(root, "/outer"), -1);
}

static size_t read_nothing(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    (void)memory, (void)address, (void)buffer, (void)size;
    return 0;
}

/* Unwinds from every byte of the plugin's code, and returns how often that came to a caller. */
static size_t unwind_all_over(struct module_set *modules, const char *path, bool cut_short)
{
    enum {
        BASE = 1 << 24,
        CODE = BASE + PAGE_SIZE,
        CODE_SIZE = 320,
        STACK = 1 << 30,
    };
    const struct memory nothing = {read_nothing};
    const struct region regions[] = {{.start = BASE, .end = CODE, .path = path},
                                     {CODE, CODE + PAGE_SIZE, PAGE_SIZE, path, .executable = true}};
    const uint64_t words[] = {CODE + 1, CODE + 2, CODE + 3, CODE + 4};
    const struct stack_copy copy = {{{STACK, sizeof words, (const uint8_t *)words}}, 1};
    struct space *space = space_create_fixed(modules, regions, ARRAY_SIZE(regions), &nothing, NULL);
    struct unwinder *unwinder = unwinder_create();
    size_t with_caller = 0;
    for (uint64_t pc = CODE; pc < CODE + CODE_SIZE; pc++) {
        struct registers registers = cpu_registers(&(struct cpu){{.rip = pc, .rsp = STACK}});
        struct unwind_result result;
        result = unwind_stack(unwinder, &(struct stack_request){space, &registers, &copy, .may_infer = true});
        with_caller += result.depth > 1;
        if (cut_short)
            assert_int_equal(truncate(path, 0), 0);
    }
    unwinder_destroy(unwinder);
    space_destroy(space);
    return with_caller;
}

static void survives_damaged_files(void **state)
{
    struct fixture *fixture = *state;
    struct random random = {1};
    static uint8_t bytes[1 << 16];
    build_plugin(fixture, "-s");
    assert_true(unwind_all_over(fixture->modules, fixture->path, false) > 0);
    AUTO_CLOSE int fd = open(fixture->path, O_RDWR);
    size_t size = (size_t)read(fd, bytes, sizeof bytes);
    for (int round = 0; round < 150; round++) {
        assert_int_equal(pwrite(fd, bytes, size, 0), size);
        for (int hits = 0; hits < 6;) {
            size_t at = random_below(&random, size);
            if (bytes[at]) /* most of the file is padding */
                hits += (int)pwrite(fd, &(uint8_t){(uint8_t)random_next(&random)}, 1, (off_t)at);
        }
        if (round % 10 == 0)
            assert_int_equal(ftruncate(fd, (off_t)random_below(&random, size)), 0);
        struct module_set *modules = module_set_create();
        unwind_all_over(modules, fixture->path, false);
        module_set_destroy(modules);
    }
}

static void survives_a_file_that_is_cut_while_in_use(void **state)
{
    struct fixture *fixture = *state;
    build_plugin(fixture, "");
    struct module_set *modules = module_set_create(); /* cmocka has replaced the handler of SIGBUS */
    size_t when_whole = unwind_all_over(fixture->modules, fixture->path, false);
    assert_true(unwind_all_over(modules, fixture->path, true) < when_whole);
    module_set_destroy(modules);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tells_the_parts_of_a_process_apart),
        TEST(processes_share_modules_and_descriptors),
        TEST(notices_another_library_in_the_same_place),
        TEST(a_library_does_not_get_the_name_of_the_one_before_it),
        TEST(remembers_code_that_has_just_gone),
        TEST(finds_text_that_was_moved_to_anonymous_memory),
        TEST(gathers_generated_code_in_one_module),
        TEST(looks_at_a_file_once_for_all_its_views),
        TEST(misses_do_not_read_the_mappings_for_ever),
        TEST(leaves_descriptors_for_the_rest),
        TEST(takes_a_replaced_library_from_memory),
        TEST(keeps_a_name_off_a_library_of_the_same_name_that_came_later),
        TEST(opens_only_regular_files),
        TEST(links_stay_within_the_root),
        TEST(survives_damaged_files),
        TEST(survives_a_file_that_is_cut_while_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
