/* The loops that search cells. Part of search_loops.h. */
#ifdef KERNEL

KERNEL void round_wide(int16_t *out, const float *x, float factor, size_t n)
{
#pragma omp simd
    for (size_t i = 0; i < n; i++)
        out[i] = (int16_t)(int32_t)(x[i] * factor + copysignf(0.5F, x[i]));
}

KERNEL int32_t code_dot(const int16_t *query, const int8_t *codes, size_t n)
{
    return sum_codes(query, codes, n, false);
}

KERNEL int32_t code_distance(const int16_t *query, const int8_t *codes, size_t n)
{
    return sum_codes(query, codes, n, true);
}

KERNEL bool shift(float *restrict out, const float *x, float origin, float gain, size_t n)
{
    uint32_t odd = 0;

#pragma omp simd reduction(| : odd)
    for (size_t i = 0; i < n; i++) {
        out[i] = (x[i] - origin) * gain;
        odd |= (uint32_t)(rintf(x[i]) != x[i]) | (uint32_t)(fabsf(x[i] - origin) > UINT8_MAX);
    }
    return !odd;
}

typedef float eight __attribute__((vector_size(32), aligned(4), may_alias));

/* The Walsh-Hadamard transform of eight floats. */
STEP void transform_eight(eight *x)
{
    eight v = *x;

    v = v * (eight){ 1, -1, 1, -1, 1, -1, 1, -1 } +
        (eight){ v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6] };
    v = v * (eight){ 1, 1, -1, -1, 1, 1, -1, -1 } +
        (eight){ v[2], v[3], v[0], v[1], v[6], v[7], v[4], v[5] };
    *x = v * (eight){ 1, 1, 1, 1, -1, -1, -1, -1 } +
         (eight){ v[4], v[5], v[6], v[7], v[0], v[1], v[2], v[3] };
}

/* Takes sums and differences of the two halves of 2 * n floats. */
STEP void butterfly(float *restrict a, float *restrict b, size_t n, float scale)
{
    for (size_t i = 0; i < n; i += CISTERN_LANES, a += CISTERN_LANES, b += CISTERN_LANES)
#pragma omp simd
        for (size_t lane = 0; lane < CISTERN_LANES; lane++) {
            float sum = a[lane] + b[lane], difference = a[lane] - b[lane];

            a[lane] = sum * scale;
            b[lane] = difference * scale;
        }
}

/* The same of `n` floats, after flipping their signs. */
STEP void hadamard(float *x, const float *signs, size_t n)
{
    float scale = 1 / sqrtf((float)n);

    for (size_t i = 0; i < n; i += CISTERN_LANES) {
        eight *pair = (eight *)(x + i);
        const eight *flips = (const eight *)(signs + i);
        eight low = pair[0] * flips[0] * scale, high = pair[1] * flips[1] * scale;

        transform_eight(&low);
        transform_eight(&high);
        pair[0] = low + high;
        pair[1] = low - high;
    }
    for (size_t span = CISTERN_LANES; span < n; span *= 2)
        for (size_t i = 0; i < n; i += 2 * span)
            butterfly(x + i, x + i + span, span, 1);
}

/* The transform needs a power of two, so rounds take the two ends in turn and mix the halves. */
KERNEL void rotate(float *x, const float *signs, size_t n)
{
    size_t power = (size_t)1 << (63 - __builtin_clzll(n));

    for (size_t round = 0; round < CISTERN_ROTATIONS; round++) {
        hadamard(x + round % 2 * (n - power), signs + round * n, power);
        if (power < n)
            butterfly(x, x + n / 2, n / 2, (float)M_SQRT1_2);
    }
}

