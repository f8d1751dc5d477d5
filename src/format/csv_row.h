/* The rows of a CSV or TSV file, one at a time, through libcsv. */
#ifndef CISTERN_FORMAT_CSV_ROW_H
#define CISTERN_FORMAT_CSV_ROW_H

#include <csv.h>

#include "format/reader.h"

enum {
    CISTERN_MAX_COLUMNS = 16384, /* As many as a spreadsheet has. */
    CISTERN_NO_DELIMITER = 0xfe  /* For a table of one column. UTF-8 never has this byte. */
};

/* Start it zeroed, and set the delimiter. The rest describes the row that was last read. */
struct cistern_csv {
    unsigned char delimiter;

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

/* Sets the delimiter, and *header to where the header begins. `usual` wins a tie. */
cistern_status cistern_csv_find_header(struct cistern_csv *csv, struct cistern_place *header,
                                       struct cistern_reader *reader, unsigned char usual,
                                       cistern_error *err);

#endif
