AC_INIT([tprof], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
dnl The Makefile is for GNU make.
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*-linux* | aarch64-*-linux*], [], [AC_MSG_ERROR([tprof runs only on Linux for x86-64 and arm64])])
AM_CONDITIONAL([ARCH_ARM64], [test "$host_cpu" = aarch64])

AC_PROG_CC
AC_PROG_RANLIB
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

AC_DEFUN([TPROF_MISSING], [AC_MSG_ERROR([$1 is missing; ./bootstrap build installs or names all that is needed])])

AC_ARG_ENABLE([standalone], [AS_HELP_STRING([--enable-standalone], [link statically, with a locale and terminals inside])])
AM_CONDITIONAL([STANDALONE], [test "$enable_standalone" = yes])

PKG_PROG_PKG_CONFIG
modules="libdw libelf libunwind-generic ncursesw jansson libzstd zlib liblzma capstone libprotobuf-c libxxhash"
dnl Debian has no static ISA-L, and a static program cannot load libdebuginfod.
AS_IF([test "$enable_standalone" = yes], [
    AC_DEFINE([STANDALONE], [1], [The program is static, and relies on no file of the system.])
    PKG_CHECK_MODULES_STATIC([DEPS], [$modules])
    dnl The archives of elfutils 0.192 call functions that none of them has.
    other_libs=$LIBS
    LIBS="-static $DEPS_LIBS $LIBS"
    AC_CHECK_FUNC([elf_begin], [], [AC_MSG_ERROR([the static libraries do not link, as on Debian 13; build this on Debian 12])])
    LIBS=$other_libs
], [
    PKG_CHECK_EXISTS([libisal], [
        modules="$modules libisal"
        AC_DEFINE([HAVE_ISAL], [1], [ISA-L inflates debug sections, in place of zlib.])
    ], [AC_MSG_WARN([without ISA-L, compressed debug information loads more slowly])])
    PKG_CHECK_MODULES([DEPS], [$modules])
    AC_CHECK_HEADERS([elfutils/debuginfod.h], [], [AC_MSG_WARN([without libdebuginfod, --debuginfod will not work])])
])
dnl Debian has libiberty's headers in a folder of their own, and Fedora does not.
AC_CHECK_HEADERS([libiberty/demangle.h], [], [AC_CHECK_HEADER([demangle.h], [], [TPROF_MISSING([libiberty])])])
AC_CHECK_PROG([PROTOC_C], [protoc-c], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [TPROF_MISSING([protoc-c])])
AC_CHECK_PROG([MSGFMT], [msgfmt], [msgfmt])
AS_IF([test -z "$MSGFMT"], [TPROF_MISSING([gettext])])

dnl For Debian 11 and its like; see src/base/compat.h.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([login_tty], [util])
AC_CHECK_FUNCS([close_range])
AC_CHECK_MEMBERS([struct perf_event_attr.remove_on_exec], [], [], [#include <linux/perf_event.h>])
AH_BOTTOM([/* An older gcc gives this warning for designated initializers too. */
#if __GNUC__ < 12 && !defined __clang__
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif])

dnl Only the tests need these. Debian's pytest belongs to the system's Python.
AS_IF([test "$enable_standalone" != yes],
    [PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, make check will not work])])])
AC_ARG_VAR([PYTHON], [a Python with pytest, for the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
