/* Statistics of dense vectors, in double and in an order that no thread count changes. */
#ifndef CISTERN_COLLECTION_CLOUD_H
#define CISTERN_COLLECTION_CLOUD_H

#include "collection/database.h"

struct cistern_cloud {
    cistern *db;
    const float *const *vectors;
    size_t n, dim;
    const cistern_cancel *cancel;
    double *mean, *variance, *median; /* `dim` of each. */
};

/* Fills in the mean, the variance and the median. */
cistern_status cistern_survey_dimensions(struct cistern_cloud *cloud, cistern_error *err);

/* Then the sums of products of centred coordinates: `dim` rows of `dim`. */
cistern_status cistern_scatter_matrix(const struct cistern_cloud *cloud, double *out,
                                      cistern_error *err);

#endif
