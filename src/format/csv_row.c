/* Feeds libcsv a line at a time, so that each row's bytes and line are known, and a line break
 * inside a cell is "\n" whichever system saved it.
 *
 * A row is first read by RFC 4180. If it breaks those rules, its first line is read alone, with its
 * stray quotes as text: a lenient parser left to itself would swallow the rows that follow. Two
 * stray quotes can also pair up within the rules, which only the look of the lines between them
 * shows. */
#include "format/csv_row.h"

#include "base/error.h"
#include "base/util.h"

enum {
    NO_QUOTE = 0xff,    /* UTF-8 never has this byte. */
    CELL_STEP = 1 << 18 /* libcsv grows a cell by this much at a time. */
};

static int is_padding(unsigned char c)
{
    return c == ' ';
}

static int is_row_end(unsigned char c)
{
    return c == '\n';
}

static void add_cell(void *bytes, size_t size, void *context)
{
    struct cistern_csv *csv = context;

    if (csv->n_cells == CISTERN_MAX_COLUMNS) {
        csv->fault = "the row passes the limit of 16,384 columns";
        return;
    }
    cistern_buffer_append(&csv->bytes, bytes, size);
    cistern_buffer_append(&csv->ends, &csv->bytes.size, sizeof(size_t));
    csv->n_cells++;
    if (!cistern_is_blank((cistern_text){ bytes, size })) {
        csv->n_filled++;
        csv->width = csv->n_cells;
    }
}

static void end_row(int, void *context)
{
    ((struct cistern_csv *)context)->row_ended = true;
}

static void start_row(struct cistern_csv *csv, unsigned char options, unsigned char quote)
{
    if (!csv->started) {
        csv_init(&csv->parser, 0);
        csv_set_space_func(&csv->parser, is_padding);
        csv_set_term_func(&csv->parser, is_row_end);
        csv_set_blk_size(&csv->parser, CELL_STEP);
        csv->started = true;
    }
    csv_fini(&csv->parser, nullptr, nullptr, nullptr);
    csv_set_opts(&csv->parser, options | CSV_REPALL_NL);
    csv_set_delim(&csv->parser, csv->delimiter);
    csv_set_quote(&csv->parser, quote);

    cistern_buffer_clear(&csv->bytes);
    cistern_buffer_clear(&csv->ends);
    csv->n_cells = csv->n_filled = csv->width = 0;
    csv->found = csv->row_ended = false;
    csv->fault = nullptr;
}

static bool feed(struct cistern_csv *csv, const char *bytes, size_t size)
{
    return csv_parse(&csv->parser, bytes, size, add_cell, end_row, csv) == size;
}

/* Stops at the row's end, at a syntax error, or after `most` lines. */
static cistern_status feed_lines(struct cistern_csv *csv, struct cistern_input *input,
                                 struct cistern_place *place, uint64_t most, cistern_error *err)
{
    cistern_text line;

    for (; most > 0 && !csv->row_ended; most--) {
        CISTERN_TRY(cistern_input_line(input, &line, place, err));
        csv->found |= line.data != nullptr;
        if (!line.data || !feed(csv, line.data, line.size) || !feed(csv, "\n", 1))
            break;
        if (place->bytes > CISTERN_MAX_RECORD_BYTES / 2) /* Surely a quote was left open. */
            break;
    }
    if (csv_error(&csv->parser) > CSV_EPARSE || csv->bytes.failed || csv->ends.failed)
        return cistern_no_memory(err);
    return CISTERN_OK;
}

cistern_status cistern_csv_row(struct cistern_csv *csv, struct cistern_input *input,
                               struct cistern_place *place, cistern_error *err)
{
    struct cistern_place start = *place;

    start_row(csv, CSV_STRICT, csv->quoting == CISTERN_NO_QUOTING ? NO_QUOTE : '"');
    CISTERN_TRY(feed_lines(csv, input, place, UINT64_MAX, err));
    if (csv->found && !csv->row_ended) {
        /* Many TSV files know no quoting at all. */
        start_row(csv, 0, csv->delimiter == '\t' ? NO_QUOTE : '"');
        *place = start;
        CISTERN_TRY(feed_lines(csv, input, place, 1, err));
        if (!csv->row_ended)
            csv->fault = "a quoted cell does not end properly; quote whole cells, and write a "
                         "quote inside one as \"\"";
    }
    input->line = input->lines_taken + start.lines + 1;
    return CISTERN_OK;
}

size_t cistern_csv_count_cells(cistern_text line, unsigned char delimiter, bool spaced)
{
    size_t n = 1;

    for (size_t i = 0; i < line.size; i++)
        n += (unsigned char)line.data[i] == delimiter &&
             (spaced || delimiter == '\t' || i + 1 == line.size || line.data[i + 1] != ' ');
    return n;
}

bool cistern_csv_quotes_a_delimiter(const struct cistern_csv *csv)
{
    return csv->bytes.size && memchr(csv->bytes.data, csv->delimiter, csv->bytes.size);
}

bool cistern_csv_hides_rows(const struct cistern_csv *csv, cistern_text raw, char line_end,
                            struct cistern_row_look look)
{
    const char spaced_quote[] = { (char)csv->delimiter, ' ', '"' };
    const char *opening = memchr(raw.data, '"', raw.size);
    size_t n_lines = 0, n_rows = 0;

    look.spaced |= opening && opening - raw.data >= 2 && !memcmp(opening - 2, spaced_quote, 3);
    if (!cistern_csv_quotes_a_delimiter(csv))
        return false;
    for (const char *at = raw.data, *end = at + raw.size; at < end;) {
        const char *found = memchr(at, line_end, (size_t)(end - at));
        cistern_text line = { at, (size_t)((found ? found + 1 : end) - at) };
        size_t n = cistern_csv_count_cells(line, csv->delimiter, look.spaced);

        n_lines += n > 1 || !cistern_is_blank(line);
        n_rows += n > 1 && n >= look.fewest && n <= look.most;
        at += line.size;
    }
    return n_rows > 1 && 3 * n_rows >= 2 * n_lines;
}

cistern_text cistern_csv_cell(const struct cistern_csv *csv, size_t i)
{
    const size_t *ends = (const size_t *)(void *)csv->ends.data;

    if (i >= csv->n_cells)
        return (cistern_text){ "", 0 };
    size_t start = i ? ends[i - 1] : 0;
    return (cistern_text){ csv->bytes.data + start, ends[i] - start };
}

void cistern_csv_free(struct cistern_csv *csv)
{
    if (csv->started)
        csv_free(&csv->parser);
    cistern_buffer_free(&csv->bytes);
    cistern_buffer_free(&csv->ends);
}
