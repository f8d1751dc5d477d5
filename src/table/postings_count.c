/* Searching postings by counting shared tokens.
 *
 * It takes a tile at a time, outwards from the query's own size, where the bar rises soonest. Lists
 * are tallied in bytes, which move into the tile's planes, and then the columns are added. Lines
 * drop out as soon as they cannot reach the bar: by their sizes, because no list names them, or
 * because the commonest tokens, which come last, could not make up what they lack. */
#include "base/sort.h"
#include "table/sifter.h"

enum {
    TERMS,
    COLUMNS,
    RARITIES,
    LEGS,
    TURNS,
    TILE
};

enum {
    MOST_IN_A_TALLY = UINT8_MAX,
    FEW_ENTRIES = 2 * CISTERN_TILE_LINES, /* So few leave some lines of a tile untouched. */
    LISTS_AHEAD = 64,                     /* Enough to cover the delay of memory. */
    LEGS_AHEAD = 32
};

/* Few places share so many of a query's rarer tokens by chance. */
static constexpr double UNLIKELY_SHARE = 0.2;

/* A stretch of one of the query's lists. */
struct leg {
    const uint16_t *tallies;
    uint32_t n, turn;
};

/* The query's terms that have one place, a list, or a column. */
struct kind {
    const struct cistern_term **terms;
    size_t n;
};

struct counting {
    const struct cistern_postings *postings;
    struct cistern_search *search;
    struct cistern_sifter sifter;
    size_t n_lines, n_tiles, home; /* The home tile has the first turn. */

    struct kind mapped;
    const uint64_t **maps; /* Filled up to whole groups with empty ones; one more is prefetched. */
    bool rarest_first;

    struct leg *legs; /* By turn. */
    uint32_t *ends;   /* Of each turn's legs. */
    size_t n_legs, n_fetched;

    uint8_t *tallies;
    uint64_t *planes;
};

/* The tiles from home up, and then from home down. */
static size_t turn_of(const struct counting *counting, size_t tile)
{
    return tile >= counting->home ? tile - counting->home : counting->n_tiles - 1 - tile;
}

static size_t tile_at(const struct counting *counting, size_t turn)
{
    size_t up = counting->home + turn;

    return up < counting->n_tiles ? up : counting->n_tiles - 1 - turn;
}

static size_t home_tile(const struct counting *counting)
{
    const uint32_t *sizes = counting->postings->line_sizes;
    size_t tile = 0;

    for (size_t n = counting->n_tiles; n > 1; n -= n / 2)
        tile += sizes[(tile + n / 2) * CISTERN_TILE_LINES] < counting->search->query.n ? n / 2 : 0;
    return tile;
}

/* ---- The query's terms ---- */

static void list_maps(struct counting *counting)
{
    size_t n = counting->mapped.n, n_padded = n + 2 * CISTERN_MAP_GROUP;

    counting->maps = cistern_search_scratch(counting->search, COLUMNS, n_padded * sizeof(void *));
    for (size_t i = 0; i < n_padded && counting->maps; i++)
        counting->maps[i] =
            cistern_postings_column(counting->postings, i < n ? counting->mapped.terms[i]->at : 0);
}

/* Not always: in a mixed order, cached columns are added while the others are on their way. */
static void put_rarest_first(struct counting *counting)
{
    size_t n = counting->mapped.n;
    struct cistern_pair *pairs =
        cistern_search_scratch(counting->search, RARITIES, 2 * n * sizeof *pairs);

    counting->rarest_first = true;
    if (!pairs)
        return;
    for (size_t i = 0; i < n; i++)
        pairs[i] = (struct cistern_pair){ counting->mapped.terms[i]->count,
                                          counting->mapped.terms[i]->at };
    cistern_sort_pairs(pairs, pairs + n, n);
    for (size_t i = 0; i < n; i++)
        counting->maps[i] = cistern_postings_column(counting->postings, pairs[i].row);
}

