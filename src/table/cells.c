#include "table/cells.h"

#include <stdlib.h>

#include "base/util.h"
#include "hash/dense.h"
#include "mix.h"
#include "table/tables.h"

enum {
    ENTRIES_A_GRAIN = 64 * CISTERN_LANES
};

struct building {
    struct cistern_cells *cells;
    const uint32_t *homes;
    const struct cistern_rows *rows;
    const struct cistern_workshop *shop;
};

static uint32_t home_of(const struct building *building, size_t row)
{
    return building->homes ? building->homes[row] : 0;
}

static uint8_t *block_of(const struct cistern_cells *cells, size_t entry)
{
    return cells->blocks + entry / CISTERN_LANES * cistern_block_bytes(cells->sketch_bits / 8);
}

/* The entry's base. Its factor is CISTERN_LANES further on. */
static float *base_of(const struct cistern_cells *cells, size_t entry)
{
    return (float *)(block_of(cells, entry) + 2 * cells->sketch_bits) + entry % CISTERN_LANES;
}

static void rotate(const struct building *building, float *x)
{
    const struct cistern_cells *cells = building->cells;

    memset(x + cells->code_bytes, 0, (cells->sketch_bits - cells->code_bytes) * sizeof *x);
    building->shop->kernels->rotate(x, cells->signs, cells->sketch_bits);
}

static void encode_bytes(const struct cistern_cells *cells, size_t entry, const float *x)
{
    int8_t *code = cells->codes + entry * cells->code_bytes;
    float step = cistern_dense_quantise(code, cells->model, x);
    int32_t square = 0;

#pragma omp simd reduction(+ : square)
    for (size_t i = 0; i < cells->code_bytes; i++)
        square += code[i] * code[i];
    cells->coded[entry].step = step;
    cells->coded[entry].square =
        cells->model->shape.metric == CISTERN_DOT ? 0 : (float)square * step * step;
}

/* With r the residual, s its signs and f = |r|^2 / <r, s>, the product <y, r> is about f <y, s>.
 * Put y = query - column, and all that does not depend on the query folds into the base. */
static void encode(const struct building *building, size_t entry, float *x, const float *column)
{
    const struct cistern_cells *cells = building->cells;
    struct cistern_point point = cistern_point_at(&building->rows->points, cells->coded[entry].row);
    float *base = base_of(cells, entry), sums[3];

    if (!cistern_dense_centre(x, cells->model, &point)) {
        cells->coded[entry].step = NAN;
        *base = NAN; /* No comparison passes it. */
        return;
    }
    encode_bytes(cells, entry, x);
    rotate(building, x);
    building->shop->kernels->sketch(block_of(cells, entry) + entry % CISTERN_LANES, sums, x, column,
                                    cells->sketch_bits);

    float factor = sums[1] > 0 ? sums[0] / sums[1] : 0;
    base[0] = cells->model->shape.metric == CISTERN_DOT ? 0 : sums[0] + 2 * factor * sums[2];
    base[CISTERN_LANES] = factor;
}

static cistern_status encode_entries(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct building *building = context;
    const struct cistern_cells *cells = building->cells;
    const struct cistern_points *points = &building->rows->points;
    uint32_t cell = UINT32_MAX;
    float *x;

    if (!CISTERN_NEW_ARRAY(building->shop, x, 2 * cells->sketch_bits, err))
        return CISTERN_ENOMEM;
    float *column = x + cells->sketch_bits;

    for (size_t entry = begin; entry < end; entry++) {
        size_t soon = cells->coded[CISTERN_MIN(entry + 2, end - 1)].row;

        cistern_prefetch(points->values + soon * points->dim, points->dim * sizeof(float));
        if (building->homes && cell != home_of(building, cells->coded[entry].row)) {
            cell = home_of(building, cells->coded[entry].row);
            cistern_pooler_column(column, cells->model, cell);
            rotate(building, column);
        }
        encode(building, entry, x, column);
    }
    cistern_array_free(x);
    cistern_rows_evict(building->rows);
    return CISTERN_OK;
}

