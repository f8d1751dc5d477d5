/* Statistics of the items in a scope, as NumPy defines them. */
#include "base/select.h"
#include "collection/catalog.h"
#include "collection/cloud.h"
#include "collection/scope.h"

struct survey {
    struct cistern_scope scope;
    cistern_stats_options options;
    cistern_stats *stats;
    struct cistern_cloud cloud;
    double *stdev, *matrix;
};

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

/* The point of the first row in scope from *place on, which moves past it. */
static struct cistern_point next_point(const struct cistern_scope *scope,
                                       struct cistern_place *place)
{
    cistern_scope_seek(scope, place);
    return cistern_point_at(&scope->view->parts[place->part].segment->rows->points, place->row++);
}

static cistern_status survey_cloud(struct survey *survey, cistern_error *err)
{
    CISTERN_TRY(cistern_survey_dimensions(&survey->cloud, err));
    for (size_t i = 0; i < survey->cloud.dim; i++)
        survey->stdev[i] = sqrt(survey->cloud.variance[i]);
    if (!survey->matrix)
        return CISTERN_OK;
    CISTERN_TRY(cistern_scatter_matrix(&survey->cloud, survey->matrix, err));
    normalise(survey);
    return CISTERN_OK;
}

static cistern_status survey_vectors(struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    const float **vectors =
        cistern_array_new(&scope->db->budget, scope->count, sizeof *vectors, err);
    struct cistern_place place = {};

    if (!vectors)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < scope->count; i++)
        vectors[i] = next_point(scope, &place).values;
    survey->cloud.vectors = vectors;

    cistern_status status = survey_cloud(survey, err);
    cistern_array_free(vectors);
    return status;
}

/* Between the two nearest ranks. The `n` values have as much room after them. */
static double quantile(float *values, size_t n, size_t percent)
{
    size_t place = (n - 1) * percent;
    float low = cistern_select(values, values + n, n, place / 100);
    double high = cistern_select_from(values, n, low, cistern_groups_of(place, 100));

    return low + (high - low) * (double)(place % 100) / 100;
}

static cistern_status survey_sizes(const struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    size_t n = scope->count, total = 0, least = SIZE_MAX, most = 0;
    float *sizes = cistern_array_new(&scope->db->budget, 2 * n, sizeof *sizes, err);
    struct cistern_place place = {};

    if (!sizes)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < n; i++) {
        size_t size = next_point(scope, &place).n;

        sizes[i] = (float)size;
        total += size;
        least = CISTERN_MIN(least, size);
        most = CISTERN_MAX(most, size);
    }
    survey->stats->sizes = (cistern_sizes){
        .mean = (double)total / (double)n,
        .min = (double)least,
        .p25 = quantile(sizes, n, 25),
        .p50 = quantile(sizes, n, 50),
        .p75 = quantile(sizes, n, 75),
        .p90 = quantile(sizes, n, 90),
        .p99 = quantile(sizes, n, 99),
        .max = (double)most,
    };
    cistern_array_free(sizes);
    return CISTERN_OK;
}

static cistern_status make_stats(struct survey *survey, cistern_error *err)
{
    const struct cistern_scope *scope = &survey->scope;
    struct cistern_cloud *cloud = &survey->cloud;
    size_t dim = scope->count ? scope->shape.dim : 0,
           cells = survey->options.matrix ? dim * dim : 0;
    cistern_stats *stats = survey->stats = cistern_array_new(
        &scope->db->budget, sizeof *stats + (4 * dim + cells) * sizeof(double), 1, err);

    if (!stats)
        return CISTERN_ENOMEM;
    *stats = (cistern_stats){ scope->shape.type, scope->count, (uint32_t)dim };
    *cloud =
        (struct cistern_cloud){ scope->db, nullptr, scope->count, dim, &survey->options.cancel };
    stats->mean = cloud->mean = (double *)(stats + 1);
    stats->variance = cloud->variance = cloud->mean + dim;
    stats->median = cloud->median = cloud->variance + dim;
    stats->stdev = survey->stdev = cloud->median + dim;
    stats->matrix = survey->matrix = cells ? survey->stdev + dim : nullptr;
    if (scope->count == 0)
        return CISTERN_OK;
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
    return cistern_scope_gather(&survey->scope, collection, survey->options.filter, nullptr,
                                CISTERN_EVERY_ITEM, err);
}

cistern_status cistern_get_stats(cistern *db, cistern_stats **out, const char *name,
                                 const cistern_stats_options *options, cistern_error *err)
{
    struct survey survey = { .options = options ? *options : (cistern_stats_options){} };
    cistern_status status = cistern_catalog_use(db, name, open_survey, &survey, err);

    if (status == CISTERN_OK)
        status = make_stats(&survey, err);
    if (status == CISTERN_OK)
        *out = survey.stats;
    else
        cistern_stats_free(survey.stats);
    cistern_scope_close(&survey.scope);
    return status;
}

void cistern_stats_free(cistern_stats *stats)
{
    cistern_array_free(stats);
}
