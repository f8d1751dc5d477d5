/* What growing needs beforehand: each coordinate's scale, the columns, and the entropies. */
#include "hash/planting.h"

#include <float.h>

#include "base/error.h"
#include "base/select.h"
#include "base/util.h"
#include "hash/train.h"

enum {
    SURVEYED = 1024, /* Examples. */
    CLIPPED = 256,   /* One value in this many, at each end, lies beyond the codes. */
    RARE = 16,       /* A class with no more than one example in this many. */
    GRAIN = 64
};

/* A coordinate's extremes among the rare classes. Were those clipped, they would share a code with
 * the tail of a common class, which would outvote them. */
struct reach {
    float least, most;
};

static void find_reaches(struct reach reaches[CISTERN_LANES],
                         const struct cistern_examples *examples, size_t first_dim, size_t width)
{
    for (size_t i = 0; i < CISTERN_LANES; i++)
        reaches[i] = (struct reach){ FLT_MAX, -FLT_MAX };
    for (size_t first = 0, end = 0; first < examples->n; first = end) {
        while (end < examples->n && examples->classes[end] == examples->classes[first])
            end++;
        for (size_t row = first; row < end && end - first <= examples->n / RARE; row++) {
            const float *values = examples->vectors[row] + first_dim;

            for (size_t i = 0; i < width; i++)
                reaches[i] = (struct reach){ CISTERN_MIN(reaches[i].least, values[i]),
                                             CISTERN_MAX(reaches[i].most, values[i]) };
        }
    }
}

static void fit_scale(float *scales, size_t dim, float *values, size_t n, struct reach reach)
{
    float sizes[SURVEYED], spare[SURVEYED], middle = cistern_select(values, spare, n, n / 2);
    size_t n_apart = 0;

    /* Most of a sparse coordinate is its middle, which says nothing of its scale. */
    for (size_t i = 0; i < n; i++) {
        values[n_apart] = values[i] - middle;
        sizes[n_apart] = fabsf(values[n_apart]);
        n_apart += sizes[n_apart] > 0;
    }
    float knee = FLT_MIN, low = -0x1p31F, high = 0x1p31F;

    if (n_apart) {
        size_t clipped = n_apart / CLIPPED;

        knee = fminf(2 * cistern_select(sizes, spare, n_apart, n_apart / 2), FLT_MAX / 4);
        low = cistern_compress(fminf(cistern_select(values, spare, n_apart, clipped), 0), knee);
        high = cistern_compress(
            fmaxf(cistern_select(values, spare, n_apart, n_apart - 1 - clipped), 0), knee);

        float slack = (high - low) / 2; /* The usual values keep at least half of the codes. */

        low = fmaxf(fminf(cistern_compress(reach.least - middle, knee), low), low - slack);
        high = fminf(fmaxf(cistern_compress(reach.most - middle, knee), high), high + slack);
    }
    float gain = fminf(UINT8_MAX / (high - low), 0.5F); /* Levels then fit an int32_t. */

    scales[CISTERN_MIDDLES * dim] = middle;
    scales[CISTERN_KNEES * dim] = knee;
    scales[CISTERN_GAINS * dim] = gain;
    scales[CISTERN_OFFSETS * dim] = 0.5F - low * gain;
}

static cistern_status survey(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct cistern_planting *planting = context;
    uint32_t all = (uint32_t)planting->examples.n, n = CISTERN_MIN(all, SURVEYED);
    float values[CISTERN_LANES][SURVEYED + CISTERN_LANES];
    struct reach reaches[CISTERN_LANES];

    find_reaches(reaches, &planting->examples, begin, end - begin);
    for (uint32_t row = 0; row < n; row++) {
        const float *vector = planting->examples.vectors[cistern_spread(row, n, all, 0)];

        for (size_t i = begin; i < end; i++)
            values[i - begin][row] = vector[i];
    }
    for (size_t i = begin; i < end; i++)
        fit_scale(planting->scales + i, planting->model->shape.dim, values[i - begin], n,
                  reaches[i - begin]);
    return CISTERN_OK;
}

