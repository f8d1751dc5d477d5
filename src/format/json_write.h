/* JSON, appended to a buffer, always on one line. A failure sticks in the buffer. */
#ifndef CISTERN_FORMAT_JSON_WRITE_H
#define CISTERN_FORMAT_JSON_WRITE_H

#include <cistern.h>

#include "base/buffer.h"

/* Text that is JSON already. */
static inline void cistern_write_raw(struct cistern_buffer *out, const char *json)
{
    cistern_buffer_append(out, json, strlen(json));
}

/* `text` is UTF-8. */
void cistern_write_string(struct cistern_buffer *out, cistern_text text);
void cistern_write_integer(struct cistern_buffer *out, uint64_t value);

/* The shortest text that reads back the same; null if the value is not finite. */
void cistern_write_double(struct cistern_buffer *out, double value);

/* Arrays. `members` holds strings that are each followed by a NUL. */
void cistern_write_floats(struct cistern_buffer *out, const float *values, size_t n);
void cistern_write_integers(struct cistern_buffer *out, const uint32_t *values, size_t n);
void cistern_write_members(struct cistern_buffer *out, cistern_text members);

/* What to write of an item besides its id. */
enum {
    CISTERN_WITH_METADATA = 1,
    CISTERN_WITH_CONTENT = 2
};

/* Those parts of an item, each as a member after a comma. */
void cistern_write_parts(struct cistern_buffer *out, const cistern_item *item, unsigned parts);

/* {"id", its content, "metadata"}, without what is absent. */
void cistern_write_item(struct cistern_buffer *out, const cistern_item *item);

#endif
