/* The linker puts this between the backend and a real OpenCL driver, so that a test can fail any
 * call, spoil a result, or pass the device off as a small GPU. */
#ifndef CISTERN_TESTS_DRIVER_H
#define CISTERN_TESTS_DRIVER_H

#include <CL/cl.h>

struct driver {
    long fails_in; /* The call that fails, counting from 1; or 0. */
    bool no_platform, bad_source, spoils_results, is_gpu, dawdles, finish_can_fail;
    cl_ulong largest_buffer, memory; /* 0 leaves them as they are. */
    unsigned launch_microseconds, launches, log_lines;
    char line[500];
};

extern struct driver driver;

/* A test's setup. */
int mend_driver(void **state);

/* A log that keeps its last line in `driver`. */
void note(void *context, const char *line);

#endif
