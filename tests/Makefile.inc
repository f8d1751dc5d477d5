
include tests/storage.am

check_PROGRAMS += tests/unit/test_item tests/unit/test_text
check_PROGRAMS += tests/unit/test_fields tests/unit/test_filter
check_PROGRAMS += tests/unit/test_machine tests/unit/test_memory tests/unit/test_threads
EXTRA_DIST += tests/filter_model.h tests/unit/claims.h
include tests/fuzz/fuzz.am
include tests/cli.am
tests_unit_test_item_LDADD = $(SUPPORT_LDADD)
tests_unit_test_text_LDADD = $(SUPPORT_LDADD)
tests_unit_test_filter_LDADD = $(SUPPORT_LDADD)
include tests/server.am
include tests/hashing.am
include tests/search.am
include tests/http/Makefile.inc
include tests/cluster.am
include tests/packages.am
include tests/console.am
include tests/labels.am
