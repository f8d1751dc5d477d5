/* Searching postings. A group takes one query through one tile of rows: it walks the tile's part of
 * each list into local tallies, and then sweeps the rows, adding the columns. A round reads
 * `span` rows. Rows go by their places here, which `heads` turns back into rows.
 *
 * Most of the time goes in waiting for memory, so loops load four things before they use one. */
#include "quest.h"

enum {
    PLANES = 15,
    WALKERS = 8,        /* Items that share a list. */
    LARGE_SET = 1 << 15 /* From this size on, two different scores may have the same cost. */
};

/* The first place in an ascending list that holds `row` or more. */
static inline uint find_row(__global const uint *list, uint n, uint row)
{
    uint first = 0;

    while (n >= 4) {
        uint quarter = n / 4;
        __global const uint *ends = list + first + quarter - 1;
        uint passed = (ends[0] < row) + (ends[quarter] < row) + (ends[2 * quarter] < row);

        first += passed * quarter;
        n = passed == 3 ? n - 3 * quarter : quarter;
    }
    for (; n > 1; n -= n / 2)
        first += list[first + n / 2 - 1] < row ? n / 2 : 0;
    return first + (list[first] < row);
}

/* Counts for `n_rows` from `first` on. Bit p of each row's count is in plane p. */
struct tallies {
    __local uint *planes;
    uint first, n_rows;
};

/* The carries come out right in any order. */
static inline void count_row(struct tallies tallies, uint row)
{
    __local uint *word = tallies.planes + (row - tallies.first) / 32;

    for (uint bit = 1U << row % 32; atomic_xor(word, bit) & bit;)
        word += tallies.n_rows / 32;
}

static inline void count_list(struct tallies tallies, __global const uint *lists,
                              struct cistern_quest_term term)
{
    uint walker = get_local_id(0) % WALKERS;

    if (term.count == 1) {
        if (walker == 0 && term.at - tallies.first < tallies.n_rows)
            count_row(tallies, term.at);
        return;
    }
    lists += term.at;
    for (uint i = find_row(lists, term.count, tallies.first) + walker; i < term.count;
         i += 4 * WALKERS) {
        uint rows[4];

#pragma unroll
        for (uint j = 0; j < 4; j++)
            rows[j] = lists[min(i + j * WALKERS, term.count - 1)];
#pragma unroll
        for (uint j = 0; j < 4; j++) {
            if (i + j * WALKERS >= term.count || rows[j] - tallies.first >= tallies.n_rows)
                return;
            count_row(tallies, rows[j]);
        }
    }
}

/* Adds one to the counts of those of 64 rows that are in `rows`. */
static inline void count_word(ulong counts[PLANES], ulong rows, uint n_planes)
{
#pragma unroll
    for (uint p = 0; p < PLANES; p++) {
        if (p % 5 == 0 && p >= n_planes)
            break;
        counts[p] ^= rows;
        rows &= ~counts[p];
    }
}

/* `words` points into the first column, which is all zeros. */
static inline void count_columns(ulong counts[PLANES], __global const ulong *words,
                                 uint column_words, __global const struct cistern_quest_term *terms,
                                 uint n, uint n_planes)
{
    for (uint i = 0; i < n; i += 4) {
        ulong rows[4];

#pragma unroll
        for (uint j = 0; j < 4; j++)
            rows[j] = words[(ulong)(i + j < n ? terms[i + j].at : 0) * column_words];
#pragma unroll
        for (uint j = 0; j < 4; j++)
            if (i + j < n)
                count_word(counts, rows[j], n_planes);
    }
}

static inline ulong counts_reaching(const ulong counts[PLANES], uint least, uint n_planes)
{
    ulong reach = ~0UL;

#pragma unroll
    for (uint p = 0; p < PLANES; p++) {
        if (p % 5 == 0 && p >= n_planes)
            break;
        reach = least >> p & 1 ? reach & counts[p] : reach | counts[p];
    }
    return reach;
}

static inline uint count_at(const ulong counts[PLANES], uint bit, uint n_planes)
{
    uint count = 0;

#pragma unroll
    for (uint p = 0; p < PLANES; p++) {
        if (p % 5 == 0 && p >= n_planes)
            break;
        count |= (uint)(counts[p] >> bit & 1) << p;
    }
    return count;
}

/* The score is common / all. */
static inline void offer_set(struct tray tray, __global const uint *ranks, uint head, uint common,
                             uint all)
{
    uint cost =
        (1U << CISTERN_JACCARD_BITS) - (uint)(((ulong)common << CISTERN_JACCARD_BITS) / all);
    uint row = first_wanted(tray, head);

    if (row == NO_ROW)
        return;
    struct candidate candidate = { head, cost, all < LARGE_SET ? cost : UINT_MAX,
                                   all < LARGE_SET ? ranks[row] : 0 };

    if (upsample(cost, candidate.rank) <= radius_of(tray.quest))
        offer(tray, candidate);
}

/* The tokens that a query of `size` must share with a set of `other` or more, to score `floor`. */
static inline uint least_shared(ulong floor, uint size, uint other, bool containment)
{
    ulong whole = (1UL << CISTERN_JACCARD_BITS) + floor;
    uint of_query = (uint)((floor * size + INT_MAX) >> CISTERN_JACCARD_BITS);
    uint of_both = containment ? 0 : (uint)((floor * (size + other) + whole - 1) / whole);

    return max(1U, max(of_query, of_both));
}

