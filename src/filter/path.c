/* An index reads one field from millions of rows, so this steps over the rest instead of parsing
 * it. It trusts the text, which cistern_check_metadata() has passed: an object's closing brace ends
 * every scan. Whatever needs decoding goes to jansson. */
#include "filter/path.h"

#include <float.h>

#include "filter/json.h"

enum {
    SAFE_DIGITS = 18 /* So many always fit an int64_t. */
};

struct walk {
    const char *at;
    struct cistern_found *found;
    bool exists;
};

/* Passes spaces, commas and colons, and gives the character after them. */
static char peek(struct walk *walk)
{
    while ((uint8_t)*walk->at <= ' ' || *walk->at == ',' || *walk->at == ':')
        walk->at++;
    return *walk->at;
}

/* Passes a string, and says whether it has escapes. */
static bool skip_string(struct walk *walk)
{
    const char *at = walk->at + 1;
    bool escaped = false;

    for (; *at != '"'; at++)
        if (*at == '\\') {
            escaped = true;
            at++;
        }
    walk->at = at + 1;
    return escaped;
}

static void skip_bare_word(struct walk *walk)
{
    while (*walk->at > ' ' && *walk->at != ',' && *walk->at != ']' && *walk->at != '}')
        walk->at++;
}

static void skip_value(struct walk *walk)
{
    int depth = 0;

    do {
        char next = peek(walk);
        int step = (next == '{' || next == '[') - (next == '}' || next == ']');

        depth += step;
        if (step)
            walk->at++;
        else if (next == '"')
            skip_string(walk);
        else
            skip_bare_word(walk);
    } while (depth);
}

/* The digits and their power of ten are exact as doubles, so their quotient is rounded rightly. */
static bool read_short_number(struct cistern_value *out, const char *at, const char *end)
{
    bool negative = *at == '-';
    int64_t digits = 0, scale = 0;

    if (end - at > SAFE_DIGITS)
        return false;
    for (at += negative; at < end; at++) {
        if (*at == '.') {
            scale = 1;
        } else if (*at >= '0' && *at <= '9') {
            digits = 10 * digits + (*at - '0');
            scale *= 10;
        } else {
            return false;
        }
    }
    if (scale && digits > (int64_t)1 << DBL_MANT_DIG)
        return false;
    digits = negative ? -digits : digits;
    *out =
        scale ? cistern_real_value((double)digits / (double)scale) : cistern_integer_value(digits);
    return true;
}

static bool read_word(struct cistern_value *out, char first)
{
    *out =
        (struct cistern_value){ .type = first == 'n' ? CISTERN_VALUE_NULL : CISTERN_VALUE_BOOLEAN,
                                .integer = first == 't' };
    return first == 'n' || first == 't' || first == 'f';
}

static struct cistern_value read_scalar(struct walk *walk)
{
    const char *start = walk->at;
    struct cistern_value value;

    if (*start != '"') {
        skip_bare_word(walk);
        if (read_short_number(&value, start, walk->at) || read_word(&value, *start))
            return value;
    } else if (!skip_string(walk)) {
        return cistern_string_value(start + 1, (size_t)(walk->at - start) - 2);
    }

    json_t *json =
        json_loadb(start, (size_t)(walk->at - start), JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
    if (!json || !cistern_value_of(&value, &walk->found->strings, json)) {
        walk->found->values.failed = true;
        value = cistern_string_value("", 0);
    }
    json_decref(json);
    return value;
}

static void read_value(struct walk *walk, cistern_text path);

static void read_member(struct walk *walk, cistern_text path)
{
    struct cistern_value key = read_scalar(walk);
    bool leads = key.size <= path.size && (key.size == path.size || path.data[key.size] == '.') &&
                 memcmp(key.string, path.data, key.size) == 0;

    if (!leads) {
        skip_value(walk);
    } else if (key.size < path.size) {
        read_value(walk, (cistern_text){ path.data + key.size + 1, path.size - key.size - 1 });
    } else {
        walk->exists = true;
        read_value(walk, (cistern_text){});
    }
}

/* `path` is what is left to follow, and absent once the field is reached. */
static void read_value(struct walk *walk, cistern_text path)
{
    char first = peek(walk);

    if (first == '[') {
        for (walk->at++; peek(walk) != ']';)
            read_value(walk, path);
        walk->at++;
    } else if (first == '{' && path.data) {
        for (walk->at++; peek(walk) != '}';)
            read_member(walk, path);
        walk->at++;
    } else if (first == '{' || path.data) {
        skip_value(walk);
    } else {
        struct cistern_value value = read_scalar(walk);

        cistern_buffer_append(&walk->found->values, &value, sizeof value);
    }
}

bool cistern_find_field(struct cistern_found *found, cistern_text metadata, cistern_text path)
{
    struct walk walk = { .at = metadata.data, .found = found };

    if (metadata.data && metadata.size)
        read_value(&walk, path);
    return walk.exists;
}

void cistern_found_free(struct cistern_found *found)
{
    cistern_buffer_free(&found->values);
    cistern_arena_free(&found->strings);
}
