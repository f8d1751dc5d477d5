/* Builds a field's index: gathers the values in parallel, numbers the distinct
 * ones through a hash table so that only those are sorted, and files the rows by counting. */
#include "filter/field.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/bitset.h"
#include "base/error.h"
#include "filter/path.h"
#include "mix.h"

enum {
    CHUNK_ROWS = 4096, /* A multiple of 64, so that threads share no word of a bitset. */
    MOST_ENTRIES = INT32_MAX
};

struct chunk {
    struct cistern_found found;
    size_t charged; /* To the budget, for `found`. */
};

struct distinct {
    struct cistern_value value; /* First, for cistern_value_compare(). */
    uint32_t number;            /* In order of first sight. */
    uint32_t count;
};

/* An entry is one value of one row. */
struct builder {
    struct cistern_field *field;
    const struct cistern_metadata_rows *rows;
    cistern_text name;
    size_t n_chunks, n_entries;
    struct chunk *chunks;
    uint16_t *row_entries;   /* How many each row has: under 2^15, by the limit on metadata. */
    uint32_t *entry_numbers; /* Of each entry's value. */
    uint32_t *slots;         /* The hash table: numbers + 1. Later, by number, a place in `rows`. */
    struct distinct *distinct;
};

static size_t count_values(const struct chunk *chunk)
{
    return chunk->found.values.size / sizeof(struct cistern_value);
}

static cistern_status gather_chunk(void *context, size_t begin, size_t end, cistern_error *err)
{
    struct builder *builder = context;
    const struct cistern_metadata_rows *rows = builder->rows;
    struct chunk chunk = {};
    cistern_status status = CISTERN_OK;

    for (size_t row = begin; row < end && status == CISTERN_OK; row++) {
        size_t before = count_values(&chunk);

        if (cistern_find_field(&chunk.found, rows->read(rows->rows, row), builder->name))
            cistern_bit_set(builder->field->present, row);
        builder->row_entries[row] = (uint16_t)(count_values(&chunk) - before);

        size_t growth = chunk.found.values.capacity + chunk.found.strings.capacity - chunk.charged;
        if (chunk.found.values.failed)
            status = cistern_no_memory(err);
        else if (growth && (status = cistern_budget_take(rows->budget, growth, err)) == CISTERN_OK)
            chunk.charged += growth;
    }
    builder->chunks[begin / CHUNK_ROWS] = chunk;
    return status;
}

static cistern_status gather(struct builder *builder, struct cistern_team *team, cistern_error *err)
{
    struct cistern_field *field = builder->field;
    struct cistern_budget *budget = builder->rows->budget;
    size_t n_rows = builder->rows->n, n_chunks = cistern_groups_of(n_rows, CHUNK_ROWS);

    field->n_words = cistern_bitset_words(n_rows);
    field->present = cistern_array_new(budget, field->n_words, sizeof(uint64_t), err);
    builder->row_entries = cistern_array_new(budget, n_rows, sizeof(uint16_t), err);
    builder->chunks = cistern_array_new(budget, n_chunks, sizeof(struct chunk), err);
    if (!field->present || !builder->row_entries || !builder->chunks)
        return CISTERN_ENOMEM;
    builder->n_chunks = n_chunks;
    CISTERN_TRY(cistern_parallel(team, n_rows, CHUNK_ROWS, gather_chunk, builder, err));
    for (size_t i = 0; i < n_chunks; i++)
        builder->n_entries += count_values(&builder->chunks[i]);
    if (builder->n_entries > MOST_ENTRIES)
        return cistern_fail(err, CISTERN_ENOMEM, "\"%.*s\" has too many values to filter on",
                            CISTERN_QUOTE(builder->name));
    return CISTERN_OK;
}

static uint32_t number_of(struct builder *builder, const struct cistern_value *value, uint64_t seed)
{
    uint32_t n_slots = 2 * (uint32_t)builder->n_entries, *slots = builder->slots;
    uint64_t hash = value->type == CISTERN_VALUE_STRING
                        ? XXH3_64bits_withSeed(value->string, value->size, seed)
                        : cistern_mix((uint64_t)value->integer ^ seed);
    uint32_t at = cistern_below(hash, n_slots);

    for (; slots[at]; at = at + 1 < n_slots ? at + 1 : 0)
        if (cistern_value_compare(&builder->distinct[slots[at] - 1], value) == 0)
            return slots[at] - 1;

    uint32_t number = builder->field->n_values++;
    builder->distinct[number] = (struct distinct){ .value = *value, .number = number };
    slots[at] = number + 1;
    return number;
}

