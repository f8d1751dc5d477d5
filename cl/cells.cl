/* Searching cells. The CPU takes one query through many cells and is bound by memory, so it reads
 * sketches. Here each piece of a cell meets all the queries that reach it, so its codes are read
 * once for many, and multiplying them outright is cheaper than sketches would be. */
#include "pooler.h"
#include "quest.h"

enum {
    ABREAST = 16, /* Queries that an item multiplies with one entry. */
    RUNGS = 128,
    RUNGS_AN_OCTAVE = 8
};

/* Adds the dot product of 16 codes with 16 others. */
static inline int dot16(int sum, uint4 a, uint4 b)
{
#ifdef CISTERN_DP4A
    /* clang-format off */
    __asm__("dp4a.s32.s32 %0, %1, %5, %0; dp4a.s32.s32 %0, %2, %6, %0;"
            "dp4a.s32.s32 %0, %3, %7, %0; dp4a.s32.s32 %0, %4, %8, %0;"
            : "+&r"(sum)
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w));
    /* clang-format on */
    return sum;
#else
    short16 products = convert_short16(as_char16(a)) * convert_short16(as_char16(b));
    int8 pairs = convert_int8(products.lo + products.hi);
    int4 fours = pairs.lo + pairs.hi;

    return sum + fours.x + fours.y + fours.z + fours.w;
#endif
}

/* An item for each panel and query. It writes each cell's key, as the CPU ranks cells, and the
 * least of the panel. A column is its scale and its own part of the key. */
__kernel void cells_rank(__global const struct cistern_quest *quests, __global const int *queries,
                         __global float *keys, __global float *leaders,
                         __global const uint4 *matrix, __global const float2 *columns,
                         uint n_queries, uint depth, uint panels, uint by_dot)
{
    uint query = get_global_id(0) % n_queries, panel = get_global_id(0) / n_queries;
    float least = INFINITY;
    int dots[CISTERN_PANEL];

    if (panel >= panels || quests[query].stage == CISTERN_CLOSED)
        return;
    float step = quests[query].step, square = by_dot ? 0 : quests[query].square;

    multiply(dots, matrix, panel, queries + 4 * (ulong)quests[query].begin, depth);
#pragma unroll
    for (uint i = 0; i < CISTERN_PANEL; i++) {
        uint cell = panel * CISTERN_PANEL + i;
        float2 column = columns[cell];
        float key = column.y + square - 2 * cistern_overlap(dots[i], column.x, step);

        keys[(ulong)cell * n_queries + query] = key;
        least = fmin(least, key);
    }
    leaders[(ulong)panel * n_queries + query] = least;
}

/* The least of a query's leaders above `floor`. */
static inline float next_leader(__global const float *leaders, uint stride, uint panels,
                                float floor)
{
    float least = INFINITY;

    for (uint panel = 0; panel < panels; panel++) {
        float leader = leaders[(ulong)panel * stride];

        least = leader > floor ? fmin(least, leader) : least;
    }
    return least;
}

/* The reach rule of struct cistern_effort, for one query. A cell's gap is how far its key, or under
 * a distance the key's root, lies beyond `base`. */
struct rule {
    float base, widest_gap; /* Allowed to the nearest cell. */
    bool by_dot;
};

static inline float key_at(struct rule rule, float gap)
{
    return rule.by_dot ? rule.base + gap : (rule.base + gap) * (rule.base + gap) * 1.000001F;
}

/* Lowers `limit` as far as these keys, which may be only some, show the rule to allow. To spare a
 * sort, each is counted on the rung of the last rank at which it would be read. */
static inline float apply_rule(struct rule rule, float limit, __global const float *keys,
                               uint stride, uint n)
{
    uint counts[RUNGS] = { 0 }, rung = RUNGS - 1;

    for (uint first = 0; first < n; first += 16) {
        float some[16];

#pragma unroll
        for (uint i = 0; i < 16; i++)
            some[i] = first + i < n ? keys[(ulong)(first + i) * stride] : NAN;
#pragma unroll
        for (uint i = 0; i < 16; i++)
            if (some[i] <= limit) {
                float gap = (rule.by_dot ? some[i] : sqrt(fmax(some[i], 0))) - rule.base;
                float octaves = gap > 0 ? 2 * log2(rule.widest_gap / gap) : RUNGS;

                counts[(uint)clamp(octaves * RUNGS_AN_OCTAVE, 0.0F, RUNGS - 1.0F)]++;
            }
    }
    for (uint rank = 1 + counts[rung]; rung && rank < exp2((float)rung / RUNGS_AN_OCTAVE);)
        rank += counts[--rung];
    return fmin(limit, key_at(rule, rule.widest_gap * exp2(-0.5F * rung / RUNGS_AN_OCTAVE)));
}

/* An item for each query. It sets the highest key that this round reads: all within reach, but only
 * as far as the leaders of `most` panels, unless that is 0. No reach passes `full_reach`. */
