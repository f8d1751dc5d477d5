/* Temporary files, for what must be read twice or does not fit in memory. */
#ifndef CISTERN_BASE_TEMPORARY_H
#define CISTERN_BASE_TEMPORARY_H

#include <cistern.h>

/* TMPDIR, else /var/tmp: /tmp is often memory. */
const char *cistern_temporary_folder(void);

/* Opens an empty file without a name, or gives -1 and sets errno. */
int cistern_unnamed_file(const char *folder);

/* The same in the temporary folder. */
cistern_status cistern_temporary_file(int *fd, cistern_error *err);

/* Words errno as a failure to write such a file. */
cistern_status cistern_fail_temporary(cistern_error *err);

#endif
