#include "table/cells_sieve.h"

enum {
    POOL = 4096,            /* Hopeful sketches that may wait. */
    FIRST_CHECK = 4,        /* Blocks scanned before any code is checked. */
    CHECKS = 10,            /* Codes checked at a time in the end, at first. */
    CODE_BYTES_AHEAD = 3200 /* Some processors drop what is asked for beyond that. */
};

bool cistern_sieve_begin(struct cistern_sieve *sieve, const struct cistern_cells_query *query,
                         struct cistern_search *search, struct cistern_effort effort)
{
    enum {
        VISITS = CISTERN_SIEVE_RUN + CISTERN_MOST_AHEAD,
        POOLED = POOL + (VISITS + 2) * CISTERN_LANES
    };
    uint32_t *room = cistern_search_scratch(
        search, CISTERN_CELLS_POOL, 4 * sizeof *room * POOLED + VISITS * sizeof *sieve->visits);
    const struct cistern_target *target = &search->target;
    /* Half a step in every dimension is the worst case. Three standard errors will mostly do, but
     * whole numbers repeat, as in an image's background, and then all round the same way. */
    float worst = 1.01F * sqrtf((float)query->cells->model->shape.dim);
    bool by_chance = isfinite(effort.reach) && !query->cells->lossless;

    *sieve = (struct cistern_sieve){
        .cells = query->cells,
        .query = query,
        .search = search,
        .picky = target->skip || target->first || target->excluded < target->rows->n,
        .sigmas = (float)effort.sigmas,
        .usual_radius = cistern_query_cost(query, effort.usual * query->yardstick),
        .far_sigmas = (float)CISTERN_MAX(effort.sigmas, effort.far_sigmas),
        .code_error = by_chance ? CISTERN_MIN(worst, 6 * CISTERN_ROUNDING_ERROR) : worst,
        .shortlist = cistern_shortlist_begin(search, CISTERN_CELLS_SHORTLIST, CISTERN_CELLS_BOUNDS),
        .codes_ahead = CODE_BYTES_AHEAD / query->cells->code_bytes + 1,
        .next_check = FIRST_CHECK,
    };
    if (search->failed)
        return false;
    sieve->shortlist.radius = cistern_query_cost(query, search->floor);
    sieve->pool = cistern_picks_in(&room, POOLED);
    sieve->chosen = cistern_picks_in(&room, POOLED);
    sieve->visits = (struct cistern_block_visit *)room;
    return true;
}

