/* Searching cells. Memory latency is the bound, so each stage asks for its data a stage early: the
 * next cell's sketches while this one is scanned, and a run's codes while the next is scanned. */
#include "base/util.h"
#include "hash/dense.h"
#include "table/cells.h"
#include "table/shortlist.h"

enum {
    QUERY,
    QUEUE,
    RUNS,
    SHORTLIST,
    BOUNDS
};

enum {
    RUN = 512
}; /* Sketches scanned against one radius. */

/* The standard error of a sketch's product with a vector of length 1, over the sketch's factor:
 * sqrt(1 - 2 / pi). */
#define SKETCH_ERROR 0.6028F

/* Rounding to whole steps is off by this many, as a standard error. */
#define ROUNDING_ERROR 0.2887F

/* The query as the cells see it. Its arrays follow it in the same scratch. */
struct query {
    float *centred, *rotated, *overlaps;
    float *keys; /* By cell, lowest first: the squared distance, or under dot a bound on cost. */
    uint8_t *lookup;
    int8_t *codes;

    bool by_dot;
    double scale, shift; /* From merit to cost. */
    float length, step, lookup_step, lookup_zero, nearest;
};

struct walk {
    const struct cistern_cells *cells;
    struct cistern_search *search;
    const struct cistern_search_kernels *kernels;
    const struct query *query;
    float reach, sigmas;
    float code_error; /* In steps, for each unit of distance. */
    struct cistern_shortlist shortlist;
    struct cistern_hit *fresh, *pending;
    size_t n_pending;
};

static float cost_of(const struct cistern_cells *cells, const struct query *query, double merit)
{
    double cost = cells->model->shape.metric == CISTERN_EUCLIDEAN
                      ? merit * merit * query->scale
                      : (query->shift - merit) * query->scale;
    /* The exact merit is itself rounded. */
    double slack = 1e-13 * fabs(query->shift) * query->scale + 1e-6 * fabs(cost);

    return (float)(cost + slack);
}

static struct query *make_room(const struct cistern_cells *cells, struct cistern_search *search)
{
    size_t bits = cells->sketch_bits, n_keys = cistern_round_up(cells->n_cells, CISTERN_LANES);
    size_t header = cistern_round_up(sizeof(struct query), 64);
    char *room = cistern_search_scratch(
        search, QUERY, header + (2 * bits + 2 * n_keys) * sizeof(float) + 5 * bits);
    struct query *query = (struct query *)room;

    if (!query)
        return NULL;
    query->centred = (float *)(room + header);
    query->rotated = query->centred + bits;
    query->overlaps = query->rotated + bits;
    query->keys = query->overlaps + n_keys;
    query->lookup = (uint8_t *)(query->keys + n_keys);
    query->codes = (int8_t *)query->lookup + 4 * bits;
    memset(query->centred, 0, bits * sizeof(float));
    return query;
}

static bool centre(struct query *query, const struct cistern_model *model,
                   const struct cistern_search *search)
{
    const struct cistern_point *point = &search->query;

    query->by_dot = model->shape.metric == CISTERN_DOT;
    if (!query->by_dot) {
        bool cosine = model->shape.metric == CISTERN_COSINE;

        query->scale = model->gain * model->gain * (cosine ? 2 : 1);
        query->shift = cosine;
        return cistern_dense_centre(query->centred, model, point);
    }
    double length = sqrt(search->scorer.kernels->dot(point->values, point->values, point->n));

    if (length == 0)
        return false;
    for (size_t i = 0; i < point->n; i++)
        query->centred[i] = (float)(point->values[i] * (1 / length));
    query->scale = 2 * model->gain / length;
    query->shift = search->scorer.kernels->dot(point->values, model->centre, point->n);
    return true;
}

