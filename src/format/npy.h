/* NumPy's .npy format: a header, then the rows of a 2-D array of floats, integers or booleans. */
#ifndef CISTERN_FORMAT_NPY_H
#define CISTERN_FORMAT_NPY_H

#include <cistern.h>

enum {
    CISTERN_NPY_PREFIX = 12,         /* Bytes that tell the size of the header. */
    CISTERN_NPY_MAX_HEADER = 1 << 16 /* With the prefix. */
};

struct cistern_npy {
    uint64_t rows;
    size_t dim; /* From 1 to CISTERN_MAX_DIM. */
    size_t row_bytes;
    char kind; /* 'f', 'i', 'u' or 'b'. */
    unsigned width;
    bool big_endian;
};

/* From the first CISTERN_NPY_PREFIX bytes: where the rows begin, which is later than that. */
cistern_status cistern_npy_header_size(size_t *out, const char *prefix, cistern_error *err);

/* `header` is everything before the rows. Fortran order is refused: it cannot be read row by row.
 */
cistern_status cistern_npy_parse(struct cistern_npy *out, cistern_text header, cistern_error *err);

/* Makes dense items of whole rows, whose values are put in `values`. */
void cistern_npy_items(const struct cistern_npy *npy, cistern_item *items, float *values,
                       const char *bytes, size_t rows);

/* Converts whole rows, at any alignment. A value too large for float32 becomes infinite. */
void cistern_npy_convert(const struct cistern_npy *npy, float *out, const char *bytes, size_t rows);

#endif
