/* Searching cells. The CPU takes one query through many cells and is bound by memory, so it reads
 * sketches. Here each piece of a cell meets all the queries that reach it, so its codes are read
 * once for many, and multiplying them outright is cheaper than sketches would be. */
#include "pooler.h"
#include "quest.h"

enum {
    RUNGS = 128,
    RUNGS_AN_OCTAVE = 8,

    /* A squad of items multiplies a block of entries with a block of queries. They divide the
     * products as a matrix unit does: each has those of two entries with ABREAST queries. */
    SQUAD = 32,
    BLOCK_ENTRIES = 16,
    BLOCK_QUERIES = 32,
    ABREAST = 8
};

/* The item's first entry in a block. Its second is half a block further on. */
static inline uint own_entry(void)
{
    return get_local_id(0) % SQUAD / 4;
}

static inline uint own_query(uint i)
{
    return i / 2 * 8 + get_local_id(0) % 4 * 2 + i % 2;
}

#ifdef CISTERN_MMA
/* The unit pools what the items read, so each reads a quarter of the slices of half as many
 * queries. */
static inline uint query_read(uint i)
{
    return i / 2 * 8 + own_entry();
}

static inline void multiply_block(int2 dots[ABREAST], __global const uint4 *one,
                                  __global const uint4 *other, __global const uint4 *queries,
                                  const uint begins[ABREAST], uint slices)
{
    for (uint first = 0; first < slices; first += 4) {
        uint wanted = first + get_local_id(0) % 4, s = min(wanted, slices - 1);
        uint kept = wanted < slices ? UINT_MAX : 0;
        uint4 a = one[s * CISTERN_WEAVE] & kept, b = other[s * CISTERN_WEAVE] & kept;

#pragma unroll
        for (uint i = 0; i < ABREAST; i += 2) {
            uint4 q = queries[begins[i] + s];
            int a0 = dots[i].x, a1 = dots[i + 1].x, b0 = dots[i].y, b1 = dots[i + 1].y;

            /* clang-format off */
            __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
                             " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%12, %13}, {%0, %1, %2, %3};"
                             "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
                             " {%0, %1, %2, %3}, {%8, %9, %10, %11}, {%14, %15}, {%0, %1, %2, %3};"
                             : "+&r"(a0), "+&r"(a1), "+&r"(b0), "+&r"(b1)
                             : "r"(a.x), "r"(b.x), "r"(a.y), "r"(b.y), "r"(a.z), "r"(b.z),
                               "r"(a.w), "r"(b.w), "r"(q.x), "r"(q.y), "r"(q.z), "r"(q.w));
            /* clang-format on */
            dots[i] = (int2)(a0, b0);
            dots[i + 1] = (int2)(a1, b1);
        }
    }
}
#else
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

static inline uint query_read(uint i)
{
    return own_query(i);
}

/* `begins` has the place of each query_read(). */
static inline void multiply_block(int2 dots[ABREAST], __global const uint4 *one,
                                  __global const uint4 *other, __global const uint4 *queries,
                                  const uint begins[ABREAST], uint slices)
{
    for (uint s = 0; s < slices; s++) {
        uint4 a = one[s * CISTERN_WEAVE], b = other[s * CISTERN_WEAVE];

#pragma unroll
        for (uint i = 0; i < ABREAST; i++) {
            uint4 q = queries[begins[i] + s];

            dots[i] = (int2)(dot16(dots[i].x, a, q), dot16(dots[i].y, b, q));
        }
    }
}
#endif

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
 * sort, each is counted on the rung of the last rank at which it would be read. The query's items
 * share the keys and `counts`, which start at zero. */
