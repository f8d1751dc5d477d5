/* cistern link: every row of the left file beside its best matches in the right one, as CSV.
 *
 * The right file is indexed, and its rows are kept as they will be written. The left one streams.
 */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "cli/job.h"
#include "format/csv_write.h"
#include "format/json_write.h"

enum {
    MATCHES_A_BATCH = 1 << 16,
    BATCH_BYTES = 32 << 20
};

struct link {
    struct cli_job job;
    struct cli_source *left, *right;
    struct cli_labels right_rows;
    struct cistern_buffer cells; /* Scratch. */
    bool has_header;
    uint64_t n_matched;
};

/* ---- One side of a row: its id unless a column has it, then its columns or else its text ---- */

static bool has_id_column(const struct cli_source *side)
{
    return side->model && side->model->layout.has_id_column;
}

static size_t n_columns(const struct cli_source *side)
{
    return side->model ? side->model->layout.n_columns : 0;
}

static bool shows_text(const struct link *link, const struct cli_source *side)
{
    return n_columns(side) == 0 && link->job.settings.type == CISTERN_TEXT;
}

/* Each cell is followed by a comma, here and below: the score ends the row. */
static void add_cell(struct cistern_buffer *out, cistern_text cell)
{
    cistern_write_cell(out, cell);
    cistern_write_raw(out, ",");
}

static void write_names(struct link *link, const struct cli_source *side, const char *prefix)
{
    struct cistern_buffer *out = &link->job.output.pending, *name = &link->job.scratch;

    if (!has_id_column(side))
        cistern_buffer_printf(out, "%sid,", prefix);
    if (shows_text(link, side))
        cistern_buffer_printf(out, "%stext,", prefix);
    for (size_t i = 0; i < n_columns(side); i++) {
        cistern_text column = side->model->layout.columns[i];

        name->size = 0;
        cistern_write_raw(name, prefix);
        cistern_buffer_append(name, column.data, column.size);
        add_cell(out, (cistern_text){ name->data, name->size });
    }
}

static void write_header_once(struct link *link)
{
    if (link->has_header)
        return;
    write_names(link, link->left, "left_");
    write_names(link, link->right, "right_");
    cistern_write_raw(&link->job.output.pending, "score\n");
    link->has_header = true;
}

static cistern_status render(struct link *link, cistern_text *out, const struct cli_source *side,
                             const struct cli_batch *batch, size_t i, cistern_error *err)
{
    const struct cistern_file_record *record = &batch->records[i];
    struct cistern_buffer *cells = &link->cells;

    cistern_buffer_clear(cells);
    if (!has_id_column(side))
        add_cell(cells, cli_record_id(&link->job.scratch, side, batch->first + i, record->item.id));
    if (shows_text(link, side))
        add_cell(cells, record->item.content);
    for (size_t column = 0; column < n_columns(side); column++)
        add_cell(cells, record->cells[column]);
    *out = (cistern_text){ cells->data, cells->size };
    return cells->failed ? cistern_no_memory(err) : CISTERN_OK;
}

/* ---- The right file ---- */

static cistern_status create(struct cli_job *job, cistern_error *err)
{
    cistern_settings *settings = &job->settings;
    bool unbounded = settings->metric == CISTERN_DOT || settings->metric == CISTERN_EUCLIDEAN;

    if (settings->type == CISTERN_TEXT && !job->shingle)
        snprintf(settings->shingle, sizeof settings->shingle, "char:3");
    CISTERN_TRY(cli_job_need_threshold(job, unbounded ? NAN : 0.5, err));
    return cli_job_create(job, err);
}

static cistern_status take_right(void *context, const struct cli_batch *batch, cistern_error *err)
{
    struct link *link = context;
    cistern_text row;

    if (cli_job_first_item(&link->job, batch))
        CISTERN_TRY(create(&link->job, err));
    for (size_t i = 0; i < batch->n; i++) {
        CISTERN_TRY(render(link, &row, link->right, batch, i, err));
        CISTERN_TRY(cli_labels_add(&link->right_rows, batch->first + i, row, err));
    }
    return cli_job_store(&link->job, link->right, batch, err);
}

/* ---- The left file ---- */

static void write_rows(struct link *link, cistern_text left, const cistern_answer *answer)
{
    struct cistern_buffer *out = &link->job.output.pending;
    size_t n_empty =
        !has_id_column(link->right) + shows_text(link, link->right) + n_columns(link->right);

    for (size_t i = 0; i < answer->n_matches; i++) {
        const cistern_match *match = &answer->matches[i];
        cistern_text right = cli_labels_find(&link->right_rows, cli_key_number(match->id));

        cistern_buffer_append(out, left.data, left.size);
        cistern_buffer_append(out, right.data, right.size);
        cistern_write_double(out, match->score);
        cistern_write_raw(out, "\n");
    }
    link->n_matched += answer->n_matches > 0;
    if (answer->n_matches > 0)
        return;
    cistern_buffer_append(out, left.data, left.size);
    while (n_empty-- > 0)
        cistern_write_raw(out, ",");
    cistern_write_raw(out, "\n");
}

