/* Searching postings: lists are walked into a tally for each row, and a sweep adds the columns. */
#include <float.h>

#include "base/util.h"
#include "mix.h"
#include "table/postings.h"
#include "table/shortlist.h"

enum {
    TERMS,
    COLUMNS,
    WEIGHTS,
    TOUCHED,
    PLANES
};

/* In a tally: the row has been offered already. Counts stay below it. */
enum {
    SETTLED = 0x8000
};

/* With fewer list entries than one for this many rows, visiting them beats a sweep. */
enum {
    ROWS_A_VISIT = 48
};

void cistern_postings_find(const struct cistern_term **terms,
                           const struct cistern_postings *postings,
                           const struct cistern_point *query)
{
    enum {
        AHEAD = 16
    };

    for (size_t i = 0; i < query->n + AHEAD; i++) {
        if (i < query->n) {
            terms[i] =
                postings->terms + cistern_below(cistern_mix(query->tokens[i]), postings->n_homes);
            cistern_prefetch(terms[i], 3 * sizeof **terms);
        }
        if (i < AHEAD)
            continue;
        uint64_t key = cistern_mix(query->tokens[i - AHEAD]);
        const struct cistern_term *term = terms[i - AHEAD];

        while (term->count && term->key < key)
            term++;
        terms[i - AHEAD] = term->count && term->key == key ? term : NULL;
    }
}

static const uint32_t *list_of(const struct cistern_postings *postings,
                               const struct cistern_term *term)
{
    return term->count == 1 && !postings->weighted ? &term->at : postings->lists + term->at;
}

static void prefetch_list(const struct cistern_postings *postings, const struct cistern_term *term)
{
    size_t bytes = CISTERN_MIN(term->count, 128) * sizeof(uint32_t);

    cistern_prefetch(list_of(postings, term), bytes);
    if (postings->weighted)
        cistern_prefetch(postings->weights + term->at, bytes);
}

static const void *column_at(const struct cistern_postings *postings, size_t column)
{
    return postings->columns + column * postings->column_bytes;
}

/* ---- Counting shared tokens ---- */

struct counting {
    const struct cistern_postings *postings;
    struct cistern_search *search;
    const struct cistern_term **lists;
    const uint64_t **maps;
    size_t n_lists, n_entries, n_maps;
    uint16_t *counts;

    double bar;       /* The least merit still of use, */
    uint16_t least;   /* and the fewest shared tokens that can give it. */
    size_t ties_left; /* After so many rows tie with the k-th, only better ones are of use. */
};

static void sort_out_terms(struct counting *counting)
{
    const struct cistern_postings *postings = counting->postings;

    cistern_postings_find(counting->lists, postings, &counting->search->query);
    for (size_t i = 0; i < counting->search->query.n; i++) {
        const struct cistern_term *term = counting->lists[i];

        if (term && term->count >= postings->frequent) {
            counting->maps[counting->n_maps++] = column_at(postings, term->at);
        } else if (term) {
            counting->lists[counting->n_lists++] = term;
            counting->n_entries += term->count;
        }
    }
    for (size_t i = 0; i < CISTERN_MAP_GROUP; i++)
        counting->maps[counting->n_maps + i] = column_at(postings, 0);
}

/* Lists the rows met in `touched`, unless that is NULL, and returns how many. */
static size_t walk_lists(const struct counting *counting, uint32_t *touched)
{
    enum {
        AHEAD = 6
    };
    uint16_t *counts = counting->counts;
    size_t n = 0;

    for (size_t i = 0; i < counting->n_lists + AHEAD; i++) {
        if (i < counting->n_lists)
            prefetch_list(counting->postings, counting->lists[i]);
        if (i < AHEAD)
            continue;
        const uint32_t *row = list_of(counting->postings, counting->lists[i - AHEAD]);
        const uint32_t *end = row + counting->lists[i - AHEAD]->count;

        for (; touched && row < end; row++) {
            touched[n] = *row;
            n += counts[*row]++ == 0;
        }
#pragma GCC unroll 4
        for (; row < end; row++)
            counts[*row]++;
    }
    counting->search->touched += counting->n_entries;
    return n;
}

static double merit_of(const struct counting *counting, uint32_t row, size_t common)
{
    const struct cistern_search *search = counting->search;
    size_t size = counting->postings->sizes[row];

    if (size == UINT16_MAX)
        size = cistern_point_at(&search->target.rows->points, row).n;
    return cistern_overlap_merit(&search->scorer, CISTERN_MIN(common, size), search->query.n, size);
}

