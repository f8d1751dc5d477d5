/* A collection at one moment: its segments, oldest first, and which of their rows are deleted.
 *
 * A published view never changes, so a reader needs no lock beyond taking a count on it. A writer
 * changes a copy, the draft, which shares whatever it leaves alone. */
#ifndef CISTERN_COLLECTION_VIEW_H
#define CISTERN_COLLECTION_VIEW_H

#include "collection/segment.h"

struct cistern_marks {
    atomic_size_t refs;
    uint64_t bits[];
};

struct cistern_part {
    struct cistern_segment *segment;
    struct cistern_marks *dead; /* NULL while no row is. */
    size_t n_live;
};

struct cistern_view {
    atomic_size_t refs;
    size_t n_parts;
    struct cistern_part parts[];
};

/* A row of a view. These are in the order written. */
struct cistern_place {
    uint32_t part, row;
};

static inline const uint64_t *cistern_dead_rows(const struct cistern_part *part)
{
    return part->dead ? part->dead->bits : nullptr;
}

/* Whether the row is live. It may be CISTERN_NO_ROW. */
static inline bool cistern_part_has(const struct cistern_part *part, uint32_t row)
{
    return row != CISTERN_NO_ROW && !(part->dead && cistern_bit(part->dead->bits, row));
}

static inline struct cistern_row cistern_view_row(const struct cistern_view *view,
                                                  struct cistern_place place)
{
    return cistern_row_at(view->parts[place.part].segment->rows, place.row);
}

/* A draft in which `segment`, if not NULL, takes the place of parts [begin, end). `view` may be
 * NULL for an empty one. NULL if out of memory. */
struct cistern_view *cistern_view_splice(const struct cistern_view *view, size_t begin, size_t end,
                                         struct cistern_segment *segment);
struct cistern_view *cistern_view_share(struct cistern_view *view);
void cistern_view_free(struct cistern_view *view);

/* Deletes a live row of a draft. */
cistern_status cistern_view_kill(struct cistern_view *draft, struct cistern_place place,
                                 cistern_error *err);

/* Looks among live rows. */
bool cistern_view_find(const struct cistern_view *view, struct cistern_place *out, cistern_text id);

/* The live rows of parts [begin, end), for the caller to free with cistern_array_free(). */
struct cistern_place *cistern_view_list(const struct cistern_view *view, size_t *n, size_t begin,
                                        size_t end, struct cistern_budget *budget,
                                        cistern_error *err);

/* See cistern_rows_evict(). */
void cistern_view_evict(const struct cistern_view *view);

size_t cistern_view_count(const struct cistern_view *view);

/* The memory that will be left once deleted rows are merged away. */
size_t cistern_view_live_bytes(const struct cistern_view *view);

/* The segment with the most live rows, or NULL. */
const struct cistern_segment *cistern_view_main(const struct cistern_view *view);

/* The model whose keys file that segment's rows, or NULL. */
struct cistern_model *cistern_view_model(const struct cistern_view *view);

#endif
