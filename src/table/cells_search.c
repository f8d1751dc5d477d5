/* Searching cells. Cache misses and mispredicted branches are the bounds. So sketches that pass go
 * to a pool without a branch, and only the likeliest few have their codes checked along the way, to
 * shrink the radius; most of the rest then need no check at all. Each stage asks for its data while
 * the one before is working. */
#include "base/util.h"
#include "hash/dense.h"
#include "table/cells.h"
#include "table/shortlist.h"

enum {
    QUERY,
    PICKS,
    SHORTLIST,
    BOUNDS
};

enum {
    RUN = 1024,        /* Sketches scanned against one radius. */
    POOL = 4096,       /* Hopeful sketches that may wait. */
    FIRST_CELLS = 24,  /* Put in order at first, */
    MOST_CELLS = 128,  /* and at a time. */
    FIRST_CHECK = 128, /* Sketches scanned before any code is checked. */
    CROWD = 48,
    ENOUGH_WANTED = 15, /* Rows that show a cell to be worth reading. */
    CHECKS = 24         /* Codes checked at a time in the end. */
};

/* The standard error of a sketch's product with a vector of length 1, over the sketch's factor:
 * sqrt(1 - 2 / pi). */
#define SKETCH_ERROR 0.6028F

/* Rounding to whole steps is off by this many, as a standard error. */
#define ROUNDING_ERROR 0.2887F

/* The query as the cells see it. Its arrays follow it in the same scratch. */
struct query {
    float *centred, *rotated, *overlaps;
    float *keys; /* By cell, lowest first: the squared distance, or under dot a hopeful cost. */
    uint8_t *lookup;
    int8_t *codes;
    int16_t *wide; /* Finer codes, to multiply the items' by. */

    bool by_dot;
    double scale, shift; /* From merit to cost. */
    double yardstick;
    float square; /* 0 under dot. */
    float wide_step, length, step, lookup_step, lookup_zero, nearest;
};

struct walk {
    const struct cistern_cells *cells;
    struct cistern_search *search;
    const struct cistern_search_kernels *kernels;
    const struct query *query;
    float reach, sigmas;
    float usual_radius, far_reach, far_sigmas;
    float code_error; /* In steps, for each unit of distance. */

    /* How many cells have been read, each by its worth; and the key of the one that made it 1. */
    float n_read, nearest;
    float most_read;
    struct cistern_shortlist shortlist;

    struct cistern_picks pool;   /* Entries and the lower bounds on their costs. */
    struct cistern_picks chosen; /* From the pool: their codes are on the way. */
    size_t n_scanned, next_check;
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
        search, QUERY, header + (2 * bits + 2 * n_keys) * sizeof(float) + 7 * bits);
    struct query *query = (struct query *)room;

    if (!query)
        return NULL;
    query->centred = (float *)(room + header);
    query->rotated = query->centred + bits;
    query->overlaps = query->rotated + bits;
    query->keys = query->overlaps + n_keys;
    query->lookup = (uint8_t *)(query->keys + n_keys);
    query->wide = (int16_t *)(query->lookup + 4 * bits);
    query->codes = (int8_t *)(query->wide + bits);
    memset(query->centred, 0, bits * sizeof(float));
    return query;
}

