/* Turns tiles of shared-token counts into offers, and keeps the bar that a count must reach. */
#ifndef CISTERN_TABLE_SIFTER_H
#define CISTERN_TABLE_SIFTER_H

#include "table/postings.h"

/* Start it zeroed but for the first two, and then set the bar. */
struct cistern_sifter {
    const struct cistern_postings *postings;
    struct cistern_search *search;

    double bar;   /* The least merit still of use, */
    size_t least; /* the fewest shared tokens that can give it, */
    double share; /* and the share of both sets' tokens that they must be. */

    uint8_t hopeful[CISTERN_TILE_LINES]; /* For each line that was last left in use, its words. */
};

void cistern_sifter_set_bar(struct cistern_sifter *sifter, double bar);

/* The count that a place needs in this line of the postings, and in every later one. */
static inline size_t cistern_sifter_needs(const struct cistern_sifter *sifter, size_t line)
{
    int64_t both = (int64_t)sifter->search->query.n + sifter->postings->line_sizes[line];

    return CISTERN_MAX(sifter->least, (size_t)(int64_t)(sifter->share * (double)both) + 1);
}

/* Leaves in use only the lines where `more` tokens could take a count to the bar. The tile begins
 * at `first_line` of the postings. */
void cistern_sifter_narrow(struct cistern_sifter *sifter, struct cistern_tile *tile,
                           size_t first_line, size_t more);

/* Offers every place that reaches the bar, and raises that to the search's floor. */
void cistern_sift(struct cistern_sifter *sifter, struct cistern_tile *tile, size_t first_line);

#endif
