/* A tile holds a count for each of 32,768 places, bit-sliced: plane p has bit p of every count, so
 * one instruction adds or compares hundreds. It goes by lines of 512 places, a cache line a plane.
 */
#ifndef CISTERN_SIMD_TILE_H
#define CISTERN_SIMD_TILE_H

#include <stddef.h>
#include <stdint.h>

enum {
    CISTERN_LINE_WORDS = 8,
    CISTERN_LINE_PLACES = 64 * CISTERN_LINE_WORDS,
    CISTERN_TILE_LINES = 64, /* So a byte for each place fits the first cache. */
    CISTERN_TILE_PLACES = CISTERN_TILE_LINES * CISTERN_LINE_PLACES,

    CISTERN_LEAST_PLANES = 3,
    CISTERN_MAP_GROUP = 8, /* Bitmaps that are added at once. */
    CISTERN_LEAD_LINES =
        10 /* Of each, on their way from memory. More would flush the first cache. */
};

struct cistern_tile {
    uint64_t *words; /* Aligned to a cache line. A line's planes lie together. */
    size_t n_planes;
    uint64_t lines; /* A mask of those in use. Kernels leave the others alone. */
    size_t most;    /* No count is higher. At 0, the planes are as good as cleared. */
};

#define CISTERN_EACH_BIT(bit, mask)                                                                \
    for (uint64_t left_##bit = (mask), bit;                                                        \
         left_##bit && ((bit) = (uint64_t)__builtin_ctzll(left_##bit), 1);                         \
         left_##bit &= left_##bit - 1)

static inline uint64_t *cistern_tile_line(const struct cistern_tile *tile, size_t line)
{
    return tile->words + line * tile->n_planes * CISTERN_LINE_WORDS;
}

static inline uint64_t cistern_past_lead(uint64_t lines)
{
    for (size_t i = 0; i < CISTERN_LEAD_LINES; i++)
        lines &= lines - 1;
    return lines;
}

/* Lists are tallied in a byte for each place of a tile. A line's bytes are shuffled so that turning
 * them into planes moves no bit to another byte of a register. */
static inline uint16_t cistern_tally_of(size_t place)
{
    size_t line = place % CISTERN_TILE_PLACES / CISTERN_LINE_PLACES;

    return (uint16_t)(line * CISTERN_LINE_PLACES + place % 8 * 64 + place / 8 % 64);
}

static inline uint32_t cistern_place_of(size_t tile, size_t tally)
{
    size_t first = tile * CISTERN_TILE_PLACES + tally - tally % CISTERN_LINE_PLACES;

    return (uint32_t)(first + tally % 64 * 8 + tally / 64 % 8);
}

/* Counts are compared from their lowest bit up. `so_far` has the places whose lower bits reach
 * those of `least`; this gives the same for one bit more. */
static inline uint64_t cistern_reach_further(uint64_t so_far, uint64_t plane, size_t least,
                                             size_t p)
{
    return (so_far & plane) | (((least >> p & 1) - 1) & (so_far | plane));
}

/* Those of 64 places that have a count of `least` or more. `word` is in their line's first plane.
 */
static inline uint64_t cistern_places_reaching(const uint64_t *word, size_t n_planes, size_t least)
{
    uint64_t reach = UINT64_MAX;

    for (size_t p = 0; p < n_planes; p++)
        reach = cistern_reach_further(reach, word[p * CISTERN_LINE_WORDS], least, p);
    return least >> n_planes ? 0 : reach;
}

static inline uint32_t cistern_count_at(const uint64_t *word, size_t n_planes, size_t bit)
{
    uint32_t count = 0;

    for (size_t p = 0; p < n_planes; p++)
        count |= (uint32_t)(word[p * CISTERN_LINE_WORDS] >> bit & 1) << p;
    return count;
}

#endif
