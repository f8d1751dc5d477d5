/* The first line is a filter and the others are metadata. Whatever passes the checks must select
 * the rows that the model selects. */
#include <stdlib.h>

#include "filter/filter.h"
#include "filter_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_ROWS = 64
};

/* Each line gets an allocation of its own, so that reading past it is caught. */
static cistern_text take_line(cistern_text *rest)
{
    const char *end = memchr(rest->data, '\n', rest->size);
    size_t size = end ? (size_t)(end - rest->data) : rest->size, used = size + (end != nullptr);
    cistern_text line = { memcpy(malloc(CISTERN_MAX(size, 1)), rest->data, size), size };

    *rest = (cistern_text){ rest->data + used, rest->size - used };
    return line;
}

static void compare(const struct cistern_filter *filter, cistern_text json,
                    const cistern_text *rows, size_t n_rows)
{
    struct cistern_fields *fields = cistern_fields_new(model_read_row, rows, n_rows, nullptr);
    json_t *model = json_loadb(json.data, json.size, JSON_ALLOW_NUL, nullptr);
    uint64_t passing = 0, expected = 0;

    for (size_t row = 0; row < n_rows; row++) {
        json_t *metadata = json_loadb(rows[row].data, rows[row].size, JSON_ALLOW_NUL, nullptr);

        if (!metadata)
            abort();
        expected |= (uint64_t)model_passes(metadata, model) << row;
        json_decref(metadata);
    }
    if (cistern_fields_select(fields, &passing, filter, nullptr, nullptr) != CISTERN_OK ||
        passing != expected)
        abort();
    json_decref(model);
    cistern_fields_free(fields);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cistern_text rest = { (const char *)data, size }, json = take_line(&rest), rows[MOST_ROWS];
    struct cistern_filter *filter = nullptr;
    size_t n_rows = 0;

    while (rest.size && n_rows < MOST_ROWS) {
        cistern_text line = take_line(&rest);

        if (cistern_check_metadata(line, nullptr) == CISTERN_OK)
            rows[n_rows++] = line;
        else
            free((void *)line.data);
    }
    if (cistern_filter_new(&filter, json, nullptr) == CISTERN_OK)
        compare(filter, json, rows, n_rows);
    cistern_filter_free(filter);
    free((void *)json.data);
    while (n_rows--)
        free((void *)rows[n_rows].data);
    return 0;
}
