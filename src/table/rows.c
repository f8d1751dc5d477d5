#include "table/rows.h"

#include <endian.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/util.h"
#include "mix.h"

enum {
    ROWS_A_GRAIN = 2048
};

struct filling {
    struct cistern_rows *rows;
    cistern_row_reader *read;
    const void *context;
    uint64_t *id_hashes;
};

uint64_t cistern_id_hash(cistern_text id)
{
    return XXH3_64bits(id.data, id.size);
}

uint64_t cistern_id_start(const struct cistern_rows *rows, size_t row, size_t from)
{
    cistern_text id = cistern_row_id(rows, row);
    size_t size = id.size - from;
    uint64_t bytes;

    memcpy(&bytes, id.data + from, sizeof bytes); /* Within the array's slack. */
    return be64toh(bytes) & ~(size < sizeof bytes ? UINT64_MAX >> 8 * size : 0);
}

/* The slot that holds the id, or the empty one where it belongs. */
static uint32_t *id_slot(const struct cistern_rows *rows, cistern_text id, uint64_t id_hash)
{
    for (uint32_t at = cistern_below(id_hash, rows->n_id_slots);;
         at = at + 1 < rows->n_id_slots ? at + 1 : 0) {
        uint32_t slot = rows->id_slots[at];
        bool likely = ((slot ^ (uint32_t)id_hash) & ~rows->id_row_mask) == 0;

        if (!slot || (likely &&
                      cistern_text_equal(cistern_row_id(rows, (slot & rows->id_row_mask) - 1), id)))
            return &rows->id_slots[at];
    }
}

uint32_t cistern_rows_find(const struct cistern_rows *rows, cistern_text id, uint64_t id_hash)
{
    return (*id_slot(rows, id, id_hash) & rows->id_row_mask) - 1;
}

static void index_ids(struct cistern_rows *rows, const uint64_t *hashes)
{
    enum {
        AHEAD = 8
    };

    rows->least_id = UINT64_MAX;
    for (size_t row = 0; row < rows->n; row++) {
        uint64_t start = cistern_id_start(rows, row, 0);

        rows->least_id = CISTERN_MIN(rows->least_id, start);
        rows->most_id = CISTERN_MAX(rows->most_id, start);
        if (row + AHEAD < rows->n)
            cistern_rows_prefetch_id(rows, hashes[row + AHEAD]);
        uint32_t *slot = id_slot(rows, cistern_row_id(rows, row), hashes[row]);

        rows->repeats_ids |= *slot != 0;
        *slot = ((uint32_t)hashes[row] & ~rows->id_row_mask) | (uint32_t)(row + 1);
    }
}

struct cistern_row cistern_read_listed_row(const void *context, size_t i)
{
    return ((const struct cistern_row *)context)[i];
}

static char *put_text(char *at, cistern_text text)
{
    return text.size ? mempcpy(at, text.data, text.size) : at;
}

static cistern_status fill(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct filling *filling = context;
    struct cistern_rows *rows = filling->rows;

    for (size_t i = begin; i < end; i++) {
        struct cistern_row row = filling->read(filling->context, i);
        struct cistern_point place = cistern_point_at(&rows->points, i);

        if (place.values)
            memcpy((float *)place.values, row.point.values, place.n * sizeof *place.values);
        if (place.tokens)
            memcpy((uint64_t *)place.tokens, row.point.tokens, place.n * sizeof *place.tokens);
        if (rows->points.squares)
            ((double *)rows->points.squares)[i] = row.point.square;
        put_text(put_text(put_text(rows->text + rows->places[i].offset, row.source), row.id),
                 row.metadata);
        rows->keys[i] = row.key;
        filling->id_hashes[i] = cistern_id_hash(row.id);
    }
    cistern_rows_evict(rows);
    return CISTERN_OK;
}

static void lay_out(const struct filling *filling)
{
    struct cistern_rows *rows = filling->rows;
    uint64_t *offsets = (uint64_t *)rows->points.offsets;

    for (size_t i = 0; i < rows->n; i++) {
        struct cistern_row row = filling->read(filling->context, i);

        rows->places[i] = (struct cistern_row_place){ rows->text_size, (uint32_t)row.source.size,
                                                      row.id.size, row.metadata.size };
        /* A sparse source is read as uint32_t. */
        rows->text_size += cistern_round_up(row.source.size + row.id.size + row.metadata.size, 4);
        if (offsets)
            offsets[i + 1] = rows->n_tokens += row.point.n;
    }
}

