#include "table/cells.h"

#include <stdlib.h>

#include "base/util.h"
#include "hash/dense.h"
#include "mix.h"
#include "table/cells_group.h"
#include "table/tables.h"

enum {
    SUMMARIES_A_GRAIN = 8 /* Blocks of them. */
};

/* A block counts as farther than its mean by this share of its variance. */
static constexpr float VARIANCE_SHARE = 0.2F;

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

static void rotate(const struct building *building, float *x)
{
    const struct cistern_cells *cells = building->cells;

    memset(x + cells->code_bytes, 0, (cells->sketch_bits - cells->code_bytes) * sizeof *x);
    building->shop->kernels->rotate(x, cells->signs, cells->sketch_bits);
}

static bool has_lossless_codes(float *origin, const struct cistern_model *model,
                               const struct cistern_points *points)
{
    float low = INFINITY, high = -INFINITY, fraction = 0;

    if (model->shape.metric != CISTERN_EUCLIDEAN || abs(ilogb(model->gain)) > 30)
        return false;
    for (size_t row = 0; row < points->n; row++) {
        const float *values = points->values + row * points->dim;

#pragma omp simd reduction(min : low) reduction(max : high, fraction)
        for (size_t i = 0; i < points->dim; i++) {
            low = CISTERN_MIN(values[i], low);
            high = CISTERN_MAX(values[i], high);
            fraction = CISTERN_MAX(fabsf(rintf(values[i]) - values[i]), fraction);
        }
        if (fraction > 0 || high - low > UINT8_MAX || fabsf(low) > 0x1p20F)
            return false;
    }
    *origin = ceilf((low + high) / 2);
    return true;
}

static void encode_bytes(const struct cistern_cells *cells, size_t entry, const float *values,
                         const float *centred)
{
    int8_t *code = cells->codes + entry * cells->code_bytes;
    float step = (float)cells->model->gain;
    int32_t square = 0;

    if (cells->lossless) {
        size_t dim = cells->model->shape.dim;
        float origin = cells->origin;

#pragma omp simd
        for (size_t i = 0; i < dim; i++)
            code[i] = (int8_t)(int32_t)(values[i] - origin);
    } else {
        step = cistern_dense_quantise(code, cells->model, centred);
    }
#pragma omp simd reduction(+ : square)
    for (size_t i = 0; i < cells->code_bytes; i++)
        square += code[i] * code[i];
    cells->coded[entry].step = step;
    cells->coded[entry].square =
        cells->model->shape.metric == CISTERN_DOT ? 0 : (float)square * step * step;
}

/* Vectors in rotated space, while one cell's blocks are written. */
struct sketching {
    const struct building *building;
    float *column, *x, *mean;
};

/* With r the residual, s its signs and f = |r|^2 / <r, s>, the product <y, r> is about f <y, s>.
 * Put y = query - column, and all that does not depend on the query folds into the base, where
 * `handicap` joins it. Returns |r|^2. */
static float sketch(const struct sketching *sketching, size_t slot, const float *x, float handicap)
{
    const struct cistern_cells *cells = sketching->building->cells;
    uint8_t *block = cistern_cells_block(cells, slot / CISTERN_LANES);
    float sums[3];

    sketching->building->shop->kernels->sketch(block + slot % CISTERN_LANES, sums, x,
                                               sketching->column, cells->sketch_bits);

    float factor =
        cistern_sketch_factor(cistern_sketch_terms(0, sums[1] > 0 ? sums[0] / sums[1] : 0));
    float base = cells->model->shape.metric == CISTERN_DOT ? 0 : sums[0] + 2 * factor * sums[2];

    cistern_block_terms(block, cells->sketch_bits / 8)[slot % CISTERN_LANES] =
        cistern_sketch_terms(base + handicap, factor);
    return sums[0];
}

/* Leaves its rotated vector in `x`, and gives the squared residual; or NAN for an outlier. */
static float encode_entry(const struct sketching *sketching, size_t entry, size_t slot)
{
    const struct cistern_cells *cells = sketching->building->cells;
    const struct cistern_points *points = &sketching->building->rows->points;
    struct cistern_point point = cistern_point_at(points, cells->coded[entry].row);
    size_t soon = cells->coded[CISTERN_MIN(entry + 2, cells->n_entries - 1)].row;

    cistern_prefetch(cistern_point_at(points, soon).values, point.n * sizeof(float));
    if (!cistern_dense_centre(sketching->x, cells->model, &point))
        return cells->coded[entry].step = NAN;
    encode_bytes(cells, entry, point.values, sketching->x);
    rotate(sketching->building, sketching->x);
    return sketch(sketching, slot, sketching->x, 0);
}

