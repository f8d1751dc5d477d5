/* Whether a table's column is numbers or text. It is numbers only if every filled cell is one, so
 * that "007" keeps "123" beside it text too. */
#ifndef CISTERN_FORMAT_CSV_COLUMN_H
#define CISTERN_FORMAT_CSV_COLUMN_H

#include "format/reader.h"

/* Start it zeroed, and tally every filled cell before writing any. */
struct cistern_column {
    uint64_t n_filled, n_numeric;
    uint64_t text_line; /* Of the first cell that is no plain number; or 0. */
    char text[32];      /* The start of that cell. */
};

void cistern_column_tally(struct cistern_column *column, cistern_text cell, uint64_t line);

/* Tells the user of a column that looks like numbers but stays text, in which a filter on numbers
 * would silently find nothing. */
void cistern_column_note(const struct cistern_column *column, const struct cistern_reader *reader,
                         cistern_text name);

/* Appends the cell as a JSON number or string. */
void cistern_column_write(const struct cistern_column *column, struct cistern_buffer *out,
                          cistern_text cell);

#endif
