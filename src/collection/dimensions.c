/* The mean, variance and median of each dimension, in one pass and without a copy of the vectors.
 *
 * A sample brackets each median, as in Floyd and Rivest's selection, and the pass keeps only the
 * few values within the bracket. Where the bracket misses, that dimension is read again without
 * one, so the result is always exact. */
#include "base/select.h"
#include "base/util.h"
#include "collection/cloud.h"
#include "mix.h"

enum {
    WIDTH = 16,           /* Dimensions that share a pass: a cache line of each vector. */
    BLOCK = 2048,         /* Rows that are turned into columns at a time, and those of a sample. */
    MARGIN = 90,          /* Ranks to each side of the sample's median: four standard errors. */
    ROWS_A_KEPT_VALUE = 8 /* Six standard errors more than a bracket is expected to hold. */
};

struct column {
    float low, high;
    size_t n_below, n_up_to_low, n_up_to_high;
    float *kept; /* Values between the two, with room for BLOCK more than `most_kept`. */
    size_t n_kept, most_kept;
    double mean, squares;
};

struct pass {
    const struct cistern_cloud *cloud;
    size_t first, width, stride;
    struct column columns[WIDTH];
    float *block, *spare;
};

static float *values_of(const struct pass *pass, size_t column)
{
    return pass->block + column * pass->stride;
}

static void transpose(const struct pass *pass, const float *const *vectors, size_t n)
{
    enum {
        AHEAD = 16
    };

    for (size_t row = 0; row < n; row++) {
        const float *later = vectors[CISTERN_MIN(row + AHEAD, n - 1)] + pass->first;

        __builtin_prefetch(later);
        __builtin_prefetch(later + pass->width - 1);
        for (size_t i = 0; i < pass->width; i++)
            values_of(pass, i)[row] = vectors[row][pass->first + i];
    }
}

static void bracket_medians(struct pass *pass)
{
    const float *sample[BLOCK];
    size_t n = pass->cloud->n;

    for (size_t i = 0; i < BLOCK; i++)
        sample[i] = pass->cloud->vectors[(i * n + cistern_random(n, i) % n) / BLOCK];
    transpose(pass, sample, BLOCK);
    for (size_t i = 0; i < pass->width; i++) {
        const float *values = values_of(pass, i);

        pass->columns[i].low = cistern_select(values, pass->spare, BLOCK, BLOCK / 2 - MARGIN);
        pass->columns[i].high = cistern_select(values, pass->spare, BLOCK, BLOCK / 2 + MARGIN);
    }
}

/* Joins a block's own mean and squares to those before, which keeps the digits of data that lies
 * far from the origin. */
