/* Which blocks a search reads. It walks through whole cells, nearest first. Once it has a radius,
 * and if its effort allows, it takes a shortcut: it reads only the summaries of the other cells
 * within reach, and then the nearest of their blocks. The shortcut is calibrated for usual queries,
 * so one whose neighbours prove to be far starts over without it. */
#include "table/cells_reach.h"
#include "table/cells_sieve.h"

enum {
    FIRST_CELLS = 16, /* Put in order at first, */
    MOST_CELLS = 128, /* and at a time. */
    CROWD = 48,
    EARLY_BYTES = 4096, /* Of the nearest cell, which arrive while the query is prepared. */
    ENOUGH_WANTED = 15, /* Rows that show a cell to be worth reading. */
    HALVINGS = 8,       /* Of the range in which a reach runs out. */
    BANDS = 4           /* Of blocks, which are read nearest band first. */
};

/* Calibration speaks for the shortcut up to this many times the usual radius, which is a square. */
static constexpr float SHORTCUT_RANGE = 1.3F;

struct walk {
    const struct cistern_cells *cells;
    const struct cistern_cells_query *query;
    const struct cistern_search_kernels *kernels;
    struct cistern_sieve sieve;
    float reach, far_reach, block_reach;

    /* How many cells have been read, each by its worth; and the key of the one that made it 1. */
    float n_read, nearest;
    float most_read;
    struct cistern_picks all, band, queue; /* Of cells. */
    uint32_t cell_stride;
};

static void read_cell(struct walk *walk, uint32_t cell)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_block_visit visit = cistern_query_visit(walk->query, cell);

    for (size_t i = 0; visit.block + i < cells->block_starts[cell + 1]; i++)
        cistern_sieve_add(&walk->sieve, cistern_visit_after(visit, i));
    walk->sieve.search->touched += cells->starts[cell + 1] - cells->starts[cell];
}

/* ---- The shortcut ---- */

/* The highest of these costs that the reach covers, or a little more. A wider gap takes in more
 * costs and so raises the toll; halving finds where gap times toll meets the reach. */
static float limit_of_reach(const struct walk *walk, const struct cistern_picks *all,
                            struct cistern_ruler ruler, float reach)
{
    float gap = reach, step = reach - reach / cistern_toll((float)all->n);

    for (int i = 0; i < HALVINGS; i++) {
        float less = gap - (step /= 2), share = less / reach;
        size_t n = walk->kernels->count_at_most(all->values, all->n, cistern_cost_at(ruler, less));

        /* The toll's inverse, to spare two roots. */
        gap -= step * (float)(share * share * share * share * (float)(n + 1) > 1);
    }
    return cistern_cost_at(ruler, gap);
}

/* Summary i is of the block that comes i % 16 after covered[i / 16]. */
struct summaries {
    struct cistern_picks all, band;
    struct cistern_block_visit *own, *covered;
    size_t n_blocks;
};

static bool make_room(struct summaries *summaries, const struct walk *walk)
{
    const uint32_t *starts = walk->cells->summary_starts;
    size_t n = 1;

    for (size_t i = 0; i < walk->band.n; i++)
        n += starts[walk->band.at[i] + 1] - starts[walk->band.at[i]];

    uint32_t *room =
        cistern_search_scratch(walk->sieve.search, CISTERN_CELLS_SUMMARIES,
                               n * (4 * sizeof *room * CISTERN_LANES + 2 * sizeof *summaries->own));

    if (!room)
        return false;
    summaries->all = cistern_picks_in(&room, n * CISTERN_LANES);
    summaries->band = cistern_picks_in(&room, n * CISTERN_LANES);
    summaries->own = (struct cistern_block_visit *)room;
    summaries->covered = summaries->own + n;
    summaries->n_blocks = 0;
    return true;
}

/* Of the cells in the band. */
static void read_summaries(struct summaries *summaries, const struct walk *walk)
{
    const struct cistern_cells *cells = walk->cells;
    const struct cistern_sketch_scan *scan = &walk->query->scan;
    uint32_t n = 0;

    for (size_t i = 0; i < walk->band.n; i++) {
        uint32_t cell = walk->band.at[i];
        struct cistern_block_visit visit = cistern_query_visit(walk->query, cell);

        for (uint32_t block = cells->summary_starts[cell]; block < cells->summary_starts[cell + 1];
             block++, n++) {
            if (n < scan->ahead)
                cistern_prefetch(cistern_cells_block(cells, block),
                                 cistern_block_bytes(scan->n_bytes));
            summaries->own[n] =
                (struct cistern_block_visit){ block, n * CISTERN_LANES, visit.offset };
            summaries->covered[n] = visit;
            visit = cistern_visit_after(visit, CISTERN_LANES);
        }
    }
    walk->kernels->scan_sketches(&summaries->all, scan, summaries->own, n, n);
    walk->sieve.search->touched += summaries->all.n;
}

