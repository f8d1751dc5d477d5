/* The rules of metadata and filters, by example and against a model. */
#include <errno.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/bitset.h"
#include "base/buffer.h"
#include "filter/filter.h"
#include "filter_model.h"
#include "unit/claims.h"

#define JSON(...) #__VA_ARGS__
#define PICK(stream, choices) (choices)[random_below(stream, CISTERN_COUNT(choices))]

static void select_rows(struct cistern_fields *fields, uint64_t *passing, const char *json)
{
    struct cistern_filter *filter = nullptr;

    assert_ok(cistern_filter_new(&filter, cistern_text_of(json), &err));
    assert_ok(cistern_fields_select(fields, passing, filter, nullptr, &err));
    cistern_filter_free(filter);
}

static bool passes(const char *metadata, const char *filter)
{
    cistern_text row = cistern_text_of(metadata);
    struct cistern_fields *fields = cistern_fields_new(model_read_row, &row, 1, nullptr);
    uint64_t passing = UINT64_MAX;

    assert_ok(cistern_check_metadata(row, &err));
    select_rows(fields, &passing, filter);
    cistern_fields_free(fields);
    assert_in_range(passing, 0, 1);
    return passing;
}

static void assert_bad_filter(const char *json, const char *words)
{
    struct cistern_filter *filter;

    assert_refusal(cistern_filter_new(&filter, cistern_text_of(json), &err), words);
}

/* clang-format off */
CLAIM(types_never_coerce_but_numbers_are_one_type)
{
    assert_true(passes(JSON({"n": 2.5}), JSON({"n": {"$gt": 2}})));
    assert_true(passes(JSON({"n": 2}), JSON({"n": 2.0})));
    assert_true(passes(JSON({"n": -0.0}), JSON({"n": 0})));
    assert_true(passes(JSON({"n": "2"}), JSON({"n": {"$ne": 2}})));
    assert_false(passes(JSON({"n": "3"}), JSON({"n": {"$gt": 2}})));
    assert_false(passes(JSON({"n": true}), JSON({"n": {"$lte": 1}})));
}

CLAIM(large_integers_compare_exactly)
{
    assert_false(passes(JSON({"n": 9007199254740993}), JSON({"n": 9007199254740992})));
    assert_true(passes(JSON({"n": 9007199254740993}), JSON({"n": {"$gt": 9007199254740992.0}})));
    assert_true(passes(JSON({"n": 9223372036854775807}),
                       JSON({"n": {"$lt": 9223372036854775808.0}})));
}

CLAIM(a_fraction_in_metadata_equals_the_same_in_a_filter)
{
    uint64_t stream = 5;
    char json[80];

    for (int i = 0; i < 3000; i++) {
        snprintf(json, sizeof json, "{\"n\": %.*f}", (int)random_below(&stream, 17),
                 ((double)random_below(&stream, 1 << 30) - 0x1p29) / (7 << i % 28));
        if (!passes(json, json))
            fail_with("%s", json);
    }
}

CLAIM(a_list_matches_by_any_element_and_differs_by_all)
{
    assert_true(passes(JSON({"t": ["a", "b"]}), JSON({"t": "b"})));
    assert_true(passes(JSON({"t": [1, 9]}), JSON({"t": {"$gt": 5, "$lt": 3}})));
    assert_true(passes(JSON({"t": []}), JSON({"t": {"$ne": "a"}})));
    assert_false(passes(JSON({"t": ["a", "b"]}), JSON({"t": {"$nin": ["b", "c"]}})));
}

CLAIM(dots_reach_nested_fields_or_a_key_spelt_with_them)
{
    assert_true(passes(JSON({"a.b": 1}), JSON({"a.b": 1})));
    assert_true(passes(JSON({"a": {"b.c": 1}}), JSON({"a.b.c": 1})));
    assert_true(passes(JSON({"a": [{"b": 1}, {"b": 2}]}), JSON({"a.b": 2})));
    assert_false(passes(JSON({"ab": 1, "c": {"a.b": 1}}), JSON({"a.b": 1})));
}

CLAIM(a_missing_field_matches_only_exists_false)
{
    assert_true(passes(JSON({"b": 1}), JSON({"a": {"$exists": false}})));
    assert_true(passes(JSON({"a": null}), JSON({"a": {"$exists": true, "$eq": null}})));
    assert_false(passes(JSON({"b": 1}), JSON({"a": {"$ne": 1}})));
    assert_false(passes(JSON({"b": 1}), JSON({"a": null})));
    assert_true(passes(JSON({"b": 1}), "{}"));
}