/* `results`, if any, has an answer for each record that is not blank. */
static cistern_status write_batch(struct link *link, const struct cli_batch *batch,
                                  const cistern_results *results, cistern_error *err)
{
    const cistern_answer none = {};
    cistern_text left;

    write_header_once(link);
    for (size_t i = 0, n_answered = 0; i < batch->n; i++) {
        bool answered = results && batch->records[i].item.type;

        CISTERN_TRY(render(link, &left, link->left, batch, i, err));
        write_rows(link, left, answered ? &results->answers[n_answered++] : &none);
        CISTERN_TRY(cli_output_pass(&link->job.output, err));
    }
    return CISTERN_OK;
}

static cistern_status take_left(void *context, const struct cli_batch *batch, cistern_error *err)
{
    struct link *link = context;
    struct cli_job *job = &link->job;
    cistern_search_options options = { job->k, true, job->settings.threshold, job->recall };
    cistern_results *results = nullptr;
    cistern_status status = CISTERN_OK;
    struct cli_items items;

    if (!link->has_header)
        cli_job_first_item(job, batch); /* The right file may have had none. */
    CISTERN_TRY(cli_job_items(job, &items, batch, err));
    if (items.n > 0 && job->db)
        status =
            cistern_search(job->db, &results, CLI_COLLECTION, items.at, items.n, &options, err);
    CISTERN_TRY(cli_job_blame(job, link->left, batch, status, err));

    status = write_batch(link, batch, results, err);
    cistern_results_free(results);
    return status;
}

/* ---- The command ---- */

static cistern_status match_files(struct link *link, char **paths, cistern_error *err)
{
    struct cli_job *job = &link->job;

    link->left->limit = (struct cli_limit){ MATCHES_A_BATCH / job->k, BATCH_BYTES };
    CISTERN_TRY(cli_source_find(link->left, (struct cli_arguments){ paths, 1 }, err));
    CISTERN_TRY(cli_source_find(link->right, (struct cli_arguments){ paths + 1, 1 }, err));
    CISTERN_TRY(cli_job_open(job, err));
    CISTERN_TRY(cli_job_load(job, link->right, take_right, link, err));
    CISTERN_TRY(cli_job_optimize(job, "matching", err));
    CISTERN_TRY(cli_source_run(link->left, &job->progress, take_left, link, err));
    write_header_once(link);
    return CISTERN_OK;
}

static enum cli_exit run(struct cli_arguments arguments)
{
    struct link link = { .job.k = 1, .left = link.job.sources, .right = link.job.sources + 1 };
    struct cli_job *job = &link.job;
    const char *right_field = nullptr, *right_id_field = nullptr;
    const struct cli_option options[] = {
        { "threshold", "T", "match only at this score or better (default: 0.5)",
          .number = &job->threshold },
        { "k", "K", "the most matches for each left row (default: 1)", 'k', .count = &job->k },
        CLI_READING_OPTIONS(job),
        { "right-field", "F", "--field for RIGHT, if it differs", .text = &right_field },
        { "right-id-field", "F", "--id-field for RIGHT, if it differs", .text = &right_id_field },
        CLI_ENGINE_OPTIONS(job),
        {},
    };
    cistern_error err;

    char **paths = cli_job_parse(job, &cli_link, options, arguments).words;
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
        cli_refuse(&cli_link, "only one of LEFT and RIGHT can be standard input");
    link.right->options.field_optional = !right_field;
    link.right->options.field = right_field ? right_field : job->reading.field;
    link.right->options.id_field = right_id_field ? right_id_field : job->reading.id_field;

    cistern_status status = match_files(&link, paths, &err);
    cli_labels_free(&link.right_rows);
    cistern_buffer_free(&link.cells);
    return cli_job_end(job, status, &err,
                       "matched %" PRIu64 " of %" PRIu64 " left row%s (%" PRIu64
                       " blank) against %" PRIu64 " right row%s",
                       link.n_matched, link.left->n_records, cli_plural(link.left->n_records),
                       link.left->n_blank, link.right->n_records,
                       cli_plural(link.right->n_records));
}

const struct cli_command cli_link = {
    .name = "link",
    .summary = "Match each row of one file with the most alike in another",
    .operands = "LEFT RIGHT",
    .details =
        "It writes CSV: each left row, its match and their score, or empty cells if nothing\n"
        "matches. Files may be gzipped, and - is standard input. Text is compared by\n"
        "char:3, at recall 0.99.\n\n"
        "  cistern link orders.csv customers.csv --field name > matched.csv\n",
    .least = 2,
    .most = 2,
    .run = run,
};