double cistern_cells_yardstick(const struct cistern_search *search)
{
    const struct cistern_point *query = &search->query;

    return search->scorer.metric == CISTERN_DOT
               ? sqrt(search->scorer.kernels->dot(query->values, query->values, query->n))
               : 1;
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

static void round_query(const struct walk *walk, struct query *query)
{
    size_t n = walk->cells->code_bytes;
    double square = walk->kernels->dot(query->centred, query->centred, n);
    float low = -INFINITY, high = INFINITY;

    walk->kernels->clamp(&low, &high, query->centred, n);
    query->length = (float)sqrt(square);
    query->square = query->by_dot ? 0 : (float)square;
    /* Each value must fit 16 bits, and a product with any code 32. */
    query->wide_step = CISTERN_MAX(CISTERN_MAX(-low, high) / 32000,
                                   query->length * sqrtf((float)n) * (128 / 0x1p30F)) +
                       1e-35F;
    walk->kernels->round_wide(query->wide, query->centred, 1 / query->wide_step, n);
}

static void rank_cells(const struct walk *walk, struct query *query)
{
    const struct cistern_cells *cells = walk->cells;
    size_t n_keys = cistern_round_up(cells->n_cells, CISTERN_LANES);

    if (walk->search->known.model == cells->model) {
        query->overlaps = walk->search->known.values;
        query->step = walk->search->known.step;
    } else if (cells->model->family == &cistern_pooler) {
        query->step = cistern_dense_quantise(query->codes, cells->model, query->centred);
        cistern_pooler_overlap(query->overlaps, cells->model, query->codes, &query->step, 1);
    } else {
        query->step = 0;
        memset(query->overlaps, 0, n_keys * sizeof(float));
    }

    query->nearest =
        walk->kernels->combine(query->keys, cells->extents, cistern_extent_weight(cells),
                               query->overlaps, query->square, n_keys);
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

/* A cell is read while its gap, in these units, is within reach. */
static float gap_unit(const struct cistern_cells *cells, const struct query *query, float radius)
{
    return query->by_dot ? cells->widest + query->step : blurred_radius(query, radius);
}

static bool is_far(const struct walk *walk)
{
    return walk->shortlist.radius > walk->usual_radius;
}

/* The highest key that the next cell may have. */
static float key_limit(const struct walk *walk)
{
    const struct query *query = walk->query;
    float radius = walk->shortlist.radius;
    float reach = (is_far(walk) ? walk->far_reach : walk->reach) / sqrtf(walk->n_read + 1);

    if (isinf(radius))
        return radius;
    if (walk->n_read >= walk->most_read)
        return -INFINITY;
    float gap = (walk->n_read < 1 ? CISTERN_FULL_REACH : CISTERN_MIN(reach, CISTERN_FULL_REACH)) *
                gap_unit(walk->cells, query, radius);
    if (query->by_dot)
        return radius + gap;
    gap += root(walk->nearest);
    return CISTERN_MAX(gap * gap, walk->nearest);
}

/* A limit in (low, high] with from `wanted` to twice as many values at or under it, not counting
 * the `passed` that are at or under `low`. Ties may make it more, and `high` fewer. */
static float limit_for(const struct walk *walk, const struct cistern_picks *all, size_t passed,
                       size_t wanted, float low, float high)
{
    size_t count = walk->kernels->count_at_most(all->values, all->n, high) - passed;

    if (count > 2 * wanted && (isinf(low) || isinf(high)))
        walk->kernels->clamp(&low, &high, all->values, all->n);
    for (int tries = 0; count > 2 * wanted && tries < 24; tries++) {
        float middle = low + (high - low) / 2;
        size_t there = walk->kernels->count_at_most(all->values, all->n, middle) - passed;

        if (there < wanted) {
            low = middle;
        } else {
            high = middle;
            count = there;
        }
    }
    return high;
}

/* ---- Codes ---- */

static void prefetch_code(const struct cistern_cells *cells, size_t entry)
{
    __builtin_prefetch(&cells->coded[entry].step);
    cistern_prefetch(cells->codes + entry * cells->code_bytes, cells->code_bytes);
}

static void check_code(struct walk *walk, size_t entry)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_coded coded = cells->coded[entry];
    const int8_t *code = cells->codes + entry * cells->code_bytes;
    const struct query *query = walk->query;
    float step = coded.step, n = (float)cells->code_bytes;
    float product = (float)walk->kernels->code_dot(query->wide, code, cells->code_bytes) *
                    query->wide_step * step;
    float cost = query->square + coded.square - 2 * product;

    /* First what rounding the query can do, then float rounding and underflow. */
    float error = walk->code_error * query->wide_step *
                      (query->by_dot ? 127 * step * sqrtf(n) : sqrtf(coded.square)) +
                  1e-6F * (query->square + coded.square + fabsf(product)) + 1e-30F;

    error += step * (query->by_dot ? walk->code_error
                                   : walk->code_error * root(cost + error) + step * n / 4);
    if (cost - error <= walk->shortlist.radius &&
        cistern_head_wanted(&walk->search->target, coded.row))
        cistern_shortlist_add(&walk->shortlist, coded.row, cost, error);
}

static void check_chosen(struct walk *walk)
{
    enum {
        AHEAD = 2 * CHECKS
    };
    struct cistern_picks *chosen = &walk->chosen;

    for (size_t i = 0; i < chosen->n; i++) {
        if (i + AHEAD < chosen->n)
            prefetch_code(walk->cells, chosen->at[i + AHEAD]);
        check_code(walk, chosen->at[i]);
    }
    chosen->n = 0;
}

/* Moves about `wanted` of the likeliest out of the pool, and drops those beyond the radius. */
static void choose(struct walk *walk, size_t wanted)
{
    check_chosen(walk);
    float radius = walk->shortlist.radius;
    float limit = limit_for(walk, &walk->pool, 0, wanted, -INFINITY, radius);

    walk->kernels->pick(&walk->chosen, &walk->pool, -INFINITY, limit);
    for (size_t i = 0; i < CISTERN_MIN(walk->chosen.n, 2 * CHECKS); i++)
        prefetch_code(walk->cells, walk->chosen.at[i]);
    walk->kernels->pick(&walk->pool, &walk->pool, limit, radius);
}

static void drain(struct walk *walk)
{
    for (size_t wanted = CHECKS; walk->pool.n; wanted += wanted / 2)
        choose(walk, wanted);
    check_chosen(walk);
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

static void keep_wanted(struct walk *walk, size_t first)
{
    struct cistern_picks *pool = &walk->pool;
    size_t kept = first;

    for (size_t i = first; i < pool->n; i++) {
        pool->at[kept] = pool->at[i];
        pool->values[kept] = pool->values[i];
        kept += cistern_head_wanted(&walk->search->target, walk->cells->coded[pool->at[i]].row);
    }
    pool->n = kept;
}

static void scan_run(struct walk *walk, struct cistern_sketch_scan *scan, size_t begin, size_t end)
{
    const struct cistern_target *target = &walk->search->target;
    size_t first = walk->pool.n, k = CISTERN_MIN(walk->search->k, POOL);

    scan->limit = walk->shortlist.radius;
    walk->kernels->scan_sketches(&walk->pool, scan, begin, end);
    /* Where few rows are skipped, it is cheaper to find out when their codes are checked. */
    if (target->first || target->n_unskipped < target->rows->n / 8 * 7)
        keep_wanted(walk, first);
    check_chosen(walk);
    walk->n_scanned += end - begin;
    if (walk->pool.n > POOL) {
        drain(walk);
    } else if (walk->n_scanned >= walk->next_check) {
        choose(walk, k);
        /* The radius moves less and less, but must come soon if there is none yet. */
        walk->next_check = walk->n_scanned * (isinf(scan->limit) ? 2 : 3);
    }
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

/* `next` is the cell that is likely to follow. */
static void scan_cell(struct walk *walk, uint32_t cell, uint32_t next)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_sketch_scan scan =
        plan_scan(cells, walk->query, cell, is_far(walk) ? walk->far_sigmas : walk->sigmas);
    size_t block_bytes = cistern_block_bytes(scan.n_bytes);

    scan.ahead = cells->blocks + cells->starts[next] / CISTERN_LANES * block_bytes;
    scan.ahead_end =
        next == cell ? scan.ahead
                     : cells->blocks +
                           cistern_groups_of(cells->starts[next + 1], CISTERN_LANES) * block_bytes;
    for (size_t at = cells->starts[cell], end = cells->starts[cell + 1]; at < end;) {
        size_t stop = CISTERN_MIN(at - at % CISTERN_LANES + RUN, end);

        scan_run(walk, &scan, at, stop);
        at = stop;
    }
}

/* From 0 for a cell with no wanted row, to 1 for one with half of its due. A filter or a delete
 * often takes a whole region, and the reach must not be spent on crossing that. */
static float worth_of(const struct walk *walk, uint32_t cell)
{
    const struct cistern_cells *cells = walk->cells;
    const struct cistern_target *target = &walk->search->target;

    if (!target->skip)
        return 1;
    size_t begin = cells->starts[cell], end = cells->starts[cell + 1], n = 0;
    size_t enough =
        CISTERN_MIN((end - begin) * target->n_unskipped / target->rows->n / 2, ENOUGH_WANTED) + 1;

    for (size_t entry = begin; entry < end && n < enough; entry++)
        n += cistern_head_wanted(target, cells->coded[entry].row);
    return (float)n / (float)enough;
}

/* Calibration saw only each query's nearest hundred. A threshold that takes in a crowd may reach
 * far beyond them, so then every cell is read that cannot be ruled out. */
static void mind_crowd(struct walk *walk)
{
    const struct cistern_buffer *found = walk->shortlist.rows;

    if (walk->search->k <= CISTERN_MAX_K || isinf(walk->reach) ||
        found->size / sizeof(struct cistern_hit) + walk->pool.n + walk->chosen.n < CROWD)
        return;
    drain(walk);
    if (found->size / sizeof(struct cistern_hit) >= CROWD)
        walk->reach = walk->far_reach = INFINITY;
}

/* Reads cells nearest first, putting only a few more in order at a time. */
static void scan_cells(struct walk *walk, struct cistern_picks *band, struct cistern_picks *queue)
{
    struct cistern_picks all = { walk->cells->numbers, walk->query->keys, walk->cells->n_cells };
    float above = -INFINITY;

    for (size_t rank = 0; rank < all.n && above < key_limit(walk);) {
        size_t wanted = CISTERN_MIN(FIRST_CELLS + rank, MOST_CELLS);
        float limit = limit_for(walk, &all, rank, wanted, CISTERN_MAX(above, walk->query->nearest),
                                key_limit(walk));

        walk->kernels->pick(band, &all, above, limit);
        walk->kernels->order(queue, band);
        for (size_t i = 0; i < queue->n; i++, rank++) {
            if (queue->values[i] > key_limit(walk))
                return;
            float worth = worth_of(walk, queue->at[i]);

            if (walk->n_read < 1)
                walk->nearest = queue->values[i];
            walk->n_read += worth;
            if (worth > 0)
                scan_cell(walk, queue->at[i], queue->at[i + (i + 1 < queue->n)]);
            mind_crowd(walk);
            if (walk->n_read >= walk->most_read)
                drain(walk);
        }
        above = limit;
    }
}

/* Takes room for `capacity` picks from *room. */
static struct cistern_picks picks_in(uint32_t **room, size_t capacity)
{
    uint32_t *at = *room;

    *room += 2 * capacity;
    return (struct cistern_picks){ at, (float *)(at + capacity) };
}

static void scan_sketches(struct walk *walk, struct query *query)
{
    const struct cistern_cells *cells = walk->cells;
    size_t n_cells = cells->n_cells + CISTERN_LANES, n_pooled = POOL + RUN + 2 * CISTERN_LANES;
    uint32_t *room =
        cistern_search_scratch(walk->search, PICKS, 4 * (n_cells + n_pooled) * sizeof *room);

    if (!room)
        return;
    struct cistern_picks band = picks_in(&room, n_cells), queue = picks_in(&room, n_cells);

    walk->pool = picks_in(&room, n_pooled);
    walk->chosen = picks_in(&room, n_pooled);
    walk->next_check = FIRST_CHECK;
    rank_cells(walk, query);
    walk->nearest = query->nearest;
    memcpy(query->rotated, query->centred, cells->sketch_bits * sizeof(float));
    walk->kernels->rotate(query->rotated, cells->signs, cells->sketch_bits);
    walk->kernels->make_lookup(query->lookup, &query->lookup_step, &query->lookup_zero,
                               query->rotated, cells->sketch_bits);
    scan_cells(walk, &band, &queue);
    drain(walk);
    walk->search->touched += walk->n_scanned;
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
        .far_reach = (float)CISTERN_MAX(effort.reach, effort.far_reach),
        .far_sigmas = (float)CISTERN_MAX(effort.sigmas, effort.far_sigmas),
        .most_read = effort.most_cells ? (float)effort.most_cells : INFINITY,
        .code_error = isfinite(effort.reach) ? CISTERN_MIN(worst, 6 * ROUNDING_ERROR) : worst,
        .shortlist = cistern_shortlist_begin(search, SHORTLIST, BOUNDS),
    };

    if (search->failed)
        return true;
    if (!centre(query, cells->model, search))
        return false;
    round_query(&walk, query);
    cistern_search_score(search, cells->outliers, cells->n_outliers);
    walk.shortlist.radius = cost_of(cells, query, search->floor);
    walk.usual_radius = cost_of(cells, query, effort.usual * query->yardstick);
    if (isinf(effort.sigmas))
        check_every_code(&walk);
    else
        scan_sketches(&walk, query);
    cistern_shortlist_score(&walk.shortlist);
    return true;
}

const float *cistern_cells_centre(const struct cistern_cells *cells, struct cistern_search *search,
                                  float *radius, float *usual_radius, double usual)
{
    struct query *query = make_room(cells, search);

    if (!query || !centre(query, cells->model, search))
        return NULL;
    *radius = cost_of(cells, query, search->floor);
    *usual_radius = cost_of(cells, query, usual * query->yardstick);
    return query->centred;
}

float cistern_cells_encode(const struct cistern_cells *cells, int8_t *codes,
                           struct cistern_search *search)
{
    struct query *query = make_room(cells, search);

    if (!query || !centre(query, cells->model, search))
        return 0;
    return cistern_dense_quantise(codes, cells->model, query->centred);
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
    uint32_t at[2 + CISTERN_LANES];
    float bounds[2 + CISTERN_LANES] = { 0 };
    struct cistern_picks picks = { at, bounds };

    for (size_t sigmas = 0; sigmas < 2; sigmas++) {
        struct cistern_sketch_scan scan = plan_scan(cells, query, cell, (float)sigmas);

        search->scorer.kernels->scan_sketches(&picks, &scan, entry, entry + 1);
    }
    float excess = bounds[0] - radius, unit = bounds[0] - bounds[1];
    return excess > 0 && unit > 0 ? excess / unit : 0;
}

struct cistern_effort cistern_cells_need(const struct cistern_cells *cells,
                                         const struct cistern_search *search, uint32_t cell,
                                         uint32_t row, double merit)
{
    const char *room = search->scratch[QUERY].data;
    const struct query *query = (const struct query *)(room + -(uintptr_t)room % 64);
    float radius = cost_of(cells, query, merit);
    float key = query->keys[cell];
    float gap = query->by_dot ? key - radius : root(key) - root(query->nearest);
    size_t rank = search->scorer.kernels->count_at_most(query->keys, cells->n_cells, key);

    return (struct cistern_effort){
        .reach = gap > 0 ? gap / gap_unit(cells, query, radius) * sqrt((double)rank) : 0,
        .sigmas = sigmas_needed(cells, search, query, cell, entry_of(cells, cell, row), radius),
    };
}