/* k log2 k in 128ths, by integers alone: squaring a fraction gives its logarithm's next bit. */
static uint32_t information(uint32_t k)
{
    uint64_t logarithm = 31 - (uint32_t)__builtin_clz(k | 1);
    uint64_t fraction = (uint64_t)k << (30 - logarithm);

    for (int bit = 0; bit < 24; bit++) {
        fraction = fraction * fraction >> 30;
        logarithm = logarithm << 1 | fraction >> 31;
        fraction >>= fraction >> 31;
    }
    return (uint32_t)((k * logarithm + (1 << 16)) >> 17);
}

static void fill_entropies(uint16_t *entropies)
{
    uint32_t table[CISTERN_MOST_WITNESSES + 1];

    for (uint32_t n = 0; n <= CISTERN_MOST_WITNESSES; n++) {
        table[n] = information(n);
        for (uint32_t right = 0; right <= n / 2; right++)
            entropies[cistern_entropy_place(n, right)] =
                (uint16_t)(table[n] - table[right] - table[n - right]);
    }
}

cistern_status cistern_planting_begin(struct cistern_planting *planting, cistern_error *err)
{
    struct cistern_budget *budget = planting->budget;
    size_t dim = planting->model->shape.dim;
    uint32_t shuffled[CISTERN_MAX_DIM];

    planting->bag = (uint32_t)CISTERN_MIN(planting->examples.n * 3 / 4, CISTERN_LARGEST_BAG);
    planting->stride = cistern_round_up(dim + CISTERN_WINDOW - 1, 64);
    planting->columns = cistern_array_new(budget, planting->stride, sizeof(uint16_t), err);
    planting->scales = cistern_array_new(budget, CISTERN_SCALE_PARTS * dim, sizeof(float), err);
    planting->entropies = cistern_array_new(budget, CISTERN_ENTROPIES, sizeof(uint16_t), err);
    if (!planting->columns || !planting->scales || !planting->entropies)
        return CISTERN_ENOMEM;
    cistern_sample_rows(shuffled, dim, dim, planting->model->seed);
    for (size_t i = 0; i < planting->stride; i++)
        planting->columns[i] = i < dim ? (uint16_t)shuffled[i] : planting->columns[i - dim];
    fill_entropies(planting->entropies);
    return cistern_parallel(planting->team, dim, CISTERN_LANES, survey, planting, err);
}

void cistern_planting_free(struct cistern_planting *planting)
{
    cistern_array_free(planting->columns);
    cistern_array_free(planting->scales);
    cistern_array_free(planting->entropies);
    for (size_t tree = 0; tree < CISTERN_COUNT(planting->saplings); tree++) {
        cistern_array_free(planting->saplings[tree].nodes);
        cistern_array_free(planting->saplings[tree].counts);
    }
}

struct encoding {
    const struct cistern_planting *planting;
    uint8_t *codes;
    const float *const *vectors;
};

static cistern_status encode_rows(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct encoding *encoding = context;
    const struct cistern_planting *planting = encoding->planting;
    const uint16_t *columns = planting->columns;
    size_t dim = planting->model->shape.dim, stride = planting->stride;
    uint8_t plain[CISTERN_MAX_DIM];

    for (size_t row = begin; row < end; row++) {
        const char *next = (const char *)encoding->vectors[CISTERN_MIN(row + 1, end - 1)];
        uint8_t *codes = encoding->codes + row * stride;

        cistern_learning_for(planting->model->isa)
            ->encode(plain, encoding->vectors[row], planting->scales, dim);
        for (size_t line = 0; line < stride; line += CISTERN_LANES) {
            __builtin_prefetch(next + CISTERN_MIN(line, dim - 1) * sizeof(float));
#pragma GCC unroll 16
            for (size_t i = 0; i < CISTERN_LANES; i++)
                codes[line + i] = plain[columns[line + i]];
        }
    }
    return cistern_check_cancel(planting->cancel, err);
}

cistern_status cistern_planting_encode(const struct cistern_planting *planting, uint8_t *codes,
                                       size_t first, size_t n, cistern_error *err)
{
    struct encoding encoding = { planting, codes, planting->examples.vectors + first };

    return cistern_parallel(planting->team, n, GRAIN, encode_rows, &encoding, err);
}
