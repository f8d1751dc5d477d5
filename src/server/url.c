/* Percent escapes, and items as a URL spells them. */
#include "server/url.h"

#include <ctype.h>
#include <math.h>

#include "base/util.h"
#include "format/number.h"

static int hex_value(char digit)
{
    return (digit & 0xf) + (digit > '9' ? 9 : 0);
}

cistern_status url_decode(cistern_text *out, char *text, bool query, cistern_error *err)
{
    char *to = text;

    for (const char *from = text;;) {
        size_t plain = strcspn(from, query ? "%+" : "%");

        memmove(to, from, plain);
        to += plain;
        from += plain;
        if (*from == '\0')
            break;
        if (*from == '+') {
            *to++ = ' ';
            from++;
        } else if (isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
            *to++ = (char)(hex_value(from[1]) << 4 | hex_value(from[2]));
            from += 3;
        } else {
            return cistern_fail(err, CISTERN_EINVAL,
                                "the URL has a bad escape, \"%.3s\"; write a %% itself as %%25",
                                from);
        }
    }
    *to = '\0';
    *out = (cistern_text){ text, (size_t)(to - text) };
    return CISTERN_OK;
}

static const char *pass_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* One element, "1.5" or with an index "9:1.5". Gives its end, or NULL. */
static const char *read_element(float *value, uint32_t *index, const char *at, const char *end)
{
    at = pass_spaces(at);
    if (index) {
        cistern_text digits = { at, strspn(at, "0123456789") };
        uint64_t whole;

        if (!cistern_parse_integer(&whole, digits) || whole > UINT32_MAX || at[digits.size] != ':')
            return NULL;
        *index = (uint32_t)whole;
        at += digits.size + 1;
    }
    at = cistern_parse_float(value, at, end);
    return at && isfinite(*value) ? pass_spaces(at) : NULL;
}

static cistern_status read_numbers(cistern_item *item, char *text, size_t size,
                                   struct cistern_arena *arena, cistern_error *err)
{
    bool sparse = item->type == CISTERN_SPARSE;
    bool bracketed = size >= 2 && text[0] == '[' && text[size - 1] == ']';
    const char *at = text + bracketed, *end = text + size - bracketed;
    float *values = cistern_arena_take(arena, (size / 2 + 1) * sizeof *values);
    uint32_t *indices = sparse ? cistern_arena_take(arena, (size / 2 + 1) * sizeof *indices) : NULL;

    if (!values || (sparse && !indices))
        return cistern_no_memory(err);
    /* The "+" of 1e+20 is seldom escaped, and so has become a space. */
    for (char *space = text; (space = strchr(space, ' ')); space++)
        if (space > text && tolower((unsigned char)space[-1]) == 'e')
            *space = '+';

    item->values = values;
    item->indices = indices;
    for (size_t n = 0;; n++) {
        const char *after = read_element(&values[n], sparse ? &indices[n] : NULL, at, end);

        if (!after || (after < end && *after != ','))
            return cistern_fail(err, CISTERN_EINVAL, "element %zu, \"%.*s\", is wrong; write %s",
                                n + 1, (int)CISTERN_MIN(strcspn(at, ","), 40), at,
                                sparse ? "sparse=9:1.5,4:2, with indices below 2^32"
                                       : "vector=1,0.5,-2, with numbers that fit float32");
        item->n_values = n + 1;
        if (after >= end)
            return CISTERN_OK;
        at = after + 1;
    }
}

cistern_status url_content(cistern_item *item, cistern_type type, char *value, size_t size,
                           struct cistern_arena *arena, cistern_error *err)
{
    if (item->type != CISTERN_NO_TYPE)
        return cistern_fail(err, CISTERN_EINVAL, "give only one of vector, sparse, set and text");
    item->type = type;
    if (type == CISTERN_DENSE || type == CISTERN_SPARSE)
        return read_numbers(item, value, size, arena, err);

    item->content = (cistern_text){ value, size };
    if (type == CISTERN_TEXT || size == 0)
        return CISTERN_OK;
    if (strlen(value) < size)
        return cistern_fail(err, CISTERN_EINVAL, "a member of a set must not hold %%00");
    for (char *comma = value; (comma = strchr(comma, ',')); comma++)
        *comma = '\0';
    item->content.size++;
    return CISTERN_OK;
}
