/* Using a forest: finding leaves, and counting their votes. */
#include "hash/forest.h"

#include <stdlib.h>

#include "base/util.h"
#include "hash/dense.h"

enum {
    WALKERS = 384,
    FIRST_STEPS = 8, /* Before looking for those that have arrived. */
    LATER_STEPS = 4,
    VOTE = 16 * 720720 /* Shares evenly among up to 16 rows, and fits a word for all trees. */
};

static_assert((uint64_t)VOTE * CISTERN_MAX_TABLES <= UINT32_MAX, "votes would overflow");

void cistern_forest_encode(uint8_t *codes, const struct cistern_model *model, const float *values)
{
    const struct cistern_forest *forest = model->state;

    cistern_learning_for(model->isa)->encode(codes, values, forest->scales, model->shape.dim);
}

/* One row on its way down one tree. */
struct walker {
    uint32_t node;
    uint16_t row, place;
};

/* All take a step in turn, so that none waits on memory or on a guessed branch. Those at a leaf
 * stay there. */
static void step(struct walker *walkers, size_t n, const struct cistern_node *nodes,
                 const uint8_t *codes, size_t stride)
{
#pragma GCC unroll 2
    for (size_t i = 0; i < n; i++) {
        uint32_t node = walkers[i].node;

        walkers[i].node = node += cistern_onward(nodes[node], codes + walkers[i].row * stride);
        __builtin_prefetch(nodes + node);
    }
}

/* Returns how many have further to go. */
static size_t retire(uint32_t *leaves, struct walker *walkers, size_t n,
                     const struct cistern_node *nodes)
{
    bool onward[WALKERS];
    size_t kept = 0;

    for (size_t i = 0; i < n; i++) {
        struct cistern_node node = nodes[walkers[i].node];

        onward[i] = node.link != 0;
        leaves[walkers[i].place] = node.rule;
    }
    for (size_t i = 0; i < n; i++) {
        bool keep = onward[i];

        walkers[kept] = walkers[i];
        kept += keep;
    }
    return kept;
}

static void walk(uint32_t *leaves, struct walker *walkers, size_t n,
                 const struct cistern_node *nodes, const uint8_t *codes, size_t stride)
{
    for (size_t steps = FIRST_STEPS; n > 0; steps = LATER_STEPS) {
        while (steps--)
            step(walkers, n, nodes, codes, stride);
        n = retire(leaves, walkers, n, nodes);
    }
}

/* Many rows go down one tree at a time, while it is in the cache. Few go down many. */
static void descend_block(uint32_t *keys, const struct cistern_model *model, const uint8_t *codes,
                          size_t n, const bool *skip)
{
    const struct cistern_forest *forest = model->state;
    size_t n_trees = model->index.tables;
    struct walker walkers[WALKERS];
    uint32_t leaves[WALKERS] = {};

    for (size_t first = 0, end; first < n_trees; first = end) {
        uint16_t place = 0, n_walkers = 0;

        end = CISTERN_MIN(first + WALKERS / n, n_trees);
        for (size_t tree = first; tree < end; tree++)
            for (size_t row = 0; row < n; row++, place++) {
                walkers[n_walkers] = (struct walker){ forest->roots[tree], (uint16_t)row, place };
                n_walkers += !skip || !skip[row * n_trees + tree];
            }
        walk(leaves, walkers, n_walkers, forest->nodes, codes,
             cistern_padded_dim(model->shape.dim));
        for (size_t tree = first; tree < end; tree++)
            for (size_t row = 0; row < n; row++)
                keys[row * n_trees + tree] = leaves[(tree - first) * n + row];
    }
}

void cistern_forest_descend(uint32_t *keys, const struct cistern_model *model, const uint8_t *codes,
                            size_t n, const bool *skip)
{
    for (size_t row = 0; row < n; row += WALKERS)
        descend_block(keys + row * model->index.tables, model,
                      codes + row * cistern_padded_dim(model->shape.dim),
                      CISTERN_MIN(n - row, WALKERS),
                      skip ? skip + row * model->index.tables : nullptr);
}

