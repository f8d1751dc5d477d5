/* Normalises text and finds its words. ASCII needs neither tables nor context, so runs of it go 16
 * bytes at a time. The rest goes through utf8proc in short windows, because its ordering of marks
 * is quadratic: as in Unicode's stream-safe format, only runs of over 30 marks can tell. */
#include "item/fold.h"

#include "base/error.h"
#include "base/util.h"
#include "item/utf8.h"

enum {
    ZERO_WIDTH_SPACE = 0x200b,
    ZERO_WIDTH_JOINER = 0x200d,
    LONGEST_EXPANSION = 18, /* Code points, from U+FDFA. */
    MOST_GROWTH = 11,       /* In bytes, likewise. */
    USUAL_WINDOW = 16,
    FULL_WINDOW = 64,
    MAX_FOLDED_BYTES = 2 * CISTERN_MAX_ITEM_BYTES
};

enum kind {
    BLANK,
    SYMBOL,
    LETTER, /* Or digit. */
    MARK,
    SPACELESS,
    EMOJI,
    FLAG_HALF,
    EMOJI_TRAIT, /* A skin tone, or the tag of a region's flag. */
    JOINER,
    INVISIBLE
};

struct folder {
    struct cistern_buffer *out;
    enum cistern_keep keep;
    enum kind word; /* What the text so far ends in. JOINER: an emoji and a joiner, unwritten. */
    size_t n_codes;
    int32_t codes[FULL_WINDOW];
};

/* Unicode's line-breaking classes ID and SA, by block. utf8proc does not know scripts. */
static const struct {
    int32_t first, last;
} spaceless_blocks[] = {
    { 0x0e00, 0x0eff },   /* Thai, Lao */
    { 0x1000, 0x109f },   /* Myanmar */
    { 0x1780, 0x17ff },   /* Khmer */
    { 0x1950, 0x19df },   /* Tai Le, New Tai Lue */
    { 0x1a20, 0x1aaf },   /* Tai Tham */
    { 0x3000, 0x312f },   /* Iteration marks, kana, Bopomofo */
    { 0x31a0, 0xa4cf },   /* Han, Yi */
    { 0xa9e0, 0xa9ff },   /* Myanmar */
    { 0xaa60, 0xaadf },   /* Myanmar, Tai Viet */
    { 0xf900, 0xfaff },   /* Han */
    { 0x17000, 0x1b2ff }, /* Tangut, Khitan, kana, Nushu */
    { 0x20000, 0x3ffff }, /* Han */
};

static enum kind kind_of_letter(int32_t code)
{
    for (size_t i = 0; i < CISTERN_COUNT(spaceless_blocks) && code >= spaceless_blocks[i].first;
         i++)
        if (code <= spaceless_blocks[i].last)
            return SPACELESS;
    return LETTER;
}

static enum kind kind_of_category(int32_t code, int category)
{
    if (category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_NO)
        return LETTER;
    if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME)
        return MARK;
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL)
        return kind_of_letter(code);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC ? BLANK : SYMBOL;
}

static enum kind kind_of(int32_t code)
{
    const utf8proc_property_t *property = utf8proc_get_property(code);

    if (code == ZERO_WIDTH_SPACE)
        return BLANK;
    if (code == ZERO_WIDTH_JOINER)
        return JOINER;
    if ((code >= 0x1f3fb && code <= 0x1f3ff) || (code >= 0xe0020 && code <= 0xe007f))
        return EMOJI_TRAIT;
    if (property->ignorable)
        return INVISIBLE;
    if (property->boundclass == UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC)
        return EMOJI;
    if (property->boundclass == UTF8PROC_BOUNDCLASS_REGIONAL_INDICATOR)
        return FLAG_HALF;
    return kind_of_category(code, property->category);
}

static bool is_tag(int32_t code)
{
    return code >= 0xe0000;
}

bool cistern_is_spaceless(cistern_text word)
{
    size_t at = 0;

    return word.data[0] & 0x80 && kind_of(cistern_next_code(word, &at)) == SPACELESS;
}

bool cistern_is_blank(cistern_text text)
{
    for (size_t at = 0; at < text.size;) {
        int32_t code = cistern_next_code(text, &at);
        enum kind kind = code < 0 ? SYMBOL : kind_of(code);

        if (kind != BLANK && kind != INVISIBLE && kind != JOINER &&
            !(kind == EMOJI_TRAIT && is_tag(code)))
            return false;
    }
    return true;
}

/* ---- Normalised code points to words ---- */

static bool continues(enum kind word, enum kind next)
{
    switch (next) {
    case LETTER:
        return word == LETTER;
    case MARK:
        return word != BLANK;
    case EMOJI:
        return word == JOINER;
    case FLAG_HALF:
        return word == FLAG_HALF;
    case EMOJI_TRAIT:
        return word == EMOJI;
    default:
        return false;
    }
}

/* Writes at most 8 bytes, and gives their end. */
static uint8_t *put_code(struct folder *folder, uint8_t *to, int32_t code)
{
    enum kind kind = kind_of(code), word = folder->word;

    if (kind == SYMBOL)
        kind = folder->keep == CISTERN_KEEP_VISIBLE ? LETTER : BLANK;
    if (kind == JOINER && word == EMOJI)
        folder->word = JOINER;
    if (kind == JOINER || (kind == EMOJI_TRAIT && is_tag(code) && word != EMOJI))
        return to;

    bool continued = continues(word, kind);
    if (!continued && word != BLANK)
        *to++ = ' ';
    if (continued && kind == EMOJI)
        to += utf8proc_encode_char(ZERO_WIDTH_JOINER, to);
    if (kind == MARK)
        folder->word = continued ? word : LETTER;
    else
        folder->word = kind == EMOJI_TRAIT || (kind == FLAG_HALF && continued) ? EMOJI : kind;
    return kind == BLANK ? to : to + utf8proc_encode_char(code, to);
}

