#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool cistern_means_full(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG;
}

cistern_status cistern_system_failure(int number, const char *action, const char *path,
                                      cistern_error *err)
{
    cistern_error_set(err, "cannot %s %s: %s", action, path, strerror(number));
    if (cistern_means_full(number))
        return CISTERN_EFULL;
    return number == ENOMEM ? CISTERN_ENOMEM : CISTERN_EIO;
}

/* A new folder's name must reach the disk too, or a power cut would take its contents with it. */
static void flush_parent(const char *path)
{
    char parent[PATH_MAX + sizeof "/.."];

    snprintf(parent, sizeof parent, "%s/..", path);
    int descriptor = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

static cistern_status make_with_parents(const char *path, cistern_error *err)
{
    size_t size = strlen(path);
    char part[PATH_MAX];

    if (!size || size >= sizeof part)
        return cistern_fail(err, CISTERN_EINVAL, "the data folder needs a path of 1 to %d bytes",
                            PATH_MAX - 1);
    for (size_t end = 1; end <= size; end++) {
        if (end < size && path[end] != '/')
            continue;
        snprintf(part, sizeof part, "%.*s", (int)end, path);
        if (mkdir(part, S_IRWXU) == 0)
            flush_parent(part);
        else if (errno != EEXIST)
            return cistern_system_failure(errno, "make the data folder", part, err);
    }
    return CISTERN_OK;
}

/* Others depend on a sticky folder such as /tmp, so it is left open. The files are private. */
static void tighten(const struct cistern_folder *folder, const struct cistern_log *log)
{
    struct stat status;

    if (fstat(folder->descriptor, &status) != 0 || !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return;
    if (!(status.st_mode & S_ISVTX) && fchmod(folder->descriptor, status.st_mode & S_IRWXU) == 0)
        cistern_log(log, "made the data folder %s private to its owner", folder->path);
    else
        cistern_log(log, "the data folder %s is shared, so only the files in it are private",
                    folder->path);
}

cistern_status cistern_folder_open(struct cistern_folder *folder, const char *path,
                                   const struct cistern_log *log, cistern_error *err)
{
    folder->descriptor = -1;
    CISTERN_TRY(make_with_parents(path, err));
    if (realpath(path, folder->path))
        folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0)
        return cistern_system_failure(errno, "open the data folder", path, err);
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return cistern_system_failure(errno, "lock the data folder", path, err);
        return cistern_fail(err, CISTERN_ECONFLICT,
                            "the data folder %s is in use by another Cistern", folder->path);
    }
    tighten(folder, log);
    return CISTERN_OK;
}

void cistern_folder_close(struct cistern_folder *folder)
{
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    folder->descriptor = -1;
}
