/* JSON Lines: an object a line. The first record settles which keys hold the content and the id. */
#include <ctype.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/field.h"
#include "format/json_item.h"
#include "format/json_text.h"
#include "format/json_write.h"
#include "format/plain.h"

struct jsonl {
    cistern_text field, id_field; /* Absent until the first record. */
    cistern_type type;            /* Unknown until the first that is not blank. */

    /* For one record. */
    struct cistern_buffer keys; /* Of its other fields, as cistern_text. */
    cistern_text nested;        /* Its "metadata" object. */
};

static const cistern_text nested_key = CISTERN_TEXT_OF("metadata");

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
    struct cistern_buffer keys = {};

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

static void add_member(struct cistern_buffer *object, cistern_text key, cistern_text value)
{
    cistern_add_key(object, key);
    cistern_buffer_append(object, value.data, value.size);
}

static void read_other(struct cistern_reader *reader, struct cistern_json *json, cistern_text key)
{
    struct jsonl *jsonl = reader->state;
    bool is_object = cistern_json_peek(json) == CISTERN_JSON_OBJECT;
    cistern_text value = cistern_json_skip(json);

    if (!reader->options.metadata)
        return;
    if (is_object && !jsonl->nested.data && cistern_text_equal(key, nested_key)) {
        jsonl->nested = value;
    } else {
        cistern_buffer_append(&jsonl->keys, &key, sizeof key);
        add_member(&reader->scratch, key, value);
    }
}

static int compare_keys(const void *a, const void *b)
{
    return cistern_text_compare(*(const cistern_text *)a, *(const cistern_text *)b);
}

/* The members of "metadata" count as the record's own, so that an export imports unchanged. One
 * whose name the record has already stays inside. */
static cistern_status lift_nested(struct cistern_reader *reader, struct cistern_arena *arena,
                                  cistern_error *err)
{
    struct jsonl *jsonl = reader->state;
    struct cistern_json json = cistern_json_begin(jsonl->nested, arena, err);
    struct cistern_buffer staying = {};
    size_t n = jsonl->keys.size / sizeof(cistern_text);

    if (n > 0)
        qsort(jsonl->keys.data, n, sizeof(cistern_text), compare_keys);
    cistern_json_enter(&json, CISTERN_JSON_OBJECT, "\"metadata\"");
    for (cistern_text key; cistern_json_member(&json, &key);) {
        cistern_text value = cistern_json_skip(&json);

        if (n > 0 && (cistern_text_equal(key, nested_key) ||
                      bsearch(&key, jsonl->keys.data, n, sizeof key, compare_keys)))
            add_member(&staying, key, value);
        else
            add_member(&reader->scratch, key, value);
    }
    if (staying.size && cistern_buffer_append(&staying, "}", 1))
        add_member(&reader->scratch, nested_key, (cistern_text){ staying.data, staying.size });
    reader->scratch.failed |= staying.failed || jsonl->keys.failed;
    cistern_buffer_free(&staying);
    return json.status;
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
            read_other(reader, json, key);
        }
    }
    if (n_contents == 0)
        cistern_json_fail(json, "the record has no field \"%.*s\"; null would make it blank",
                          CISTERN_QUOTE(jsonl->field));
    return cistern_json_end(json);
}

/* It may be called again after a failure. */
static cistern_status read_line(struct cistern_reader *reader, cistern_item *item,
                                cistern_text line, struct cistern_arena *arena, cistern_error *err)
{
    struct jsonl *jsonl = reader->state;
    struct cistern_json json = cistern_json_begin(line, arena, err);

    if (!jsonl->field.data)
        CISTERN_TRY(study_first(reader, line, err));
    *item = (cistern_item){};
    jsonl->nested = (cistern_text){};
    cistern_buffer_clear(&jsonl->keys);
    cistern_buffer_clear(&reader->scratch);

    cistern_type known = jsonl->type;
    if (read_object(reader, item, &json) != CISTERN_OK) {
        jsonl->type = known;
        return json.status;
    }
    return jsonl->nested.data ? lift_nested(reader, arena, err) : CISTERN_OK;
}

/* ---- What Python writes, though JSON does not allow it ---- */

/* The size of NaN or an infinity at the start, or 0. */
static size_t non_number_size(cistern_text rest)
{
    static const char *const words[] = { "NaN", "Infinity", "-Infinity" };

    for (size_t i = 0; i < CISTERN_COUNT(words); i++)
        if (cistern_text_starts(rest, cistern_text_of(words[i])))
            return strlen(words[i]);
    return 0;
}

/* The size of \uXXXX at the start, or 0. */
static size_t code_unit_size(cistern_text rest)
{
    size_t size = cistern_text_starts(rest, cistern_text_of("\\u")) ? 2 : 0;

    while (size && size < CISTERN_MIN(rest.size, 6) && isxdigit((unsigned char)rest.data[size]))
        size++;
    return size == 6 ? size : 0;
}

/* Copies the line, with null for NaN and the infinities, and U+FFFD for half a surrogate pair.
 * False if it has none of these. */
static bool mend(struct cistern_buffer *out, cistern_text line)
{
    bool quoted = false, changed = false;

    for (size_t at = 0, size; at < line.size; at += size) {
        cistern_text rest = { line.data + at, line.size - at };
        size_t escape = *rest.data == '\\'
                            ? cistern_json_escape(&(int32_t){}, rest.data, rest.data + rest.size)
                            : 0;
        size_t faulty = escape ? 0 : quoted ? code_unit_size(rest) : non_number_size(rest);

        size = CISTERN_MAX(escape + faulty, 1);
        if (faulty)
            cistern_write_raw(out, quoted ? "\\ufffd" : "null");
        else
            cistern_buffer_append(out, rest.data, size);
        quoted ^= *rest.data == '"';
        changed |= faulty > 0;
    }
    return changed;
}

/* The scanner is strict, for the daemon's sake, so a line that it refuses gets a second chance. */
static cistern_status next_object(struct cistern_reader *reader, struct cistern_file_record *out,
                                  struct cistern_arena *arena, cistern_error *err)
{
    struct cistern_buffer mended = {};
    cistern_text line;

    CISTERN_TRY(cistern_reader_line(reader, out, &line, holds_a_record, arena, err));
    if (!line.data)
        return CISTERN_OK;

    cistern_status status = read_line(reader, &out->item, line, arena, err);
    if (status == CISTERN_EINVAL && mend(&mended, line)) {
        line.data = mended.failed ? nullptr : cistern_arena_copy(arena, mended.data, mended.size);
        line.size = mended.size;
        status =
            line.data ? read_line(reader, &out->item, line, arena, err) : cistern_no_memory(err);
        if (status == CISTERN_EINVAL && err && strstr(err->message, "not null")) {
            cistern_error cause = *err;

            cistern_error_set(err, "%s, NaN or Infinity", cause.message);
        }
    }
    cistern_buffer_free(&mended);
    return status;
}

static void end_objects(struct cistern_reader *reader)
{
    cistern_buffer_free(&((struct jsonl *)reader->state)->keys);
}

const struct cistern_format cistern_jsonl_format = {
    .name = "jsonl",
    .extensions = ".jsonl .ndjson .json ",
    .has_fields = true,
    .state_size = sizeof(struct jsonl),
    .next = next_object,
    .end = end_objects,
};