CLAIM(strings_compare_by_what_they_mean_not_how_they_are_escaped)
{
    assert_true(passes("{\"\\u0061\": \"\\u00e9\"}", "{\"a\": \"é\"}"));
    assert_true(passes("{\"a\": \"x\\u0000y\"}", "{\"a\": \"x\\u0000y\"}"));
    assert_false(passes("{\"a\": \"x\\u0000y\"}", "{\"a\": \"x\"}"));
}

CLAIM(a_filter_that_is_mistyped_or_partly_empty_is_refused)
{
    assert_bad_filter(JSON({"year": {"$gtee": 3}}), "unknown operator \"$gtee\"");
    assert_bad_filter(JSON({"a": {"b": 3}}), "write \"a.b\"");
    assert_bad_filter(JSON({"$not": {"a": 3}}), "only $and and $or");
    assert_bad_filter(JSON({"$and": []}), "one or more");
    assert_bad_filter(JSON({"$or": [{"a": 1}, {}]}), "with a condition");
    assert_bad_filter(JSON({"a": {}}), "needs a value");
    assert_bad_filter(JSON({"a": {"$nin": []}}), "one or more");
    assert_bad_filter(JSON({"a": [1]}), "use $in");
    assert_bad_filter(JSON({"a": {"$in": 1}}), "a list");
    assert_bad_filter(JSON({"a": {"$gt": null}}), "a number or a string");
    assert_bad_filter(JSON({"a": {"$exists": 1}}), "true or false");
    assert_bad_filter(JSON({"a": 1, "a": 2}), "each key once");
    assert_bad_filter("null", "JSON object");
    assert_bad_filter("", "not valid JSON");
}
/* clang-format on */

/* `piece` may hold a # for its number. */
static cistern_text build(struct cistern_buffer *out, const char *start, const char *piece,
                          size_t n, const char *end)
{
    const char *mark = strchr(piece, '#');

    cistern_buffer_clear(out);
    cistern_buffer_printf(out, "%s", start);
    for (size_t i = 0; i < n; i++)
        if (mark)
            cistern_buffer_printf(out, "%.*s%zu%s", (int)(mark - piece), piece, i, mark + 1);
        else
            cistern_buffer_printf(out, "%s", piece);
    cistern_buffer_printf(out, "%s", end);
    return (cistern_text){ out->data, out->size };
}

CLAIM(a_filter_past_a_limit_is_refused)
{
    struct cistern_buffer text = {};

    assert_false(passes("{}", build(&text, "{", "\"f#\":1,", 63, "\"g\":1}").data));
    assert_bad_filter(build(&text, "{", "\"f#\":1,", 64, "\"g\":1}").data, "64 different fields");
    assert_bad_filter(build(&text, "{\"$or\":[", "{\"a\":#},", 1024, "{\"a\":0}]}").data,
                      "1024 conditions");
    assert_bad_filter(build(&text, "{\"", "a", 1025, "\":1}").data, "1024 bytes");
    assert_bad_filter(build(&text, "{", " ", 1 << 20, "}").data, "1024 KiB");
    cistern_buffer_free(&text);
}

CLAIM(metadata_is_an_object_within_the_limits)
{
    const char *cases[][2] = {
        { "[1]", "JSON object" },
        { "{\"a\":1} x", "not valid JSON" },
        { "{\"a\":\"\xff\"}", "not valid JSON" },
        { "{\"a\":{\"b\":1,\"\\u0062\":2}}", "each key once" },
        { "{\"a\":9223372036854775808}", "as a string" },
        { "{\"a\\u0000\":1}", "not in a key" },
    };
    const char *closing = "]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]}";
    struct cistern_buffer text = {};

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++)
        assert_refusal(cistern_check_metadata(cistern_text_of(cases[i][0]), &err), cases[i][1]);
    assert_refusal(cistern_check_metadata((cistern_text)CISTERN_TEXT_OF("{\"a\":1\0}"), &err),
                   "not valid JSON");
    assert_ok(cistern_check_metadata((cistern_text){}, &err));
    assert_ok(cistern_check_metadata(build(&text, "{\"a\":", "[", 31, closing + 1), &err));
    assert_refusal(cistern_check_metadata(build(&text, "{\"a\":", "[", 32, closing), &err),
                   "32 deep");
    assert_refusal(cistern_check_metadata(build(&text, "{\"a\":", "[", 9000, ""), &err), "32 deep");
    assert_ok(cistern_check_metadata(build(&text, "{", " ", 65534, "}"), &err));
    assert_refusal(cistern_check_metadata(build(&text, "{", " ", 65535, "}"), &err), "64 KiB");
    cistern_buffer_free(&text);
}

