/* Randomness as a pure function. Stored models depend on these values: never change them. */
#ifndef CISTERN_CL_MIX_H
#define CISTERN_CL_MIX_H

#include "portable.h"

/* A bijection in which every input bit moves every output bit; the constants are SplitMix64's. */
static inline uint64_t cistern_mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9UL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebUL;
    return x ^ x >> 31;
}

/* The same on 32 bits, which vector units multiply quickly; the constants are Wellons's. */
static inline uint32_t cistern_mix32(uint32_t x)
{
    x = (x ^ x >> 16) * 0x7feb352dU;
    x = (x ^ x >> 15) * 0x846ca68bU;
    return x ^ x >> 16;
}

/* Value number `i` of the stream that `seed` names. */
static inline uint64_t cistern_random(uint64_t seed, uint64_t i)
{
    return cistern_mix(cistern_mix(seed) + (i + 1) * 0x9e3779b97f4a7c15UL);
}

/* Maps random bits evenly to [0, n). */
static inline uint32_t cistern_below(uint64_t random, uint32_t n)
{
    return (uint32_t)((random >> 32) * n >> 32);
}

#endif