static cistern_status sort_distinct(struct builder *builder, cistern_error *err)
{
    struct cistern_budget *budget = builder->rows->budget;
    size_t n = builder->n_entries, entry = 0;
    /* Unforeseeable, so that no choice of values can flood the table. The index is the same. */
    uint64_t seed = cistern_random((uintptr_t)builder, (uint64_t)(cistern_now() * 1e9));

    builder->entry_numbers = cistern_array_new(budget, n, sizeof(uint32_t), err);
    builder->slots = cistern_array_new(budget, 2 * n, sizeof(uint32_t), err);
    builder->distinct = cistern_array_new(budget, n, sizeof(struct distinct), err);
    if (!builder->entry_numbers || !builder->slots || !builder->distinct)
        return CISTERN_ENOMEM;
    for (struct chunk *chunk = builder->chunks; chunk < builder->chunks + builder->n_chunks;
         chunk++) {
        const struct cistern_value *values = (const struct cistern_value *)chunk->found.values.data;

        for (size_t i = 0; i < count_values(chunk); i++) {
            uint32_t number = number_of(builder, &values[i], seed);

            builder->distinct[number].count++;
            builder->entry_numbers[entry++] = number;
        }
    }
    qsort(builder->distinct, builder->field->n_values, sizeof(struct distinct),
          cistern_value_compare);
    return CISTERN_OK;
}

static cistern_status keep_values(struct builder *builder, cistern_error *err)
{
    struct cistern_field *field = builder->field;
    size_t n_bytes = 0;

    for (size_t rank = 0; rank < field->n_values; rank++)
        n_bytes += builder->distinct[rank].value.size;
    field->values =
        cistern_array_new(builder->rows->budget, field->n_values, sizeof *field->values, err);
    field->strings = cistern_array_new(builder->rows->budget, n_bytes, 1, err);
    if (!field->values || !field->strings)
        return CISTERN_ENOMEM;

    char *next = field->strings;
    for (size_t rank = 0; rank < field->n_values; rank++) {
        struct cistern_value value = builder->distinct[rank].value;

        if (value.type == CISTERN_VALUE_STRING)
            value.string = memcpy(next, value.string, value.size);
        next += value.size;
        field->values[rank] = value;
    }
    return CISTERN_OK;
}

static cistern_status file_rows(struct builder *builder, cistern_error *err)
{
    struct cistern_field *field = builder->field;
    uint32_t *places = builder->slots;
    size_t entry = 0;

    field->starts =
        cistern_array_new(builder->rows->budget, field->n_values + 1, sizeof(uint32_t), err);
    field->rows =
        cistern_array_new(builder->rows->budget, builder->n_entries, sizeof(uint32_t), err);
    if (!field->starts || !field->rows)
        return CISTERN_ENOMEM;
    for (size_t rank = 0; rank < field->n_values; rank++) {
        places[builder->distinct[rank].number] = field->starts[rank];
        field->starts[rank + 1] = field->starts[rank] + builder->distinct[rank].count;
    }
    for (size_t row = 0; row < builder->rows->n; row++) {
        field->has_lists |= builder->row_entries[row] > 1;
        for (size_t i = 0; i < builder->row_entries[row]; i++)
            field->rows[places[builder->entry_numbers[entry++]]++] = (uint32_t)row;
    }
    return CISTERN_OK;
}

static cistern_status build(struct builder *builder, struct cistern_team *team, cistern_error *err)
{
    CISTERN_TRY(gather(builder, team, err));
    if (!cistern_bitset_any(builder->field->present, builder->field->n_words)) {
        cistern_field_clear(builder->field);
        return CISTERN_OK;
    }
    CISTERN_TRY(sort_distinct(builder, err));
    CISTERN_TRY(keep_values(builder, err));
    CISTERN_TRY(file_rows(builder, err));
    return cistern_field_add_tree(builder->field, builder->rows->budget, err);
}

cistern_status cistern_field_build(struct cistern_field *field,
                                   const struct cistern_metadata_rows *rows, cistern_text name,
                                   struct cistern_team *team, cistern_error *err)
{
    struct builder builder = { .field = field, .rows = rows, .name = name };
    cistern_status status = build(&builder, team, err);

    for (size_t i = 0; i < builder.n_chunks; i++) {
        cistern_found_free(&builder.chunks[i].found);
        cistern_budget_give(rows->budget, builder.chunks[i].charged);
    }
    cistern_array_free(builder.chunks);
    cistern_array_free(builder.row_entries);
    cistern_array_free(builder.entry_numbers);
    cistern_array_free(builder.slots);
    cistern_array_free(builder.distinct);
    if (status != CISTERN_OK)
        cistern_field_clear(field);
    return status;
}
