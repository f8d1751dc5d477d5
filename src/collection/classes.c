#include "collection/classes.h"

#include <stdlib.h>

#include "base/error.h"
#include "collection/labels.h"

enum {
    SEVERAL = CISTERN_NO_CLASS - 1,
    MOST_VALUES = 2 * CISTERN_MAX_CLASSES + 1 /* Each spelt in two ways, and null. */
};

struct value {
    cistern_text label;
    uint32_t rank;
};

static int by_label(const void *left, const void *right)
{
    const struct value *a = left, *b = right;
    int order = cistern_label_compare(a->label, b->label);

    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static cistern_status too_many(const char *field, cistern_error *err)
{
    return cistern_fail(
        err, CISTERN_EINVAL,
        "\"%.80s\" has more than %d different values, which is the limit for labels", field,
        CISTERN_MAX_CLASSES);
}

/* Notes each row's one value by its rank, and lists the values that some row has so. */
static size_t find_sole_values(uint16_t *of_rows, struct value *values,
                               const struct cistern_field *index)
{
    size_t n = 0;

    for (uint32_t rank = 0; rank < index->n_values; rank++)
        for (uint32_t at = index->starts[rank]; at < index->starts[rank + 1]; at++) {
            uint16_t *own = &of_rows[index->rows[at]];

            *own = *own == CISTERN_NO_CLASS ? (uint16_t)rank : SEVERAL;
        }
    for (uint32_t rank = 0; rank < index->n_values; rank++) {
        uint32_t at = index->starts[rank], end = index->starts[rank + 1];

        while (at < end && of_rows[index->rows[at]] == SEVERAL)
            at++;
        if (at < end && index->values[rank].type != CISTERN_VALUE_NULL)
            values[n++].rank = rank;
    }
    return n;
}

static cistern_status number_classes(struct cistern_classes *classes, struct value *values,
                                     const struct cistern_field *index, size_t n_rows,
                                     struct cistern_arena *arena, cistern_error *err)
{
    size_t n = find_sole_values(classes->of_rows, values, index);
    uint16_t of_ranks[MOST_VALUES];

    for (size_t i = 0; i < n; i++) {
        if (index->values[values[i].rank].size > CISTERN_MAX_LABEL_BYTES)
            return cistern_fail(err, CISTERN_EINVAL,
                                "a label may take at most %d bytes, but \"%.*s\" takes more",
                                CISTERN_MAX_LABEL_BYTES,
                                CISTERN_QUOTE(cistern_value_text(&index->values[values[i].rank])));
        CISTERN_TRY(
            cistern_label_spell(&values[i].label, arena, &index->values[values[i].rank], err));
    }
    qsort(values, n, sizeof *values, by_label);
    memset(of_ranks, 0xff, sizeof of_ranks);
    for (size_t i = 0; i < n; i++) {
        if (i == 0 || cistern_label_compare(values[i - 1].label, values[i].label) != 0) {
            cistern_buffer_append(&classes->names, values[i].label.data, values[i].label.size);
            cistern_buffer_append(&classes->names, "", 1);
            classes->n++;
        }
        of_ranks[values[i].rank] = (uint16_t)(classes->n - 1);
    }
    for (uint16_t *own = classes->of_rows; own < classes->of_rows + n_rows; own++) {
        *own = *own < SEVERAL ? of_ranks[*own] : CISTERN_NO_CLASS;
        classes->n_labelled += *own != CISTERN_NO_CLASS;
    }
    return classes->names.failed ? cistern_no_memory(err) : CISTERN_OK;
}

static cistern_status read_index(struct cistern_classes *classes, const struct cistern_field *index,
                                 const struct cistern_metadata_rows *rows, const char *field,
                                 cistern_error *err)
{
    struct cistern_arena arena = {};

    if (index->n_values > MOST_VALUES)
        return too_many(field, err);
    classes->of_rows = cistern_array_new(rows->budget, rows->n, sizeof *classes->of_rows, err);
    if (!classes->of_rows)
        return CISTERN_ENOMEM;
    memset(classes->of_rows, 0xff, rows->n * sizeof *classes->of_rows);
    cistern_buffer_append(&classes->names, field, strlen(field) + 1);

    struct value *values = cistern_arena_take(&arena, (index->n_values + 1) * sizeof *values);
    cistern_status status = values ? number_classes(classes, values, index, rows->n, &arena, err)
                                   : cistern_no_memory(err);

    cistern_arena_free(&arena);
    return status == CISTERN_OK && classes->n > CISTERN_MAX_CLASSES ? too_many(field, err) : status;
}

cistern_status cistern_classes_find(struct cistern_classes *classes,
                                    const struct cistern_metadata_rows *rows, const char *field,
                                    struct cistern_team *team, cistern_error *err)
{
    struct cistern_field index = {};

    CISTERN_TRY(cistern_field_build(&index, rows, cistern_text_of(field), team, err));
    cistern_status status = read_index(classes, &index, rows, field, err);

    cistern_field_clear(&index);
    return status;
}

void cistern_classes_free(struct cistern_classes *classes)
{
    cistern_array_free(classes->of_rows);
    cistern_buffer_free(&classes->names);
}
