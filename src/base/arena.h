/* Many small allocations that never move and are freed together. Start it zeroed. */
#ifndef CISTERN_BASE_ARENA_H
#define CISTERN_BASE_ARENA_H

#include <stddef.h>

struct cistern_arena {
    struct cistern_arena_block *newest;
    size_t used;     /* Of the newest block. */
    size_t capacity; /* Of all blocks. */
};

/* Aligned to 8 bytes, not zeroed; or NULL. */
void *cistern_arena_take(struct cistern_arena *arena, size_t size);
void *cistern_arena_copy(struct cistern_arena *arena, const void *bytes, size_t size);

/* Ends every allocation, but keeps the newest block for the next ones. */
void cistern_arena_clear(struct cistern_arena *arena);

/* Leaves the arena zeroed. */
void cistern_arena_free(struct cistern_arena *arena);

#endif
