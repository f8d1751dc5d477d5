/* Reads one batch ahead of the consumer.
 *
 * While the reading thread runs, it alone touches `ahead` and the files not yet reached. Joining it
 * is the only synchronisation. */
#include "cli/source.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "format/field.h"

/* A larger batch is of short records, which are read far faster than they are indexed, so a second
 * one would cost memory for nothing. */
enum {
    MOST_READ_AHEAD = 1 << 16
};

struct storage {
    struct cistern_arena arena;
    struct cistern_buffer records;
};

struct cli_read_ahead {
    const struct cli_source *source;
    struct cistern_reader *reader, *model; /* They may be one. */
    size_t n_reached;
    uint64_t n_records, n_blank;
    uint64_t bytes_done; /* Of the files that are finished. */

    struct storage storage[2], *filling;
    struct cli_limit limit;
    bool ended;
    cistern_status status;
    cistern_error err;
};

/* ---- Files ---- */

static cistern_status fail_to_open(const struct cli_file *file, int cause, cistern_error *err)
{
    cistern_error_set(err, "%s", strerror(cause));
    cistern_locate_error(err, file->name, 0, 0);
    return CISTERN_EIO;
}

static char *as_utf8(const char *name)
{
    char *copy = strdup(name);

    for (char *rest = copy; rest && *(rest += cistern_utf8_span(cistern_text_of(rest)));)
        *rest = '?';
    return copy;
}

cistern_status cli_source_find(struct cli_source *source, struct cli_arguments paths,
                               cistern_error *err)
{
    source->n_files = paths.n ? (size_t)paths.n : 1;
    source->files = calloc(source->n_files, sizeof *source->files);
    source->ahead = calloc(1, sizeof *source->ahead);
    if (!source->files || !source->ahead)
        return cistern_no_memory(err);

    for (size_t i = 0; i < source->n_files; i++) {
        struct cli_file *file = &source->files[i];

        file->path = paths.n && strcmp(paths.words[i], "-") != 0 ? paths.words[i] : nullptr;
        file->name = file->path ? file->path : "stdin";
        file->label = as_utf8(file->name);
        if (!file->label)
            return cistern_no_memory(err);
        if ((file->path ? stat(file->path, &file->facts) : fstat(STDIN_FILENO, &file->facts)) != 0)
            return fail_to_open(file, errno, err);
        if (S_ISDIR(file->facts.st_mode))
            return fail_to_open(file, EISDIR, err);
    }
    return CISTERN_OK;
}

static cistern_status open_file(struct cistern_reader **out, const struct cli_file *file,
                                const struct cistern_read_options *options, cistern_error *err)
{
    int fd = file->path ? open(file->path, O_RDONLY) : dup(STDIN_FILENO);

    if (fd < 0)
        return fail_to_open(file, errno, err);
    return cistern_reader_new(out, fd, file->name, options, err);
}

static bool same_layout(const struct cistern_layout *a, const struct cistern_layout *b)
{
    bool same = a->n_columns == b->n_columns && strcmp(a->encoding, b->encoding) == 0;

    for (size_t i = 0; same && i < a->n_columns; i++)
        same = cistern_names_alike(a->columns[i], b->columns[i]);
    return same;
}

/* Makes the reader the model if there is none, and else checks it against the model. */
static cistern_status admit(const struct cli_source *source, struct cistern_reader **model,
                            struct cistern_reader *reader, cistern_error *err)
{
    if (reader->layout.empty)
        return CISTERN_OK;
    if (!*model)
        *model = reader;
    if (source->uniform && reader->format != (*model)->format)
        return cistern_fail(err, CISTERN_EINVAL,
                            "%s is %s, but %s is %s; one output cannot mix formats", reader->name,
                            reader->format->name, (*model)->name, (*model)->format->name);
    if (source->uniform && !same_layout(&reader->layout, &(*model)->layout))
        return cistern_fail(err, CISTERN_EINVAL,
                            "%s and %s differ in their %s; one output cannot "
                            "hold both",
                            (*model)->name, reader->name,
                            reader->format->binary ? "type of number" : "columns or delimiter");
    return CISTERN_OK;
}

cistern_status cli_source_survey(const struct cli_source *source, cistern_error *err)
{
    struct cistern_read_options options = source->options;
    struct cistern_reader *model = nullptr;
    cistern_status status = CISTERN_OK;

    options.metadata = false;
    options.notes.write = nullptr;
    for (size_t i = 0; i < source->n_files && status == CISTERN_OK; i++) {
        struct cistern_reader *reader = nullptr;

        if (!source->files[i].path || !S_ISREG(source->files[i].facts.st_mode))
            continue; /* It can be read only once. */
        status = open_file(&reader, &source->files[i], &options, err);
        if (status == CISTERN_OK)
            status = admit(source, &model, reader, err);
        if (reader != model)
            cistern_reader_free(reader);
    }
    cistern_reader_free(model);
    return status;
}

/* ---- The reading thread ---- */

static void leave_file(struct cli_read_ahead *ahead)
{
    if (ahead->reader != ahead->model)
        cistern_reader_free(ahead->reader);
    ahead->reader = nullptr;
}

static cistern_status enter_file(struct cli_read_ahead *ahead, cistern_error *err)
{
    struct cli_file *file = &ahead->source->files[ahead->n_reached++];

    file->first = ahead->n_records;
    CISTERN_TRY(open_file(&ahead->reader, file, &ahead->source->options, err));
    return admit(ahead->source, &ahead->model, ahead->reader, err);
}

