/* The loops that search postings. Part of search_loops.h. */
#ifdef KERNEL

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

enum {
    VECTOR_WORDS = VECTOR_BYTES / 8,
    LINE_VECTORS = CISTERN_LINE_WORDS / VECTOR_WORDS
};

/* The same vector of a line's next plane is LINE_VECTORS further on. */
#define EACH_VECTOR(v) _Pragma("GCC unroll 8") for (size_t v = 0; (v) < LINE_VECTORS; (v)++)

/* Adds two bits to each bit of *sum, and gives the carries. */
STEP words carry_save(words *sum, words a, words b)
{
    words odd = a ^ b, carry = (a & b) | (odd & *sum);

    *sum ^= odd;
    return carry;
}

/* Within each byte position, bit p of x[j] becomes bit j of x[p]. */
STEP void transpose(words x[8])
{
#pragma GCC unroll 3
    for (unsigned shift = 4; shift; shift /= 2) {
        uint64_t low = UINT64_MAX / ((1U << shift) + 1);

#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++)
            if (!(j & shift)) {
                words a = x[j], b = x[j + shift];

                x[j] = (a & low) | (b << shift & ~low);
                x[j + shift] = (a >> shift & low) | (b & ~low);
            }
    }
}

STEP void add_bytes(words *planes, size_t n_planes, bool cleared, words *tallies)
{
    words x[8], carry = {};

#pragma GCC unroll 8
    for (size_t j = 0; j < 8; j++) {
        x[j] = tallies[j * LINE_VECTORS];
        tallies[j * LINE_VECTORS] = (words){};
    }
    transpose(x);
#pragma GCC unroll 8
    for (size_t p = 0; p < 8; p++) {
        if (p >= CISTERN_LEAST_PLANES && p >= n_planes)
            return;
        if (cleared)
            planes[p * LINE_VECTORS] = x[p];
        else
            carry = carry_save(&planes[p * LINE_VECTORS], x[p], carry);
    }
    for (size_t p = 8; p < n_planes; p++)
        if (cleared)
            planes[p * LINE_VECTORS] = carry;
        else
            carry = carry_save(&planes[p * LINE_VECTORS], (words){}, carry);
}

KERNEL void add_tallies(const struct cistern_tile *shared, uint8_t *tallies)
{
    const struct cistern_tile tile = *shared;

    CISTERN_EACH_BIT(line, tile.lines) {
        words *planes = (words *)cistern_tile_line(&tile, line);
        words *bytes = (words *)(tallies + line * CISTERN_LINE_PLACES);

        EACH_VECTOR(v) {
            if (tile.most)
                add_bytes(planes + v, tile.n_planes, false, bytes + v);
            else
                add_bytes(planes + v, tile.n_planes, true, bytes + v);
        }
    }
}

STEP void add_group(words *planes, size_t n_planes, const uint64_t *const *maps, size_t at)
{
    words ones = planes[0], twos = planes[LINE_VECTORS], fours = planes[2 * LINE_VECTORS], pairs[4];

#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        pairs[i] = carry_save(&ones, *(const words *)(maps[2 * i] + at),
                              *(const words *)(maps[2 * i + 1] + at));
    words low = carry_save(&twos, pairs[0], pairs[1]), high = carry_save(&twos, pairs[2], pairs[3]);
    words carry = carry_save(&fours, low, high);

    planes[0] = ones;
    planes[LINE_VECTORS] = twos;
    planes[2 * LINE_VECTORS] = fours;
    for (size_t p = CISTERN_LEAST_PLANES; p < n_planes; p++)
        carry = carry_save(&planes[p * LINE_VECTORS], (words){}, carry);
}

KERNEL void add_bitmaps(const struct cistern_tile *shared, const uint64_t *const *maps,
                        const uint64_t *const *next, size_t begin)
{
    const struct cistern_tile tile = *shared;
    const uint64_t *group[CISTERN_MAP_GROUP];
    /* Planes that the counts so far cannot reach are left alone. */
    size_t reached =
        CISTERN_MIN(tile.n_planes, cistern_log2_ceil(tile.most + CISTERN_MAP_GROUP + 1));
    uint64_t ahead = cistern_past_lead(tile.lines);

    memcpy(group, maps, sizeof group);
    CISTERN_EACH_BIT(line, tile.lines) {
        if (!ahead) {
            maps = next;
            ahead = tile.lines;
        }
        size_t at = begin + line * CISTERN_LINE_WORDS;
        size_t soon = begin + (size_t)__builtin_ctzll(ahead) * CISTERN_LINE_WORDS;

        ahead &= ahead - 1;
        /* The hardware is slow to notice streams this short. */
#pragma GCC unroll 8
        for (size_t i = 0; i < CISTERN_MAP_GROUP; i++)
            __builtin_prefetch(maps[i] + soon);
        EACH_VECTOR(v)
            add_group((words *)cistern_tile_line(&tile, line) + v, reached, group,
                      at + v * VECTOR_WORDS);
    }
}

/* From the highest bit down, it keeps the places that have the bit, if any has. Each step waits
 * long for the one before, so the lines take turns. */
