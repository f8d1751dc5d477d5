/* The hashing kernels for NEON. They use only what every 64-bit Arm core has, so multiplying is
 * bound by smull and smlal, 8 products each. */
#include "simd/hashing.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define KERNEL static
#include "simd/hashing_loops.h"

enum {
    COLUMNS = 32 /* At a time: their sums fill 16 of the 32 registers. */
};

KERNEL void tile(int32_t *dots, const int8_t *panel, const int8_t *codes, int32_t start,
                 size_t depth)
{
    int32x4_t sums[COLUMNS / 2] = {}; /* Two lanes a column. */

    for (size_t i = 0; i < depth; i += 8, panel += 8 * CISTERN_PANEL) {
        int8x8_t first = vreinterpret_s8_s32(vdup_n_s32(four_codes(codes + i)));
        int8x8_t second = vreinterpret_s8_s32(vdup_n_s32(four_codes(codes + i + 4)));

#pragma GCC unroll 16
        for (size_t s = 0; s < COLUMNS / 2; s++) {
            int16x8_t pairs = vmull_s8(vld1_s8(panel + s * 8), first);

            pairs = vmlal_s8(pairs, vld1_s8(panel + 4 * CISTERN_PANEL + s * 8), second);
            sums[s] = vpadalq_s16(sums[s], pairs);
        }
    }
#pragma GCC unroll 8
    for (size_t s = 0; s < COLUMNS / 2; s += 2)
        vst1q_s32(dots + s * 2, vaddq_s32(vpaddq_s32(sums[s], sums[s + 1]), vdupq_n_s32(start)));
}

KERNEL void multiply(int32_t *dots, const uint8_t *panel, const int8_t *codes,
                     const int32_t *starts, size_t n, size_t depth)
{
    for (size_t column = 0; column < CISTERN_PANEL; column += COLUMNS)
        for (size_t row = 0; row < n; row++)
            tile(dots + row * CISTERN_PANEL + column, (const int8_t *)panel + column * 4,
                 codes + row * depth, starts[row], depth);
}

KERNEL uint64_t signs(const int32_t *dots)
{
    const uint32x4_t places = { 1, 2, 4, 8 };
    uint64_t bits = 0;

    for (unsigned i = 0; i < CISTERN_PANEL; i += 4)
        bits |= (uint64_t)vaddvq_u32(vandq_u32(vcgtzq_s32(vld1q_s32(dots + i)), places)) << i;
    return bits;
}

const struct cistern_hashing_kernels cistern_hashing_neon = { CISTERN_HASHING_KERNELS };
#endif
