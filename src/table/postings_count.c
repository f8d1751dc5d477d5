/* Searching postings by counting shared tokens.
 *
 * Counts are bit-sliced: plane p holds bit p of every place's count, so one instruction adds or
 * compares hundreds. The query's lists are counted first. A sweep then adds its columns a tile at a
 * time, outwards from the query's own size, where the bar rises soonest. It passes over sizes that
 * can no longer reach the bar. Where lists are short, visiting their rows may spare the sweep. */
#include "table/postings.h"

enum {
    TERMS,
    COLUMNS,
    VISITED,
    LIST_PLANES,
    TILE_PLANES
};

enum {
    MOST_SHARED = (1 << CISTERN_MAX_PLANES) - 1,

    /* The ways to count lists, by how many rows there are for each entry. */
    ROWS_A_VISIT = 160,
    ROWS_A_RIPPLE = 8,

    LISTS_AHEAD = 16
};

struct counting {
    const struct cistern_postings *postings;
    struct cistern_search *search;
    const struct cistern_term **lists;
    const uint64_t **maps;
    size_t n_lists, n_entries, n_maps;
    size_t n_words; /* In a column. */

    const uint16_t *settled; /* By place, after a visit: not zero if it needs no more thought. */
    struct cistern_planes listed, tile;
    size_t n_listed; /* The lists that are in `listed`. */

    double bar;   /* The least merit still of use, */
    size_t least; /* the fewest shared tokens that can give it, */
    double share; /* and the share of both sets' tokens that they must be. */
};

static void sort_out_terms(struct counting *counting)
{
    const struct cistern_postings *postings = counting->postings;

    cistern_postings_find(counting->lists, postings, &counting->search->query);
    for (size_t i = 0; i < counting->search->query.n; i++) {
        const struct cistern_term *term = counting->lists[i];

        if (term && term->count >= postings->frequent) {
            counting->maps[counting->n_maps++] = cistern_postings_column(postings, term->at);
        } else if (term) {
            counting->lists[counting->n_lists++] = term;
            counting->n_entries += term->count;
        }
    }
    for (size_t i = 0; i < 2 * CISTERN_MAP_GROUP; i++)
        counting->maps[counting->n_maps + i] = cistern_postings_column(postings, 0);
    for (size_t i = 0; i < CISTERN_MIN(counting->n_lists, LISTS_AHEAD); i++)
        cistern_prefetch_list(postings, counting->lists[i]);
    counting->search->touched += counting->n_entries;
}

/* Gives list i and sets *end. Lists are read in order, so it asks for a later one. */
static const uint32_t *open_list(const struct counting *counting, const uint32_t **end, size_t i)
{
    const uint32_t *list = cistern_postings_list(counting->postings, counting->lists[i]);

    if (i + LISTS_AHEAD < counting->n_lists)
        cistern_prefetch_list(counting->postings, counting->lists[i + LISTS_AHEAD]);
    *end = list + counting->lists[i]->count;
    return list;
}

/* ---- The bar ---- */

/* Jaccard reaches t when common >= (query + item) * t / (1 + t). Rounding errs low. */
static void raise_bar(struct counting *counting, double bar)
{
    double low = bar * (1 - 1e-12);

    counting->bar = bar;
    counting->least = (size_t)(CISTERN_MIN(low, 2) * (double)counting->search->query.n) + 1;
    counting->share = counting->search->scorer.containment ? 0 : CISTERN_MIN(low / (1 + low), 1);
}

/* The count that this place needs, and every later one. */
static size_t needed_at(const struct counting *counting, size_t place)
{
    size_t both = counting->search->query.n + counting->postings->sizes[place];

    return CISTERN_MAX(counting->least,
                       (size_t)(int64_t)(counting->share * (double)(int64_t)both) + 1);
}

static double merit_of(const struct counting *counting, size_t place, size_t common)
{
    const struct cistern_search *search = counting->search;
    size_t size = counting->postings->sizes[place];

    if (size == UINT16_MAX)
        size = cistern_point_at(&search->target.rows->points, counting->postings->rows[place]).n;
    return cistern_overlap_merit(&search->scorer, CISTERN_MIN(common, size), search->query.n, size);
}

static void offer(struct counting *counting, size_t place, size_t common)
{
    struct cistern_search *search = counting->search;
    double merit = merit_of(counting, place, common);

    if (merit < counting->bar)
        return;

    cistern_search_offer(search, counting->postings->rows[place], merit);
    if (search->floor > counting->bar)
        raise_bar(counting, search->floor);
}

