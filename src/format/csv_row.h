/* The rows of a CSV or TSV file, one at a time, through libcsv. */
#ifndef CISTERN_FORMAT_CSV_ROW_H
#define CISTERN_FORMAT_CSV_ROW_H

#include <csv.h>

#include "format/reader.h"

enum {
    CISTERN_MAX_COLUMNS = 16384, /* As many as a spreadsheet has. */
    CISTERN_NO_DELIMITER = 0xfe  /* For a table of one column. UTF-8 never has this byte. */
};

/* Start it zeroed, and set the first two. The rest describes the row that was last read. */
struct cistern_csv {
    unsigned char delimiter;
    enum cistern_quoting quoting;

    bool found;        /* False at the end of the input. */
    const char *fault; /* Why its cells cannot be trusted, or NULL. */
    size_t n_cells;    /* Empty ones too. */
    size_t n_filled;
    size_t width; /* Up to the last filled cell. */

    struct csv_parser parser;
    bool started, row_ended;
    struct cistern_buffer bytes; /* The cells, end to end. */
    struct cistern_buffer ends;  /* Where each ends in `bytes`, as size_t. */
};

void cistern_csv_free(struct cistern_csv *csv);

/* Reads the row at `place` and moves `place` past it. Leaves the input's `line` at its start. */
cistern_status cistern_csv_row(struct cistern_csv *csv, struct cistern_input *input,
                               struct cistern_place *place, cistern_error *err);

/* Lives until the next row. Past the last cell it is empty. */
cistern_text cistern_csv_cell(const struct cistern_csv *csv, size_t i);

/* How many cells a line would have if its quotes were text. Unless `spaced`, a delimiter before a
 * space is taken for punctuation. */
size_t cistern_csv_count_cells(cistern_text line, unsigned char delimiter, bool spaced);

/* Whether a cell of the row that was last read holds the delimiter. */
bool cistern_csv_quotes_a_delimiter(const struct cistern_csv *csv);

/* What a table's rows look like, as far as it has been read. */
struct cistern_row_look {
    size_t fewest, most; /* Cells. */
    bool spaced;         /* The header has a space after a delimiter. */
};

/* Whether most lines of the row that was last read, `raw`, would pass for rows by themselves. */
bool cistern_csv_hides_rows(const struct cistern_csv *csv, cistern_text raw, char line_end,
                            struct cistern_row_look look);

/* What suggests that a text is a table. */
struct cistern_table_signs {
    bool header; /* A row names a known field, and those below it have its shape. */
    bool even;   /* The first rows all have as many cells, and several. */
    unsigned char delimiter;
};

/* Looks at the first rows, and takes nothing. */
cistern_status cistern_csv_find_signs(struct cistern_table_signs *out,
                                      struct cistern_reader *reader, cistern_error *err);

/* Sets the delimiter, and *header to where the header begins. `usual` wins a tie. */
cistern_status cistern_csv_find_header(struct cistern_csv *csv, struct cistern_place *header,
                                       struct cistern_reader *reader, unsigned char usual,
                                       cistern_error *err);

#endif
