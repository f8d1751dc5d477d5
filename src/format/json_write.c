/* JSON values and items, appended to a buffer. */
#include "format/json_write.h"

#include <math.h>

#include "format/json_text.h"
#include "format/number.h"

static void write_escape(struct cistern_buffer *out, unsigned char c)
{
    static const char letters[128] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'
    };

    if (letters[c])
        cistern_buffer_append(out, (char[]){ '\\', letters[c] }, 2);
    else
        cistern_buffer_printf(out, "\\u%04x", c);
}

void cistern_write_string(struct cistern_buffer *out, cistern_text text)
{
    const char *at = text.data ? text.data : "", *end = at + text.size;

    cistern_write_raw(out, "\"");
    while (at < end) {
        const char *special = cistern_json_plain_end(at, end, false);

        cistern_buffer_append(out, at, (size_t)(special - at));
        if (special == end)
            break;
        write_escape(out, (unsigned char)*special);
        at = special + 1;
    }
    cistern_write_raw(out, "\"");
}

void cistern_write_integer(struct cistern_buffer *out, uint64_t value)
{
    char *room = cistern_buffer_room(out, CISTERN_NUMBER_ROOM);

    if (room)
        out->size += (size_t)(cistern_print_integer(room, value) - room);
}

void cistern_write_double(struct cistern_buffer *out, double value)
{
    char *room = cistern_buffer_room(out, CISTERN_NUMBER_ROOM);

    if (!isfinite(value))
        cistern_write_raw(out, "null");
    else if (room) /* Adding zero turns -0 into 0. */
        out->size += (size_t)(cistern_print_double(room, value + 0.0) - room);
}

/* Ends an array whose elements, if it has any, were each followed by a comma. */
static void close_array(struct cistern_buffer *out, bool any)
{
    if (any && !out->failed)
        out->size--;
    cistern_write_raw(out, "]");
}

void cistern_write_floats(struct cistern_buffer *out, const float *values, size_t n)
{
    char *room;

    cistern_write_raw(out, "[");
    for (size_t i = 0; i < n && (room = cistern_buffer_room(out, CISTERN_NUMBER_ROOM)); i++) {
        char *end = cistern_print_float(room, values[i]);

        out->size += (size_t)(end + 1 - room);
        *end = ',';
    }
    close_array(out, n > 0);
}

void cistern_write_integers(struct cistern_buffer *out, const uint32_t *values, size_t n)
{
    cistern_write_raw(out, "[");
    for (size_t i = 0; i < n; i++) {
        cistern_write_integer(out, values[i]);
        cistern_write_raw(out, ",");
    }
    close_array(out, n > 0);
}

void cistern_write_members(struct cistern_buffer *out, cistern_text members)
{
    cistern_write_raw(out, "[");
    for (size_t at = 0, size; at < members.size; at += size + 1) {
        size = strnlen(members.data + at, members.size - at);
        cistern_write_string(out, (cistern_text){ members.data + at, size });
        cistern_write_raw(out, ",");
    }
    close_array(out, members.size > 0);
}

static void write_content(struct cistern_buffer *out, const cistern_item *item)
{
    if (item->type == CISTERN_DENSE) {
        cistern_write_raw(out, ",\"vector\":");
        cistern_write_floats(out, item->values, item->n_values);
    } else if (item->type == CISTERN_SPARSE) {
        cistern_write_raw(out, ",\"sparse\":{\"indices\":");
        cistern_write_integers(out, item->indices, item->n_values);
        cistern_write_raw(out, ",\"values\":");
        cistern_write_floats(out, item->values, item->n_values);
        cistern_write_raw(out, "}");
    } else if (item->type == CISTERN_SET) {
        cistern_write_raw(out, ",\"set\":");
        cistern_write_members(out, item->content);
    } else if (item->type == CISTERN_TEXT) {
        cistern_write_raw(out, ",\"text\":");
        cistern_write_string(out, item->content);
    }
}

/* As written, but for line breaks, which in JSON can only stand between tokens. */
static void write_metadata(struct cistern_buffer *out, cistern_text metadata)
{
    cistern_write_raw(out, ",\"metadata\":");
    char *copy = cistern_buffer_extend(out, metadata.size);

    for (size_t i = 0; copy && i < metadata.size; i++)
        copy[i] = metadata.data[i] == '\n' || metadata.data[i] == '\r' ? ' ' : metadata.data[i];
}

void cistern_write_parts(struct cistern_buffer *out, const cistern_item *item, unsigned parts)
{
    if (parts & CISTERN_WITH_CONTENT)
        write_content(out, item);
    if (parts & CISTERN_WITH_METADATA && item->metadata.size)
        write_metadata(out, item->metadata);
}

void cistern_write_item(struct cistern_buffer *out, const cistern_item *item)
{
    size_t start = out->size;

    if (item->id.data) {
        cistern_write_raw(out, ",\"id\":");
        cistern_write_string(out, item->id);
    }
    cistern_write_parts(out, item, CISTERN_WITH_CONTENT | CISTERN_WITH_METADATA);
    if (out->size == start)
        cistern_write_raw(out, "{");
    else
        out->data[start] = '{'; /* In place of the first comma. */
    cistern_write_raw(out, "}");
}