static void fetch_list(const struct counting *counting, const struct cistern_term *term)
{
    const struct cistern_stretch *first = cistern_first_stretch(counting->postings, term);

    cistern_prefetch(first, sizeof *first + CISTERN_MIN(term->count, 32) * sizeof(uint16_t));
}

static size_t cut_legs(struct leg *legs, const struct counting *counting,
                       const struct cistern_term *term)
{
    const struct cistern_stretch *stretch = cistern_first_stretch(counting->postings, term);
    const uint16_t *at = (const uint16_t *)(stretch + 1), *end = at + term->count;
    size_t n = 0;

    for (; at < end; at += stretch->n, stretch--)
        legs[n++] = (struct leg){ at, stretch->n, (uint32_t)turn_of(counting, stretch->tile) };
    return n;
}

static void sort_legs(struct counting *counting, const struct leg *legs, size_t n)
{
    uint32_t *ends = counting->ends;

    memset(ends, 0, (counting->n_tiles + 1) * sizeof *ends);
    for (size_t i = 0; i < n; i++)
        ends[legs[i].turn + 1]++;
    for (size_t turn = 1; turn < counting->n_tiles; turn++)
        ends[turn] += ends[turn - 1];
    for (size_t i = 0; i < n; i++)
        counting->legs[ends[legs[i].turn]++] = legs[i];
    counting->n_legs = n;
}

static void list_legs(struct counting *counting, struct kind lone, struct kind listed)
{
    size_t most = lone.n, n = 0;

    for (size_t i = 0; i < listed.n; i++)
        most += CISTERN_MIN(listed.terms[i]->count, counting->n_tiles);
    counting->legs = cistern_search_scratch(counting->search, LEGS, 2 * most * sizeof(struct leg));
    counting->ends = cistern_search_scratch(counting->search, TURNS,
                                            (counting->n_tiles + 1) * sizeof *counting->ends);
    if (counting->search->failed)
        return;
    struct leg *legs = counting->legs + most;

    for (; n < lone.n; n++)
        legs[n] = (struct leg){ &lone.terms[n]->only.tally, 1,
                                (uint32_t)turn_of(counting, lone.terms[n]->only.tile) };
    for (size_t i = 0; i < listed.n; i++) {
        if (i + LISTS_AHEAD < listed.n)
            fetch_list(counting, listed.terms[i + LISTS_AHEAD]);
        n += cut_legs(legs + n, counting, listed.terms[i]);
    }
    sort_legs(counting, legs, n);
}

/* Gives how many of the query's tokens the postings have, or 0 if that is too few. */
static size_t gather_terms(struct counting *counting)
{
    const struct cistern_postings *postings = counting->postings;
    size_t n = counting->search->query.n;
    const struct cistern_term **terms =
        cistern_search_scratch(counting->search, TERMS, 3 * n * sizeof(void *));

    if (!terms)
        return 0;
    struct kind lone = { terms }, listed = { terms + n }, mapped = { terms + 2 * n };

    /* The kinds come in no order, so a branch on them would be mispredicted. */
    cistern_postings_find(terms, postings, &counting->search->query);
    for (size_t i = 0; i < n; i++) {
        const struct cistern_term *term = terms[i];
        uint32_t count = term->count;

        lone.terms[lone.n] = listed.terms[listed.n] = mapped.terms[mapped.n] = term;
        lone.n += count == 1;
        listed.n += count - 2 < postings->frequent - 2;
        mapped.n += count >= postings->frequent;
    }
    if (lone.n + listed.n + mapped.n < counting->sifter.least)
        return 0;
    for (size_t i = 0; i < CISTERN_MIN(listed.n, LISTS_AHEAD); i++)
        fetch_list(counting, listed.terms[i]);
    counting->mapped = mapped;
    list_maps(counting);
    list_legs(counting, lone, listed);
    return counting->search->failed ? 0 : lone.n + listed.n + mapped.n;
}

/* ---- One tile ---- */

