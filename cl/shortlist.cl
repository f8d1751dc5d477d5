/* What every search on a device shares: offering candidates, and ending a round. See quest.h. */
#include "quest.h"

#define NO_ROW 0xffffffffU

enum {
    AT_ONCE = 8 /* Candidates that an item loads together, to hide the wait for memory. */
};

/* A head whose cost lies between two bounds. Where they are equal, `rank` breaks ties. */
struct candidate {
    uint head, low, high, rank;
} __attribute__((aligned(16)));

/* Where candidates go, and which rows may be one. `next` and `skip` may be null. */
struct tray {
    __global struct cistern_quest *quest;
    __global struct candidate *candidates;
    __global const uint *next;
    __global const ulong *skip;
};

static inline struct tray tray_of(__global struct cistern_quest *quests,
                                  __global struct candidate *candidates, __global const uint *next,
                                  __global const ulong *skip, uint query)
{
    struct tray tray = { quests + query, candidates + (ulong)query * CISTERN_CANDIDATES, next,
                         skip };

    return tray;
}

static inline uint order_of(float cost)
{
    return cistern_float_order(as_uint(cost));
}

static inline float cost_of(uint order)
{
    return as_float(order >> 31 ? order & 0x7fffffffU : ~order);
}

static inline ulong radius_of(__global const struct cistern_quest *quest)
{
    return upsample(quest->radius, quest->last_rank);
}

/* The first of a head's copies that the query may return, or NO_ROW. */
static inline uint first_wanted(struct tray tray, uint row)
{
    while (row != NO_ROW && (row < tray.quest->first || row == tray.quest->excluded ||
                             (tray.skip && tray.skip[row / 64] >> row % 64 & 1)))
        row = tray.next ? tray.next[row] : NO_ROW;
    return row;
}

static inline void offer(struct tray tray, struct candidate candidate)
{
    uint place = atomic_inc(&tray.quest->n_candidates);

    if (place < CISTERN_CANDIDATES)
        tray.candidates[place] = candidate;
}

static inline void offer_roughly(struct tray tray, uint head, float cost, float error)
{
    struct candidate candidate = { head, order_of(cost - error), order_of(cost + error), 0 };

    if (candidate.low <= tray.quest->radius && first_wanted(tray, head) != NO_ROW)
        offer(tray, candidate);
}

/* Puts `bound` in place of the highest in a heap. */
static inline void replace_highest(ulong *heap, uint n, ulong bound)
{
    uint at = 0;

    for (uint child = 1; child < n; at = child, child = 2 * at + 1) {
        child += child + 1 < n && heap[child + 1] > heap[child];
        if (heap[child] <= bound)
            break;
        heap[at] = heap[child];
    }
    heap[at] = bound;
}

static inline void load_some(struct candidate some[AT_ONCE],
                             __global const struct candidate *candidates, uint first, uint n)
{
#pragma unroll
    for (uint i = 0; i < AT_ONCE; i++)
        some[i] = candidates[min(first + i, n - 1)];
}

static inline ulong tighten(ulong radius, __global const struct candidate *candidates, uint n,
                            uint k)
{
    ulong heap[CISTERN_MOST_BOUNDS];

    for (uint i = 0; i < k; i++)
        heap[i] = radius;
    for (uint first = 0; first < n; first += AT_ONCE) {
        struct candidate some[AT_ONCE];

        load_some(some, candidates, first, n);
#pragma unroll
        for (uint i = 0; i < AT_ONCE; i++)
            if (first + i < n && upsample(some[i].high, some[i].rank) < radius) {
                replace_highest(heap, k, upsample(some[i].high, some[i].rank));
                radius = heap[0];
            }
    }
    return radius;
}

/* Returns how many candidates are inside the radius, and lists those that there is room for. */
static inline uint list_heads(__global uint *heads, uint room,
                              __global const struct candidate *candidates, uint n, ulong radius)
{
    uint length = 0;

    for (uint first = 0; first < n; first += AT_ONCE) {
        struct candidate some[AT_ONCE];

        load_some(some, candidates, first, n);
#pragma unroll
        for (uint i = 0; i < AT_ONCE; i++)
            if (first + i < n && upsample(some[i].low, some[i].rank) <= radius && length++ < room)
                heads[length - 1] = some[i].head;
    }
    return length;
}

/* An item for each query. A `k` of 0 leaves the radius alone. */
__kernel void end_round(__global struct cistern_quest *quests,
                        __global const struct candidate *candidates, __global uint *lists,
                        uint n_queries, uint k, uint width, uint annex, uint round, uint scouting)
{
    uint query = get_global_id(0);

    if (query >= n_queries)
        return;
    __global struct cistern_quest *quest = quests + query;
    __global uint *list = lists + (ulong)query * width;
    uint offered = quest->n_candidates, n = min(offered, (uint)CISTERN_CANDIDATES);
    ulong radius = radius_of(quest);

    if (round == 0)
        list[CISTERN_LIST_LENGTH] = CISTERN_NO_LIST;
    if (quest->stage == CISTERN_CLOSED)
        return;
    candidates += (ulong)query * CISTERN_CANDIDATES;
    if (k)
        radius = tighten(radius, candidates, n, k);
    quest->radius = (uint)(radius >> 32);
    quest->last_rank = (uint)radius;
    quest->n_candidates = 0;
    if (scouting || quest->stage == CISTERN_SCOUTING || offered > n)
        return;
    quest->stage = CISTERN_CLOSED;
    list[CISTERN_LIST_TOUCHED] = quest->touched;
    if (quest->radius >= quest->blind)
        return;

    uint room = width - CISTERN_LIST_HEADS;
    uint length = list_heads(list + CISTERN_LIST_HEADS, room, candidates, n, radius);

    if (length > room) {
        __global uint *taken = lists + (ulong)n_queries * width;
        uint at = 1 + atomic_add(taken, length);

        if (at + length > annex)
            return;
        list_heads(taken + at, length, candidates, n, radius);
        list[CISTERN_LIST_HEADS] = at;
    }
    list[CISTERN_LIST_LENGTH] = length;
}