static void add_moments(struct column *column, size_t n_before, const float *values, size_t n)
{
    double sum = 0, squares = 0;

#pragma omp simd reduction(+ : sum) simdlen(16)
    for (size_t i = 0; i < n; i++)
        sum += values[i];

    double mean = sum / (double)n, shift = mean - column->mean;
    double share = (double)n / (double)(n_before + n);

#pragma omp simd reduction(+ : squares) simdlen(16)
    for (size_t i = 0; i < n; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    column->mean += shift * share;
    column->squares += squares + shift * shift * share * (double)n_before;
}

static void sift(struct column *column, const float *values, size_t n)
{
    float low = column->low, high = column->high, *kept = column->kept;
    uint32_t below = 0, up_to_low = 0, up_to_high = 0;
    size_t n_kept = column->n_kept;

#pragma omp simd reduction(+ : below, up_to_low, up_to_high)
    for (size_t i = 0; i < n; i++) {
        below += values[i] < low;
        up_to_low += values[i] <= low;
        up_to_high += values[i] <= high;
    }
    column->n_below += below;
    column->n_up_to_low += up_to_low;
    column->n_up_to_high += up_to_high;
    if (n_kept > column->most_kept)
        return;
    for (size_t i = 0; i < n; i++) {
        float value = values[i];

        kept[n_kept] = value;
        n_kept += (size_t)((value > low) & (value < high));
    }
    column->n_kept = n_kept;
}

/* NaN if the bracket missed it. The bracket's ends stand in for the values that equal them. */
static double median_of(const struct column *column, float *spare, size_t n)
{
    size_t ranks[] = { (n - 1) / 2, n / 2 }, n_kept = column->n_kept;

    if (n_kept > column->most_kept || ranks[0] < column->n_below ||
        ranks[1] >= column->n_up_to_high)
        return NAN;
    column->kept[n_kept] = column->low;
    column->kept[n_kept + 1] = column->high;
    for (size_t i = 0; i < 2; i++)
        ranks[i] = ranks[i] < column->n_up_to_low
                       ? 0
                       : CISTERN_MIN(ranks[i] - column->n_up_to_low, n_kept) + 1;

    float lower = cistern_select(column->kept, spare, n_kept + 2, ranks[0]);
    return ((double)lower + cistern_select_from(column->kept, n_kept + 2, lower, ranks[1])) / 2;
}

static cistern_status read_rows(struct pass *pass, cistern_error *err)
{
    const struct cistern_cloud *cloud = pass->cloud;

    for (size_t row = 0, n; row < cloud->n; row += n) {
        n = CISTERN_MIN(BLOCK, cloud->n - row);
        CISTERN_TRY(cistern_check_cancel(cloud->cancel, err));
        transpose(pass, cloud->vectors + row, n);
        for (size_t i = 0; i < pass->width; i++) {
            add_moments(&pass->columns[i], row, values_of(pass, i), n);
            sift(&pass->columns[i], values_of(pass, i), n);
        }
    }
    for (size_t i = 0; i < pass->width; i++) {
        cloud->mean[pass->first + i] = pass->columns[i].mean;
        cloud->variance[pass->first + i] = pass->columns[i].squares / (double)cloud->n;
        cloud->median[pass->first + i] = median_of(&pass->columns[i], pass->spare, cloud->n);
    }
    return CISTERN_OK;
}

static cistern_status make_pass(const struct cistern_cloud *cloud, size_t first, size_t width,
                                bool bracketed, cistern_error *err)
{
    size_t most_kept = bracketed ? cloud->n / ROWS_A_KEPT_VALUE : cloud->n;
    size_t room = most_kept + (bracketed ? BLOCK : 2);
    /* The odd line keeps the columns off each other's cache sets. */
    size_t stride = cistern_round_up(CISTERN_MIN(cloud->n, BLOCK), 32) + 16;
    struct pass pass = { cloud, first, width, stride };

    pass.block = cistern_array_new(&cloud->db->budget, width * stride + (width + 1) * room,
                                   sizeof *pass.block, err);
    if (!pass.block)
        return CISTERN_ENOMEM;
    pass.spare = values_of(&pass, width);
    for (size_t i = 0; i < width; i++)
        pass.columns[i] = (struct column){ -INFINITY, INFINITY, .kept = pass.spare + (i + 1) * room,
                                           .most_kept = most_kept };
    if (bracketed)
        bracket_medians(&pass);

    cistern_status status = read_rows(&pass, err);
    cistern_array_free(pass.block);
    return status;
}

static cistern_status survey_band(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct cistern_cloud *cloud = context;

    CISTERN_TRY(make_pass(cloud, begin, end - begin, cloud->n > 2 * BLOCK, err));
    for (size_t i = begin; i < end; i++)
        if (isnan(cloud->median[i]))
            CISTERN_TRY(make_pass(cloud, i, 1, false, err));
    return CISTERN_OK;
}

cistern_status cistern_survey_dimensions(struct cistern_cloud *cloud, cistern_error *err)
{
    return cistern_parallel(cloud->db->team, cloud->dim, WIDTH, survey_band, cloud, err);
}
