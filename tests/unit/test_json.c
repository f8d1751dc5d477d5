/* The JSON scanner, items from JSON, and the writers. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/json_write.h"
#include "support/item_from_json.h"
#include "support/scratch.h"

/* The item written again, or the message that refuses it. */
static const char *rewritten(const char *text)
{
    static cistern_error result;
    struct cistern_buffer out = {};
    struct cistern_arena arena = {};
    cistern_item item;

    if (item_from_json(&item, cistern_text_of(text), &arena, &result) == CISTERN_OK) {
        cistern_write_item(&out, &item);
        cistern_error_set(&result, "%.*s", (int)out.size, out.data);
    }
    cistern_buffer_free(&out);
    cistern_arena_free(&arena);
    return result.message;
}

static bool is_json(const char *text, size_t size)
{
    struct cistern_json json = cistern_json_begin((cistern_text){ text, size }, nullptr, nullptr);

    cistern_json_skip(&json);
    return cistern_json_end(&json) == CISTERN_OK;
}

static void items_are_written_as_they_were_meant(void **)
{
    static const char *const cases[][2] = {
        { "{ \"vector\": [0.1, -2e0], \"id\": 7 }", "{\"id\":\"7\",\"vector\":[0.1,-2]}" },
        { "\xef\xbb\xbf{\"vector\":\"AACAPwAAIMA=\"}\r\n", "{\"vector\":[1,-2.5]}" },
        { "{\"sparse\":{\"values\":[1.5],\"indices\":[4294967295]}}",
          "{\"sparse\":{\"indices\":[4294967295],\"values\":[1.5]}}" },
        { "{\"set\":[\"a\\tb\",-7,\"\"],\"id\":null}", "{\"set\":[\"a\\tb\",\"-7\",\"\"]}" },
        { "{\"\\u0074ext\":\"\\u00e9\\ud83d\\ude00\\/\\u0000\"}", "{\"text\":\"é😀/\\u0000\"}" },
        { "{\"id\":\"a\",\"metadata\":{\"n\":\r\n1.10}}",
          "{\"id\":\"a\",\"metadata\":{\"n\":  1.10}}" },
    };

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++)
        assert_string_equal(rewritten(cases[i][0]), cases[i][1]);
}

static void a_bad_item_is_refused_with_its_cause(void **)
{
    static const char *const cases[][2] = {
        { "{\"vector\":[1,1e39]}", "element 2 of \"vector\" is outside" },
        { "{\"vector\":[1,\"2\"]}", "element 2 of \"vector\" must be a number, not a string" },
        { "{\"vector\":[1,NaN]}", "byte 14: expected a number, but found `NaN" },
        { "{\"vector\":\"AACAPwAA\"}", "base64" },
        { "{\"sparse\":{\"indices\":[4294967296],\"values\":[1]}}", "0 to 4294967295" },
        { "{\"sparse\":{\"indices\":[1,2],\"values\":[1]}}", "2 indices but 1 values" },
        { "{\"set\":[\"a\\u0000\"]}", "must not hold" },
        { "{\"id\":1.0,\"text\":\"a\"}", "a whole number, not 1.0" },
        { "{\"text\":\"a\",\"set\":[1]}", "not both" },
        { "{\"text\":null,\"text\":\"a\"}", "\"text\" is given twice" },
        { "{\"txt\":\"a\"}", "unknown field \"txt\"; known here: id, vector" },
        { "{\"text\":\"caf\xe9\"}", "byte 13 is not UTF-8" },
        { "{\"text\":\"\\ud800\"}", "surrogates in pairs" },
        { "\xff\xfe{", "UTF-16" },
        { "{\"text\":\"a", "ends after 10 bytes" },
    };

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++)
        if (!strstr(rewritten(cases[i][0]), cases[i][1]))
            fail_with("%s gave: %s", cases[i][0], rewritten(cases[i][0]));
}

static void nesting_stops_at_the_limit(void **)
{
    char text[2 * (CISTERN_MAX_NESTING + 1)];

    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    assert_true(is_json(text + 1, sizeof text - 2));
    assert_false(is_json(text, sizeof text));
}

static void the_grammar_is_janssons(void **)
{
    static const char original[] =
        "{\"a\": [1, -0.5e-3, true, null, {}], \"é\\n\\u00e9\\ud83d\\ude00\": [[], false, \"\"]}";
    static const char changes[] = "{}[]\",:\\ \n\x01\xc3-+.0eu";
    uint64_t seed = 3;

    for (size_t i = 0; i < effort(20000, 2000000); i++) {
        size_t size = i % 4 ? strlen(original) : 1 + random_below(&seed, strlen(original));
        char *text = memcpy(malloc(size), original, size); /* No slack, for the sanitizer. */
        json_error_t error;

        for (size_t n = random_below(&seed, 3); n > 0; n--)
            text[random_below(&seed, size)] = changes[random_below(&seed, strlen(changes))];
        json_t *tree = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
        if (is_json(text, size) != (tree || json_error_code(&error) == json_error_null_byte_in_key))
            fail_with("they differ on %.*s", (int)size, text);
        json_decref(tree);
        free(text);
    }
}

static void any_character_at_any_place_is_written_so_that_jansson_reads_it(void **)
{
    struct cistern_buffer out = {};

    for (size_t i = 0; i < 128 * 20; i++) {
        char text[] = "éé................";

        text[4 + i / 128 % 16] = (char)(i % 128);
        cistern_buffer_clear(&out);
        cistern_write_string(&out, (cistern_text){ text, sizeof text - 1 });
        json_t *read = json_loadb(out.data, out.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
        assert_int_equal(json_string_length(read), sizeof text - 1);
        assert_memory_equal(json_string_value(read), text, sizeof text - 1);
        json_decref(read);
    }
    cistern_buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_written_as_they_were_meant),
        cmocka_unit_test(a_bad_item_is_refused_with_its_cause),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(the_grammar_is_janssons),
        cmocka_unit_test(any_character_at_any_place_is_written_so_that_jansson_reads_it),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
