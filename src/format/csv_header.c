/* Finds a table's delimiter and header, by reading its first rows with each delimiter in turn.
 *
 * The header is the first row, unless a later one looks more like it: spreadsheets save titles and
 * export details above the table. To take a record for the header would lose the rows above it, so
 * a later row competes only if it stands out from them and the rows below it have its shape. */
#include "base/error.h"
#include "base/util.h"
#include "format/csv_row.h"
#include "format/field.h"
#include "format/plain.h"

enum {
    SAMPLE_ROWS = 40,
    SAMPLE_BYTES = 4 << 20
};

/* A row that is not empty. */
struct shape {
    struct cistern_place place;
    size_t n_cells, n_filled, width;
    bool after_gap;   /* An empty row is above it. */
    bool names_field; /* One of its cells is the name that the reader looks for. */
    bool names_known; /* That, "id" or an item field. */
    bool labelled;    /* The name follows a label, as in "Sorted by:,Name". */
    bool has_number;
};

struct sample {
    struct shape rows[SAMPLE_ROWS];
    size_t n;
};

struct choice {
    uint64_t merit;
    struct cistern_place place;
    unsigned char delimiter;
    bool maybe_title;
};

static void study_cells(struct shape *row, const struct cistern_csv *csv, const char *field)
{
    for (size_t i = 0; i < csv->width; i++) {
        cistern_text cell = cistern_csv_cell(csv, i), before = cistern_csv_cell(csv, i - (i > 0));
        bool item_field = cistern_type_of_field(cell) != CISTERN_NO_TYPE;
        bool wanted = field ? cistern_names_alike(cell, cistern_text_of(field)) : item_field;

        row->names_field |= wanted;
        row->names_known |=
            wanted || item_field || cistern_names_alike(cell, cistern_text_of("id"));
        row->labelled |= wanted && i > 0 && before.size && before.data[before.size - 1] == ':';
        row->has_number |= cistern_plain_number(&(double){}, cell);
    }
}

static cistern_status take_sample(struct cistern_csv *csv, struct sample *sample,
                                  struct cistern_reader *reader, cistern_error *err)
{
    struct cistern_place place = {};
    bool after_gap = false;

    for (sample->n = 0; sample->n < SAMPLE_ROWS && place.bytes < SAMPLE_BYTES;) {
        struct cistern_place start = place;

        CISTERN_TRY(cistern_csv_row(csv, &reader->input, &place, err));
        if (!csv->found)
            break;
        if (csv->n_filled || csv->fault) {
            struct shape *row = &sample->rows[sample->n++];

            *row = (struct shape){ start, csv->n_cells, csv->n_filled, csv->width, after_gap };
            study_cells(row, csv, reader->options.field);
        }
        after_gap = csv->n_filled == 0;
    }
    return CISTERN_OK;
}

static bool heads_a_table(const struct sample *sample, size_t header)
{
    size_t alike = 0, below = sample->n - header - 1;

    for (size_t i = header + 1; i < sample->n; i++)
        alike += sample->rows[i].n_cells >= sample->rows[header].width &&
                 sample->rows[i].width <= sample->rows[header].n_cells;
    return 2 * alike >= below;
}

/* A title may mention the field too. It gives way to the next row that does, if it has a label or
 * only a gap lies between them. Gives the first row that may be the header. */
static size_t pass_titles(const struct sample *sample)
{
    const struct shape *rows = sample->rows, *title = nullptr;
    size_t first = 0;

    for (size_t i = 0; i < sample->n; i++) {
        if (!rows[i].names_field)
            continue;
        if (title) {
            bool set_apart = title == &rows[i - 1] && rows[i].after_gap && title->width > 1;

            if (!(title->labelled || set_apart) || rows[i].has_number || !heads_a_table(sample, i))
                break;
            first = i;
        }
        title = &rows[i];
    }
    return first;
}

static void consider(struct choice *best, const struct sample *sample, unsigned char delimiter,
                     bool field_stated)
{
    size_t first = pass_titles(sample), most_filled = 0;

    for (size_t i = first; i < sample->n; i++) {
        const struct shape *row = &sample->rows[i];
        bool fits = heads_a_table(sample, i);
        bool vouched_for = row->after_gap && row->names_field && field_stated;
        bool stands_out = vouched_for || row->n_filled > most_filled;
        bool is_last = i + 1 == sample->n && !row->after_gap;
        bool splits = fits && row->n_cells > 1;

        /* Among rows that name the field, a wider one counts only after a gap. */
        uint64_t merit = (uint64_t)row->names_field << 32 | (uint64_t)splits << 31 | row->width;
        bool outranked = best->merit >> 32 && best->delimiter == delimiter && !row->after_gap;
        if (merit > best->merit && (i == first || (fits && stands_out && !is_last && !outranked)))
            *best = (struct choice){ merit, row->place, delimiter,
                                     !row->names_field && row->width == 1 && i + 1 < sample->n &&
                                         sample->rows[i + 1].after_gap };
        most_filled = CISTERN_MAX(most_filled, row->n_filled);
    }
}

