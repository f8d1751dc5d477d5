/* jansson can take 80 bytes of memory for each that it reads, so sizes are checked first. */
#include "filter/json.h"

#include <errno.h>

#include "base/error.h"
#include "filter/filter.h"

static bool nests_within(json_t *json, unsigned levels)
{
    if (!json_is_object(json) && !json_is_array(json))
        return true;
    if (levels == 0)
        return false;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!nests_within(json_array_get(json, i), levels - 1))
            return false;
    for (void *pair = json_object_iter(json); pair; pair = json_object_iter_next(json, pair))
        if (!nests_within(json_object_iter_value(pair), levels - 1))
            return false;
    return true;
}

static cistern_status refuse_nesting(const char *what, cistern_error *err)
{
    return cistern_fail(err, CISTERN_EINVAL, "%s may be nested at most %d deep", what,
                        CISTERN_MAX_NESTING);
}

static cistern_status explain(const json_error_t *error, const char *what, cistern_error *err)
{
    /* jansson reports most failed allocations as bad syntax, or not at all. */
    if (errno == ENOMEM)
        return cistern_no_memory(err);
    switch (json_error_code(error)) {
    case json_error_stack_overflow:
        return refuse_nesting(what, err);
    case json_error_duplicate_key:
        return cistern_fail(err, CISTERN_EINVAL, "%s must give each key once: %s", what,
                            error->text);
    case json_error_null_byte_in_key:
        return cistern_fail(err, CISTERN_EINVAL, "%s may hold \\u0000 in a value, but not in a key",
                            what);
    case json_error_numeric_overflow:
        return cistern_fail(err, CISTERN_EINVAL,
                            "%s may hold integers from -2^63 to 2^63 - 1 and other numbers up to "
                            "1.7e308, so write a larger one as a string: %s",
                            what, error->text);
    default:
        return cistern_fail(err, CISTERN_EINVAL, "%s is not valid JSON at byte %d: %s", what,
                            error->position, error->text);
    }
}

cistern_status cistern_load_object(json_t **out, cistern_text text, size_t limit, const char *what,
                                   cistern_error *err)
{
    json_error_t error = {};

    if (text.size > limit)
        return cistern_fail(err, CISTERN_EINVAL,
                            "%s may take at most %zu KiB, but this takes %zu bytes", what,
                            limit >> 10, text.size);
    /* jansson passes over a NUL that follows a number or a literal. */
    if (memchr(text.data, 0, text.size))
        return cistern_fail(err, CISTERN_EINVAL, "%s is not valid JSON: it holds a NUL byte", what);

    errno = 0;
    json_t *json = json_loadb(text.data, text.size,
                              JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json)
        return explain(&error, what, err);

    cistern_status status = CISTERN_OK;
    if (!json_is_object(json))
        status = cistern_fail(err, CISTERN_EINVAL,
                              "%s must be a JSON object, such as {\"lang\": \"fi\"}", what);
    else if (!nests_within(json, CISTERN_MAX_NESTING))
        status = refuse_nesting(what, err);
    if (status == CISTERN_OK)
        *out = json;
    else
        json_decref(json);
    return status;
}

cistern_status cistern_check_metadata(cistern_text metadata, cistern_error *err)
{
    json_t *json;

    if (!metadata.data)
        return CISTERN_OK;
    CISTERN_TRY(cistern_load_object(&json, metadata, CISTERN_MAX_METADATA_BYTES, "metadata", err));
    json_decref(json);
    return CISTERN_OK;
}

bool cistern_value_of(struct cistern_value *out, struct cistern_arena *strings, const json_t *json)
{
    if (json_is_string(json)) {
        size_t size = json_string_length(json);

        *out =
            cistern_string_value(cistern_arena_copy(strings, json_string_value(json), size), size);
        return out->string != nullptr;
    }
    if (json_is_integer(json))
        *out = cistern_integer_value(json_integer_value(json));
    else if (json_is_real(json))
        *out = cistern_real_value(json_real_value(json));
    else
        *out = (struct cistern_value){ .type = json_is_null(json) ? CISTERN_VALUE_NULL
                                                                  : CISTERN_VALUE_BOOLEAN,
                                       .integer = json_is_true(json) };
    return true;
}
