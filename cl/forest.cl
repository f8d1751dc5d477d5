/* Kernels for the forest: growing many trees a level at a time, and finding rows' leaves.
 *
 * Each tree has `bag` members, which every split partitions in order, and twice as many places for
 * nodes. A bud is a node that has yet to be split, and where its members begin. */
#include "forest.h"

enum {
    BUD_NODE,
    BUD_BEGIN,
    BUD_WORDS
};

/* An item for each member of each tree. counters[0] counts buds, and the others each tree's nodes.
 */
__kernel void forest_sow(__global uint *members, __global struct cistern_node *nodes,
                         __global uint *buds, __global uint *counters, uint first_tree, uint n_sown,
                         uint n_trees, uint bag, uint n_rows)
{
    uint at = get_global_id(0), tree = at / bag;

    if (tree >= n_sown)
        return;
    members[at] = cistern_spread(at % bag, bag, n_rows,
                                 cistern_bag_phase(first_tree + tree, n_trees, n_rows));
    if (at % bag)
        return;
    nodes[2 * at] = (struct cistern_node){ bag, 0 };
    buds[BUD_WORDS * tree + BUD_NODE] = 2 * at;
    buds[BUD_WORDS * tree + BUD_BEGIN] = at;
    counters[1 + tree] = 1;
}

struct jury {
    uint rows[CISTERN_MOST_WITNESSES];
    ushort classes[CISTERN_MOST_WITNESSES + 1]; /* The last differs from every class. */
};

/* A feature's values for the next eight of `n` rows. Their loads wait for memory together. */
static inline ulong read_ahead(__local const uint *rows, uint n, __global const uchar *codes,
                               uint stride, uint a, uint b)
{
    ulong values = 0;

#pragma unroll
    for (uint i = 0; i < sizeof values; i++)
        values |= (ulong)cistern_feature(codes + (ulong)rows[min(i, n - 1)] * stride, a, b)
                  << 8 * i;
    return values;
}

/* The best rank among one feature's splits, then 8 bits of its threshold. */
static inline uint score_feature(__local const struct jury *jury, uint n,
                                 __global const uchar *codes, uint stride,
                                 __global const ushort *entropies, struct cistern_draw draw,
                                 uint feature)
{
    uint rule = cistern_feature_rule(draw, feature), a = rule & 0xffff, b = rule >> 16;
    uint cuts[CISTERN_THRESHOLDS], rights[CISTERN_THRESHOLDS], totals[CISTERN_THRESHOLDS];
    uint sums[CISTERN_THRESHOLDS], best = 0;
    ulong ahead = 0;

#pragma unroll
    for (uint t = 0; t < CISTERN_THRESHOLDS; t++) {
        ulong one = jury->rows[cistern_pick(draw, t, 0, n)];
        ulong other = jury->rows[cistern_pick(draw, t, 1, n)];

        cuts[t] = hadd(cistern_feature(codes + one * stride, a, b),
                       cistern_feature(codes + other * stride, a, b));
        rights[t] = totals[t] = sums[t] = 0;
    }
    for (uint i = 0, run = 1; i < n; i++, run++, ahead >>= 8) {
        if (i % sizeof ahead == 0)
            ahead = read_ahead(jury->rows + i, n - i, codes, stride, a, b);
        uint value = ahead & 0xff;

#pragma unroll
        for (uint t = 0; t < CISTERN_THRESHOLDS; t++)
            rights[t] += value > cuts[t];
        if (jury->classes[i + 1] == jury->classes[i])
            continue;
#pragma unroll
        for (uint t = 0; t < CISTERN_THRESHOLDS; t++) {
            sums[t] += entropies[cistern_entropy_place(run, rights[t])];
            totals[t] += rights[t];
            rights[t] = 0;
        }
        run = 0;
    }
#pragma unroll
    for (uint t = 0; t < CISTERN_THRESHOLDS; t++) {
        uint rank = cistern_split_rank(t * CISTERN_FEATURES + feature,
                                       entropies[cistern_entropy_place(n, totals[t])], sums[t]);

        best = max(best, rank << 8 | cuts[t]);
    }
    return best;
}

/* A group for each bud, and an item for each feature. Gives the bud its best rule and threshold, or
 * else a threshold that no row passes. */
