/* The rules of filters, stated as plainly as possible over jansson's trees, one row at a time. */
#ifndef CISTERN_TESTS_FILTER_MODEL_H
#define CISTERN_TESTS_FILTER_MODEL_H

#include <jansson.h>

#include "base/util.h"

/* Appends what `path` reaches to `found`. */
static inline void model_find(json_t *found, json_t *json, const char *path)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        model_find(found, json_array_get(json, i), path);
    if (json_object_get(json, path))
        json_array_append(found, json_object_get(json, path));
    for (const char *dot = path; json_is_object(json) && (dot = strchr(dot, '.')); dot++)
        model_find(found, json_object_getn(json, path, (size_t)(dot - path)), dot + 1);
}

static inline long double model_number(const json_t *json)
{
    return json_is_integer(json) ? (long double)json_integer_value(json) : json_real_value(json);
}

static inline cistern_text model_string(const json_t *json)
{
    return (cistern_text){ json_string_value(json), json_string_length(json) };
}

/* Whether any element stands to any operand in one of the `orders`, which are among "<=>". */
static inline bool model_any(const json_t *value, const char *orders, const json_t *operand)
{
    int order = 0;

    for (size_t i = 0; i < json_array_size(value); i++)
        if (model_any(json_array_get(value, i), orders, operand))
            return true;
    for (size_t i = 0; !json_is_array(value) && i < json_array_size(operand); i++)
        if (model_any(value, orders, json_array_get(operand, i)))
            return true;
    if (json_is_number(value) && json_is_number(operand))
        order = (model_number(value) > model_number(operand)) -
                (model_number(value) < model_number(operand));
    else if (json_is_string(value) && json_is_string(operand))
        order = cistern_text_compare(model_string(value), model_string(operand));
    else if (json_is_array(value) || !json_equal(value, operand))
        return false;
    return strchr(orders, "<=>"[1 + (order > 0) - (order < 0)]) != nullptr;
}

static inline bool model_test(const json_t *found, const char *name, const json_t *operand)
{
    static const char *const orders[][2] = {
        { "$eq", "=" },   { "$in", "=" }, { "$gt", ">" },
        { "$gte", ">=" }, { "$lt", "<" }, { "$lte", "<=" },
    };

    if (strcmp(name, "$exists") == 0)
        return json_is_true(operand) == (json_array_size(found) > 0);
    for (size_t i = 0; i < CISTERN_COUNT(orders); i++)
        if (strcmp(name, orders[i][0]) == 0)
            return model_any(found, orders[i][1], operand);
    return json_array_size(found) && !model_any(found, "=", operand);
}

static inline bool model_field(json_t *metadata, const char *path, json_t *tests)
{
    json_t *found = json_array();

    model_find(found, metadata, path);
    bool passes = json_is_object(tests) || model_test(found, "$eq", tests);
    for (void *pair = json_object_iter(tests); pair; pair = json_object_iter_next(tests, pair))
        passes &= model_test(found, json_object_iter_key(pair), json_object_iter_value(pair));
    json_decref(found);
    return passes;
}

static inline bool model_passes(json_t *metadata, json_t *filter)
{
    bool passes = true;

    for (void *pair = json_object_iter(filter); pair; pair = json_object_iter_next(filter, pair)) {
        const char *key = json_object_iter_key(pair);
        json_t *value = json_object_iter_value(pair);
        size_t n = json_array_size(value), n_passed = 0;

        for (size_t i = 0; i < n; i++)
            n_passed += model_passes(metadata, json_array_get(value, i));
        if (key[0] == '$')
            passes &= n_passed >= (strcmp(key, "$or") == 0 ? 1 : n);
        else
            passes &= model_field(metadata, key, value);
    }
    return passes;
}

/* A cistern_metadata_reader for an array of texts. */
static inline cistern_text model_read_row(const void *rows, size_t row)
{
    return ((const cistern_text *)rows)[row];
}

#endif
