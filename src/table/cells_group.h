/* Putting a cell's entries in an order that makes each block a tight cluster. */
#ifndef CISTERN_TABLE_CELLS_GROUP_H
#define CISTERN_TABLE_CELLS_GROUP_H

#include "table/cells.h"

/* Entries change places only within runs of this many, counted from the start of their cell. */
enum {
    CISTERN_GROUPED_RUN = 1024
};

/* The cells must be a pooler's, and need only their `starts` and each entry's row. */
cistern_status cistern_cells_group(struct cistern_cells *cells, const struct cistern_rows *rows,
                                   const struct cistern_workshop *shop, cistern_error *err);

#endif
