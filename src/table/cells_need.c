/* For calibration: the effort that a search would have needed to find a given neighbour. */
#include "table/cells_group.h"
#include "table/cells_reach.h"

/* Earlier runs of a cell hold earlier rows. */
static size_t entry_of(const struct cistern_cells *cells, uint32_t cell, uint32_t row)
{
    size_t entry = cells->starts[cell];

    while (entry + CISTERN_GROUPED_RUN < cells->starts[cell + 1] &&
           cells->coded[entry + CISTERN_GROUPED_RUN].row < row)
        entry += CISTERN_GROUPED_RUN;
    while (cells->coded[entry].row != row)
        entry++;
    return entry;
}

/* Of the sketch that is `nth` from the start of the visit. An outlier, always scored, has
 * -INFINITY. */
static float value_of(const struct cistern_cells_query *query, struct cistern_block_visit visit,
                      size_t nth, float sigmas)
{
    uint32_t at[2 * CISTERN_LANES];
    float values[2 * CISTERN_LANES];
    struct cistern_picks picks = { at, values };
    struct cistern_sketch_scan scan = query->scan;

    scan.sigmas = sigmas;
    visit = cistern_visit_after(visit, nth / CISTERN_LANES);
    query->kernels->scan_sketches(&picks, &scan, &visit, 1, 1);
    for (size_t i = 0; i < picks.n; i++)
        if (at[i] - visit.first == nth % CISTERN_LANES)
            return values[i];
    return -INFINITY;
}

static struct cistern_block_visit visit_summaries(const struct cistern_cells_query *query,
                                                  uint32_t cell)
{
    struct cistern_block_visit visit = cistern_query_visit(query, cell);

    visit.block = query->cells->summary_starts[cell];
    return visit;
}

static float reach_needed(const struct cistern_cells_query *query, const struct cistern_picks *all,
                          struct cistern_ruler ruler, float cost)
{
    return cistern_gap_to(ruler, cost) *
           cistern_toll((float)query->kernels->count_at_most(all->values, all->n, cost));
}

static struct cistern_effort effort_for(const struct cistern_cells_query *query,
                                        const struct cistern_picks *summaries, float nearest,
                                        const struct cistern_need *need)
{
    const struct cistern_cells *cells = query->cells;
    struct cistern_picks keys = { cells->numbers, query->keys, cells->n_cells };
    struct cistern_block_visit visit = cistern_query_visit(query, need->cell);
    size_t nth = entry_of(cells, need->cell, need->row) - visit.first;
    float radius = cistern_query_cost(query, need->merit), key = query->keys[need->cell];
    float summary = value_of(query, visit_summaries(query, need->cell), nth / CISTERN_LANES, 0);
    /* A sketch's bound falls in proportion to the sigmas, so two readings give the line. */
    float estimate = value_of(query, visit, nth, 0),
          sigma = estimate - value_of(query, visit, nth, 1);

    return (struct cistern_effort){
        .reach = reach_needed(query, &keys, cistern_cell_ruler(query, query->nearest, radius), key),
        .sigmas = estimate > radius && sigma > 0 ? (estimate - radius) / sigma : 0,
        .block_reach = key > query->nearest
                           ? reach_needed(query, summaries,
                                          cistern_block_ruler(query, nearest, radius), summary)
                           : 0,
    };
}

void cistern_cells_needs(const struct cistern_cells *cells, struct cistern_need *needs, size_t n,
                         struct cistern_search *search)
{
    const struct cistern_cells_query *query = cistern_query_of(search);
    size_t capacity = cells->block_starts[cells->n_cells] + CISTERN_LANES;
    uint32_t *room =
        cistern_search_scratch(search, CISTERN_CELLS_SUMMARIES, 2 * capacity * sizeof *room);
    float nearest = -INFINITY, farthest = INFINITY;

    if (!room)
        return;
    struct cistern_picks summaries = cistern_picks_in(&room, capacity);

    for (uint32_t cell = 0; cell < cells->n_cells; cell++)
        for (struct cistern_block_visit visit = visit_summaries(query, cell);
             visit.block < cells->summary_starts[cell + 1]; visit.block++)
            query->kernels->scan_sketches(&summaries, &query->scan, &visit, 1, 1);
    query->kernels->clamp(&nearest, &farthest, summaries.values, summaries.n);
    for (size_t i = 0; i < n; i++)
        needs[i].effort = effort_for(query, &summaries, nearest, &needs[i]);
}
