/* Finds values and rows in a field's index, and makes the tree that speeds up long runs. */
#include "filter/field.h"

#include "base/bitset.h"

enum {
    LEAST_BLOCK = 64 /* Rows. Fewer are not worth a bitset. */
};

static void mark_each(const struct cistern_field *field, uint64_t *bits, uint32_t begin,
                      uint32_t end)
{
    const uint32_t *row = field->rows + field->starts[begin],
                   *stop = field->rows + field->starts[end];

    for (; row < stop; row++)
        cistern_bit_set(bits, *row);
}

static uint64_t *tree_node(const struct cistern_field *field, size_t node)
{
    return field->tree + (node - 1) * field->n_words;
}

/* Any two neighbours together pass `weight`, which bounds the number of blocks. */
static void cut_blocks(struct cistern_field *field, size_t weight)
{
    field->n_blocks = 1;
    for (uint32_t rank = 1; rank < field->n_values; rank++)
        if (field->starts[rank + 1] - field->starts[field->block_starts[field->n_blocks - 1]] >
            weight)
            field->block_starts[field->n_blocks++] = rank;
    field->block_starts[field->n_blocks] = field->n_values;
}

cistern_status cistern_field_add_tree(struct cistern_field *field, struct cistern_budget *budget,
                                      cistern_error *err)
{
    size_t n_entries = field->starts[field->n_values],
           least = CISTERN_MAX(field->n_words, LEAST_BLOCK);

    if (n_entries < least)
        return CISTERN_OK;
    cut_blocks(field, CISTERN_MAX(cistern_groups_of(n_entries, CISTERN_USUAL_BLOCKS), least));
    field->tree = cistern_array_new(budget, (2 * field->n_blocks - 1) * field->n_words,
                                    sizeof(uint64_t), err);
    if (!field->tree)
        return CISTERN_ENOMEM;
    for (uint32_t block = 0; block < field->n_blocks; block++)
        mark_each(field, tree_node(field, field->n_blocks + block), field->block_starts[block],
                  field->block_starts[block + 1]);
    for (size_t node = 2 * field->n_blocks - 1; node > 1; node--)
        cistern_bitset_or(tree_node(field, node / 2), tree_node(field, node), field->n_words);
    return CISTERN_OK;
}

void cistern_field_clear(struct cistern_field *field)
{
    cistern_array_free(field->present);
    cistern_array_free(field->values);
    cistern_array_free(field->strings);
    cistern_array_free(field->starts);
    cistern_array_free(field->rows);
    cistern_array_free(field->tree);
    *field = (struct cistern_field){};
}

size_t cistern_field_bytes(const struct cistern_field *field)
{
    return cistern_array_bytes(field->present) + cistern_array_bytes(field->values) +
           cistern_array_bytes(field->strings) + cistern_array_bytes(field->starts) +
           cistern_array_bytes(field->rows) + cistern_array_bytes(field->tree);
}

uint32_t cistern_field_rank(const struct cistern_field *field, const struct cistern_value *value,
                            bool or_equal)
{
    uint32_t low = 0, high = field->n_values;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (cistern_value_compare(&field->values[middle], value) < (or_equal ? 1 : 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void mark_blocks(const struct cistern_field *field, uint64_t *bits, size_t first, size_t end)
{
    for (first += field->n_blocks, end += field->n_blocks; first < end; first /= 2, end /= 2) {
        if (first % 2)
            cistern_bitset_or(bits, tree_node(field, first++), field->n_words);
        if (end % 2)
            cistern_bitset_or(bits, tree_node(field, --end), field->n_words);
    }
}

void cistern_field_mark(const struct cistern_field *field, uint64_t *bits, uint32_t begin,
                        uint32_t end)
{
    size_t first = 0, last = field->n_blocks;

    if (begin >= end)
        return;
    while (first < last && field->block_starts[first] < begin)
        first++;
    while (first < last && field->block_starts[last] > end)
        last--;
    if (first == last || field->starts[end] - field->starts[begin] < field->n_words / 4) {
        mark_each(field, bits, begin, end);
        return;
    }
    mark_blocks(field, bits, first, last);
    mark_each(field, bits, begin, field->block_starts[first]);
    mark_each(field, bits, field->block_starts[last], end);
}
