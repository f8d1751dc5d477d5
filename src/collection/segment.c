/* Which indexes a segment gets, and building them. */
#include "collection/segment.h"

#include <stdlib.h>

#include "base/util.h"
#include "collection/leaves.h"

/* Under these numbers of rows, an index costs more than it saves. */
enum {
    LEAST_FOR_POSTINGS = 16,
    LEAST_FOR_CELLS = 48,
    LEAST_FOR_TABLES = 1024,
    LEAST_FOR_VOTES = 4096
};

/* A collection whose stated threshold is this high does without postings, except in segments of
 * few tokens. Below it, tables give so many candidates that postings are often quicker.
 * A device that was asked for by name needs them too. */
static constexpr double TABLES_SUFFICE = 0.75;
enum {
    FEW_TOKENS = 1 << 18,
    FEW_SPILLED_TOKENS = 1 << 16
};

enum {
    VALUES_A_SPILLED_SLICE = 1 << 21
};

struct layout {
    bool cells, postings, hashed, votes;
};

static bool states_tables(const cistern_settings *settings)
{
    const cistern_index *index = &settings->index;

    if (strcmp(index->family, cistern_pooler.info.name) == 0)
        return false;
    return index->tables || index->hashes || index->reservoir || index->probes ||
           (strcmp(index->family, cistern_minhash.info.name) == 0 && !settings->has_threshold);
}

/* Weighted postings are exact, and at any threshold quicker than planning the probes of `srp`. */
static bool postings_suffice(const cistern_settings *settings)
{
    return settings->type == CISTERN_SPARSE && settings->metric == CISTERN_COSINE &&
           !*settings->index.family && !states_tables(settings);
}

static struct layout layout_for(const struct cistern_rows *rows,
                                const struct cistern_blueprint *blueprint, enum cistern_grade grade)
{
    const cistern_settings *settings = blueprint->settings;
    bool dense = settings->type == CISTERN_DENSE;
    bool lean = settings->metric == CISTERN_JACCARD && settings->has_threshold &&
                settings->threshold >= TABLES_SUFFICE &&
                rows->n_tokens > (blueprint->shop.spill ? FEW_SPILLED_TOKENS : FEW_TOKENS) &&
                cistern_backend_policy(blueprint->backend) != CISTERN_EVERY_BATCH;

    if (grade == CISTERN_UNINDEXED)
        return (struct layout){};

    bool affords_keys = grade >= (dense ? CISTERN_FINISHED : CISTERN_QUICK);
    return (struct layout){
        .cells = dense && rows->n >= LEAST_FOR_CELLS,
        .postings = !dense && !lean && rows->n >= LEAST_FOR_POSTINGS,
        .hashed =
            lean || (rows->n >= LEAST_FOR_TABLES && affords_keys && !postings_suffice(settings)),
        .votes = grade == CISTERN_FINISHED && rows->n >= LEAST_FOR_VOTES && states_tables(settings),
    };
}

static cistern_status charge_for(struct cistern_model *model,
                                 const struct cistern_blueprint *blueprint, cistern_error *err)
{
    model->charge.budget = blueprint->shop.budget;
    return cistern_charge_set(&model->charge, model->bytes, err);
}

static cistern_status make_model(struct cistern_segment *segment, bool hashed,
                                 const struct cistern_blueprint *blueprint, cistern_error *err)
{
    cistern_settings settings = *blueprint->settings;
    struct cistern_model *trained = blueprint->trained;
    size_t n = segment->rows->n;

    if (hashed && trained && 2 * n <= 3 * trained->trained_on && 3 * n >= 2 * trained->trained_on) {
        segment->model = cistern_model_share(trained);
        return charge_for(trained, blueprint, err);
    }
    if (!hashed) /* A single cell needs only a centre. */
        settings.index = (cistern_index){ .family = "srp", .tables = 1, .hashes = 1 };
    CISTERN_TRY(cistern_model_new(&segment->model, &settings, blueprint->shape, n, err));
    CISTERN_TRY(charge_for(segment->model, blueprint, err));
    return cistern_backend_train(blueprint->backend, segment->model, &segment->rows->points,
                                 blueprint->shop.team, err);
}

static cistern_status hash_rows(uint32_t *keys, const struct cistern_segment *segment,
                                const struct cistern_blueprint *blueprint, cistern_error *err)
{
    const struct cistern_rows *rows = segment->rows;
    size_t values_a_row = rows->points.dim + rows->n_tokens / rows->n;
    size_t slice = blueprint->shop.spill ? VALUES_A_SPILLED_SLICE / values_a_row + 1 : rows->n;

    for (size_t begin = 0; begin < rows->n; begin += slice) {
        struct cistern_points points =
            cistern_points_slice(&rows->points, begin, CISTERN_MIN(begin + slice, rows->n));

        CISTERN_TRY(cistern_backend_hash(blueprint->backend,
                                         keys + begin * segment->model->index.tables, nullptr,
                                         segment->model, &points, blueprint->shop.team, err));
        cistern_rows_evict(rows);
    }
    return CISTERN_OK;
}

