/* Reads parameters from a URL or a JSON body, by one table. Ranges that depend on the collection
 * are the engine's to check. */
#include "server/arguments.h"

#include <assert.h>
#include <stdio.h>

#include "base/util.h"
#include "format/json_item.h"
#include "format/number.h"
#include "format/plain.h"
#include "server/request.h"
#include "server/url.h"

enum kind {
    ITEM_FIELD,
    COUNT,  /* uint32_t, from 1. */
    WHOLE,  /* uint64_t. */
    REAL,   /* double. */
    SHARE,  /* double, above 0 and at most 1. */
    FLAG,   /* bool. */
    WORD,   /* const char *. */
    CHOICE, /* An enum: which of `choices`, from 1. */
    FILTER, /* cistern_text. */
    PARTS,  /* unsigned: CISTERN_WITH_METADATA and the like. */

    /* These have no spelling in a URL. */
    ITEM,
    ITEMS,
    QUERIES,
    IDS,
    INDEX
};

struct parameter {
    const char *name;
    enum kind kind;
    unsigned value, given; /* Offsets in struct arguments. `given` is of a bool, or 0. */
    uint32_t most;         /* Of a COUNT, if it has a limit of its own. */
    const char *choices[2];
};

#define AT(member) offsetof(struct arguments, member)

static const struct parameter parameters[] = {
    /* First, and in the order of CISTERN_ITEM_FIELDS. */
    { "id", ITEM_FIELD },
    { "vector", ITEM_FIELD },
    { "sparse", ITEM_FIELD },
    { "set", ITEM_FIELD },
    { "text", ITEM_FIELD },
    { "metadata", ITEM_FIELD },

    { "k", COUNT, AT(search.k), .most = CISTERN_MAX_K },
    { "threshold", REAL, AT(search.threshold), AT(search.has_threshold) },
    { "recall", SHARE, AT(search.recall) },
    { "filter", FILTER, AT(search.filter) },
    { "measure", CHOICE, AT(search.measure), .choices = { "containment", "forest" } },
    { "include", PARTS, AT(include), AT(has_include) },
    { "explain", FLAG, AT(explain) },

    { "items", ITEMS, AT(items), AT(has_items) },
    { "queries", QUERIES, AT(items), AT(has_items) },
    { "ids", IDS, AT(ids), AT(has_ids) },
    { "a", ITEM, AT(a) },
    { "b", ITEM, AT(b) },
    { "first_id", WHOLE, AT(first_id), AT(has_first_id) },
    { "dry_run", FLAG, AT(dry_run) },
    { "replace", FLAG, AT(replace) },
    { "output", CHOICE, AT(output), .choices = { "groups", "pairs" } },
    { "against", WORD, AT(against) },
    { "samples", COUNT, AT(samples), .most = CISTERN_MAX_SAMPLES },
    { "probes", COUNT, AT(probes) },
    { "label", WORD, AT(label) },
    { "trees", COUNT, AT(trees), .most = CISTERN_MAX_TREES },
    { "depth", COUNT, AT(depth), .most = CISTERN_MAX_DEPTH },
    { "matrix", CHOICE, AT(matrix), .choices = { "covariance", "correlation" } },

    { "type", WORD, AT(type) },
    { "dim", COUNT, AT(settings.dim), .most = CISTERN_MAX_DIM },
    { "metric", WORD, AT(metric) },
    { "shingle", WORD, AT(shingle) },
    { "seed", WHOLE, AT(settings.seed), AT(settings.has_seed) },
    { "index", INDEX },
    { "family", WORD, AT(family) },
    { "tables", COUNT, AT(settings.index.tables) },
    { "hashes", COUNT, AT(settings.index.hashes) },
    { "reservoir", COUNT, AT(settings.index.reservoir) },
    { "sparsity", SHARE, AT(settings.index.sparsity) },
};

/* The parameter that `fields` has just met, which now counts as given. */
static const struct parameter *current_parameter(struct arguments *arguments,
                                                 const struct cistern_json_fields *fields)
{
    const struct parameter *parameter = parameters;

    while (strcmp(parameter->name, fields->names[fields->current]) != 0) {
        parameter++;
        assert(parameter < parameters + CISTERN_COUNT(parameters));
    }
    if (parameter->given)
        *(bool *)((char *)arguments + parameter->given) = true;
    return parameter;
}

static void *value_of(struct request *request, const struct parameter *parameter)
{
    return (char *)&request->arguments + parameter->value;
}

/* ---- Values that both places spell alike. The text is followed by a NUL. ---- */

static bool parse_parts(unsigned *out, const char *text)
{
    while (*(text += strspn(text, ", "))) {
        cistern_text word = { text, strcspn(text, ", ") };

        if (cistern_text_equal(word, cistern_text_of("metadata")))
            *out |= CISTERN_WITH_METADATA;
        else if (cistern_text_equal(word, cistern_text_of("content")))
            *out |= CISTERN_WITH_CONTENT;
        else
            return false;
        text += word.size;
    }
    return true;
}