static void rank_cells(const struct walk *walk, struct query *query)
{
    const struct cistern_cells *cells = walk->cells;
    size_t n_keys = cistern_round_up(cells->n_cells, CISTERN_LANES);
    float square = (float)walk->kernels->dot(query->centred, query->centred, cells->code_bytes);

    query->length = sqrtf(square);
    query->step = 0;
    if (cells->model->family == &cistern_pooler) {
        query->step = cistern_dense_quantise(query->codes, cells->model, query->centred);
        cistern_pooler_overlap(query->overlaps, cells->model, query->codes, &query->step, 1);
    } else {
        memset(query->overlaps, 0, n_keys * sizeof(float));
    }
    query->nearest =
        walk->kernels->combine(query->keys, cells->extents, query->by_dot ? -walk->reach : 1,
                               query->overlaps, query->by_dot ? 0 : square, n_keys);
}

static float root(float square)
{
    return square > 0 ? sqrtf(square) : 0;
}

/* Rounding to bytes moves the query, and moved each item when it was given its cell. */
static float blurred_radius(const struct query *query, float radius)
{
    return root(radius) + 2 * query->step;
}

/* Cells with a higher key are not read. */
static float key_limit(const struct walk *walk)
{
    const struct query *query = walk->query;
    float radius = walk->shortlist.radius;

    if (isinf(radius))
        return radius;
    if (query->by_dot)
        return radius + query->step;
    float limit = root(query->nearest) + walk->reach * blurred_radius(query, radius);
    return CISTERN_MAX(limit * limit, query->nearest);
}

/* ---- Codes ---- */

static void prefetch_code(const struct cistern_cells *cells, size_t entry)
{
    __builtin_prefetch(&cells->coded[entry]);
    cistern_prefetch(cells->codes + entry * cells->code_bytes, cells->code_bytes);
}

static void check_code(struct walk *walk, size_t entry)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_coded coded = cells->coded[entry];
    const int8_t *code = cells->codes + entry * cells->code_bytes;
    float cost, error, step = coded.step;

    if (walk->query->by_dot) {
        cost = -2 * step * walk->kernels->code_dot(walk->query->centred, code, cells->code_bytes);
        error = walk->code_error * step;
    } else {
        cost = walk->kernels->code_distance(walk->query->centred, code, step, cells->code_bytes);
        error = (walk->code_error * sqrtf(cost) + step * (float)cells->code_bytes / 4) * step;
    }
    error += 1e-4F * fabsf(cost) + 1e-30F; /* Float rounding, and underflow. */
    if (cost - error <= walk->shortlist.radius &&
        cistern_head_wanted(&walk->search->target, coded.row))
        cistern_shortlist_add(&walk->shortlist, coded.row, cost, error);
}

static void check_pending(struct walk *walk)
{
    for (size_t i = 0; i < walk->n_pending; i++)
        if (walk->pending[i].value <= walk->shortlist.radius)
            check_code(walk, walk->pending[i].at);
    walk->n_pending = 0;
}

static void check_every_code(struct walk *walk)
{
    const struct cistern_cells *cells = walk->cells;

    for (size_t entry = 0; entry < cells->n_entries; entry++)
        if (!isnan(cells->coded[entry].step) &&
            cistern_head_wanted(&walk->search->target, cells->coded[entry].row))
            check_code(walk, entry);
    walk->search->touched += cells->n_entries;
}

/* ---- Sketches ---- */

static size_t keep_wanted(const struct walk *walk, struct cistern_hit *hits, size_t n)
{
    size_t kept = 0;

    for (size_t i = 0; i < n; i++) {
        hits[kept] = hits[i];
        kept += cistern_head_wanted(&walk->search->target, walk->cells->coded[hits[i].at].row);
    }
    return kept;
}

/* Checks the likeliest hits first, since those shrink the radius most. Returns how many are left.
 */
static size_t check_likeliest(struct walk *walk, size_t n)
{
    size_t first = CISTERN_MIN(n, walk->search->k + 2);

    check_pending(walk);
    cistern_hits_heapify(walk->fresh, n);
    for (; walk->n_pending < first; walk->n_pending++) {
        walk->pending[walk->n_pending] = cistern_hits_pop(walk->fresh, &n);
        prefetch_code(walk->cells, walk->pending[walk->n_pending].at);
    }
    check_pending(walk);
    return n;
}

