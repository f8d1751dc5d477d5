/* Learns a dense model's centre and gain, then lets its family learn the rest.
 *
 * The mean is the best centre, but one wild row would carry it away. So a median comes first, and
 * the mean is of the rows that are not far from that. */
#include "hash/train.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "hash/dense.h"
#include "mix.h"

enum {
    MEAN_ROWS = 2048,
    MEDIAN_ROWS = 31,
    OUTLYING = 8 /* Times the typical distance. */
};

struct survey {
    struct cistern_model *model;
    size_t n;
    struct cistern_point points[MEAN_ROWS];
    double scales[MEAN_ROWS];
    double distances[MEAN_ROWS]; /* From the centre. */
    double sums[CISTERN_MAX_DIM];
};

/* Reservoir sampling, as the first `size` places of an inside-out shuffle. */
void cistern_sample_rows(uint32_t *rows, size_t size, size_t n, uint64_t seed)
{
    for (uint32_t row = 0; row < n; row++) {
        uint32_t place = cistern_below(cistern_random(~seed, row), row + 1);

        if (row < size && place < row)
            rows[row] = rows[place];
        if (place < size)
            rows[place] = row;
    }
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median(double *values, size_t n)
{
    qsort(values, n, sizeof *values, ascending);
    return values[(n - 1) / 2];
}

static void centre_on_median(struct survey *survey)
{
    size_t n = CISTERN_MIN(survey->n, MEDIAN_ROWS);
    double values[MEDIAN_ROWS];

    for (size_t i = 0; i < survey->model->shape.dim; i++) {
        for (size_t row = 0; row < n; row++)
            values[row] = survey->points[row].values[i] * survey->scales[row];
        survey->model->centre[i] = (float)median(values, n);
    }
}

/* Measures each row's distance, and returns the median of those that are not zero; or zero. */
static double typical_distance(struct survey *survey)
{
    const float *centre = survey->model->centre;
    double apart[MEAN_ROWS];
    size_t n_apart = 0;

    for (size_t row = 0; row < survey->n; row++) {
        double square = 0;

        for (size_t i = 0; i < survey->model->shape.dim; i++) {
            double gap = survey->points[row].values[i] * survey->scales[row] - centre[i];

            square += gap * gap;
        }
        survey->distances[row] = sqrt(square);
        if (square > 0)
            apart[n_apart++] = survey->distances[row];
    }
    return n_apart ? median(apart, n_apart) : 0;
}

static void centre_on_mean(struct survey *survey, double farthest)
{
    size_t dim = survey->model->shape.dim, n = 0;

    for (size_t row = 0; row < survey->n; row++) {
        if (survey->distances[row] > farthest)
            continue;
        n++;
#pragma omp simd
        for (size_t i = 0; i < dim; i++)
            survey->sums[i] += survey->points[row].values[i] * survey->scales[row];
    }
    for (size_t i = 0; i < dim; i++)
        survey->model->centre[i] = (float)(survey->sums[i] / (double)n);
}

static bool find_centre(struct cistern_model *model, const struct cistern_points *points)
{
    struct survey *survey = calloc(1, sizeof *survey);
    uint32_t rows[MEAN_ROWS] = {};
    double typical;

    if (!survey)
        return false;
    assert(points->values);
    survey->model = model;
    survey->n = CISTERN_MIN(points->n, MEAN_ROWS);
    cistern_sample_rows(rows, survey->n, points->n, model->seed);
    for (size_t i = 0; i < survey->n; i++) {
        survey->points[i] = cistern_point_at(points, rows[i]);
        survey->scales[i] = cistern_dense_scale(model, &survey->points[i]);
    }
    centre_on_median(survey);
    centre_on_mean(survey, OUTLYING * typical_distance(survey));
    typical = typical_distance(survey);
    /* Unit vectors that differ only by rounding are not worth magnifying. */
    if (model->shape.metric == CISTERN_COSINE)
        typical = fmax(typical, 0x1p-20);
    model->gain = typical > 0 ? ldexp(1, -ilogb(typical * M_SQRT2)) : 1;
    free(survey);
    return true;
}

cistern_status cistern_model_train(const struct cistern_training *training, cistern_error *err)
{
    struct cistern_model *model = training->model;

    if (model->shape.type != CISTERN_DENSE || training->points->n == 0)
        return CISTERN_OK;
    if (!find_centre(model, training->points))
        return cistern_no_memory(err);
    if (model->family->train)
        CISTERN_TRY(model->family->train(training, err));
    model->trained_on = training->points->n;
    return cistern_model_identify(model, err);
}
