#include "collection/curve.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"
#include "collection/segment.h"
#include "mix.h"

enum {
    MOST_K = 100,
    MOST_SAMPLES = 1000,
    LEAST_SAMPLES = 400,
    ROWS_A_SAMPLE = 100,
    CELLS_A_SHOWN_CELL = 8,
    SAMPLES_AN_UNUSUAL_ONE = 20,
    SAMPLES_A_HARD_ONE = 10,
    USUAL_SPREADS = 4
};

/* So many of a query's nearest count for each demand. */
static const size_t depth[CISTERN_DEMANDS] = { 1, 10, MOST_K, 10, 10 };

struct calibration {
    const struct cistern_segment *segment;
    const uint32_t *homes;
    struct cistern_scorer scorer;
    size_t n_samples;
    struct cistern_effort *needs[CISTERN_DEMANDS]; /* By sample and rank. A reach of -1: none. */
    double *merits;                                /* The k-th, by demand and sample. */
    uint64_t *hidden;                              /* The rows that searches apart skip. */
};

static void begin_sample(const struct calibration *calibration, struct cistern_search *search,
                         size_t sample, size_t k)
{
    const struct cistern_segment *segment = calibration->segment;
    size_t n = segment->rows->n, first = sample * n / calibration->n_samples;
    uint32_t stride = (uint32_t)((sample + 1) * n / calibration->n_samples - first);
    size_t row = first + cistern_below(cistern_random(segment->model->seed ^ n, sample), stride);
    struct cistern_point query = cistern_point_at(&segment->rows->points, row);

    cistern_search_begin(search, &calibration->scorer, &query, k, -INFINITY);
    search->target = (struct cistern_target){ segment->rows, &segment->copies, .n_unskipped = n,
                                              .excluded = row };
}

static void note_needs(const struct calibration *calibration, struct cistern_search *search,
                       size_t sample, size_t first_demand, size_t last_demand)
{
    const struct cistern_cells *cells = calibration->segment->cells;
    struct cistern_need needs[2 * MOST_K];
    struct cistern_effort *places[2 * MOST_K];
    struct cistern_effort effort = { .reach = INFINITY, .sigmas = 3.5 };
    size_t n, n_needs = 0;

    effort.cell_stride = first_demand == CISTERN_APART ? CELLS_A_SHOWN_CELL : 0;
    if (!cistern_cells_search(cells, search, effort))
        return;
    const struct cistern_found *truth = cistern_search_end(search, &n);

    if (n == 0 || search->failed)
        return;
    for (size_t demand = first_demand; demand <= last_demand; demand++) {
        size_t k = CISTERN_MIN(depth[demand], n);

        for (size_t rank = 0; rank < k; rank++) {
            uint32_t row = truth[rank].row;

            /* A copy is found with its head. */
            if (!cistern_is_head(search->target.copies, row))
                continue;
            places[n_needs] = calibration->needs[demand] + sample * depth[demand] + rank;
            needs[n_needs++] =
                (struct cistern_need){ calibration->homes[row], row,
                                       truth[demand == CISTERN_EDGE ? rank : k - 1].merit };
        }
        if (demand <= CISTERN_TOP_100)
            calibration->merits[demand * calibration->n_samples + sample] =
                truth[k - 1].merit / cistern_cells_yardstick(search);
    }
    cistern_cells_needs(cells, needs, n_needs, search);
    for (size_t i = 0; i < n_needs; i++)
        *places[i] = needs[i].effort;
}

static void measure_cells(const struct calibration *calibration, struct cistern_search *search,
                          size_t sample)
{
    begin_sample(calibration, search, sample, MOST_K);
    note_needs(calibration, search, sample, CISTERN_TOP_1, CISTERN_EDGE);
    if (sample % 2)
        return;
    begin_sample(calibration, search, sample, depth[CISTERN_APART]);
    search->target.skip = calibration->hidden;
    search->target.n_unskipped = search->target.rows->n / CELLS_A_SHOWN_CELL + 1;
    note_needs(calibration, search, sample, CISTERN_APART, CISTERN_APART);
}

/* How many of the true k, whose worst has `merit`, votes find. If they decline, a search is exact.
 */
static size_t found_by_votes(const struct calibration *calibration, struct cistern_search *search,
                             size_t sample, size_t k, double merit, double effort)
{
    size_t n, good = 0;

    begin_sample(calibration, search, sample, k);
    if (!cistern_tables_vote(calibration->segment->tables, search, effort))
        return k;
    for (const struct cistern_found *found = cistern_search_end(search, &n); good < n; good++)
        if (found[good].merit < merit)
            break;
    return good;
}

