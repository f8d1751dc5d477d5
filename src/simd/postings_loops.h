/* The loops that search postings. Part of search_loops.h. */
#ifdef KERNEL

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

/* Adds two bits to each bit of *sum, and gives the carries. */
STEP words carry_save(words *sum, words a, words b)
{
    words odd = a ^ b, carry = (a & b) | (odd & *sum);

    *sum ^= odd;
    return carry;
}

STEP void add_group(words *planes, size_t n_planes, const uint64_t *const *maps, size_t at)
{
    enum {
        PLANE = CISTERN_TILE_WORDS * sizeof(uint64_t) / sizeof(words)
    };
    words ones = planes[0], twos = planes[PLANE], fours = planes[2 * PLANE], pairs[4];

#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        pairs[i] = carry_save(&ones, *(const words *)(maps[2 * i] + at),
                              *(const words *)(maps[2 * i + 1] + at));
    words low = carry_save(&twos, pairs[0], pairs[1]), high = carry_save(&twos, pairs[2], pairs[3]);
    words carry = carry_save(&fours, low, high);

    planes[0] = ones;
    planes[PLANE] = twos;
    planes[2 * PLANE] = fours;
    for (size_t p = 3; p < n_planes; p++) {
        words before = planes[p * PLANE];

        planes[p * PLANE] = before ^ carry;
        carry &= before;
    }
}

KERNEL void add_bitmaps(const struct cistern_planes *tile, size_t most, const uint64_t *const *maps,
                        size_t n_maps, size_t begin, size_t n_words)
{
    uint64_t *planes = tile->words;

    for (size_t first = 0; first < n_maps; first += CISTERN_MAP_GROUP) {
        const uint64_t *group[2 * CISTERN_MAP_GROUP];
        /* Planes that the counts so far cannot reach are left alone. */
        size_t reached =
            CISTERN_MIN(tile->n, cistern_log2_ceil(most + first + CISTERN_MAP_GROUP + 1));

        memcpy(group, maps + first, sizeof group);
        for (size_t word = 0; word < n_words; word += VECTOR_BYTES / 8) {
            /* The hardware is slow to notice streams this short. */
            for (size_t i = 0; i < CISTERN_MAP_GROUP && word % 8 == 0; i++)
                __builtin_prefetch(group[CISTERN_MAP_GROUP + i] + begin + word);
            add_group((words *)(planes + word), reached, group, begin + word);
        }
    }
}

KERNEL void slice_counts(const struct cistern_planes *shared, uint16_t *counts)
{
    const struct cistern_planes planes = *shared;

    for (size_t word = 0; word < planes.stride; word++, counts += 64) {
        for (size_t p = 0; p < planes.n; p++)
            planes.words[p * planes.stride + word] =
                count_bits(counts, p) | (uint64_t)count_bits(counts + 32, p) << 32;
        memset(counts, 0, 64 * sizeof *counts);
    }
}

KERNEL uint32_t sift_planes(const struct cistern_planes *tile, size_t word, size_t least)
{
    uint64_t reach[CISTERN_SIFTED_WORDS], mask = 0;

    memset(reach, 0xff, sizeof reach);
    for (size_t p = 0; p < tile->n; p++)
        for (size_t i = 0; i < CISTERN_SIFTED_WORDS; i++)
            reach[i] = cistern_reach_further(
                reach[i], tile->words[p * CISTERN_TILE_WORDS + word + i], least, p);
    for (size_t i = 0; i < CISTERN_SIFTED_WORDS; i++)
        mask |= (uint64_t)(reach[i] != 0) << i;
    return least >> tile->n ? 0 : (uint32_t)mask;
}

/* Past this many hits a sweep returns; one more step must still fit. */
enum {
    ENOUGH_HITS = 4
};

STEP size_t emit(struct cistern_hit *hits, uint32_t mask, size_t first, const float *values)
{
    size_t n = 0;

    for (; mask; mask &= mask - 1) {
        size_t lane = (size_t)__builtin_ctz(mask);

        hits[n++] = (struct cistern_hit){ (uint32_t)(first + lane), values[lane] };
    }
    return n;
}

KERNEL size_t sweep_weights(struct cistern_hit *hits, const struct cistern_weight_sweep *shared,
                            size_t *row, size_t end)
{
    const struct cistern_weight_sweep sweep = *shared;
    size_t n = 0, at = *row;

    for (; at < end && n < ENOUGH_HITS; at += CISTERN_SWEEP_STEP) {
        /* Negated, since at_most() looks for small values. */
        float low[CISTERN_LANES], high[CISTERN_LANES], x[CISTERN_LANES], y[CISTERN_LANES];

        EACH_LANE(lane) {
            low[lane] = -sweep.sums[at + lane];
            high[lane] = -sweep.sums[at + CISTERN_LANES + lane];
        }
        memset(sweep.sums + at, 0, CISTERN_SWEEP_STEP * sizeof(float));
        for (size_t column = 0; column < sweep.n_columns; column++) {
            widen(x, sweep.columns[column] + at);
            widen(y, sweep.columns[column] + at + CISTERN_LANES);
            EACH_LANE(lane) {
                low[lane] -= x[lane] * sweep.weights[column];
                high[lane] -= y[lane] * sweep.weights[column];
            }
        }
        n += emit(hits + n, at_most(low, -sweep.least), at, low);
        n += emit(hits + n, at_most(high, -sweep.least), at + CISTERN_LANES, high);
    }
    for (size_t i = 0; i < n; i++)
        hits[i].value = -hits[i].value;
    *row = at;
    return n;
}

#define POSTINGS_LOOPS                                                                             \
    .add_bitmaps = add_bitmaps, .slice_counts = slice_counts, .sift_planes = sift_planes,          \
    .sweep_weights = sweep_weights

#endif
