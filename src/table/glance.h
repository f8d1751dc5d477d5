/* Ruling dense rows out by a few of their coordinates. Under a tight threshold, most candidates of
 * the tables are too far away in a tenth of the dimensions alone, and the rest need not be read. */
#ifndef CISTERN_TABLE_GLANCE_H
#define CISTERN_TABLE_GLANCE_H

#include "table/search.h"

enum {
    CISTERN_GLANCES_A_SCORE = 3 /* At least so many rows are glanced at in the time of a score. */
};

/* Keeps, in order, the rows that may reach the search's floor, and gives their number. It is not
 * for dot, and takes one of the search's scratches. */
size_t cistern_glance(struct cistern_search *search, uint32_t *rows, size_t n, size_t scratch);

#endif