KERNEL void sketch(uint8_t *bytes, float sums[3], const float *x, const float *origin, size_t n)
{
    float squares[CISTERN_LANES] = {}, sizes[CISTERN_LANES] = {};
    float along[CISTERN_LANES] = {}, reversed[CISTERN_LANES];

    for (size_t i = 0; i < n; i += CISTERN_LANES) {
        EACH_LANE(lane) {
            float residual = x[i + lane] - origin[i + lane];

            reversed[lane] = -copysignf(1, residual);
            squares[lane] += residual * residual;
            sizes[lane] += fabsf(residual);
            along[lane] -= origin[i + lane] * reversed[lane];
        }
        uint32_t positive = at_most(reversed, 0);
        bytes[i / 8 * CISTERN_LANES] = (uint8_t)positive;
        bytes[(i / 8 + 1) * CISTERN_LANES] = (uint8_t)(positive >> 8);
    }
    sums[0] = fold(squares);
    sums[1] = fold(sizes);
    sums[2] = fold(along);
}

/* A table of 16 bytes. No entry leaves its byte in the end, so they can be added as words. */
typedef uint32_t entries __attribute__((vector_size(16), aligned(1), may_alias));

KERNEL void make_lookup(uint8_t *lookup, float *step, float *zero, const float *x, size_t n)
{
    /* Entry i adds the values whose bits are set in i, and takes away the others. These are the
     * signs of the first and second within a word, and of the third and fourth across words. */
    const uint32_t all = 0x01010101, odd = 0x01000100 - 0x00010001, late = 0x01010000 - 0x00000101;
    const entries third = { -all, all, -all, all }, fourth = { -all, -all, all, all };
    /* Two entries must fit a byte, and all of a sketch's must fit 16 bits. */
    size_t middle = CISTERN_MIN(63, 32767 / (n / 4));
    float widest = 1e-30F;

    /* Every four neighbours, and not only a nibble's, which vectorises. */
#pragma omp simd reduction(max : widest)
    for (size_t i = 0; i < n - 3; i++) {
        float width = (fabsf(x[i]) + fabsf(x[i + 1])) + (fabsf(x[i + 2]) + fabsf(x[i + 3]));

        widest = CISTERN_MAX(width, widest);
    }
    *step = widest / (float)(middle - 2); /* Four roundings may add 2. */
    *zero = -*step * (float)(middle * n) / 4;

    float scale = 1 / *step;

    for (size_t first = 0; first < n; first += 32) {
        uint32_t v[32];

#pragma omp simd
        for (size_t i = 0; i < 32; i++)
            v[i] = (uint32_t)(int32_t)(x[first + i] * scale + copysignf(0.5F, x[first + i]));
#pragma GCC unroll 8
        for (size_t i = 0; i < 32; i += 4)
            *(entries *)(lookup + i / 4 % 2 * 2 * n + (first + i) / 8 * CISTERN_LANES) =
                ((uint32_t)middle * all + v[i] * odd + v[i + 1] * late) + v[i + 2] * third +
                v[i + 3] * fourth;
    }
}

#ifndef HAS_COMPRESS
STEP void compress(void *to, const void *from, uint32_t mask)
{
    for (char *at = to; mask; mask &= mask - 1, at += 4)
        memmove(at, (const char *)from + 4 * __builtin_ctz(mask), 4);
}
#endif

/* A mask of the lanes before `n`. */
STEP uint32_t lanes_before(size_t n)
{
    return (1U << CISTERN_MIN(n, CISTERN_LANES)) - 1;
}

STEP void keep(struct cistern_picks *picks, uint32_t mask, const uint32_t *at, const float *values)
{
    compress(picks->at + picks->n, at, mask);
    compress(picks->values + picks->n, values, mask);
    picks->n += (size_t)__builtin_popcount(mask);
}

