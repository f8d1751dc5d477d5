/* Quickselect without branches in its loops: each round counts, then keeps one side. */
#include "base/select.h"

#include <math.h>
#include <stdbool.h>

#include "mix.h"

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
        float side = low ? -1 : 1;
        size_t kept = 0;

#pragma GCC unroll 4
        for (size_t i = 0; i < n; i++) {
            float value = values[i];

            spare[kept] = value;
            kept += value * side > pivot * side;
        }
        rank -= low ? 0 : n - above;
        n = kept;
    }
}

double cistern_median(const float *values, float *spare, size_t n)
{
    float lower = cistern_select(values, spare, n, (n - 1) / 2), next = INFINITY;
    uint32_t reached = 0;

#pragma omp simd reduction(+ : reached) reduction(min : next)
    for (size_t i = 0; i < n; i++) {
        float later = values[i] > lower ? values[i] : INFINITY;

        reached += values[i] <= lower;
        next = later < next ? later : next;
    }
    return reached > n / 2 ? lower : ((double)lower + next) / 2;
}
