/* Evaluates a filter's tree over the indexes of its fields, as operations on bitsets. */
#include <stdlib.h>

#include "base/bitset.h"
#include "base/error.h"
#include "filter/fields.h"
#include "filter/tree.h"

struct selection {
    struct cistern_fields *fields;
    size_t n_rows, n_words;
    struct cistern_team *team;
    cistern_error *err;
};

struct ranks {
    uint32_t begin, end;
};

/* ---- Tests of one field. Each adds its rows to `bits`. ---- */

/* Neighbouring values make one run, which may span whole blocks. */
static void mark_equal(const struct cistern_field *field, uint64_t *bits,
                       const struct cistern_node *node)
{
    struct ranks run = { 0, 0 };

    for (size_t i = 0; i < node->n_operands; i++) {
        uint32_t rank = cistern_field_rank(field, &node->operands[i], false);

        if (rank == field->n_values ||
            cistern_value_compare(&field->values[rank], &node->operands[i]) != 0)
            continue;
        if (rank > run.end) {
            cistern_field_mark(field, bits, run.begin, run.end);
            run.begin = rank;
        }
        run.end = rank + 1;
    }
    cistern_field_mark(field, bits, run.begin, run.end);
}

/* A comparison stays within its operand's type. Strings are the last type. */
static struct ranks compared_ranks(const struct cistern_field *field,
                                   const struct cistern_node *node)
{
    bool upwards = node->test == CISTERN_ABOVE || node->test == CISTERN_AT_LEAST;
    bool numbers = node->operands->type == CISTERN_VALUE_NUMBER;
    struct cistern_value edge =
        numbers && !upwards ? cistern_real_value(-__builtin_inf()) : cistern_string_value("", 0);
    uint32_t bound = cistern_field_rank(
        field, node->operands, node->test == CISTERN_ABOVE || node->test == CISTERN_AT_MOST);

    if (!upwards)
        return (struct ranks){ cistern_field_rank(field, &edge, false), bound };
    return (struct ranks){ bound,
                           numbers ? cistern_field_rank(field, &edge, false) : field->n_values };
}

/* Also makes the comparisons of the same field that follow in a CISTERN_ALL_OF, so that a narrow
 * range is not two broad ones; but a list may pass each by a different element. Gives the last. */
static const struct cistern_node *mark_compared(const struct cistern_field *field, uint64_t *bits,
                                                const struct cistern_node *node)
{
    struct ranks ranks = compared_ranks(field, node);

    while (!field->has_lists && node->next && cistern_is_comparison(node->next->test) &&
           node->next->field.data == node->field.data &&
           node->next->field.size == node->field.size) {
        struct ranks more = compared_ranks(field, node = node->next);

        ranks = (struct ranks){ CISTERN_MAX(ranks.begin, more.begin),
                                CISTERN_MIN(ranks.end, more.end) };
    }
    cistern_field_mark(field, bits, ranks.begin, ranks.end);
    return node;
}

static void invert(const struct selection *selection, uint64_t *bits)
{
#pragma omp simd
    for (size_t i = 0; i < selection->n_words; i++)
        bits[i] = ~bits[i];
    if (selection->n_rows % 64)
        bits[selection->n_words - 1] &= UINT64_MAX >> (64 - selection->n_rows % 64);
}

static void keep_others(const struct cistern_field *field, uint64_t *bits)
{
    const uint64_t *present = field->present;
    size_t n_words = field->n_words;

#pragma omp simd
    for (size_t i = 0; i < n_words; i++)
        bits[i] = present[i] & ~bits[i];
}

/* A negation needs `bits` empty. Moves *cursor on if it makes later tests too. */
static cistern_status mark_test(const struct selection *selection, uint64_t *bits,
                                const struct cistern_node **cursor)
{
    const struct cistern_node *node = *cursor;
    const struct cistern_field *field;

    CISTERN_TRY(cistern_fields_borrow(selection->fields, &field, node->field, selection->team,
                                      selection->err));
    if (cistern_is_comparison(node->test))
        *cursor = mark_compared(field, bits, node);
    else if (node->test == CISTERN_IN || node->test == CISTERN_NOT_IN)
        mark_equal(field, bits, node);
    else
        cistern_bitset_or(bits, field->present, field->n_words);

    if (node->test == CISTERN_NOT_IN)
        keep_others(field, bits);
    else if (node->test == CISTERN_MISSING)
        invert(selection, bits);
    cistern_fields_return(field);
    return CISTERN_OK;
}

/* ---- Groups ---- */

static cistern_status select_group(const struct selection *selection, uint64_t *bits,
                                   const struct cistern_node *group);

static cistern_status select_node(const struct selection *selection, uint64_t *bits,
                                  const struct cistern_node **cursor)
{
    if ((*cursor)->children)
        return select_group(selection, bits, *cursor);
    memset(bits, 0, selection->n_words * sizeof *bits);
    return mark_test(selection, bits, cursor);
}

/* Whether a member of a CISTERN_ANY_OF is one test that needs no bitset of its own. */
static bool only_adds(const struct cistern_node *member)
{
    const struct cistern_node *node = member->children;

    return !node->next && !node->children && node->test != CISTERN_NOT_IN &&
           node->test != CISTERN_MISSING;
}

static cistern_status select_group(const struct selection *selection, uint64_t *bits,
                                   const struct cistern_node *group)
{
    const struct cistern_node *node = group->children;
    bool any = group->test == CISTERN_ANY_OF;
    cistern_status status = select_node(selection, bits, &node);
    uint64_t *other = nullptr;

    while (status == CISTERN_OK && (node = node->next)) {
        if (any && only_adds(node)) {
            const struct cistern_node *test = node->children;

            status = mark_test(selection, bits, &test);
        } else if (!other && !(other = malloc(selection->n_words * sizeof *other))) {
            status = cistern_no_memory(selection->err);
        } else if ((status = select_node(selection, other, &node)) == CISTERN_OK) {
            (any ? cistern_bitset_or : cistern_bitset_and)(bits, other, selection->n_words);
        }
    }
    free(other);
    return status;
}

cistern_status cistern_fields_select(struct cistern_fields *fields, uint64_t *passing,
                                     const struct cistern_filter *filter, struct cistern_team *team,
                                     cistern_error *err)
{
    size_t n_rows = cistern_fields_rows(fields);
    struct selection selection = { fields, n_rows, cistern_bitset_words(n_rows), team, err };

    if (n_rows == 0)
        return CISTERN_OK;
    if (filter)
        return select_group(&selection, passing, &filter->root);
    memset(passing, 0, selection.n_words * sizeof *passing);
    invert(&selection, passing);
    return CISTERN_OK;
}
