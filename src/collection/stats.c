/* Statistics of the items in a scope, as NumPy defines them. */
#include "base/select.h"
#include "collection/catalog.h"
#include "collection/covariance.h"
#include "collection/scope.h"

struct survey {
    struct cistern_scope scope;
    cistern_stats_options options;
    struct cistern_place *places;
    const float **vectors;
    cistern_stats *stats;
    double *mean, *variance, *stdev, *median, *matrix;
};

static double mean_of(const float *values, size_t n)
{
    double sum = 0;

#pragma omp simd reduction(+ : sum) simdlen(16)
    for (size_t i = 0; i < n; i++)
        sum += values[i];
    return sum / (double)n;
}

static double variance_of(const float *values, size_t n, double mean)
{
    double sum = 0;

#pragma omp simd reduction(+ : sum) simdlen(16)
    for (size_t i = 0; i < n; i++)
        sum += (values[i] - mean) * (values[i] - mean);
    return sum / (double)n;
}

/* Copies `width` dimensions from `first` on into columns that lie `stride` apart. */
static void transpose(float *columns, size_t stride, const struct survey *survey, size_t first,
                      size_t width)
{
    enum {
        AHEAD = 16
    };
    size_t n = survey->scope.count;

    for (size_t row = 0; row < n; row++) {
        const float *later = survey->vectors[CISTERN_MIN(row + AHEAD, n - 1)] + first;

        __builtin_prefetch(later);
        __builtin_prefetch(later + width - 1);
        for (size_t i = 0; i < width; i++)
            columns[i * stride + row] = survey->vectors[row][first + i];
    }
}

static cistern_status survey_dimensions(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct survey *survey = context;
    size_t n = survey->scope.count, most = CISTERN_MIN(CISTERN_LANES, end - begin);
    size_t stride = cistern_round_up(n, 32) + 16; /* Off each other's cache sets. */
    float *spare =
        cistern_array_new(&survey->scope.db->budget, (1 + most) * stride, sizeof *spare, err);
    cistern_status status = spare ? CISTERN_OK : CISTERN_ENOMEM;

    for (size_t first = begin; first < end && status == CISTERN_OK; first += most) {
        size_t width = CISTERN_MIN(most, end - first);

        transpose(spare + stride, stride, survey, first, width);
        for (size_t i = first; i < first + width; i++) {
            const float *column = spare + (1 + i - first) * stride;

            survey->mean[i] = mean_of(column, n);
            survey->variance[i] = variance_of(column, n, survey->mean[i]);
            survey->stdev[i] = sqrt(survey->variance[i]);
            survey->median[i] = cistern_median(column, spare, n);
        }
        status = cistern_check_cancel(&survey->options.cancel, err);
    }
    cistern_array_free(spare);
    return status;
}

/* Turns the sums of products into the matrix that was asked for. */
static void normalise(const struct survey *survey)
{
    size_t dim = survey->stats->dim, n = survey->scope.count;

    for (size_t i = 0; i < dim; i++) {
        for (size_t j = 0; j < dim; j++) {
            double *entry = &survey->matrix[i * dim + j];
            double spread = survey->stdev[i] * survey->stdev[j] * (double)n;

            if (survey->options.matrix == CISTERN_COVARIANCE)
                *entry /= (double)CISTERN_MAX(n - 1, 1);
            else
                *entry = spread == 0 ? NAN : i == j ? 1 : fmax(-1, fmin(*entry / spread, 1));
        }
    }
}

static cistern_status survey_vectors(struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    cistern *db = scope->db;
    size_t dim = scope->shape.dim,
           share = cistern_groups_of(dim, 2 * (size_t)cistern_team_size(db->team));

    survey->vectors = cistern_array_new(&db->budget, scope->count, sizeof *survey->vectors, err);
    if (!survey->vectors)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < scope->count; i++)
        survey->vectors[i] = cistern_view_row(scope->view, survey->places[i]).point.values;
    CISTERN_TRY(cistern_parallel(db->team, dim, cistern_round_up(share, CISTERN_LANES),
                                 survey_dimensions, survey, err));
    if (!survey->matrix)
        return CISTERN_OK;

    struct cistern_cloud cloud = { db,  survey->vectors, scope->count,
                                   dim, survey->mean,    &survey->options.cancel };
    CISTERN_TRY(cistern_scatter_matrix(&cloud, survey->matrix, err));
    normalise(survey);
    return CISTERN_OK;
}

