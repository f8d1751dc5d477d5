/* Rows are centred a slab at a time, into bands of dimensions. Each pair of bands on or below the
 * diagonal then adds to its own tile of the matrix. Centring first keeps the digits of data that
 * lies far from the origin. */
#include "base/util.h"
#include "collection/cloud.h"
#include "simd/learning.h"

enum {
    STRIP = 128, /* Rows of a band that stay in the first cache. */
    SLAB_VALUES = 1 << 20,
    TILE = CISTERN_BAND * CISTERN_BAND
};

struct slab {
    const struct cistern_cloud *cloud;
    size_t n_bands, capacity, first, n;
    double *bands; /* Each has `capacity` rows. */
    double *tiles; /* The lower triangle, row by row. */
};

static double *band_at(const struct slab *slab, size_t band, size_t row)
{
    return slab->bands + (band * slab->capacity + row) * CISTERN_BAND;
}

static cistern_status centre_rows(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct slab *slab = context;
    const struct cistern_cloud *cloud = slab->cloud;

    for (size_t row = begin; row < end; row++) {
        const float *vector = cloud->vectors[slab->first + row];

        for (size_t at = 0; at < cloud->dim; at += CISTERN_BAND) {
            double *out = band_at(slab, at / CISTERN_BAND, row);
            size_t width = CISTERN_MIN(CISTERN_BAND, cloud->dim - at);

#pragma omp simd
            for (size_t i = 0; i < width; i++)
                out[i] = vector[at + i] - cloud->mean[at + i];
        }
    }
    return CISTERN_OK;
}

static size_t tiles_above(size_t band)
{
    return band * (band + 1) / 2;
}

static cistern_status add_tiles(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct slab *slab = context;
    const struct cistern_learning_kernels *kernels = cistern_learning_for(slab->cloud->db->isa);

    for (size_t tile = begin, band = 0; tile < end; tile++) {
        while (tiles_above(band + 1) <= tile)
            band++;
        for (size_t row = 0; row < slab->n; row += STRIP)
            kernels->cross(slab->tiles + tile * TILE, band_at(slab, band, row),
                           band_at(slab, tile - tiles_above(band), row),
                           CISTERN_MIN(STRIP, slab->n - row));
    }
    return CISTERN_OK;
}

static cistern_status add_up(struct slab *slab, cistern_error *err)
{
    const struct cistern_cloud *cloud = slab->cloud;
    struct cistern_team *team = cloud->db->team;
    size_t n_tiles = tiles_above(slab->n_bands);

    for (; slab->first < cloud->n; slab->first += slab->n) {
        slab->n = CISTERN_MIN(slab->capacity, cloud->n - slab->first);
        CISTERN_TRY(cistern_check_cancel(cloud->cancel, err));
        CISTERN_TRY(cistern_parallel(team, slab->n, STRIP / 4, centre_rows, slab, err));
        CISTERN_TRY(cistern_parallel(team, n_tiles, n_tiles / cistern_team_size(team) / 32,
                                     add_tiles, slab, err));
    }
    return CISTERN_OK;
}

cistern_status cistern_scatter_matrix(const struct cistern_cloud *cloud, double *out,
                                      cistern_error *err)
{
    size_t dim = cloud->dim, n_bands = cistern_groups_of(dim, CISTERN_BAND);
    size_t rows = CISTERN_MIN(cloud->n, SLAB_VALUES / CISTERN_BAND / n_bands);
    /* The odd rows keep the bands out of each other's cache sets. */
    struct slab slab = { cloud, n_bands, cistern_round_up(rows, STRIP) + 8 };
    struct cistern_workshop shop = { .budget = &cloud->db->budget };
    cistern_status status = CISTERN_ENOMEM;

    if (CISTERN_NEW_ARRAY(&shop, slab.bands, n_bands * slab.capacity * CISTERN_BAND, err) &&
        CISTERN_NEW_ARRAY(&shop, slab.tiles, tiles_above(n_bands) * TILE, err))
        status = add_up(&slab, err);
    for (size_t i = 0; status == CISTERN_OK && i < dim; i++)
        for (size_t j = 0; j <= i; j++)
            out[i * dim + j] = out[j * dim + i] =
                slab.tiles[(tiles_above(i / CISTERN_BAND) + j / CISTERN_BAND) * TILE +
                           i % CISTERN_BAND * CISTERN_BAND + j % CISTERN_BAND];
    cistern_array_free(slab.bands);
    cistern_array_free(slab.tiles);
    return status;
}
