#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

enum {
    SMALLEST = 256
};

void *cistern_buffer_grow(struct cistern_buffer *buffer, size_t extra)
{
    size_t capacity = CISTERN_MAX(buffer->size + extra + SMALLEST, buffer->capacity / 2 * 3);
    char *data = buffer->failed || extra > SIZE_MAX / 4 ? nullptr : realloc(buffer->data, capacity);

    if (!data) {
        buffer->failed = true;
        return nullptr;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

bool cistern_buffer_printf(struct cistern_buffer *buffer, const char *format, ...)
{
    size_t wanted = 0;

    for (char *room; (room = cistern_buffer_room(buffer, wanted));) {
        size_t available = buffer->capacity - buffer->size;
        va_list arguments;

        va_start(arguments, format);
        wanted = (size_t)vsnprintf(room, available, format, arguments);
        va_end(arguments);
        if (wanted < available) {
            buffer->size += wanted;
            return true;
        }
    }
    return false;
}

void cistern_buffer_free(struct cistern_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct cistern_buffer){};
}
