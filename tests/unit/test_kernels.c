/* Each search kernel against plain arithmetic, and each instruction set against scalar to the bit.
 * A check takes a table of kernels, a length and a misalignment, and records what it got. */
#include "base/buffer.h"
#include "base/sort.h"
#include "simd/search.h"
#include "support/hashing.h"

enum {
    LONGEST = 3 * CISTERN_LANES + 1,
    ROOM = 32 * LONGEST + 4 * CISTERN_LANES
};

struct trial {
    const struct cistern_search_kernels *kernels;
    size_t n, skew;
    uint64_t stream;
    float *a, *b; /* Gaussian, ROOM of each less the skew. */
    struct cistern_buffer record;
};

#define RECORD(trial, array, count)                                                                \
    cistern_buffer_append(&(trial)->record, array, (count) * sizeof *(array))

#define assert_near(value, expected, error)                                                        \
    assert_between(value, (expected) - (error), (expected) + (error))

static uint32_t below(struct trial *trial, size_t n)
{
    return (uint32_t)(uniform(&trial->stream) * (double)n);
}

static void on_every_isa(void (*check)(struct trial *), size_t longest)
{
    static alignas(64) float a[ROOM], b[ROOM];
    struct cistern_buffer scalar = {};
    uint64_t stream = 1;

    for (size_t i = 0; i < ROOM; i++) {
        a[i] = (float)gaussian(&stream);
        b[i] = (float)gaussian(&stream);
    }
    for (enum cistern_isa isa = CISTERN_SCALAR; isa < CISTERN_N_ISAS; isa++) {
        struct trial trial = { cistern_search_kernels(isa), .stream = 2 };

        if (!cistern_isa_works(isa))
            continue;
        for (trial.n = 0; trial.n <= longest; trial.n++)
            for (trial.skew = 0; trial.skew < CISTERN_LANES; trial.skew++) {
                trial.a = a + trial.skew;
                trial.b = b + trial.skew * 7 % CISTERN_LANES;
                check(&trial);
            }
        if (isa == CISTERN_SCALAR) {
            scalar = trial.record;
            continue;
        }
        assert_int_equal(trial.record.size, scalar.size);
        assert_memory_equal(trial.record.data, scalar.data, scalar.size);
        cistern_buffer_free(&trial.record);
    }
    cistern_buffer_free(&scalar);
}

