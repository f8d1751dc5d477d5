/* Output files: plain or gzipped, named or temporary. */
#include "cli/output.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/temporary.h"
#include "base/util.h"

enum {
    WRITE_SIZE = 256 << 10
};

static bool is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

/* A terminal or /dev/null may have two uses at once, and nothing is lost. */
static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && !S_ISCHR(a->st_mode) &&
           !S_ISSOCK(a->st_mode);
}

bool cli_output_is(const char *path, const struct stat *file)
{
    struct stat facts;

    return (is_standard(path) ? fstat(STDOUT_FILENO, &facts) : stat(path, &facts)) == 0 &&
           same_file(&facts, file);
}

static bool find_file(const struct cli_output *output, struct stat *facts)
{
    return (output->draft ? stat(output->draft->target, facts)
                          : fstat(fileno(output->file), facts)) == 0;
}

bool cli_outputs_collide(const struct cli_output *a, const struct cli_output *b)
{
    struct stat of_a, of_b;

    if (a->draft && b->draft)
        return strcmp(a->draft->target, b->draft->target) == 0;
    return find_file(a, &of_a) && find_file(b, &of_b) && same_file(&of_a, &of_b);
}

static cistern_status fail_to_write(const struct cli_output *output, cistern_error *err)
{
    return cistern_fail(err, CISTERN_EIO, "cannot write to %s: %s", output->name, strerror(errno));
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}

cistern_status cli_output_open(struct cli_output *output, const char *path, cistern_error *err)
{
    static const char *const other_packings[] = { ".bz2", ".xz", ".zip", ".zst" };

    output->name = is_standard(path) ? "standard output" : path;
    for (size_t i = 0; i < CISTERN_COUNT(other_packings); i++)
        if (has_extension(output->name, other_packings[i]))
            return cistern_fail(err, CISTERN_EINVAL,
                                "cannot compress as %s; name the file .gz, or use a pipe",
                                other_packings[i]);
    output->file = is_standard(path) ? stdout : cli_draft_open(&output->draft, path);
    if (!output->file)
        return fail_to_write(output, err);
    if (!has_extension(output->name, ".gz"))
        return CISTERN_OK;
    output->gzip = gzdopen(dup(fileno(output->file)), "wb");
    return output->gzip ? CISTERN_OK : fail_to_write(output, err);
}

cistern_status cli_output_open_temporary(struct cli_output *output, cistern_error *err)
{
    int fd;

    CISTERN_TRY(cistern_temporary_file(&fd, err));
    output->name = cistern_temporary_folder();
    output->file = fdopen(fd, "w+");
    if (!output->file)
        close(fd);
    return output->file ? CISTERN_OK : cistern_no_memory(err);
}

static cistern_status flush(struct cli_output *output, cistern_error *err)
{
    size_t size = output->pending.size;

    if (output->pending.failed)
        return cistern_no_memory(err);
    output->pending.size = 0;
    if (size == 0)
        return CISTERN_OK;
    assert(output->pending.data);
    if (output->gzip
            ? gzfwrite(output->pending.data, 1, size, output->gzip) != size
            : fwrite(output->pending.data, size, 1, output->file) != 1 || fflush(output->file))
        return fail_to_write(output, err);
    return CISTERN_OK;
}

cistern_status cli_output_pass(struct cli_output *output, cistern_error *err)
{
    bool due = output->pending.size >= WRITE_SIZE || output->pending.failed;

    return due ? flush(output, err) : CISTERN_OK;
}

cistern_status cli_output_copy(struct cli_output *output, struct cli_output *temporary,
                               cistern_error *err)
{
    CISTERN_TRY(flush(temporary, err));
    bool readable = fseek(temporary->file, 0, SEEK_SET) == 0;

    while (readable && !feof(temporary->file)) {
        char *room = cistern_buffer_room(&output->pending, WRITE_SIZE);

        output->pending.size += room ? fread(room, 1, WRITE_SIZE, temporary->file) : 0;
        if ((readable = !ferror(temporary->file)))
            CISTERN_TRY(flush(output, err));
    }
    return readable ? CISTERN_OK
                    : cistern_fail(err, CISTERN_EIO, "cannot read back a temporary file in %s: %s",
                                   temporary->name, strerror(errno));
}

cistern_status cli_output_close(struct cli_output *output, cistern_status status,
                                cistern_error *err)
{
    if (output->file && status == CISTERN_OK)
        status = flush(output, err);
    if (output->gzip && gzclose(output->gzip) != Z_OK && status == CISTERN_OK)
        status = fail_to_write(output, err);
    if (output->file && output->draft && status == CISTERN_OK && fsync(fileno(output->file)) != 0)
        status = fail_to_write(output, err);
    if (output->file && output->file != stdout && fclose(output->file) && status == CISTERN_OK)
        status = fail_to_write(output, err);
    cistern_buffer_free(&output->pending);
    output->file = nullptr;
    output->gzip = nullptr;
    return status;
}

cistern_status cli_output_publish(struct cli_output *output, cistern_status status,
                                  cistern_error *err)
{
    if (output->draft && status == CISTERN_OK && !cli_draft_publish(output->draft))
        status = fail_to_write(output, err);
    cli_draft_free(output->draft);
    output->draft = nullptr;
    return status;
}