static cistern_status build_indexes(struct cistern_segment *segment, struct layout layout,
                                    const uint32_t *keys, const struct cistern_workshop *shop,
                                    cistern_error *err)
{
    const uint32_t *homes = keys && segment->model->family == &cistern_pooler ? keys : nullptr;
    const struct cistern_rows *rows = segment->rows;
    const struct cistern_copies *copies = &segment->copies;

    if (keys && !homes)
        CISTERN_TRY(
            cistern_tables_new(&segment->tables, segment->model, keys, rows, copies, shop, err));
    if (layout.postings)
        CISTERN_TRY(cistern_postings_new(&segment->postings, rows, copies, nullptr, shop, err));
    else if (segment->tables && segment->tables->parities)
        CISTERN_TRY(cistern_tables_index_crowds(segment->tables, rows, copies, shop, err));
    if (layout.cells)
        CISTERN_TRY(
            cistern_cells_new(&segment->cells, segment->model, homes, rows, copies, shop, err));
    if (!homes && !layout.votes)
        return CISTERN_OK;
    if (!CISTERN_NEW_ARRAY(shop, segment->curve, 1, err))
        return CISTERN_ENOMEM;
    return cistern_calibrate(segment->curve, segment, homes, shop, err);
}

static cistern_status build(struct cistern_segment *segment, struct layout layout,
                            const struct cistern_blueprint *blueprint, cistern_error *err)
{
    const struct cistern_workshop *shop = &blueprint->shop;
    uint32_t *keys = nullptr;

    if (!layout.cells && !layout.postings && !layout.hashed)
        return CISTERN_OK;
    CISTERN_TRY(cistern_copies_find(&segment->copies, segment->rows, shop, err));
    if (layout.cells || layout.hashed)
        CISTERN_TRY(make_model(segment, layout.hashed, blueprint, err));
    if (layout.hashed &&
        !CISTERN_NEW_ARRAY(shop, keys, segment->rows->n * segment->model->index.tables, err))
        return CISTERN_ENOMEM;

    cistern_status status = keys ? hash_rows(keys, segment, blueprint, err) : CISTERN_OK;
    if (status == CISTERN_OK)
        status = build_indexes(segment, layout, keys, shop, err);
    cistern_array_free(keys);
    return status;
}

static cistern_text read_metadata(const void *rows, size_t row)
{
    return cistern_row_at(rows, row).metadata;
}

static size_t weigh(const struct cistern_segment *segment)
{
    return sizeof *segment + segment->rows->holdings.bytes + segment->copies.holdings.bytes +
           (segment->model ? segment->model->bytes : 0) +
           (segment->tables ? cistern_tables_bytes(segment->tables) : 0) +
           (segment->postings ? segment->postings->holdings.bytes : 0) +
           (segment->cells ? segment->cells->holdings.bytes : 0);
}

cistern_status cistern_segment_new(struct cistern_segment **out, struct cistern_rows *rows,
                                   const struct cistern_blueprint *blueprint, cistern_error *err)
{
    struct layout layout = layout_for(rows, blueprint, blueprint->grade);
    struct layout finished = layout_for(rows, blueprint, CISTERN_FINISHED);
    struct cistern_segment *segment = malloc(sizeof *segment);

    if (!segment) {
        cistern_rows_free(rows);
        return cistern_no_memory(err);
    }
    *segment = (struct cistern_segment){
        .refs = 1,
        .rows = rows,
        .filing = PTHREAD_MUTEX_INITIALIZER,
        .fields = cistern_fields_new(read_metadata, rows, rows->n, blueprint->shop.budget),
        .grade =
            memcmp(&layout, &finished, sizeof layout) == 0 ? CISTERN_FINISHED : blueprint->grade,
    };
    cistern_status status =
        segment->fields ? build(segment, layout, blueprint, err) : cistern_no_memory(err);

    if (status != CISTERN_OK) {
        cistern_segment_free(segment);
        return status;
    }
    segment->bytes = weigh(segment);
    segment->born = cistern_now();
    *out = segment;
    return CISTERN_OK;
}

void cistern_segment_free(struct cistern_segment *segment)
{
    if (!segment || !cistern_unref(&segment->refs))
        return;
    cistern_lodging_end(&segment->lodging);
    cistern_leaves_free(segment->leaves);
    cistern_array_free(segment->curve);
    cistern_cells_free(segment->cells);
    cistern_postings_free(segment->postings);
    cistern_tables_free(segment->tables);
    cistern_model_free(segment->model);
    cistern_holdings_free(&segment->copies.holdings);
    cistern_fields_free(segment->fields);
    cistern_rows_free(segment->rows);
    free(segment);
}

const struct cistern_model *cistern_segment_model(const struct cistern_segment *segment)
{
    return segment->tables || segment->curve ? segment->model : nullptr;
}
