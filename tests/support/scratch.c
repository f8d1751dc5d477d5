#include "support/scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "mix.h"

struct path path_in(const char *folder, const char *name)
{
    struct path path;

    assert_true(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) <
                (int)sizeof path.text);
    return path;
}

int scratch_setup(void **state)
{
    const char *parent = getenv("TMPDIR");
    struct path path = path_in(parent ? parent : "/tmp", "cistern-test-XXXXXX");

    *state = mkdtemp(path.text) ? strdup(path.text) : nullptr;
    return *state ? 0 : -1;
}

int scratch_teardown(void **state)
{
    empty_folder(*state);
    int result = remove(*state);

    free(*state);
    return result;
}

static int remove_inner(const char *path, const struct stat *, int, struct FTW *place)
{
    return place->level ? remove(path) : 0;
}

void empty_folder(const char *folder)
{
    assert_int_equal(nftw(folder, remove_inner, 8, FTW_DEPTH | FTW_PHYS), 0);
}

/* Adds up the sizes of the files in `from`, and copies them if there is a `to`. */
static size_t walk_files(const char *from, const char *to)
{
    DIR *folder = opendir(from);
    size_t total = 0, size;

    if (!folder)
        fail_with("cannot list %s", from);
    for (const struct dirent *file; (file = readdir(folder));) {
        struct path path = path_in(from, file->d_name);
        struct stat status;

        if (stat(path.text, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        total += (size_t)status.st_size;
        if (to) {
            char *bytes = read_file(path.text, &size);

            write_file(path_in(to, file->d_name).text, bytes, size);
            free(bytes);
        }
    }
    closedir(folder);
    return total;
}

size_t folder_bytes(const char *folder)
{
    return walk_files(folder, nullptr);
}

void copy_folder(const char *to, const char *from)
{
    mkdir(to, S_IRWXU);
    empty_folder(to);
    walk_files(from, to);
}

char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0)
        fail_with("cannot read %s", path);
    *size = (size_t)status.st_size;

    char *bytes = malloc(*size + 1);
    assert_int_equal(fread(bytes, 1, *size, file), *size);
    fclose(file);
    return bytes;
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");

    if (!file)
        fail_with("cannot write %s", path);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void damage_text(const char *path, const char *text)
{
    size_t size;
    char *bytes = read_file(path, &size);
    char *found = memmem(bytes, size, text, strlen(text));

    if (!found)
        fail_with("%s does not hold \"%s\"", path, text);
    *found ^= 1;
    write_file(path, bytes, size);
    free(bytes);
}

uint64_t random_next(uint64_t *state)
{
    return cistern_mix(*state += 0x9e3779b97f4a7c15);
}

size_t random_below(uint64_t *state, size_t n)
{
    return n ? random_next(state) % n : 0;
}

size_t effort(size_t usual, size_t thorough)
{
    return getenv("CISTERN_TEST_LONG") ? thorough : usual;
}
