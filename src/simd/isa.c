#include "simd/isa.h"

bool cistern_isa_works(enum cistern_isa isa)
{
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");

    if (isa == CISTERN_AVX2)
        return avx2;
    if (isa == CISTERN_AVX512)
        return avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    if (isa == CISTERN_NEON)
        return true;
#endif
    return isa == CISTERN_SCALAR;
}

enum cistern_isa cistern_isa_best(void)
{
    enum cistern_isa isa = CISTERN_N_ISAS - 1;

    while (!cistern_isa_works(isa))
        isa--;
    return isa;
}

const char *cistern_isa_name(enum cistern_isa isa)
{
    static const char *const names[] = { "scalar", "neon", "avx2", "avx512" };

    return names[isa];
}
