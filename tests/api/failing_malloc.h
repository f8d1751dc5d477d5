/* Makes one allocation fail, on whichever thread, in the engine or in SQLite. The program must be
 * linked with --wrap for malloc, calloc, realloc, aligned_alloc, free, mmap and munmap. */
#ifndef CISTERN_TESTS_FAILING_MALLOC_H
#define CISTERN_TESTS_FAILING_MALLOC_H

#include <stddef.h>

/* Call it before SQLite is first used. */
void watch_sqlite_allocations(void);

/* Counted from 1, and from now. */
void fail_allocation(size_t nth);

/* Whether that allocation was reached. None fails after this. */
bool stop_failing(void);

/* Blocks and mappings that have not been freed. */
size_t live_allocations(void);

#endif
