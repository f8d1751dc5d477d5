/* CSV and TSV: a header, then a record a row. Empty rows are not records.
 *
 * A reader that gathers metadata goes through the file twice, first to learn the columns' types. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "format/csv_column.h"
#include "format/csv_row.h"
#include "format/field.h"
#include "format/plain.h"

struct table {
    struct cistern_csv csv;
    size_t content, id; /* Columns. Without ids, `id` is past the last. */
    cistern_type type;
    bool under_a_title;
    struct cistern_row_look look;
    bool writer_quotes;                  /* An earlier row needed its quotes. */
    uint64_t tallest_line, tallest_span; /* Of the doubtful row of most lines that was let pass. */
    struct cistern_column *columns;      /* Owned. Known if metadata is gathered. */
};

/* ---- Rows ---- */

static cistern_text *copy_cells(const struct cistern_csv *csv, size_t n,
                                struct cistern_arena *arena)
{
    cistern_text *cells = cistern_arena_take(arena, n * sizeof *cells);
    const char *bytes = cistern_arena_copy(arena, csv->bytes.data, csv->bytes.size);

    if (!cells || !bytes)
        return nullptr;
    for (size_t i = 0; i < n; i++) {
        cells[i] = (cistern_text){ bytes, cistern_csv_cell(csv, i).size };
        bytes += cells[i].size;
    }
    return cells;
}

/* A cell that starts with a stray quote, and a later one that ends with one, make the rows between
 * them one well-formed cell. That is only noted where to stop would refuse most sound files: once
 * the writer has shown that it quotes, and with one column, where any line looks like a row. */
static cistern_status check_span(struct cistern_reader *reader, struct cistern_place end,
                                 cistern_error *err)
{
    struct table *table = reader->state;
    struct cistern_input *input = &reader->input;
    cistern_text raw;

    if (reader->options.quoting != CISTERN_GUESS_QUOTING)
        return CISTERN_OK;
    CISTERN_TRY(cistern_input_peek(input, &raw, end.bytes, err));
    raw.size = end.bytes;

    bool one_column = reader->layout.n_columns == 1;
    if (end.lines < 2 ||
        !(one_column || cistern_csv_hides_rows(&table->csv, raw, input->line_end, table->look))) {
        table->writer_quotes =
            table->writer_quotes || end.lines > 1 || cistern_csv_quotes_a_delimiter(&table->csv);
        return CISTERN_OK;
    }
    if (!one_column && !table->writer_quotes)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "a quote opens here and closes on line %" PRIu64 ", around what look like "
            "rows; say --quoting none if they are, or --quoting csv if they are one cell",
            input->line + end.lines - 1);
    if (end.lines > table->tallest_span) {
        table->tallest_line = input->line;
        table->tallest_span = end.lines;
    }
    return CISTERN_OK;
}

static void note_tallest_row(const struct cistern_reader *reader)
{
    const struct table *table = reader->state;

    if (table->tallest_span)
        cistern_reader_note(reader, table->tallest_line,
                            "this is read as one row up to line %" PRIu64
                            ", as its quotes say; if each line is a row, say --quoting none",
                            table->tallest_line + table->tallest_span - 1);
}

/* Some programs leave out a row's last empty cells, so only a missing content cell is a fault. */
static cistern_status check_row(struct cistern_reader *reader, struct cistern_place end,
                                cistern_error *err)
{
    struct table *table = reader->state;
    const struct cistern_csv *csv = &table->csv;

    if (csv->fault)
        return cistern_fail(err, CISTERN_EINVAL, "%s", csv->fault);
    CISTERN_TRY(check_span(reader, end, err));
    table->look.fewest = CISTERN_MIN(table->look.fewest, csv->n_cells);
    table->look.most = CISTERN_MAX(table->look.most, csv->n_cells);
    if (csv->width > reader->layout.n_columns || csv->n_cells <= table->content)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the row has %zu cell%s, but the header names %zu; a cell that holds "
                            "the delimiter or a line break needs quotes",
                            csv->n_cells, csv->n_cells == 1 ? "" : "s", reader->layout.n_columns);
    return CISTERN_OK;
}

/* Reads the next row that is not empty, and leaves it to be taken up to *end. In a table of one
 * column, "" is a blank record. */
