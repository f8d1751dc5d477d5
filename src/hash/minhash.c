/* One-permutation MinHash: two sets agree on a bin with probability equal to their Jaccard score.
 */
#include "base/util.h"
#include "hash/minhash_bins.h"
#include "simd/hashing.h"

enum {
    MAX_BINS = CISTERN_MAX_TABLES * CISTERN_MAX_HASHES
};

static_assert(MAX_BINS - 1 <= CISTERN_BIN_MASK, "a lender must hold its bin's number");

static bool build(struct cistern_model *model)
{
    uint32_t n = model->index.tables * model->index.hashes;
    struct cistern_bins *bins =
        cistern_model_allocate(model, sizeof *bins + 2 * sizeof *bins->roles * n);

    if (!bins)
        return false;
    bins->salt = cistern_random(model->seed, 0);
    bins->n = n;
    for (uint32_t bin = 0; bin < n; bin++) {
        uint64_t random = cistern_random(model->seed, 1 + bin);

        bins->roles[bin] = (uint32_t)random | 1;
        bins->roles[n + bin] = ((uint32_t)(random >> 32) & ~CISTERN_BIN_MASK) | bin;
    }
    model->state = bins;
    return true;
}

static void fill_bins(uint32_t *restrict least, const struct cistern_bins *bins,
                      const struct cistern_point *point)
{
    memset(least, 0xff, bins->n * sizeof *least);
    for (size_t i = 0; i < point->n; i++) {
        uint64_t hash = cistern_token_hash(point->tokens[i], bins->salt);
        uint32_t bin = cistern_below(hash, bins->n), value = cistern_token_value(hash);

        least[bin] = CISTERN_MIN(least[bin], value);
    }
}

/* Lists the filled bins, going by the tokens if those are much fewer. Repeats do no harm. */
static size_t list_lenders(uint32_t *restrict lenders, const struct cistern_bins *bins,
                           const uint32_t *least, const struct cistern_point *point)
{
    const uint32_t *lender_of = bins->roles + bins->n;
    size_t n = 0;

    if (point->n < bins->n / 2) {
        for (; n < point->n; n++)
            lenders[n] =
                lender_of[cistern_below(cistern_token_hash(point->tokens[n], bins->salt), bins->n)];
        return n;
    }
    for (uint32_t bin = 0; bin < bins->n; bin++) {
        lenders[n] = lender_of[bin];
        n += least[bin] != CISTERN_EMPTY_BIN;
    }
    return n;
}

static void hash_point(uint32_t *keys, const struct cistern_model *model,
                       const struct cistern_point *point)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    const struct cistern_bins *bins = model->state;
    alignas(64) uint32_t work[3 * MAX_BINS + CISTERN_MAX_TABLES];
    size_t stride = cistern_round_up(bins->n, CISTERN_LANES), n_lenders;
    uint32_t *least = work, *full = least + stride, *lenders = full + stride;

    fill_bins(least, bins, point);
    n_lenders = list_lenders(lenders, bins, least, point);
    if (n_lenders < bins->n)
        kernels->densify(full, least, bins->roles, bins->n, lenders, n_lenders);
    else
        full = least;
    kernels->fold(keys, lenders + stride, full, model->index.tables, model->index.hashes);
}

static bool hash(uint32_t *keys, const struct cistern_model *model,
                 const struct cistern_points *points, size_t begin, size_t end,
                 struct cistern_buffer *)
{
    for (size_t i = begin; i < end; i++, keys += model->index.tables) {
        struct cistern_point point = cistern_point_at(points, i);

        hash_point(keys, model, &point);
    }
    return true;
}

static bool nearby(uint32_t *keys, const struct cistern_model *model,
                   const struct cistern_point *point, uint32_t, struct cistern_buffer *)
{
    hash_point(keys, model, point);
    return true;
}

static const cistern_parameter parameters[] = {
    { "tables", 1, CISTERN_MAX_TABLES, 0 },
    { "hashes", 1, CISTERN_MAX_HASHES, 0 },
    { "reservoir", 1, CISTERN_MAX_RESERVOIR, CISTERN_USUAL_RESERVOIR },
    { "probes", 1, 1, 1 },
};

const struct cistern_family cistern_minhash = {
    .info = { "minhash", 1 << CISTERN_SPARSE | 1 << CISTERN_SET | 1 << CISTERN_TEXT, parameters,
              CISTERN_COUNT(parameters) },
    .metrics = 1 << CISTERN_JACCARD,
    .file_id = 2,
    .choose = cistern_minhash_choose,
    .build = build,
    .levels = cistern_minhash_levels,
    .hash = hash,
    .nearby = nearby,
    .plan = cistern_minhash_plan,
};
