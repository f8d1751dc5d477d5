/* The spatial pooler: the arithmetic that the host and a device share. */
#ifndef CISTERN_CL_POOLER_H
#define CISTERN_CL_POOLER_H

#include "portable.h"

/* Some devices flush denormal floats. Steps and scales below this count as zero, so none arise. */
#define CISTERN_LEAST_SCALE 0x1p-48F

static inline float cistern_overlap(int32_t dot, float scale, float step)
{
    return (float)dot * scale * step;
}

/* Half the squared distance to a column, less a term that is the same for every column. The
 * column's `bias` is half its squared length. */
static inline float cistern_column_cost(int32_t dot, float scale, float bias, float step)
{
    return bias - cistern_overlap(dot, scale, step < CISTERN_LEAST_SCALE ? 0 : step);
}

#endif
