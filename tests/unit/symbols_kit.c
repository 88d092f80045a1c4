#include "symbols_kit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

int workshop_setup(void **state)
{
    struct workshop *shop = xmalloc(sizeof *shop);
    *shop = (struct workshop){
        .given = *state,
        .folder = "/tmp/tprof-test-XXXXXX",
        .previous_folder_fd = open(".", O_PATH | O_CLOEXEC),
    };
    *state = shop;
    elf_version(EV_CURRENT);
    const char *top = getenv("srcdir");
    AUTO_FREE char *relative = xasprintf("%s/tests/targets", top ? top : ".");
    AUTO_FREE char *targets = realpath(relative, NULL);
    if (!targets || !mkdtemp(shop->folder))
        return -1;
    return setenv("T", targets, 1) || setenv("XDG_CACHE_HOME", shop->folder, 1) || chdir(shop->folder);
}

static void close_module(struct workshop *shop)
{
    symbols_destroy(shop->symbols);
    if (shop->modules)
        module_set_destroy(shop->modules);
}

int workshop_teardown(void **state)
{
    AUTO_FREE struct workshop *shop = *state;
    close_module(shop);
    int result = fchdir(shop->previous_folder_fd);
    close(shop->previous_folder_fd);
    shell("rm -rf %s", shop->folder);
    return result;
}

void shell(const char *format, ...)
{
    AUTO_FREE char *command = FORMATTED(format);
    if (system(command) != 0) /* NOLINT(cert-env33-c) */
        fail_msg("failed: %s", command);
}

uint64_t shell_number(const char *format, ...)
{
    AUTO_FREE char *command = FORMATTED(format);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c) */
    char line[BUFSIZ] = "", *end;
    assert_non_null(output);
    bool has_line = fgets(line, sizeof line, output);
    pclose(output);
    uint64_t number = strtoull(line, &end, 16);
    if (!has_line || end == line)
        fail_msg("no number from: %s", command);
    return number;
}

void workshop_open(struct workshop *shop, const char *name)
{
    close_module(shop);
    shop->modules = module_set_create();
    shop->symbols = symbols_create(&(struct symbols_options){.debug_dirs = &shop->debug_dir,
                                                             .debug_dir_count = shop->debug_dir != NULL});
    AUTO_FREE char *path = *name == '/' ? xstrdup(name) : xasprintf("%s/%s", shop->folder, name);
    assert_null(module_set_open(shop->modules, path, &shop->module));
}

uint64_t address_in(const char *program, const char *symbol)
{
    return shell_number("nm %s | grep -E ' %s(\\.constprop.*|\\.isra.*)?$'", program, symbol);
}

uint32_t marked_line(const char *target, const char *mark)
{
    return (uint32_t)shell_number("awk '/mark: %s$/ { printf \"%%x\", NR }' \"$T/%s\"", mark, target);
}

struct location outermost_at(struct workshop *shop, uint64_t address)
{
    struct location chain[MAX_INLINE_DEPTH];
    return chain[symbols_locate(shop->symbols, shop->module, address, chain) - 1];
}

const char *note_of(struct workshop *shop)
{
    const char *note = symbols_status(shop->symbols, shop->module).note;
    return note ? note : "";
}
