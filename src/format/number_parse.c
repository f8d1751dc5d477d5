/* Decimal text to float32. A double holds 29 bits more than a float32, so a product that is a few
 * units off in its last place still rounds the right way, unless it lies next to a tie. */
#include "format/number.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXACT_POWERS = 22, /* A double holds 10^22 exactly. */
    SPARE_BITS = DBL_MANT_DIG - FLT_MANT_DIG,
    MOST_ERROR = 16,      /* In units of a double's last place. */
    TELLING_DIGITS = 120, /* No tie between two float32 values has more. */
    HUGE_EXPONENT = 1 << 30
};

struct decimal {
    uint64_t digits;  /* The first 18 or so. */
    int64_t exponent; /* The value is about digits * 10^exponent. */
};

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

/* Takes the digits among the next eight bytes, and gives their number. Nothing branches on that, as
 * it varies at random. Each of three multiplications joins neighbouring groups. */
static inline unsigned take_word(uint64_t *digits, const char *at)
{
    static const uint32_t scales[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000
    };
    const uint64_t each = 0x0101010101010101;
    uint64_t word;

    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ '0' * each;

    uint64_t others = (word | (word + 6 * each)) & 0xf0 * each;
    unsigned n = ((unsigned)__builtin_ctzll(others >> 4 | 1ULL << 63) + 1) / 8;
    word = word << (32 - 4 * n) << (32 - 4 * n);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *digits = *digits * scales[n] + (uint32_t)(word * 10000 + (word >> 32));
    return n;
}

static inline const char *take_digits(struct decimal *number, const char *at, const char *end)
{
    for (; is_digit(at, end); at++) {
        if (number->digits < 100000000000000000)
            number->digits = number->digits * 10 + (uint64_t)(*at - '0');
        else
            number->exponent++;
    }
    return at;
}

static const char *take_fraction(struct decimal *number, const char *start, const char *end)
{
    const char *at = start;

    for (int i = 0; i < 2 && end - at >= 8 && number->digits < 10000000000; i++)
        at += take_word(&number->digits, at);
    at = take_digits(number, at, end);
    number->exponent -= at - start;
    return at > start ? at : nullptr;
}

static const char *take_exponent(struct decimal *number, const char *at, const char *end)
{
    bool negative = at < end && *at == '-';
    int64_t value = 0;

    at += at < end && (*at == '-' || *at == '+');
    if (!is_digit(at, end))
        return nullptr;
    for (; is_digit(at, end); at++)
        if (value < HUGE_EXPONENT)
            value = value * 10 + (*at - '0');
    number->exponent += negative ? -value : value;
    return at;
}

static bool round_quickly(float *out, struct decimal number)
{
    static const double powers[EXACT_POWERS + 1] = { 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                     1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                     1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };
    double value = (double)(int64_t)number.digits;
    uint64_t bits;

    if (number.exponent < -3 * EXACT_POWERS || number.exponent > EXACT_POWERS)
        return false;
    for (; number.exponent < -EXACT_POWERS; number.exponent += EXACT_POWERS)
        value /= powers[EXACT_POWERS];
    value =
        number.exponent < 0 ? value / powers[-number.exponent] : value * powers[number.exponent];
    if (value > FLT_MAX || (value < FLT_MIN && number.digits))
        return false;

    memcpy(&bits, &value, sizeof bits);
    *out = (float)value;
    return (bits - (1 << (SPARE_BITS - 1)) + MOST_ERROR) % (1 << SPARE_BITS) > 2 * MOST_ERROR;
}

/* strtof() needs a NUL, so it gets a copy: the digits that can tell, then a 1 if more follow. */
static float round_slowly(struct decimal number, const char *at, const char *end)
{
    char copy[TELLING_DIGITS + CISTERN_NUMBER_ROOM] = "0.";
    size_t size = 2;

    for (; at < end && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.' || (*at == '0' && size == 2))
            continue;
        if (size < TELLING_DIGITS)
            copy[size++] = *at;
        else if (*at != '0')
            copy[size - 1] = '1';
    }
    for (; number.digits; number.digits /= 10)
        number.exponent++;
    snprintf(copy + size, sizeof copy - size, "e%lld", (long long)number.exponent);
    return strtof(copy, nullptr);
}

const char *cistern_parse_float(float *out, const char *at, const char *end)
{
    static const float signs[] = { 1, -1 }; /* A branch on the sign would be a coin toss. */
    bool negative = at < end && *at == '-';
    const char *start = at + negative;
    struct decimal number = {};
    float size;

    if (!is_digit(start, end))
        return nullptr;
    at = *start == '0' ? start + 1 : take_digits(&number, start, end);
    if (at < end && *at == '.')
        at = take_fraction(&number, at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E'))
        at = take_exponent(&number, at + 1, end);
    if (!at)
        return nullptr;
    if (!round_quickly(&size, number))
        size = round_slowly(number, start, at);
    *out = size * signs[negative];
    return at;
}

[[gnu::flatten]]
size_t cistern_parse_floats(float *out, const char **next, const char *end)
{
    size_t n = 0;

    for (const char *at = *next; (at = cistern_parse_float(&out[n], at, end)); n++) {
        if (end - at < 2 || *at != ',' || isinf(out[n]))
            break;
        at++;
        while (at < end && *at == ' ')
            at++;
        *next = at;
    }
    return n;
}

bool cistern_parse_integer(uint64_t *out, cistern_text text)
{
    uint64_t value = 0;

    for (size_t i = 0; i < text.size; i++)
        if (!is_digit(text.data + i, text.data + text.size) || ckd_mul(&value, value, 10) ||
            ckd_add(&value, value, text.data[i] - '0'))
            return false;
    *out = value;
    return text.size > 0;
}
