/* Choosing how to search one segment. Each way may decline, and the scan never does. */
#include <float.h>

#include "base/util.h"
#include "collection/segment.h"

/* The shares of the allowed misses that go to cells and to blocks left unread. The rest go to
 * sketches. */
struct shares {
    double cells, blocks;
};

static const struct shares whole_cells = { 0.7, 0 }, some_blocks = { 0.3, 0.57 };

static const char *const tables = "tables", *const postings = "postings", *const scan = "scan";
static const struct cistern_effort exact = { INFINITY, INFINITY };

/* Rough costs in nanoseconds: of a search by the postings or the cells, */
static double cost_of_next_best(const struct cistern_segment *segment, double size)
{
    double n = (double)segment->rows->n;

    if (segment->postings)
        return 2000 + 10 * size + n * fmin(0.3, size / 800);
    return segment->cells ? 2000 + n * (0.5 + size / 200) : 1e15;
}

/* of finding a bucket, */
#define COST_OF_A_PROBE 100

/* and of asking whether a cell's entry passes a filter. */
#define COST_OF_A_LOOKUP 5

/* How many rows could be scored exactly in the time that the next best way takes, less `spent`. */
static size_t worth_scoring(const struct cistern_segment *segment,
                            const struct cistern_point *query, double spent)
{
    double size = (double)query->n, score = segment->postings ? 40 + size : 30 + size / 4;

    return (size_t)(fmax(cost_of_next_best(segment, size) - spent, 0) / score);
}

static bool by_formula(const struct cistern_segment *segment, struct cistern_search *search,
                       struct cistern_plan *plan, const struct cistern_request *request)
{
    const struct cistern_model *model = segment->model;

    if (!plan->made || plan->model != model->id) {
        plan->n_probes =
            model->family->plan(plan->probes, model, &search->query, request->threshold,
                                request->recall, &search->scratch[0]);
        plan->model = model->id;
        plan->made = true;
    }
    /* Probes count thrice, for the searches that then give up. */
    size_t most =
        worth_scoring(segment, &search->query, 3 * COST_OF_A_PROBE * (double)plan->n_probes);

    return plan->n_probes && most &&
           cistern_tables_search(segment->tables, search, plan->probes, plan->n_probes, most);
}

/* With rows skipped, the k nearest that are left lie as far out as a larger k would. */
static double effective_k(const struct cistern_search *search)
{
    return (double)search->k * (double)search->target.rows->n / (double)search->target.n_unskipped;
}

static bool by_votes(const struct cistern_segment *segment, struct cistern_search *search,
                     double misses)
{
    const struct cistern_curve *curve = segment->curve;
    double effort = cistern_curve_read(curve->reach, misses, effective_k(search), false);

    /* Skipped rows fill reservoirs, and calibration saw neither them nor a larger k. */
    return effort <= CISTERN_MOST_VOTE_EFFORT && search->k <= 100 &&
           search->target.n_unskipped >= search->target.rows->n / 8 * 7 &&
           cistern_tables_vote(segment->tables, search, effort);
}

/* Calibration saw only the nearest 100. The effort grows so slowly with k that aiming higher covers
 * a few times as many. Answers further out may need any effort. */
static constexpr double CALIBRATED_K = 100;
static constexpr double FURTHEST_K = 400;

static bool passes_horizon(const struct cistern_curve *curve, const struct cistern_search *search)
{
    if (search->k <= CISTERN_MAX_K)
        return effective_k(search) > FURTHEST_K;
    /* Under dot that depends on the query, which a plan for a device lacks. */
    return (search->scorer.metric == CISTERN_DOT && !search->query.n) ||
           search->floor < curve->horizon * cistern_cells_yardstick(search);
}

