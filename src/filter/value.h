/* The values that filters compare, in one order: by type, and then within it. */
#ifndef CISTERN_FILTER_VALUE_H
#define CISTERN_FILTER_VALUE_H

#include "base/util.h"

enum cistern_value_type {
    CISTERN_VALUE_NULL,
    CISTERN_VALUE_BOOLEAN,
    CISTERN_VALUE_NUMBER,
    CISTERN_VALUE_STRING
};

/* A value has one form only: a number is `real` just when no int64_t equals it. */
struct cistern_value {
    uint8_t type;
    bool is_real;
    uint32_t size; /* Of a string. */
    union {
        int64_t integer; /* Also 0 for null, and 0 or 1 for a boolean. */
        double real;
        const char *string; /* Borrowed. */
    };
};

static inline struct cistern_value cistern_integer_value(int64_t integer)
{
    return (struct cistern_value){ .type = CISTERN_VALUE_NUMBER, .integer = integer };
}

static inline struct cistern_value cistern_real_value(double real)
{
    if (real >= -0x1p63 && real < 0x1p63 && (double)(int64_t)real == real)
        return cistern_integer_value((int64_t)real);
    return (struct cistern_value){ .type = CISTERN_VALUE_NUMBER, .is_real = true, .real = real };
}

static inline struct cistern_value cistern_string_value(const char *string, size_t size)
{
    return (struct cistern_value){ .type = CISTERN_VALUE_STRING,
                                   .size = (uint32_t)size,
                                   .string = string };
}

static inline cistern_text cistern_value_text(const struct cistern_value *value)
{
    return (cistern_text){ value->string, value->size };
}

/* Takes pointers to values, as qsort() gives them. */
static inline int cistern_value_compare(const void *left, const void *right)
{
    const struct cistern_value *a = left, *b = right;

    if (a->type != b->type)
        return a->type - b->type;
    if (a->type == CISTERN_VALUE_STRING)
        return cistern_text_compare(cistern_value_text(a), cistern_value_text(b));
    if (!a->is_real && !b->is_real)
        return (a->integer > b->integer) - (a->integer < b->integer);

    /* Rounding an integer can make it equal to only one real, 2^63, which is above them all. */
    double x = a->is_real ? a->real : (double)a->integer,
           y = b->is_real ? b->real : (double)b->integer;
    return x == y ? a->is_real - b->is_real : (x > y) - (x < y);
}

#endif
