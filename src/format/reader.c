/* What all formats share: opening a file, and finishing each of its records. */
#include "format/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "format/json_write.h"

/* ---- Opening ---- */

static cistern_status begin(struct cistern_reader *reader, int fd, cistern_error *err)
{
    cistern_text start;

    CISTERN_TRY(cistern_input_open(&reader->input, fd, err));
    CISTERN_TRY(cistern_input_peek(&reader->input, &start, 1024, err));
    reader->layout.empty = start.size == 0;
    CISTERN_TRY(cistern_choose_format(reader, start, err));

    reader->state = calloc(1, reader->format->state_size + 1);
    if (!reader->state)
        return cistern_no_memory(err);
    return reader->format->begin ? reader->format->begin(reader, err)
                                 : cistern_input_begin_text(&reader->input, err);
}

cistern_status cistern_reader_new(struct cistern_reader **out, int fd, const char *name,
                                  const struct cistern_read_options *options, cistern_error *err)
{
    struct cistern_reader *reader = calloc(1, sizeof *reader);

    if (!reader) {
        close(fd);
        return cistern_no_memory(err);
    }
    reader->name = name;
    reader->options = *options;

    cistern_status status = begin(reader, fd, err);
    if (status != CISTERN_OK) {
        cistern_locate_error(err, name, reader->input.line, 0);
        cistern_reader_free(reader);
        return status;
    }
    *out = reader;
    return CISTERN_OK;
}

void cistern_reader_free(struct cistern_reader *reader)
{
    if (!reader)
        return;
    if (reader->state && reader->format->end)
        reader->format->end(reader);
    cistern_input_close(&reader->input);
    cistern_arena_free(&reader->arena);
    cistern_buffer_free(&reader->scratch);
    free(reader->state);
    free(reader);
}

void cistern_locate_error(cistern_error *err, const char *name, uint64_t line, uint64_t row)
{
    enum {
        LONGEST_NAME = 150 /* A longer one loses its start, so that the cause still fits. */
    };
    char place[40] = "";
    size_t size = strlen(name), cut = size > LONGEST_NAME ? size - LONGEST_NAME : 0;

    if (!err)
        return;
    if (line || row)
        snprintf(place, sizeof place, ", %s %" PRIu64, line ? "line" : "row", line ? line : row);
    cistern_error cause = *err;
    cistern_error_set(err, "%s%s%s: %s", cut ? "..." : "", name + cut, place, cause.message);
}

void cistern_reader_note(const struct cistern_reader *reader, uint64_t line, const char *format,
                         ...)
{
    cistern_error note = {};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note.message, sizeof note.message, format, arguments);
    va_end(arguments);
    cistern_locate_error(&note, reader->name, line, 0);
    cistern_log(&reader->options.notes, "%s", note.message);
}

/* ---- Records ---- */

cistern_status cistern_reader_keep(struct cistern_reader *reader, struct cistern_file_record *out,
                                   struct cistern_place place, struct cistern_arena *arena,
                                   cistern_error *err)
{
    cistern_text raw = cistern_input_take(&reader->input, place);

    out->raw = (cistern_text){ cistern_arena_copy(arena, raw.data, raw.size), raw.size };
    out->line = reader->input.line;
    return out->raw.data ? CISTERN_OK : cistern_no_memory(err);
}

cistern_status cistern_reader_line(struct cistern_reader *reader, struct cistern_file_record *out,
                                   cistern_text *line, bool (*wanted)(cistern_text line),
                                   struct cistern_arena *arena, cistern_error *err)
{
    struct cistern_place end = {};

    do {
        cistern_input_take(&reader->input, end);
        end = (struct cistern_place){};
        CISTERN_TRY(cistern_input_line(&reader->input, line, &end, err));
        if (!line->data)
            return CISTERN_OK;
    } while (wanted && !wanted(*line));

    CISTERN_TRY(cistern_reader_keep(reader, out, end, arena, err));
    line->data = out->raw.data;
    return CISTERN_OK;
}

void cistern_add_key(struct cistern_buffer *object, cistern_text key)
{
    cistern_write_raw(object, object->size ? "," : "{");
    cistern_write_string(object, key);
    cistern_write_raw(object, ":");
}

static cistern_status keep_metadata(struct cistern_buffer *members, cistern_item *item,
                                    struct cistern_arena *arena, cistern_error *err)
{
    if (members->size == 0 && !members->failed)
        return CISTERN_OK;
    if (cistern_buffer_append(members, "}", 1))
        item->metadata = (cistern_text){ cistern_arena_copy(arena, members->data, members->size),
                                         members->size };
    return item->metadata.data ? CISTERN_OK : cistern_no_memory(err);
}

static bool is_blank(const cistern_item *item)
{
    if (item->type == CISTERN_TEXT)
        return cistern_is_blank(item->content);
    return item->type == CISTERN_SET ? item->content.size == 0 : item->n_values == 0;
}

static cistern_status read_record(struct cistern_reader *reader, struct cistern_file_record *out,
                                  struct cistern_arena *arena, cistern_error *err)
{
    cistern_buffer_clear(&reader->scratch);
    CISTERN_TRY(reader->format->next(reader, out, arena, err));
    if (!out->raw.data)
        return CISTERN_OK;

    if (is_blank(&out->item))
        out->item.type = CISTERN_NO_TYPE;
    if (out->item.id.size == 0)
        out->item.id.data = nullptr;
    if (reader->options.id_field && out->item.type && !out->item.id.data)
        return cistern_fail(err, CISTERN_EINVAL, "the record has no id in \"%s\"",
                            reader->options.id_field);
    CISTERN_TRY(keep_metadata(&reader->scratch, &out->item, arena, err));
    out->row = ++reader->rows;
    return CISTERN_OK;
}

cistern_status cistern_reader_next(struct cistern_reader *reader, struct cistern_file_record *out,
                                   struct cistern_arena *arena, cistern_error *err)
{
    *out = (struct cistern_file_record){};

    cistern_status status = read_record(reader, out, arena, err);
    if (status != CISTERN_OK)
        cistern_locate_error(err, reader->name, reader->input.line, reader->rows + 1);
    return status;
}
