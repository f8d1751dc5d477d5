/* The hashing kernels in plain C, which are the specification, and the choice among the tables. */
#include "simd/hashing.h"

#define KERNEL static
#include "simd/hashing_loops.h"

KERNEL void multiply(int32_t *dots, const uint8_t *panel, const int8_t *codes,
                     const int32_t *starts, size_t n, size_t depth)
{
    for (size_t row = 0; row < n; row++, codes += depth) {
        for (uint32_t column = 0; column < CISTERN_PANEL; column++) {
            int32_t dot = starts[row];

            for (uint32_t i = 0; i < depth; i++)
                dot += codes[i] * panel[cistern_weight_place(column, i, (uint32_t)depth)];
            *dots++ = dot;
        }
    }
}

KERNEL uint64_t signs(const int32_t *dots)
{
    uint64_t bits = 0;

    for (unsigned i = 0; i < CISTERN_PANEL; i++)
        bits |= (uint64_t)(dots[i] > 0) << i;
    return bits;
}

const struct cistern_hashing_kernels cistern_hashing_scalar = { CISTERN_HASHING_KERNELS };

const struct cistern_hashing_kernels *cistern_hashing_for(enum cistern_isa isa)
{
    static const struct cistern_hashing_kernels *const tables[CISTERN_N_ISAS] = {
        [CISTERN_SCALAR] = &cistern_hashing_scalar,
#if defined(__x86_64__)
        [CISTERN_AVX2] = &cistern_hashing_avx2,
        [CISTERN_AVX512] = &cistern_hashing_avx512,
#elif defined(__aarch64__)
        [CISTERN_NEON] = &cistern_hashing_neon,
#endif
    };

    return tables[isa];
}