/* Far members weigh little in the mean, or one wild row would hide the others of its block. */
static void encode_block(const struct sketching *sketching, size_t cell, size_t nth)
{
    const struct cistern_cells *cells = sketching->building->cells;
    size_t first = cells->starts[cell] + nth * CISTERN_LANES, n_bits = cells->sketch_bits;
    size_t n = CISTERN_MIN(cells->starts[cell + 1] - first, CISTERN_LANES);
    float *mean = memset(sketching->mean, 0, n_bits * sizeof(float)), *x = sketching->x;
    float weights = 0, mean_square = 0, largest = 0;

    for (size_t lane = 0; lane < n; lane++) {
        float square = encode_entry(sketching, first + lane,
                                    (cells->block_starts[cell] + nth) * CISTERN_LANES + lane);

        if (isnan(square))
            continue;
        float weight = 1 / (square + 1e-20F), share = weight / (weights += weight);

#pragma omp simd
        for (size_t i = 0; i < n_bits; i++)
            mean[i] += (x[i] - mean[i]) * share;
        mean_square += (square - mean_square) * share;
        largest = CISTERN_MAX(largest, square);
    }
    if (weights == 0)
        return;
    float variance = mean_square - (float)sketching->building->shop->kernels->squared_distance(
                                       mean, sketching->column, n_bits);

    sketch(sketching, (size_t)cells->summary_starts[cell] * CISTERN_LANES + nth, mean,
           cells->model->shape.metric == CISTERN_DOT ? cistern_extent_weight(cells) * sqrtf(largest)
                                                     : VARIANCE_SHARE * variance);
}

/* Takes blocks of summaries, each with the blocks that it stands for. */
static cistern_status encode(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct building *building = context;
    const struct cistern_cells *cells = building->cells;
    struct sketching sketching = { building };
    size_t cell = 0;

    if (!CISTERN_NEW_ARRAY(building->shop, sketching.x, 3 * cells->sketch_bits, err))
        return CISTERN_ENOMEM;
    sketching.column = sketching.x + cells->sketch_bits;
    sketching.mean = sketching.column + cells->sketch_bits;
    for (size_t at = cells->summary_starts[0] + begin; at < cells->summary_starts[0] + end; at++) {
        while (cells->summary_starts[cell + 1] <= at)
            cell++;
        size_t first = (at - cells->summary_starts[cell]) * CISTERN_LANES;
        size_t n_blocks = cells->block_starts[cell + 1] - cells->block_starts[cell];

        if (building->homes) {
            cistern_pooler_column(sketching.column, cells->model, (uint32_t)cell);
            rotate(building, sketching.column);
        }
        for (size_t nth = first; nth < CISTERN_MIN(first + CISTERN_LANES, n_blocks); nth++)
            encode_block(&sketching, cell, nth);
    }
    cistern_array_free(sketching.x);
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

/* Gives each cell a block for every 16 of what it has in `of`. */
static void lay_out(uint32_t *starts, const uint32_t *of, size_t n_cells, uint32_t first)
{
    starts[0] = first;
    for (size_t cell = 0; cell < n_cells; cell++)
        starts[cell + 1] =
            starts[cell] + (uint32_t)cistern_groups_of(of[cell + 1] - of[cell], CISTERN_LANES);
}

static cistern_status make_blocks(struct cistern_cells *cells, const struct cistern_workshop *shop,
                                  cistern_error *err)
{
    size_t n_cells = cells->n_cells, n_bytes = cells->sketch_bits / 8;

    lay_out(cells->block_starts, cells->starts, n_cells, 0);
    lay_out(cells->summary_starts, cells->block_starts, n_cells, cells->block_starts[n_cells]);
    if (!CISTERN_HOLD_ARRAY(shop, cells, blocks,
                            cells->summary_starts[n_cells] * cistern_block_bytes(n_bytes), err))
        return CISTERN_ENOMEM;
    /* No comparison passes a lane that is left like this. */
    for (size_t block = 0; block < cells->summary_starts[n_cells]; block++)
        for (size_t lane = 0; lane < CISTERN_LANES; lane++)
            cistern_block_terms(cistern_cells_block(cells, block), n_bytes)[lane] =
                cistern_sketch_terms(NAN, 0);
    return CISTERN_OK;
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
    for (size_t block = cells->block_starts[cell]; block < cells->block_starts[cell + 1]; block++) {
        const uint32_t *terms =
            cistern_block_terms(cistern_cells_block(cells, block), cells->sketch_bits / 8);

        for (size_t lane = 0; lane < CISTERN_LANES; lane++)
            factor = CISTERN_MAX(factor, cistern_sketch_factor(terms[lane]));
    }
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
    size_t n = cells->n_entries, n_cells = cells->n_cells,
           n_signs = CISTERN_ROTATIONS * cells->sketch_bits;

    if (!CISTERN_HOLD_ARRAY(shop, cells, signs, n_signs, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, numbers, n_cells, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, starts, 3 * (n_cells + 1), err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, extents, n_cells + CISTERN_LANES, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, coded, n, err) ||
        !CISTERN_HOLD_ARRAY(shop, cells, codes, n * cells->code_bytes, err))
        return CISTERN_ENOMEM;
    cells->block_starts = cells->starts + n_cells + 1;
    cells->summary_starts = cells->block_starts + n_cells + 1;
    cells->lossless = has_lossless_codes(&cells->origin, cells->model, &building->rows->points);
    for (size_t i = 0; i < n_signs; i++)
        cells->signs[i] = cistern_random(~cells->model->seed, i) & 1 ? 1 : -1;
    file_heads(building, copies);
    if (building->homes)
        CISTERN_TRY(cistern_cells_group(cells, building->rows, shop, err));
    CISTERN_TRY(make_blocks(cells, shop, err));
    CISTERN_TRY(cistern_parallel(shop->team,
                                 cells->summary_starts[n_cells] - cells->summary_starts[0],
                                 SUMMARIES_A_GRAIN, encode, building, err));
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
