/* Quickselect without branches in its loops: each round counts, then keeps one side. */
#include "base/select.h"

#include <math.h>

#include "mix.h"

/* Keeps the values beyond the pivot, on the side of that sign. A few are read before any is stored,
 * as a load may have to wait until earlier stores know their addresses. */
static size_t keep_side(float *out, const float *values, size_t n, float pivot, float sign)
{
    enum {
        FEW = 8
    };
    size_t kept = 0, at = 0;

    for (; at + FEW <= n; at += FEW) {
        float few[FEW];

#pragma GCC unroll 8
        for (size_t i = 0; i < FEW; i++)
            few[i] = values[at + i];
#pragma GCC unroll 8
        for (size_t i = 0; i < FEW; i++) {
            out[kept] = few[i];
            kept += few[i] * sign > pivot * sign;
        }
    }
    for (; at < n; at++)
        if (values[at] * sign > pivot * sign)
            out[kept++] = values[at];
    return kept;
}

float cistern_select(const float *values, float *spare, size_t n, size_t rank)
{
    for (;; values = spare) {
        float pivot = values[cistern_below(cistern_random(n, rank), (uint32_t)n)];
        uint32_t below = 0, above = 0;

#pragma omp simd reduction(+ : below, above)
        for (size_t i = 0; i < n; i++) {
            below += values[i] < pivot;
            above += values[i] > pivot;
        }
        if (rank >= below && rank < n - above)
            return pivot;

        bool low = rank < below;
        rank -= low ? 0 : n - above;
        n = keep_side(spare, values, n, pivot, low ? -1 : 1);
    }
}

float cistern_select_from(const float *values, size_t n, float lower, size_t rank)
{
    float next = INFINITY;
    uint32_t reached = 0;

#pragma omp simd reduction(+ : reached) reduction(min : next)
    for (size_t i = 0; i < n; i++) {
        float later = values[i] > lower ? values[i] : INFINITY;

        reached += values[i] <= lower;
        next = later < next ? later : next;
    }
    return reached > rank ? lower : next;
}
