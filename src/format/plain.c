/* Plain values and items. Only their form is checked here; the engine checks the rest. */
#include "format/plain.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/json_item.h"
#include "format/number.h"

/* ---- Words ---- */

/* A NUL always separates. */
static inline bool is_separator(char c, const char *separators)
{
    return c <= ',' && (c == *separators || strchr(separators, c));
}

/* False if nothing is left. */
static inline bool pass_separators(cistern_text *rest, const char *separators)
{
    while (rest->size && is_separator(*rest->data, separators))
        *rest = (cistern_text){ rest->data + 1, rest->size - 1 };
    return rest->size > 0;
}

/* Removes the word that *rest starts with, and gives it. */
static cistern_text word_at(cistern_text *rest, const char *separators)
{
    cistern_text word = { rest->data, 0 };

    while (word.size < rest->size && !is_separator(word.data[word.size], separators))
        word.size++;
    *rest = (cistern_text){ word.data + word.size, rest->size - word.size };
    return word;
}

cistern_text cistern_plain_word(cistern_text *rest, const char *separators)
{
    pass_separators(rest, separators);
    return word_at(rest, separators);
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

bool cistern_plain_count(uint32_t *out, cistern_text word, uint32_t most)
{
    uint64_t count = 0;
    bool valid = cistern_parse_integer(&count, word) && count >= 1 && count <= most;

    *out = (uint32_t)count;
    return valid;
}

bool cistern_plain_flag(bool *out, const char *word)
{
    *out = strcasecmp(word, "true") == 0 || strcmp(word, "1") == 0;
    return *out || strcasecmp(word, "false") == 0 || strcmp(word, "0") == 0;
}

/* ---- Content ---- */

/* These remove a word from the start of *rest, and give false unless it has their form. */
static bool take_float(float *out, cistern_text *rest, const char *separators)
{
    const char *end = rest->data + rest->size, *after = cistern_parse_float(out, rest->data, end);
    double value;

    if (after && (after == end || is_separator(*after, separators)))
        *rest = (cistern_text){ after, (size_t)(end - after) };
    else if (cistern_plain_number(&value, word_at(rest, separators)))
        *out = (float)value;
    else
        return false;
    return isfinite(*out);
}

static bool take_index(uint32_t *out, cistern_text *rest)
{
    const char *colon = memchr(rest->data, ':', rest->size);
    size_t size = colon ? (size_t)(colon - rest->data) : 0;
    uint64_t index;

    if (!cistern_parse_integer(&index, (cistern_text){ rest->data, size }))
        return false;
    *out = (uint32_t)index;
    *rest = (cistern_text){ colon + 1, rest->size - size - 1 };
    return index <= UINT32_MAX;
}

/* In "1,5 2,5" the commas are decimal ones, so only one kind of separator may stand alone. */
static const char *number_separators(cistern_text text)
{
    bool commas = text.size > 2 && memchr(text.data + 1, ',', text.size - 2);
    bool spaces =
        commas && (memchr(text.data, ' ', text.size) || memchr(text.data, '\t', text.size));

    for (size_t i = 1, last = 0; spaces && i + 1 < text.size; i++) {
        bool space = text.data[i] == ' ' || text.data[i] == '\t';

        commas &= !(space && text.data[last] > ',' && text.data[i + 1] > ',');
        last = space ? last : i;
    }
    return commas ? ", \t\n" : " \t\n";
}

static cistern_status read_numbers(cistern_item *item, cistern_text text,
                                   struct cistern_arena *arena, cistern_error *err)
{
    const char *separators = number_separators(text);
    bool sparse = item->type == CISTERN_SPARSE;
    size_t most = 1, n_commas = 0, n = 0;

    for (size_t i = 0; i < text.size; i++) {
        most += (unsigned char)text.data[i] <= ',';
        n_commas += text.data[i] == ',';
    }
    float *values = cistern_arena_take(arena, most * sizeof *values);
    uint32_t *indices = sparse ? cistern_arena_take(arena, most * sizeof *indices) : nullptr;
    if (!values || (sparse && !indices))
        return cistern_no_memory(err);

    for (; pass_separators(&text, separators); n++) {
        cistern_text start = text;

        if ((sparse && !take_index(&indices[n], &text)) ||
            !take_float(&values[n], &text, separators)) {
            cistern_text word = word_at(&start, separators);

            return cistern_fail(
                err, CISTERN_EINVAL, "element %zu, \"%.*s\", is not %s", n + 1, CISTERN_QUOTE(word),
                sparse ? "an index:value pair such as 9:1.5, with an index below 2^32"
                       : "a float32 number such as 1.5");
        }
    }
    if (n_commas > 0 && n_commas >= n)
        return cistern_fail(err, CISTERN_EINVAL, "a number is missing beside a comma");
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
    if (pass_separators(&rest, " \t") && *rest.data == (type == CISTERN_SPARSE ? '{' : '[')) {
        struct cistern_json json = cistern_json_begin(text, arena, err);

        cistern_json_item_field(&json, item, type);
        return cistern_json_end(&json);
    }
    item->type = type;
    return type == CISTERN_SET ? read_members(item, text, arena, err)
                               : read_numbers(item, text, arena, err);
}