static inline float apply_rule(struct rule rule, float limit, __local uint *counts,
                               __global const float *keys, uint stride, uint n)
{
    uint rung = RUNGS - 1;

    for (uint first = get_local_id(0) % CISTERN_AIMERS * 16; first < n;
         first += CISTERN_AIMERS * 16) {
        float some[16];

#pragma unroll
        for (uint i = 0; i < 16; i++)
            some[i] = first + i < n ? keys[(ulong)(first + i) * stride] : NAN;
#pragma unroll
        for (uint i = 0; i < 16; i++)
            if (some[i] <= limit) {
                float gap = (rule.by_dot ? some[i] : sqrt(fmax(some[i], 0))) - rule.base;
                float octaves = gap > 0 ? 4 * log2(rule.widest_gap / gap) : RUNGS;

                atomic_inc(&counts[(uint)clamp(octaves * RUNGS_AN_OCTAVE, 0.0F, RUNGS - 1.0F)]);
            }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint rank = 1 + counts[rung]; n && rung && rank < exp2((float)rung / RUNGS_AN_OCTAVE);)
        rank += counts[--rung];
    return n ? fmin(limit, key_at(rule, rule.widest_gap * exp2(-0.25F * rung / RUNGS_AN_OCTAVE)))
             : limit;
}

/* CISTERN_AIMERS items for each query. They set the highest key that this round reads: all within
 * reach, but only as far as the leaders of `most` panels, unless that is 0. No reach passes
 * `full_reach`, and no key passes the limit of a closed query. */
__kernel void cells_aim(__global struct cistern_quest *quests, __global float *limits,
                        __global const float *keys, __global const float *leaders, uint n_queries,
                        uint panels, uint most, uint by_dot, float near_reach, float far_reach,
                        float full_reach, float widest)
{
    __local uint all_counts[CISTERN_GROUP / CISTERN_AIMERS][2 * RUNGS];
    __local uint *counts = all_counts[get_local_id(0) / CISTERN_AIMERS];
    uint query = min((uint)get_global_id(0) / CISTERN_AIMERS, n_queries - 1);
    bool open = quests[query].stage != CISTERN_CLOSED;
    float nearest = open ? next_leader(leaders + query, n_queries, panels, -INFINITY) : 0;
    float radius = cost_of(quests[query].radius), step = quests[query].step;
    float reach = radius > quests[query].usual ? far_reach : near_reach;
    float unit = by_dot ? widest + step : sqrt(fmax(radius, 0)) + 2 * step;
    struct rule rule = { by_dot ? radius : sqrt(fmax(nearest, 0)), reach * unit, by_dot };
    float limit = isinf(radius) ? INFINITY : key_at(rule, full_reach * unit);
    float scouted = most ? nearest : INFINITY;
    uint ruled = open && isfinite(limit) && isfinite(reach) ? panels : 0;

    for (uint i = get_local_id(0) % CISTERN_AIMERS; i < 2 * RUNGS; i += CISTERN_AIMERS)
        counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    limit = apply_rule(rule, limit, counts, leaders + query, n_queries, ruled);
    limit = apply_rule(rule, limit, counts + RUNGS, keys + query, n_queries,
                       most ? 0 : ruled * CISTERN_PANEL);
    if (get_global_id(0) == query * CISTERN_AIMERS) {
        for (uint i = 1; open && i < most && scouted < limit; i++)
            scouted = next_leader(leaders + query, n_queries, panels, scouted);
        if (open)
            quests[query].stage = scouted < limit ? CISTERN_SCOUTING : CISTERN_COVERING;
        limits[query] = open ? fmin(limit, scouted) : NAN;
    }
}

/* What the judging of an entry reads of a quest. */
struct visitor {
    float step, square, radius;
};

/* Returns the cost and its error: both vectors were rounded. `blur` is the error for each step and
 * unit of distance. */
static inline float2 judge(struct visitor query, uint4 entry, int dot, uint by_dot, float blur,
                           float dim)
{
    float step = as_float(entry.y), square = as_float(entry.z);
    float steps = step * step + query.step * query.step;
    float cost = -2 * (float)dot * step * query.step, error = steps * dim / 2 + 1e-28F;

    if (by_dot) {
        error += blur * (step + query.step * sqrt(square)) + 1e-4F * fabs(cost);
    } else {
        square += query.square;
        cost = fmax(cost + square, 0);
        error += blur * sqrt(steps) * sqrt(cost) + 1e-4F * cost + 2e-6F * square;
    }
    return (float2)(cost, error);
}