static bool hash(uint32_t *keys, const struct cistern_model *model,
                 const struct cistern_points *points, size_t begin, size_t end,
                 struct cistern_buffer *scratch)
{
    size_t stride = cistern_padded_dim(model->shape.dim);
    uint8_t *codes = cistern_buffer_reuse(scratch, (end - begin) * stride);

    if (!codes)
        return false;
    for (size_t i = begin; i < end; i++)
        cistern_forest_encode(codes + (i - begin) * stride, model,
                              cistern_point_at(points, i).values);
    cistern_forest_descend(keys, model, codes, end - begin, nullptr);
    return true;
}

/* ---- Votes ---- */

void cistern_poll_init(struct cistern_poll *poll, const struct cistern_forest *forest)
{
    poll->n = 0;
    memset(poll->weights, 0, forest->facts.n_classes * sizeof *poll->weights);
}

void cistern_poll_add(struct cistern_poll *poll, const struct cistern_forest *forest,
                      const uint32_t *keys, size_t begin, size_t end)
{
    size_t n = poll->n;

    for (size_t tree = begin; tree < end; tree++) {
        uint32_t label = keys[tree] & CISTERN_MIXED;

        if (label != CISTERN_MIXED) {
            poll->named[n] = (uint16_t)label;
            n += poll->weights[label] == 0;
            poll->weights[label] += VOTE;
            continue;
        }
        const uint32_t *counts =
            forest->counts + forest->count_starts[tree] + (keys[tree] >> CISTERN_CLASS_BITS);

        for (uint64_t size = *counts, left = size; left; left -= *counts >> CISTERN_CLASS_BITS) {
            label = *++counts & CISTERN_MIXED;
            poll->named[n] = (uint16_t)label;
            n += poll->weights[label] == 0;
            poll->weights[label] +=
                (uint32_t)((*counts >> CISTERN_CLASS_BITS) * (uint64_t)VOTE / size);
        }
    }
    poll->n = n;
}

static int by_votes(const void *left, const void *right, void *context)
{
    const uint32_t *weights = context;
    uint16_t a = *(const uint16_t *)left, b = *(const uint16_t *)right;

    return weights[a] == weights[b] ? a - b : weights[a] < weights[b] ? 1 : -1;
}

void cistern_poll_rank(struct cistern_poll *poll)
{
    qsort_r(poll->named, poll->n, sizeof *poll->named, by_votes, poll->weights);
}

void cistern_poll_clear(struct cistern_poll *poll)
{
    while (poll->n)
        poll->weights[poll->named[--poll->n]] = 0;
}

/* ---- The family ---- */

enum {
    USUAL_TREES = 100,
    USUAL_DEPTH = 64
};

static void choose(struct cistern_model *model, const cistern_settings *, size_t)
{
    if (!model->index.tables)
        model->index.tables = USUAL_TREES;
    if (!model->index.hashes)
        model->index.hashes = USUAL_DEPTH;
    model->index.reservoir = UINT32_MAX; /* Shared leaves are counted exactly. */
}

static bool build(struct cistern_model *)
{
    return true;
}

static const cistern_parameter parameters[] = {
    { "trees", 1, CISTERN_MAX_TREES, USUAL_TREES },
    { "depth", 1, CISTERN_MAX_DEPTH, USUAL_DEPTH },
};

static_assert((int)CISTERN_MAX_TREES <= CISTERN_MAX_TABLES, "a tree is a table");

const struct cistern_family cistern_forest = {
    .info = { "forest", 1 << CISTERN_DENSE, parameters, CISTERN_COUNT(parameters) },
    .metrics = 1 << CISTERN_COSINE | 1 << CISTERN_DOT | 1 << CISTERN_EUCLIDEAN,
    .file_id = 4,
    .needs_labels = true,
    .choose = choose,
    .build = build,
    .identify = cistern_forest_identify,
    .save = cistern_forest_save,
    .load = cistern_forest_load,
    .hash = hash,
};
