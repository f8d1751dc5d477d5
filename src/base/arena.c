#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/util.h"

/* Blocks double between these sizes, so that at most half of an arena is waste. */
enum {
    FIRST_BLOCK = 960,
    LARGEST_BLOCK = 1 << 20
};

struct cistern_arena_block {
    struct cistern_arena_block *older;
    size_t size;
    char bytes[];
};

static bool add_block(struct cistern_arena *arena, size_t needed)
{
    size_t usual = CISTERN_MIN(arena->capacity + FIRST_BLOCK, (size_t)LARGEST_BLOCK);
    size_t size = CISTERN_MAX(usual, needed);
    struct cistern_arena_block *block = malloc(sizeof *block + size);

    if (!block)
        return false;
    block->older = arena->newest;
    block->size = size;
    *arena = (struct cistern_arena){ .newest = block, .capacity = arena->capacity + size };
    return true;
}

void *cistern_arena_take(struct cistern_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        return nullptr;
    size = cistern_round_up(size, 8);
    if ((!arena->newest || size > arena->newest->size - arena->used) && !add_block(arena, size))
        return nullptr;
    arena->used += size;
    return arena->newest->bytes + arena->used - size;
}

void *cistern_arena_copy(struct cistern_arena *arena, const void *bytes, size_t size)
{
    void *copy = cistern_arena_take(arena, size);

    if (copy && size)
        memcpy(copy, bytes, size);
    return copy;
}

static void free_blocks(struct cistern_arena_block *block)
{
    while (block) {
        struct cistern_arena_block *older = block->older;

        free(block);
        block = older;
    }
}

void cistern_arena_clear(struct cistern_arena *arena)
{
    if (!arena->newest)
        return;
    free_blocks(arena->newest->older);
    arena->newest->older = nullptr;
    arena->used = 0;
    arena->capacity = arena->newest->size;
}

void cistern_arena_free(struct cistern_arena *arena)
{
    free_blocks(arena->newest);
    *arena = (struct cistern_arena){};
}
