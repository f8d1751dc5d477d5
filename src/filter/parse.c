/* From a filter's JSON to its tree. Nothing inside may be empty, because a filter that passed
 * everything by mistake could delete everything. */
#include <stdlib.h>

#include "base/error.h"
#include "filter/filter.h"
#include "filter/json.h"
#include "filter/tree.h"

struct parser {
    struct cistern_arena *arena;
    cistern_error *err;
    size_t n_tests, n_fields;
    cistern_text fields[CISTERN_MAX_FILTER_FIELDS];
};

#define refuse(parser, ...) cistern_fail((parser)->err, CISTERN_EINVAL, "filter: " __VA_ARGS__)

static bool is_scalar(const json_t *json)
{
    return !json_is_array(json) && !json_is_object(json);
}

static bool is_ordered(const json_t *json)
{
    return json_is_number(json) || json_is_string(json);
}

static bool is_boolean(const json_t *json)
{
    return json_is_boolean(json);
}

static bool is_list(const json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!is_scalar(json_array_get(json, i)))
            return false;
    return json_is_array(json);
}

static bool is_filled_list(const json_t *json)
{
    return json_array_size(json) && is_list(json);
}

static const struct operation {
    const char *name;
    enum cistern_test test;
    bool (*takes)(const json_t *operand);
    const char *takes_in_words;
} operations[] = {
    { "$eq", CISTERN_IN, is_scalar, "a string, a number, a boolean or null; use $in for a list" },
    { "$ne", CISTERN_NOT_IN, is_scalar,
      "a string, a number, a boolean or null; use $nin for a list" },
    { "$gt", CISTERN_ABOVE, is_ordered, "a number or a string" },
    { "$gte", CISTERN_AT_LEAST, is_ordered, "a number or a string" },
    { "$lt", CISTERN_BELOW, is_ordered, "a number or a string" },
    { "$lte", CISTERN_AT_MOST, is_ordered, "a number or a string" },
    { "$in", CISTERN_IN, is_list, "a list of strings, numbers, booleans or nulls" },
    { "$nin", CISTERN_NOT_IN, is_filled_list,
      "a list of one or more strings, numbers, booleans or nulls" },
    { "$exists", CISTERN_EXISTS, is_boolean, "true or false" },
};

/* Gives NULL if out of memory. */
static struct cistern_node *add_node(struct parser *parser, struct cistern_node *group,
                                     enum cistern_test test)
{
    struct cistern_node node = { .test = test, .next = group->children };

    return group->children = cistern_arena_copy(parser->arena, &node, sizeof node);
}

static cistern_status name_field(struct parser *parser, cistern_text *out, cistern_text name)
{
    for (size_t i = 0; i < parser->n_fields; i++)
        if (cistern_text_equal(*out = parser->fields[i], name))
            return CISTERN_OK;
    if (name.size > CISTERN_MAX_FIELD_NAME)
        return refuse(parser, "a field's name may have at most %d bytes", CISTERN_MAX_FIELD_NAME);
    if (parser->n_fields == CISTERN_MAX_FILTER_FIELDS)
        return refuse(parser, "at most %d different fields may be named",
                      CISTERN_MAX_FILTER_FIELDS);
    name.data = cistern_arena_copy(parser->arena, name.data, name.size);
    *out = parser->fields[parser->n_fields++] = name;
    return name.data ? CISTERN_OK : cistern_no_memory(parser->err);
}

static bool read_operands(struct parser *parser, struct cistern_node *node, const json_t *json)
{
    node->n_operands = json_is_array(json) ? json_array_size(json) : 1;
    node->operands = cistern_arena_take(parser->arena, node->n_operands * sizeof *node->operands);
    if (!node->operands)
        return false;
    for (size_t i = 0; i < node->n_operands; i++)
        if (!cistern_value_of(&node->operands[i], parser->arena,
                              json_is_array(json) ? json_array_get(json, i) : json))
            return false;
    qsort(node->operands, node->n_operands, sizeof *node->operands, cistern_value_compare);
    return true;
}

static cistern_status refuse_operator(struct parser *parser, cistern_text field, cistern_text name)
{
    if (name.data[0] != '$')
        return refuse(parser, "\"%.*s\" is not an operator; for a nested field write \"%.*s.%.*s\"",
                      CISTERN_QUOTE(name), CISTERN_QUOTE(field), CISTERN_QUOTE(name));
    return refuse(parser,
                  "unknown operator \"%.*s\" on \"%.*s\"; use $eq, $ne, $gt, $gte, $lt, $lte, $in, "
                  "$nin or $exists",
                  CISTERN_QUOTE(name), CISTERN_QUOTE(field));
}