static cistern_status next_row(struct cistern_reader *reader, struct cistern_place *end,
                               cistern_error *err)
{
    struct cistern_csv *csv = &((struct table *)reader->state)->csv;

    for (;;) {
        *end = (struct cistern_place){};
        CISTERN_TRY(cistern_csv_row(csv, &reader->input, end, err));
        if (!csv->found)
            return CISTERN_OK;
        if (csv->n_filled || csv->fault || (csv->n_cells == 1 && reader->layout.n_columns == 1))
            return check_row(reader, *end, err);
        cistern_input_take(&reader->input, *end);
    }
}

/* ---- The header ---- */

static cistern_status name_columns(struct cistern_reader *reader, cistern_error *err)
{
    const struct cistern_csv *csv = &((struct table *)reader->state)->csv;
    cistern_text *names = copy_cells(csv, csv->width, &reader->arena);

    if (!names)
        return cistern_no_memory(err);
    for (size_t i = 0; i < csv->width; i++) {
        char made[32];

        while (names[i].size && names[i].data[names[i].size - 1] == ' ')
            names[i].size--;
        if (names[i].size > 0)
            continue;
        names[i].size = (size_t)snprintf(made, sizeof made, "column %zu", i + 1);
        names[i].data = cistern_arena_copy(&reader->arena, made, names[i].size);
        if (!names[i].data)
            return cistern_no_memory(err);
    }
    reader->layout.columns = names;
    reader->layout.n_columns = csv->width;
    return CISTERN_OK;
}

