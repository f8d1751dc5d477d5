/* JSON Lines: an object a line. The first record settles which keys hold the content and the id. */
#include "base/util.h"
#include "format/field.h"
#include "format/json_item.h"
#include "format/json_write.h"
#include "format/plain.h"

struct jsonl {
    cistern_text field, id_field; /* Absent until the first record. */
    cistern_type type;            /* Unknown until the first that is not blank. */
};

static bool holds_a_record(cistern_text line)
{
    return !cistern_is_blank(line);
}

/* ---- The first record ---- */

static cistern_status list_keys(struct cistern_buffer *keys, cistern_text line,
                                struct cistern_arena *arena, cistern_error *err)
{
    struct cistern_json json = cistern_json_begin(line, arena, err);
    cistern_text rest = line, first = cistern_plain_word(&rest, " \t");
    bool opens = first.size && (*first.data == '[' || *first.data == '{');

    if (opens && (*first.data == '[' || (first.size == 1 && cistern_is_blank(rest))))
        return cistern_fail(err, CISTERN_EINVAL,
                            "each line must be one whole JSON object; `jq -c '%s'` rewrites %s so",
                            *first.data == '[' ? ".[]" : ".",
                            *first.data == '[' ? "an array" : "indented objects");
    cistern_json_enter(&json, CISTERN_JSON_OBJECT, "a record");
    for (cistern_text key; cistern_json_member(&json, &key); cistern_json_skip(&json))
        cistern_buffer_append(keys, &key, sizeof key);
    return keys->failed ? cistern_no_memory(err) : cistern_json_end(&json);
}

static cistern_status choose_keys(struct cistern_reader *reader, const cistern_text *keys, size_t n,
                                  cistern_error *err)
{
    struct jsonl *jsonl = reader->state;
    const char *id_field = reader->options.id_field ? reader->options.id_field : "id";
    size_t content, id = cistern_name_position(keys, n, id_field);

    if (!keys)
        return cistern_fail(err, CISTERN_EINVAL, "the record has no fields");
    CISTERN_TRY(cistern_choose_field(&content, keys, n, &reader->options, err));
    if (id == n && reader->options.id_field)
        return cistern_refuse_field(keys, n, id_field, err);
    jsonl->field = keys[content];
    jsonl->id_field = id < n ? keys[id] : cistern_text_of(id_field);
    jsonl->type = reader->options.type;
    return CISTERN_OK;
}

static cistern_status study_first(struct cistern_reader *reader, cistern_text line,
                                  cistern_error *err)
{
    struct cistern_buffer keys = { 0 };

    line.data = cistern_arena_copy(&reader->arena, line.data, line.size);
    cistern_status status =
        line.data ? list_keys(&keys, line, &reader->arena, err) : cistern_no_memory(err);
    if (status == CISTERN_OK)
        status = choose_keys(reader, (const cistern_text *)(void *)keys.data,
                             keys.size / sizeof(cistern_text), err);
    cistern_buffer_free(&keys);
    return status;
}

/* ---- Every record ---- */

/* By the field's name, else by the look of the value. An empty array tells nothing. */
static cistern_type infer_type(struct cistern_json json, cistern_text field)
{
    enum cistern_json_kind kind = cistern_json_peek(&json);
    cistern_type named = cistern_type_of_field(field);

    if (named)
        return named;
    if (kind != CISTERN_JSON_ARRAY)
        return kind == CISTERN_JSON_OBJECT ? CISTERN_SPARSE : CISTERN_TEXT;
    cistern_json_enter(&json, kind, "the content");
    if (!cistern_json_element(&json))
        return CISTERN_NO_TYPE;
    return cistern_json_peek(&json) == CISTERN_JSON_STRING ? CISTERN_SET : CISTERN_DENSE;
}

static void read_content(struct jsonl *jsonl, struct cistern_json *json, cistern_item *item)
{
    enum cistern_json_kind kind = cistern_json_peek(json);

    if (!jsonl->type && kind != CISTERN_JSON_NULL)
        jsonl->type = infer_type(*json, jsonl->field);
    if (!jsonl->type || kind == CISTERN_JSON_NULL) {
        cistern_json_skip(json);
    } else if (jsonl->type == CISTERN_TEXT && kind == CISTERN_JSON_NUMBER) {
        item->type = CISTERN_TEXT;
        item->content = cistern_json_skip(json);
    } else {
        cistern_json_item_field(json, item, jsonl->type);
    }
}

static void read_id(struct cistern_json *json, cistern_item *item)
{
    if (item->id.data)
        cistern_json_fail(json, "the id is given twice");
    if (cistern_json_peek(json) == CISTERN_JSON_NULL)
        cistern_json_skip(json);
    else
        item->id = cistern_json_name(json, "the id");
}

/* The members of "metadata" count as the record's own, so that an export imports unchanged. */
static void read_other(struct cistern_reader *reader, struct cistern_json *json, cistern_text key,
                       bool outermost)
{
    if (outermost && cistern_text_equal(key, cistern_text_of("metadata")) &&
        cistern_json_peek(json) == CISTERN_JSON_OBJECT) {
        cistern_json_enter(json, CISTERN_JSON_OBJECT, "\"metadata\"");
        while (cistern_json_member(json, &key))
            read_other(reader, json, key, false);
        return;
    }
    cistern_text value = cistern_json_skip(json);
    if (reader->options.metadata) {
        cistern_reader_add_key(reader, key);
        cistern_buffer_append(&reader->scratch, value.data, value.size);
    }
}

static cistern_status read_object(struct cistern_reader *reader, cistern_item *item,
                                  struct cistern_json *json)
{
    struct jsonl *jsonl = reader->state;
    unsigned n_contents = 0;

    cistern_json_enter(json, CISTERN_JSON_OBJECT, "a record");
    for (cistern_text key; cistern_json_member(json, &key);) {
        bool is_id = cistern_text_equal(key, jsonl->id_field);

        if (cistern_text_equal(key, jsonl->field)) {
            if (n_contents++)
                cistern_json_fail(json, "\"%.*s\" is given twice", CISTERN_QUOTE(key));
            read_content(jsonl, json, item);
            if (is_id && item->type == CISTERN_TEXT)
                item->id = item->content;
        } else if (is_id) {
            read_id(json, item);
        } else {
            read_other(reader, json, key, true);
        }
    }
    if (n_contents == 0)
        cistern_json_fail(json, "the record has no field \"%.*s\"; null would make it blank",
                          CISTERN_QUOTE(jsonl->field));
    return cistern_json_end(json);
}

static cistern_status next_object(struct cistern_reader *reader, struct cistern_file_record *out,
                                  struct cistern_arena *arena, cistern_error *err)
{
    const struct jsonl *jsonl = reader->state;
    cistern_text line;

    CISTERN_TRY(cistern_reader_line(reader, out, &line, holds_a_record, arena, err));
    if (!line.data)
        return CISTERN_OK;
    if (!jsonl->field.data)
        CISTERN_TRY(study_first(reader, line, err));

    struct cistern_json json = cistern_json_begin(line, arena, err);
    return read_object(reader, &out->item, &json);
}

const struct cistern_format cistern_jsonl_format = {
    .name = "jsonl",
    .extensions = ".jsonl .ndjson .json ",
    .has_fields = true,
    .state_size = sizeof(struct jsonl),
    .next = next_object,
};
