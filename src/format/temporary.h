/* Temporary files, for what a command must read twice or cannot hold in memory. */
#ifndef CISTERN_FORMAT_TEMPORARY_H
#define CISTERN_FORMAT_TEMPORARY_H

#include <cistern.h>

/* TMPDIR, else /var/tmp: /tmp is often memory. */
const char *cistern_temporary_folder(void);

/* An empty file in that folder, without a name. */
cistern_status cistern_temporary_file(int *fd, cistern_error *err);

/* Words errno as a failure to write such a file. */
cistern_status cistern_fail_temporary(cistern_error *err);

#endif