/* A round's span lies around the query's home, among the sets that are likeliest to score well. */
__kernel void postings_count(__global struct cistern_quest *quests,
                             __global struct candidate *candidates, __global const uint *next,
                             __global const ulong *skip,
                             __global const struct cistern_quest_term *terms,
                             __global const uint *lists, __global const ulong *columns,
                             __global const ushort *sizes, __global const uint *ranks,
                             __global const uint *heads, uint n_queries, uint n_rows, uint span,
                             uint column_words, uint containment, uint tile)
{
    __local uint planes[CISTERN_COUNTED / 4];
    struct tray tray = tray_of(quests, candidates, next, skip, get_group_id(0) % n_queries);
    uint start = min(sub_sat(tray.quest->home, span / 2), n_rows - span) / 64 * 64;
    uint before = get_group_id(0) / n_queries * tile, first = start + before,
         item = get_local_id(0);
    uint size = tray.quest->size, n_terms = tray.quest->n_terms, n_columns = tray.quest->n_columns;
    uint n_listed = 32 - clz(n_terms - n_columns), n_planes = 32 - clz(n_terms);
    ulong floor = (1UL << CISTERN_JACCARD_BITS) - tray.quest->radius;
    uint n_here = min(span - before, tile);
    uint least = least_shared(floor, size, sizes[first], containment);

    if (tray.quest->stage == CISTERN_CLOSED ||
        least > min(n_terms, (uint)sizes[first + n_here - 1]))
        return;
    terms += tray.quest->begin;
    for (uint i = item; i < n_listed * tile / 32; i += get_local_size(0))
        planes[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = n_columns + item / WALKERS; i < n_terms; i += get_local_size(0) / WALKERS)
        count_list((struct tallies){ planes, first, tile }, lists, terms[i]);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint n_words = (n_here + 63) / 64;
    for (uint word = item; word < n_words; word += get_local_size(0)) {
        ulong counts[PLANES];

#pragma unroll
        for (uint p = 0; p < PLANES; p++)
            counts[p] = p < n_listed ? as_ulong(vload2(word, planes + p * tile / 32)) : 0;
        if (least > n_columns && !counts_reaching(counts, least - n_columns, n_planes))
            continue;
        count_columns(counts, columns + first / 64 + word, column_words, terms, n_columns,
                      n_planes);
        for (ulong hits = counts_reaching(counts, least, n_planes); hits;) {
            uint bit = 63 - (uint)clz(hits), row = first + 64 * word + bit;
            uint common = count_at(counts, bit, n_planes);
            uint all = containment ? size : size + sizes[row] - common;

            hits ^= 1UL << bit;
            if ((ulong)common << CISTERN_JACCARD_BITS >= floor * all)
                offer_set(tray, ranks, heads[row], common, all);
        }
    }
}

/* Sums are whole numbers, which add up the same in any order. */
static inline void weigh_list(__local int *sums, __global const uint *lists,
                              __global const float *weights, struct cistern_quest_term term,
                              uint first)
{
    lists += term.at;
    weights += term.at;
    for (uint i = find_row(lists, term.count, first) + get_local_id(0) % WALKERS;
         i < term.count && lists[i] - first < CISTERN_WEIGHED; i += WALKERS)
        atomic_add(&sums[lists[i] - first], (int)(term.weight * weights[i] * CISTERN_WHOLE));
}

/* A round's span is spread over all the rows. A row whose sum is 0 is never offered: most rows
 * share nothing with the query. */
__kernel void postings_weigh(__global struct cistern_quest *quests,
                             __global struct candidate *candidates, __global const uint *next,
                             __global const ulong *skip,
                             __global const struct cistern_quest_term *terms,
                             __global const uint *lists, __global const char4 *columns,
                             __global const float *weights, uint n_queries, uint n_rows, uint span,
                             uint column_words)
{
    __local int sums[CISTERN_WEIGHED];
    struct tray tray = tray_of(quests, candidates, next, skip, get_group_id(0) % n_queries);
    uint first = get_group_id(0) / n_queries * (n_rows / span) * CISTERN_WEIGHED,
         item = get_local_id(0);
    uint n_terms = tray.quest->n_terms, n_columns = tray.quest->n_columns;
    float error = tray.quest->error, least = -cost_of(tray.quest->radius) - 2 * error;

    if (tray.quest->stage == CISTERN_CLOSED)
        return;
    terms += tray.quest->begin;
    for (uint i = item; i < CISTERN_WEIGHED; i += get_local_size(0))
        sums[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = n_columns + item / WALKERS; i < n_terms; i += get_local_size(0) / WALKERS)
        weigh_list(sums, lists, weights, terms[i], first);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint n_fours = (min(n_rows - first, min(span, (uint)CISTERN_WEIGHED)) + 3) / 4;
    for (uint four = item; four < n_fours; four += get_local_size(0)) {
        float4 sum = convert_float4(vload4(four, sums)) * (1.0F / CISTERN_WHOLE);

        for (uint i = 0; i < n_columns; i++)
            sum += terms[i].weight *
                   convert_float4(columns[2UL * terms[i].at * column_words + first / 4 + four]);
        for (uint i = 0; i < 4; i++, sum = sum.yzwx)
            if (sum.x != 0 && sum.x >= least)
                offer_roughly(tray, first + 4 * four + i, -sum.x, error);
    }
}
