/* Reads a whole data file from memory, for the readers' tests and fuzzers. */
#ifndef CISTERN_TESTS_RECORDS_H
#define CISTERN_TESTS_RECORDS_H

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/json_write.h"
#include "format/reader.h"

struct reading {
    cistern_status status;
    cistern_error err;
    struct cistern_buffer items; /* A line of JSON each, and then a NUL. */
    struct cistern_buffer raw;   /* The header and every record, as the file has them. */
    uint64_t n;
};

static inline int file_holding(cistern_text bytes)
{
    int fd = memfd_create("records", 0);

    if (fd < 0 || pwrite(fd, bytes.data, bytes.size, 0) != (ssize_t)bytes.size)
        abort();
    return fd;
}

static inline struct reading read_records(int fd, const char *name,
                                          const struct cistern_read_options *options)
{
    struct reading reading = {};
    struct cistern_reader *reader = nullptr;
    struct cistern_arena arena = {};
    struct cistern_file_record record;

    reading.status = cistern_reader_new(&reader, fd, name, options, &reading.err);
    if (reader)
        cistern_buffer_append(&reading.raw, reader->layout.header.data, reader->layout.header.size);
    while (reader &&
           !(reading.status = cistern_reader_next(reader, &record, &arena, &reading.err)) &&
           record.raw.data) {
        reading.n++;
        assert(record.row == reading.n);
        for (size_t i = 0; i < record.item.n_values; i++)
            if (!isfinite(record.item.values[i])) /* The engine's to refuse; JSON cannot say it. */
                record.item.n_values = 0;
        cistern_write_item(&reading.items, &record.item);
        cistern_write_raw(&reading.items, "\n");
        cistern_buffer_append(&reading.raw, record.raw.data, record.raw.size);
        cistern_arena_clear(&arena);
    }
    cistern_buffer_append(&reading.items, "", 1);
    cistern_arena_free(&arena);
    cistern_reader_free(reader);
    return reading;
}

static inline void free_reading(struct reading *reading)
{
    cistern_buffer_free(&reading->items);
    cistern_buffer_free(&reading->raw);
}

#endif