/* Composes and writes the window. */
static void flush(struct folder *folder)
{
    size_t n = folder->n_codes;
    uint8_t *start = cistern_buffer_room(folder->out, 8 * n), *to = start;
    utf8proc_ssize_t n_composed = utf8proc_normalize_utf32(folder->codes, (utf8proc_ssize_t)n,
                                                           UTF8PROC_COMPOSE | UTF8PROC_STABLE);

    for (utf8proc_ssize_t i = 0; start && i < n_composed; i++)
        to = put_code(folder, to, folder->codes[i]);
    folder->out->size += (size_t)(to - start);
    folder->n_codes = 0;
}

/* ---- Code points to normalised ones ---- */

/* Only marks and the later parts of a Hangul syllable compose with what comes before them. */
static bool stands_alone(int32_t code)
{
    return kind_of(code) != MARK && (code < 0x1160 || code > 0x11ff);
}

static void add_decomposed(struct folder *folder, int32_t code)
{
    int rank = utf8proc_get_property(code)->combining_class;

    if (folder->n_codes >= FULL_WINDOW || (folder->n_codes >= USUAL_WINDOW && stands_alone(code)))
        flush(folder);

    size_t at = folder->n_codes++;
    for (; rank && at && utf8proc_get_property(folder->codes[at - 1])->combining_class > rank; at--)
        folder->codes[at] = folder->codes[at - 1];
    folder->codes[at] = code;
}

static void add_code(struct folder *folder, int32_t code)
{
    int32_t parts[LONGEST_EXPANSION];

    if (utf8proc_get_property(code)->ignorable && kind_of(code) == INVISIBLE)
        return;
    utf8proc_ssize_t n =
        utf8proc_decompose_char(code, parts, LONGEST_EXPANSION,
                                UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, nullptr);
    for (utf8proc_ssize_t i = 0; i < CISTERN_MIN(n, LONGEST_EXPANSION); i++)
        add_decomposed(folder, parts[i]);
}

/* Folds one character and all that follow it up to the next in ASCII. */
static cistern_status fold_unicode(struct folder *folder, cistern_text text, size_t *at,
                                   cistern_error *err)
{
    folder->word = LETTER;
    do {
        int32_t code = cistern_next_code(text, at);

        if (code < 0)
            return cistern_fail(err, CISTERN_EINVAL,
                                "text must be UTF-8, but byte %zu (0x%02x) is not", *at + 1,
                                (uint8_t)text.data[*at]);
        if (folder->out->size > MAX_FOLDED_BYTES)
            return cistern_fail(err, CISTERN_EINVAL,
                                "text may grow to at most %d MiB when normalised; split it",
                                MAX_FOLDED_BYTES >> 20);
        add_code(folder, code);
    } while (*at < text.size && text.data[*at] & 0x80);
    flush(folder);
    if (folder->word != LETTER)
        cistern_buffer_append(folder->out, " ", 1);
    return CISTERN_OK;
}

/* ---- ASCII ---- */

typedef int8_t block __attribute__((vector_size(16)));

static block fold_block(block bytes, enum cistern_keep keep)
{
    block lower = bytes | 0x20;
    block letter = (lower >= 'a') & (lower <= 'z');
    block other = keep == CISTERN_KEEP_WORDS ? (bytes >= '0') & (bytes <= '9')
                                             : (bytes > ' ') & (bytes <= '~');

    return (letter & lower) | (~letter & other & bytes) | (~(letter | other) & ' ');
}

static void fold_ascii(struct folder *folder, const char *from, size_t size)
{
    char *to = cistern_buffer_room(folder->out, size + sizeof(block));
    enum cistern_keep keep = folder->keep;

    if (!to)
        return;
    folder->out->size += size;
    if (size < sizeof(block)) {
        memset(to, 0, sizeof(block));
        from = memcpy(to, from, size);
        size = sizeof(block);
    }
    for (size_t done = 0; done < size; done += sizeof(block)) {
        size_t at = CISTERN_MIN(done, size - sizeof(block));
        block bytes;

        memcpy(&bytes, from + at, sizeof bytes);
        bytes = fold_block(bytes, keep);
        memcpy(to + at, &bytes, sizeof bytes);
    }
}

size_t cistern_most_folded(size_t size)
{
    return CISTERN_MIN(size * MOST_GROWTH, size + MAX_FOLDED_BYTES) + CISTERN_FOLD_PADDING;
}

cistern_status cistern_fold(struct cistern_buffer *out, cistern_text text, enum cistern_keep keep,
                            cistern_error *err)
{
    struct folder folder;

    folder.out = out;
    folder.keep = keep;
    folder.n_codes = 0;
    cistern_buffer_clear(out);
    for (size_t at = 0; at < text.size;) {
        size_t end = cistern_skip_ascii(text, at);

        /* The last ASCII character may compose with a mark that follows it. */
        if (end < text.size && end > at)
            end--;
        fold_ascii(&folder, text.data + at, end - at);
        at = end;
        if (at < text.size)
            CISTERN_TRY(fold_unicode(&folder, text, &at, err));
    }

    char *padding = cistern_buffer_room(out, CISTERN_FOLD_PADDING);
    if (!padding)
        return cistern_no_memory(err);
    memset(padding, ' ', CISTERN_FOLD_PADDING);
    return CISTERN_OK;
}