#define KERNEL_CLAIM(name, longest)                                                                \
    static void check_##name(struct trial *trial);                                                 \
    static void name(void **)                                                                      \
    {                                                                                              \
        on_every_isa(check_##name, longest);                                                       \
    }                                                                                              \
    static void check_##name(struct trial *trial)

static double plain_dot(const float *a, const float *b, size_t n)
{
    double sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

KERNEL_CLAIM(exact_sums_have_double_precision, LONGEST)
{
    const float *a = trial->a, *b = trial->b;
    size_t n = trial->n;
    double got[] = { trial->kernels->dot(a, b, n), trial->kernels->squared_distance(a, b, n) };

    assert_near(got[0], plain_dot(a, b, n), 1e-12);
    assert_near(got[1], plain_dot(a, a, n) + plain_dot(b, b, n) - 2 * plain_dot(a, b, n), 1e-12);
    RECORD(trial, got, 2);
}

KERNEL_CLAIM(intersect_counts_shared_tokens, LONGEST)
{
    uint64_t a[2 * LONGEST], b[2 * LONGEST];
    size_t skew = trial->skew, n_a = 0, n_b = 0, common = 0;

    /* The tokens pass 2^63, where a signed comparison would go wrong. */
    for (uint64_t i = 0; i < trial->n; i++) {
        uint32_t in = below(trial, 3);

        if (in != 0)
            a[skew + n_a++] = i << 58 | 5;
        if (in != 1)
            b[skew / 2 + n_b++] = i << 58 | 5;
        common += in == 2;
    }
    assert_int_equal(trial->kernels->intersect(a + skew, n_a, b + skew / 2, n_b), common);
}

KERNEL_CLAIM(wide_codes_round_and_multiply_exactly, 13)
{
    size_t n = trial->n * CISTERN_LANES, skew = trial->skew;
    int16_t wide[ROOM];
    int8_t codes[ROOM];
    int32_t sum = 0;

    trial->kernels->round_wide(wide + skew, trial->a, 7000, n);
    for (size_t i = skew; i < skew + n; i++) {
        assert_near(wide[i], 7000.0 * trial->a[i - skew], 0.51);
        codes[i] = (int8_t)((int)below(trial, 255) - 127);
        sum += wide[i] * codes[i];
    }
    assert_int_equal(trial->kernels->code_dot(wide + skew, codes + skew, n), sum);
    RECORD(trial, wide + skew, n);
}

KERNEL_CLAIM(whole_numbers_are_told_apart_and_their_distance_is_exact, 13)
{
    size_t n = (trial->n + 1) * CISTERN_LANES;
    float x[ROOM], out[ROOM];
    int16_t wide[ROOM];
    int8_t codes[ROOM];
    int32_t sum = 0;

    for (size_t i = 0; i < n; i++) {
        wide[i] = (int16_t)((int)below(trial, 511) - 255);
        codes[i] = (int8_t)((int)below(trial, 256) - 128);
        x[i] = (float)(wide[i] + 1000);
        sum += (wide[i] - codes[i]) * (wide[i] - codes[i]);
    }
    assert_int_equal(trial->kernels->code_distance(wide, codes, n), sum);
    n -= trial->skew;
    assert_true(trial->kernels->shift(out, x, 1000, 0.25F, n));
    for (size_t i = 0; i < n; i++)
        assert_true(4 * out[i] == wide[i]);
    x[below(trial, n)] = trial->skew % 2 ? 1256 : 1000.001F;
    assert_false(trial->kernels->shift(out, x, 1000, 0.25F, n));
}

KERNEL_CLAIM(rotation_keeps_lengths_and_angles, 24)
{
    size_t n = 32 * (trial->n + 1);
    float signs[CISTERN_ROTATIONS * ROOM], room[2][ROOM];
    float *x = memcpy(room[0] + trial->skew, trial->a, n * sizeof *x);
    float *y = memcpy(room[1] + trial->skew, trial->b, n * sizeof *y);

    for (size_t i = 0; i < CISTERN_ROTATIONS * n; i++)
        signs[i] = below(trial, 2) ? 1 : -1;
    trial->kernels->rotate(x, signs, n);
    trial->kernels->rotate(y, signs, n);
    assert_near(plain_dot(x, x, n), plain_dot(trial->a, trial->a, n), 1e-3);
    assert_near(plain_dot(x, y, n), plain_dot(trial->a, trial->b, n), 1e-3);
    assert_between(plain_dot(x, trial->a, n) / plain_dot(x, x, n), -0.8, 0.8);
    RECORD(trial, x, n);
}

/* The product of x with the signs of the sketch whose first byte is given. */
static double along_signs(const float *x, const uint8_t *bytes, size_t n)
{
    double sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += bytes[i / 8 * CISTERN_LANES] >> i % 8 & 1 ? x[i] : -x[i];
    return sum;
}

KERNEL_CLAIM(a_sketch_holds_the_signs_of_a_residual, 13)
{
    size_t n = trial->n * CISTERN_LANES;
    uint8_t block[ROOM] = {}, *bytes = block + trial->skew;
    float sums[3], residual[ROOM];
    double size = 0;

    trial->kernels->sketch(bytes, sums, trial->a, trial->b, n);
    for (size_t i = 0; i < n; i++) {
        residual[i] = trial->a[i] - trial->b[i];
        size += fabsf(residual[i]);
    }
    assert_near(sums[0], plain_dot(residual, residual, n), 1e-3);
    assert_near(sums[1], size, 1e-3);
    assert_near(along_signs(residual, bytes, n), size, 1e-9);
    assert_near(sums[2], along_signs(trial->b, bytes, n), 1e-3);
    RECORD(trial, block, ROOM);
    RECORD(trial, sums, 3);
}

static void fill_blocks(struct trial *trial, uint8_t *blocks, size_t n_blocks, size_t n_bytes)
{
    for (size_t block = 0; block < n_blocks; block++, blocks += cistern_block_bytes(n_bytes)) {

        for (size_t i = 0; i < CISTERN_LANES * n_bytes; i++)
            blocks[i] = (uint8_t)below(trial, 256);
        for (size_t lane = 0; lane < CISTERN_LANES; lane++)
            cistern_block_terms(blocks, n_bytes)[lane] =
                cistern_sketch_terms(lane == trial->skew ? NAN : 3, 2);
    }
}

KERNEL_CLAIM(a_scan_picks_the_sketches_whose_estimate_passes, LONGEST)
{
    size_t n_bytes = 4 * (1 + trial->n % 7), bits = 8 * n_bytes, n_visits = trial->n % 5;
    alignas(64) uint8_t blocks[4 * ROOM], lookup[ROOM];
    uint32_t at[ROOM];
    float values[ROOM];
    struct cistern_picks picks = { at, values };
    struct cistern_sketch_scan scan = {
        blocks, n_bytes, lookup, .sigmas = 2, .limit = 4, .ahead = 2
    };
    struct cistern_block_visit visits[5];

    fill_blocks(trial, blocks, 5, n_bytes);
    for (uint32_t i = 0; i < 5; i++)
        visits[i] = (struct cistern_block_visit){ below(trial, 5), i * CISTERN_LANES, 2, 0.25F };
    trial->kernels->make_lookup(lookup, &scan.slope, &scan.zero, trial->a, bits);
    trial->kernels->scan_sketches(&picks, &scan, visits, n_visits, 5);

    double error = scan.slope * (double)bits; /* Twice half a step for each value. */
    size_t n = 0;
    for (size_t i = 0; i < n_visits * CISTERN_LANES; i++) {
        const uint8_t *block =
            blocks + visits[i / CISTERN_LANES].block * cistern_block_bytes(n_bytes);
        double value = 4 - 2 * along_signs(trial->a, block + i % CISTERN_LANES, bits);

        if (i % CISTERN_LANES == trial->skew)
            continue;
        if (n < picks.n && at[n] == i)
            assert_between(values[n++], value - error, fmin(value + error, scan.limit));
        else
            assert_true(value + error > scan.limit);
    }

    assert_int_equal(n, picks.n);
    RECORD(trial, lookup, 4 * bits);
    RECORD(trial, values, n);
}

KERNEL_CLAIM(picking_counts_bounds_and_orders_values, LONGEST)
{
    uint32_t at[3][ROOM] = {};
    float values[3][ROOM] = {}, low = -1, high = 9, least = INFINITY, most = -INFINITY;
    struct cistern_picks all = { at[0] + trial->skew, values[0] + trial->skew, trial->n };
    struct cistern_picks band = { at[1], values[1] }, queue = { at[2], values[2] };
    size_t n_low = 0, n_high = 0;

    for (uint32_t i = 0; i < all.n; i++) {
        all.at[i] = i;
        all.values[i] = rintf(4 * trial->a[i]) + 0.5F;
        least = fminf(least, all.values[i]);
        most = fmaxf(most, all.values[i]);
        n_low += all.values[i] <= -2.5F;
        n_high += all.values[i] <= 3.5F;
    }
    assert_int_equal(trial->kernels->count_at_most(all.values, all.n, 3.5F), n_high);
    trial->kernels->clamp(&low, &high, all.values, all.n);
    assert_true(low == fmaxf(-1, least) && high == fminf(9, most));
    trial->kernels->pick(&band, &all, -2.5F, 3.5F);
    trial->kernels->order(&queue, &band);
    assert_int_equal(queue.n, n_high - n_low);
    for (size_t i = 0; i < queue.n; i++) {
        assert_between(queue.values[i], i ? queue.values[i - 1] : -1.5, 3.5);
        assert_true(queue.values[i] == all.values[queue.at[i]]);
        assert_true(!i || queue.values[i] > queue.values[i - 1] || queue.at[i] > queue.at[i - 1]);
    }
}

KERNEL_CLAIM(combine_gives_each_key_and_the_least, 4)
{
    size_t n = trial->n * CISTERN_LANES;
    float room[ROOM], *out = room + trial->skew, least = INFINITY;
    float got = trial->kernels->combine(out, trial->a, 0.3F, trial->b, 5, n);

    for (size_t i = 0; i < n; i++) {
        assert_near(out[i], 0.3 * trial->a[i] - 2 * trial->b[i] + 5, 1e-5);
        least = fminf(least, out[i]);
    }
    assert_true(got == least);
    RECORD(trial, out, n);
}

enum {
    SWEPT = CISTERN_LINE_PLACES,
    MOST_MAPS = LONGEST + 2 * CISTERN_MAP_GROUP
};

/* Fills one line of a tile: from tallies, in one round or three, and then from bitmaps. */
static void count_at_random(struct trial *trial, struct cistern_tile *tile, uint32_t due[SWEPT])
{
    static uint8_t tallies[CISTERN_TILE_PLACES];
    static uint64_t words[MOST_MAPS][CISTERN_LANES + CISTERN_TILE_PLACES / 64];
    const uint64_t *maps[MOST_MAPS];
    size_t first = (size_t)__builtin_ctzll(tile->lines) * SWEPT;
    size_t n_rounds = trial->skew % 2 ? 1 : 3, most = trial->skew % 2 ? trial->skew : UINT8_MAX;

    tile->n_planes =
        CISTERN_MAX(cistern_log2_ceil(n_rounds * most + trial->n + 1), CISTERN_LEAST_PLANES);
    for (size_t round = 0; round < n_rounds; round++, tile->most += most) {
        for (size_t i = 0; i < SWEPT; i++)
            due[i] += tallies[cistern_tally_of(first + i)] =
                (uint8_t)below(trial, (uint32_t)most + 1);
        trial->kernels->add_tallies(tile, tallies);
        for (size_t i = 0; i < SWEPT; i++)
            assert_int_equal(tallies[first + i], 0);
    }
    for (size_t map = 0; map < MOST_MAPS; map++) {
        uint64_t *line = words[map] + trial->skew + first / 64;

        maps[map] = words[map];
        for (size_t i = 0; i < CISTERN_LINE_WORDS; i++)
            line[i] = map < trial->n ? cistern_random(trial->stream++, 1) : 0;
        for (size_t i = 0; i < SWEPT && map < trial->n; i++)
            due[i] += line[i / 64] >> i % 64 & 1;
    }
    for (size_t map = 0; map < trial->n; map += CISTERN_MAP_GROUP) {
        trial->kernels->add_bitmaps(tile, maps + map, maps + map + CISTERN_MAP_GROUP, trial->skew);
        tile->most += CISTERN_MAP_GROUP;
    }
}

KERNEL_CLAIM(a_tile_adds_tallies_and_bitmaps_and_finds_places_over_the_bar, LONGEST)
{
    static alignas(64) uint64_t planes[16 * CISTERN_TILE_PLACES / 64];
    size_t line = below(trial, CISTERN_TILE_LINES);
    struct cistern_tile tile = { planes, .lines = UINT64_C(1) << line };
    uint32_t due[SWEPT] = {}, peaks[CISTERN_TILE_LINES], peak = 0, hopeful = 0;
    uint8_t masks[CISTERN_TILE_LINES];
    int32_t least[CISTERN_TILE_LINES];

    count_at_random(trial, &tile, due);
    for (size_t i = 0; i < SWEPT; i++)
        peak = CISTERN_MAX(peak, due[i]);
    trial->kernels->find_peaks(peaks, &tile);
    assert_int_equal(peaks[line], peak);

    least[line] = (int32_t)(peak - peak / 16);
    for (size_t i = 0; i < SWEPT; i++) {
        const uint64_t *word = cistern_tile_line(&tile, line) + i / 64;
        bool reaches = due[i] >= (uint32_t)least[line];

        assert_int_equal(cistern_count_at(word, tile.n_planes, i % 64), due[i]);
        assert_int_equal(
            cistern_places_reaching(word, tile.n_planes, (size_t)least[line]) >> i % 64 & 1,
            reaches);
        hopeful |= (uint32_t)reaches << i / 64;
    }
    assert_int_equal(trial->kernels->sift_lines(masks, &tile, least), tile.lines);
    assert_int_equal(masks[line], hopeful);
    least[line] = trial->skew % 2 ? (int32_t)peak + 1 : 1 << tile.n_planes;
    assert_int_equal(trial->kernels->sift_lines(masks, &tile, least), 0);
}

KERNEL_CLAIM(a_sweep_of_weights_adds_columns_and_finds_rows_over_the_bar, 5)
{
    int8_t bytes[5][CISTERN_LANES + SWEPT];
    const int8_t *columns[5];
    float sums[SWEPT];
    double due[SWEPT];
    int8_t lengths[SWEPT];
    struct cistern_weight_sweep sweep = { sums, columns, trial->b, trial->n, lengths, 1, 0.5F };
    struct cistern_hit hits[CISTERN_SWEEP_HITS];

    for (size_t row = 0; row < SWEPT; row++) {
        due[row] = sums[row] = trial->a[row];
        for (size_t i = 0; i < trial->n; i++) {
            columns[i] = bytes[i] + trial->skew;
            bytes[i][trial->skew + row] = (int8_t)((int)below(trial, 255) - 127);
            due[row] += (double)columns[i][row] * trial->b[i];
        }
        lengths[row] = due[row] > sums[row] || due[row] >= sweep.least;
        sweep.reach = fmaxf(sweep.reach, (float)(due[row] - sums[row]) + 1);
    }
    for (size_t row = 0; row < SWEPT;)
        for (size_t n = trial->kernels->sweep_weights(hits, &sweep, &row, SWEPT); n-- > 0;) {
            assert_near(hits[n].value, fmax(due[hits[n].at], sweep.least), 1e-3);
            due[hits[n].at] = 0;
            RECORD(trial, &hits[n], 1);
        }
    for (size_t row = 0; row < SWEPT; row++)
        assert_true(due[row] < sweep.least + 1e-3 && sums[row] == 0);
}

static void check_sort(size_t n, uint64_t mask)
{
    struct cistern_pair *pairs = test_calloc(2 * n + 1, sizeof *pairs);

    for (uint32_t i = 0; i < n; i++)
        pairs[i] = (struct cistern_pair){ cistern_random(n, i) & mask, i };
    cistern_sort_pairs(pairs, pairs + n, n);
    for (size_t i = 0; i < n; i++) {
        assert_true(pairs[i].row < n && pairs[i].key == (cistern_random(n, pairs[i].row) & mask));
        assert_true(!i || pairs[i - 1].key < pairs[i].key ||
                    (pairs[i - 1].key == pairs[i].key && pairs[i - 1].row < pairs[i].row));
    }
    test_free(pairs);
}

static void the_sort_is_stable_and_loses_nothing(void **)
{
    static const uint64_t masks[] = { 0, 1, 0xff00, 0x8001000100010001U, UINT32_MAX, UINT64_MAX };

    for (size_t i = 0; i < CISTERN_COUNT(masks); i++)
        for (size_t n = 0; n < 60000; n += 1 + n / 25 * 12)
            check_sort(n, masks[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_sums_have_double_precision),
        cmocka_unit_test(intersect_counts_shared_tokens),
        cmocka_unit_test(wide_codes_round_and_multiply_exactly),
        cmocka_unit_test(whole_numbers_are_told_apart_and_their_distance_is_exact),
        cmocka_unit_test(rotation_keeps_lengths_and_angles),
        cmocka_unit_test(a_sketch_holds_the_signs_of_a_residual),
        cmocka_unit_test(a_scan_picks_the_sketches_whose_estimate_passes),
        cmocka_unit_test(picking_counts_bounds_and_orders_values),
        cmocka_unit_test(combine_gives_each_key_and_the_least),
        cmocka_unit_test(a_tile_adds_tallies_and_bitmaps_and_finds_places_over_the_bar),
        cmocka_unit_test(a_sweep_of_weights_adds_columns_and_finds_rows_over_the_bar),
        cmocka_unit_test(the_sort_is_stable_and_loses_nothing),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
