#include "base/location.h"
#include "base/i18n.h"

#include <fnmatch.h>

void code_deinit(struct code *code)
{
    VEC_FREE(&code->bytes);
    VEC_FREE(&code->spans);
    VEC_FREE(&code->targets);
}

const char *frame_choice_name(enum frame_choice choice)
{
    static const char *const names[FRAME_CHOICE_COUNT] = {"mixed", "script", "native"};
    return names[choice];
}

const char *frame_choice_help(enum frame_choice choice)
{
    static const char *const helps[FRAME_CHOICE_COUNT] = {
        N_("a script's frames, and the native ones that are not its interpreter's"),
        N_("a script's frames alone"),
        N_("the native frames alone, with the interpreter's"),
    };
    return helps[choice];
}

bool location_is_name(const char *function)
{
    return !strstr(function, "+0x");
}

static bool matches_any(const char *path, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    return false;
}

bool location_is_own_file(const char *file)
{
    static const char *const foreign[] = {
        "/usr/include/*",         "/usr/lib/*",          "/usr/lib64/*",
        "/usr/share/*",           "/usr/local/go/*",     "/usr/local/include/*",
        "/usr/local/lib/*",       "*/include/c++/*",     "*/lib/gcc/*",
        "*/lib/clang/*",          "*/sysroot/usr/*",     "/rustc/*",
        "/usr/src/rustc*",        "*/.cargo/registry/*", "*/.rustup/toolchains/*",
        "*/go/pkg/mod/*",         "*/sysdeps/*",         "*/libgcc/*",
        "*/libstdc++-v3/*",       "*/lib/python3*",      "*/lib64/python3*",
        "*/site-packages/*",      "*/dist-packages/*",   "<frozen *",
        "/usr/local/src/conda/*",
    };
    return *file && !matches_any(file, foreign, ARRAY_SIZE(foreign));
}

bool location_is_launcher(const struct location *location)
{
    return strcmp(location->function, "<module>") == 0 &&
           fnmatch("*/bin/!(*.py|*/*)", location->file, FNM_EXTMATCH) == 0;
}

bool location_is_foreign_library(const char *module_path)
{
    static const char *const foreign[] = {
        "/lib/*",
        "/lib64/*",
        "/usr/lib/*",
        "/usr/lib64/*",
        "/nix/store/*",
        "*/libc.so*",
        "*/libm.so*",
        "*/libpthread*",
        "*/ld-linux*",
        "*/ld-musl*",
        "*/libgcc_s.*",
        "*/libstdc++.so*",
        "*/libc++.so*",
        "*/libc++abi.so*",
        "\\[*",
        "*/site-packages/*",
        "*/dist-packages/*",
        "*/lib-dynload/*",
    };
    return matches_any(module_path, foreign, ARRAY_SIZE(foreign));
}