float cistern_limit_for(const struct cistern_search_kernels *kernels,
                        const struct cistern_picks *all, size_t passed, size_t wanted, float low,
                        float high)
{
    size_t most = wanted + wanted / 4,
           count = kernels->count_at_most(all->values, all->n, high) - passed;

    if (count > most && (isinf(low) || isinf(high)))
        kernels->clamp(&low, &high, all->values, all->n);
    for (int tries = 0; count > most && tries < 24; tries++) {
        float middle = low + (high - low) / 2;
        size_t there = kernels->count_at_most(all->values, all->n, middle) - passed;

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

static const int8_t *code_of(const struct cistern_cells *cells, size_t entry)
{
    return cells->codes + entry * cells->code_bytes;
}

static void prefetch_code(const struct cistern_sieve *sieve, size_t entry)
{
    if (!sieve->query->exact || sieve->picky)
        __builtin_prefetch(&sieve->cells->coded[entry].step);
    cistern_prefetch(code_of(sieve->cells, entry), sieve->cells->code_bytes);
}

static int32_t exact_square(const struct cistern_cells_query *query, size_t entry)
{
    return query->kernels->code_distance(query->wide, code_of(query->cells, entry),
                                         query->cells->code_bytes);
}

struct estimate {
    float cost, error;
};

static struct estimate measure_code(const struct cistern_cells_query *query, size_t entry)
{
    float cost = (float)exact_square(query, entry) * query->wide_step * query->wide_step;

    return (struct estimate){ cost, 1e-6F * cost };
}

static struct estimate estimate_code(const struct cistern_sieve *sieve, size_t entry)
{
    const struct cistern_cells *cells = sieve->cells;
    struct cistern_coded coded = cells->coded[entry];
    const struct cistern_cells_query *query = sieve->query;
    float step = coded.step, n = (float)cells->code_bytes;
    float product =
        (float)query->kernels->code_dot(query->wide, code_of(cells, entry), cells->code_bytes) *
        query->wide_step * step;
    float cost = query->wide_square + coded.square - 2 * product;

    /* First what rounding the query can do, then float rounding and underflow. */
    float error = sieve->code_error * query->wide_step *
                      (query->by_dot ? 127 * step * sqrtf(n) : sqrtf(coded.square)) +
                  1e-6F * (query->wide_square + coded.square + fabsf(product)) + 1e-30F;

    if (!cells->lossless)
        error +=
            step * (query->by_dot ? sieve->code_error
                                  : sieve->code_error * cistern_root(cost + error) + step * n / 4);
    return (struct estimate){ cost, error };
}

static void check_code(struct cistern_sieve *sieve, size_t entry)
{
    const struct cistern_coded *coded = &sieve->cells->coded[entry];
    struct estimate code =
        sieve->query->exact ? measure_code(sieve->query, entry) : estimate_code(sieve, entry);

    if (code.cost - code.error > sieve->shortlist.radius ||
        (sieve->picky && !cistern_head_wanted(&sieve->search->target, coded->row)))
        return;
    __builtin_prefetch(coded);
    cistern_shortlist_add(&sieve->shortlist, (uint32_t)entry, code.cost, code.error);
}

void cistern_sieve_check(struct cistern_sieve *sieve)
{
    struct cistern_picks *chosen = &sieve->chosen;

    for (size_t i = 0; i < chosen->n; i++) {
        if (i + sieve->codes_ahead < chosen->n)
            prefetch_code(sieve, chosen->at[i + sieve->codes_ahead]);
        check_code(sieve, chosen->at[i]);
    }
    chosen->n = 0;
}

/* Moves about `wanted` of the likeliest out of the pool, and drops those beyond the radius. */
static void choose(struct cistern_sieve *sieve, size_t wanted)
{
    cistern_sieve_check(sieve);
    float radius = sieve->shortlist.radius;
    float limit =
        cistern_limit_for(sieve->query->kernels, &sieve->pool, 0, wanted, -INFINITY, radius);

    sieve->query->kernels->pick(&sieve->chosen, &sieve->pool, -INFINITY, limit);
    for (size_t i = 0; i < CISTERN_MIN(sieve->chosen.n, sieve->codes_ahead); i++)
        prefetch_code(sieve, sieve->chosen.at[i]);
    sieve->query->kernels->pick(&sieve->pool, &sieve->pool, limit, radius);
}

static void drain_pool(struct cistern_sieve *sieve)
{
    for (size_t wanted = CHECKS; sieve->pool.n; wanted *= 2)
        choose(sieve, wanted);
    cistern_sieve_check(sieve);
}

void cistern_sieve_every_code(struct cistern_sieve *sieve)
{
    const struct cistern_cells *cells = sieve->cells;

    for (size_t entry = 0; entry < cells->n_entries; entry++)
        if (!isnan(cells->coded[entry].step) &&
            cistern_head_wanted(&sieve->search->target, cells->coded[entry].row))
            check_code(sieve, entry);
    sieve->search->touched += cells->n_entries;
}

/* ---- Sketches ---- */

static void keep_wanted(struct cistern_sieve *sieve, size_t first)
{
    struct cistern_picks *pool = &sieve->pool;
    size_t kept = first;

    for (size_t i = first; i < pool->n; i++) {
        pool->at[kept] = pool->at[i];
        pool->values[kept] = pool->values[i];
        kept += cistern_head_wanted(&sieve->search->target, sieve->cells->coded[pool->at[i]].row);
    }
    pool->n = kept;
}

void cistern_sieve_scan(struct cistern_sieve *sieve, size_t n)
{
    const struct cistern_target *target = &sieve->search->target;
    struct cistern_sketch_scan scan = sieve->query->scan;
    size_t first = sieve->pool.n;

    scan.limit = sieve->shortlist.radius;
    scan.sigmas = cistern_sieve_is_far(sieve) ? sieve->far_sigmas : sieve->sigmas;
    sieve->query->kernels->scan_sketches(&sieve->pool, &scan, sieve->visits, n, sieve->n_visits);
    sieve->n_visits -= n;
    memmove(sieve->visits, sieve->visits + n, sieve->n_visits * sizeof *sieve->visits);
    /* Where few rows are skipped, it is cheaper to find out when their codes are checked. */
    if (target->first || target->n_unskipped < target->rows->n / 8 * 7)
        keep_wanted(sieve, first);
    cistern_sieve_check(sieve);
    sieve->n_scanned += n;
    if (sieve->pool.n > POOL) {
        drain_pool(sieve);
    } else if (sieve->n_scanned >= sieve->next_check) {
        choose(sieve, CISTERN_MIN(sieve->search->k, POOL));
        /* The radius moves less and less, but must come soon if there is none yet. */
        sieve->next_check = sieve->n_scanned * (isinf(scan.limit) ? 2 : 3);
    }
}

void cistern_sieve_drain(struct cistern_sieve *sieve)
{
    sieve->next_check = SIZE_MAX;
    cistern_sieve_scan(sieve, sieve->n_visits);
    drain_pool(sieve);
    sieve->next_check = 3 * sieve->n_scanned;
}

/* ---- Exact scores ---- */

/* The codes have just been read, where the rows would have to come from memory. */
static void score_codes(const struct cistern_sieve *sieve, const uint32_t *entries, size_t n)
{
    for (size_t i = 0; i < n; i++)
        cistern_search_offer(sieve->search, sieve->cells->coded[entries[i]].row,
                             -sqrt(exact_square(sieve->query, entries[i])));
}

void cistern_sieve_end(struct cistern_sieve *sieve)
{
    const struct cistern_cells *cells = sieve->cells;
    const struct cistern_target *target = &sieve->search->target;
    size_t n;
    uint32_t *entries = cistern_shortlist_end(&sieve->shortlist, &n);

    for (size_t i = 0; i < n; i++) {
        uint32_t row = cells->coded[entries[i]].row;

        __builtin_prefetch(target->rows->places + row);
        if (target->copies->next)
            __builtin_prefetch(target->copies->next + row);
        entries[i] = sieve->query->exact ? entries[i] : row;
    }
    if (sieve->query->exact)
        score_codes(sieve, entries, n);
    else
        cistern_search_score(sieve->search, entries, n);
    cistern_search_score(sieve->search, cells->outliers, cells->n_outliers);
}
