/* A run of items in flat columns, in the order written. Immutable once shared, and counted. */
#ifndef CISTERN_TABLE_ROWS_H
#define CISTERN_TABLE_ROWS_H

#include "item/point.h"
#include "mix.h"
#include "table/workshop.h"

#define CISTERN_NO_ROW UINT32_MAX

struct cistern_row {
    uint64_t key; /* Names it in the store. */
    struct cistern_point point;
    cistern_text id, metadata, source; /* See struct cistern_digest for `source`. */
};

/* Where a row's source, id and metadata lie, in that order. */
struct cistern_row_place {
    uint64_t offset;
    uint32_t source_size;
    uint32_t id_size : 10, metadata_size : 22;
};

struct cistern_rows {
    atomic_size_t refs;
    cistern_type type;
    size_t n, n_tokens;
    struct cistern_points points;
    uint64_t *keys;
    struct cistern_row_place *places;
    char *text;
    size_t text_size;

    uint32_t *id_slots; /* Open addressing. Low bits: the row + 1. High bits: of the id's hash. */
    uint32_t n_id_slots, id_row_mask;
    bool repeats_ids;           /* Then cistern_rows_find() gives the last. */
    uint64_t least_id, most_id; /* As cistern_id_start() gives them. */

    struct cistern_holdings holdings;
};

typedef struct cistern_row cistern_row_reader(const void *context, size_t i);

/* The reader for a plain array of rows. */
cistern_row_reader cistern_read_listed_row;

/* Copies `n` rows, at least one and under 2^31. */
cistern_status cistern_rows_new(struct cistern_rows **out, const struct cistern_shape *shape,
                                size_t n, cistern_row_reader *read, const void *context,
                                const struct cistern_workshop *shop, cistern_error *err);
void cistern_rows_free(struct cistern_rows *rows);

/* Lets go of the pages of spilled rows. Readers may go on meanwhile. */
void cistern_rows_evict(const struct cistern_rows *rows);

static inline cistern_text cistern_row_id(const struct cistern_rows *rows, size_t row)
{
    const struct cistern_row_place *place = &rows->places[row];

    return (cistern_text){ rows->text + place->offset + place->source_size, place->id_size };
}

struct cistern_row cistern_row_at(const struct cistern_rows *rows, size_t row);
cistern_item cistern_row_item(const struct cistern_rows *rows, size_t row);

uint64_t cistern_id_hash(cistern_text id);

/* The eight bytes of a row's id that begin at `from`, as a number that sorts as they do. */
uint64_t cistern_id_start(const struct cistern_rows *rows, size_t row, size_t from);

/* False where ids ascend from one run to the other, as they often do. */
static inline bool cistern_may_share_ids(const struct cistern_rows *a, const struct cistern_rows *b)
{
    return a->least_id <= b->most_id && b->least_id <= a->most_id;
}

static inline void cistern_rows_prefetch_id(const struct cistern_rows *rows, uint64_t id_hash)
{
    __builtin_prefetch(rows->id_slots + cistern_below(id_hash, rows->n_id_slots));
}

/* CISTERN_NO_ROW if absent. */
uint32_t cistern_rows_find(const struct cistern_rows *rows, cistern_text id, uint64_t id_hash);

#endif
