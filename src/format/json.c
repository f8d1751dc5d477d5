/* The JSON scanner. Every read is checked against `end`: the text need not end in a NUL. */
#include "format/json.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/util.h"
#include "format/json_text.h"
#include "format/number.h"

static const char *const kind_names[] = {
    [CISTERN_JSON_INVALID] = "a value", [CISTERN_JSON_OBJECT] = "an object",
    [CISTERN_JSON_ARRAY] = "an array",  [CISTERN_JSON_STRING] = "a string",
    [CISTERN_JSON_NUMBER] = "a number", [CISTERN_JSON_BOOLEAN] = "true or false",
    [CISTERN_JSON_NULL] = "null",
};

/* ---- Moving, and failing ---- */

static bool starts_with(const struct cistern_json *json, const char *word)
{
    return (size_t)(json->end - json->at) >= strlen(word) && !memcmp(json->at, word, strlen(word));
}

static bool accept_word(struct cistern_json *json, const char *word)
{
    bool found = starts_with(json, word);

    json->at += found ? strlen(word) : 0;
    return found;
}

/* The next character that is not white space, or NUL at the end. */
static inline char next_character(struct cistern_json *json)
{
    for (; json->at < json->end; json->at++) {
        char c = *json->at;

        if (c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t'))
            return c;
    }
    return '\0';
}

static inline bool accept(struct cistern_json *json, char wanted)
{
    bool found = next_character(json) == wanted;

    json->at += found;
    return found;
}

void cistern_json_stop(struct cistern_json *json, cistern_status status)
{
    if (status == CISTERN_OK)
        return;
    json->status = status;
    json->at = json->end;
}

static void fail_syntax(struct cistern_json *json, const char *wanted)
{
    size_t offset = (size_t)(json->at - json->start), left = (size_t)(json->end - json->at);

    if (left == 0)
        cistern_json_fail(json, "the JSON ends after %zu bytes, where %s should follow", offset,
                          wanted);
    else
        cistern_json_fail(json, "invalid JSON at byte %zu: expected %s, but found `%.*s`",
                          offset + 1, wanted, (int)CISTERN_MIN(left, 16), json->at);
}

struct cistern_json cistern_json_begin(cistern_text text, struct cistern_arena *arena,
                                       cistern_error *err)
{
    const char *start = text.data ? text.data : "";
    struct cistern_json json = { start, start, start + text.size, .arena = arena, .err = err };

    accept_word(&json, "\xef\xbb\xbf");
    if (starts_with(&json, "\xff\xfe") || starts_with(&json, "\xfe\xff") ||
        memchr(start, '\0', CISTERN_MIN(text.size, 2)))
        cistern_json_fail(&json, "the text looks like UTF-16, but JSON must be saved as UTF-8");
    if (starts_with(&json, "\x1f\x8b"))
        cistern_json_fail(&json, "this is gzip data; decompress it first");
    return json;
}

cistern_status cistern_json_end(struct cistern_json *json)
{
    next_character(json);
    if (json->at < json->end)
        fail_syntax(json, "nothing more");
    return json->status;
}

void *cistern_json_take(struct cistern_json *json, size_t size)
{
    void *memory = json->status ? nullptr : cistern_arena_take(json->arena, size);

    if (!memory && !json->status)
        cistern_json_stop(json, cistern_no_memory(json->err));
    return memory;
}

enum cistern_json_kind cistern_json_peek(struct cistern_json *json)
{
    char c = next_character(json);

    if (c == '-' || (c >= '0' && c <= '9'))
        return CISTERN_JSON_NUMBER;
    if (c == '"')
        return CISTERN_JSON_STRING;
    if (c == '{' || c == '[')
        return c == '{' ? CISTERN_JSON_OBJECT : CISTERN_JSON_ARRAY;
    if (starts_with(json, "true") || starts_with(json, "false"))
        return CISTERN_JSON_BOOLEAN;
    return starts_with(json, "null") ? CISTERN_JSON_NULL : CISTERN_JSON_INVALID;
}

bool cistern_json_expect(struct cistern_json *json, enum cistern_json_kind kind, const char *what)
{
    enum cistern_json_kind found = cistern_json_peek(json);

    if (found == CISTERN_JSON_INVALID)
        fail_syntax(json, kind_names[kind]);
    else if (found != kind)
        cistern_json_fail(json, "%s must be %s, not %s", what, kind_names[kind], kind_names[found]);
    return json->status == CISTERN_OK;
}

/* ---- Strings ---- */

/* Passes over the escape or the character at `at`, which is not plain. */
static void pass_special(struct cistern_json *json)
{
    const char *at = json->at;
    utf8proc_int32_t code;
    utf8proc_ssize_t size =
        *at == '\\' ? (utf8proc_ssize_t)cistern_json_escape(&code, at, json->end)
                    : utf8proc_iterate((const utf8proc_uint8_t *)at, json->end - at, &code);

    if (*at == '\\' && size == 0)
        fail_syntax(json, "an escape such as \\n or \\u00e9, with surrogates in pairs");
    else if (size <= 0)
        cistern_json_fail(json, "byte %zu is not UTF-8; save the text as UTF-8",
                          (size_t)(at - json->start) + 1);
    else if ((unsigned char)*at < ' ')
        fail_syntax(json, "a closing quote, or an escape in place of a control character");
    else
        json->at += size;
}

/* From the opening quote: what is between the quotes, as written. */
static cistern_text pass_string(struct cistern_json *json, bool *escaped)
{
    const char *start = ++json->at;

    while ((json->at = cistern_json_plain_end(json->at, json->end, true)) < json->end) {
        if (*json->at == '"')
            return (cistern_text){ start, (size_t)(json->at++ - start) };
        *escaped |= *json->at == '\\';
        pass_special(json);
    }
    fail_syntax(json, "a closing quote");
    return (cistern_text){};
}

cistern_text cistern_json_string(struct cistern_json *json, const char *what)
{
    bool escaped = false;

    if (!cistern_json_expect(json, CISTERN_JSON_STRING, what))
        return (cistern_text){};
    cistern_text written = pass_string(json, &escaped);
    if (!escaped)
        return written;
    char *text = cistern_json_take(json, written.size);
    return (cistern_text){ text, text ? cistern_json_unescape(text, written) : 0 };
}

/* ---- Objects and arrays ---- */

bool cistern_json_enter(struct cistern_json *json, enum cistern_json_kind kind, const char *what)
{
    if (!cistern_json_expect(json, kind, what))
        return false;
    json->at++;
    json->just_entered = true;
    return true;
}

static inline bool next_within(struct cistern_json *json, char closing, const char *wanted)
{
    bool first = json->just_entered;

    json->just_entered = false;
    if (!first && accept(json, ','))
        return true;
    if (accept(json, closing))
        return false;
    if (!first)
        fail_syntax(json, wanted);
    return json->status == CISTERN_OK;
}

bool cistern_json_element(struct cistern_json *json)
{
    return next_within(json, ']', "a comma or ]");
}

bool cistern_json_member(struct cistern_json *json, cistern_text *key)
{
    if (!next_within(json, '}', "a comma or }"))
        return false;
    if (next_character(json) != '"')
        fail_syntax(json, "a key in double quotes");
    else if (key)
        *key = cistern_json_string(json, "a key");
    else
        pass_string(json, &(bool){ false });
    if (!accept(json, ':'))
        fail_syntax(json, "a colon");
    return json->status == CISTERN_OK;
}

static cistern_status refuse_unknown(const char *const *names, cistern_text key, cistern_error *err)
{
    char known[256] = "none";

    for (size_t i = 0, size = 0; names[i] && size < sizeof known; i++)
        size += (size_t)snprintf(known + size, sizeof known - size, i ? ", %s" : "%s", names[i]);
    return cistern_fail(err, CISTERN_EINVAL, "unknown field \"%.*s\"; known here: %s",
                        CISTERN_QUOTE(key), known);
}

cistern_status cistern_json_fields_mark(struct cistern_json_fields *fields, cistern_text key,
                                        cistern_error *err)
{
    unsigned i = 0;

    while (fields->names[i] && !cistern_text_equal(key, cistern_text_of(fields->names[i])))
        i++;
    if (!fields->names[i])
        return refuse_unknown(fields->names, key, err);
    if (fields->seen >> i & 1)
        return cistern_fail(err, CISTERN_EINVAL, "\"%s\" is given twice", fields->names[i]);
    fields->seen |= 1U << i;
    fields->current = i;
    return CISTERN_OK;
}

bool cistern_json_field(struct cistern_json *json, struct cistern_json_fields *fields)
{
    for (cistern_text key = { "", 0 }; cistern_json_member(json, &key);) {
        cistern_json_stop(json, cistern_json_fields_mark(fields, key, json->err));
        next_character(json);
        if (!accept_word(json, "null"))
            return json->status == CISTERN_OK;
    }
    return false;
}

/* ---- Any value ---- */

static float pass_number(struct cistern_json *json)
{
    float value = 0;
    const char *end = cistern_parse_float(&value, json->at, json->end);

    if (end)
        json->at = end;
    else
        fail_syntax(json, "a number");
    return value;
}

static void pass_value(struct cistern_json *json, unsigned depth)
{
    enum cistern_json_kind kind = cistern_json_peek(json);

    if (kind == CISTERN_JSON_OBJECT || kind == CISTERN_JSON_ARRAY) {
        if (depth == CISTERN_MAX_NESTING)
            cistern_json_fail(json, "the JSON nests deeper than the limit of %d levels",
                              CISTERN_MAX_NESTING);
        cistern_json_enter(json, kind, "a value");
        while (kind == CISTERN_JSON_ARRAY ? cistern_json_element(json)
                                          : cistern_json_member(json, nullptr))
            pass_value(json, depth + 1);
    } else if (kind == CISTERN_JSON_STRING) {
        pass_string(json, &(bool){ false });
    } else if (kind == CISTERN_JSON_NUMBER) {
        pass_number(json);
    } else if (!accept_word(json, "true") && !accept_word(json, "false") &&
               !accept_word(json, "null")) {
        fail_syntax(json, "a value");
    }
}

cistern_text cistern_json_skip(struct cistern_json *json)
{
    next_character(json);
    const char *start = json->at;

    pass_value(json, 0);
    return json->status ? (cistern_text){} : (cistern_text){ start, (size_t)(json->at - start) };
}

/* ---- Arrays of numbers ---- */

/* Enters an array, and makes room for as many 4-byte numbers as it can hold. */
static void *enter_numbers(struct cistern_json *json, const char *what)
{
    if (!cistern_json_enter(json, CISTERN_JSON_ARRAY, what))
        return nullptr;
    const char *at = json->at, *closing = memchr(at, ']', (size_t)(json->end - at));
    const char *end = closing ? closing : json->end;
    size_t commas = 0;

    /* Compilers turn a loop of fixed length into vector instructions. */
    for (; end - at >= 64; at += 64) {
        uint8_t found = 0;

        for (int i = 0; i < 64; i++)
            found += at[i] == ',';
        commas += found;
    }
    for (; at < end; at++)
        commas += *at == ',';
    return cistern_json_take(json, (commas + 1) * sizeof(float));
}

static void expect_number(struct cistern_json *json, size_t index, const char *what)
{
    char name[80];

    snprintf(name, sizeof name, "element %zu of %s", index + 1, what);
    cistern_json_expect(json, CISTERN_JSON_NUMBER, name);
}

static float take_float(struct cistern_json *json, size_t index, const char *what)
{
    float value = 0;

    if (cistern_json_peek(json) != CISTERN_JSON_NUMBER)
        expect_number(json, index, what);
    else
        value = pass_number(json);
    if (isinf(value))
        cistern_json_fail(json, "element %zu of %s is outside float32's range of +-3.4e38",
                          index + 1, what);
    return value;
}

const float *cistern_json_floats(struct cistern_json *json, size_t *n, const char *what)
{
    float *values = enter_numbers(json, what);
    size_t count = 0;

    for (; values && cistern_json_element(json); count++) {
        next_character(json);
        count += cistern_parse_floats(values + count, &json->at, json->end);
        values[count] = take_float(json, count, what);
    }
    *n = json->status ? 0 : count;
    return values;
}

const uint32_t *cistern_json_indices(struct cistern_json *json, size_t *n, const char *what)
{
    uint32_t *indices = enter_numbers(json, what);
    size_t count = 0;

    for (; indices && cistern_json_element(json); count++) {
        uint64_t index = 0;

        if (cistern_json_peek(json) != CISTERN_JSON_NUMBER)
            expect_number(json, count, what);
        if (!cistern_parse_integer(&index, cistern_json_skip(json)) || index > UINT32_MAX)
            cistern_json_fail(json, "element %zu of %s must be a whole number from 0 to %u",
                              count + 1, what, UINT32_MAX);
        indices[count] = (uint32_t)index;
    }
    *n = json->status ? 0 : count;
    return indices;
}
