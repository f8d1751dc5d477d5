/* This is k-means with clusters of exactly 16. Lloyd's rounds would stall, as every vector is a
 * sixteenth of its own mean. So blocks are grown greedily, and then vectors change places in pairs.
 * Both steps need only the products of the residuals with each other. */
#include "table/cells_group.h"

#include "hash/matrix.h"

enum {
    PASSES = 2,
    CELLS_A_GRAIN = 32
};

struct job {
    struct cistern_cells *cells;
    const struct cistern_rows *rows;
    const struct cistern_workshop *shop;
};

/* One run of `n` entries, numbered as they came. Rows of products are `stride` apart. */
struct grouping {
    const struct job *job;
    size_t n, stride;
    int8_t *codes;
    struct cistern_matrix matrix; /* The codes again, as columns. */
    float *products;              /* By entry and entry. */
    float *pulls; /* By block and entry: the sum of its products with the members. */

    float steps[CISTERN_GROUPED_RUN], squares[CISTERN_GROUPED_RUN];
    uint32_t order[CISTERN_GROUPED_RUN]; /* The entry at each place. */
};

static void take_residuals(struct grouping *grouping, const struct cistern_coded *coded,
                           const float *column)
{
    const struct cistern_model *model = grouping->job->cells->model;
    const struct cistern_points *points = &grouping->job->rows->points;
    size_t depth = grouping->matrix.depth;
    alignas(64) float x[CISTERN_MAX_DIM];

    for (uint32_t i = 0; i < grouping->n; i++) {
        struct cistern_point point = cistern_point_at(points, coded[i].row);
        size_t soon = coded[CISTERN_MIN(i + 4, grouping->n - 1)].row;

        cistern_prefetch(cistern_point_at(points, soon).values, point.n * sizeof(float));
        cistern_dense_centre(x, model, &point);
#pragma omp simd
        for (size_t j = 0; j < depth; j++)
            x[j] -= column[j];
        grouping->steps[i] = cistern_matrix_round(grouping->codes + i * depth, model, x);
        cistern_matrix_put(&grouping->matrix, i, grouping->codes + i * depth);
    }
}

static void multiply(struct grouping *grouping)
{
    size_t n = grouping->n;

    cistern_matrix_overlap(grouping->products, &grouping->matrix, grouping->steps, n,
                           grouping->job->cells->model->isa, grouping->codes, grouping->steps, n);
    for (size_t i = 0; i < n; i++)
        grouping->squares[i] = grouping->products[i * grouping->stride + i];
}

static float *pulls_of(const struct grouping *grouping, size_t place)
{
    return grouping->pulls + place / CISTERN_LANES * grouping->stride;
}

static const float *products_of(const struct grouping *grouping, size_t place)
{
    return grouping->products + grouping->order[place] * grouping->stride;
}

static void exchange(struct grouping *grouping, size_t place, size_t other)
{
    uint32_t entry = grouping->order[place];

    grouping->order[place] = grouping->order[other];
    grouping->order[other] = entry;
}

/* Each block starts from the outermost entry that is left, and takes the nearest to its mean. */
static void grow_blocks(struct grouping *grouping)
{
    size_t n = grouping->n;

    for (uint32_t i = 0; i < n; i++)
        grouping->order[i] = i;
    memset(grouping->pulls, 0,
           cistern_groups_of(n, CISTERN_LANES) * grouping->stride * sizeof(float));
    for (size_t place = 0; place < n; place++) {
        float *pulls = pulls_of(grouping, place), most = -INFINITY;
        float weight = place % CISTERN_LANES ? (float)(place % CISTERN_LANES) / 2 : -1;
        size_t best = place;

        for (size_t other = place; other < n; other++) {
            uint32_t entry = grouping->order[other];
            float nearness = pulls[entry] - weight * grouping->squares[entry];

            if (nearness > most) {
                most = nearness;
                best = other;
            }
        }
        exchange(grouping, place, best);

        const float *products = products_of(grouping, place);
#pragma omp simd
        for (size_t i = 0; i < grouping->stride; i++)
            pulls[i] += products[i];
    }
}

/* How much more the entry at `place` is drawn to the block of `other` than to the rest of its own.
 */
