/* The inside of JSON strings: finding what is not plain, and undoing escapes. */
#include "format/json_text.h"

#include <endian.h>
#include <nettle/base16.h>
#include <string.h>
#include <utf8proc.h>

enum {
    UNIT_SIZE = 6, /* \uXXXX */
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATES = 0x400
};

const char *cistern_json_plain_end(const char *at, const char *end, bool ascii)
{
    typedef uint8_t block [[gnu::vector_size(16)]];
    const uint8_t n_plain = (ascii ? 128 : 256) - ' ';

    for (block bytes; (size_t)(end - at) >= sizeof bytes; at += sizeof bytes) {
        uint64_t halves[2];

        memcpy(&bytes, at, sizeof bytes);
        block special = (block)((bytes - ' ' >= n_plain) | (bytes == '"') | (bytes == '\\'));
        memcpy(halves, &special, sizeof halves);
        if (halves[0] | halves[1]) {
            bool second = halves[0] == 0;

            return at + 8 * second + __builtin_ctzll(le64toh(halves[second])) / 8;
        }
    }
    for (; at < end; at++) {
        unsigned char c = (unsigned char)*at;

        if (c < ' ' || c == '"' || c == '\\' || (ascii && c > 127))
            break;
    }
    return at;
}

/* The value of a \uXXXX, or -1. */
static int32_t code_unit(const char *at, const char *end)
{
    struct base16_decode_ctx hex;
    uint8_t bytes[3];
    size_t size = 0;

    if (end - at < UNIT_SIZE || at[0] != '\\' || at[1] != 'u')
        return -1;
    base16_decode_init(&hex);
    if (!base16_decode_update(&hex, &size, bytes, 4, at + 2) || size != 2)
        return -1;
    return bytes[0] << 8 | bytes[1];
}

static bool is_surrogate(int32_t unit, int32_t first)
{
    return unit >= first && unit < first + SURROGATES;
}

size_t cistern_json_escape(int32_t *code, const char *at, const char *end)
{
    static const char meanings[256] = { ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t' };

    *code = end - at >= 2 ? (unsigned char)meanings[(unsigned char)at[1]] : 0;
    if (*code)
        return 2;
    *code = code_unit(at, end);
    if (!is_surrogate(*code, HIGH_SURROGATE))
        return *code < 0 || is_surrogate(*code, LOW_SURROGATE) ? 0 : UNIT_SIZE;

    int32_t low = code_unit(at + UNIT_SIZE, end);
    *code = 0x10000 + (*code - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE);
    return is_surrogate(low, LOW_SURROGATE) ? 2 * UNIT_SIZE : 0;
}

size_t cistern_json_unescape(char *out, cistern_text written)
{
    const char *at = written.data, *end = at + written.size;
    size_t size = 0;

    while (at < end) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        size_t plain = (size_t)((escape ? escape : end) - at);
        int32_t code;

        memcpy(out + size, at, plain);
        size += plain;
        if (!escape)
            break;
        at = escape + cistern_json_escape(&code, escape, end);
        size += (size_t)utf8proc_encode_char(code, (utf8proc_uint8_t *)out + size);
    }
    return size;
}
