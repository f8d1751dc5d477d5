/* An offer misses the cache several times, so there are as few as can be, and they go in batches.
 * The highest count of each line shows about where the tile's k-th merit lies, before any row is
 * looked at. Should the rows over that guess be too few, as under a filter, the rest follow. */
#include "table/sifter.h"

enum {
    HITS_AT_ONCE = 32,
    HALVINGS = 10 /* Of the range in which a guess lies. */
};

struct hit {
    uint32_t place, common;
};

struct pass {
    struct cistern_sifter *sifter;
    double ceiling; /* Rows with this merit or more have been offered already. */
    size_t n_hits;
    struct hit hits[HITS_AT_ONCE + 64];
};

/* Jaccard reaches t when common >= (query + item) * t / (1 + t). Rounding errs low. */
void cistern_sifter_set_bar(struct cistern_sifter *sifter, double bar)
{
    double low = bar * (1 - 1e-12);

    sifter->bar = bar;
    sifter->least = (size_t)(CISTERN_MIN(low, 2) * (double)sifter->search->query.n) + 1;
    sifter->share = sifter->search->scorer.containment ? 0 : CISTERN_MIN(low / (1 + low), 1);
}

void cistern_sifter_narrow(struct cistern_sifter *sifter, struct cistern_tile *tile,
                           size_t first_line, size_t more)
{
    int32_t least[CISTERN_TILE_LINES];

    CISTERN_EACH_BIT(line, tile->lines)
        least[line] = (int32_t)(cistern_sifter_needs(sifter, first_line + line) - more);
    tile->lines = sifter->search->scorer.kernels->sift_lines(sifter->hopeful, tile, least);
}

static double merit_of(const struct cistern_sifter *sifter, struct hit hit)
{
    const struct cistern_search *search = sifter->search;
    size_t size = sifter->postings->sizes[hit.place];

    if (size == UINT16_MAX)
        size = cistern_point_at(&search->target.rows->points, sifter->postings->rows[hit.place]).n;
    return cistern_overlap_merit(&search->scorer, hit.common, search->query.n, size);
}

static void offer_hits(struct pass *pass)
{
    struct cistern_sifter *sifter = pass->sifter;
    struct cistern_search *search = sifter->search;
    const uint32_t *next = search->target.copies->next, *ranks = search->target.ranks;
    uint32_t rows[CISTERN_COUNT(pass->hits)];
    double merits[CISTERN_COUNT(pass->hits)];
    size_t n = 0;

    for (size_t i = 0; i < pass->n_hits; i++) {
        rows[n] = sifter->postings->rows[pass->hits[i].place];
        merits[n] = merit_of(sifter, pass->hits[i]);
        n += (size_t)(merits[n] >= sifter->bar) & (merits[n] < pass->ceiling);
    }
    for (size_t i = 0; i < n; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot tell that n rose by at most 1. */
        __builtin_prefetch(ranks + rows[i]);
        __builtin_prefetch((next ? next : ranks) + rows[i]);
    }
    for (size_t i = 0; i < n; i++)
        cistern_search_offer(search, rows[i], merits[i]);
    pass->n_hits = 0;
    if (search->floor > sifter->bar)
        cistern_sifter_set_bar(sifter, search->floor);
}

static void sift_line(struct pass *pass, const struct cistern_tile *tile, size_t first_line,
                      size_t line)
{
    const struct cistern_sifter *sifter = pass->sifter;
    const uint64_t *words = cistern_tile_line(tile, line);
    size_t needed = cistern_sifter_needs(sifter, first_line + line);

    CISTERN_EACH_BIT(word, sifter->hopeful[line]) {
        size_t first = (first_line + line) * CISTERN_LINE_PLACES + 64 * word;

        CISTERN_EACH_BIT(bit, cistern_places_reaching(words + word, tile->n_planes, needed)) {
            __builtin_prefetch(sifter->postings->rows + first + bit);
            __builtin_prefetch(sifter->postings->sizes + first + bit);
            pass->hits[pass->n_hits++] =
                (struct hit){ (uint32_t)(first + bit),
                              cistern_count_at(words + word, tile->n_planes, bit) };
        }
        if (pass->n_hits >= HITS_AT_ONCE) {
            offer_hits(pass);
            needed = cistern_sifter_needs(sifter, first_line + line);
        }
    }
}

static void sift_below(struct cistern_sifter *sifter, double ceiling, struct cistern_tile tile,
                       size_t first_line)
{
    struct pass pass;

    pass.sifter = sifter;
    pass.ceiling = ceiling;
    pass.n_hits = 0;
    CISTERN_EACH_BIT(line, tile.lines)
        sift_line(&pass, &tile, first_line, line);
    offer_hits(&pass);
}

/* A little under the k-th highest of the lines' merits. */
static float kth_merit(const struct cistern_search_kernels *kernels,
                       const float merits[CISTERN_TILE_LINES], size_t k)
{
    float low = -INFINITY, high = INFINITY;

    kernels->clamp(&low, &high, merits, CISTERN_TILE_LINES);
    for (int i = 0; i < HALVINGS; i++) {
        float step = (high - low) / 2;
        size_t higher =
            CISTERN_TILE_LINES - kernels->count_at_most(merits, CISTERN_TILE_LINES, low + step);

        low += step * (float)(higher >= k);
        high = low + step;
    }
    return low;
}

/* A merit that k wanted rows of the tile are likely to reach, or 0. */
static double guess_bar(const struct cistern_sifter *sifter, const struct cistern_tile *tile,
                        size_t first_line)
{
    const struct cistern_search *search = sifter->search;
    const struct cistern_target *target = &search->target;
    size_t n_lines = (size_t)__builtin_popcountll(tile->lines);
    float merits[CISTERN_TILE_LINES + CISTERN_LANES] = {};

    if (search->k >= n_lines)
        return 0;
    size_t k = cistern_groups_of(search->k * target->rows->n, CISTERN_MAX(target->n_unskipped, 1)) +
               (target->excluded != SIZE_MAX);
    if (k >= n_lines)
        return 0;
    uint32_t peaks[CISTERN_TILE_LINES];

    search->scorer.kernels->find_peaks(peaks, tile);
    CISTERN_EACH_BIT(line, tile->lines)
        merits[line] =
            (float)cistern_overlap_merit(&search->scorer, peaks[line], search->query.n,
                                         sifter->postings->line_sizes[first_line + line + 1]);
    return kth_merit(search->scorer.kernels, merits, k) * (1 - 1e-6);
}

void cistern_sift(struct cistern_sifter *sifter, struct cistern_tile *tile, size_t first_line)
{
    double ceiling = INFINITY;

    cistern_sifter_narrow(sifter, tile, first_line, 0);
    double guess = guess_bar(sifter, tile, first_line);

    if (guess > sifter->bar) {
        struct cistern_tile best = *tile;

        cistern_sifter_set_bar(sifter, guess);
        cistern_sifter_narrow(sifter, &best, first_line, 0);
        sift_below(sifter, ceiling, best, first_line);
        if (sifter->search->floor >= guess)
            return;
        ceiling = guess;
        cistern_sifter_set_bar(sifter, sifter->search->floor);
        cistern_sifter_narrow(sifter, tile, first_line, 0);
    }
    if (tile->lines)
        sift_below(sifter, ceiling, *tile, first_line);
}