/* ---- Against the model. Field "s" never has a list, so its ranges are fused. ---- */

static void write_scalar(struct cistern_buffer *out, uint64_t *stream, bool ordered)
{
    static const char *const odd[] = { "-0.0",
                                       "2.0",
                                       "1e2",
                                       "-1e300",
                                       "9007199254740993",
                                       "9007199254740992.0",
                                       "9223372036854775807",
                                       "9223372036854775808.0",
                                       "-9223372036854775808",
                                       "\"\"",
                                       "\"k\\u0031\"",
                                       "\"}\\\"\\\\\"",
                                       "\"é\"" };
    static const char *const unordered[] = { "null", "true", "false" };
    size_t kind = random_below(stream, ordered ? 7 : 8);
    int number = (int)random_below(stream, 1 + random_below(stream, 300));

    if (kind < 3)
        cistern_buffer_printf(out, "%d", kind ? number - 20 : number % 3);
    else if (kind == 3)
        cistern_buffer_printf(out, "%d.5", number - 20);
    else if (kind < 6)
        cistern_buffer_printf(out, "\"k%d\"", number);
    else
        cistern_buffer_printf(out, "%s", kind == 6 ? PICK(stream, odd) : PICK(stream, unordered));
}

static void write_object(struct cistern_buffer *out, uint64_t *stream, unsigned depth);

static void write_value(struct cistern_buffer *out, uint64_t *stream, unsigned depth)
{
    size_t kind = random_below(stream, depth < 3 ? 5 : 3);

    if (kind < 3) {
        write_scalar(out, stream, false);
    } else if (kind == 3) {
        write_object(out, stream, depth + 1);
    } else {
        cistern_buffer_printf(out, "[");
        for (size_t left = random_below(stream, 4); left--;
             cistern_buffer_printf(out, left ? "," : ""))
            write_value(out, stream, depth + 1);
        cistern_buffer_printf(out, "]");
    }
}

static void write_object(struct cistern_buffer *out, uint64_t *stream, unsigned depth)
{
    static const char *const keys[] = { "a", "\\u0062", "a.b", "" };

    cistern_buffer_printf(out, " {");
    for (size_t i = 0; i < CISTERN_COUNT(keys); i++) {
        if (random_below(stream, 2))
            continue;
        cistern_buffer_printf(out, "\"%s\" :\t", keys[i]);
        write_value(out, stream, depth);
        cistern_buffer_printf(out, ",\r\n");
    }
    cistern_buffer_printf(out, "\"s\":");
    write_scalar(out, stream, false);
    cistern_buffer_printf(out, "}");
}

static void write_test(struct cistern_buffer *out, uint64_t *stream, size_t which)
{
    static const char *const names[] = { "$gt", "$lte", "$gte", "$lt",    "$eq",
                                         "$ne", "$in",  "$nin", "$exists" };
    const char *name = names[which % CISTERN_COUNT(names)];

    cistern_buffer_printf(out, "\"%s\":", name);
    if (strcmp(name, "$exists") == 0) {
        cistern_buffer_printf(out, random_below(stream, 2) ? "true" : "false");
    } else if (strstr(name, "in")) {
        cistern_buffer_printf(out, "[");
        for (size_t left = 1 + random_below(stream, 200); left--;
             cistern_buffer_printf(out, left ? "," : "]"))
            write_scalar(out, stream, false);
    } else {
        write_scalar(out, stream, name[1] == 'g' || name[1] == 'l');
    }
}

