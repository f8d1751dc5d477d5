/* Text is folded, split into words, and cut. A word is hashed once, and a shingle of words combines
 * those hashes. Word lengths are too irregular to predict, so the hot loops do not branch on them.
 */
#include "item/shingle.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"
#include "base/util.h"
#include "item/fold.h"
#include "item/scratch.h"
#include "item/utf8.h"
#include "mix.h"

enum {
    SHORT = 16,      /* Bytes that are read, or copied, whatever the size of the word. */
    USUAL_EDGES = 24 /* 64 bytes of prose seldom have more beginnings and ends of words. */
};

#define MULTIPLIER 0x9e3779b97f4a7c15UL /* Odd, with well-mixed bits. */

struct span {
    uint32_t begin, end;
};

struct words {
    cistern_text text; /* SHORT bytes past its end are readable. */
    struct span *spans;
    size_t n;
};

struct cutter {
    struct cistern_digester *digester;
    cistern_token_visitor *visit;
    void *context;
};

static cistern_text slice(cistern_text text, size_t begin, size_t end)
{
    return (cistern_text){ text.data + begin, end - begin };
}

/* Folded text has no NUL, so padding with zeros keeps different sizes apart. */
static inline uint64_t fingerprint(cistern_text text)
{
    static const uint8_t kept[2 * SHORT] = { 255, 255, 255, 255, 255, 255, 255, 255,
                                             255, 255, 255, 255, 255, 255, 255, 255 };

    if (text.size > SHORT)
        return XXH3_64bits(text.data, text.size);
    const char *mask = (const char *)kept + SHORT - text.size;
    uint64_t head = cistern_load_8(text.data) & cistern_load_8(mask);
    uint64_t tail = cistern_load_8(text.data + 8) & cistern_load_8(mask + 8);
    __uint128_t product = (__uint128_t)tail * MULTIPLIER;

    return cistern_mix(head + ((uint64_t)product ^ (uint64_t)(product >> 64)));
}

/* The fingerprint of a shingle with one more word. It is as uniform as the word's. */
static uint64_t extend(uint64_t shingle, uint64_t word)
{
    return (shingle ^ shingle >> 29) * MULTIPLIER + word;
}

/* ---- Words ---- */

/* A bit for each of 64 bytes: set if it is above the space, as every byte of a word is. */
static uint64_t word_bits(const char *bytes)
{
    uint64_t bits = 0;

#pragma GCC unroll 8
    for (unsigned i = 0; i < 64; i += 8) {
        uint64_t eight = cistern_load_8(bytes + i);
        uint64_t above = (eight | CISTERN_EACH_BYTE(0x80)) - CISTERN_EACH_BYTE(' ' + 1);

        bits |= ((above | eight) & CISTERN_EACH_BYTE(0x80)) * 0x0002040810204081UL >> 56 << i;
    }
    return bits;
}

/* Writes `base` plus the place of each set bit, and then junk up to USUAL_EDGES. Gives the count.
 */
static size_t list_bits(uint32_t *out, uint64_t bits, uint32_t base)
{
    size_t n = (size_t)__builtin_popcountll(bits);

#pragma GCC unroll 24
    for (size_t i = 0; i < USUAL_EDGES; i++, bits &= bits - 1)
        out[i] = base + (uint32_t)__builtin_ctzll(bits | 1UL << 63);
    for (out += USUAL_EDGES; bits; bits &= bits - 1)
        *out++ = base + (uint32_t)__builtin_ctzll(bits);
    return n;
}

static cistern_status find_words(struct cistern_digester *digester, struct words *out,
                                 cistern_text text, enum cistern_keep keep, cistern_error *err)
{
    CISTERN_TRY(cistern_scratch_afford(digester, cistern_most_folded(text.size), err));
    CISTERN_TRY(cistern_fold(&digester->folded, text, keep, err));

    cistern_text folded = { digester->folded.data, digester->folded.size };
    uint32_t *edges = cistern_scratch_reuse(digester, &digester->places,
                                            (folded.size + 2 + USUAL_EDGES) * sizeof *edges, err);
    uint64_t carry = 0;
    size_t n_edges = 0;

    if (!edges)
        return CISTERN_ENOMEM;
    for (uint32_t at = 0; at <= folded.size; at += 64) {
        uint64_t bits = word_bits(folded.data + at);

        n_edges += list_bits(edges + n_edges, bits ^ (bits << 1 | carry), at);
        carry = bits >> 63;
    }
    *out = (struct words){ folded, (struct span *)edges, n_edges / 2 };
    return CISTERN_OK;
}

/* Moves the words to `spare`, with one space between them, or none between spaceless ones. */
static cistern_status join_words(struct cistern_digester *digester, struct words *words,
                                 cistern_error *err)
{
    char *joined =
        cistern_scratch_reuse(digester, &digester->spare, words->text.size + 2 * SHORT, err);
    bool after_spaceless = false;
    uint32_t size = 0;

    if (!joined)
        return CISTERN_ENOMEM;
    for (size_t i = 0; i < words->n; i++) {
        cistern_text word = slice(words->text, words->spans[i].begin, words->spans[i].end);
        bool spaceless = word.data[0] & 0x80 && cistern_is_spaceless(word);

        joined[size] = ' ';
        size += i && !(spaceless && after_spaceless);
        for (size_t at = 0; at < word.size; at += SHORT)
            memcpy(joined + size + at, word.data + at, SHORT);
        words->spans[i] = (struct span){ size, size + (uint32_t)word.size };
        size += (uint32_t)word.size;
        after_spaceless = spaceless;
    }
    memset(joined + size, ' ', SHORT);
    words->text = (cistern_text){ joined, size };
    return CISTERN_OK;
}

