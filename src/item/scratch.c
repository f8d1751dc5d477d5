#include "item/scratch.h"

#include "base/error.h"

enum {
    UNCHARGED = 2 << 20
};

static size_t chargeable(const struct cistern_digester *digester, size_t more)
{
    size_t bytes = digester->arena.capacity + digester->folded.capacity +
                   digester->places.capacity + digester->tokens.capacity +
                   digester->spare.capacity + more;

    return bytes > UNCHARGED ? bytes - UNCHARGED : 0;
}

cistern_status cistern_scratch_afford(struct cistern_digester *digester, size_t more,
                                      cistern_error *err)
{
    return cistern_charge_set(&digester->charge, chargeable(digester, more), err);
}

void *cistern_scratch_reuse(struct cistern_digester *digester, struct cistern_buffer *buffer,
                            size_t size, cistern_error *err)
{
    if (size >= buffer->capacity && cistern_scratch_afford(digester, size, err) != CISTERN_OK)
        return nullptr;

    void *room = cistern_buffer_reuse(buffer, size);
    if (!room)
        cistern_error_set(err, "out of memory");
    return room;
}

static void free_buffers(struct cistern_digester *digester)
{
    cistern_buffer_free(&digester->folded);
    cistern_buffer_free(&digester->places);
    cistern_buffer_free(&digester->tokens);
    cistern_buffer_free(&digester->spare);
    cistern_scratch_afford(digester, 0, nullptr);
}

void cistern_scratch_trim(struct cistern_digester *digester)
{
    if (digester->charge.bytes)
        free_buffers(digester);
}

void cistern_digester_clear(struct cistern_digester *digester)
{
    if (digester->charge.bytes)
        cistern_digester_free(digester);
    else
        cistern_arena_clear(&digester->arena);
}

void cistern_digester_free(struct cistern_digester *digester)
{
    cistern_arena_free(&digester->arena);
    free_buffers(digester);
}