/* Of those in the band, but for the cell that has been read. */
static void read_blocks(struct walk *walk, const struct summaries *summaries, uint32_t done)
{
    uint32_t first_done = walk->cells->block_starts[done],
             n_done = walk->cells->block_starts[done + 1] - first_done;

    for (size_t i = 0; i < summaries->band.n; i++) {
        uint32_t at = summaries->band.at[i];
        struct cistern_block_visit visit =
            cistern_visit_after(summaries->covered[at / CISTERN_LANES], at % CISTERN_LANES);

        if (visit.block - first_done >= n_done)
            cistern_sieve_add(&walk->sieve, visit);
    }
}

static void take_shortcut(struct walk *walk, uint32_t done)
{
    const struct cistern_cells_query *query = walk->query;
    float radius = walk->sieve.shortlist.radius, above = -INFINITY, nearest = -INFINITY,
          farthest = INFINITY;
    struct summaries summaries;

    walk->kernels->pick(&walk->band, &walk->all, -INFINITY,
                        limit_of_reach(walk, &walk->all,
                                       cistern_cell_ruler(query, query->nearest, radius),
                                       walk->reach));
    if (walk->band.n <= 1 || !make_room(&summaries, walk))
        return;
    read_summaries(&summaries, walk);
    walk->kernels->clamp(&nearest, &farthest, summaries.all.values, summaries.all.n);

    float limit = limit_of_reach(walk, &summaries.all, cistern_block_ruler(query, nearest, radius),
                                 walk->block_reach);

    walk->kernels->pick(&summaries.all, &summaries.all, -INFINITY, limit);
    for (int band = 1; band <= BANDS; band++) {
        float next =
            band < BANDS ? nearest + (limit - nearest) * sqrtf((float)band / BANDS) : limit;

        walk->kernels->pick(&summaries.band, &summaries.all, above, next);
        read_blocks(walk, &summaries, done);
        walk->sieve.search->touched += summaries.band.n * CISTERN_LANES;
        above = next;
    }
}

/* ---- The walk ---- */

/* The highest key that the next cell may have. */
static float key_limit(const struct walk *walk)
{
    float radius = walk->sieve.shortlist.radius;
    float reach = cistern_sieve_is_far(&walk->sieve) ? walk->far_reach : walk->reach;

    if (isinf(radius))
        return radius;
    if (walk->n_read >= walk->most_read)
        return -INFINITY;
    float gap = walk->n_read < 1 ? CISTERN_FULL_REACH : reach / cistern_toll(walk->n_read + 1);

    return cistern_cost_at(cistern_cell_ruler(walk->query, walk->nearest, radius),
                           CISTERN_MIN(gap, CISTERN_FULL_REACH));
}

/* From 0 for a cell with no wanted row, to 1 for one with half of its due. A filter or a delete
 * often takes a whole region, and the reach must not be spent on crossing that. */
static float worth_of(const struct walk *walk, uint32_t cell)
{
    const struct cistern_cells *cells = walk->cells;
    const struct cistern_target *target = &walk->sieve.search->target;

    if (!target->skip)
        return 1;
    if (walk->cell_stride && cell % walk->cell_stride)
        return 0;
    size_t begin = cells->starts[cell], end = cells->starts[cell + 1], n = 0;
    size_t enough =
        CISTERN_MIN((end - begin) * target->n_unskipped / target->rows->n / 2, ENOUGH_WANTED) + 1;

    for (size_t entry = begin; entry < end && n < enough; entry++)
        n += cistern_head_wanted(target, cells->coded[entry].row);
    return (float)n / (float)enough;
}

/* Calibration saw only each query's nearest hundred. A threshold that takes in a crowd may reach
 * far beyond them, so then every cell is read that cannot be ruled out. */
static bool widen_for_crowd(struct walk *walk)
{
    if (walk->sieve.search->k <= CISTERN_MAX_K || isinf(walk->reach))
        return false;
    cistern_sieve_drain(&walk->sieve);
    if (walk->sieve.shortlist.rows->size / sizeof(struct cistern_hit) < CROWD)
        return false;
    walk->reach = walk->far_reach = INFINITY;
    return true;
}

