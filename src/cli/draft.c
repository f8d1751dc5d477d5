/* Drafts are static, because a signal handler on any thread may read them. */
#include "cli/draft.h"

#include <assert.h>
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"

static struct cli_draft drafts[2];

/* ---- Leaving no litter ---- */

void cli_draft_free(struct cli_draft *draft)
{
    if (draft && draft->exists) {
        unlink(draft->path);
        draft->exists = false;
    }
}

static void discard_and_end(int number)
{
    for (size_t i = 0; i < CISTERN_COUNT(drafts); i++)
        cli_draft_free(&drafts[i]);
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
static void catch_signals(void)
{
    static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ };
    struct sigaction before, action = { .sa_handler = discard_and_end };

    for (size_t i = 0; i < CISTERN_COUNT(fatal); i++)
        if (sigaction(fatal[i], nullptr, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, nullptr);
}

/* ---- The target ---- */

/* Gives `out` the path that `name` has when seen from the folder that holds `file`. */
static bool beside(char *out, const char *file, const char *name)
{
    char copy[PATH_MAX], folder[PATH_MAX] = "";

    snprintf(copy, sizeof copy, "%s", file);
    if (*name != '/' && !realpath(dirname(copy), folder))
        return false;
    errno = ENAMETOOLONG;
    return snprintf(out, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", name) < PATH_MAX;
}

/* As /dev/stdout and /dev/fd/3 lead to. */
static bool is_descriptor(const char *target)
{
    return cistern_text_starts(cistern_text_of(target), cistern_text_of("/proc/"));
}

/* Unlike realpath(), it follows a link to a file that does not exist yet. The caller has ruled out
 * a loop. */
static bool follow_links(char *target, const char *path)
{
    char link[PATH_MAX], next[PATH_MAX];
    const char *slash = strrchr(path, '/');

    if (!beside(target, path, slash ? slash + 1 : path))
        return false;
    ssize_t size = is_descriptor(target) ? -1 : readlink(target, link, sizeof link - 1);
    if (size < 0)
        return true;
    link[size] = '\0';
    return beside(next, target, link) && follow_links(target, next);
}

/* ---- Drafts ---- */

/* As far as the user's rights and the file system allow. */
static void copy_access(int fd, const struct stat *old)
{
    mode_t mask = umask(0);

    umask(mask);
    mode_t mode = old ? old->st_mode & 0777 : 0666 & ~mask;
    if (old && fchown(fd, old->st_uid, old->st_gid) != 0 && fchown(fd, (uid_t)-1, old->st_gid) != 0)
        mode &= (mode_t)~S_IRWXG; /* They were another group's rights. */
    fchmod(fd, mode);
}

FILE *cli_draft_open(struct cli_draft **out, const char *path)
{
    struct cli_draft *draft = &drafts[drafts[0].exists];
    struct stat old;
    bool replaces = stat(path, &old) == 0;

    assert(!draft->exists);
    if ((!replaces && (errno != ENOENT || path[strlen(path) - 1] == '/')) ||
        !follow_links(draft->target, path))
        return nullptr;
    if (is_descriptor(draft->target) || (replaces && !S_ISREG(old.st_mode)))
        return fopen(path, "a"); /* To truncate would undo the shell's >>. */
    if ((replaces && access(path, W_OK) != 0) ||
        !beside(draft->path, draft->target, ".cistern-XXXXXX"))
        return nullptr;

    catch_signals();
    int fd = mkstemp(draft->path);
    if (fd < 0)
        return nullptr;
    draft->exists = true;
    *out = draft;
    copy_access(fd, replaces ? &old : nullptr);

    FILE *file = fdopen(fd, "w");
    if (!file)
        close(fd);
    return file;
}

bool cli_draft_publish(struct cli_draft *draft)
{
    draft->exists = rename(draft->path, draft->target) != 0;
    return !draft->exists;
}
