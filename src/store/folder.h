/* The data folder: private to its owner, and held by one handle at a time. */
#ifndef CISTERN_STORE_FOLDER_H
#define CISTERN_STORE_FOLDER_H

#include <limits.h>

#include "base/error.h"

struct cistern_folder {
    int descriptor; /* Holds the lock, which ends with the process however that ends. Or -1. */
    char path[PATH_MAX];
};

/* Close the folder whether or not this succeeds. */
cistern_status cistern_folder_open(struct cistern_folder *folder, const char *path,
                                   const struct cistern_log *log, cistern_error *err);
void cistern_folder_close(struct cistern_folder *folder);

/* Words an errno as "cannot `action` `path`: why". */
cistern_status cistern_system_failure(int number, const char *action, const char *path,
                                      cistern_error *err);

bool cistern_means_full(int number);

#endif