static cistern_status add_test(struct parser *parser, struct cistern_node *group,
                               cistern_text field, const char *name, const json_t *operand)
{
    const struct operation *operation = operations;

    while (strcmp(operation->name, name) != 0)
        if (++operation == operations + CISTERN_COUNT(operations))
            return refuse_operator(parser, field, cistern_text_of(name));
    if (!operation->takes(operand))
        return refuse(parser, "%s on \"%.*s\" takes %s", name, CISTERN_QUOTE(field),
                      operation->takes_in_words);
    if (++parser->n_tests > CISTERN_MAX_FILTER_TESTS)
        return refuse(parser, "at most %d conditions are allowed; one $in can test many values",
                      CISTERN_MAX_FILTER_TESTS);

    bool missing = operation->test == CISTERN_EXISTS && json_is_false(operand);
    struct cistern_node *node =
        add_node(parser, group, missing ? CISTERN_MISSING : operation->test);
    if (!node || !read_operands(parser, node, operand))
        return cistern_no_memory(parser->err);
    return name_field(parser, &node->field, field);
}

static cistern_status add_field(struct parser *parser, struct cistern_node *group,
                                cistern_text field, json_t *json)
{
    if (!json_is_object(json))
        return add_test(parser, group, field, "$eq", json);
    if (!json_object_size(json))
        return refuse(parser, "\"%.*s\" needs a value or an operator, such as {\"$exists\": true}",
                      CISTERN_QUOTE(field));
    for (void *pair = json_object_iter(json); pair; pair = json_object_iter_next(json, pair))
        CISTERN_TRY(add_test(parser, group, field, json_object_iter_key(pair),
                             json_object_iter_value(pair)));
    return CISTERN_OK;
}

static cistern_status add_object(struct parser *parser, struct cistern_node *group, json_t *object);

/* The members of $and join `group` itself, which is a CISTERN_ALL_OF. */
static cistern_status add_group(struct parser *parser, struct cistern_node *group,
                                cistern_text name, const json_t *list)
{
    bool any = strcmp(name.data, "$or") == 0;

    if (!any && strcmp(name.data, "$and") != 0)
        return refuse(parser, "\"%.*s\" cannot stand in place of a field; only $and and $or can",
                      CISTERN_QUOTE(name));
    if (!json_array_size(list))
        return refuse(parser, "%s takes a list of one or more filters", name.data);
    if (any && !(group = add_node(parser, group, CISTERN_ANY_OF)))
        return cistern_no_memory(parser->err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct cistern_node *member = any ? add_node(parser, group, CISTERN_ALL_OF) : group;

        if (!member)
            return cistern_no_memory(parser->err);
        if (!json_object_size(json_array_get(list, i)))
            return refuse(parser, "each member of %s must be an object with a condition",
                          name.data);
        CISTERN_TRY(add_object(parser, member, json_array_get(list, i)));
    }
    return CISTERN_OK;
}

static cistern_status add_object(struct parser *parser, struct cistern_node *group, json_t *object)
{
    for (void *pair = json_object_iter(object); pair; pair = json_object_iter_next(object, pair)) {
        cistern_text key = cistern_text_of(json_object_iter_key(pair));
        json_t *value = json_object_iter_value(pair);

        CISTERN_TRY(key.data[0] == '$' ? add_group(parser, group, key, value)
                                       : add_field(parser, group, key, value));
    }
    return CISTERN_OK;
}

static cistern_status parse(struct cistern_filter **out, json_t *object, cistern_error *err)
{
    struct cistern_filter *filter = calloc(1, sizeof *filter);

    if (!filter)
        return cistern_no_memory(err);
    filter->root.test = CISTERN_ALL_OF;

    struct parser parser = { .arena = &filter->arena, .err = err };
    cistern_status status = add_object(&parser, &filter->root, object);
    if (status == CISTERN_OK)
        *out = filter;
    else
        cistern_filter_free(filter);
    return status;
}

cistern_status cistern_filter_new(struct cistern_filter **out, cistern_text json,
                                  cistern_error *err)
{
    cistern_status status = CISTERN_OK;
    json_t *object = nullptr;

    if (json.data)
        CISTERN_TRY(cistern_load_object(&object, json, CISTERN_MAX_FILTER_BYTES, "a filter", err));
    if (json_object_size(object))
        status = parse(out, object, err);
    else
        *out = nullptr;
    json_decref(object);
    return status;
}

void cistern_filter_free(struct cistern_filter *filter)
{
    if (!filter)
        return;
    cistern_arena_free(&filter->arena);
    free(filter);
}
