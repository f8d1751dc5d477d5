/* Building postings: deal every (token, place) into piles by the token's leading bits, sort each
 * pile in cache, and file its runs. */
#include "table/postings.h"

#include <assert.h>
#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"
#include "mix.h"

/* The share of rows from which a column is quicker to add than a list is to walk. */
enum {
    ROWS_A_BIT_ENTRY = 160,
    ROWS_A_BYTE_ENTRY = 16,
    LEAST_FREQUENT = 8
};
enum {
    PAIRS_A_PILE = 16384,
    MOST_PILE_BITS = 10,
    PILES_A_GRAIN = 4,
    PAIRS_A_STRIP = 1 << 16
};

/* How much of each array some terms take. */
struct extent {
    size_t slots, columns, words;
};

struct pile {
    size_t begin, end, n_terms;
    struct extent extent; /* Of its own terms while they are measured, and then of all before. */
};

struct building {
    struct cistern_postings *postings;
    const struct cistern_rows *rows;
    const struct cistern_copies *copies;
    const uint64_t *only;
    const struct cistern_workshop *shop;

    size_t n_places;
    unsigned pile_bits;
    size_t n_strips, rows_a_strip; /* Each strip of rows is dealt by one thread. */
    size_t *next;                  /* For each strip and pile: a count, then a position. */
    struct cistern_pair *pairs;    /* NULL while counting. */
    size_t n_pairs;
    struct pile *piles;
    float *squares; /* Weighted, by row: of its weights that are in columns. */
};

static cistern_status deal_strip(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct building *building = context;
    size_t *next = building->next + (begin / building->rows_a_strip << building->pile_bits);

    for (size_t place = begin; place < end; place++) {
        size_t row = building->postings->rows ? building->postings->rows[place] : place;
        struct cistern_point point = cistern_point_at(&building->rows->points, row);
        double scale = building->postings->weighted ? 1 / sqrt(point.square) : 0;

        assert(point.tokens);

        for (size_t i = 0; i < point.n && cistern_is_head(building->copies, row); i++) {
            uint64_t key = cistern_mix(point.tokens[i]);
            size_t at = next[key >> (64 - building->pile_bits)]++;

            if (building->pairs)
                building->pairs[at] = (struct cistern_pair){ key, (uint32_t)place,
                                                             point.values && scale != 0
                                                                 ? (float)(point.values[i] * scale)
                                                                 : 0 };
        }
    }
    cistern_rows_evict(building->rows);
    return CISTERN_OK;
}

static size_t n_piles(const struct building *building)
{
    return (size_t)1 << building->pile_bits;
}

static void place_piles(struct building *building)
{
    for (size_t pile = 0; pile < n_piles(building); pile++) {
        building->piles[pile].begin = building->n_pairs;
        for (size_t strip = 0; strip < building->n_strips; strip++) {
            size_t *next = &building->next[(strip << building->pile_bits) + pile], count = *next;

            *next = building->n_pairs;
            building->n_pairs += count;
        }
        building->piles[pile].end = building->n_pairs;
    }
}

static cistern_status sort_piles(void *context, size_t begin, size_t end, cistern_error *err)
{
    const struct building *building = context;
    struct cistern_buffer spare = {};

    for (struct pile *pile = building->piles + begin; pile < building->piles + end && !spare.failed;
         pile++) {
        struct cistern_pair *pairs = building->pairs + pile->begin;
        size_t n = pile->end - pile->begin, n_terms = 0;

        if (cistern_buffer_room(&spare, n * sizeof *pairs))
            cistern_sort_pairs(pairs, (struct cistern_pair *)spare.data, n);
        for (size_t i = 0; i < n; i++)
            n_terms += i == 0 || pairs[i].key != pairs[i - 1].key;
        pile->n_terms = n_terms;
    }
    bool failed = spare.failed;
    cistern_buffer_free(&spare);
    return failed ? cistern_no_memory(err) : CISTERN_OK;
}