/* NULL on success, else what the value must be. */
static const char *parse_value(void *value, enum kind kind, cistern_text text)
{
    if (strlen(text.data) < text.size)
        return "free of NUL characters";
    switch (kind) {
    case WHOLE:
        return cistern_parse_integer(value, text) ? nullptr : "a whole number from 0, below 2^64";
    case REAL:
        return cistern_plain_number(value, text) ? nullptr : "a number such as 0.8";
    case SHARE:
        return cistern_plain_number(value, text) && *(double *)value > 0 && *(double *)value <= 1
                   ? nullptr
                   : "a number above 0 and at most 1";
    case FLAG:
        return cistern_plain_flag(value, text.data) ? nullptr : "true or false";
    case PARTS:
        return parse_parts(value, text.data) ? nullptr : "any of metadata and content";
    case FILTER:
        *(cistern_text *)value = text;
        return text.size ? nullptr : "a JSON object";
    default:
        *(const char **)value = text.data;
        return text.size ? nullptr : "a name";
    }
}

static cistern_status set_choice(struct request *request, const struct parameter *parameter,
                                 cistern_text text)
{
    const char *const *choices = parameter->choices;

    for (unsigned i = 0; i < CISTERN_COUNT(parameter->choices); i++) {
        if (cistern_text_equal(text, cistern_text_of(choices[i]))) {
            *(unsigned *)value_of(request, parameter) = i + 1;
            return CISTERN_OK;
        }
    }
    return request_invalid(request, "\"%s\" must be %s, %s or absent, not \"%.*s\"",
                           parameter->name, choices[0], choices[1], CISTERN_QUOTE(text));
}

static cistern_status set_value(struct request *request, const struct parameter *parameter,
                                cistern_text text)
{
    void *value = value_of(request, parameter);
    uint32_t most = parameter->most ? parameter->most : UINT32_MAX;

    if (parameter->kind == CHOICE)
        return set_choice(request, parameter, text);
    if (parameter->kind == COUNT)
        return cistern_plain_count(value, text, most)
                   ? CISTERN_OK
                   : request_invalid(request,
                                     "\"%s\" must be a whole number from 1 to %u, not %.*s",
                                     parameter->name, most, CISTERN_QUOTE(text));

    const char *wanted = parse_value(value, parameter->kind, text);
    return wanted ? request_invalid(request, "\"%s\" must be %s, not \"%.*s\"", parameter->name,
                                    wanted, CISTERN_QUOTE(text))
                  : CISTERN_OK;
}

/* ---- From a URL ---- */

static cistern_status read_url_pair(struct request *request, char *value)
{
    struct arguments *arguments = &request->arguments;
    char *name = strsep(&value, "=");
    cistern_text key, text = CISTERN_TEXT_OF("");

    CISTERN_TRY(url_decode(&key, name, true, &request->err));
    CISTERN_TRY(cistern_json_fields_mark(&arguments->fields, key, &request->err));
    const struct parameter *parameter = current_parameter(arguments, &arguments->fields);
    size_t field = (size_t)(parameter - parameters);

    if (parameter->kind >= ITEM || field == CISTERN_METADATA_FIELD)
        return request_invalid(request, "\"%s\" belongs in a JSON body, not in the URL", name);
    if (!value && parameter->kind == FLAG)
        return set_value(request, parameter, cistern_text_of("true"));
    value = value ? value : name + key.size;
    CISTERN_TRY(url_decode(&text, value, true, &request->err));
    if (parameter->kind != ITEM_FIELD)
        return set_value(request, parameter, text);
    if (field == CISTERN_ID_FIELD) {
        arguments->item.id = text;
        return CISTERN_OK;
    }

    cistern_status status = url_content(&arguments->item, (cistern_type)field, value, text.size,
                                        &request->arena, &request->err);
    if (status != CISTERN_OK)
        request_locate(request, "\"%s\"", name);
    return status;
}

cistern_status arguments_from_url(struct request *request, char *query)
{
    for (char *pair; (pair = strsep(&query, "&"));)
        if (*pair)
            CISTERN_TRY(read_url_pair(request, pair));
    return CISTERN_OK;
}

/* ---- From JSON ---- */

