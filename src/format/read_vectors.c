/* Binary files of dense vectors: NPY, and fvecs and bvecs, whose rows each begin with their number
 * of values as a little-endian 32-bit integer. The state of all three is a struct cistern_npy. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "format/npy.h"
#include "format/reader.h"

static cistern_status need(struct cistern_reader *reader, cistern_text *out, size_t size,
                           const char *what, cistern_error *err)
{
    CISTERN_TRY(cistern_input_peek(&reader->input, out, size, err));
    if (out->size < size)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the file is cut short: %s needs %zu bytes, but %zu are left", what,
                            size, out->size);
    return CISTERN_OK;
}

static cistern_status read_row(struct cistern_reader *reader, struct cistern_file_record *out,
                               size_t prefix, struct cistern_arena *arena, cistern_error *err)
{
    const struct cistern_npy *array = reader->state;
    struct cistern_place end = { prefix + array->row_bytes };
    float *values = cistern_arena_take(arena, array->dim * sizeof *values);

    if (!values)
        return cistern_no_memory(err);
    CISTERN_TRY(need(reader, &(cistern_text){}, end.bytes, "the row", err));
    CISTERN_TRY(cistern_reader_keep(reader, out, end, arena, err));
    cistern_npy_convert(array, values, out->raw.data + prefix, 1);
    out->item = (cistern_item){ .type = CISTERN_DENSE, .n_values = array->dim, .values = values };
    return CISTERN_OK;
}

static void name_encoding(struct cistern_reader *reader)
{
    const struct cistern_npy *array = reader->state;

    snprintf(reader->layout.encoding, sizeof reader->layout.encoding, "%c%c%u",
             array->big_endian ? '>' : '<', array->kind, array->width);
}

/* ---- NPY ---- */

static cistern_status begin_npy(struct cistern_reader *reader, cistern_error *err)
{
    cistern_text start;
    size_t size;

    CISTERN_TRY(need(reader, &start, CISTERN_NPY_PREFIX, "the start of NPY", err));
    CISTERN_TRY(cistern_npy_header_size(&size, start.data, err));
    CISTERN_TRY(need(reader, &start, size, "the header", err));
    CISTERN_TRY(cistern_npy_parse(reader->state, (cistern_text){ start.data, size }, err));
    cistern_input_take(&reader->input, (struct cistern_place){ size });
    name_encoding(reader);
    return CISTERN_OK;
}

static cistern_status next_npy(struct cistern_reader *reader, struct cistern_file_record *out,
                               struct cistern_arena *arena, cistern_error *err)
{
    const struct cistern_npy *array = reader->state;
    cistern_text rest;

    if (reader->rows < array->rows)
        return read_row(reader, out, 0, arena, err);
    CISTERN_TRY(cistern_input_peek(&reader->input, &rest, 1, err));
    if (rest.size)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the file goes on after the %" PRIu64 " rows that its header declares",
                            array->rows);
    return CISTERN_OK;
}

/* Version 1.0, padded to a fixed size that any shape fits. */
static void recount_npy(const struct cistern_reader *reader, struct cistern_buffer *out,
                        uint64_t rows)
{
    enum {
        TEXT_SIZE = 118
    };
    const struct cistern_npy *array = reader->state;
    char text[TEXT_SIZE + sizeof reader->layout.encoding];

    snprintf(text, sizeof text,
             "{'descr': '%s', 'fortran_order': False, 'shape': (%" PRIu64 ", %zu), }",
             reader->layout.encoding, rows, array->dim);
    cistern_buffer_printf(out, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, TEXT_SIZE, 0, TEXT_SIZE - 1, text);
}

const struct cistern_format cistern_npy_format = {
    .name = "npy",
    .extensions = ".npy ",
    .type = CISTERN_DENSE,
    .binary = true,
    .state_size = sizeof(struct cistern_npy),
    .begin = begin_npy,
    .next = next_npy,
    .recount = recount_npy,
};

/* ---- fvecs and bvecs ---- */

static cistern_status begin_vecs(struct cistern_reader *reader, cistern_error *)
{
    struct cistern_npy *array = reader->state;
    bool floats = reader->format == &cistern_fvecs_format;

    array->kind = floats ? 'f' : 'u';
    array->width = floats ? sizeof(float) : 1;
    return CISTERN_OK;
}

static cistern_status next_vecs(struct cistern_reader *reader, struct cistern_file_record *out,
                                struct cistern_arena *arena, cistern_error *err)
{
    struct cistern_npy *array = reader->state;
    cistern_text rest;
    uint32_t dim;

    CISTERN_TRY(cistern_input_peek(&reader->input, &rest, 1, err));
    if (rest.size == 0)
        return CISTERN_OK;
    CISTERN_TRY(need(reader, &rest, sizeof dim, "the row's length", err));
    memcpy(&dim, rest.data, sizeof dim);
    dim = le32toh(dim);

    if (dim < 1 || dim > CISTERN_MAX_DIM)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the row claims %" PRIu32 " values, not 1 to %d; is this really %s?",
                            dim, CISTERN_MAX_DIM, reader->format->name);
    if (array->dim && dim != array->dim)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the row has %" PRIu32 " values, but those before it have %zu", dim,
                            array->dim);
    array->dim = dim;
    array->row_bytes = array->dim * array->width;
    return read_row(reader, out, sizeof dim, arena, err);
}

const struct cistern_format cistern_fvecs_format = {
    .name = "fvecs",
    .extensions = ".fvecs ",
    .type = CISTERN_DENSE,
    .binary = true,
    .state_size = sizeof(struct cistern_npy),
    .begin = begin_vecs,
    .next = next_vecs,
};

const struct cistern_format cistern_bvecs_format = {
    .name = "bvecs",
    .extensions = ".bvecs ",
    .type = CISTERN_DENSE,
    .binary = true,
    .state_size = sizeof(struct cistern_npy),
    .begin = begin_vecs,
    .next = next_vecs,
};