static void scan_run(struct walk *walk, struct cistern_sketch_scan *scan, size_t begin, size_t end)
{
    const struct cistern_target *target = &walk->search->target;
    struct cistern_hit *hits = walk->fresh;
    size_t kept = 0;

    scan->limit = walk->shortlist.radius;
    size_t n = walk->kernels->scan_sketches(hits, scan, begin, end);
    if (target->skip || target->first)
        n = keep_wanted(walk, hits, n);
    if (n > 32 && n / 4 > walk->search->k)
        n = check_likeliest(walk, n);
    for (size_t i = 0; i < n; i++) {
        hits[kept] = hits[i];
        kept += hits[i].value <= walk->shortlist.radius;
    }
    for (size_t i = 0; i < kept; i++)
        prefetch_code(walk->cells, hits[i].at);
    check_pending(walk);
    walk->fresh = walk->pending;
    walk->pending = hits;
    walk->n_pending = kept;
}

static struct cistern_sketch_scan plan_scan(const struct cistern_cells *cells,
                                            const struct query *query, uint32_t cell, float sigmas)
{
    float distance = query->by_dot ? 1 : root(query->keys[cell]);
    float sketch_error = SKETCH_ERROR * distance,
          lookup_error = ROUNDING_ERROR * query->lookup_step;
    float error = sqrtf(sketch_error * sketch_error +
                        lookup_error * lookup_error * (float)cells->sketch_bits / 4);
    float overlap_error = 2 * ROUNDING_ERROR * query->step * (query->length + distance);

    return (struct cistern_sketch_scan){
        .blocks = cells->blocks,
        .n_bytes = cells->sketch_bits / 8,
        .lookup = query->lookup,
        .offset = (query->by_dot ? -2 * query->overlaps[cell] : query->keys[cell]) -
                  sigmas * overlap_error - 1e-6F * distance * distance,
        .slope = 2 * query->lookup_step,
        .bias = 2 * (query->lookup_zero + sigmas * error),
        .limit = INFINITY,
    };
}

static void scan_cell(struct walk *walk, uint32_t cell)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_sketch_scan scan = plan_scan(cells, walk->query, cell, walk->sigmas);

    for (size_t at = cells->starts[cell], end = cells->starts[cell + 1]; at < end;) {
        size_t stop = CISTERN_MIN(at - at % CISTERN_LANES + RUN, end);

        scan_run(walk, &scan, at, stop);
        at = stop;
    }
    walk->search->touched += cells->starts[cell + 1] - cells->starts[cell];
}

static void prefetch_cell(const struct cistern_cells *cells, uint32_t cell)
{
    size_t block_bytes = cistern_block_bytes(cells->sketch_bits / 8);

    cistern_prefetch(cells->blocks + cells->starts[cell] / CISTERN_LANES * block_bytes, 1024);
}

/* Reads the cells whose keys are in (above, limit], in order, as long as they are within reach. */
static void scan_cells(struct walk *walk, struct cistern_hit *queue, float above, float limit)
{
    size_t n_keys = cistern_round_up(walk->cells->n_cells, CISTERN_LANES);
    size_t n = walk->kernels->select_below(queue, walk->query->keys, n_keys, limit);

    cistern_hits_heapify(queue, n);
    while (n && queue[0].value <= key_limit(walk)) {
        struct cistern_hit next = cistern_hits_pop(queue, &n);

        if (n)
            prefetch_cell(walk->cells, queue[0].at);
        if (next.value > above)
            scan_cell(walk, next.at);
    }
    check_pending(walk);
}

