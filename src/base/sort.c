#include "base/sort.h"

#include "base/util.h"

enum {
    FEW = 24,
    MOST_DIGIT_BITS = 11
};

/* `from` and `to` may be the same. */
static void insertion_sort(struct cistern_pair *to, const struct cistern_pair *from, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        struct cistern_pair pair = from[i];
        size_t at = i;

        for (; at > 0 && to[at - 1].key > pair.key; at--)
            to[at] = to[at - 1];
        to[at] = pair;
    }
}

static uint64_t differing_bits(const struct cistern_pair *pairs, size_t n)
{
    uint64_t differing = 0;

    for (size_t i = 1; i < n; i++)
        differing |= pairs[i].key ^ pairs[0].key;
    return differing;
}

/* Deals by the leading digit in which keys differ, and sorts the large piles. Small piles are left
 * for one insertion sort over everything, which costs less than a call for each. */
static void deal(struct cistern_pair *to, struct cistern_pair *from, size_t n, uint64_t differing)
{
    unsigned width = 64 - (unsigned)__builtin_clzll(differing);
    unsigned bits = CISTERN_MIN(width, CISTERN_MIN(cistern_log2_ceil(n), MOST_DIGIT_BITS));
    unsigned shift = width - bits;
    size_t n_piles = (size_t)1 << bits;
    uint32_t next[1 << MOST_DIGIT_BITS];

    memset(next, 0, n_piles * sizeof *next);
    for (size_t i = 0; i < n; i++)
        next[from[i].key >> shift & (n_piles - 1)]++;
    for (uint32_t pile = 0, total = 0; pile < n_piles; pile++) {
        uint32_t size = next[pile];

        next[pile] = total;
        total += size;
    }
    for (size_t i = 0; i < n; i++)
        to[next[from[i].key >> shift & (n_piles - 1)]++] = from[i];
    for (size_t pile = 0, begin = 0; pile < n_piles; begin = next[pile++])
        if (next[pile] - begin > FEW)
            cistern_sort_pairs(to + begin, from + begin, next[pile] - begin);
}

void cistern_sort_pairs(struct cistern_pair *pairs, struct cistern_pair *spare, size_t n)
{
    if (n <= FEW) {
        insertion_sort(pairs, pairs, n);
        return;
    }
    uint64_t differing = differing_bits(pairs, n);

    if (differing) {
        deal(spare, pairs, n, differing);
        insertion_sort(pairs, spare, n);
    }
}