/* Asks for the legs that follow this one, which is about to be read. */
static void fetch_legs(struct counting *counting, size_t leg)
{
    size_t end = CISTERN_MIN(leg + LEGS_AHEAD, counting->n_legs);

    for (size_t i = CISTERN_MAX(counting->n_fetched, leg); i < end; i++)
        cistern_prefetch(counting->legs[i].tallies, counting->legs[i].n * sizeof(uint16_t));
    counting->n_fetched = end;
}

static void fetch_group(const struct counting *counting, const struct cistern_tile *tile,
                        size_t first_line, size_t first)
{
    uint64_t lead = tile->lines ^ cistern_past_lead(tile->lines);

    for (size_t i = first; i < CISTERN_MIN(counting->mapped.n, first + CISTERN_MAP_GROUP); i++)
        CISTERN_EACH_BIT(line, lead)
            cistern_prefetch(counting->maps[i] + (first_line + line) * CISTERN_LINE_WORDS, 1);
}

/* The lines from the first whose sets are large enough, to the last that needs at most `most`. */
static uint64_t lines_in_reach(const struct counting *counting, size_t first_line, size_t most)
{
    const uint32_t *sizes = counting->postings->line_sizes + first_line;
    size_t begin = 0, end = CISTERN_MIN(counting->n_lines - first_line, CISTERN_TILE_LINES);

    if (sizes[end] < counting->sifter.least ||
        cistern_sifter_needs(&counting->sifter, first_line) > most)
        return 0;
    while (sizes[begin + 1] < counting->sifter.least)
        begin++;
    while (cistern_sifter_needs(&counting->sifter, first_line + end - 1) > most)
        end--;
    return UINT64_MAX << begin & UINT64_MAX >> (64 - end);
}

static uint64_t lines_named(const struct leg *legs, size_t n_legs)
{
    uint64_t lines = 0;
    size_t n_entries = 0;

    for (size_t i = 0; i < n_legs; i++)
        if ((n_entries += legs[i].n) > FEW_ENTRIES)
            return UINT64_MAX;
    for (size_t i = 0; i < n_legs; i++)
        for (size_t j = 0; j < legs[i].n; j++)
            lines |= UINT64_C(1) << legs[i].tallies[j] / CISTERN_LINE_PLACES;
    return lines;
}

/* How many of a leg's entries lie before a line. */
static uint32_t entries_before(struct leg leg, size_t line)
{
    uint32_t first = 0;

    for (uint32_t n = leg.n; n > 1; n -= n / 2)
        first += leg.tallies[first + n / 2 - 1] < line * CISTERN_LINE_PLACES ? n / 2 : 0;
    return first + (leg.tallies[first] < line * CISTERN_LINE_PLACES);
}

/* Tallies the entries from line `begin` to line `end`. */
static void tally(struct counting *counting, struct leg leg, size_t begin, size_t end)
{
    uint8_t *restrict tallies = counting->tallies;
    const uint16_t *at = leg.tallies + (begin ? entries_before(leg, begin) : 0);
    const uint16_t *stop =
        leg.tallies + (end < CISTERN_TILE_LINES ? entries_before(leg, end) : leg.n);

    counting->search->touched += (size_t)(stop - at);
    for (; stop - at >= 8; at += 8)
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            tallies[at[i]]++;
    for (; at < stop; at++)
        tallies[*at]++;
}

static size_t first_leg(const struct counting *counting, size_t turn)
{
    return turn ? counting->ends[turn - 1] : 0;
}

/* Every entry from line `begin` to line `end` must lie in a line that is in use. */
static void add_legs(struct counting *counting, struct cistern_tile *tile, size_t turn,
                     size_t begin, size_t end)
{
    size_t leg = first_leg(counting, turn);

    do {
        size_t n = CISTERN_MIN(counting->ends[turn] - leg, MOST_IN_A_TALLY);

        for (size_t i = 0; i < n; i++, leg++) {
            fetch_legs(counting, leg);
            tally(counting, counting->legs[leg], begin, end);
        }
        counting->search->scorer.kernels->add_tallies(tile, counting->tallies);
        tile->most += n;
    } while (leg < counting->ends[turn]);
}

