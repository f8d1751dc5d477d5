/* The layout of an integer matrix, on the host and on a device.
 *
 * Columns come in panels. Within a panel, each column's next four weights lie side by side, which
 * is how 8-bit dot-product instructions read them. A weight in [-63, 63] is stored with 64 added:
 * it is then the same byte signed or unsigned, and two products of it with a code fit 16 bits. */
#ifndef CISTERN_CL_PANEL_H
#define CISTERN_CL_PANEL_H

#include "portable.h"

enum {
    CISTERN_PANEL = 64, /* Columns. */
    CISTERN_MOST_WEIGHT = 63,
    CISTERN_WEIGHT_OFFSET = 64
};

/* Where weight `i` of a column is stored. Columns have `depth` weights, a multiple of 16. */
static inline uint64_t cistern_weight_place(uint32_t column, uint32_t i, uint32_t depth)
{
    uint64_t panel = column / CISTERN_PANEL;

    return (panel * depth + (i - i % 4)) * CISTERN_PANEL + column % CISTERN_PANEL * 4 + i % 4;
}

#endif
