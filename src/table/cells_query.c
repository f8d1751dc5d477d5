#include "table/cells_query.h"

#include "hash/dense.h"
#include "simd/hashing.h"

/* Memory is slow to answer, so about this many bytes of blocks are on their way at any time. */
enum {
    BYTES_AHEAD = 5000
};

/* The standard error of a sketch's product with a vector of length 1, over the sketch's factor:
 * sqrt(1 - 2 / pi). */
static constexpr float SKETCH_ERROR = 0.6028F;

static struct cistern_cells_query *make_room(const struct cistern_cells *cells,
                                             struct cistern_search *search)
{
    size_t bits = cells->sketch_bits, n_keys = cistern_round_up(cells->n_cells, CISTERN_LANES);
    size_t header = cistern_round_up(sizeof(struct cistern_cells_query), 64);
    char *room = cistern_search_scratch(
        search, CISTERN_CELLS_QUERY, header + (2 * bits + 2 * n_keys) * sizeof(float) + 7 * bits);
    struct cistern_cells_query *query = (struct cistern_cells_query *)room;

    if (!query)
        return nullptr;
    query->cells = cells;
    query->kernels = search->scorer.kernels;
    query->centred = (float *)(room + header);
    query->spare = query->centred + bits;
    query->overlaps = query->spare + bits;
    query->keys = query->overlaps + n_keys;
    query->scan.lookup = (uint8_t *)(query->keys + n_keys);
    query->wide = (int16_t *)(query->scan.lookup + 4 * bits);
    query->codes = (int8_t *)(query->wide + bits);
    memset(query->centred + bits - 32, 0, 32 * sizeof(float));
    return query;
}

double cistern_cells_yardstick(const struct cistern_search *search)
{
    const struct cistern_point *query = &search->query;

    return search->scorer.metric == CISTERN_DOT
               ? sqrt(search->scorer.kernels->dot(query->values, query->values, query->n))
               : 1;
}

static bool centre(struct cistern_cells_query *query, const struct cistern_model *model,
                   const struct cistern_search *search)
{
    const struct cistern_point *point = &search->query;

    query->by_dot = model->shape.metric == CISTERN_DOT;
    if (!query->by_dot) {
        bool cosine = model->shape.metric == CISTERN_COSINE;

        query->scale = model->gain * model->gain * (cosine ? 2 : 1);
        query->shift = cosine;
        query->yardstick = 1;
        return cistern_dense_centre(query->centred, model, point);
    }
    double length = query->yardstick = cistern_cells_yardstick(search);

    if (length == 0)
        return false;
    for (size_t i = 0; i < point->n; i++)
        query->centred[i] = (float)(point->values[i] * (1 / length));
    query->scale = 2 * model->gain / length;
    query->shift = search->scorer.kernels->dot(point->values, model->centre, point->n);
    return true;
}

struct cistern_cells_query *cistern_query_new(const struct cistern_cells *cells,
                                              struct cistern_search *search)
{
    struct cistern_cells_query *query = make_room(cells, search);

    if (!query || !centre(query, cells->model, search))
        return nullptr;
    query->square = query->kernels->dot(query->centred, query->centred, cells->code_bytes);
    query->length = (float)sqrt(query->square);
    return query;
}

float cistern_query_cost(const struct cistern_cells_query *query, double merit)
{
    double cost = query->cells->model->shape.metric == CISTERN_EUCLIDEAN
                      ? merit * merit * query->scale
                      : (query->shift - merit) * query->scale;
    /* The exact merit is itself rounded. */
    double slack = 1e-13 * fabs(query->shift) * query->scale + 1e-6 * fabs(cost);

    return (float)(cost + slack);
}

/* For lossless codes: writes the query in their space. True if it too is of small whole numbers. */
static bool shift_to_origin(const struct cistern_cells_query *query,
                            const struct cistern_point *point)
{
    const struct cistern_cells *cells = query->cells;

    memset(query->spare + cells->code_bytes - CISTERN_LANES, 0, CISTERN_LANES * sizeof(float));
    return query->kernels->shift(query->spare, point->values, cells->origin,
                                 (float)cells->model->gain, point->n);
}

