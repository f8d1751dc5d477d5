/* Centres dense vectors and rounds them to bytes. This is always done on the host: it needs
 * doubles, and it leaves a quarter of the bytes to send to a device. */
#include "hash/dense.h"

#include <math.h>

#include "simd/hashing.h"

#define FARTHEST 0x1p40F
#define FAINTEST 0x1p-100F /* Well above where the step's inverse would overflow. */

/* The gain at which the largest coordinate is just under FARTHEST. */
static double reduced_gain(const struct cistern_model *model, const float *values, double scale)
{
    double largest = 0;

    for (size_t i = 0; i < model->shape.dim; i++)
        largest = fmax(largest, fabs(values[i] * scale - model->centre[i]));
    return ldexp(FARTHEST, -ilogb(largest) - 1);
}

bool cistern_dense_centre(float *centred, const struct cistern_model *model,
                          const struct cistern_point *point)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    double scale = cistern_dense_scale(model, point);
    uint32_t dim = model->shape.dim;

    for (size_t i = dim; i < cistern_padded_dim(dim); i++)
        centred[i] = 0;
    if (kernels->centre(centred, point->values, model->centre, scale, model->gain, dim) <= FARTHEST)
        return true;
    kernels->centre(centred, point->values, model->centre, scale,
                    reduced_gain(model, point->values, scale), dim);
    return false;
}

float cistern_dense_quantise(int8_t *codes, const struct cistern_model *model, const float *centred)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    size_t depth = cistern_padded_dim(model->shape.dim);
    float largest = kernels->largest(centred, depth);

    if (largest < FAINTEST)
        largest = FAINTEST;
    kernels->round(codes, centred, INT8_MAX / largest, depth);
    return largest / INT8_MAX;
}

float cistern_dense_encode(int8_t *codes, const struct cistern_model *model,
                           const struct cistern_point *point)
{
    _Alignas(64) float centred[CISTERN_MAX_DIM];

    cistern_dense_centre(centred, model, point);
    return cistern_dense_quantise(codes, model, centred);
}

void cistern_dense_encode_all(int8_t *codes, float *steps, const struct cistern_model *model,
                              const struct cistern_points *points, size_t begin, size_t end)
{
    size_t depth = cistern_padded_dim(model->shape.dim);

    for (size_t i = 0; i < end - begin; i++) {
        struct cistern_point point = cistern_point_at(points, begin + i);

        steps[i] = cistern_dense_encode(codes + i * depth, model, &point);
    }
}