static float longing(const struct grouping *grouping, size_t place, size_t other)
{
    uint32_t entry = grouping->order[place];

    return pulls_of(grouping, other)[entry] - pulls_of(grouping, place)[entry] +
           grouping->squares[entry];
}

/* The place whose exchange with this one tightens their two blocks most; or this one. */
static size_t best_partner(const struct grouping *grouping, size_t place)
{
    size_t best = place;
    float most = 0;

    for (size_t first = 0; first < grouping->n; first += CISTERN_LANES) {
        float own = longing(grouping, place, first);

        if (own <= 0 || first / CISTERN_LANES == place / CISTERN_LANES)
            continue;
        for (size_t other = first; other < CISTERN_MIN(first + CISTERN_LANES, grouping->n);
             other++) {
            float gain = own + longing(grouping, other, place) -
                         2 * products_of(grouping, place)[grouping->order[other]];

            if (gain > most) {
                most = gain;
                best = other;
            }
        }
    }
    return best;
}

static void tighten_blocks(struct grouping *grouping)
{
    for (size_t place = 0; place < grouping->n; place++) {
        size_t other = best_partner(grouping, place);

        if (other == place)
            continue;
        const float *leaving = products_of(grouping, place), *coming = products_of(grouping, other);
        float *here = pulls_of(grouping, place), *there = pulls_of(grouping, other);

#pragma omp simd
        for (size_t i = 0; i < grouping->stride; i++) {
            here[i] += coming[i] - leaving[i];
            there[i] -= coming[i] - leaving[i];
        }
        exchange(grouping, place, other);
    }
}

static void group_run(struct grouping *grouping, struct cistern_coded *coded, size_t n,
                      const float *column)
{
    grouping->n = n;
    grouping->stride = cistern_round_up(n, CISTERN_LANES);
    take_residuals(grouping, coded, column);
    multiply(grouping);
    grow_blocks(grouping);
    for (int pass = 0; pass < PASSES; pass++)
        tighten_blocks(grouping);
    for (size_t place = 0; place < n; place++)
        grouping->order[place] = coded[grouping->order[place]].row;
    for (size_t place = 0; place < n; place++)
        coded[place].row = grouping->order[place];
}

static cistern_status group_cells(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct grouping grouping = { context };
    const struct cistern_cells *cells = grouping.job->cells;
    const struct cistern_workshop *shop = grouping.job->shop;
    size_t most = 0;
    float column[CISTERN_MAX_DIM];

    for (size_t cell = begin; cell < end; cell++)
        most = CISTERN_MAX(most, cells->starts[cell + 1] - cells->starts[cell]);
    most = cistern_round_up(CISTERN_MIN(most, CISTERN_GROUPED_RUN), CISTERN_PANEL);
    grouping.matrix = cistern_matrix_of((uint32_t)most, cells->model->shape.dim);

    size_t n_floats = (most + most / CISTERN_LANES) * most, n_codes = most * cells->code_bytes;

    if (!CISTERN_NEW_ARRAY(shop, grouping.products, n_floats + 2 * n_codes / sizeof(float), err))
        return CISTERN_ENOMEM;
    grouping.pulls = grouping.products + most * most;
    grouping.codes = (int8_t *)(grouping.products + n_floats);
    grouping.matrix.weights = (uint8_t *)grouping.codes + n_codes;
    for (size_t cell = begin; cell < end; cell++) {
        size_t last = cells->starts[cell + 1];

        cistern_pooler_column(column, cells->model, (uint32_t)cell);
        for (size_t at = cells->starts[cell]; at + CISTERN_LANES < last; at += CISTERN_GROUPED_RUN)
            group_run(&grouping, cells->coded + at, CISTERN_MIN(last - at, CISTERN_GROUPED_RUN),
                      column);
    }
    cistern_array_free(grouping.products);
    cistern_rows_evict(grouping.job->rows);
    return CISTERN_OK;
}

cistern_status cistern_cells_group(struct cistern_cells *cells, const struct cistern_rows *rows,
                                   const struct cistern_workshop *shop, cistern_error *err)
{
    return cistern_parallel(shop->team, cells->n_cells, CELLS_A_GRAIN, group_cells,
                            &(struct job){ cells, rows, shop }, err);
}