static cistern_status sort_tokens(struct building *building, cistern_error *err)
{
    const struct cistern_workshop *shop = building->shop;
    size_t n_rows = building->n_places;
    size_t n_tokens = building->rows->n_tokens / building->rows->n * n_rows;
    size_t n_strips = CISTERN_MIN(n_tokens / PAIRS_A_STRIP + 1, 4 * cistern_team_size(shop->team));

    building->pile_bits =
        CISTERN_MIN(cistern_log2_ceil(n_tokens / PAIRS_A_PILE + 2), MOST_PILE_BITS);
    building->rows_a_strip = cistern_groups_of(n_rows, n_strips);
    building->n_strips = cistern_groups_of(n_rows, building->rows_a_strip);
    if (!CISTERN_NEW_ARRAY(shop, building->next, n_strips << building->pile_bits, err) ||
        !CISTERN_NEW_ARRAY(shop, building->piles, n_piles(building), err))
        return CISTERN_ENOMEM;
    CISTERN_TRY(
        cistern_parallel(shop->team, n_rows, building->rows_a_strip, deal_strip, building, err));
    place_piles(building);
    if (!CISTERN_NEW_ARRAY(shop, building->pairs, building->n_pairs, err))
        return CISTERN_ENOMEM;
    CISTERN_TRY(
        cistern_parallel(shop->team, n_rows, building->rows_a_strip, deal_strip, building, err));
    return cistern_parallel(shop->team, n_piles(building), PILES_A_GRAIN, sort_piles, building,
                            err);
}

static size_t run_length(const struct building *building, size_t begin)
{
    size_t end = begin + 1;

    while (end < building->n_pairs && building->pairs[end].key == building->pairs[begin].key)
        end++;
    return end - begin;
}

static bool has_list(const struct cistern_postings *postings, size_t count)
{
    return count < postings->frequent && (count > 1 || postings->weighted);
}

static void fill_column(const struct building *building, size_t column,
                        const struct cistern_pair *run, size_t n)
{
    struct cistern_postings *postings = building->postings;
    char *bytes = postings->columns + column * postings->column_bytes;
    float largest = 1e-30F;

    if (!postings->weighted) {
        for (size_t i = 0; i < n; i++)
            cistern_bit_set((uint64_t *)bytes, run[i].row);
        return;
    }
    for (size_t i = 0; i < n; i++)
        largest = CISTERN_MAX(largest, fabsf(run[i].value));
    postings->steps[column] = largest / 127;
    for (size_t i = 0; i < n; i++) {
        /* Never 0, so that a sum of 0 means that nothing is shared. */
        float units = CISTERN_MAX(1, rintf(fabsf(run[i].value) / largest * 127));

        ((int8_t *)bytes)[run[i].row] = (int8_t)copysignf(units, run[i].value);
        building->squares[run[i].row] += run[i].value * run[i].value;
    }
}

/* Writes an unweighted list, unless `words` is NULL. Gives the number of its stretches. */
static size_t cut_stretches(uint32_t *words, const struct cistern_pair *run, size_t n)
{
    size_t n_stretches = 0;

    for (size_t begin = 0, end = 0; begin < n; begin = end) {
        size_t tile = run[begin].row / CISTERN_TILE_PLACES;

        for (; end < n && run[end].row / CISTERN_TILE_PLACES == tile; end++)
            if (words)
                ((uint16_t *)words)[end] = cistern_tally_of(run[end].row);
        n_stretches++;
        if (words)
            *((struct cistern_stretch *)words - n_stretches) =
                (struct cistern_stretch){ (uint16_t)tile, (uint16_t)(end - begin) };
    }
    return n_stretches;
}

/* Finds the term's room, and gives its slot. */
static size_t lay_out(struct cistern_term *term, struct extent *extent,
                      const struct cistern_postings *postings, const struct cistern_pair *run,
                      size_t n)
{
    size_t home = cistern_term_home(postings, run->key);

    *term = (struct cistern_term){ .key = run->key, .count = (uint32_t)n };
    if (n >= postings->frequent) {
        term->at = (uint32_t)extent->columns++;
    } else if (has_list(postings, n)) {
        extent->words += postings->weighted ? 0 : cut_stretches(nullptr, run, n);
        term->at = (uint32_t)extent->words;
        extent->words += postings->weighted ? n : cistern_groups_of(n, 2);
    } else {
        term->only.tally = cistern_tally_of(run->row);
        term->only.tile = (uint16_t)(run->row / CISTERN_TILE_PLACES);
    }
    extent->slots = CISTERN_MAX(extent->slots, home) + 1;
    return extent->slots - 1;
}

static void fill_list(struct cistern_postings *postings, size_t at, const struct cistern_pair *run,
                      size_t n)
{
    if (!postings->weighted) {
        cut_stretches(postings->lists + at, run, n);
        return;
    }
    for (size_t i = 0; i < n; i++) {
        postings->lists[at + i] = run[i].row;
        postings->weights[at + i] = run[i].value;
    }
}