/* ---- Shingles ---- */

static cistern_status make_room(struct cistern_digester *digester, uint64_t **out, size_t n,
                                cistern_error *err)
{
    if (n > CISTERN_MAX_SHINGLES)
        return cistern_fail(err, CISTERN_EINVAL,
                            "a text may have at most %d shingles, but this has %zu; split it",
                            CISTERN_MAX_SHINGLES, n);
    *out = cistern_scratch_reuse(digester, &digester->tokens, n * sizeof **out, err);
    if (!*out)
        return CISTERN_ENOMEM;
    digester->tokens.size = n * sizeof **out;
    return CISTERN_OK;
}

static cistern_status spell_by_word(const struct cutter *cutter, struct words *words, size_t least,
                                    size_t most, cistern_error *err)
{
    const uint64_t *token = (const uint64_t *)cutter->digester->tokens.data;

    CISTERN_TRY(join_words(cutter->digester, words, err));
    for (size_t length = least; length <= most; length++)
        for (size_t i = 0; i + length <= words->n; i++)
            cutter->visit(
                cutter->context, *token++,
                slice(words->text, words->spans[i].begin, words->spans[i + length - 1].end));
    return CISTERN_OK;
}

static cistern_status cut_by_word(const struct cutter *cutter, struct words *words,
                                  struct cistern_shingle shingle, cistern_error *err)
{
    size_t n = words->n, least = CISTERN_MIN(shingle.least, n), most = CISTERN_MIN(shingle.most, n);
    uint64_t *tokens, *hashes = cistern_scratch_reuse(cutter->digester, &cutter->digester->spare,
                                                      n * sizeof *hashes, err);

    if (!hashes)
        return CISTERN_ENOMEM;
    CISTERN_TRY(make_room(cutter->digester, &tokens,
                          (most - least + 1) * (2 * n + 2 - least - most) / 2, err));
    for (size_t i = 0; i < n; i++)
        hashes[i] = fingerprint(slice(words->text, words->spans[i].begin, words->spans[i].end));

    /* Each length extends the one before: in place until it is the least that is wanted. */
    memcpy(tokens, hashes, (n - least + 1) * sizeof *tokens);
    for (size_t length = 2; length <= most; length++) {
        size_t count = n - CISTERN_MAX(length, least) + 1;
        uint64_t *longer = length <= least ? tokens : tokens + count + 1;

        for (size_t i = 0; i < count; i++)
            longer[i] = extend(tokens[i], hashes[i + length - 1]);
        tokens = longer;
    }
    return cutter->visit ? spell_by_word(cutter, words, least, most, err) : CISTERN_OK;
}

static size_t char_size(char first)
{
    uint8_t byte = (uint8_t)first;

    return 1U + (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
}

static size_t count_chars(cistern_text text)
{
    size_t at = cistern_skip_ascii(text, 0), n = at;

    for (; at < text.size; at++)
        n += (text.data[at] & 0xc0) != 0x80;
    return n;
}

/* What fingerprint() gives for each `length` bytes, if they are 8 at most. */
static void slide_over_ascii(uint64_t *tokens, size_t n, const char *text, size_t length)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * length);

    for (size_t i = 0; i < n; i++)
        tokens[i] = cistern_mix(cistern_load_8(text + i) & mask);
}

static void slide(const struct cutter *cutter, uint64_t *tokens, size_t n, cistern_text text,
                  size_t length)
{
    size_t begin = 0, end = 0;

    for (size_t i = 1; i < length; i++)
        end += char_size(text.data[end]);
    for (size_t i = 0; i < n; i++) {
        end += char_size(text.data[end]);
        tokens[i] = fingerprint(slice(text, begin, end));
        if (cutter->visit)
            cutter->visit(cutter->context, tokens[i], slice(text, begin, end));
        begin += char_size(text.data[begin]);
    }
}

static cistern_status cut_by_char(const struct cutter *cutter, struct words *words, size_t wanted,
                                  cistern_error *err)
{
    uint64_t *tokens;

    CISTERN_TRY(join_words(cutter->digester, words, err));
    size_t n_chars = count_chars(words->text), length = CISTERN_MIN(wanted, n_chars);
    size_t n = n_chars - length + 1;

    CISTERN_TRY(make_room(cutter->digester, &tokens, n, err));
    if (n_chars == words->text.size && length >= 1 && length <= 8 && !cutter->visit)
        slide_over_ascii(tokens, n, words->text.data, length);
    else
        slide(cutter, tokens, n, words->text, length);
    return CISTERN_OK;
}

cistern_status cistern_cut_shingles(struct cistern_digester *digester,
                                    struct cistern_shingle shingle, cistern_text text,
                                    cistern_token_visitor *visit, void *context, cistern_error *err)
{
    struct cutter cutter = { digester, visit, context };
    struct words words;

    CISTERN_TRY(find_words(digester, &words, text, CISTERN_KEEP_WORDS, err));
    if (words.n)
        return shingle.by_char ? cut_by_char(&cutter, &words, shingle.least, err)
                               : cut_by_word(&cutter, &words, shingle, err);

    CISTERN_TRY(find_words(digester, &words, text, CISTERN_KEEP_VISIBLE, err));
    if (!words.n)
        return cistern_fail(err, CISTERN_EINVAL,
                            "text is blank; it needs at least one visible character");
    return cut_by_char(&cutter, &words, SIZE_MAX, err);
}