__kernel void cells_aim(__global struct cistern_quest *quests, __global float *limits,
                        __global const float *keys, __global const float *leaders, uint n_queries,
                        uint panels, uint most, uint by_dot, float near_reach, float far_reach,
                        float full_reach, float widest)
{
    uint query = get_global_id(0);

    if (query >= n_queries)
        return;
    limits[query] = -INFINITY;
    if (quests[query].stage == CISTERN_CLOSED)
        return;
    float nearest = next_leader(leaders + query, n_queries, panels, -INFINITY);
    float radius = cost_of(quests[query].radius), step = quests[query].step;
    float reach = radius > quests[query].usual ? far_reach : near_reach;
    float unit = by_dot ? widest + step : sqrt(fmax(radius, 0)) + 2 * step;
    struct rule rule = { by_dot ? radius : sqrt(fmax(nearest, 0)), reach * unit, by_dot };
    float limit = isinf(radius) ? INFINITY : key_at(rule, full_reach * unit);
    float scouted = most ? nearest : INFINITY;

    for (uint pass = 0; pass < (most ? 1 : 2) && isfinite(limit) && isfinite(reach); pass++)
        limit = apply_rule(rule, limit, (pass ? keys : leaders) + query, n_queries,
                           pass ? panels * CISTERN_PANEL : panels);
    for (uint i = 1; i < most && scouted < limit; i++)
        scouted = next_leader(leaders + query, n_queries, panels, scouted);
    quests[query].stage = scouted < limit ? CISTERN_SCOUTING : CISTERN_COVERING;
    limits[query] = fmin(limit, scouted);
}

/* Both vectors were rounded. `blur` is the error for each step and unit of distance. */
static inline void judge(struct tray tray, uint4 entry, int dot, uint by_dot, float blur, float dim)
{
    float step = as_float(entry.y), square = as_float(entry.z);
    float own_step = tray.quest->step, steps = step * step + own_step * own_step;
    float cost = -2 * (float)dot * step * own_step, error = steps * dim / 2 + 1e-28F;

    if (by_dot) {
        error += blur * (step + own_step * sqrt(square)) + 1e-4F * fabs(cost);
    } else {
        square += tray.quest->square;
        cost = fmax(cost + square, 0);
        error += blur * sqrt(steps) * sqrt(cost) + 1e-4F * cost + 2e-6F * square;
    }
    offer_roughly(tray, entry.x, cost, error);
}

/* A group for each piece of a cell and each CISTERN_VISITORS queries. A piece is its cell, its
 * first entry and its end. An entry is `slices` of 16 codes, and then its head, step and squared
 * length. `entries` holds every n_tiles-th of them, from number `tile` on. */
__kernel void cells_scan(__global struct cistern_quest *quests,
                         __global struct candidate *candidates, __global const uint *next,
                         __global const ulong *skip, __global const uint4 *queries,
                         __global const float *keys, __global const float *limits,
                         __global const uint4 *pieces, __global const uint4 *entries,
                         uint n_queries, uint slices, uint by_dot, float blur, uint tile,
                         uint n_tiles)
{
    __local ushort visitors[CISTERN_VISITORS];
    __local uint n_visitors;
    uint crowds = (n_queries + CISTERN_VISITORS - 1) / CISTERN_VISITORS;
    uint first = get_group_id(0) % crowds * CISTERN_VISITORS;
    uint end = min(first + CISTERN_VISITORS, n_queries);
    uint4 piece = pieces[get_group_id(0) / crowds];

    piece.yz = (piece.yz + (n_tiles - 1 - tile)) / n_tiles;
    if (get_local_id(0) == 0)
        n_visitors = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    keys += (ulong)piece.x * n_queries;
    for (uint query = first + get_local_id(0); query < end; query += get_local_size(0))
        if (limits[query] > -INFINITY && keys[query] <= limits[query]) {
            visitors[atomic_inc(&n_visitors)] = query - first;
            atomic_add(&quests[query].touched, piece.z - piece.y);
        }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint visitor = 0, n = n_visitors; visitor < n; visitor += ABREAST) {
        uint begins[ABREAST];

#pragma unroll
        for (uint i = 0; i < ABREAST; i++)
            begins[i] = quests[first + visitors[min(visitor + i, n - 1)]].begin;
        for (uint at = piece.y + get_local_id(0); at < piece.z; at += get_local_size(0)) {
            __global const uint4 *slice =
                entries + (ulong)(at - at % CISTERN_WEAVE) * (slices + 1) + at % CISTERN_WEAVE;
            int dots[ABREAST] = { 0 };

            for (uint s = 0; s < slices; s++, slice += CISTERN_WEAVE) {
                uint4 codes = *slice;

#pragma unroll
                for (uint i = 0; i < ABREAST; i++)
                    dots[i] = dot16(dots[i], codes, (queries + begins[i])[s]);
            }
            uint4 entry = *slice;

#pragma unroll
            for (uint i = 0; i < ABREAST; i++)
                if (visitor + i < n && entry.x != NO_ROW)
                    judge(tray_of(quests, candidates, next, skip, first + visitors[visitor + i]),
                          entry, dots[i], by_dot, blur, 16 * slices);
        }
    }
}
