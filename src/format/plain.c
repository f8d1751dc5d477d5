/* Items from a line or a cell. Only their form is checked here; the engine checks the rest. */
#include "format/plain.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/json_item.h"
#include "format/number.h"

/* ---- Words ---- */

/* A NUL always separates. */
cistern_text cistern_plain_word(cistern_text *rest, const char *separators)
{
    const char *at = rest->data, *end = at + rest->size;

    while (at < end && strchr(separators, *at))
        at++;
    const char *start = at;
    while (at < end && (*at > ',' || !strchr(separators, *at)))
        at++;
    *rest = (cistern_text){ at, (size_t)(end - at) };
    return (cistern_text){ start, (size_t)(at - start) };
}

bool cistern_plain_number(double *out, cistern_text word)
{
    char copy[400], *end;

    if (word.size == 0 || word.size >= sizeof copy)
        return false;
    memcpy(copy, word.data, word.size);
    copy[word.size] = '\0';
    *out = strtod(copy, &end);
    return end == copy + word.size && isfinite(*out);
}

static bool read_float(float *out, cistern_text word)
{
    double value;

    if (cistern_parse_float(out, word.data, word.data + word.size) != word.data + word.size)
        *out = cistern_plain_number(&value, word) ? (float)value : NAN;
    return isfinite(*out);
}

/* ---- Content ---- */

static bool read_pair(uint32_t *index, float *value, cistern_text word)
{
    const char *colon = memchr(word.data, ':', word.size);
    size_t split = colon ? (size_t)(colon - word.data) : 0;
    uint64_t wide;

    if (!colon || !cistern_parse_integer(&wide, (cistern_text){ word.data, split }))
        return false;
    *index = (uint32_t)wide;
    return wide <= UINT32_MAX &&
           read_float(value, (cistern_text){ colon + 1, word.size - split - 1 });
}

/* In "1,5 2,5" the commas are decimal ones, so only one kind of separator may stand alone. */
static const char *number_separators(cistern_text text)
{
    bool comma = false, bare_space = false;

    for (size_t i = 1, last = 0; i + 1 < text.size; i++) {
        bool space = text.data[i] == ' ' || text.data[i] == '\t';

        comma |= text.data[i] == ',';
        bare_space |= space && text.data[last] > ',' && text.data[i + 1] > ',';
        last = space ? last : i;
    }
    return comma && !bare_space ? ", \t\n" : " \t\n";
}

static cistern_status read_numbers(cistern_item *item, cistern_text text,
                                   struct cistern_arena *arena, cistern_error *err)
{
    const char *separators = number_separators(text);
    bool sparse = item->type == CISTERN_SPARSE;
    size_t n = 0, n_commas = 0;

    for (cistern_text rest = text; cistern_plain_word(&rest, separators).size;)
        n++;
    for (size_t i = 0; *separators == ',' && i < text.size; i++)
        n_commas += text.data[i] == ',';
    if (n_commas > 0 && n_commas >= n)
        return cistern_fail(err, CISTERN_EINVAL, "a number is missing beside a comma");
    float *values = cistern_arena_take(arena, n * sizeof *values);
    uint32_t *indices = sparse ? cistern_arena_take(arena, n * sizeof *indices) : NULL;
    if (!values || (sparse && !indices))
        return cistern_no_memory(err);

    for (size_t i = 0; i < n; i++) {
        cistern_text word = cistern_plain_word(&text, separators);

        if (sparse ? !read_pair(&indices[i], &values[i], word) : !read_float(&values[i], word))
            return cistern_fail(err, CISTERN_EINVAL, "\"%.*s\" is not %s", CISTERN_QUOTE(word),
                                sparse
                                    ? "an index:value pair such as 9:1.5, with an index below 2^32"
                                    : "a float32 number such as 1.5");
    }
    item->n_values = n;
    item->values = values;
    item->indices = indices;
    return CISTERN_OK;
}

static cistern_status read_members(cistern_item *item, cistern_text text,
                                   struct cistern_arena *arena, cistern_error *err)
{
    char *members = cistern_arena_take(arena, text.size + 1), *end = members;

    if (!members)
        return cistern_no_memory(err);
    for (cistern_text word; (word = cistern_plain_word(&text, ", \t\n")).size;) {
        end = mempcpy(end, word.data, word.size);
        *end++ = '\0';
    }
    item->content = (cistern_text){ members, (size_t)(end - members) };
    return CISTERN_OK;
}

cistern_status cistern_plain_content(cistern_item *item, cistern_type type, cistern_text text,
                                     struct cistern_arena *arena, cistern_error *err)
{
    cistern_text rest = text;

    if (type == CISTERN_TEXT) {
        item->type = type;
        item->content = text;
        return CISTERN_OK;
    }
    cistern_text first = cistern_plain_word(&rest, " \t");
    if (first.size && first.data[0] == (type == CISTERN_SPARSE ? '{' : '[')) {
        struct cistern_json json = cistern_json_begin(text, arena, err);

        cistern_json_item_field(&json, item, type);
        return cistern_json_end(&json);
    }
    item->type = type;
    return type == CISTERN_SET ? read_members(item, text, arena, err)
                               : read_numbers(item, text, arena, err);
}