/* Reads the cells whose keys are over `above`, putting only a few more in order at a time. */
static void walk_on(struct walk *walk, float above, size_t rank)
{
    struct cistern_sieve *sieve = &walk->sieve;

    while (rank < walk->all.n && (above < key_limit(walk) || widen_for_crowd(walk))) {
        size_t wanted = CISTERN_MIN(FIRST_CELLS + rank, MOST_CELLS);
        float limit = cistern_limit_for(walk->kernels, &walk->all, rank, wanted,
                                        CISTERN_MAX(above, walk->query->nearest), key_limit(walk));

        walk->kernels->pick(&walk->band, &walk->all, above, limit);
        walk->kernels->order(&walk->queue, &walk->band);
        for (size_t i = 0; i < walk->queue.n; i++, rank++) {
            if (walk->queue.values[i] > key_limit(walk) && !widen_for_crowd(walk))
                return;
            float worth = worth_of(walk, walk->queue.at[i]);

            if (walk->n_read < 1)
                walk->nearest = walk->queue.values[i];
            walk->n_read += worth;
            if (worth > 0)
                read_cell(walk, walk->queue.at[i]);

            if (walk->n_read >= walk->most_read)
                cistern_sieve_drain(sieve);
            else if (isinf(sieve->shortlist.radius))
                cistern_sieve_scan(sieve, sieve->n_visits);
        }
        above = limit;
    }
}

/* False if it took the shortcut, and the neighbours that it found are out of its range. */
static bool read_cells(struct walk *walk, struct cistern_cells_query *query)
{
    const struct cistern_cells *cells = walk->cells;
    struct cistern_sieve *sieve = &walk->sieve;

    walk->nearest = query->nearest;
    walk->kernels->pick(&walk->band, &walk->all, -INFINITY, query->nearest);

    uint32_t home = walk->band.at[0];
    bool shortcut = walk->block_reach > 0 && isfinite(walk->reach) && walk->band.n == 1 &&
                    worth_of(walk, home) == 1;
    const uint8_t *first = cistern_cells_block(cells, cells->block_starts[home]);
    size_t bytes = (size_t)(cistern_cells_block(cells, cells->block_starts[home + 1]) - first);

    cistern_prefetch(first, CISTERN_MIN(bytes, EARLY_BYTES));
    cistern_query_tabulate(query);
    cistern_query_round(query, sieve->search);
    if (!shortcut) {
        walk_on(walk, -INFINITY, 0);
        return true;
    }
    sieve->next_check = 0;
    read_cell(walk, home);
    cistern_sieve_scan(sieve, sieve->n_visits);
    cistern_sieve_check(sieve);
    walk->n_read = 1;
    if (isinf(sieve->shortlist.radius)) {
        walk_on(walk, query->nearest, 1);
        return true;
    }
    take_shortcut(walk, home);
    cistern_sieve_drain(sieve);
    return !cistern_sieve_is_far(sieve) ||
           sieve->shortlist.radius <= SHORTCUT_RANGE * sieve->usual_radius;
}

bool cistern_cells_search(const struct cistern_cells *cells, struct cistern_search *search,
                          struct cistern_effort effort)
{
    struct cistern_cells_query *query = cistern_query_new(cells, search);
    size_t n_cells = cells->n_cells + CISTERN_LANES;
    uint32_t *room =
        cistern_search_scratch(search, CISTERN_CELLS_PICKS, 4 * n_cells * sizeof *room);

    if (!query || !room)
        return search->failed;
    struct walk walk = {
        .cells = cells,
        .query = query,
        .kernels = query->kernels,
        .reach = (float)effort.reach,
        .far_reach = (float)CISTERN_MAX(effort.reach, effort.far_reach),
        .block_reach = (float)effort.block_reach,
        .most_read = effort.most_cells ? (float)effort.most_cells : INFINITY,
        .cell_stride = effort.cell_stride,
        .all = { cells->numbers, query->keys, cells->n_cells },
    };

    walk.band = cistern_picks_in(&room, n_cells);
    walk.queue = cistern_picks_in(&room, n_cells);
    if (!cistern_sieve_begin(&walk.sieve, query, search, effort))
        return true;
    if (isinf(effort.sigmas)) {
        cistern_query_round(query, search);
        cistern_sieve_every_code(&walk.sieve);
    } else {
        cistern_query_rank(query, search);
        if (!read_cells(&walk, query)) {
            if (!cistern_sieve_begin(&walk.sieve, query, search, effort))
                return true;
            walk.n_read = 0;
            walk_on(&walk, -INFINITY, 0);
        }
        cistern_sieve_drain(&walk.sieve);
    }
    cistern_sieve_end(&walk.sieve);
    return true;
}
