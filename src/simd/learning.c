/* The learning kernels on vectors of 16 bytes, which suit NEON and SSE, and the choice among the
 * tables. */
#include "simd/learning.h"

#define KERNEL static
#define BYTES 16
#define DOUBLES ((size_t)2)
#define TILE_ROWS ((size_t)4)
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "simd/learning_loops.h"

const struct cistern_learning_kernels cistern_learning_portable = { CISTERN_LEARNING_KERNELS };

const struct cistern_learning_kernels *cistern_learning_for(enum cistern_isa isa)
{
    static const struct cistern_learning_kernels *const tables[CISTERN_N_ISAS] = {
        [CISTERN_SCALAR] = &cistern_learning_portable,
        [CISTERN_NEON] = &cistern_learning_portable,
#if defined(__x86_64__)
        [CISTERN_AVX2] = &cistern_learning_avx2,
        [CISTERN_AVX512] = &cistern_learning_avx512,
#endif
    };

    return tables[isa];
}