KERNEL void scan_sketches(struct cistern_picks *out, const struct cistern_sketch_scan *shared,
                          const struct cistern_block_visit *visits, size_t n, size_t n_planned)
{
    const struct cistern_sketch_scan scan = *shared;
    struct cistern_picks picks = *out;
    size_t block_bytes = cistern_block_bytes(scan.n_bytes);

    for (size_t i = 0; i < n; i++) {
        const struct cistern_block_visit visit = visits[i];
        const uint8_t *block = scan.blocks + visit.block * block_bytes;
        const uint32_t *terms = cistern_block_terms(block, scan.n_bytes);
        float sums[CISTERN_LANES], values[CISTERN_LANES],
            bias = scan.zero + scan.sigmas * visit.error;
        uint32_t at[CISTERN_LANES];
        const uint8_t *soon =
            scan.blocks + visits[CISTERN_MIN(i + scan.ahead, n_planned - 1)].block * block_bytes;

        __builtin_prefetch(cistern_block_terms(soon, scan.n_bytes));
        sum_block(sums, block, scan.lookup, scan.n_bytes, soon);
        EACH_LANE(lane) {
            values[lane] = cistern_sketch_base(terms[lane]) + visit.offset -
                           cistern_sketch_factor(terms[lane]) * (sums[lane] * scan.slope + bias);
            at[lane] = visit.first + (uint32_t)lane;
        }
        keep(&picks, at_most(values, scan.limit), at, values);
    }
    out->n = picks.n;
}

KERNEL size_t count_at_most(const float *values, size_t n, float limit)
{
    size_t count = 0, i = 0;

#pragma GCC unroll 4
    for (; i + CISTERN_LANES <= n; i += CISTERN_LANES)
        count += (size_t)__builtin_popcount(at_most(values + i, limit));
    return count + (size_t)__builtin_popcount(at_most(values + i, limit) & lanes_before(n - i));
}

KERNEL void clamp(float *low, float *high, const float *values, size_t n)
{
    float least = INFINITY, most = -INFINITY;

#pragma omp simd reduction(min : least) reduction(max : most)
    for (size_t i = 0; i < n; i++) {
        least = CISTERN_MIN(values[i], least);
        most = CISTERN_MAX(values[i], most);
    }
    *low = CISTERN_MAX(*low, least);
    *high = CISTERN_MIN(*high, most);
}

KERNEL void pick(struct cistern_picks *to, const struct cistern_picks *from, float above,
                 float limit)
{
    struct cistern_picks all = *from, picks = { to->at, to->values };

    for (size_t i = 0; i < all.n; i += CISTERN_LANES) {
        uint32_t mask = at_most(all.values + i, limit) & ~at_most(all.values + i, above);

        keep(&picks, mask & lanes_before(all.n - i), all.at + i, all.values + i);
    }
    to->n = picks.n;
}

KERNEL void order(struct cistern_picks *to, const struct cistern_picks *from)
{
    const float *values = from->values;
    int32_t n = (int32_t)from->n;

    for (int32_t first = 0; first < n; first += CISTERN_LANES) {
        const float *own = values + first;
        int32_t ranks[CISTERN_LANES] = {};

        for (int32_t other = 0; other < n; other++)
            EACH_LANE(lane)
                ranks[lane] += (values[other] < own[lane]) |
                               ((values[other] == own[lane]) & (other - first < (int32_t)lane));
        for (int32_t lane = 0; lane < CISTERN_MIN(n - first, CISTERN_LANES); lane++) {
            to->at[ranks[lane]] = from->at[first + lane];
            to->values[ranks[lane]] = own[lane];
        }
    }
    to->n = from->n;
}

KERNEL float combine(float *restrict out, const float *a, float scale, const float *b, float shift,
                     size_t n)
{
    float lanes[CISTERN_LANES], least = INFINITY;

    EACH_LANE(lane)
        lanes[lane] = INFINITY;
    for (size_t i = 0; i < n; i += CISTERN_LANES)
        EACH_LANE(lane) {
            out[i + lane] = scale * a[i + lane] - 2 * b[i + lane] + shift;
            lanes[lane] = CISTERN_MIN(out[i + lane], lanes[lane]);
        }
    EACH_LANE(lane)
        least = CISTERN_MIN(lanes[lane], least);
    return least;
}

#define CELLS_LOOPS                                                                                \
    .code_dot = code_dot, .round_wide = round_wide, .code_distance = code_distance,                \
    .shift = shift, .rotate = rotate, .sketch = sketch, .make_lookup = make_lookup,                \
    .scan_sketches = scan_sketches, .count_at_most = count_at_most, .clamp = clamp, .pick = pick,  \
    .order = order, .combine = combine

#endif
