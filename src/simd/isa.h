/* Which vector instructions to use. Each table of kernels has one instance for each. */
#ifndef CISTERN_SIMD_ISA_H
#define CISTERN_SIMD_ISA_H

enum {
    CISTERN_LANES = 16 /* Floats in a step; sketches in a block. */
};

enum cistern_isa {
    CISTERN_SCALAR, /* The specification: every other gives the same bits. */
    CISTERN_NEON,
    CISTERN_AVX2,
    CISTERN_AVX512,
    CISTERN_N_ISAS
};

/* The features that a file of kernels may name in its target attribute. */
#define CISTERN_AVX2_TARGET "avx2,fma,bmi,bmi2,popcnt"
#define CISTERN_AVX512_TARGET CISTERN_AVX2_TARGET ",avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"

bool cistern_isa_works(enum cistern_isa isa);
enum cistern_isa cistern_isa_best(void);
const char *cistern_isa_name(enum cistern_isa isa);

#endif