/* ---- The sweep ---- */

static void offer_word(struct counting *counting, size_t first_word, size_t word)
{
    const struct cistern_planes *tile = &counting->tile;
    size_t first = 64 * (first_word + word);

    for (uint64_t hits = cistern_planes_reaching(tile, word, needed_at(counting, first)); hits;
         hits &= hits - 1) {
        size_t bit = (size_t)__builtin_ctzll(hits), common = 0;

        for (size_t p = 0; p < tile->n; p++)
            common |= (tile->words[p * tile->stride + word] >> bit & 1) << p;
        if (!counting->settled || !counting->settled[first + bit])
            offer(counting, first + bit, common);
    }
}

/* Words [begin, end) of the columns: at most a tile. */
static void sweep_tile(struct counting *counting, size_t begin, size_t end)
{
    const struct cistern_search_kernels *kernels = counting->search->scorer.kernels;
    const struct cistern_planes *tile = &counting->tile, *listed = &counting->listed;
    const uint16_t *sizes = counting->postings->sizes;

    while (begin < end && sizes[64 * (begin + CISTERN_MAP_GROUP) - 1] < counting->least)
        begin += CISTERN_MAP_GROUP;
    while (begin < end && needed_at(counting, 64 * (end - CISTERN_MAP_GROUP)) >
                              counting->n_listed + counting->n_maps)
        end -= CISTERN_MAP_GROUP;
    size_t n = end - begin;

    for (size_t p = 0; p < tile->n && n; p++)
        if (p < listed->n)
            memcpy(tile->words + p * tile->stride, listed->words + p * listed->stride + begin,
                   8 * n);
        else
            memset(tile->words + p * tile->stride, 0, 8 * n);
    kernels->add_bitmaps(tile, counting->n_listed, counting->maps, counting->n_maps, begin, n);
    counting->search->touched += counting->n_maps * n;

    for (size_t word = 0; word < n; word += CISTERN_SIFTED_WORDS) {
        uint64_t hopeful =
            kernels->sift_planes(tile, word, needed_at(counting, 64 * (begin + word)));

        if (n - word < CISTERN_SIFTED_WORDS)
            hopeful &= (UINT64_C(1) << (n - word)) - 1;
        for (; hopeful; hopeful &= hopeful - 1)
            offer_word(counting, begin, word + (size_t)__builtin_ctzll(hopeful));
    }
}

static void sweep(struct counting *counting)
{
    size_t n_words = counting->n_words, middle = 0;

    counting->tile.n = CISTERN_MAX(cistern_log2_ceil(counting->n_listed + counting->n_maps + 1), 3);
    for (size_t n = n_words; n > 1; n -= n / 2)
        middle += counting->postings->sizes[64 * (middle + n / 2)] < counting->search->query.n
                      ? n / 2
                      : 0;
    middle -= middle % CISTERN_MAP_GROUP;
    for (size_t begin = middle; begin < n_words; begin += CISTERN_TILE_WORDS)
        sweep_tile(counting, begin, CISTERN_MIN(begin + CISTERN_TILE_WORDS, n_words));
    for (size_t end = middle, n; end > 0; end -= n) {
        n = CISTERN_MIN(end, CISTERN_TILE_WORDS);
        sweep_tile(counting, end - n, end);
    }
}

/* ---- Counting the lists ---- */

/* In list entries. Where columns alone can reach the bar, most rows need each one looked up. */
static size_t visit_cost(const struct counting *counting)
{
    return counting->n_entries *
           (counting->n_maps < counting->least ? 1 : 1 + counting->n_maps / 4);
}

/* Settles the rows that the lists name, and sweeps only if others may reach the bar. */
static void visit(struct counting *counting)
{
    uint16_t *counts = cistern_search_tallies(counting->search, sizeof *counts);
    uint32_t *visited = cistern_search_scratch(counting->search, VISITED,
                                               (counting->n_entries + 1) * sizeof *visited);
    size_t n = 0;

    if (counting->search->failed)
        return;
    for (size_t i = 0; i < counting->n_lists; i++)
        for (const uint32_t *end, *place = open_list(counting, &end, i); place < end; place++) {
            visited[n] = *place;
            n += counts[*place]++ == 0;
        }
    for (size_t i = 0; i < n; i++) {
        size_t place = visited[i], common = counts[place];

        if (common + counting->n_maps < counting->least ||
            common + counting->n_maps < needed_at(counting, place))
            continue;
        for (size_t map = 0; map < counting->n_maps; map++)
            common += cistern_bit(counting->maps[map], place);
        offer(counting, place, common);
    }
    counting->settled = counts;
    if (counting->n_maps >= counting->least)
        sweep(counting);
    for (size_t i = 0; i < n; i++)
        counts[visited[i]] = 0;
}

