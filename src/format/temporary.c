#include "format/temporary.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

const char *cistern_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/var/tmp";
}

cistern_status cistern_fail_temporary(cistern_error *err)
{
    return cistern_fail(err, CISTERN_EIO, "cannot write a temporary file in %s (TMPDIR): %s",
                        cistern_temporary_folder(), strerror(errno));
}

cistern_status cistern_temporary_file(int *fd, cistern_error *err)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/cistern-XXXXXX", cistern_temporary_folder());
    *fd = mkstemp(path);
    if (*fd < 0)
        return cistern_fail_temporary(err);
    unlink(path);
    return CISTERN_OK;
}
