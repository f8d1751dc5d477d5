/* The learning kernels for AVX2. */
#include "simd/learning.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL static __attribute__((target(CISTERN_AVX2_TARGET)))
#define BYTES 32
#define DOUBLES ((size_t)4)
#define TILE_ROWS ((size_t)4)
#define MULTIPLY_ADD _mm256_fmadd_pd
#include "simd/learning_loops.h"

const struct cistern_learning_kernels cistern_learning_avx2 = { CISTERN_LEARNING_KERNELS };
#endif
