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

/* Two counters take turns to count a level's new buds, and the rest count each tree's nodes. */
enum {
    TREE_COUNTERS = 2
};

/* An item for each member of each tree. */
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
    if (at == 0)
        counters[0] = 0;
    counters[TREE_COUNTERS + tree] = 1;
}

enum {
    NO_SPLIT = 0xff,     /* A threshold that no row passes. */
    MEMBERS_AT_ONCE = 8, /* For each item. Their loads wait for memory together. */
    STRETCH = MEMBERS_AT_ONCE * CISTERN_FEATURES
};

struct jury {
    uint rows[CISTERN_MOST_WITNESSES];
    ushort classes[CISTERN_MOST_WITNESSES + 1]; /* The last differs from every class. */
    uint leader, n_right;
    uint sides[STRETCH / 32]; /* A bit for each member of a stretch. */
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

/* An item for each feature. Gives the best rule and threshold, or else NO_SPLIT. */
static inline struct cistern_node choose_split(__local struct jury *jury, uint n, ulong random,
                                               __global const uchar *codes, uint dim, uint stride,
                                               __global const ushort *entropies)
{
    struct cistern_node choice = { 0, NO_SPLIT };

    for (uint round = 0, best = 0; n && cistern_draws_again(round, dim, best); round++) {
        struct cistern_draw draw = cistern_draw_for(random, round, dim);

        atomic_max(&jury->leader,
                   score_feature(jury, n, codes, stride, entropies, draw, get_local_id(0)));
        barrier(CLK_LOCAL_MEM_FENCE);
        if (jury->leader >> 8 > best) {
            best = jury->leader >> 8;
            choice.rule = cistern_feature_rule(draw, cistern_ranked_split(best) % CISTERN_FEATURES);
            choice.link = jury->leader & 0xff;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return choice;
}

static inline uint goes_right(struct cistern_node choice, __global const uchar *row)
{
    return cistern_feature(row, choice.rule & 0xffff, choice.rule >> 16) > choice.link;
}

/* Sets the top bit of this item's members that go right, and counts them. Here and below,
 * neighbouring items take neighbouring members. */
static inline uint mark_sides(__global uint *members, uint size, struct cistern_node choice,
                              __global const uchar *codes, uint stride)
{
    uint count = 0, rows[MEMBERS_AT_ONCE];

    for (uint first = get_local_id(0); first < size; first += STRETCH) {
#pragma unroll
        for (uint i = 0; i < MEMBERS_AT_ONCE; i++)
            rows[i] =
                first + i * CISTERN_FEATURES < size ? members[first + i * CISTERN_FEATURES] : 0;
#pragma unroll
        for (uint i = 0; i < MEMBERS_AT_ONCE; i++)
            if (first + i * CISTERN_FEATURES < size)
                rows[i] |= goes_right(choice, codes + (ulong)rows[i] * stride) << 31;
#pragma unroll
        for (uint i = 0; i < MEMBERS_AT_ONCE; i++) {
            if (rows[i] >> 31)
                members[first + i * CISTERN_FEATURES] = rows[i];
            count += rows[i] >> 31;
        }
    }
    return count;
}

/* Keeps the order on each side. The jury's `sides` start and end as zeros. */
static inline void move_members(__global uint *parted, __global const uint *members, uint size,
                                __local struct jury *jury)
{
    uint own = get_local_id(0), left = 0, right = size - jury->n_right;

    for (uint first = 0; first < size; first += STRETCH) {
        uint end = min(first + STRETCH, size), rows[MEMBERS_AT_ONCE];

#pragma unroll
        for (uint i = 0; i < MEMBERS_AT_ONCE; i++)
            rows[i] = first + i * CISTERN_FEATURES + own < end
                          ? members[first + i * CISTERN_FEATURES + own]
                          : 0;
#pragma unroll
        for (uint i = 0; i < MEMBERS_AT_ONCE; i++)
            if (rows[i] >> 31)
                atomic_or(&jury->sides[2 * i + own / 32], 1U << own % 32);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0, at = first + own; at < end; i++, at += CISTERN_FEATURES) {
            ulong sides = upsample(jury->sides[2 * i + 1], jury->sides[2 * i]);
            uint before = popcount(sides & ((1UL << own) - 1));

            parted[sides >> own & 1 ? right + before : left + own - before] =
                members[at] & 0x7fffffff;
            right += popcount(sides);
            left += CISTERN_FEATURES - popcount(sides);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < STRETCH / 32)
            jury->sides[own] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* A group for each bud. Scores its splits, moves its members to `parted` by the best, and makes two
 * new buds; or for a leaf, notes their classes. */
__kernel void forest_split(__global uint *parted, __global uint *new_buds, __global uint *counters,
                           __global ushort *classes, __global struct cistern_node *nodes,
                           __global uint *members, __global const uint *buds,
                           __global const uchar *codes, __global const ushort *labels,
                           __global const ushort *entropies, uint first_tree, uint bag, uint dim,
                           uint stride, uint seed_low, uint seed_high, uint level, uint depth)
{
    __local struct jury jury;
    uint own = get_local_id(0), node = buds[BUD_WORDS * get_group_id(0) + BUD_NODE];
    uint begin = buds[BUD_WORDS * get_group_id(0) + BUD_BEGIN], tree = begin / bag,
         size = nodes[node].rule;
    ulong random =
        cistern_node_random(upsample(seed_high, seed_low), first_tree + tree, begin % bag, size);
    bool mixed = level < depth && labels[members[begin]] != labels[members[begin + size - 1]];
    uint n = mixed ? min(size, (uint)CISTERN_MOST_WITNESSES) : 0;

    for (uint i = own; i < n; i += CISTERN_FEATURES) {
        uint place = n < size && i > 0 ? cistern_witness(random, i, size) : i;

        jury.rows[i] = members[begin + (i == n - 1 ? size - 1 : place)];
        jury.classes[i] = labels[jury.rows[i]];
    }
    if (own == 0) {
        jury.classes[n] = 0xffff;
        jury.leader = jury.n_right = 0;
    }
    if (own < STRETCH / 32)
        jury.sides[own] = 0;
    if (get_global_id(0) == 0)
        counters[1 - level % 2] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    struct cistern_node choice = choose_split(&jury, n, random, codes, dim, stride, entropies);
    bool leaf = choice.link == NO_SPLIT;
    uint n_parted = leaf ? 0 : size;
    uint own_right = mark_sides(members + begin, n_parted, choice, codes, stride);

    for (uint i = begin + own; leaf && i < begin + size; i += CISTERN_FEATURES)
        classes[i] = labels[members[i]];
    if (own_right)
        atomic_add(&jury.n_right, own_right);
    barrier(CLK_LOCAL_MEM_FENCE);
    move_members(parted + begin, members + begin, n_parted, &jury);
    if (leaf || own > 0)
        return;

    uint n_right = jury.n_right, border = begin + size - n_right;
    uint child = tree * 2 * bag + atomic_add(&counters[TREE_COUNTERS + tree], 2);
    uint bud = atomic_add(&counters[level % 2], 2);

    nodes[node] = (struct cistern_node){ choice.rule, (child - node) << 8 | choice.link };
    nodes[child] = (struct cistern_node){ size - n_right, 0 };
    nodes[child + 1] = (struct cistern_node){ n_right, 0 };
    vstore4((uint4)(child, begin, child + 1, border), 0, new_buds + BUD_WORDS * bud);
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
        nodes += cistern_onward(*nodes, codes + row * stride);
    keys[get_global_id(0)] = nodes->rule;
}