/* Lists those of `n` queries that reach a cell. Several loads at once hide the wait for memory. */
static inline void gather_visitors(__local ushort *visitors, __local uint *n_visitors,
                                   __global struct cistern_quest *quests,
                                   __global const float *keys, __global const float *limits, uint n,
                                   uint n_entries)
{
    for (uint first = get_local_id(0); first < n; first += 16 * CISTERN_GROUP) {
        uint reaching = 0;

#pragma unroll
        for (uint i = 0; i < 16; i++) {
            uint query = first + i * CISTERN_GROUP, safe = min(query, n - 1);

            reaching |= (uint)((keys[safe] <= limits[safe]) & (query < n)) << i;
        }
        for (; reaching; reaching &= reaching - 1) {
            uint query = first + (31 - clz(reaching & -reaching)) * CISTERN_GROUP;

            visitors[atomic_inc(n_visitors)] = query;
            atomic_add(&quests[query].touched, n_entries);
        }
    }
}

static inline __global const uint4 *entry_at(__global const uint4 *entries, uint at, uint slices)
{
    return entries + (ulong)(at - at % CISTERN_WEAVE) * (slices + 1) + at % CISTERN_WEAVE;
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
    __local ushort crowd[CISTERN_VISITORS];
    __local uint n_visitors;
    uint crowds = (n_queries + CISTERN_VISITORS - 1) / CISTERN_VISITORS;
    uint first = get_group_id(0) % crowds * CISTERN_VISITORS;
    uint4 piece = pieces[get_group_id(0) / crowds];

    piece.yz = (piece.yz + (n_tiles - 1 - tile)) / n_tiles;
    if (get_local_id(0) == 0)
        n_visitors = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    gather_visitors(crowd, &n_visitors, quests + first, keys + (ulong)piece.x * n_queries + first,
                    limits + first, min(n_queries - first, (uint)CISTERN_VISITORS),
                    piece.z - piece.y);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint done = 0, n = n_visitors; done < n; done += BLOCK_QUERIES) {
        struct visitor visitors[ABREAST];
        uint begins[ABREAST];

#pragma unroll
        for (uint i = 0; i < ABREAST; i++) {
            __global const struct cistern_quest *quest =
                &quests[first + crowd[min(done + own_query(i), n - 1)]];

            visitors[i] =
                (struct visitor){ quest->step, quest->square,
                                  done + own_query(i) < n ? cost_of(quest->radius) : NAN };
            begins[i] = quests[first + crowd[min(done + query_read(i), n - 1)]].begin;
        }
        for (uint block = piece.y + get_local_id(0) / SQUAD * BLOCK_ENTRIES; block < piece.z;
             block += CISTERN_GROUP / SQUAD * BLOCK_ENTRIES) {
            uint2 at = block + own_entry() + (uint2)(0, BLOCK_ENTRIES / 2);
            __global const uint4 *one = entry_at(entries, min(at.x, piece.z - 1), slices);
            __global const uint4 *other = entry_at(entries, min(at.y, piece.z - 1), slices);
            uint4 pair[2] = { one[slices * CISTERN_WEAVE], other[slices * CISTERN_WEAVE] };
            int2 dots[ABREAST] = { 0 };

            multiply_block(dots, one, other, queries, begins, slices);
#pragma unroll
            for (uint both = 0; both < 2 * ABREAST; both++) {
                uint i = both / 2, head = pair[both % 2].x;
                float2 cost = judge(visitors[i], pair[both % 2], both % 2 ? dots[i].y : dots[i].x,
                                    by_dot, blur, 16 * slices);

                if (cost.x - cost.y <= visitors[i].radius && (both % 2 ? at.y : at.x) < piece.z &&
                    head != NO_ROW)
                    offer_roughly(
                        tray_of(quests, candidates, next, skip, first + crowd[done + own_query(i)]),
                        head, cost.x, cost.y);
            }
        }
    }
}