static void file_heads(const struct building *building, const struct cistern_copies *copies)
{
    struct cistern_cells *cells = building->cells;
    uint32_t *starts = cells->starts;

    for (size_t row = 0; row < building->rows->n; row++)
        starts[home_of(building, row)] += cistern_is_head(copies, row);
    for (size_t cell = 0; cell < cells->n_cells; cell++) {
        cistern_fill_count(&cells->fill, starts[cell], UINT64_MAX);
        starts[cell] += cell ? starts[cell - 1] : 0;
    }
    starts[cells->n_cells] = (uint32_t)cells->n_entries;
    for (size_t row = building->rows->n; row-- > 0;)
        if (cistern_is_head(copies, row))
            cells->coded[--starts[home_of(building, row)]].row = (uint32_t)row;
}

static float extent_of(const struct building *building, uint32_t cell, float *column)
{
    const struct cistern_cells *cells = building->cells;
    float factor = 0;

    if (cells->model->shape.metric != CISTERN_DOT) {
        if (building->homes)
            cistern_pooler_column(column, cells->model, cell);
        return (float)building->shop->kernels->dot(column, column, cells->code_bytes);
    }
    for (size_t entry = cells->starts[cell]; entry < cells->starts[cell + 1]; entry++)
        factor = CISTERN_MAX(factor, base_of(cells, entry)[CISTERN_LANES]);
    return factor * sqrtf((float)cells->sketch_bits);
}

static cistern_status survey(const struct building *building, cistern_error *err)
{
    struct cistern_cells *cells = building->cells;
    size_t n_outliers = 0;
    float *column;

    for (size_t entry = 0; entry < cells->n_entries; entry++)
        n_outliers += isnan(cells->coded[entry].step) != 0;
    if (!CISTERN_HOLD_ARRAY(building->shop, cells, outliers, n_outliers, err) ||
        !CISTERN_NEW_ARRAY(building->shop, column, cells->code_bytes, err))
        return CISTERN_ENOMEM;
    for (size_t entry = 0; cells->n_outliers < n_outliers; entry++)
        if (isnan(cells->coded[entry].step))
            cells->outliers[cells->n_outliers++] = cells->coded[entry].row;
    for (uint32_t cell = 0; cell < cells->n_cells; cell++) {
        cells->numbers[cell] = cell;
        cells->extents[cell] = extent_of(building, cell, column);
        cells->widest = CISTERN_MAX(cells->widest, cells->extents[cell]);
    }
    for (size_t lane = 0; lane < CISTERN_LANES; lane++)
        cells->extents[cells->n_cells + lane] = NAN;
    cistern_array_free(column);
    return CISTERN_OK;
}

static cistern_status build(struct building *building, const struct cistern_copies *copies,
                            cistern_error *err)
{
    struct cistern_cells *cells = building->cells;
    const struct cistern_workshop *shop = building->shop;
    size_t n = cells->n_entries, n_signs = CISTERN_ROTATIONS * cells->sketch_bits;
    size_t block_bytes = cistern_block_bytes(cells->sketch_bits / 8);

    if (!CISTERN_HOLD_ARRAY(shop, cells, signs, n_signs, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, numbers, cells->n_cells, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, starts, cells->n_cells + 1, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, extents, cells->n_cells + CISTERN_LANES, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, blocks, cistern_groups_of(n, CISTERN_LANES) * block_bytes,
                            err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, coded, n, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, codes, n * cells->code_bytes, err))
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n_signs; i++)
        cells->signs[i] = cistern_random(~cells->model->seed, i) & 1 ? 1 : -1;
    file_heads(building, copies);
    CISTERN_TRY(cistern_parallel(shop->team, n, ENTRIES_A_GRAIN, encode_entries, building, err));
    return survey(building, err);
}

cistern_status cistern_cells_new(struct cistern_cells **out, const struct cistern_model *model,
                                 const uint32_t *homes, const struct cistern_rows *rows,
                                 const struct cistern_copies *copies,
                                 const struct cistern_workshop *shop, cistern_error *err)
{
    struct cistern_cells *cells = malloc(sizeof *cells);

    if (!cells)
        return cistern_no_memory(err);
    *cells = (struct cistern_cells){
        .model = model,
        .n_cells = homes ? model->index.hashes : 1,
        .n_entries = copies->n_heads,
        .code_bytes = cistern_padded_dim(model->shape.dim),
        .sketch_bits = cistern_round_up(model->shape.dim, 32),
    };
    cistern_status status = build(&(struct building){ cells, homes, rows, shop }, copies, err);

    if (status == CISTERN_OK)
        *out = cells;
    else
        cistern_cells_free(cells);
    return status;
}

void cistern_cells_free(struct cistern_cells *cells)
{
    if (cells)
        cistern_holdings_free(&cells->holdings);
    free(cells);
}
