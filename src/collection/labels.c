#include "collection/labels.h"

#include "base/error.h"
#include "filter/filter.h"
#include "filter/json.h"
#include "filter/path.h"

cistern_status cistern_check_label_field(const char *field, cistern_error *err)
{
    if (!field || !field[0])
        return cistern_fail(err, CISTERN_EINVAL,
                            "give \"label\", the metadata field that holds the labels");
    if (field[0] == '$' || strlen(field) > CISTERN_MAX_LABEL_BYTES)
        return cistern_fail(err, CISTERN_EINVAL,
                            "\"label\" must name a metadata field in at most %d bytes, and must "
                            "not start with $",
                            CISTERN_MAX_LABEL_BYTES);
    return CISTERN_OK;
}

static cistern_text unquoted(cistern_text label)
{
    return label.data[0] == '"' ? (cistern_text){ label.data + 1, label.size - 2 } : label;
}

int cistern_label_compare(cistern_text a, cistern_text b)
{
    return cistern_text_compare(unquoted(a), unquoted(b));
}

static json_t *json_of(const struct cistern_value *value)
{
    if (value->type == CISTERN_VALUE_STRING)
        return json_stringn_nocheck(value->size ? value->string : "", value->size);
    if (value->type == CISTERN_VALUE_BOOLEAN)
        return json_boolean(value->integer);
    return value->is_real ? json_real(value->real) : json_integer(value->integer);
}

/* The fewest digits that tell a real from its neighbours, so that 0.1 stays 0.1. */
static size_t digits_for(const json_t *json)
{
    size_t digits = 15;

    for (char text[32]; json_is_real(json) && digits < 17; digits++) {
        size_t size =
            json_dumpb(json, text, sizeof text, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_t *back = json_loadb(text, size, JSON_DECODE_ANY, nullptr);
        bool same = json_equal(back, json);

        json_decref(back);
        if (same)
            break;
    }
    return digits;
}

cistern_status cistern_label_spell(cistern_text *out, struct cistern_arena *arena,
                                   const struct cistern_value *value, cistern_error *err)
{
    json_t *json = json_of(value);
    size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits_for(json));
    size_t size = json_dumpb(json, nullptr, 0, flags);
    char *text = size ? cistern_arena_take(arena, size) : nullptr;
    bool spelt = text && json_dumpb(json, text, size, flags) == size;

    json_decref(json);
    *out = (cistern_text){ text, size };
    return spelt ? CISTERN_OK : cistern_no_memory(err);
}

cistern_status cistern_label_of(cistern_text *out, struct cistern_arena *arena,
                                cistern_text metadata, const char *field, cistern_error *err)
{
    struct cistern_found found = {};

    *out = (cistern_text){};
    cistern_find_field(&found, metadata, cistern_text_of(field));

    const struct cistern_value *value = (const struct cistern_value *)found.values.data;
    cistern_status status = found.values.failed ? cistern_no_memory(err) : CISTERN_OK;

    if (status == CISTERN_OK && found.values.size == sizeof *value &&
        value->type != CISTERN_VALUE_NULL)
        status = cistern_label_spell(out, arena, value, err);
    cistern_found_free(&found);
    return status;
}

cistern_status cistern_labelled_filter(struct cistern_buffer *out, cistern_text filter,
                                       const char *field, cistern_error *err)
{
    struct cistern_value value = cistern_string_value(field, strlen(field));
    struct cistern_arena arena = {};
    struct cistern_filter *parsed;
    cistern_text name;

    /* Once it has parsed alone, its text cannot reach out of the list. */
    CISTERN_TRY(cistern_filter_new(&parsed, filter, err));
    cistern_buffer_printf(out, "{\"$and\":[");
    if (parsed)
        cistern_buffer_printf(out, "%.*s,", (int)filter.size, filter.data);
    cistern_filter_free(parsed);

    cistern_status status = cistern_label_spell(&name, &arena, &value, err);
    if (status == CISTERN_OK &&
        !cistern_buffer_printf(out, "{%.*s:{\"$exists\":true,\"$ne\":null}}]}", (int)name.size,
                               name.data))
        status = cistern_no_memory(err);
    cistern_arena_free(&arena);
    return status;
}