KERNEL void find_peaks(uint32_t peaks[CISTERN_TILE_LINES], const struct cistern_tile *shared)
{
    const struct cistern_tile tile = *shared;
    words best[CISTERN_TILE_LINES][LINE_VECTORS];

    CISTERN_EACH_BIT(line, tile.lines) {
        peaks[line] = 0;
        EACH_VECTOR(v)
            best[line][v] = ~(words){};
    }
    for (size_t p = tile.n_planes; p-- > 0;)
        CISTERN_EACH_BIT(line, tile.lines) {
            const words *plane = (const words *)cistern_tile_line(&tile, line) + p * LINE_VECTORS;
            words with_bit = {};

            EACH_VECTOR(v)
                with_bit |= best[line][v] & plane[v];
            uint64_t any = set_words((const uint64_t *)&with_bit) != 0;

            peaks[line] = 2 * peaks[line] + (uint32_t)any;
            EACH_VECTOR(v)
                best[line][v] &= plane[v] | (any - 1);
        }
}

STEP uint32_t words_reaching(const words *planes, size_t n_planes, size_t least)
{
    static const uint64_t may_lack[] = { UINT64_MAX, 0 };
    words reach[LINE_VECTORS];
    uint32_t mask = 0;

    EACH_VECTOR(v)
        reach[v] = ~(words){};
    for (size_t p = 0; p < n_planes; p++, least /= 2, planes += LINE_VECTORS)
        EACH_VECTOR(v)
            reach[v] = (reach[v] & planes[v]) | (may_lack[least % 2] & (reach[v] | planes[v]));
    EACH_VECTOR(v)
        mask |= set_words((const uint64_t *)&reach[v]) << v * VECTOR_WORDS;
    return least ? 0 : mask;
}

KERNEL uint64_t sift_lines(uint8_t masks[CISTERN_TILE_LINES], const struct cistern_tile *shared,
                           const int32_t least[CISTERN_TILE_LINES])
{
    const struct cistern_tile tile = *shared;
    uint64_t lines = 0;

    CISTERN_EACH_BIT(line, tile.lines) {
        uint32_t mask = words_reaching((const words *)cistern_tile_line(&tile, line), tile.n_planes,
                                       (size_t)CISTERN_MAX(least[line], 0));

        masks[line] = (uint8_t)mask;
        lines |= (uint64_t)(mask != 0) << line;
    }
    return lines;
}

/* Past this many hits a sweep returns; one more step must still fit. */
enum {
    ENOUGH_HITS = 4
};

typedef float floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

enum {
    SWEPT_VECTORS = CISTERN_SWEEP_STEP * sizeof(float) / VECTOR_BYTES,
    SWEPT_AHEAD = 256 /* Rows. */
};

/* A step's sums, negated, since at_most() looks for small values. */
union costs {
    floats vectors[SWEPT_VECTORS];
    float halves[2][CISTERN_LANES];
};

#define EACH_SWEPT(v) _Pragma("GCC unroll 8") for (size_t v = 0; (v) < SWEPT_VECTORS; (v)++)

STEP void add_column(union costs *costs, const int8_t *bytes, float weight)
{
    union costs wide;

    widen(wide.halves[0], bytes);
    widen(wide.halves[1], bytes + CISTERN_LANES);
    EACH_SWEPT(v)
        costs->vectors[v] -= wide.vectors[v] * weight;
}

STEP uint32_t rows_reaching(const union costs *costs, float least)
{
    return at_most(costs->halves[0], -least) | at_most(costs->halves[1], -least) << CISTERN_LANES;
}

STEP size_t emit(struct cistern_hit *hits, const union costs *costs, float least, size_t first)
{
    float sums[CISTERN_SWEEP_STEP];
    size_t n = 0;

    EACH_SWEPT(v)
        ((floats *)sums)[v] = -costs->vectors[v];
    CISTERN_EACH_BIT(i, rows_reaching(costs, least))
        hits[n++] = (struct cistern_hit){ (uint32_t)(first + i), sums[i] };
    return n;
}

KERNEL size_t sweep_weights(struct cistern_hit *hits, const struct cistern_weight_sweep *shared,
                            size_t *row, size_t end)
{
    const struct cistern_weight_sweep sweep = *shared;
    size_t n = 0, at = *row;

    for (; at < end && n < ENOUGH_HITS; at += CISTERN_SWEEP_STEP) {
        floats *sums = (floats *)(sweep.sums + at);
        union costs costs, best;

        EACH_SWEPT(v) {
            costs.vectors[v] = best.vectors[v] = -sums[v];
            sums[v] = (floats){};
        }
        add_column(&best, sweep.lengths + at, sweep.reach);
        if (!rows_reaching(&best, sweep.least))
            continue;
        for (size_t column = 0; column < sweep.n_columns; column++) {
            __builtin_prefetch(sweep.columns[column] + at + SWEPT_AHEAD);
            add_column(&costs, sweep.columns[column] + at, sweep.weights[column]);
        }
        n += emit(hits + n, &costs, sweep.least, at);
    }
    *row = at;
    return n;
}

#define POSTINGS_LOOPS                                                                             \
    .add_tallies = add_tallies, .add_bitmaps = add_bitmaps, .find_peaks = find_peaks,              \
    .sift_lines = sift_lines, .sweep_weights = sweep_weights

#endif
