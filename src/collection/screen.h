/* Finds, all at once, the rows of a segment whose threshold search would find nothing. In a search
 * for near-duplicates those are most, and they then need not be asked. */
#ifndef CISTERN_COLLECTION_SCREEN_H
#define CISTERN_COLLECTION_SCREEN_H

#include "collection/ask.h"
#include "table/tables_join.h"

/* *out is for cistern_array_free(). It is NULL where screening cannot be done or would not pay. */
cistern_status cistern_screen(struct cistern_depth **out, const struct cistern_segment *asking,
                              const struct cistern_scope *searched,
                              const struct cistern_request *request, cistern_error *err);

/* The parts that need not be searched for this row, as in struct cistern_question. */
static inline unsigned cistern_barren_parts(const struct cistern_depth *screen, size_t row)
{
    return screen ? ~atomic_load_explicit(&screen[row].met, memory_order_relaxed) : 0;
}

static inline bool cistern_screened_out(const struct cistern_depth *screen, size_t row)
{
    return !~cistern_barren_parts(screen, row);
}

#endif