static void raise_bar(struct counting *counting, double bar)
{
    double count = ceil(bar * (double)counting->search->query.n * (1 - 1e-12));

    counting->bar = bar;
    counting->least = (uint16_t)CISTERN_MAX(CISTERN_MIN(count, SETTLED), 1);
}

static void offer(struct counting *counting, uint32_t row, size_t common)
{
    struct cistern_search *search = counting->search;
    double merit = merit_of(counting, row, common);

    if (merit < counting->bar)
        return;
    bool tie = merit == search->floor && cistern_search_count(search) == search->k;

    cistern_search_offer(search, row, merit);
    if (search->floor > counting->bar)
        raise_bar(counting, search->floor);
    else if (tie && counting->ties_left)
        counting->ties_left--;
    else if (tie)
        raise_bar(counting, merit * (1 + 1e-10));
}

/* In list entries. Where columns alone can reach the bar, most rows need each one looked up. */
static size_t visit_cost(const struct counting *counting)
{
    return counting->n_entries *
           (counting->n_maps < counting->least ? 1 : 1 + counting->n_maps / 4);
}

/* Settles the rows that the lists name. True if no other row can reach the floor. */
static bool visit(struct counting *counting, uint32_t *touched)
{
    size_t n = walk_lists(counting, touched);

    for (size_t i = 0; i < n; i++) {
        uint32_t row = touched[i];
        size_t common = counting->counts[row];

        counting->counts[row] = SETTLED;
        if (common + counting->n_maps < counting->least ||
            merit_of(counting, row, common + counting->n_maps) < counting->bar)
            continue;
        for (size_t map = 0; map < counting->n_maps; map++)
            common += cistern_bit(counting->maps[map], row);
        offer(counting, row, common);
    }
    if (counting->n_maps >= counting->least)
        return false;
    for (size_t i = 0; i < n; i++)
        counting->counts[touched[i]] = 0;
    return true;
}

/* Jaccard reaches t when common >= (query + item) * t / (1 + t). The slope errs low. */
static void set_bar(struct cistern_count_sweep *sweep, const struct counting *counting)
{
    double share = counting->search->scorer.containment ? 0 : counting->bar / (1 + counting->bar);

    sweep->least = counting->least;
    sweep->fixed = (uint16_t)CISTERN_MIN(counting->search->query.n, UINT16_MAX);
    sweep->slope = (uint16_t)(share * 65535.99);
}

/* For a query that shares too many tokens to count in 15 bits. */
static void count_widely(struct counting *counting)
{
    size_t n_rows = counting->search->target.rows->n;
    uint32_t *counts = cistern_search_tallies(counting->search, sizeof *counts);

    if (!counts)
        return;
    for (size_t i = 0; i < counting->n_lists; i++)
        for (size_t at = 0; at < counting->lists[i]->count; at++)
            counts[list_of(counting->postings, counting->lists[i])[at]]++;
    for (size_t map = 0; map < counting->n_maps; map++)
        for (size_t word = 0; word < cistern_bitset_words(n_rows); word++)
            for (uint64_t bits = counting->maps[map][word]; bits; bits &= bits - 1)
                counts[64 * word + (size_t)__builtin_ctzll(bits)]++;
    for (uint32_t row = 0; row < n_rows; row++) {
        offer(counting, row, counts[row]);
        counts[row] = 0;
    }
    counting->search->touched +=
        counting->n_entries + counting->n_maps * cistern_bitset_words(n_rows);
}

static void sweep_rows(struct counting *counting, uint64_t *planes)
{
    enum {
        TILE_ROWS = 64 * CISTERN_TILE_WORDS
    };
    struct cistern_search *search = counting->search;
    const struct cistern_search_kernels *kernels = search->scorer.kernels;
    size_t n_rows = search->target.rows->n, n_words = counting->postings->column_bytes / 8;
    struct cistern_count_sweep sweep = { counting->counts, counting->postings->sizes, planes,
                                         cistern_log2_ceil(counting->n_maps + 1) };
    struct cistern_hit hits[CISTERN_SWEEP_HITS];

    for (size_t row = 0; row < n_rows;) {
        size_t end = CISTERN_MIN(row + TILE_ROWS, n_rows);

        kernels->add_bitmaps(planes, CISTERN_MAX(sweep.n_planes, 3), counting->maps,
                             counting->n_maps, row / 64,
                             CISTERN_MIN(n_words - row / 64, CISTERN_TILE_WORDS));
        while (row < end) {
            set_bar(&sweep, counting);
            for (size_t i = 0, n = kernels->sweep_counts(hits, &sweep, &row, end); i < n; i++)
                if (hits[i].value < SETTLED)
                    offer(counting, hits[i].at, (size_t)hits[i].value);
        }
    }
    search->touched += counting->n_maps * n_words;
}

