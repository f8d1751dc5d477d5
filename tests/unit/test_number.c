/* Decimal text, against the C library. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/number.h"
#include "support/scratch.h"

static float random_float(uint64_t *seed)
{
    uint32_t bits = (uint32_t)random_next(seed);
    float value;

    memcpy(&value, &bits, sizeof value);
    return isfinite(value) ? value : FLT_MAX;
}

static void assert_reads_as_strtof(const char *text)
{
    const char *end = text + strlen(text);
    float value = NAN, expected = strtof(text, nullptr);

    if (cistern_parse_float(&value, text, end) != end || value != expected ||
        signbit(value) != signbit(expected))
        fail_with("%s reads as %a, not %a", text, value, expected);
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;

    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        if (*text == '0') {
            zeros++;
        } else if (*text != '.') {
            count += zeros + 1;
            zeros = 0;
        }
    }
    return count;
}

static double read_back(const char *text, bool single)
{
    return single ? strtof(text, nullptr) : strtod(text, nullptr);
}

static void assert_prints_shortest(double value, bool single)
{
    char text[CISTERN_NUMBER_ROOM], shorter[CISTERN_NUMBER_ROOM];

    *(single ? cistern_print_float(text, (float)value) : cistern_print_double(text, value)) = '\0';
    if (read_back(text, single) != value)
        fail_with("%a prints as %s", value, text);
    if (significant_digits(text) < 2)
        return;
    snprintf(shorter, sizeof shorter, "%.*e", significant_digits(text) - 2, value);
    if (read_back(shorter, single) == value)
        fail_with("%a prints as %s, but %s would do", value, text, shorter);
}

static void numbers_next_to_a_tie_round_correctly(void **)
{
    uint64_t seed = 1;
    char text[200];

    for (size_t i = 0; i < effort(50000, 20000000); i++) {
        float value = random_float(&seed);
        double tie = ((double)value + nextafterf(value, 0)) / 2;

        snprintf(text, sizeof text, "%.*g", 1 + (int)random_below(&seed, i % 8 ? 20 : 150), tie);
        assert_reads_as_strtof(text);
    }
}

static void extreme_numbers_read_correctly(void **)
{
    static const char *const texts[] = { "0",
                                         "-0",
                                         "0e99999999999999999999",
                                         "1e-46",
                                         "1.5e-45",
                                         "3.4028235e38",
                                         "3.4028236e38",
                                         "1E+39",
                                         "16777217",
                                         "1e-99999999999999999999",
                                         "18446744073709551616" };
    char text[400];

    for (size_t i = 0; i < CISTERN_COUNT(texts); i++)
        assert_reads_as_strtof(texts[i]);
    snprintf(text, sizeof text, "16777217.%0300d", 1);
    assert_reads_as_strtof(text);
    snprintf(text, sizeof text, "0.%0300de300", 25);
    assert_reads_as_strtof(text);
}

static void what_json_does_not_call_a_number_is_refused(void **)
{
    static const char *const texts[] = {
        "", "-", "+1", ".5", "1.", "1e", "1e+", "NaN", "-Infinity"
    };
    uint64_t whole;
    float value;

    for (size_t i = 0; i < CISTERN_COUNT(texts); i++) {
        assert_null(cistern_parse_float(&value, texts[i], texts[i] + strlen(texts[i])));
        assert_false(cistern_parse_integer(&whole, cistern_text_of(texts[i])));
    }
    assert_false(cistern_parse_integer(&whole, cistern_text_of("18446744073709551616")));
}

static void printing_is_shortest_and_reads_back(void **)
{
    uint64_t seed = 2;

    for (size_t i = 0; i < effort(30000, 20000000); i++) {
        assert_prints_shortest(random_float(&seed), true);
        assert_prints_shortest(ldexp((double)random_next(&seed), -(int)(i % 120)), false);
    }
    for (int exponent = -30; exponent < 30; exponent++) {
        assert_prints_shortest(ldexp(1, exponent), true);
        assert_prints_shortest(ldexp(1, exponent), false);
    }
}

static void floats_come_back_as_typed(void **)
{
    static const char *const texts[] = { "0", "3", "0.1", "-2.5", "123.456", "0.000015", "1e-7" };
    char text[CISTERN_NUMBER_ROOM];

    for (size_t i = 0; i < CISTERN_COUNT(texts); i++) {
        *cistern_print_float(text, strtof(texts[i], nullptr)) = '\0';
        assert_string_equal(text, texts[i]);
    }
}

static void integers_of_every_length_print_and_read_back(void **)
{
    char text[CISTERN_NUMBER_ROOM], expected[CISTERN_NUMBER_ROOM];
    uint64_t power = 1, read;

    for (int digits = 0; digits < 20; digits++, power *= 10) {
        uint64_t values[] = { power - 1, power, UINT64_MAX / power };

        for (size_t i = 0; i < CISTERN_COUNT(values); i++) {
            *cistern_print_integer(text, values[i]) = '\0';
            snprintf(expected, sizeof expected, "%llu", (unsigned long long)values[i]);
            assert_string_equal(text, expected);
            assert_true(cistern_parse_integer(&read, cistern_text_of(text)) && read == values[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_next_to_a_tie_round_correctly),
        cmocka_unit_test(extreme_numbers_read_correctly),
        cmocka_unit_test(what_json_does_not_call_a_number_is_refused),
        cmocka_unit_test(printing_is_shortest_and_reads_back),
        cmocka_unit_test(floats_come_back_as_typed),
        cmocka_unit_test(integers_of_every_length_print_and_read_back),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