static void write_filter(struct cistern_buffer *out, uint64_t *stream, unsigned depth)
{
    static const char *const fields[] = {
        "s", "s", "a", "b", "a.b", "a.s", "a.b.s", "", ".", "none"
    };

    if (depth < 3 && random_below(stream, 3) == 0) {
        cistern_buffer_printf(out, "{\"%s\":[", random_below(stream, 2) ? "$or" : "$and");
        for (size_t left = 1 + random_below(stream, 3); left--;
             cistern_buffer_printf(out, left ? "," : "]}"))
            write_filter(out, stream, depth + 1);
        return;
    }
    cistern_buffer_printf(out, "{\"%s\":{", PICK(stream, fields));
    for (size_t left = 1 + random_below(stream, 2), which = random_below(stream, 9); left--;
         cistern_buffer_printf(out, left ? "," : "}}"))
        write_test(out, stream, which++);
}

static void check_filter(struct cistern_fields *fields, json_t *models, const char *json)
{
    size_t n_rows = json_array_size(models), n_words = cistern_bitset_words(n_rows);
    uint64_t *passing = test_malloc(n_words * sizeof *passing);
    json_t *filter = json_loads(json, 0, nullptr);

    select_rows(fields, passing, json);
    for (size_t row = 0; row < 64 * n_words; row++)
        if (cistern_bit(passing, row) !=
            (row < n_rows && model_passes(json_array_get(models, row), filter)))
            fail_msg("row %zu of %zu, filter %s", row, n_rows, json);
    json_decref(filter);
    test_free(passing);
}

static void check_random_rows(size_t n_rows, size_t n_filters)
{
    cistern_text *rows = test_calloc(n_rows, sizeof *rows);
    struct cistern_fields *fields = cistern_fields_new(model_read_row, rows, n_rows, nullptr);
    struct cistern_buffer text = {};
    struct cistern_arena arena = {};
    json_t *models = json_array();
    uint64_t stream = n_rows << 32;

    for (size_t row = 0; row < n_rows; row++) {
        cistern_buffer_clear(&text);
        write_object(&text, &stream, 0);
        if (random_below(&stream, 10))
            rows[row] =
                (cistern_text){ cistern_arena_copy(&arena, text.data, text.size), text.size };
        assert_ok(cistern_check_metadata(rows[row], &err));
        json_array_append_new(models,
                              rows[row].data ? json_loads(text.data, 0, nullptr) : json_null());
    }
    while (n_filters--) {
        cistern_buffer_clear(&text);
        write_filter(&text, &stream, 0);
        check_filter(fields, models, text.data);
    }
    json_decref(models);
    cistern_arena_free(&arena);
    cistern_buffer_free(&text);
    cistern_fields_free(fields);
    test_free(rows);
}

static size_t allocations_left;

static void *scarce_malloc(size_t size)
{
    if (allocations_left--)
        return malloc(size);
    errno = ENOMEM;
    return nullptr;
}

CLAIM(sound_metadata_is_not_called_invalid_when_memory_runs_out)
{
    cistern_text metadata = CISTERN_TEXT_OF("{\"a\":[1,2.5,{\"b\":\"c\"}]}");
    cistern_status status = CISTERN_ENOMEM;
    size_t granted = 0;

    json_set_alloc_funcs(scarce_malloc, free);
    while (status == CISTERN_ENOMEM) {
        allocations_left = granted++;
        status = cistern_check_metadata(metadata, nullptr);
    }
    json_set_alloc_funcs(malloc, free);
    assert_ok(status);
    assert_true(granted > 5);
}

CLAIM(random_filters_select_what_the_model_selects)
{
    check_random_rows(3, 500);
    check_random_rows(128, 500);
    check_random_rows(700, 300);
    check_random_rows(9001, 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_never_coerce_but_numbers_are_one_type),
        cmocka_unit_test(a_fraction_in_metadata_equals_the_same_in_a_filter),
        cmocka_unit_test(large_integers_compare_exactly),
        cmocka_unit_test(a_list_matches_by_any_element_and_differs_by_all),
        cmocka_unit_test(dots_reach_nested_fields_or_a_key_spelt_with_them),
        cmocka_unit_test(a_missing_field_matches_only_exists_false),
        cmocka_unit_test(strings_compare_by_what_they_mean_not_how_they_are_escaped),
        cmocka_unit_test(a_filter_that_is_mistyped_or_partly_empty_is_refused),
        cmocka_unit_test(a_filter_past_a_limit_is_refused),
        cmocka_unit_test(metadata_is_an_object_within_the_limits),
        cmocka_unit_test(sound_metadata_is_not_called_invalid_when_memory_runs_out),
        cmocka_unit_test(random_filters_select_what_the_model_selects),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