/* Until the postings have their arrays, this only measures. */
static struct extent file_terms(const struct building *building, const struct pile *pile)
{
    struct cistern_postings *postings = building->postings;
    struct extent extent = pile->extent;

    for (size_t begin = pile->begin, n; begin < pile->end; begin += n) {
        const struct cistern_pair *run = building->pairs + begin;
        struct cistern_term term;

        n = run_length(building, begin);
        size_t slot = lay_out(&term, &extent, postings, run, n);

        if (!postings->terms)
            continue;
        postings->terms[slot] = term;
        if (n >= postings->frequent)
            fill_column(building, term.at, run, n);
        else if (has_list(postings, n))
            fill_list(postings, term.at, run, n);
    }
    return extent;
}

static cistern_status file_piles(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct building *building = context;

    for (size_t pile = begin; pile < end; pile++)
        building->piles[pile].extent = file_terms(building, &building->piles[pile]);
    return CISTERN_OK;
}

/* Columns of weights add to their rows' squares, so one thread files those. */
static cistern_status file_all(struct building *building, cistern_error *err)
{
    struct cistern_team *team = building->squares ? nullptr : building->shop->team;

    return cistern_parallel(team, n_piles(building), PILES_A_GRAIN, file_piles, building, err);
}

/* A pile's slots end where they would alone, unless the piles before have pushed them all on. */
static struct extent join_extents(const struct building *building)
{
    struct extent all = { .columns = 1 };

    for (struct pile *pile = building->piles; pile < building->piles + n_piles(building); pile++) {
        struct extent own = pile->extent;

        pile->extent = all;
        all = (struct extent){ CISTERN_MAX(own.slots, all.slots + pile->n_terms),
                               all.columns + own.columns, all.words + own.words };
    }
    return all;
}

static cistern_status make_room(struct building *building, cistern_error *err)
{
    struct cistern_postings *postings = building->postings;
    const struct cistern_workshop *shop = building->shop;
    size_t n_terms = 0;

    for (size_t pile = 0; pile < n_piles(building); pile++)
        n_terms += building->piles[pile].n_terms;
    postings->n_homes = (uint32_t)((n_terms + n_terms / 3) / CISTERN_HOME_TERMS + 1);
    CISTERN_TRY(file_all(building, err));

    struct extent extent = join_extents(building);
    size_t n_slots = CISTERN_MAX(extent.slots, (size_t)postings->n_homes * CISTERN_HOME_TERMS) + 1;

    if (extent.words > UINT32_MAX)
        return cistern_fail(err, CISTERN_ENOMEM, "%zu tokens are too many for one segment",
                            building->n_pairs);
    /* Those of a crowd are seldom read, and may be as large as its rows. */
    struct cistern_workshop roomy = *shop;
    cistern_status status = CISTERN_OK;

    roomy.spill = building->only ? shop->spill : nullptr;
    postings->terms = cistern_hold_content(&roomy, &postings->holdings, &status,
                                           n_slots * sizeof *postings->terms, err);
    postings->lists = cistern_hold_content(&roomy, &postings->holdings, &status,
                                           extent.words * sizeof *postings->lists, err);
    CISTERN_TRY(status);
    bool done =
        CISTERN_HOLD_ARRAY(shop, postings, columns, extent.columns * postings->column_bytes, err) &&
        (!postings->weighted ||
         (CISTERN_HOLD_ARRAY(shop, postings, weights, extent.words, err) &&
          CISTERN_HOLD_ARRAY(shop, postings, steps, extent.columns, err) &&
          CISTERN_HOLD_ARRAY(shop, postings, lengths, postings->column_bytes, err) &&
          CISTERN_NEW_ARRAY(shop, building->squares, building->n_places, err)));

    return done ? CISTERN_OK : CISTERN_ENOMEM;
}

static size_t common_id_bytes(const struct cistern_rows *rows)
{
    cistern_text start = cistern_row_id(rows, 0);

    for (size_t row = 1; row < rows->n && start.size; row++)
        while (!cistern_text_starts(cistern_row_id(rows, row), start))
            start.size--;
    return start.size;
}

static void rank_ids(const struct building *building, struct cistern_pair *pairs)
{
    const struct cistern_rows *rows = building->rows;
    size_t common = common_id_bytes(rows), n = 0;

    for (uint32_t row = 0; row < rows->n; row++)
        if (!building->only || cistern_bit(building->only, row))
            pairs[n++] = (struct cistern_pair){ cistern_id_start(rows, row, common), row };
    cistern_sort_pairs(pairs, pairs + n, n);
    for (uint32_t i = 0, rank = 1; i < n; i++) {
        rank += i && pairs[i].key != pairs[i - 1].key;
        building->postings->ranks[pairs[i].row] = rank;
    }
}