/* A first line such as "sep=;", by which Excel is told the delimiter. */
static bool is_hint(cistern_text line)
{
    return line.size == 5 && strncasecmp(line.data, "sep=", 4) == 0 && line.data[4];
}

static cistern_status take_hint(struct cistern_input *input, char *delimiters, cistern_error *err)
{
    struct cistern_place end = {};
    cistern_text line;

    CISTERN_TRY(cistern_input_line(input, &line, &end, err));
    if (is_hint(line)) {
        delimiters[0] = line.data[4];
        delimiters[1] = '\0';
        cistern_input_take(input, end);
    }
    return CISTERN_OK;
}

cistern_status cistern_csv_find_header(struct cistern_csv *csv, struct cistern_place *header,
                                       struct cistern_reader *reader, unsigned char usual,
                                       cistern_error *err)
{
    char delimiters[] = { (char)usual, ';', usual == ',' ? '\t' : ',', '|', '\0' };
    struct choice best = { .delimiter = usual };
    struct sample sample;

    csv->quoting = reader->options.quoting;
    CISTERN_TRY(take_hint(&reader->input, delimiters, err));
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        csv->delimiter = (unsigned char)*delimiter;
        CISTERN_TRY(take_sample(csv, &sample, reader, err));
        consider(&best, &sample, csv->delimiter, reader->options.field);
    }
    reader->input.line = reader->input.lines_taken + best.place.lines + 1;
    if (best.maybe_title && !reader->options.field)
        return cistern_fail(err, CISTERN_EINVAL,
                            "this may be a title or the header; name the column with --field");
    csv->delimiter = best.delimiter;
    *header = best.place;
    return CISTERN_OK;
}

/* ---- Whether it is a table at all ---- */

/* Prose can list "text" between commas, so a header must split as the rows below it do, and those
 * must be no fewer than the rows above it. One column is known only by a stated name. */
static bool has_header(const struct sample *sample, bool field_stated)
{
    size_t most_filled = 1;

    for (size_t i = 0; 2 * i < sample->n; i++) {
        const struct shape *row = &sample->rows[i];

        if (field_stated && row->names_field && (i == 0 || row->after_gap))
            return true;
        if (row->names_known && row->n_cells > 1 && heads_a_table(sample, i) &&
            (i == 0 || row->after_gap || row->n_filled > most_filled))
            return true;
        most_filled = CISTERN_MAX(most_filled, row->n_filled);
    }
    return false;
}

static bool is_even(const struct sample *sample, size_t n_cells)
{
    for (size_t i = 0; i < sample->n; i++)
        if (sample->rows[i].n_cells != n_cells)
            return false;
    return sample->n > 1 && n_cells > 1;
}

static cistern_status try_delimiters(struct cistern_csv *csv, struct cistern_table_signs *out,
                                     struct cistern_reader *reader, cistern_error *err)
{
    for (const char *delimiter = ",;\t|"; *delimiter && !out->header; delimiter++) {
        struct sample sample;
        cistern_text first;

        csv->delimiter = (unsigned char)*delimiter;
        CISTERN_TRY(take_sample(csv, &sample, reader, err));
        CISTERN_TRY(cistern_input_line(&reader->input, &first, &(struct cistern_place){}, err));

        bool even = is_even(&sample, cistern_csv_count_cells(first, csv->delimiter, false));
        out->header = is_hint(first) || has_header(&sample, reader->options.field);
        out->even |= even;
        if (out->header || even)
            out->delimiter = csv->delimiter;
    }
    return CISTERN_OK;
}

cistern_status cistern_csv_find_signs(struct cistern_table_signs *out,
                                      struct cistern_reader *reader, cistern_error *err)
{
    struct cistern_csv csv = { .quoting = reader->options.quoting };

    *out = (struct cistern_table_signs){};
    cistern_status status = try_delimiters(&csv, out, reader, err);
    cistern_csv_free(&csv);
    return status;
}
