#include "base/location.h"

#include <fnmatch.h>

void code_deinit(struct code *code)
{
    VEC_FREE(&code->bytes);
    VEC_FREE(&code->spans);
    VEC_FREE(&code->targets);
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
        "/usr/include/*",  "/usr/lib/*",           "/usr/lib64/*",           "/usr/share/*",
        "/usr/local/go/*", "/usr/local/include/*", "/usr/local/lib/*",       "*/include/c++/*",
        "*/lib/gcc/*",     "*/lib/clang/*",        "*/sysroot/usr/*",        "/rustc/*",
        "/usr/src/rustc*", "*/.cargo/registry/*",  "*/.rustup/toolchains/*", "*/go/pkg/mod/*",
        "*/sysdeps/*",     "*/libgcc/*",           "*/libstdc++-v3/*",
    };
    return *file && !matches_any(file, foreign, ARRAY_SIZE(foreign));
}

bool location_is_foreign_library(const char *module_path)
{
    static const char *const foreign[] = {
        "/lib/*",       "/lib64/*",        "/usr/lib/*",    "/usr/lib64/*",    "/nix/store/*",
        "*/libc.so*",   "*/libm.so*",      "*/libpthread*", "*/ld-linux*",     "*/ld-musl*",
        "*/libgcc_s.*", "*/libstdc++.so*", "*/libc++.so*",  "*/libc++abi.so*", "\\[*",
    };
    return matches_any(module_path, foreign, ARRAY_SIZE(foreign));
}
