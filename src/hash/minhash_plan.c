/* How many MinHash tables, at what depth, find a pair of a given Jaccard score.
 *
 * L tables of K independent hashes would miss a share (1 - J^K)^L. Bins are that good or better
 * when tokens outnumber them. In a smaller pair of sets, a token that loses its bin to another is
 * hidden from every bin that borrows, so the pair acts as if J were a little different in all
 * tables at once. The number of hidden tokens is close to Poisson, which gives the correction. */
#include <math.h>

#include "base/util.h"
#include "hash/minhash_bins.h"

enum {
    USUAL_HASHES = 4,
    USUAL_TABLES = 24,
    VOTING_TABLES = 128, /* For top-k search, which counts the tables that agree. */
    LEAN_TABLES = 16     /* With a threshold. */
};

/* Half of what the default recall allows. */
static constexpr double USUAL_MISSES = 0.005;

/* The hardest pair that passes a threshold. */
struct pair {
    double score;
    double if_shared_hidden, if_other_hidden; /* The score, without one such token. */
    double shared_hidden, others_hidden;      /* How many are hidden, on average. */
};

static struct pair hardest_pair(size_t n_tokens, double threshold, uint32_t bins)
{
    double n = (double)n_tokens, shared = ceil(threshold * n - 1e-9), all = shared / threshold;
    /* A token's chance of being hidden, less what distinct tokens in distinct bins make up for. */
    double hidden = (all - 1) / (2 * bins) * fmax(0, 1 - all / bins);

    if (n / (n + 1) < threshold) /* Only an equal set passes. */
        return (struct pair){ .score = 1 };
    return (struct pair){ .score = threshold,
                          .if_shared_hidden = (shared - 1) / (all - 1),
                          .if_other_hidden = fmin(1, shared / (all - 1)),
                          .shared_hidden = hidden * shared,
                          .others_hidden = hidden * (all - shared) };
}

static double table_misses(double score, uint32_t hashes)
{
    double collides = 1;

    for (uint32_t i = 0; i < hashes; i++)
        collides *= score;
    return 1 - collides;
}

/* The share missed, from the shares at the pair's three scores. It is the lesser of two bounds:
 * each hidden token multiplies the misses alike; or hiding two shared ones loses the pair. */
static double corrected_misses(const struct pair *pair, double plain, double worse, double better)
{
    double hidden = pair->shared_hidden;

    if (plain == 0)
        return 0;
    return fmin(plain *
                    exp(hidden * (worse / plain - 1) + pair->others_hidden * (better / plain - 1)),
                plain + hidden * worse + hidden * hidden / 2);
}

/* The fewest tables that miss at most `allowed`, or 0 if `most` are too few. */
static uint32_t tables_needed(const struct pair *pair, uint32_t hashes, uint32_t most,
                              double allowed)
{
    double each_plain = table_misses(pair->score, hashes), plain = 1;
    double each_worse = table_misses(pair->if_shared_hidden, hashes), worse = 1;
    double each_better = table_misses(pair->if_other_hidden, hashes), better = 1;

    for (uint32_t tables = 1; tables <= most; tables++) {
        plain *= each_plain;
        worse *= each_worse;
        better *= each_better;
        if (plain <= allowed && corrected_misses(pair, plain, worse, better) <= allowed)
            return tables;
    }
    return 0;
}

/* Whether sets of ordinary sizes can be searched at full depth. The rest stop a level sooner. */
static bool serves(uint32_t tables, uint32_t hashes, double threshold)
{
    struct pair pair =
        hardest_pair((size_t)fmax(12, round(2 / (1 - threshold))), threshold, tables * hashes);

    return tables_needed(&pair, hashes, tables, USUAL_MISSES) != 0;
}

/* Whether the smallest sets, which lose most by a hidden token, get a plan at all. */
static bool serves_tiny_sets(uint32_t tables, uint32_t hashes, double threshold)
{
    struct pair pair = hardest_pair(1, threshold, tables * hashes);

    return tables_needed(&pair, cistern_field_hashes(0, hashes), tables, 2 * USUAL_MISSES) != 0;
}