static void measure_votes(const struct calibration *calibration, struct cistern_search *search,
                          size_t sample)
{
    double merits[MOST_K];
    size_t n;

    begin_sample(calibration, search, sample, MOST_K);
    cistern_segment_search_exactly(calibration->segment, search);
    const struct cistern_found *truth = cistern_search_end(search, &n);
    for (size_t rank = 0; rank < n; rank++)
        merits[rank] = truth[rank].merit;

    for (size_t demand = 0; demand < CISTERN_EDGE && n; demand++) {
        struct cistern_effort *needs = calibration->needs[demand] + sample * depth[demand];
        size_t k = CISTERN_MIN(depth[demand], n), done = 0;

        for (int step = 0; done < k && !search->failed; step++) {
            double effort = exp2(step / 2.0);
            bool possible = effort <= CISTERN_MOST_VOTE_EFFORT;
            size_t good =
                possible ? found_by_votes(calibration, search, sample, k, merits[k - 1], effort)
                         : k;

            for (; done < good; done++)
                needs[done] = (struct cistern_effort){ possible ? effort : INFINITY };
        }
    }
}

static cistern_status measure(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct calibration *calibration = context;
    struct cistern_search search = {};

    for (size_t sample = begin; sample < end && !search.failed; sample++)
        (calibration->homes ? measure_cells : measure_votes)(calibration, &search, sample);
    cistern_search_free(&search);
    return search.failed ? cistern_no_memory(err) : CISTERN_OK;
}

enum effort_part {
    REACH,
    SIGMAS,
    BLOCK_REACH
};

/* Sorts one part of the efforts of those samples whose k-th merit is at most `most`. */
static size_t sort_needs(struct cistern_pair *pairs, const struct calibration *calibration,
                         size_t demand, enum effort_part part, double most)
{
    const struct cistern_effort *needs = calibration->needs[demand];
    size_t n_samples = calibration->n_samples, n = 0;

    for (size_t i = 0; i < n_samples * depth[demand]; i++) {
        float value = (float)(part == REACH    ? needs[i].reach
                              : part == SIGMAS ? needs[i].sigmas
                                               : needs[i].block_reach);
        uint32_t bits;

        memcpy(&bits, &value, sizeof bits); /* Floats that are not negative sort as their bits. */
        if (needs[i].reach >= 0 &&
            calibration->merits[CISTERN_TOP_10 * n_samples + i / depth[demand]] <= most)
            pairs[n++] = (struct cistern_pair){ .key = bits, .value = value };
    }
    cistern_sort_pairs(pairs, pairs + n, n);
    return n;
}

/* How many of `n` needs a rung may leave unmet. It aims high by the standard error of its share. A
 * query's neighbours are alike, so they count for fewer than their number. */
static size_t unmet_at(size_t rung, size_t n, size_t k)
{
    double expected = exp2(-(double)rung / 2) * (double)n;

    return (size_t)fmax(expected - sqrt(expected * sqrt((double)k)), 0);
}

/* Misses must not all fall on one kind of query. So the samples with the farthest neighbours, up to
 * the merit `hard`, may have only twice their share. */
static void take_quantiles(float rungs[CISTERN_RUNGS], const struct calibration *calibration,
                           size_t demand, enum effort_part part, double hard,
                           struct cistern_pair *pairs)
{
    size_t n = sort_needs(pairs, calibration, demand, part, INFINITY);