__kernel void forest_score(__global struct cistern_node *choices, __global uint *counters,
                           __global const uint *buds, __global const struct cistern_node *nodes,
                           __global const uint *members, __global const uchar *codes,
                           __global const ushort *labels, __global const ushort *entropies,
                           uint first_tree, uint bag, uint dim, uint stride, uint seed_low,
                           uint seed_high, uint may_split)
{
    __local struct jury jury;
    __local uint leader;
    uint own = get_local_id(0), bud = get_group_id(0), begin = buds[BUD_WORDS * bud + BUD_BEGIN];
    uint size = nodes[buds[BUD_WORDS * bud + BUD_NODE]].rule, best = 0;
    uint n = min(size, (uint)CISTERN_MOST_WITNESSES);
    ulong random = cistern_node_random(upsample(seed_high, seed_low), first_tree + begin / bag,
                                       begin % bag, size);
    bool mixed = may_split && labels[members[begin]] != labels[members[begin + size - 1]];
    struct cistern_node choice = { 0, 0xff };

    for (uint i = own; mixed && i < n; i += CISTERN_FEATURES) {
        jury.rows[i] = members[begin + (n < size ? cistern_witness(random, i, size) : i)];
        jury.classes[i] = labels[jury.rows[i]];
    }
    if (own == 0) {
        jury.classes[n] = 0xffff;
        leader = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint round = 0; mixed && cistern_draws_again(round, dim, best); round++) {
        struct cistern_draw draw = cistern_draw_for(random, round, dim);

        atomic_max(&leader, score_feature(&jury, n, codes, stride, entropies, draw, own));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (leader >> 8 > best) {
            best = leader >> 8;
            choice.rule = cistern_feature_rule(draw, cistern_ranked_split(best) % CISTERN_FEATURES);
            choice.link = leader & 0xff;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (own == 0)
        choices[bud] = choice;
    if (get_global_id(0) == 0)
        counters[0] = 0;
}

/* A group for each bud, and an item for each stretch of its members. Moves them to `parted` and
 * makes two new buds; or for a leaf, notes their classes. Meanwhile a member's top bit is its side.
 */
__kernel void forest_split(__global uint *restrict parted, __global uint *new_buds,
                           __global uint *counters, __global ushort *classes,
                           __global struct cistern_node *nodes, __global uint *restrict members,
                           __global const uint *buds, __global const struct cistern_node *choices,
                           __global const uchar *restrict codes, __global const ushort *labels,
                           uint bag, uint stride)
{
    __local uint rights[CISTERN_FEATURES];
    uint own = get_local_id(0), bud = get_group_id(0), node = buds[BUD_WORDS * bud + BUD_NODE];
    uint begin = buds[BUD_WORDS * bud + BUD_BEGIN], size = nodes[node].rule;
    uint each = (size + CISTERN_FEATURES - 1) / CISTERN_FEATURES, count = 0, before = 0;
    struct cistern_node choice = choices[bud];
    bool leaf = choice.link == 0xff;
    uint from = begin + min(own * each, size), to = leaf ? from : min(from + each, begin + size);

    for (uint i = begin + own; leaf && i < begin + size; i += CISTERN_FEATURES)
        classes[i] = labels[members[i]];
#pragma unroll 8
    for (uint i = from; i < to; i++) {
        uint right = cistern_goes_right(choice, codes + (ulong)members[i] * stride);

        members[i] |= right << 31;
        count += right;
    }
    rights[own] = count;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (from == to)
        return;
    count = 0;
    for (uint i = 0; i < min(size, (uint)CISTERN_FEATURES); i++) {
        before += i < own ? rights[i] : 0;
        count += rights[i];
    }
#pragma unroll 8
    for (uint i = from; i < to; i++) {
        uint right = members[i] >> 31;

        parted[right ? begin + size - count + before : i - before] = members[i] & 0x7fffffff;
        before += right;
    }
    if (own > 0)
        return;

    uint child = begin / bag * 2 * bag + atomic_add(&counters[1 + begin / bag], 2);

    nodes[node] = (struct cistern_node){ choice.rule, (child - node) << 8 | choice.link };
    nodes[child] = (struct cistern_node){ size - count, 0 };
    nodes[child + 1] = (struct cistern_node){ count, 0 };
    vstore4((uint4)(child, begin, child + 1, begin + size - count), 0,
            new_buds + BUD_WORDS * atomic_add(&counters[0], 2));
}

/* An item for each row and tree. Neighbours share a row, and so its few cache lines. */
__kernel void forest_descend(__global uint *keys, __global const uchar *codes,
                             __global const struct cistern_node *nodes, __global const uint *roots,
                             uint n_rows, uint n_trees, uint stride)
{
    ulong row = get_global_id(0) / n_trees;

    if (row >= n_rows)
        return;
    nodes += roots[get_global_id(0) % n_trees];
    while (nodes->link)
        nodes += (nodes->link >> 8) + cistern_goes_right(*nodes, codes + row * stride);
    keys[get_global_id(0)] = nodes->rule;
}
