/* Order statistics in linear time. */
#ifndef CISTERN_BASE_SELECT_H
#define CISTERN_BASE_SELECT_H

#include <stddef.h>

/* The value that sorting would put at `rank`. None is NaN, and there are fewer than 2^32. `spare`
 * has room for `n`. */
float cistern_select(const float *values, float *spare, size_t n, size_t rank);

/* The same in one pass, given the value at `rank` or at the rank before. */
float cistern_select_from(const float *values, size_t n, float lower, size_t rank);

#endif
