/* Numbers to their shortest decimal text. The reals that round to a value form an interval. Scaled
 * by a power of ten, exactly, in 128 bits, it holds some integers, and digits are dropped from
 * these for as long as one is left. */
#include "format/number.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

typedef unsigned __int128 wide;

enum {
    MOST_DIGITS = 24,
    COPIED = 24,   /* Copies of a fixed size cost a few instructions, and no call. */
    MOST_ZEROS = 5 /* After "0.", before an exponent is used. */
};

struct precision {
    int bits;   /* Of the significand. */
    int digits; /* That always suffice. */
};

struct decimal {
    uint64_t digits;
    int places; /* The value is digits / 10^places. */
};

static const uint64_t powers_of_five[] = { 1,
                                           5,
                                           25,
                                           125,
                                           625,
                                           3125,
                                           15625,
                                           78125,
                                           390625,
                                           1953125,
                                           9765625,
                                           48828125,
                                           244140625,
                                           1220703125,
                                           6103515625,
                                           30517578125,
                                           152587890625,
                                           762939453125,
                                           3814697265625,
                                           19073486328125,
                                           95367431640625,
                                           476837158203125,
                                           2384185791015625,
                                           11920928955078125,
                                           59604644775390625,
                                           298023223876953125,
                                           1490116119384765625,
                                           7450580596923828125 };

static uint64_t power_of_ten(int exponent)
{
    return powers_of_five[exponent] << exponent;
}

/* Splits into halves, quarters and digits, in all lanes of a word at once. */
static inline void put_eight_digits(char *out, uint64_t value)
{
    uint64_t word = value / 10000 | value % 10000 << 32;
    uint64_t high = word * 10486 >> 20 & 0x0000007f0000007f;

    word = high | (word - high * 100) << 16;
    high = word * 103 >> 10 & 0x000f000f000f000f;
    word = htole64(high | (word - high * 10) << 8 | 0x3030303030303030);
    memcpy(out, &word, sizeof word);
}

static inline void put_sixteen_digits(char *out, uint64_t value)
{
    put_eight_digits(out, value / 100000000);
    put_eight_digits(out + 8, value % 100000000);
}

/* Writes the digits so that they end at `end`, and gives their number. */
static inline int put_digits(char *end, uint64_t value)
{
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* Times log10(2). */
    int count = guess + ((value | 1) >= power_of_ten(guess));

    put_sixteen_digits(end - 16, value % 10000000000000000);
    if (count > 16)
        put_eight_digits(end - 24, value / 10000000000000000);
    return count;
}

char *cistern_print_integer(char *out, uint64_t value)
{
    char text[MOST_DIGITS + COPIED];
    int count = put_digits(text + MOST_DIGITS, value);

    memcpy(out, text + MOST_DIGITS - count, COPIED);
    return out + count;
}

static inline uint64_t drop_digits(uint64_t value, int count)
{
    return (const uint64_t[]){ value, value / 10, value / 100 }[count];
}

/* False for a value so large or small that 128 bits do not hold the products. */
static inline bool shorten(struct decimal *out, double value, struct precision precision)
{
    const uint64_t leading = (uint64_t)1 << (DBL_MANT_DIG - 1);
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    int magnitude = (int)(bits / leading) - (DBL_MAX_EXP - 1);
    int places = precision.digits - 1 - (magnitude * 78913 >> 18);
    int shift = precision.bits + 1 - magnitude - places;
    if (places < 0 || places >= (int)CISTERN_COUNT(powers_of_five) || shift < 1 || shift > 63)
        return false;

    /* In quarters of the last place. Ties round to even, so an odd value loses its bounds. */
    uint64_t significand = (bits % leading | leading) >> (DBL_MANT_DIG - precision.bits);
    uint64_t quarter = powers_of_five[places], odd = significand & 1;
    wide middle = (wide)(4 * significand) * quarter;
    uint64_t below = (uint64_t)((middle - (bits % leading ? 2 : 1) * quarter + odd - 1) >> shift);
    uint64_t last = (uint64_t)((middle + 2 * quarter - odd) >> shift);
    uint64_t twice = (uint64_t)(middle >> (shift - 1));

    for (; below / 1000 < last / 1000; places -= 3) {
        below /= 1000;
        last /= 1000;
        twice /= 1000;
    }

    /* Most values lose up to two digits, at random, so these steps are chosen without a branch. */
    int drop = (below / 10 < last / 10) + (below / 100 < last / 100);
    below = drop_digits(below, drop);
    last = drop_digits(last, drop);
    twice = drop_digits(twice, drop);
    places -= drop;
    out->digits = CISTERN_MIN(CISTERN_MAX((twice + 1) / 2, below + 1), last);
    out->places = places;
    return true;
}

static inline char *print_decimal(char *out, struct decimal number)
{
    char text[MOST_DIGITS + COPIED];
    int count = put_digits(text + MOST_DIGITS, number.digits), whole = count - number.places;
    const char *digits = text + MOST_DIGITS - count;

    if (whole <= 0 && whole >= -MOST_ZEROS) {
        memcpy(out, "0.00000", 8);
        memcpy(out + 2 - whole, digits, COPIED);
        return out + 2 - whole + count;
    }

    int before = whole > 0 && whole <= count ? whole : 1;
    memcpy(out, digits, COPIED);
    out[before] = '.';
    memcpy(out + before + 1, digits + before, COPIED);
    out += count + (before < count);
    if (before == whole)
        return out;
    *out++ = 'e';
    if (whole < before)
        *out++ = '-';
    return cistern_print_integer(out, (uint64_t)abs(whole - before));
}

/* What most of an embedding looks like: "0.", then at most 16 places, which are written in place.
 */
static inline char *print_fraction(char *out, struct decimal number)
{
    out[0] = '0';
    out[1] = '.';
    put_sixteen_digits(out + 2, number.digits * power_of_ten(16 - number.places));
    return out + 2 + number.places;
}

static char *print_slowly(char *out, double value, struct precision precision)
{
    bool single = precision.bits == FLT_MANT_DIG;
    int digits = value < (single ? FLT_MIN : DBL_MIN) ? 1 : single ? FLT_DIG : DBL_DIG;

    for (;; digits++) {
        int size = snprintf(out, CISTERN_NUMBER_ROOM - 1, "%.*g", digits, value);

        if (digits >= precision.digits ||
            (single ? strtof(out, nullptr) : strtod(out, nullptr)) == value)
            return out + size;
    }
}

static inline char *print_real(char *out, double value, struct precision precision)
{
    struct decimal number;

    *out = '-';
    out += signbit(value) != 0;
    value = fabs(value);
    if (value < (double)((int64_t)1 << precision.bits) && value == (double)(int64_t)value)
        return cistern_print_integer(out, (uint64_t)(int64_t)value);
    if (!shorten(&number, value, precision))
        return print_slowly(out, value, precision);
    if (value < 1 && value > 1e-6 && number.places <= 16)
        return print_fraction(out, number);
    return print_decimal(out, number);
}

[[gnu::flatten]]
char *cistern_print_float(char *out, float value)
{
    return print_real(out, value, (struct precision){ FLT_MANT_DIG, FLT_DECIMAL_DIG });
}

char *cistern_print_double(char *out, double value)
{
    return print_real(out, value, (struct precision){ DBL_MANT_DIG, DBL_DECIMAL_DIG });
}