/* Metadata has one value for each name. */
static cistern_status check_names_differ(const struct cistern_reader *reader, cistern_error *err)
{
    const cistern_text *names = reader->layout.columns;

    for (size_t i = 1; i < reader->layout.n_columns; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (cistern_text_equal(names[earlier], names[i]))
                return cistern_fail(
                    err, CISTERN_EINVAL,
                    "the header names both column %zu and column %zu \"%.*s\"; rename one",
                    earlier + 1, i + 1, CISTERN_QUOTE(names[i]));
    return CISTERN_OK;
}

static cistern_status choose_columns(struct cistern_reader *reader, cistern_error *err)
{
    struct table *table = reader->state;
    const cistern_text *names = reader->layout.columns;
    const char *id_field = reader->options.id_field;
    size_t n = reader->layout.n_columns;

    CISTERN_TRY(cistern_choose_field(&table->content, names, n, &reader->options, err));
    table->id = cistern_name_position(names, n, id_field ? id_field : "id");
    reader->layout.has_id_column = table->id < n;
    if (id_field && table->id == n)
        return cistern_refuse_field(names, n, id_field, err);

    table->type = reader->options.type;
    if (!table->type)
        table->type = cistern_type_of_field(names[table->content]);
    table->type = table->type ? table->type : CISTERN_TEXT;
    return CISTERN_OK;
}

/* A file of nothing but empty rows has no columns and no records. */
static cistern_status read_header(struct cistern_reader *reader, cistern_error *err)
{
    struct table *table = reader->state;
    struct cistern_csv *csv = &table->csv;
    unsigned char usual = reader->format == &cistern_tsv_format ? '\t' : ',';
    struct cistern_place above, end = {};
    struct cistern_file_record header;

    CISTERN_TRY(cistern_input_begin_text(&reader->input, err));
    CISTERN_TRY(cistern_csv_find_header(csv, &above, reader, usual, err));
    table->under_a_title = !cistern_is_blank(cistern_input_take(&reader->input, above));
    CISTERN_TRY(cistern_csv_row(csv, &reader->input, &end, err));
    if (csv->fault)
        return cistern_fail(err, CISTERN_EINVAL, "%s", csv->fault);
    reader->layout.empty = csv->width == 0;
    if (reader->layout.empty)
        return CISTERN_OK;

    table->writer_quotes = false;
    table->look = (struct cistern_row_look){ csv->width, SIZE_MAX };
    CISTERN_TRY(check_span(reader, end, err));
    CISTERN_TRY(cistern_reader_keep(reader, &header, end, &reader->arena, err));
    reader->layout.header = header.raw;
    table->look.most = csv->n_cells;
    table->look.spaced = cistern_csv_count_cells(header.raw, csv->delimiter, false) < csv->n_cells;
    CISTERN_TRY(name_columns(reader, err));
    if (csv->n_cells == 1)
        csv->delimiter = CISTERN_NO_DELIMITER;
    reader->layout.encoding[0] = (char)csv->delimiter;
    return choose_columns(reader, err);
}

/* ---- Metadata ---- */

static bool is_metadata(const struct table *table, size_t column, cistern_text cell)
{
    return column != table->content && column != table->id && cell.size > 0;
}

static cistern_status study_columns(struct cistern_reader *reader, cistern_error *err)
{
    struct table *table = reader->state;

    table->columns = calloc(reader->layout.n_columns + 1, sizeof *table->columns);
    if (!table->columns)
        return cistern_no_memory(err);
    for (struct cistern_place end;; cistern_input_take(&reader->input, end)) {
        CISTERN_TRY(next_row(reader, &end, err));
        if (!table->csv.found)
            return CISTERN_OK;
        for (size_t i = 0; i < table->csv.width; i++) {
            cistern_text cell = cistern_csv_cell(&table->csv, i);

            if (is_metadata(table, i, cell))
                cistern_column_tally(&table->columns[i], cell, reader->input.line);
        }
    }
}

static void gather_metadata(struct cistern_reader *reader, const cistern_text *cells)
{
    const struct table *table = reader->state;

    for (size_t i = 0; i < reader->layout.n_columns; i++) {
        if (!is_metadata(table, i, cells[i]))
            continue;
        cistern_add_key(&reader->scratch, reader->layout.columns[i]);
        cistern_column_write(&table->columns[i], &reader->scratch, cells[i]);
    }
}

/* ---- The format ---- */

static cistern_status read_through_once(struct cistern_reader *reader, cistern_error *err)
{
    const struct table *table = reader->state;

    CISTERN_TRY(cistern_input_retain(&reader->input, err));
    CISTERN_TRY(read_header(reader, err));
    CISTERN_TRY(check_names_differ(reader, err));
    CISTERN_TRY(study_columns(reader, err));

    size_t n_columns = reader->layout.n_columns;
    for (size_t i = 0; i < n_columns; i++)
        cistern_column_note(&table->columns[i], reader, reader->layout.columns[i]);
    CISTERN_TRY(cistern_input_rewind(&reader->input, err));
    CISTERN_TRY(read_header(reader, err));
    if (reader->layout.n_columns != n_columns)
        return cistern_fail(err, CISTERN_EIO, "the file changed while it was read");
    return CISTERN_OK;
}

static cistern_status begin_table(struct cistern_reader *reader, cistern_error *err)
{
    const struct table *table = reader->state;

    CISTERN_TRY(reader->options.metadata ? read_through_once(reader, err)
                                         : read_header(reader, err));
    if (table->under_a_title)
        cistern_reader_note(reader, reader->input.line,
                            "this is taken for the header, and what is above it for a title");
    return CISTERN_OK;
}

static cistern_status next_record(struct cistern_reader *reader, struct cistern_file_record *out,
                                  struct cistern_arena *arena, cistern_error *err)
{
    const struct table *table = reader->state;
    struct cistern_place end;

    CISTERN_TRY(next_row(reader, &end, err));
    if (!table->csv.found) {
        note_tallest_row(reader);
        return CISTERN_OK;
    }
    CISTERN_TRY(cistern_reader_keep(reader, out, end, arena, err));
    out->cells = copy_cells(&table->csv, reader->layout.n_columns, arena);
    if (!out->cells)
        return cistern_no_memory(err);

    if (reader->layout.has_id_column)
        out->item.id = out->cells[table->id];
    if (reader->options.metadata)
        gather_metadata(reader, out->cells);
    return cistern_plain_content(&out->item, table->type, out->cells[table->content], arena, err);
}

static void end_table(struct cistern_reader *reader)
{
    struct table *table = reader->state;

    cistern_csv_free(&table->csv);
    free(table->columns);
}

const struct cistern_format cistern_csv_format = {
    .name = "csv",
    .extensions = ".csv ",
    .has_fields = true,
    .state_size = sizeof(struct table),
    .begin = begin_table,
    .next = next_record,
    .end = end_table,
};

const struct cistern_format cistern_tsv_format = {
    .name = "tsv",
    .extensions = ".tsv .tab ",
    .has_fields = true,
    .state_size = sizeof(struct table),
    .begin = begin_table,
    .next = next_record,
    .end = end_table,
};
