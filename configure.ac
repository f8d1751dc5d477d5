AC_PREREQ([2.69])
AC_INIT([cistern], [0.1.0])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_SRCDIR([include/cistern.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is GCC 16 or clang 22, or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __GNUC__ < 16 && __clang_major__ < 22
#error
#endif
]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
    AC_MSG_ERROR([Cistern is C23, and needs GCC 16 or clang 22. Name one as CC, such as CC=clang-22])])
AM_PROG_AR
LT_INIT([disable-static pic-only])

AC_OPENMP
AS_IF([test -z "$OPENMP_CFLAGS"], [AC_MSG_ERROR([a compiler with OpenMP is needed])])

PKG_CHECK_MODULES([ENGINE], [OpenCL jansson libutf8proc libxxhash sqlite3])
PKG_CHECK_MODULES([PROGRAM], [libmicrohttpd libcurl libpq >= 14 nettle zlib])
dnl libpq's headers have a folder of their own. Like the others, they are not ours to warn about.
PROGRAM_CFLAGS=$(echo " $PROGRAM_CFLAGS" | sed 's/ -I/ -isystem /g')
AC_CHECK_LIB([csv], [csv_parse], [PROGRAM_LIBS="$PROGRAM_LIBS -lcsv"],
             [AC_MSG_ERROR([libcsv is needed])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])

dnl Contraction is off so that floating-point results are the same on every instruction set.
CISTERN_CFLAGS="-std=c23 -ffp-contract=off -fno-math-errno -fvisibility=hidden -pthread"
CISTERN_CFLAGS="$CISTERN_CFLAGS -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes"
CISTERN_CFLAGS="$CISTERN_CFLAGS -Wmissing-prototypes -Wno-missing-field-initializers"
dnl clang warns of each "omp simd" loop that a sanitizer keeps it from vectorising.
CISTERN_CFLAGS="$CISTERN_CFLAGS -Wno-pass-failed"
dnl Rounding and counting bits are instructions, not calls, on every x86-64 since 2011.
AS_CASE([$host_cpu], [x86_64], [CISTERN_CFLAGS="$CISTERN_CFLAGS -msse4.2"])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [CISTERN_CFLAGS="$CISTERN_CFLAGS -Werror"])
AC_SUBST([CISTERN_CFLAGS])

AM_CONDITIONAL([NATIVE], [test "$cross_compiling" != yes])

AC_CONFIG_FILES([Makefile packaging/cistern.pc])
AC_OUTPUT
