/* What the indexes of fields cost, and how threads share them. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "base/bitset.h"
#include "base/util.h"
#include "filter/fields.h"
#include "unit/claims.h"

enum {
    N_ROWS = 10000,
    N_WORDS = (N_ROWS + 63) / 64
};

static atomic_size_t n_reads;
static atomic_bool hold_next_read;
static sem_t read_held, read_freed;

static cistern_text read_row(const void *, size_t row)
{
    n_reads++;
    if (atomic_exchange(&hold_next_read, false)) {
        sem_post(&read_held);
        sem_wait(&read_freed);
    }
    return cistern_text_of(row % 4 ? "{\"a\":1}" : "{\"a\":2,\"b\":\"x\"}");
}

/* How many rows pass, or minus the status. */
static long count(struct cistern_fields *fields, const char *json, struct cistern_team *team)
{
    struct cistern_filter *filter = nullptr;
    uint64_t passing[N_WORDS];
    cistern_status status = cistern_filter_new(&filter, cistern_text_of(json), nullptr);
    long n = 0;

    if (status == CISTERN_OK)
        status = cistern_fields_select(fields, passing, filter, team, nullptr);
    cistern_filter_free(filter);
    for (size_t row = 0; status == CISTERN_OK && row < N_ROWS; row++)
        n += cistern_bit(passing, row);
    return status == CISTERN_OK ? n : -(long)status;
}

static void name_absent_fields(struct cistern_fields *fields, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        char json[64];

        snprintf(json, sizeof json, "{\"f%zu\":{\"$exists\":false}}", i);
        assert_int_equal(count(fields, json, nullptr), N_ROWS);
    }
}

CLAIM(an_index_is_built_once_and_inherited)
{
    struct cistern_fields *older = cistern_fields_new(read_row, nullptr, N_ROWS, nullptr);
    struct cistern_fields *newer = cistern_fields_new(read_row, nullptr, N_ROWS, nullptr);
    struct cistern_team *team = nullptr;

    n_reads = 0;
    assert_ok(cistern_team_new(&team, 3, false, &err));
    assert_int_equal(count(older, "{\"a\":2}", team), N_ROWS / 4);
    assert_ok(cistern_fields_inherit(newer, older, team, &err));
    assert_int_equal(n_reads, 2 * N_ROWS);
    cistern_fields_free(older);
    assert_int_equal(count(newer, "{\"a\":1}", team), N_ROWS / 4 * 3);
    assert_int_equal(n_reads, 2 * N_ROWS);
    cistern_fields_free(newer);
    cistern_team_free(team);
}

CLAIM(a_build_over_the_budget_fails_cleanly_and_can_be_tried_again)
{
    struct cistern_budget budget = {};
    struct cistern_fields *fields = cistern_fields_new(read_row, nullptr, N_ROWS, &budget);
    long n;

    for (; (n = count(fields, "{\"b\":\"x\"}", nullptr)) == -CISTERN_ENOMEM; budget.limit += 1000)
        assert_int_equal(budget.used, 0);
    assert_int_equal(n, N_ROWS / 4);
    assert_true(budget.used > 0);
    assert_int_equal(budget.used, cistern_fields_bytes(fields));
    cistern_fields_free(fields);
    assert_int_equal(budget.used, 0);
}

CLAIM(endless_fields_push_out_only_indexes_that_are_not_in_use)
{
    struct cistern_fields *fields = cistern_fields_new(read_row, nullptr, N_ROWS, nullptr);

    n_reads = 0;
    for (size_t i = 0; i < 100; i += 50) {
        assert_int_equal(count(fields, "{\"a\":2}", nullptr), N_ROWS / 4);
        name_absent_fields(fields, i, i + 50);
    }
    assert_int_equal(n_reads, 101 * N_ROWS);
    name_absent_fields(fields, 100, 150);
    assert_int_equal(cistern_fields_bytes(fields), 0);
    cistern_fields_free(fields);
}

static void *count_b(void *fields)
{
    return count(fields, "{\"b\":\"x\"}", nullptr) == N_ROWS / 4 ? fields : nullptr;
}

CLAIM(a_build_holds_up_no_other_field_and_survives_being_pushed_out)
{
    struct cistern_fields *fields = cistern_fields_new(read_row, nullptr, N_ROWS, nullptr);
    pthread_t builder;
    void *right;

    sem_init(&read_held, 0, 0);
    sem_init(&read_freed, 0, 0);
    hold_next_read = true;
    assert_int_equal(pthread_create(&builder, nullptr, count_b, fields), 0);
    sem_wait(&read_held);
    assert_int_equal(count(fields, "{\"a\":2}", nullptr), N_ROWS / 4);
    name_absent_fields(fields, 0, 70);
    sem_post(&read_freed);
    pthread_join(builder, &right);
    assert_non_null(right);
    cistern_fields_free(fields);
}

CLAIM(indexes_make_way_for_any_other_use_of_memory)
{
    struct cistern_budget budget = { .limit = 1 << 20 };
    struct cistern_fields *runs[40];
    const struct cistern_field *borrowed;

    for (size_t i = 0; i < CISTERN_COUNT(runs); i++) {
        runs[i] = cistern_fields_new(read_row, nullptr, N_ROWS, &budget);
        assert_int_equal(count(runs[i], "{\"a\":2}", nullptr), N_ROWS / 4);
    }
    assert_ok(cistern_fields_borrow(runs[0], &borrowed, cistern_text_of("a"), nullptr, &err));
    assert_int_equal(cistern_budget_take(&budget, budget.limit, nullptr), CISTERN_ENOMEM);
    assert_int_equal(budget.used, cistern_field_bytes(borrowed));
    cistern_fields_return(borrowed);
    assert_ok(cistern_budget_take(&budget, budget.limit, &err));
    for (size_t i = 0; i < CISTERN_COUNT(runs); i++)
        cistern_fields_free(runs[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_is_built_once_and_inherited),
        cmocka_unit_test(a_build_over_the_budget_fails_cleanly_and_can_be_tried_again),
        cmocka_unit_test(endless_fields_push_out_only_indexes_that_are_not_in_use),
        cmocka_unit_test(a_build_holds_up_no_other_field_and_survives_being_pushed_out),
        cmocka_unit_test(indexes_make_way_for_any_other_use_of_memory),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