static cistern_status read_record(struct cli_read_ahead *ahead, struct cistern_file_record *out,
                                  cistern_error *err)
{
    while (ahead->reader || ahead->n_reached < ahead->source->n_files) {
        if (!ahead->reader)
            CISTERN_TRY(enter_file(ahead, err));
        CISTERN_TRY(cistern_reader_next(ahead->reader, out, &ahead->filling->arena, err));
        if (out->raw.data)
            return CISTERN_OK;
        ahead->bytes_done += (uint64_t)ahead->source->files[ahead->n_reached - 1].facts.st_size;
        leave_file(ahead);
    }
    ahead->ended = true;
    return CISTERN_OK;
}

static cistern_status fill(struct cli_read_ahead *ahead, cistern_error *err)
{
    struct storage *storage = ahead->filling;

    for (size_t n = 0; n < ahead->limit.records && storage->arena.capacity < ahead->limit.bytes;
         n++) {
        struct cistern_file_record *record = cistern_buffer_room(&storage->records, sizeof *record);

        if (!record)
            return cistern_no_memory(err);
        CISTERN_TRY(read_record(ahead, record, err));
        if (ahead->ended)
            break;
        storage->records.size += sizeof *record;
        ahead->n_records++;
        ahead->n_blank += record->item.type == CISTERN_NO_TYPE;
    }
    return CISTERN_OK;
}

static void *read_batch(void *context)
{
    struct cli_read_ahead *ahead = context;

    cistern_arena_free(&ahead->filling->arena);
    cistern_buffer_clear(&ahead->filling->records);
    ahead->status = fill(ahead, &ahead->err);
    ahead->ended |= ahead->status != CISTERN_OK;
    return nullptr;
}

/* ---- The consumer's thread ---- */

static double share_read(const struct cli_source *source)
{
    const struct cli_read_ahead *ahead = source->ahead;
    uint64_t done = ahead->bytes_done, total = 0;

    for (size_t i = 0; i < source->n_files; i++) {
        if (!S_ISREG(source->files[i].facts.st_mode))
            return 0;
        total += (uint64_t)source->files[i].facts.st_size;
    }
    done += ahead->reader ? cistern_input_position(&ahead->reader->input) : 0;
    return total ? (double)done / (double)total : 0;
}

static struct cli_batch hand_over(struct cli_source *source)
{
    struct cli_read_ahead *ahead = source->ahead;
    struct cli_batch batch = {
        (const struct cistern_file_record *)(void *)ahead->filling->records.data,
        ahead->n_records - source->n_records, source->n_records
    };

    source->n_reached = ahead->n_reached;
    source->n_records = ahead->n_records;
    source->n_blank = ahead->n_blank;
    source->model = ahead->model;
    return batch;
}

static void free_storage(struct storage *storage)
{
    cistern_arena_free(&storage->arena);
    cistern_buffer_free(&storage->records);
}

/* False if the next batch is left to be read later, into the same storage. */
static bool start_reading_ahead(pthread_t *thread, struct cli_source *source)
{
    struct cli_read_ahead *ahead = source->ahead;
    struct storage *current = ahead->filling;

    ahead->filling = &ahead->storage[current == ahead->storage];
    ahead->limit = source->limit;
    if (current->records.size <= MOST_READ_AHEAD * sizeof(struct cistern_file_record) &&
        pthread_create(thread, nullptr, read_batch, ahead) == 0)
        return true;
    free_storage(ahead->filling);
    ahead->filling = current;
    return false;
}

cistern_status cli_source_run(struct cli_source *source, struct cli_progress *progress,
                              cli_consumer *consume, void *context, cistern_error *err)
{
    struct cli_read_ahead *ahead = source->ahead;
    cistern_status status = CISTERN_OK;

    *ahead = (struct cli_read_ahead){ source, .filling = ahead->storage };
    for (bool last = false, threaded = false; !last && status == CISTERN_OK;) {
        pthread_t thread;

        ahead->limit = source->limit;
        if (!threaded)
            read_batch(ahead);
        struct cli_batch batch = hand_over(source);
        double share = share_read(source);

        last = ahead->ended;
        threaded = !last && start_reading_ahead(&thread, source);
        status = batch.n ? consume(context, &batch, err) : CISTERN_OK;
        cli_progress_show(progress, source->n_records, share);
        if (threaded)
            pthread_join(thread, nullptr);
    }
    free_storage(&ahead->storage[0]);
    free_storage(&ahead->storage[1]);
    if (status != CISTERN_OK)
        return status;
    *err = ahead->err;
    return ahead->status;
}

const struct cli_file *cli_source_file(const struct cli_source *source, uint64_t number)
{
    size_t low = 0;

    for (size_t high = source->n_reached; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *(source->files[middle].first <= number ? &low : &high) = middle;
    }
    return &source->files[low];
}

void cli_source_blame(const struct cli_source *source, const struct cli_batch *batch, size_t i,
                      cistern_error *err)
{
    cistern_locate_error(err, cli_source_file(source, batch->first + i)->name,
                         batch->records[i].line, batch->records[i].row);
}

void cli_source_free(struct cli_source *source)
{
    if (source->ahead) {
        leave_file(source->ahead);
        cistern_reader_free(source->ahead->model);
    }
    for (size_t i = 0; source->files && i < source->n_files; i++)
        free(source->files[i].label);
    free(source->ahead);
    free(source->files);
}
