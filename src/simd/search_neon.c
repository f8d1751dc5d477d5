/* Steps in NEON. See search_scalar.c for what each means. */
#include "simd/search.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define KERNEL static
#define STEP static inline __attribute__((always_inline))
#define VECTOR_BYTES 16
#define MATCH_WIDTH 2

STEP void store_floats(float *out, int32x4_t low, int32x4_t high)
{
    vst1q_f32(out, vcvtq_f32_s32(low));
    vst1q_f32(out + 4, vcvtq_f32_s32(high));
}

STEP void widen(float *out, const int8_t *bytes)
{
    int16x8_t low = vmovl_s8(vld1_s8(bytes)), high = vmovl_s8(vld1_s8(bytes + 8));

    store_floats(out, vmovl_s16(vget_low_s16(low)), vmovl_high_s16(low));
    store_floats(out + 8, vmovl_s16(vget_low_s16(high)), vmovl_high_s16(high));
}

STEP uint16x8_t pack(uint32x4_t low, uint32x4_t high)
{
    return vmovn_high_u32(vmovn_u32(low), high);
}

STEP uint16x8_t lane_bits(void)
{
    return (uint16x8_t){ 1, 2, 4, 8, 16, 32, 64, 128 };
}

STEP uint32_t mask_of(uint16x8_t truths)
{
    return vaddvq_u16(vandq_u16(truths, lane_bits()));
}

STEP float64x2_t widen_floats(const float *values)
{
    return vcvt_f64_f32(vld1_f32(values));
}

STEP uint32_t at_most(const float *values, float limit)
{
    uint32_t mask = 0;

    for (size_t i = 0; i < CISTERN_LANES; i += 8)
        mask |= mask_of(pack(vcleq_f32(vld1q_f32(values + i), vdupq_n_f32(limit)),
                             vcleq_f32(vld1q_f32(values + i + 4), vdupq_n_f32(limit))))
                << i;
    return mask;
}

STEP int32_t sum_codes(const int16_t *query, const int8_t *codes, size_t n, bool difference)
{
    int32x4_t low = vdupq_n_s32(0), high = low;

    for (size_t i = 0; i < n; i += 8) {
        int16x8_t x = vld1q_s16(query + i), y = vmovl_s8(vld1_s8(codes + i));

        if (difference)
            x = y = vsubq_s16(x, y);
        low = vmlal_s16(low, vget_low_s16(x), vget_low_s16(y));
        high = vmlal_high_s16(high, x, y);
    }
    return vaddvq_s32(vaddq_s32(low, high));
}

STEP void sum_block(float *sums, const uint8_t *block, const uint8_t *lookup, size_t n_bytes,
                    const uint8_t *soon)
{
    uint16x8_t halves[2] = { vdupq_n_u16(0), vdupq_n_u16(0) };
    size_t size = n_bytes * CISTERN_LANES;

    for (size_t at = 0; at < size; at += CISTERN_LANES) {
        uint8x16_t bytes = vld1q_u8(block + at);
        uint8x16_t low = vqtbl1q_u8(vld1q_u8(lookup + at), vandq_u8(bytes, vdupq_n_u8(15)));
        uint8x16_t high = vqtbl1q_u8(vld1q_u8(lookup + size + at), vshrq_n_u8(bytes, 4));

        __builtin_prefetch(soon + at);
        halves[0] = vaddw_u8(halves[0], vget_low_u8(vaddq_u8(low, high)));
        halves[1] = vaddw_high_u8(halves[1], vaddq_u8(low, high));
    }
    for (size_t i = 0; i < 2; i++)
        store_floats(sums + 8 * i, vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(halves[i]))),
                     vreinterpretq_s32_u32(vmovl_high_u16(halves[i])));
}

STEP uint32_t set_words(const uint64_t *words)
{
    return (uint32_t)(words[0] != 0) | (uint32_t)(words[1] != 0) << 1;
}

STEP size_t count_common(const uint64_t *a, const uint64_t *b)
{
    return (size_t)(a[0] == b[0] || a[0] == b[1]) + (size_t)(a[1] == b[0] || a[1] == b[1]);
}

#include "simd/search_loops.h"

const struct cistern_search_kernels cistern_search_neon = SEARCH_LOOPS;
#endif