static void scan_sketches(struct walk *walk, struct query *query)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_hit *queue =
        cistern_search_scratch(walk->search, QUEUE, cells->n_cells * sizeof *queue);

    walk->fresh = cistern_search_scratch(walk->search, RUNS, 2 * RUN * sizeof *walk->fresh);
    if (!queue || !walk->fresh)
        return;
    walk->pending = walk->fresh + RUN;
    rank_cells(walk, query);
    memcpy(query->rotated, query->centred, cells->sketch_bits * sizeof(float));
    walk->kernels->rotate(query->rotated, cells->signs, cells->sketch_bits);
    walk->kernels->make_lookup(query->lookup, &query->lookup_step, &query->lookup_zero,
                               query->rotated, cells->sketch_bits);

    /* The nearest cell gives a radius, which spares ordering most of the others. */
    scan_cells(walk, queue, -INFINITY, query->nearest);
    if (cells->n_cells > 1)
        scan_cells(walk, queue, query->nearest, key_limit(walk));
}

bool cistern_cells_search(const struct cistern_cells *cells, struct cistern_search *search,
                          struct cistern_effort effort)
{
    struct query *query = make_room(cells, search);
    /* Half a step in every dimension is the worst case; else three standard errors will do. */
    float worst = 1.01F * sqrtf((float)cells->model->shape.dim);
    struct walk walk = {
        .cells = cells,
        .search = search,
        .kernels = search->scorer.kernels,
        .query = query,
        .reach = (float)effort.reach,
        .sigmas = (float)effort.sigmas,
        .code_error =
            effort.reach < CISTERN_FULL_REACH ? CISTERN_MIN(worst, 6 * ROUNDING_ERROR) : worst,
        .shortlist = cistern_shortlist_begin(search, SHORTLIST, BOUNDS),
    };

    if (search->failed)
        return true;
    if (!centre(query, cells->model, search))
        return false;
    cistern_search_score(search, cells->outliers, cells->n_outliers);
    walk.shortlist.radius = cost_of(cells, query, search->floor);
    if (isinf(effort.sigmas))
        check_every_code(&walk);
    else
        scan_sketches(&walk, query);
    cistern_shortlist_score(&walk.shortlist);
    return true;
}

/* ---- Calibration ---- */

static size_t entry_of(const struct cistern_cells *cells, uint32_t cell, uint32_t row)
{
    size_t first = cells->starts[cell];

    for (size_t n = cells->starts[cell + 1] - first; n > 1; n -= n / 2)
        first += cells->coded[first + n / 2 - 1].row < row ? n / 2 : 0;
    return first;
}

/* A sketch's bound falls in proportion to the sigmas, so two readings give the line. */
static double sigmas_needed(const struct cistern_cells *cells, const struct cistern_search *search,
                            const struct query *query, uint32_t cell, size_t entry, float radius)
{
    struct cistern_hit bounds[2] = { 0 };

    for (size_t sigmas = 0; sigmas < 2; sigmas++) {
        struct cistern_sketch_scan scan = plan_scan(cells, query, cell, (float)sigmas);

        search->scorer.kernels->scan_sketches(&bounds[sigmas], &scan, entry, entry + 1);
    }
    float excess = bounds[0].value - radius, unit = bounds[0].value - bounds[1].value;
    return excess > 0 && unit > 0 ? excess / unit : 0;
}

struct cistern_effort cistern_cells_need(const struct cistern_cells *cells,
                                         const struct cistern_search *search, uint32_t cell,
                                         uint32_t row, double merit)
{
    const char *room = search->scratch[QUERY].data;
    const struct query *query = (const struct query *)(room + -(uintptr_t)room % 64);
    float radius = cost_of(cells, query, merit);
    float gap = query->by_dot ? -2 * query->overlaps[cell] - radius
                              : root(query->keys[cell]) - root(query->nearest);
    float unit = query->by_dot ? cells->extents[cell] : blurred_radius(query, radius);

    return (struct cistern_effort){
        .reach = gap > 0 ? CISTERN_MIN(gap / unit, CISTERN_FULL_REACH) : 0,
        .sigmas = sigmas_needed(cells, search, query, cell, entry_of(cells, cell, row), radius),
    };
}