static void read_scalar(struct request *request, struct cistern_json *json,
                        const struct parameter *parameter)
{
    static const enum cistern_json_kind kinds[] = {
        [COUNT] = CISTERN_JSON_NUMBER,  [WHOLE] = CISTERN_JSON_NUMBER,
        [REAL] = CISTERN_JSON_NUMBER,   [SHARE] = CISTERN_JSON_NUMBER,
        [FLAG] = CISTERN_JSON_BOOLEAN,  [WORD] = CISTERN_JSON_STRING,
        [FILTER] = CISTERN_JSON_OBJECT, [PARTS] = CISTERN_JSON_STRING,
        [CHOICE] = CISTERN_JSON_STRING,
    };
    enum cistern_json_kind kind = kinds[parameter->kind];
    char what[32];

    stpcpy(stpcpy(stpcpy(what, "\""), parameter->name), "\"");
    cistern_json_expect(json, kind, what);
    cistern_text text =
        kind == CISTERN_JSON_STRING ? cistern_json_string(json, what) : cistern_json_skip(json);
    char *copy = cistern_json_take(json, text.size + 1);

    if (!copy)
        return;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    cistern_json_stop(json, set_value(request, parameter, (cistern_text){ copy, text.size }));
}

static void append(struct request *request, struct cistern_json *json, struct cistern_buffer *list,
                   const void *element, size_t size)
{
    if (json->status == CISTERN_OK)
        cistern_json_stop(json, cistern_buffer_append(list, element, size)
                                    ? request_reserve(request, 0)
                                    : cistern_no_memory(&request->err));
}

static void read_items(struct request *request, struct cistern_json *json, bool queries)
{
    struct cistern_buffer *items = &request->arguments.items;

    cistern_json_enter(json, CISTERN_JSON_ARRAY, queries ? "\"queries\"" : "\"items\"");
    for (size_t i = 0; cistern_json_element(json); i++) {
        cistern_item item = cistern_json_item(json);

        if (json->status != CISTERN_OK)
            request_locate_item(request, queries ? "query" : "item", i + 1, item.id);
        else if (i == SERVER_MAX_BATCH)
            cistern_json_stop(json, request_refuse(request, REFUSAL_TOO_LARGE,
                                                   "a JSON body holds at most %d items",
                                                   SERVER_MAX_BATCH));
        append(request, json, items, &item, sizeof item);
    }
}

static void read_ids(struct request *request, struct cistern_json *json)
{
    cistern_json_enter(json, CISTERN_JSON_ARRAY, "\"ids\"");
    while (cistern_json_element(json)) {
        cistern_text id = cistern_json_name(json, "each of \"ids\"");

        append(request, json, &request->arguments.ids, &id, sizeof id);
    }
}

/* An object, or as a short form an id. */
static void read_item(struct request *request, struct cistern_json *json,
                      const struct parameter *parameter)
{
    enum cistern_json_kind kind = cistern_json_peek(json);
    cistern_item *item = value_of(request, parameter);

    if (kind == CISTERN_JSON_STRING || kind == CISTERN_JSON_NUMBER)
        item->id = cistern_json_name(json, "an id");
    else
        *item = cistern_json_item(json);
    if (json->status != CISTERN_OK)
        request_locate(request, "\"%s\"", parameter->name);
}

static void read_object(struct request *request, struct cistern_json *json,
                        struct cistern_json_fields *fields, const char *what);

static void read_member(struct request *request, struct cistern_json *json,
                        const struct parameter *parameter)
{
    static const char *const index_names[] = { "family", "tables",   "hashes", "reservoir",
                                               "probes", "sparsity", nullptr };
    enum kind kind = parameter->kind;

    if (kind == ITEM_FIELD) {
        cistern_json_item_field(json, &request->arguments.item, (unsigned)(parameter - parameters));
    } else if (kind == ITEM) {
        read_item(request, json, parameter);
    } else if (kind == ITEMS || kind == QUERIES) {
        read_items(request, json, kind == QUERIES);
    } else if (kind == IDS) {
        read_ids(request, json);
    } else if (kind == INDEX) {
        read_object(request, json, &(struct cistern_json_fields){ index_names }, "\"index\"");
    } else if (kind == PARTS && cistern_json_peek(json) == CISTERN_JSON_ARRAY) {
        cistern_json_enter(json, CISTERN_JSON_ARRAY, parameter->name);
        while (cistern_json_element(json))
            read_scalar(request, json, parameter);
    } else {
        read_scalar(request, json, parameter);
    }
}

static void read_object(struct request *request, struct cistern_json *json,
                        struct cistern_json_fields *fields, const char *what)
{
    cistern_json_enter(json, CISTERN_JSON_OBJECT, what);
    while (cistern_json_field(json, fields))
        read_member(request, json, current_parameter(&request->arguments, fields));
}

cistern_status arguments_from_json(struct request *request, cistern_text body)
{
    struct cistern_json json = cistern_json_begin(body, &request->arena, &request->err);

    if (body.size == 0)
        return request_invalid(request, "the body is empty; send a JSON object");
    if (*body.data == '\x93')
        return request_invalid(request, "send an NPY array with Content-Type: application/x-npy");
    read_object(request, &json, &request->arguments.fields, "the body");
    if (cistern_json_peek(&json) == CISTERN_JSON_OBJECT)
        return request_invalid(request, "the body holds more than one JSON object; send an item a "
                                        "line with Content-Type: application/x-ndjson");
    return cistern_json_end(&json);
}