/* Between the two nearest ranks. */
static double quantile(const float *values, float *spare, size_t n, size_t percent)
{
    size_t place = (n - 1) * percent;
    double low = cistern_select(values, spare, n, place / 100);
    double high = cistern_select(values, spare, n, cistern_groups_of(place, 100));

    return low + (high - low) * (double)(place % 100) / 100;
}

static cistern_status survey_sizes(const struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    size_t n = scope->count;
    float *sizes = cistern_array_new(&scope->db->budget, 2 * n, sizeof *sizes, err);

    if (!sizes)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++)
        sizes[i] = (float)cistern_view_row(scope->view, survey->places[i]).point.n;
    survey->stats->sizes = (cistern_sizes){
        .mean = mean_of(sizes, n),
        .min = quantile(sizes, sizes + n, n, 0),
        .p25 = quantile(sizes, sizes + n, n, 25),
        .p50 = quantile(sizes, sizes + n, n, 50),
        .p75 = quantile(sizes, sizes + n, n, 75),
        .p90 = quantile(sizes, sizes + n, n, 90),
        .p99 = quantile(sizes, sizes + n, n, 99),
        .max = quantile(sizes, sizes + n, n, 100),
    };
    cistern_array_free(sizes);
    return CISTERN_OK;
}

static cistern_status make_stats(struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    size_t dim = scope->count ? scope->shape.dim : 0,
           cells = survey->options.matrix ? dim * dim : 0;
    cistern_stats *stats = survey->stats = cistern_array_new(
        &scope->db->budget, sizeof *stats + (4 * dim + cells) * sizeof(double), 1, err);

    if (!stats)
        return CISTERN_ENOMEM;
    *stats = (cistern_stats){ scope->shape.type, scope->count, (uint32_t)dim };
    stats->mean = survey->mean = (double *)(stats + 1);
    stats->variance = survey->variance = survey->mean + dim;
    stats->stdev = survey->stdev = survey->variance + dim;
    stats->median = survey->median = survey->stdev + dim;
    stats->matrix = survey->matrix = cells ? survey->median + dim : NULL;
    if (scope->count == 0)
        return CISTERN_OK;
    if (!(survey->places = cistern_scope_list(scope, err)))
        return CISTERN_ENOMEM;
    return dim ? survey_vectors(survey, err) : survey_sizes(survey, err);
}

static cistern_status check_matrix(const struct cistern_shape *shape, cistern_matrix_kind matrix,
                                   cistern_error *err)
{
    if (matrix && shape->type != CISTERN_DENSE)
        return cistern_fail(err, CISTERN_EINVAL,
                            "a matrix is for dense vectors, but this collection holds %s items",
                            cistern_type_name(shape->type));
    if (matrix && shape->dim > CISTERN_MAX_MATRIX_DIM)
        return cistern_fail(err, CISTERN_EINVAL,
                            "a matrix has at most %d dimensions, but this collection has %u",
                            CISTERN_MAX_MATRIX_DIM, shape->dim);
    return CISTERN_OK;
}

static cistern_status open_survey(struct cistern_collection *collection, void *context,
                                  cistern_error *err)
{
    struct survey *survey = context;

    CISTERN_TRY(check_matrix(&collection->shape, survey->options.matrix, err));
    return cistern_scope_gather(&survey->scope, collection, survey->options.filter, NULL,
                                CISTERN_EVERY_ITEM, err);
}

cistern_status cistern_get_stats(cistern *db, cistern_stats **out, const char *name,
                                 const cistern_stats_options *options, cistern_error *err)
{
    struct survey survey = { .options = options ? *options : (cistern_stats_options){ 0 } };
    cistern_status status = cistern_catalog_use(db, name, open_survey, &survey, err);

    if (status == CISTERN_OK)
        status = make_stats(&survey, err);
    if (status == CISTERN_OK)
        *out = survey.stats;
    else
        cistern_stats_free(survey.stats);
    cistern_array_free(survey.vectors);
    cistern_array_free(survey.places);
    cistern_scope_close(&survey.scope);
    return status;
}

void cistern_stats_free(cistern_stats *stats)
{
    cistern_array_free(stats);
}
