/* Decision trees over vectors that have been rounded to a byte a coordinate: what a node asks, and
 * every random choice in growing one. Integers only, so host and device grow the same trees.
 *
 * For growing, the coordinates are shuffled once into columns. A node draws two windows of adjacent
 * columns, so a row's features come in two loads. The features are each column of the first window,
 * and its difference from the same place in the second. Each is tried against a few thresholds. */
#ifndef CISTERN_CL_FOREST_H
#define CISTERN_CL_FOREST_H

#include "mix.h"

enum {
    CISTERN_WINDOW = 32,
    CISTERN_FEATURES = 2 * CISTERN_WINDOW,
    CISTERN_THRESHOLDS = 4,
    CISTERN_SPLITS = CISTERN_THRESHOLDS * CISTERN_FEATURES, /* Numbered feature first. */
    CISTERN_MOST_WITNESSES = 255, /* Rows that judge a node's splits: a byte counts them. */
    CISTERN_ENTROPY_ROW = 128,
    CISTERN_CARRY_BITS = 9
};

/* In a split, `rule` is two coordinates of 16 bits, and `link` is the distance to the first of its
 * two adjacent children, above 8 bits of threshold while the tree grows, and then as cistern_link()
 * has it. In a leaf `link` is 0, and `rule` is its number of rows, and then the key of its bucket.
 */
struct cistern_node {
    uint32_t rule, link;
};

/* The difference of two codes, moved up to be positive; or twice the one code. */
static inline uint32_t cistern_combine_codes(uint32_t x, uint32_t y, int distinct)
{
    return x + (distinct ? 0xff - y : y);
}

/* Half of that, which fits a byte. */
static inline uint32_t cistern_feature(CISTERN_GLOBAL const uint8_t *row, uint32_t a, uint32_t b)
{
    return (cistern_combine_codes(row[a], row[b], a != b) + 1) / 2;
}

/* Adding combined codes to this carries into the distance just when their feature is above the
 * threshold. */
static inline uint32_t cistern_link(uint32_t distance, uint32_t threshold)
{
    return ((distance + 1) << CISTERN_CARRY_BITS) - 1 - 2 * threshold;
}

/* How far on a row's next node is, in a grown tree: 0 at a leaf. */
static inline uint32_t cistern_onward(struct cistern_node node, CISTERN_GLOBAL const uint8_t *row)
{
    uint32_t rule = node.rule & -(uint32_t)(node.link != 0), a = rule & 0xffff, b = rule >> 16;

    return (node.link + cistern_combine_codes(row[a], row[b], a != b)) >> CISTERN_CARRY_BITS;
}

/* Place `i` of `size` that are spread evenly over [0, n), where `phase` is below `n`. Rows are in
 * order of class, so such a sample is stratified, and in that order too. */
static inline uint32_t cistern_spread(uint32_t i, uint32_t size, uint32_t n, uint32_t phase)
{
    return (uint32_t)(((uint64_t)i * n + phase) / size);
}

/* That of the rows on which a tree grows, its bag. */
static inline uint32_t cistern_bag_phase(uint32_t tree, uint32_t n_trees, uint32_t n_rows)
{
    return cistern_spread(tree, n_trees, n_rows, 0);
}

/* A node is known by the part of its tree's bag that it holds, not by when it was made. */
static inline uint64_t cistern_node_random(uint64_t seed, uint32_t tree, uint32_t begin,
                                           uint32_t size)
{
    return cistern_random(seed, (uint64_t)tree << 48 | (uint64_t)begin << 24 | size);
}

/* Where witness `i` is among the `size` rows of a node that has too many for all to judge. */
static inline uint32_t cistern_witness(uint64_t random, uint32_t i, uint32_t size)
{
    return (i * size + cistern_below(random << 32, size)) / CISTERN_MOST_WITNESSES;
}

/* A node takes rounds of draws until it has seen about the square root of the dimensions, and then
 * until some split parts its witnesses, or it has seen every column. */
static inline int cistern_draws_again(uint32_t rounds, uint32_t dim, uint32_t best_rank)
{
    uint32_t seen = rounds * CISTERN_WINDOW;

    return seen * seen < dim || (!best_rank && seen < dim + 2 * CISTERN_WINDOW);
}

struct cistern_draw {
    uint32_t first, second; /* Where the windows start. */
    uint32_t picks;
};

static inline struct cistern_draw cistern_draw_for(uint64_t node_random, uint32_t round,
                                                   uint32_t dim)
{
    uint64_t random = cistern_mix(node_random + round);
    uint32_t first = (cistern_below(node_random, dim) + round * CISTERN_WINDOW) % dim;
    uint32_t second = first + 1 + cistern_below(random, dim - 1);
    struct cistern_draw draw = { first, second < dim ? second : second - dim, (uint32_t)random };

    return draw;
}

/* A feature's threshold lies midway between its values for two of the `n` witnesses: this one for
 * `end` 0 and 1. The first threshold's are the first and the last, whose classes differ. */
static inline uint32_t cistern_pick(struct cistern_draw draw, uint32_t threshold, uint32_t end,
                                    uint32_t n)
{
    uint32_t pick = (draw.picks >> 8 * threshold & 0xff) * n / 256 + end * (n / 2);

    return threshold == 0 ? end * (n - 1) : pick < n ? pick : pick - n;
}

static inline uint32_t cistern_feature_rule(struct cistern_draw draw, uint32_t feature)
{
    uint32_t place = feature % CISTERN_WINDOW;

    return (draw.first + place) | ((feature < CISTERN_WINDOW ? draw.first : draw.second) + place)
                                      << 16;
}

/* The table of entropies has a row for each `n`: the 128ths of a bit that it takes to say which
 * `right` of `n` rows went right. A split's gain is that for the node, less that for each class. */
static inline uint32_t cistern_entropy_place(uint32_t n, uint32_t right)
{
    return n * CISTERN_ENTROPY_ROW + (right < n - right ? right : n - right);
}

/* Higher for more gain, then for an earlier split. 0 if one side is empty. Rounding may leave a
 * gain a little below zero, hence the margin. */
static inline uint32_t cistern_split_rank(uint32_t split, uint32_t node_entropy,
                                          uint32_t class_entropies)
{
    uint32_t gain = node_entropy + 2 * CISTERN_MOST_WITNESSES - class_entropies;

    return node_entropy ? gain * CISTERN_SPLITS + (CISTERN_SPLITS - 1 - split) : 0;
}

static inline uint32_t cistern_ranked_split(uint32_t rank)
{
    return CISTERN_SPLITS - 1 - rank % CISTERN_SPLITS;
}

#endif
