/* NumPy's .npy format. The header is a Python dictionary such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (1000, 384), } */
#include "format/npy.h"

#include <endian.h>
#include <math.h>

#include "base/error.h"
#include "base/util.h"
#include "format/number.h"

static const char magic[] = "\x93NUMPY";

enum {
    VERSION_AT = 6,
    LENGTH_AT = 8
};

static inline uint64_t load(const char *bytes, unsigned width, bool big_endian)
{
    uint64_t value = 0;

    memcpy(&value, bytes, width);
    return big_endian ? be64toh(value) >> (64 - 8 * width) : le64toh(value);
}

/* ---- The header ---- */

cistern_status cistern_npy_header_size(size_t *out, const char *prefix, cistern_error *err)
{
    if (memcmp(prefix, "PK", 2) == 0)
        return cistern_fail(err, CISTERN_EINVAL,
                            "this is an .npz archive; save one array with numpy.save");
    if (memcmp(prefix, magic, strlen(magic)) != 0)
        return cistern_fail(err, CISTERN_EINVAL, "this is not an NPY array, as numpy.save writes");
    if (prefix[VERSION_AT] < 1 || prefix[VERSION_AT] > 3)
        return cistern_fail(err, CISTERN_EINVAL, "NPY version %d is unknown; 1 to 3 are read",
                            prefix[VERSION_AT]);

    unsigned width = prefix[VERSION_AT] == 1 ? 2 : 4;
    uint64_t size = LENGTH_AT + width + load(prefix + LENGTH_AT, width, false);
    if (size <= CISTERN_NPY_PREFIX || size > CISTERN_NPY_MAX_HEADER)
        return cistern_fail(err, CISTERN_EINVAL, "the NPY header is damaged, or over %d bytes",
                            CISTERN_NPY_MAX_HEADER);
    *out = size;
    return CISTERN_OK;
}

/* Takes the longest start of `text` that is made of these characters. */
static cistern_text take_any(cistern_text *text, const char *characters)
{
    cistern_text taken = { text->data, 0 };

    for (; text->size && *text->data && strchr(characters, *text->data); taken.size++)
        *text = (cistern_text){ text->data + 1, text->size - 1 };
    return taken;
}

/* The rest of the header, from the value of `key` on. It is empty if the key is absent. */
static cistern_text value_of(cistern_text header, const char *key)
{
    const char *end = header.data + header.size;
    const char *found = memmem(header.data, header.size, key, strlen(key));
    const char *start = found ? found + strlen(key) : end;
    cistern_text rest = { start, (size_t)(end - start) };

    take_any(&rest, "'\": ");
    return rest;
}

static cistern_status parse_type(struct cistern_npy *npy, cistern_text value, cistern_error *err)
{
    static const char *const types[] = { "f2", "f4", "f8", "i1", "i2", "i4",
                                         "i8", "u1", "u2", "u4", "u8", "b1" };
    cistern_text order = take_any(&value, "<>|=");
    cistern_text type = take_any(&value, "0123456789bcfiumMOSUV");

    for (size_t i = 0; i < CISTERN_COUNT(types); i++) {
        if (cistern_text_equal(type, cistern_text_of(types[i]))) {
            npy->kind = types[i][0];
            npy->width = (unsigned)(types[i][1] - '0');
            npy->big_endian = order.size && *order.data == '>';
            return CISTERN_OK;
        }
    }
    if (type.size == 0)
        type = cistern_text_of("structured");
    return cistern_fail(err, CISTERN_EINVAL,
                        "the array's dtype (%.*s) is not a plain float or integer; save "
                        "array.astype('float32')",
                        CISTERN_QUOTE(type));
}

static cistern_status parse_shape(struct cistern_npy *npy, cistern_text value, cistern_error *err)
{
    uint64_t sizes[2] = {}, size;
    size_t n = 0;

    take_any(&value, "([ ");
    for (; cistern_parse_integer(&size, take_any(&value, "0123456789")); n++) {
        if (n < 2)
            sizes[n] = size;
        take_any(&value, "L, ");
    }
    if (take_any(&value, ")]").size == 0)
        return cistern_fail(err, CISTERN_EINVAL, "the NPY header has no valid shape");
    if (n != 2)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the array is %zu-D, but must be 2-D with a vector in each row; "
                            "reshape it",
                            n);
    if (sizes[1] < 1 || sizes[1] > CISTERN_MAX_DIM)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the array has %llu columns, but a vector has 1 to %d dimensions",
                            (unsigned long long)sizes[1], CISTERN_MAX_DIM);
    npy->rows = sizes[0];
    npy->dim = sizes[1];
    return CISTERN_OK;
}

cistern_status cistern_npy_parse(struct cistern_npy *out, cistern_text header, cistern_error *err)
{
    cistern_text order = value_of(header, "fortran_order");
    struct cistern_npy npy = {};

    CISTERN_TRY(parse_shape(&npy, value_of(header, "shape"), err));
    CISTERN_TRY(parse_type(&npy, value_of(header, "descr"), err));
    if (order.size == 0 || (*order.data != 'T' && *order.data != 'F'))
        return cistern_fail(err, CISTERN_EINVAL, "the NPY header has no valid fortran_order");
    if (*order.data == 'T' && npy.rows > 1 && npy.dim > 1)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the array is in Fortran order, column by column; save "
                            "numpy.ascontiguousarray(array)");
    npy.row_bytes = npy.dim * npy.width;
    *out = npy;
    return CISTERN_OK;
}

/* ---- The rows ---- */

static inline float float_of(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float half_of(uint32_t bits)
{
    uint32_t size = bits & 0x7fff, exponent = size >> 10;
    float value = exponent == 0    ? (float)size * 0x1p-24F
                  : exponent == 31 ? INFINITY
                                   : float_of((size << 13) + ((127 - 15) << 23));

    return copysignf(value, float_of(bits << 16));
}

static inline float number_of(uint64_t bits, char kind, unsigned width)
{
    unsigned unused = 64 - 8 * width;
    double value;

    if (kind != 'f')
        return kind == 'i' ? (float)((int64_t)(bits << unused) >> unused) : (float)bits;
    if (width < sizeof value)
        return width == 2 ? half_of((uint32_t)bits) : float_of((uint32_t)bits);
    memcpy(&value, &bits, sizeof value);
    return (float)value;
}

/* Inlined for each width, so that a load is one instruction. */
static inline void convert(struct cistern_npy npy, unsigned width, float *out, const char *bytes,
                           size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = number_of(load(bytes + i * width, width, npy.big_endian), npy.kind, width);
}

[[gnu::flatten]]
void cistern_npy_convert(const struct cistern_npy *npy, float *out, const char *bytes, size_t rows)
{
    size_t n = rows * npy->dim;

    if (npy->width == 1)
        convert(*npy, 1, out, bytes, n);
    else if (npy->width == 2)
        convert(*npy, 2, out, bytes, n);
    else if (npy->width == 4)
        convert(*npy, 4, out, bytes, n);
    else
        convert(*npy, 8, out, bytes, n);
}

void cistern_npy_items(const struct cistern_npy *npy, cistern_item *items, float *values,
                       const char *bytes, size_t rows)
{
    cistern_npy_convert(npy, values, bytes, rows);
    for (size_t i = 0; i < rows; i++)
        items[i] = (cistern_item){ .type = CISTERN_DENSE,
                                   .n_values = npy->dim,
                                   .values = values + i * npy->dim };
}
