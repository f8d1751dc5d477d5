/* Kernels for quantised dense vectors. A work item takes one row through a whole panel, so its
 * neighbours read the same weights at the same time, and it needs no barrier. Every launch is
 * rounded up to whole groups, hence the guards. */
#include "panel.h"
#include "pooler.h"

/* Adds to each sum the dot product of four stored weights with four codes. */
static inline int4 dot4(int4 sums, uint4 weights, int codes)
{
#ifdef CISTERN_DP4A
    int4 out;

    /* clang-format off */
    __asm__("dp4a.s32.s32 %0, %4, %8, %9; dp4a.s32.s32 %1, %5, %8, %10;"
            "dp4a.s32.s32 %2, %6, %8, %11; dp4a.s32.s32 %3, %7, %8, %12;"
            : "=&r"(out.x), "=&r"(out.y), "=&r"(out.z), "=&r"(out.w)
            : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(codes),
              "r"(sums.x), "r"(sums.y), "r"(sums.z), "r"(sums.w));
    /* clang-format on */
    return out;
#else
    int4 four = convert_int4(as_char4(codes));

    return sums + as_int4(weights & 0xff) * four.x + as_int4(weights >> 8 & 0xff) * four.y +
           as_int4(weights >> 16 & 0xff) * four.z + as_int4(weights >> 24) * four.w;
#endif
}

static inline void multiply(int dots[CISTERN_PANEL], __global const uint4 *matrix, uint panel,
                            __global const int *codes, uint depth)
{
    __global const uint4 *weights = matrix + (ulong)panel * depth * (CISTERN_PANEL / 16);
    int4 sums[CISTERN_PANEL / 4], offset = 0;

#pragma unroll
    for (uint s = 0; s < CISTERN_PANEL / 4; s++)
        sums[s] = 0;
    for (uint i = 0; i < depth / 4; i++, weights += CISTERN_PANEL / 4) {
        int four = codes[i];

        offset = dot4(offset, (uint4)(CISTERN_WEIGHT_OFFSET * 0x01010101U), four);
#pragma unroll
        for (uint s = 0; s < CISTERN_PANEL / 4; s++)
            sums[s] = dot4(sums[s], weights[s], four);
    }
#pragma unroll
    for (uint s = 0; s < CISTERN_PANEL / 4; s++) {
        dots[4 * s] = sums[s].x - offset.x;
        dots[4 * s + 1] = sums[s].y - offset.x;
        dots[4 * s + 2] = sums[s].z - offset.x;
        dots[4 * s + 3] = sums[s].w - offset.x;
    }
}

/* An item for each panel and row. */
__kernel void srp_dense(__global uint *signs, __global const int *codes,
                        __global const uint4 *matrix, uint n_rows, uint depth, uint words)
{
    uint row = get_global_id(0) % n_rows, panel = get_global_id(0) / n_rows;
    int dots[CISTERN_PANEL];
    ulong bits = 0;

    if (2 * panel + 1 >= words)
        return;
    multiply(dots, matrix, panel, codes + (ulong)row * (depth / 4), depth);
#pragma unroll
    for (uint i = 0; i < CISTERN_PANEL; i++)
        bits |= (ulong)(dots[i] > 0) << i;
    signs += (ulong)row * words + 2 * panel;
    signs[0] = (uint)bits;
    signs[1] = (uint)(bits >> 32);
    if (2 * panel + 3 == words)
        signs[2] = 0;
}

/* An item for each row. `columns` holds the scales of all panels, then their biases. */
__kernel void pooler_inhibit(__global uint *winners, __global const int *codes,
                             __global const float *steps, __global const uint4 *matrix,
                             __global const float *columns, uint n_rows, uint depth, uint panels)
{
    __global const float *biases = columns + panels * CISTERN_PANEL;
    uint row = get_global_id(0), winner = 0;
    float least = INFINITY;
    int dots[CISTERN_PANEL];

    if (row >= n_rows)
        return;
    for (uint panel = 0; panel < panels; panel++) {
        multiply(dots, matrix, panel, codes + (ulong)row * (depth / 4), depth);
#pragma unroll
        for (uint i = 0; i < CISTERN_PANEL; i++) {
            uint column = panel * CISTERN_PANEL + i;
            float cost = cistern_column_cost(dots[i], columns[column], biases[column], steps[row]);

            winner = cost < least ? column : winner;
            least = cost < least ? cost : least;
        }
    }
    winners[row] = winner;
}

/* Adaptation's sums: an item for each column and dimension. */
__kernel void pooler_add_up(__global long *sums, __global const char *codes,
                            __global const uint *members, __global const int *weights,
                            __global const uint *starts, uint n_columns, uint depth)
{
    uint column = get_global_id(0) / depth, i = get_global_id(0) % depth;
    long sum = 0;

    if (column >= n_columns)
        return;
    for (uint member = starts[column]; member < starts[column + 1]; member++)
        sum += codes[(ulong)members[member] * depth + i] * weights[member];
    sums[get_global_id(0)] = sum;
}
