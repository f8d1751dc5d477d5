/* Percent escapes, and items as a URL spells them. */
#include "server/url.h"

#include <ctype.h>

#include "base/util.h"
#include "format/plain.h"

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

/* The "+" of 1e+20 is seldom escaped, and so has become a space. */
static void restore_plus_signs(char *numbers)
{
    for (char *space = numbers; (space = strchr(space, ' ')); space++)
        if (space > numbers && tolower((unsigned char)space[-1]) == 'e')
            *space = '+';
}

cistern_status url_content(cistern_item *item, cistern_type type, char *value, size_t size,
                           struct cistern_arena *arena, cistern_error *err)
{
    if (item->type != CISTERN_NO_TYPE)
        return cistern_fail(err, CISTERN_EINVAL, "give only one of vector, sparse, set and text");
    if (type == CISTERN_DENSE || type == CISTERN_SPARSE) {
        restore_plus_signs(value);
        return cistern_plain_content(item, type, (cistern_text){ value, size }, arena, err);
    }
    item->type = type;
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
