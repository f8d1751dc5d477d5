/* Text to shingles. */
#include <stdlib.h>
#include <utf8proc.h>

#include "item/digest.h"
#include "item/fold.h"
#include "unit/claims.h"

static struct cistern_digester digester;

static struct cistern_shape shape_for(const char *shingle)
{
    cistern_settings settings = { .type = CISTERN_TEXT };
    struct cistern_shape shape;

    memcpy(settings.shingle, shingle, strlen(shingle) + 1);
    assert_ok(cistern_shape_of(&shape, &settings, &err));
    return shape;
}

static cistern_status digest_text(struct cistern_digest *out, const char *shingle,
                                  cistern_text text, cistern_error *err)
{
    struct cistern_shape shape = shape_for(shingle);

    return cistern_digest(&digester, out, &shape,
                          &(cistern_item){ .type = CISTERN_TEXT, .content = text }, err);
}

static struct cistern_point point_of(const char *shingle, const char *text)
{
    struct cistern_digest digest;

    assert_ok(digest_text(&digest, shingle, cistern_text_of(text), &err));
    return digest.point;
}

static void assert_jaccard(const char *shingle, const char *left, const char *right, size_t shared,
                           size_t all)
{
    struct cistern_point a = point_of(shingle, left), b = point_of(shingle, right);
    size_t found = 0;

    for (size_t i = 0; i < a.n; i++)
        for (size_t j = 0; j < b.n; j++)
            found += a.tokens[i] == b.tokens[j];
    assert_int_equal(found, shared);
    assert_int_equal(a.n + b.n - found, all);
}

static void append_spelling(void *out, uint64_t, cistern_text spelling)
{
    cistern_buffer_printf(out, "%.*s|", (int)spelling.size, spelling.data);
}

static void assert_shingles(const char *shingle, const char *text, const char *expected)
{
    struct cistern_shape shape = shape_for(shingle);
    struct cistern_buffer out = {};

    assert_ok(cistern_spell_tokens(&digester, &shape, cistern_text_of(text), append_spelling, &out,
                                   nullptr));
    assert_string_equal(out.data, expected);
    cistern_buffer_free(&out);
}

static struct cistern_buffer repeated(const char *start, const char *piece, size_t size)
{
    struct cistern_buffer text = {};

    cistern_buffer_append(&text, start, strlen(start));
    for (size_t step = strlen(piece); text.size + step <= size;)
        cistern_buffer_append(&text, piece, step);
    return text;
}

CLAIM(words_are_runs_of_letters_marks_and_digits)
{
    assert_shingles("word:1", " It's  snake_case,\tv2.0!", "it|s|snake|case|v2|0|");
    assert_shingles("word:1", "@AZ[`az{/09:", "az|az|09|");
    assert_shingles("word:1", "«naïve»—हिन्दी… 한국어 말", "naïve|हिन्दी|한국어|말|");
    assert_jaccard("word:1", "unit 12 floor 3", "unit 47 floor 9", 2, 6);
}

CLAIM(word_shingles_cover_their_range_of_lengths)
{
    assert_shingles("word:1-2", "a b, c", "a|b|c|a b|b c|");
    assert_shingles("word:2-4", "a b c", "a b|b c|a b c|");
    assert_jaccard("word:2", "a b", "b a", 0, 2);
    assert_jaccard("word:1-2", "ab c", "a bc", 0, 6);
}

CLAIM(char_shingles_slide_over_the_joined_words)
{
    assert_shingles("char:3", " Ab, -- cé!", "ab |b c| cé|");
    assert_jaccard("char:3", "abcd", "abcé", 1, 3);
    assert_jaccard("char:9", "abcdefghij", "abcdefghié", 1, 3);
}

CLAIM(case_and_form_do_not_matter_but_accents_do)
{
    assert_jaccard("word:1-2", "BLUE  Door", "blue door", 3, 3);
    assert_jaccard("word:1", "caf\u00e9", "CAFE\u0301", 1, 1);
    assert_jaccard("word:1", "a\u0323\u0307", "a\u0307\u0323", 1, 1);
    assert_jaccard("word:1", "café", "cafe", 0, 2);
    assert_shingles("word:1", "Straße ﬁn ＡＢ１ ΟΔΟΣ οδος ｶﾞ", "strasse|fin|ab1|οδοσ|οδοσ|ガ|");
}

CLAIM(invisible_characters_do_not_split_a_word)
{
    assert_shingles("word:1", "\ufeffco\u00adop a\u200db c\u200bd", "coop|ab|c|d|");
}

CLAIM(a_spaceless_character_is_a_word)
{
    assert_jaccard("char:2", "今天下雨了", "今天下雪了", 2, 6);
    assert_jaccard("char:2", "今天下雨了", "火车晚点", 0, 7);
    assert_shingles("word:1", "ok今天2カナ กินx", "ok|今|天|2|カ|ナ|กิ|น|x|");
    assert_shingles("char:2", "a今, 天b", "a | 今|今天|天 | b|");
}

CLAIM(an_emoji_is_a_word_however_many_code_points_it_has)
{
    assert_shingles("word:1", "a😀😀b", "a|😀|😀|b|");
    assert_shingles("word:1", "👍🏽👩\u200d💻🇫🇮🇸🇪", "👍🏽|👩\u200d💻|🇫🇮|🇸🇪|");
    assert_jaccard("word:1", "❤\ufe0f", "❤", 1, 1);
}

