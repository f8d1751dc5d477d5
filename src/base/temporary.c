#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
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

int cistern_unnamed_file(const char *folder)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/cistern-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

cistern_status cistern_temporary_file(int *fd, cistern_error *err)
{
    *fd = cistern_unnamed_file(cistern_temporary_folder());
    return *fd < 0 ? cistern_fail_temporary(err) : CISTERN_OK;
}