void cistern_query_round(struct cistern_cells_query *query, const struct cistern_search *search)
{
    const struct cistern_cells *cells = query->cells;
    const float *x = cells->lossless ? query->spare : query->centred;
    size_t n = cells->code_bytes;

    query->exact = cells->lossless && shift_to_origin(query, &search->query);

    double square = cells->lossless ? query->kernels->dot(x, x, n) : query->square;

    query->wide_square = query->by_dot ? 0 : (float)square;
    query->wide_step = (float)cells->model->gain;
    if (!query->exact) /* Each value must fit 16 bits, and a product with any code 32. */
        query->wide_step =
            CISTERN_MAX(cistern_hashing_for(cells->model->isa)->largest(x, n) / 32000,
                        (float)sqrt(square * (double)n) * (128 / 0x1p30F)) +
            1e-35F;
    query->kernels->round_wide(query->wide, x, 1 / query->wide_step, n);
}

void cistern_query_rank(struct cistern_cells_query *query, const struct cistern_search *search)
{
    const struct cistern_cells *cells = query->cells;
    size_t n_keys = cistern_round_up(cells->n_cells, CISTERN_LANES);

    if (search->known.model == cells->model) {
        query->overlaps = search->known.values;
        query->step = search->known.step;
    } else if (cells->model->family == &cistern_pooler) {
        query->step = cistern_dense_quantise(query->codes, cells->model, query->centred);
        cistern_pooler_overlap(query->overlaps, cells->model, query->codes, &query->step, 1);
    } else {
        query->step = 0;
        memset(query->overlaps, 0, n_keys * sizeof(float));
    }

    query->nearest =
        query->kernels->combine(query->keys, cells->extents, cistern_extent_weight(cells),
                                query->overlaps, query->by_dot ? 0 : (float)query->square, n_keys);
}

void cistern_query_tabulate(struct cistern_cells_query *query)
{
    const struct cistern_cells *cells = query->cells;
    size_t bits = cells->sketch_bits;
    float step, zero;

    memcpy(query->spare, query->centred, bits * sizeof(float));
    query->kernels->rotate(query->spare, cells->signs, bits);
    query->kernels->make_lookup((uint8_t *)query->scan.lookup, &step, &zero, query->spare, bits);
    query->scan = (struct cistern_sketch_scan){
        .blocks = cells->blocks,
        .n_bytes = bits / 8,
        .lookup = query->scan.lookup,
        .slope = 2 * step,
        .zero = 2 * zero,
        .limit = INFINITY,
        .ahead = CISTERN_MIN(BYTES_AHEAD / cistern_block_bytes(bits / 8) + 1, CISTERN_MOST_AHEAD),
    };
}

struct cistern_block_visit cistern_query_visit(const struct cistern_cells_query *query,
                                               uint32_t cell)
{
    const struct cistern_cells *cells = query->cells;
    float square = query->by_dot ? 1 : CISTERN_MAX(query->keys[cell], 0);
    float lookup_error = CISTERN_ROUNDING_ERROR * query->scan.slope / 2;
    float error = sqrtf(SKETCH_ERROR * SKETCH_ERROR * square +
                        lookup_error * lookup_error * (float)cells->sketch_bits);
    /* Rounding the query to bytes moved the key; this is three standard errors. */
    float key_error =
        6 * CISTERN_ROUNDING_ERROR * query->step * (query->length + error * (1 / SKETCH_ERROR));

    return (struct cistern_block_visit){
        .block = cells->block_starts[cell],
        .first = cells->starts[cell],
        .offset = (query->by_dot ? -2 * query->overlaps[cell] : query->keys[cell]) - key_error -
                  1e-6F * square,
        .error = 2 * error,
    };
}

const float *cistern_cells_centre(const struct cistern_cells *cells, struct cistern_search *search,
                                  float *radius, float *usual_radius, double usual)
{
    const struct cistern_cells_query *query = cistern_query_new(cells, search);

    if (!query)
        return nullptr;
    *radius = cistern_query_cost(query, search->floor);
    *usual_radius = cistern_query_cost(query, usual * query->yardstick);
    return query->centred;
}

float cistern_cells_encode(const struct cistern_cells *cells, int8_t *codes,
                           struct cistern_search *search)
{
    const struct cistern_cells_query *query = cistern_query_new(cells, search);

    return query ? cistern_dense_quantise(codes, cells->model, query->centred) : 0;
}
