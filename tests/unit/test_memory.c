/* Arenas, buffers, arrays, budgets and bitsets. */
#include "base/arena.h"
#include "base/bitset.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "unit/claims.h"

static void assert_filled(const char *bytes, size_t size, char byte)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != byte)
            fail_msg("byte %zu of %zu is %d, not %d", i, size, bytes[i], byte);
}

CLAIM(an_arenas_allocations_are_aligned_and_never_move_or_overlap)
{
    struct cistern_arena arena = {};
    char *taken[120];

    for (size_t i = 0; i < CISTERN_COUNT(taken); i++) {
        taken[i] = cistern_arena_take(&arena, i * i * i);
        assert_int_equal((uintptr_t)taken[i] % 8, 0);
        memset(taken[i], (int)i, i * i * i);
    }
    for (size_t i = 0; i < CISTERN_COUNT(taken); i++)
        assert_filled(taken[i], i * i * i, (char)i);
    assert_null(cistern_arena_take(&arena, SIZE_MAX));
    cistern_arena_free(&arena);
}

CLAIM(a_cleared_arena_reuses_its_newest_block)
{
    struct cistern_arena arena = {};

    assert_string_equal(cistern_arena_copy(&arena, "abc", 4), "abc");
    void *large = cistern_arena_take(&arena, 8000);
    cistern_arena_clear(&arena);
    assert_int_equal(arena.capacity, 8000);
    assert_ptr_equal(cistern_arena_take(&arena, 8000), large);
    cistern_arena_free(&arena);
    assert_int_equal(arena.capacity, 0);
}

CLAIM(a_buffer_keeps_its_text_and_a_nul_as_it_grows)
{
    for (int width = 1; width < 600; width++) {
        struct cistern_buffer buffer = {};

        assert_true(cistern_buffer_append(&buffer, "ab", 2));
        assert_true(cistern_buffer_printf(&buffer, "%0*d", width, 0));
        assert_int_equal(buffer.size, 2 + width);
        assert_int_equal(strlen(buffer.data), buffer.size);
        assert_memory_equal(buffer.data, "ab0", 3);
        cistern_buffer_free(&buffer);
    }
}

CLAIM(a_buffers_failure_sticks_until_it_is_cleared)
{
    struct cistern_buffer buffer = {};

    assert_true(cistern_buffer_append(&buffer, "a", 1));
    assert_null(cistern_buffer_room(&buffer, SIZE_MAX));
    assert_false(cistern_buffer_append(&buffer, "b", 1));
    assert_false(cistern_buffer_printf(&buffer, "c"));
    assert_int_equal(buffer.size, 1);
    cistern_buffer_clear(&buffer);
    assert_true(cistern_buffer_append(&buffer, "d", 1));
    cistern_buffer_free(&buffer);
}

CLAIM(arrays_are_zeroed_aligned_and_counted_at_every_size)
{
    struct cistern_budget budget = { .limit = 8 << 20 };

    for (size_t size = 0; size < 5 << 20; size = 4 * size + 1) {
        char *array = cistern_array_new(&budget, size, 1, nullptr);

        assert_int_equal((uintptr_t)array % 64, 0);
        assert_filled(array, size + CISTERN_ARRAY_SLACK, 0);
        assert_in_range(budget.used, size, size + 256);
        assert_int_equal(budget.used, cistern_array_bytes(array));
        cistern_array_free(array);
        assert_int_equal(budget.used, 0);
    }
}

CLAIM(a_budget_refuses_what_would_pass_it_and_takes_nothing)
{
    struct cistern_budget budget = { .limit = 1000 };
    cistern_error refusal;

    assert_ok(cistern_budget_take(&budget, 1000, &err));
    assert_int_equal(cistern_budget_take(&budget, 1, &refusal), CISTERN_ENOMEM);
    assert_non_null(strstr(refusal.message, "max-memory"));
    cistern_budget_give(&budget, 600);
    assert_null(cistern_array_new(&budget, 601, 1, nullptr));
    assert_null(cistern_array_new(&budget, SIZE_MAX / 8 + 2, 8, nullptr));
    assert_int_equal(budget.used, 400);
}

CLAIM(a_spilled_array_keeps_its_content_when_evicted)
{
    const size_t size = 100000;
    void *array = nullptr;

    assert_int_equal(cistern_array_spill(&array, "no-such-folder", size, nullptr), CISTERN_EIO);
    assert_ok(cistern_array_spill(&array, ".", size, &err));
    memset(array, 7, size);
    cistern_array_evict(array);
    assert_filled(array, size, 7);
    assert_int_equal(cistern_array_bytes(array), 0);
    cistern_array_free(array);
}

CLAIM(the_next_clear_bit_is_found_across_words)
{
    uint64_t bits[] = { UINT64_MAX, UINT64_MAX, 3 };

    cistern_bit_clear(bits, 5);
    assert_int_equal(cistern_next_clear(bits, 0, 140), 5);
    assert_int_equal(cistern_next_clear(bits, 6, 140), 130);
    assert_int_equal(cistern_next_clear(bits, 6, 129), 129);
    assert_int_equal(cistern_next_clear(nullptr, 6, 140), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arenas_allocations_are_aligned_and_never_move_or_overlap),
        cmocka_unit_test(a_cleared_arena_reuses_its_newest_block),
        cmocka_unit_test(a_buffer_keeps_its_text_and_a_nul_as_it_grows),
        cmocka_unit_test(a_buffers_failure_sticks_until_it_is_cleared),
        cmocka_unit_test(arrays_are_zeroed_aligned_and_counted_at_every_size),
        cmocka_unit_test(a_budget_refuses_what_would_pass_it_and_takes_nothing),
        cmocka_unit_test(a_spilled_array_keeps_its_content_when_evicted),
        cmocka_unit_test(the_next_clear_bit_is_found_across_words),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
