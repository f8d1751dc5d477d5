/* A growing run of bytes. Start it zeroed. A failed allocation sticks in `failed` and makes later
 * appends do nothing, so a writer may check once, at its end. */
#ifndef CISTERN_BASE_BUFFER_H
#define CISTERN_BASE_BUFFER_H

#include <stddef.h>
#include <string.h>

struct cistern_buffer {
    char *data; /* Aligned for any type. */
    size_t size, capacity;
    bool failed;
};

void *cistern_buffer_grow(struct cistern_buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, which `size` does not count yet; or NULL. */
static inline void *cistern_buffer_room(struct cistern_buffer *buffer, size_t extra)
{
    if (buffer->failed || extra >= buffer->capacity - buffer->size)
        return cistern_buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* The same, but counted. */
static inline void *cistern_buffer_extend(struct cistern_buffer *buffer, size_t extra)
{
    void *room = cistern_buffer_room(buffer, extra);

    if (room)
        buffer->size += extra;
    return room;
}

static inline bool cistern_buffer_append(struct cistern_buffer *buffer, const void *bytes,
                                         size_t size)
{
    void *room = cistern_buffer_extend(buffer, size);

    if (room && size)
        memcpy(room, bytes, size);
    return room != nullptr;
}

/* Empties the buffer and forgets a failure, but keeps the memory. */
static inline void cistern_buffer_clear(struct cistern_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* The buffer as scratch space of `size` bytes, with whatever was in it; or NULL. */
static inline void *cistern_buffer_reuse(struct cistern_buffer *buffer, size_t size)
{
    cistern_buffer_clear(buffer);
    return cistern_buffer_room(buffer, size);
}

/* Leaves a NUL after the text, which `size` does not count. */
[[gnu::format(printf, 2, 3)]]
bool cistern_buffer_printf(struct cistern_buffer *buffer, const char *format, ...);

/* Leaves the buffer zeroed. */
void cistern_buffer_free(struct cistern_buffer *buffer);

#endif
