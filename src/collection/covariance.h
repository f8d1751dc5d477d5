/* Sums of products of centred coordinates, in double and in an order that no thread count changes.
 */
#ifndef CISTERN_COLLECTION_COVARIANCE_H
#define CISTERN_COLLECTION_COVARIANCE_H

#include "collection/database.h"

struct cistern_cloud {
    cistern *db;
    const float *const *vectors;
    size_t n, dim;
    const double *mean;
    const cistern_cancel *cancel;
};

/* Writes `dim` rows of `dim`. */
cistern_status cistern_scatter_matrix(const struct cistern_cloud *cloud, double *out,
                                      cistern_error *err);

#endif