    for (size_t rung = 0; rung < CISTERN_RUNGS; rung++) {
        size_t unmet = unmet_at(rung, n, depth[demand]);

        if (unmet)
            rungs[rung] = pairs[n - unmet].value;
        else /* The sample cannot speak for so small a share. */
            rungs[rung] =
                n && rung ? 1.1F * CISTERN_MAX(pairs[n - 1].value, rungs[rung - 1]) : INFINITY;
    }
    n = sort_needs(pairs, calibration, demand, part, hard);
    for (size_t rung = 2; rung < CISTERN_RUNGS; rung++) {
        size_t unmet = unmet_at(rung - 2, n, depth[demand]);

        rungs[rung] = fmaxf(rungs[rung], unmet ? pairs[n - unmet].value : rungs[rung - 1]);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Merits are in ascending order. A sizeable minority, such as the rows between clusters, may lie
 * well beyond the spread of the rest. All the misses would fall on queries like those. */
static double least_usual(const double *merits, size_t n)
{
    double median = merits[n / 2], spread = merits[n * 3 / 4] - median;

    return fmax(merits[n / SAMPLES_AN_UNUSUAL_ONE], median - USUAL_SPREADS * spread);
}

/* Gives the tenth merit that only the hardest samples are at or below. */
static double take_merits(struct cistern_curve *out, const double *merits, size_t n)
{
    double sorted[MOST_SAMPLES], hard = 0;

    out->horizon = 0;
    for (size_t sample = 0; sample < n; sample++)
        out->horizon += merits[CISTERN_TOP_100 * n + sample] / (double)n;
    for (size_t demand = 0; demand <= CISTERN_TOP_100; demand++, merits += n) {
        qsort(memcpy(sorted, merits, n * sizeof *merits), n, sizeof *sorted, ascending);
        out->usual[demand] = least_usual(sorted, n);
        hard = demand == CISTERN_TOP_10 ? sorted[n / SAMPLES_A_HARD_ONE] : hard;
    }
    return hard;
}

static void take_curve(struct cistern_curve *out, const struct calibration *calibration,
                       struct cistern_pair *pairs)
{
    double hard = take_merits(out, calibration->merits, calibration->n_samples);

    for (size_t demand = 0; demand < CISTERN_DEMANDS; demand++) {
        /* Votes note no merits, and the last two demands are hard for every sample. */
        double own = calibration->homes && demand <= CISTERN_TOP_100 ? hard : -INFINITY;

        take_quantiles(out->reach[demand], calibration, demand, REACH, own, pairs);
        take_quantiles(out->sigmas[demand], calibration, demand, SIGMAS, own, pairs);
        take_quantiles(out->block_reach[demand], calibration, demand, BLOCK_REACH, own, pairs);
    }
    /* A row's nearest is often a near-copy, where a query's may lie as far out as a row's tenth. */
    for (size_t rung = 0; calibration->homes && rung < CISTERN_RUNGS; rung++) {
        float (*parts[])[CISTERN_RUNGS] = { out->reach, out->sigmas, out->block_reach };

        for (size_t i = 0; i < CISTERN_COUNT(parts); i++)
            parts[i][CISTERN_TOP_1][rung] =
                fmaxf(parts[i][CISTERN_TOP_1][rung], parts[i][CISTERN_EDGE][rung]);
    }
}

cistern_status cistern_calibrate(struct cistern_curve *out, const struct cistern_segment *segment,
                                 const uint32_t *homes, const struct cistern_workshop *shop,
                                 cistern_error *err)
{
    size_t n_rows = segment->rows->n, wanted = homes ? n_rows / ROWS_A_SAMPLE : 0;
    size_t n = CISTERN_MIN(n_rows, CISTERN_MIN(CISTERN_MAX(wanted, LEAST_SAMPLES), MOST_SAMPLES));
    struct calibration calibration = {
        segment, homes, { shop->kernels, segment->model->shape.metric }, n
    };
    struct cistern_effort *needs = nullptr;
    struct cistern_pair *pairs = nullptr;
    cistern_status status = CISTERN_ENOMEM;
    size_t all_depths = 0;

    for (size_t demand = 0; demand < CISTERN_DEMANDS; demand++)
        all_depths += depth[demand];
    if (CISTERN_NEW_ARRAY(shop, needs, n * all_depths, err) &&
        CISTERN_NEW_ARRAY(shop, pairs, 2 * n * MOST_K, err) &&
        CISTERN_NEW_ARRAY(shop, calibration.merits, CISTERN_COUNT(out->usual) * n, err) &&
        CISTERN_NEW_ARRAY(shop, calibration.hidden, cistern_bitset_words(n_rows), err)) {
        for (size_t row = 0; homes && row < n_rows; row++)
            if (homes[row] % CELLS_A_SHOWN_CELL)
                cistern_bit_set(calibration.hidden, row);
        for (size_t demand = 0, at = 0; demand < CISTERN_DEMANDS; at += n * depth[demand++])
            calibration.needs[demand] = needs + at;
        for (size_t i = 0; i < n * all_depths; i++)
            needs[i].reach = -1;
        status = cistern_parallel(shop->team, n, 16, measure, &calibration, err);
    }
    if (status == CISTERN_OK)
        take_curve(out, &calibration, pairs);
    cistern_array_free(calibration.merits);
    cistern_array_free(calibration.hidden);
    cistern_array_free(needs);
    cistern_array_free(pairs);
    return status;
}

static double between(double low, double high, double share)
{
    return share <= 0 ? low : isinf(low) || isinf(high) ? INFINITY : low + (high - low) * share;
}

static double at_misses(const float rungs[CISTERN_RUNGS], double place)
{
    size_t rung = (size_t)place;

    return rung + 1 < CISTERN_RUNGS ? between(rungs[rung], rungs[rung + 1], place - (double)rung)
                                    : INFINITY;
}

double cistern_curve_read(const float rungs[CISTERN_DEMANDS][CISTERN_RUNGS], double misses,
                          double k, bool edge)
{
    double place = -2 * log2(misses), decade = CISTERN_MIN(log10(k), CISTERN_TOP_100);
    size_t demand = (size_t)decade;
    double effort = between(at_misses(rungs[demand], place), at_misses(rungs[demand + 1], place),
                            decade - (double)demand);

    return edge ? CISTERN_MAX(effort, at_misses(rungs[CISTERN_EDGE], place)) : effort;
}

double cistern_curve_read_apart(const float rungs[CISTERN_DEMANDS][CISTERN_RUNGS], double misses)
{
    return at_misses(rungs[CISTERN_APART], -2 * log2(misses));
}

double cistern_curve_usual(const struct cistern_curve *curve, double k)
{
    double decade = CISTERN_MIN(log10(k), CISTERN_TOP_100);
    size_t demand = CISTERN_MIN((size_t)decade, CISTERN_TOP_10);

    return between(curve->usual[demand], curve->usual[demand + 1], decade - (double)demand);
}