/* Few entries carry three times, so the first three planes take no branch. */
static void ripple_lists(const struct counting *counting)
{
    const struct cistern_planes planes = counting->listed;

    memset(planes.words, 0, planes.n * planes.stride * sizeof *planes.words);
    for (size_t i = 0; i < counting->n_lists; i++)
        for (const uint32_t *end, *place = open_list(counting, &end, i); place < end; place++) {
            uint64_t *word = planes.words + *place / 64, carry = UINT64_C(1) << *place % 64;

            carry &= ~(*word ^= carry);
            word += planes.stride;
            carry &= ~(*word ^= carry);
            do {
                word += planes.stride;
                carry &= ~(*word ^= carry);
            } while (carry);
        }
}

static void tally_lists(const struct counting *counting)
{
    uint16_t *counts = cistern_search_tallies(counting->search, sizeof *counts);

    if (!counts)
        return;
    for (size_t i = 0; i < counting->n_lists; i++) {
        const uint32_t *end, *place = open_list(counting, &end, i);

#pragma GCC unroll 4
        for (; place < end; place++)
            counts[*place]++;
    }
    counting->search->scorer.kernels->slice_counts(&counting->listed, counts);
}

static void count_in_planes(struct counting *counting)
{
    struct cistern_planes *listed = &counting->listed;

    counting->n_listed = counting->n_lists;
    listed->n = CISTERN_MAX(cistern_log2_ceil(counting->n_lists + 1), 3);
    listed->stride = counting->n_words;
    listed->words = cistern_search_scratch(counting->search, LIST_PLANES,
                                           listed->n * listed->stride * sizeof *listed->words);
    if (!listed->words)
        return;
    (counting->n_entries * ROWS_A_RIPPLE < 64 * counting->n_words ? ripple_lists
                                                                  : tally_lists)(counting);
    if (!counting->search->failed)
        sweep(counting);
}

/* For a query that shares too many tokens for the planes. */
static void count_widely(struct counting *counting)
{
    uint32_t *counts = cistern_search_tallies(counting->search, sizeof *counts);

    if (!counts)
        return;
    for (size_t i = 0; i < counting->n_lists; i++)
        for (const uint32_t *end, *place = open_list(counting, &end, i); place < end; place++)
            counts[*place]++;
    for (size_t map = 0; map < counting->n_maps; map++)
        for (size_t word = 0; word < counting->n_words; word++)
            for (uint64_t bits = counting->maps[map][word]; bits; bits &= bits - 1)
                counts[64 * word + (size_t)__builtin_ctzll(bits)]++;
    for (size_t place = 0; place < counting->search->target.rows->n; place++) {
        offer(counting, place, counts[place]);
        counts[place] = 0;
    }
    counting->search->touched += counting->n_maps * counting->n_words;
}

void cistern_postings_count(const struct cistern_postings *postings, struct cistern_search *search)
{
    size_t n = search->query.n;
    struct counting counting = {
        .postings = postings,
        .search = search,
        .lists = cistern_search_scratch(search, TERMS, n * sizeof(void *)),
        .maps =
            cistern_search_scratch(search, COLUMNS, (n + 2 * CISTERN_MAP_GROUP) * sizeof(void *)),
        .n_words = postings->column_bytes / 8,
        .tile = { cistern_search_scratch(search, TILE_PLANES,
                                         CISTERN_MAX_PLANES * CISTERN_TILE_WORDS *
                                             sizeof(uint64_t)),
                  CISTERN_TILE_WORDS },

    };

    if (search->failed)
        return;
    search->target.ranks = postings->ranks;
    sort_out_terms(&counting);
    raise_bar(&counting, search->floor);
    if (counting.n_lists + counting.n_maps < counting.least)
        return;
    if (counting.n_lists + counting.n_maps > MOST_SHARED)
        count_widely(&counting);
    else if (visit_cost(&counting) * ROWS_A_VISIT <= search->target.rows->n)
        visit(&counting);
    else
        count_in_planes(&counting);
}