static uint32_t tables_for(uint32_t hashes, double threshold, uint32_t most)
{
    uint32_t tables = 1;

    while (tables < most && !serves(tables, hashes, threshold))
        tables++;
    for (uint32_t more = tables; more <= 3 * LEAN_TABLES; more++)
        if (serves_tiny_sets(more, hashes, threshold))
            return more;
    return tables;
}

/* The most hashes that a lean number of tables allows. But with fewer than usual, common tokens
 * flood the buckets, so for those it is worth having more tables. */
static uint32_t hashes_for(uint32_t stated_tables, double threshold)
{
    uint32_t hashes = 16;

    for (; hashes > 1; hashes--) {
        uint32_t tables =
            hashes >= USUAL_HASHES ? LEAN_TABLES : LEAN_TABLES * (1 + USUAL_HASHES - hashes);

        if (serves(stated_tables ? stated_tables : tables, hashes, threshold))
            break;
    }
    return hashes;
}

void cistern_minhash_choose(struct cistern_model *model, const cistern_settings *settings, size_t)
{
    cistern_index *index = &model->index;
    bool lean = settings->has_threshold && settings->threshold > 0;
    /* Even a collection for exact copies keeps enough tables to be of use a little lower. */
    double threshold = fmin(settings->threshold, 0.95);

    index->probes = 1;
    if (!index->hashes)
        index->hashes = lean ? hashes_for(index->tables, threshold) : USUAL_HASHES;
    if (!index->tables && lean)
        index->tables = tables_for(index->hashes, threshold,
                                   settings->index.hashes ? CISTERN_MAX_TABLES : VOTING_TABLES);
    if (!index->tables)
        index->tables = settings->index.family[0] ? VOTING_TABLES : USUAL_TABLES;
}

/* Fields that cover the same hashes make one level. */
static bool ends_level(uint32_t field, uint32_t hashes)
{
    return field + 1 == CISTERN_KEY_FIELDS ||
           cistern_field_hashes(field, hashes) < cistern_field_hashes(field + 1, hashes);
}

unsigned cistern_minhash_levels(uint32_t bits[CISTERN_MAX_LEVELS],
                                const struct cistern_model *model)
{
    unsigned n = 0;

    for (uint32_t field = 0; field < CISTERN_KEY_FIELDS; field++)
        if (ends_level(field, model->index.hashes))
            bits[n++] = cistern_field_end(field);
    return n;
}

/* Finds the deepest level that misses at most `allowed`, and returns how many tables it needs. */
static uint32_t deepest_level(uint8_t *bits, const cistern_index *index, const struct pair *pair,
                              double allowed)
{
    uint32_t tables = 0;

    for (uint32_t field = CISTERN_KEY_FIELDS; field-- > 0 && !tables;) {
        *bits = (uint8_t)cistern_field_end(field);
        if (ends_level(field, index->hashes))
            tables = tables_needed(pair, cistern_field_hashes(field, index->hashes), index->tables,
                                   allowed);
    }
    return tables;
}

uint16_t cistern_minhash_depth(uint8_t *bits, const struct cistern_model *model, size_t n_tokens,
                               double threshold, double recall)
{
    const struct cistern_bins *bins = model->state;

    if (threshold <= 0 || recall >= 1)
        return 0;
    struct pair pair = hardest_pair(n_tokens, threshold, bins->n);
    uint32_t tables = deepest_level(bits, &model->index, &pair, (1 - recall) / 2);

    /* The promise without a margin is still better than a scan. */
    return (uint16_t)(tables ? tables : deepest_level(bits, &model->index, &pair, 1 - recall));
}

size_t cistern_minhash_plan(struct cistern_probe out[CISTERN_MAX_PROBES],
                            const struct cistern_model *model, const struct cistern_point *query,
                            double threshold, double recall, struct cistern_buffer *scratch)
{
    uint8_t bits = 0;
    uint32_t keys[CISTERN_MAX_TABLES];
    uint32_t tables = cistern_minhash_depth(&bits, model, query->n, threshold, recall);

    if (!tables || !model->family->nearby(keys, model, query, 1, scratch))
        return 0;
    for (uint32_t table = 0; table < tables; table++)
        out[table] =
            (struct cistern_probe){ table, keys[table] >> (32 - bits) << (32 - bits), bits };
    return tables;
}