/* Whether most lines may be seen to lack too much, with `added` tokens counted and `left` to come.
 */
static bool worth_narrowing(size_t needed, size_t added, size_t left)
{
    return (double)needed > (double)left + 1 + UNLIKELY_SHARE * (double)added;
}

/* A group is prefetched by the one before it, unless lines may drop out between them. */
static void add_maps(struct counting *counting, struct cistern_tile *tile, size_t first_line,
                     size_t needed)
{
    for (size_t i = 0, n; i < counting->mapped.n && tile->lines; i += n, tile->most += n) {
        size_t left = counting->mapped.n - i;
        const uint64_t *const *group = counting->maps + i;

        n = CISTERN_MIN(left, CISTERN_MAP_GROUP);
        if (worth_narrowing(needed, tile->most, left)) {
            cistern_sifter_narrow(&counting->sifter, tile, first_line, left);
            fetch_group(counting, tile, first_line, i);
        }
        bool narrows_next = worth_narrowing(needed, tile->most + n, left - n);

        counting->search->scorer.kernels->add_bitmaps(
            tile, group, narrows_next ? group : group + CISTERN_MAP_GROUP,
            first_line * CISTERN_LINE_WORDS);
        counting->search->touched +=
            n * CISTERN_LINE_WORDS * (size_t)__builtin_popcountll(tile->lines);
    }
}

static size_t planes_for(size_t most)
{
    return CISTERN_MAX(cistern_log2_ceil(most + 1), CISTERN_LEAST_PLANES);
}

static void count_tile(struct counting *counting, size_t turn)
{
    size_t first_line = tile_at(counting, turn) * CISTERN_TILE_LINES, n_maps = counting->mapped.n;
    size_t n_legs = counting->ends[turn] - first_leg(counting, turn);
    uint64_t in_reach = lines_in_reach(counting, first_line, n_legs + n_maps);
    struct cistern_tile tile = { counting->planes, planes_for(n_legs + n_maps), in_reach };

    if (!in_reach)
        return;
    size_t low = first_line + (size_t)__builtin_ctzll(in_reach);
    size_t high = first_line + 63 - (size_t)__builtin_clzll(in_reach);
    size_t needed = cistern_sifter_needs(&counting->sifter, (low + high) / 2);

    if (n_maps > CISTERN_MAP_GROUP && !counting->rarest_first &&
        worth_narrowing(needed, n_legs + n_maps - CISTERN_MAP_GROUP, CISTERN_MAP_GROUP))
        put_rarest_first(counting);
    if (n_maps < cistern_sifter_needs(&counting->sifter, low))
        tile.lines &= lines_named(counting->legs + first_leg(counting, turn), n_legs);
    if (!worth_narrowing(needed, n_legs, n_maps))
        fetch_group(counting, &tile, first_line, 0);
    add_legs(counting, &tile, turn, low - first_line,
             high + 1 < counting->n_lines ? high + 1 - first_line : CISTERN_TILE_LINES);
    add_maps(counting, &tile, first_line, needed);
    cistern_sift(&counting->sifter, &tile, first_line);
}

void cistern_postings_count(const struct cistern_postings *postings, struct cistern_search *search)
{
    struct counting counting = { postings, search, .sifter = { postings, search },
                                 .n_lines = 8 * postings->column_bytes / CISTERN_LINE_PLACES };

    counting.n_tiles = cistern_groups_of(counting.n_lines, CISTERN_TILE_LINES);
    counting.home = home_tile(&counting);
    search->target.ranks = postings->ranks;
    cistern_sifter_set_bar(&counting.sifter, search->floor);

    size_t n_terms = gather_terms(&counting);
    if (!n_terms)
        return;
    counting.tallies = cistern_search_tallies(search, 1);
    counting.planes =
        cistern_search_scratch(search, TILE, planes_for(n_terms) * CISTERN_TILE_PLACES / 8);
    for (size_t turn = 0; turn < counting.n_tiles && !search->failed; turn++)
        count_tile(&counting, turn);
}