CLAIM(a_short_or_wordless_text_is_one_shingle)
{
    assert_shingles("word:5", "Red  fox", "red fox|");
    assert_shingles("char:5", "é!", "é|");
    assert_shingles("char:2", " ?!  -→ ", "?! -→|");
    assert_jaccard("word:5", "red fox", "tax form", 0, 2);
    assert_jaccard("word:1-2", "!!!", "???", 0, 2);
}

CLAIM(blank_text_is_refused)
{
    const char *blanks[] = { "", "  ", "\t\r\n\x01", "\u00a0\u3000\u2028", "\ufeff\u200b\u200d" };
    struct cistern_digest digest;

    for (size_t i = 0; i < CISTERN_COUNT(blanks); i++) {
        assert_refusal(digest_text(&digest, "char:3", cistern_text_of(blanks[i]), &err), "blank");
        assert_true(cistern_is_blank(cistern_text_of(blanks[i])));
    }
    assert_refusal(digest_text(&digest, "char:3", (cistern_text){}, &err), "blank");
    assert_false(cistern_is_blank(cistern_text_of(" . ")));
}

CLAIM(text_that_is_not_utf8_is_refused_with_the_place)
{
    const char *bad[] = { "caf\xe9 au lait", "caf\xc3", "caf\xc0\x80", "caf\xed\xa0\x80",
                          "caf\x80" };
    struct cistern_digest digest;

    for (size_t i = 0; i < CISTERN_COUNT(bad); i++)
        assert_refusal(digest_text(&digest, "word:1", cistern_text_of(bad[i]), &err), "byte 4");
}

CLAIM(the_largest_texts_are_taken_and_larger_ones_refused)
{
    static const struct {
        const char *piece, *refusal;
        size_t size;
    } cases[] = {
        { "a ", nullptr, CISTERN_MAX_ITEM_BYTES - 1 },
        { "\u0301\u0323", nullptr, 1 << 20 }, /* Sorting these as one run would take hours. */
        { "a", "at most 16 MiB", CISTERN_MAX_ITEM_BYTES + 1 },
        { "\ufdfa", "when normalised", 4 << 20 },
    };

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++) {
        struct cistern_buffer text = repeated("a", cases[i].piece, cases[i].size);
        struct cistern_digest digest;
        cistern_text whole = { text.data, text.size };

        if (cases[i].refusal)
            assert_refusal(digest_text(&digest, "word:1-2", whole, &err), cases[i].refusal);
        else
            assert_ok(digest_text(&digest, "word:1-2", whole, &err));
        assert_int_equal(digester.tokens.capacity >> 24, 0);
        cistern_buffer_free(&text);
    }
}

CLAIM(folding_in_windows_agrees_with_normalising_the_whole)
{
    const char *pieces[] = { "e",      "Q",      "longerthanablock1",
                             "\u0301", "\u0323", "É",
                             "ß",      "ﬃ",      "İ",
                             "\u1100", "\u1161", "\u11a8",
                             "각",     "Ж",      "\u0bc6",
                             "\u0bbe", "ǅ",      "²" };
    struct cistern_buffer text = {}, folded = {};

    for (uint64_t seed = 0; seed < 500; seed++) {
        uint64_t stream = seed << 32;
        size_t first = seed % 2 * 3;

        cistern_buffer_clear(&text);
        for (size_t n = 1 + random_below(&stream, 80); n; n--)
            cistern_buffer_printf(
                &text, "%s", pieces[first + random_below(&stream, CISTERN_COUNT(pieces) - first)]);
        assert_ok(cistern_fold(&folded, (cistern_text){ text.data, text.size }, CISTERN_KEEP_WORDS,
                               nullptr));
        cistern_buffer_append(&folded, "", 1);

        char *whole = (char *)utf8proc_NFKC_Casefold((const uint8_t *)text.data);
        assert_string_equal(folded.data, whole);
        free(whole);
    }
    cistern_buffer_free(&text);
    cistern_buffer_free(&folded);
}

CLAIM(every_byte_of_a_word_counts_at_every_size_and_place)
{
    char text[200];

    for (size_t size = 1; size < 70; size++) {
        memset(text, 0, sizeof text);
        memset(text, 'a', 2 * size + 1);
        text[size] = ' ';
        assert_int_equal(point_of("word:1", text).n, 1);
        for (size_t i = 0; i < size; i++) {
            text[i] = 'b';
            assert_int_equal(point_of("word:1", text).n, 2);
            text[i] = 'a';
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_runs_of_letters_marks_and_digits),
        cmocka_unit_test(word_shingles_cover_their_range_of_lengths),
        cmocka_unit_test(char_shingles_slide_over_the_joined_words),
        cmocka_unit_test(case_and_form_do_not_matter_but_accents_do),
        cmocka_unit_test(invisible_characters_do_not_split_a_word),
        cmocka_unit_test(a_spaceless_character_is_a_word),
        cmocka_unit_test(an_emoji_is_a_word_however_many_code_points_it_has),
        cmocka_unit_test(a_short_or_wordless_text_is_one_shingle),
        cmocka_unit_test(blank_text_is_refused),
        cmocka_unit_test(text_that_is_not_utf8_is_refused_with_the_place),
        cmocka_unit_test(the_largest_texts_are_taken_and_larger_ones_refused),
        cmocka_unit_test(folding_in_windows_agrees_with_normalising_the_whole),
        cmocka_unit_test(every_byte_of_a_word_counts_at_every_size_and_place),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);

    cistern_digester_free(&digester);
    return failures;
}
