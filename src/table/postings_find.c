/* Looking tokens up in postings. */
#include "table/postings.h"

enum {
    FOUND_AT_ONCE = 256,
    FEW_TOKENS = 128 /* Their lookups lose more by a second wait than by a wasted cache line. */
};

void cistern_postings_places(uint32_t *places, const struct cistern_postings *postings,
                             const struct cistern_term *term)
{
    if (term->count == 1) {
        *places = cistern_place_of(term->only.tile, term->only.tally);
        return;
    }
    const struct cistern_stretch *stretch = cistern_first_stretch(postings, term);
    const uint16_t *tallies = (const uint16_t *)(stretch + 1);

    for (size_t i = 0; i < term->count; stretch--)
        for (size_t end = i + stretch->n; i < end; i++)
            places[i] = cistern_place_of(stretch->tile, tallies[i]);
}

/* The first term of a cache line that is empty or not before the key; or the next line's first. */
static const struct cistern_term *pass_line(const struct cistern_term *line, uint64_t key)
{
    size_t before = 0;

#pragma GCC unroll 4
    for (size_t i = 0; i < CISTERN_HOME_TERMS; i++)
        before += (size_t)(line[i].count != 0) & (line[i].key < key);
    return line + before;
}

/* Each lookup misses the cache, so they go in rounds: all ask for a line, and then all read it. */
static void find_some(const struct cistern_term **terms, const struct cistern_postings *postings,
                      const uint64_t *tokens, size_t n)
{
    static const struct cistern_term absent;
    uint64_t keys[FOUND_AT_ONCE];
    uint16_t open[FOUND_AT_ONCE];
    size_t n_open = 0;

    for (size_t i = 0; i < n; i++) {
        keys[i] = cistern_mix(tokens[i]);
        terms[i] = postings->terms + cistern_term_home(postings, keys[i]);
        __builtin_prefetch(terms[i]);
        if (n < FEW_TOKENS)
            __builtin_prefetch(terms[i] + CISTERN_HOME_TERMS);
        open[n_open++] = (uint16_t)i;
    }
    for (size_t left; n_open; n_open = left) {
        left = 0;
        for (size_t j = 0; j < n_open; j++) {
            size_t i = open[j];
            const struct cistern_term *line = terms[i];

            terms[i] = pass_line(line, keys[i]);
            __builtin_prefetch(terms[i]);
            open[left] = (uint16_t)i;
            left += terms[i] == line + CISTERN_HOME_TERMS;
        }
    }
    for (size_t i = 0; i < n; i++) {
        const struct cistern_term *choices[] = { &absent, terms[i] };

        terms[i] = choices[terms[i]->key == keys[i]];
    }
}

void cistern_postings_find(const struct cistern_term **terms,
                           const struct cistern_postings *postings,
                           const struct cistern_point *query)
{
    for (size_t i = 0; i < query->n; i += FOUND_AT_ONCE)
        find_some(terms + i, postings, query->tokens + i, CISTERN_MIN(query->n - i, FOUND_AT_ONCE));
}