static cistern_status build(struct filling *filling, const struct cistern_shape *shape,
                            const struct cistern_workshop *shop, cistern_error *err)
{
    struct cistern_rows *rows = filling->rows;
    struct cistern_points *points = &rows->points;
    bool dense = shape->type == CISTERN_DENSE;

    if (!CISTERN_HOLD_ARRAY(shop, rows, places, rows->n, err) ||
        !CISTERN_HOLD_ARRAY(shop, rows, keys, rows->n, err) ||
        !CISTERN_HOLD_ARRAY(shop, rows, id_slots, rows->n_id_slots, err) ||
        !CISTERN_NEW_ARRAY(shop, filling->id_hashes, rows->n, err) ||
        (!dense && !CISTERN_HOLD_ARRAY(shop, rows, points.offsets, rows->n + 1, err)) ||
        (shape->metric == CISTERN_COSINE &&
         !CISTERN_HOLD_ARRAY(shop, rows, points.squares, rows->n, err)))
        return CISTERN_ENOMEM;
    lay_out(filling);

    size_t n_values = dense ? rows->n * shape->dim : rows->n_tokens;
    cistern_status status = CISTERN_OK;

    rows->text = cistern_hold_content(shop, &rows->holdings, &status, rows->text_size, err);
    if (dense || shape->type == CISTERN_SPARSE)
        points->values =
            cistern_hold_content(shop, &rows->holdings, &status, n_values * sizeof(float), err);
    if (!dense)
        points->tokens =
            cistern_hold_content(shop, &rows->holdings, &status, n_values * sizeof(uint64_t), err);
    CISTERN_TRY(status);
    CISTERN_TRY(cistern_parallel(shop->team, rows->n, ROWS_A_GRAIN, fill, filling, err));
    index_ids(rows, filling->id_hashes);
    return CISTERN_OK;
}

cistern_status cistern_rows_new(struct cistern_rows **out, const struct cistern_shape *shape,
                                size_t n, cistern_row_reader *read, const void *context,
                                const struct cistern_workshop *shop, cistern_error *err)
{
    struct cistern_rows *rows = malloc(sizeof *rows);

    if (!rows)
        return cistern_no_memory(err);
    *rows = (struct cistern_rows){
        .refs = 1,
        .type = shape->type,
        .n = n,
        .points = { .n = n, .dim = shape->dim },
        .n_id_slots = (uint32_t)(2 * n),
        .id_row_mask = (1U << cistern_log2_ceil(n + 1)) - 1,
    };
    struct filling filling = { .rows = rows, .read = read, .context = context };
    cistern_status status = build(&filling, shape, shop, err);

    cistern_array_free(filling.id_hashes);
    if (status == CISTERN_OK)
        *out = rows;
    else
        cistern_rows_free(rows);
    return status;
}

void cistern_rows_free(struct cistern_rows *rows)
{
    if (!rows || !cistern_unref(&rows->refs))
        return;
    cistern_holdings_free(&rows->holdings);
    free(rows);
}

void cistern_rows_evict(const struct cistern_rows *rows)
{
    cistern_array_evict(rows->points.values);
    cistern_array_evict(rows->points.tokens);
    cistern_array_evict(rows->text);
}

struct cistern_row cistern_row_at(const struct cistern_rows *rows, size_t row)
{
    const struct cistern_row_place *place = &rows->places[row];
    cistern_text id = cistern_row_id(rows, row);

    return (struct cistern_row){
        .key = rows->keys[row],
        .point = cistern_point_at(&rows->points, row),
        .source = { rows->text + place->offset, place->source_size },
        .id = id,
        .metadata = { place->metadata_size ? id.data + id.size : nullptr, place->metadata_size },
    };
}

cistern_item cistern_row_item(const struct cistern_rows *rows, size_t at)
{
    struct cistern_row row = cistern_row_at(rows, at);
    cistern_item item = { .id = row.id, .type = rows->type, .metadata = row.metadata };

    if (row.point.values) {
        item.n_values = row.point.n;
        item.values = row.point.values;
        item.indices = rows->type == CISTERN_SPARSE ? (const void *)row.source.data : nullptr;
    } else {
        item.content = row.source;
    }
    return item;
}