/* Rows of one size go in id order, so that those which tie with the k-th mostly lose at once. */
static cistern_status order_by_size(const struct building *building, cistern_error *err)
{
    struct cistern_postings *postings = building->postings;
    const struct cistern_workshop *shop = building->shop;
    size_t n = building->n_places, n_places = 8 * postings->column_bytes;
    size_t n_lines = n_places / CISTERN_LINE_PLACES;
    struct cistern_pair *pairs;

    if (!CISTERN_HOLD_ARRAY(shop, postings, rows, n, err) ||
        !CISTERN_HOLD_ARRAY(shop, postings, sizes, n_places, err) ||
        !CISTERN_HOLD_ARRAY(shop, postings, line_sizes, n_lines + 1, err) ||
        !CISTERN_HOLD_ARRAY(shop, postings, ranks, building->rows->n, err) ||
        !CISTERN_NEW_ARRAY(shop, pairs, 2 * n, err))
        return CISTERN_ENOMEM;
    rank_ids(building, pairs);
    for (size_t i = 0; i < n; i++)
        pairs[i].key = cistern_point_at(&building->rows->points, pairs[i].row).n;
    cistern_sort_pairs(pairs, pairs + n, n);
    for (size_t place = 0; place < n; place++)
        postings->rows[place] = pairs[place].row;
    for (size_t place = 0; place < n_places; place++)
        postings->sizes[place] =
            (uint16_t)CISTERN_MIN(pairs[CISTERN_MIN(place, n - 1)].key, UINT16_MAX);
    for (size_t line = 0; line <= n_lines; line++)
        postings->line_sizes[line] =
            (uint32_t)pairs[CISTERN_MIN(line * CISTERN_LINE_PLACES, n - 1)].key;
    cistern_array_free(pairs);
    return CISTERN_OK;
}

static cistern_status build(struct building *building, cistern_error *err)
{
    struct cistern_postings *postings = building->postings;
    const struct cistern_rows *rows = building->rows;
    size_t rows_an_entry = rows->points.squares ? ROWS_A_BYTE_ENTRY : ROWS_A_BIT_ENTRY;
    size_t n = building->only ? cistern_bitset_count(building->only, cistern_bitset_words(rows->n))
                              : rows->n;

    building->n_places = n;
    postings->weighted = rows->points.squares != nullptr;
    postings->frequent = (uint32_t)CISTERN_MAX(n / rows_an_entry, LEAST_FREQUENT);
    postings->column_bytes =
        postings->weighted ? cistern_round_up(n, 64) : cistern_round_up(n, CISTERN_LINE_PLACES) / 8;
    if (!postings->weighted)
        CISTERN_TRY(order_by_size(building, err));
    CISTERN_TRY(sort_tokens(building, err));
    postings->n_entries = building->n_pairs;
    CISTERN_TRY(make_room(building, err));
    CISTERN_TRY(file_all(building, err));
    for (size_t row = 0; postings->weighted && row < n; row++)
        postings->lengths[row] =
            (int8_t)ceilf(127 * fminf(sqrtf(building->squares[row]) * 1.001F, 1));
    cistern_postings_evict(postings);
    return CISTERN_OK;
}

cistern_status cistern_postings_new(struct cistern_postings **out, const struct cistern_rows *rows,
                                    const struct cistern_copies *copies, const uint64_t *only,
                                    const struct cistern_workshop *shop, cistern_error *err)
{
    struct building building = { calloc(1, sizeof **out), rows, copies, only, shop };
    cistern_status status = building.postings ? build(&building, err) : cistern_no_memory(err);

    cistern_array_free(building.next);
    cistern_array_free(building.piles);
    cistern_array_free(building.pairs);
    cistern_array_free(building.squares);
    if (status == CISTERN_OK)
        *out = building.postings;
    else
        cistern_postings_free(building.postings);
    return status;
}

void cistern_postings_free(struct cistern_postings *postings)
{
    if (postings)
        cistern_holdings_free(&postings->holdings);
    free(postings);
}

void cistern_postings_evict(const struct cistern_postings *postings)
{
    cistern_array_evict(postings->terms);
    cistern_array_evict(postings->lists);
}
