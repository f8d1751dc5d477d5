/* Centres dense vectors and rounds them to bytes. This is always done on the host: it needs
 * doubles, and it leaves a quarter of the bytes to send to a device. */
#include "hash/dense.h"

#include <assert.h>
#include <math.h>

#include "simd/hashing.h"

static constexpr float FARTHEST = 0x1p40F;

/* Well above where the step's inverse would overflow. */
static constexpr float FAINTEST = 0x1p-100F;

/* The gain at which the largest coordinate is just under FARTHEST. */
static double reduced_gain(const struct cistern_model *model, const float *values, double scale)
{
    double largest = 0;

    assert(values);
    for (size_t i = 0; i < model->shape.dim; i++)
        largest = fmax(largest, fabs(values[i] * scale - model->centre[i]));
    return ldexp(FARTHEST, -ilogb(largest) - 1);
}

/* Returns the largest |centred[i]|, or more than FARTHEST if it reduced the gain. */
static float centre(float *centred, const struct cistern_model *model,
                    const struct cistern_point *point)
{
    const struct cistern_hashing_kernels *kernels = cistern_hashing_for(model->isa);
    double scale = cistern_dense_scale(model, point);
    uint32_t dim = model->shape.dim;
    float largest = kernels->centre(centred, point->values, model->centre, scale, model->gain, dim);

    if (largest > FARTHEST)
        kernels->centre(centred, point->values, model->centre, scale,
                        reduced_gain(model, point->values, scale), dim);
    for (size_t i = dim; i < cistern_padded_dim(dim); i++)
        centred[i] = 0;
    return largest;
}

bool cistern_dense_centre(float *centred, const struct cistern_model *model,
                          const struct cistern_point *point)
{
    return centre(centred, model, point) <= FARTHEST;
}

static float quantise(int8_t *codes, const struct cistern_model *model, const float *centred,
                      float largest)
{
    if (largest < FAINTEST)
        largest = FAINTEST;
    cistern_hashing_for(model->isa)
        ->round(codes, centred, INT8_MAX / largest, cistern_padded_dim(model->shape.dim));
    return largest / INT8_MAX;
}

float cistern_dense_quantise(int8_t *codes, const struct cistern_model *model, const float *centred)
{
    return quantise(
        codes, model, centred,
        cistern_hashing_for(model->isa)->largest(centred, cistern_padded_dim(model->shape.dim)));
}

float cistern_dense_encode(int8_t *codes, const struct cistern_model *model,
                           const struct cistern_point *point)
{
    alignas(64) float centred[CISTERN_MAX_DIM];
    float largest = centre(centred, model, point);

    return largest <= FARTHEST ? quantise(codes, model, centred, largest)
                               : cistern_dense_quantise(codes, model, centred);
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