static struct cistern_effort effort_for(const struct cistern_segment *segment,
                                        const struct cistern_search *search, double misses,
                                        bool by_blocks)
{
    /* For any data: a normal error passes this many sigmas a third as often as `misses`. */
    struct cistern_effort safe = { INFINITY, sqrt(-2 * log(misses)) - 0.3 };
    const struct cistern_curve *curve = segment->tables ? nullptr : segment->curve;

    if (curve && segment->model->index.probes < segment->cells->n_cells)
        safe.most_cells = segment->model->index.probes;
    if (!curve || passes_horizon(curve, search))
        return safe;
    /* A floor from a threshold or another segment, or a filter, may leave answers near the edge. */
    double k = effective_k(search);
    bool edge = search->floor > -INFINITY || k > 1.5 * (double)search->k;

    if (search->k <= CISTERN_MAX_K && k > CALIBRATED_K)
        misses *= sqrt(CALIBRATED_K / k);
    double block_reach =
        cistern_curve_read(curve->block_reach, misses * some_blocks.blocks, k, false);

    by_blocks &= search->k <= CISTERN_MAX_K && !safe.most_cells && isfinite(block_reach);
    struct shares shares = by_blocks ? some_blocks : whole_cells;
    double by_cells = misses * shares.cells,
           by_sketches = misses * (1 - shares.cells - shares.blocks);

    return (struct cistern_effort){
        .reach = cistern_curve_read(curve->reach, by_cells, k, edge),
        .sigmas = fmin(cistern_curve_read(curve->sigmas, by_sketches, k, edge), safe.sigmas),
        /* What sufficed for near neighbours says nothing of a query that has none. */
        .usual = cistern_curve_usual(curve, k),
        .far_reach = cistern_curve_read_apart(curve->reach, misses * whole_cells.cells),
        .far_sigmas = fmin(cistern_curve_read_apart(curve->sigmas, by_sketches), safe.sigmas),
        .most_cells = safe.most_cells,
        .block_reach = by_blocks ? block_reach + FLT_MIN : 0,
    };
}

/* Ways that miss nothing, though weighted postings may pick other rows that score 0 unless
 * `every_tie`. */
static const char *search_fully(const struct cistern_segment *segment,
                                struct cistern_search *search, bool every_tie)
{
    if (segment->postings) {
        if (segment->postings->weighted)
            cistern_postings_weigh(segment->postings, search, every_tie);
        else
            cistern_postings_count(segment->postings, search);
        return postings;
    }
    if (!segment->cells || !cistern_cells_search(segment->cells, search, exact))
        cistern_search_scan(search);
    return scan;
}

void cistern_segment_search_exactly(const struct cistern_segment *segment,
                                    struct cistern_search *search)
{
    search_fully(segment, search, true);
}

/* An index must read further the fewer rows pass, while a scan reads less. */
static bool few_pass(const struct cistern_segment *segment, const struct cistern_search *search)
{
    size_t n = search->target.n_unskipped, all = segment->rows->n;

    if (segment->postings)
        return n < all / 2 && n <= worth_scoring(segment, &search->query, 0);
    return n < all / 4 && n * n <= 16 * all;
}

/* Past the horizon a search may read every sketch, and look every row up in the filter. */
static bool scan_beats_cells(const struct cistern_segment *segment,
                             const struct cistern_search *search)
{
    double lookups = COST_OF_A_LOOKUP * (double)segment->rows->n;

    return segment->curve && !segment->tables && passes_horizon(segment->curve, search) &&
           search->target.n_unskipped <= worth_scoring(segment, &search->query, -lookups);
}

bool cistern_segment_effort(const struct cistern_segment *segment, struct cistern_effort *out,
                            const struct cistern_search *search,
                            const struct cistern_request *request)
{
    *out = cistern_request_is_exact(request) || !segment->cells
               ? exact
               : effort_for(segment, search, 1 - request->recall, false);
    return !out->most_cells && (!search->target.skip || !few_pass(segment, search));
}

const char *cistern_segment_search(const struct cistern_segment *segment,
                                   struct cistern_search *search, struct cistern_plan *plan,
                                   const struct cistern_request *request)
{
    double misses = 1 - request->recall;

    if (search->target.skip && (few_pass(segment, search) || scan_beats_cells(segment, search))) {
        cistern_search_scan(search);
        return scan;
    }
    if (cistern_request_is_exact(request))
        return search_fully(segment, search, request->recall > CISTERN_MOST_APPROXIMATE);
    if (segment->tables &&
        (request->has_threshold ? by_formula(segment, search, plan, request)
                                : segment->curve && by_votes(segment, search, misses)))
        return tables;
    if (segment->cells &&
        cistern_cells_search(segment->cells, search, effort_for(segment, search, misses, true)))
        return segment->cells->n_cells > 1 ? tables : scan;
    return search_fully(segment, search, false);
}