void cistern_postings_count(const struct cistern_postings *postings, struct cistern_search *search,
                            bool every_tie)
{
    size_t n = search->query.n, most_visits = search->target.rows->n / ROWS_A_VISIT;

    struct counting counting = {
        .postings = postings,
        .search = search,
        .lists = cistern_search_scratch(search, TERMS, n * sizeof(void *)),
        .maps = cistern_search_scratch(search, COLUMNS, (n + CISTERN_MAP_GROUP) * sizeof(void *)),
        .counts = cistern_search_tallies(search, sizeof(uint16_t)),
        .ties_left = every_tie ? SIZE_MAX : search->k,
    };
    uint32_t *touched =
        cistern_search_scratch(search, TOUCHED, (most_visits + 1) * sizeof *touched);
    uint64_t *planes = cistern_search_scratch(
        search, PLANES, CISTERN_MAX_PLANES * CISTERN_TILE_WORDS * sizeof *planes);

    if (search->failed)
        return;
    sort_out_terms(&counting);
    raise_bar(&counting, search->floor);
    if (counting.n_lists + counting.n_maps < counting.least)
        return;
    if (counting.n_lists + counting.n_maps >= SETTLED) {
        count_widely(&counting);
    } else if (visit_cost(&counting) > most_visits) {
        walk_lists(&counting, NULL);
        sweep_rows(&counting, planes);
    } else if (!visit(&counting, touched)) {
        sweep_rows(&counting, planes);
    }
}

/* ---- Adding weights ---- */

/* Walks the lists and collects the columns. Returns how far a row's sum may be from its cosine. */
static float gather_weights(const struct cistern_postings *postings, struct cistern_search *search,
                            const struct cistern_term **terms, struct cistern_weight_sweep *sweep)
{
    const struct cistern_point *query = &search->query;
    double scale = 1 / sqrt(query->square), error = (double)(query->n + 8) * FLT_EPSILON;

    cistern_postings_find(terms, postings, query);
    for (size_t i = 0; i < query->n; i++)
        if (terms[i] && terms[i]->count < postings->frequent)
            prefetch_list(postings, terms[i]);
    for (size_t i = 0; i < query->n; i++) {
        const struct cistern_term *term = terms[i];
        float weight = (float)(query->values[i] * scale);

        if (term && term->count >= postings->frequent) {
            weight *= postings->steps[term->at];
            error += fabsf(weight);
            ((const void **)sweep->columns)[sweep->n_columns] = column_at(postings, term->at);
            ((float *)sweep->weights)[sweep->n_columns++] = weight;
            search->touched += postings->column_bytes / 8;
        } else if (term) {
            for (size_t at = term->at, end = at + term->count; at < end; at++)
                sweep->sums[postings->lists[at]] += weight * postings->weights[at];
            search->touched += term->count;
        }
    }
    return (float)error;
}

void cistern_postings_weigh(const struct cistern_postings *postings, struct cistern_search *search,
                            bool every_tie)
{
    size_t n = search->query.n, n_rows = search->target.rows->n;
    const struct cistern_term **terms = cistern_search_scratch(search, TERMS, n * sizeof(void *));
    struct cistern_weight_sweep sweep = {
        .sums = cistern_search_tallies(search, sizeof(float)),
        .columns = cistern_search_scratch(search, COLUMNS, n * sizeof(void *)),
        .weights = cistern_search_scratch(search, WEIGHTS, n * sizeof(float)),
    };
    struct cistern_shortlist shortlist = cistern_shortlist_begin(search, TOUCHED, PLANES);
    struct cistern_hit hits[CISTERN_SWEEP_HITS];

    if (search->failed)
        return;
    float error = gather_weights(postings, search, terms, &sweep);

    shortlist.radius = -(float)search->floor;
    for (size_t row = 0; row < n_rows;) {
        /* k rows are as good as sharing nothing, or the threshold is above that. */
        bool past_zero = search->floor > 0 || shortlist.radius < 0 ||
                         (shortlist.n_bounds == search->k && shortlist.radius <= error);

        sweep.least = -shortlist.radius - error;
        if (past_zero && !every_tie)
            sweep.least = CISTERN_MAX(sweep.least, FLT_TRUE_MIN);
        size_t n_hits = search->scorer.kernels->sweep_weights(hits, &sweep, &row, n_rows);
        for (size_t i = 0; i < n_hits; i++)
            if (hits[i].at < n_rows && cistern_is_head(search->target.copies, hits[i].at) &&
                cistern_head_wanted(&search->target, hits[i].at))
                cistern_shortlist_add(&shortlist, hits[i].at, -hits[i].value, error);
    }
    cistern_shortlist_score(&shortlist);
}
