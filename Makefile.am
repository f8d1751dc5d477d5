# One non-recursive build. Each folder lists its own files in its Makefile.inc.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 \
	-I$(srcdir)/include -I$(srcdir)/src -I$(srcdir)/cl -I$(srcdir)/tests --embed-dir=. \
	$(ENGINE_CFLAGS) $(PROGRAM_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(CISTERN_CFLAGS) $(OPENMP_CFLAGS)

include_HEADERS = include/cistern.h

# The engine is one archive, so that tests reach its insides; libcistern exports cistern.h alone.
noinst_LTLIBRARIES = libengine.la
libengine_la_SOURCES = cl/mix.h cl/portable.h
libengine_la_LIBADD = $(ENGINE_LIBS) -lm

lib_LTLIBRARIES = libcistern.la
libcistern_la_SOURCES =
libcistern_la_LIBADD = libengine.la
libcistern_la_LDFLAGS = -version-info 0:0:0

# For test and benchmark programs.
LDADD = libengine.la $(CMOCKA_LIBS)

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS = $(check_PROGRAMS)
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES) $(EXTRA_PROGRAMS)
EXTRA_DIST =

include tests/bats.am
include src/base/Makefile.inc
include src/simd/Makefile.inc
include src/item/Makefile.inc
include src/hash/Makefile.inc
include src/table/Makefile.inc
include src/backend/Makefile.inc
include src/filter/Makefile.inc
include src/store/Makefile.inc
include src/collection/Makefile.inc
include src/cluster/Makefile.inc
include src/format/Makefile.inc
include src/server/Makefile.inc
include src/cli/Makefile.inc
include tests/Makefile.inc
include tools/Makefile.inc
include bench/Makefile.inc
include packaging/Makefile.inc
