/* Searching cells on a device. cl/cells.cl has the kernels, and says what the arrays hold. */
#include <stdlib.h>

#include "backend/resident.h"
#include "hash/columns.h"

enum {
    PIECES,
    MATRIX,
    COLUMNS
};

enum {
    TILES_A_DEVICE = 16,
    PIECE = 1024,      /* Entries of a tile at most, so that a large cell is shared among groups. */
    WIDER_SCOUTING = 6 /* The second round reads this many times the cells of the first. */
};

/* A sum of two roundings is off by at most this many steps a dimension, and by this many as three
 * standard errors. Both count twice in a squared distance. */
static constexpr float WORST_BLUR = 1.43F;
static constexpr float LIKELY_BLUR = 1.74F;

struct entry {
    uint32_t head;
    float step, square;
    uint32_t unused;
};

static size_t slices_of(const struct cistern_indexes *indexes)
{
    return indexes->cells->code_bytes / CISTERN_UNIT;
}

static size_t panels_of(const struct cistern_cells *cells)
{
    return cistern_groups_of(cells->n_cells, CISTERN_PANEL);
}

/* NULL if there is a single cell, which needs no ranking. */
static const struct cistern_columns *columns_of(const struct cistern_cells *cells)
{
    return cells->n_cells > 1 ? cells->model->state : nullptr;
}

static size_t woven_bytes(const struct cistern_cells *cells, size_t n_entries)
{
    return cistern_round_up(n_entries, CISTERN_WEAVE) * (cells->code_bytes + CISTERN_UNIT);
}

static size_t resident_bytes(const struct cistern_indexes *indexes)
{
    const struct cistern_cells *cells = indexes->cells;

    return woven_bytes(cells, cells->n_entries + panels_of(cells) * CISTERN_PANEL);
}

static float squared_length(const int8_t *codes, size_t n, float step)
{
    int32_t sum = 0;

#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++)
        sum += codes[i] * codes[i];
    return (float)sum * step * step;
}

/* ---- Uploading ---- */

struct weaving {
    const struct cistern_indexes *indexes;
    size_t first, stride, n;
    struct cistern_team *team;
    char *out;
};

/* Neighbouring items then read neighbouring bytes. Outliers are left to the CPU. */
static cistern_status weave(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct weaving *weaving = context;
    const struct cistern_cells *cells = weaving->indexes->cells;
    int8_t centred[CISTERN_MAX_DIM];

    for (size_t i = begin; i < end; i++) {
        size_t number = weaving->first + i * weaving->stride;
        const int8_t *codes = cells->codes + number * cells->code_bytes;
        struct cistern_coded coded = cells->coded[number];
        if (cells->lossless && !isnan(coded.step)) { /* The kernels work in centred space alone. */
            struct cistern_point point =
                cistern_point_at(&weaving->indexes->rows->points, coded.row);

            coded.step = cistern_dense_encode(centred, cells->model, &point);
            codes = centred;
        }
        struct entry entry = { isnan(coded.step) ? CISTERN_NO_ROW : coded.row, coded.step,
                               squared_length(codes, cells->code_bytes, coded.step) };
        char *out = weaving->out + woven_bytes(cells, i - i % CISTERN_WEAVE) +
                    i % CISTERN_WEAVE * CISTERN_UNIT;

        for (size_t at = 0; at < cells->code_bytes; at += CISTERN_UNIT)
            memcpy(out + at * CISTERN_WEAVE, codes + at, CISTERN_UNIT);
        memcpy(out + cells->code_bytes * CISTERN_WEAVE, &entry, sizeof entry);
    }
    return CISTERN_OK;
}

static cistern_status weave_some(const void *tile, void *out, size_t first, size_t n,
                                 cistern_error *err)
{
    struct weaving some = *(const struct weaving *)tile;
    size_t before = first * CISTERN_WEAVE;

    some.first += before * some.stride;
    some.out = out;
    return cistern_parallel(some.team, CISTERN_MIN(n * CISTERN_WEAVE, some.n - before),
                            (size_t)16 * CISTERN_WEAVE, weave, &some, err);
}

/* False if it was cancelled, or the device failed. */
static bool upload_tile(struct cistern_opencl *cl, struct cistern_device_buffer *entries,
                        const struct cistern_indexes *indexes, size_t tile, size_t n_tiles,
                        struct cistern_team *team)
{
    const struct cistern_cells *cells = indexes->cells;
    struct weaving all = { indexes, tile, n_tiles,
                           cistern_groups_of(cells->n_entries - tile, n_tiles), team };

    return cistern_opencl_fill(cl, entries, cistern_groups_of(all.n, CISTERN_WEAVE),
                               woven_bytes(cells, CISTERN_WEAVE), weave_some, &all,
                               nullptr) == CISTERN_OK &&
           cistern_opencl_ok(cl);
}

/* Keeps as many tiles as there is room for. False if that is none. */
static bool keep_tiles(struct cistern_opencl *cl, struct cistern_resident *resident,
                       const struct cistern_indexes *indexes, struct cistern_team *team)
{
    const struct cistern_cells *cells = indexes->cells;
    size_t most_bytes = CISTERN_MIN(cl->largest_buffer, cl->memory / TILES_A_DEVICE);
    size_t most = CISTERN_WEAVE * CISTERN_MAX(1, most_bytes / woven_bytes(cells, 1));
    size_t n_tiles = resident->n_tiles = cistern_groups_of(cells->n_entries, most);
    size_t bytes = woven_bytes(cells, cistern_groups_of(cells->n_entries, n_tiles));

    if (woven_bytes(cells, cells->n_cells) > cl->largest_buffer)
        return false;
    for (size_t tile = 0; tile < CISTERN_MIN(n_tiles, CISTERN_MOST_KEPT) &&
                          cistern_device_has_room(cl, bytes, bytes);
         resident->n_kept = ++tile)
        if (!upload_tile(cl, &resident->tiles[tile], indexes, tile, n_tiles, team))
            return false;
    return resident->n_kept > 0;
}

static size_t cut_pieces(cl_uint4 *pieces, const struct cistern_cells *cells, size_t length)
{
    size_t n = 0;

    for (uint32_t cell = 0; cell < cells->n_cells; cell++)
        for (size_t at = cells->starts[cell], end = cells->starts[cell + 1]; at < end; at += length)
            pieces[n++] =
                (cl_uint4){ { cell, (cl_uint)at, (cl_uint)CISTERN_MIN(at + length, end) } };
    return n;
}

/* Columns that only fill the last panel get keys that no comparison passes. */
static void list_columns(cl_float2 *out, const struct cistern_cells *cells)
{
    const struct cistern_columns *columns = columns_of(cells);

    for (size_t i = 0; i < panels_of(cells) * CISTERN_PANEL; i++)
        out[i] = i < cells->n_cells
                     ? (cl_float2){ { columns ? columns->scales[i] : 0,
                                      cistern_extent_weight(cells) * cells->extents[i] } }
                     : (cl_float2){ { 0, NAN } };
}

static bool upload(struct cistern_opencl *cl, struct cistern_resident *resident,
                   const struct cistern_indexes *indexes, struct cistern_team *team)
{
    const struct cistern_cells *cells = indexes->cells;
    const struct cistern_columns *trained = columns_of(cells);
    size_t column_bytes = panels_of(cells) * CISTERN_PANEL * sizeof(cl_float2);
    cl_uint4 *pieces = malloc((cells->n_cells + cells->n_entries / PIECE) * sizeof *pieces);
    cl_float2 *columns = malloc(column_bytes);
    bool done = pieces && columns && keep_tiles(cl, resident, indexes, team);

    if (done) {
        resident->n_pieces = cut_pieces(pieces, cells, PIECE * resident->n_tiles);
        list_columns(columns, cells);
        cistern_opencl_write(cl, &resident->arrays[PIECES], pieces,
                             resident->n_pieces * sizeof *pieces);
        cistern_opencl_write(cl, &resident->arrays[COLUMNS], columns, column_bytes);
        if (trained)
            cistern_opencl_write(cl, &resident->arrays[MATRIX], trained->matrix.weights,
                                 cistern_matrix_bytes(&trained->matrix));
        cistern_opencl_finish(cl);
    }
    free(pieces);
    free(columns);
    return done;
}

/* ---- Searching ---- */

static bool ask(struct cistern_errand *errand, struct cistern_quest *quest,
                struct cistern_search *search)
{
    const struct cistern_cells *cells = errand->indexes.cells;
    float radius;
    const float *centred =
        cistern_cells_centre(cells, search, &radius, &quest->usual, errand->effort.usual);
    int8_t *codes =
        centred ? cistern_errand_room(errand, quest, slices_of(&errand->indexes)) : nullptr;

    if (!codes)
        return false;
    quest->step = cistern_dense_quantise(codes, cells->model, centred);
    quest->square = squared_length(codes, cells->code_bytes, quest->step);
    quest->radius = cistern_cost_order(radius + 0.0F); /* Never -0, which sorts below 0. */
    return true;
}

static bool by_dot(const struct cistern_trip *trip)
{
    return trip->errand->indexes.cells->model->shape.metric == CISTERN_DOT;
}

static void rank_cells(const struct cistern_trip *trip)
{
    struct cistern_opencl *cl = trip->cl;
    const struct cistern_cells *cells = trip->errand->indexes.cells;
    const struct cistern_device_buffer *arrays = trip->resident->arrays;
    size_t panels = panels_of(cells), row_bytes = trip->n * sizeof(float);
    struct cistern_launch launch = {
        CISTERN_CELLS_RANK,
        panels * trip->n,
        { &cl->heads, &cl->bodies, &cl->keys, &cl->leaders, &arrays[MATRIX], &arrays[COLUMNS] },
        { trip->n, columns_of(cells) ? (cl_uint)cells->code_bytes : 0, (cl_uint)panels,
          by_dot(trip) },
    };

    cistern_opencl_reserve(cl, &cl->keys, panels * CISTERN_PANEL * row_bytes);
    cistern_opencl_reserve(cl, &cl->leaders, panels * row_bytes);
    cistern_opencl_reserve(cl, &cl->limits, row_bytes);
    cistern_opencl_launch(cl, &launch);
}

/* The CPU reads on when it meets cells with no wanted rows, or a crowd within a threshold. The
 * kernels notice neither, so where those are likely they reach further from the start. */
static struct cistern_effort effort_of(const struct cistern_errand *errand)
{
    struct cistern_effort effort = errand->effort;
    size_t n_rows = errand->indexes.rows->n;

    if (errand->target.n_unskipped < n_rows - n_rows / 64)
        effort.far_reach = INFINITY;
    if (errand->k > CISTERN_MAX_K)
        effort.reach = INFINITY;
    return effort;
}

/* Sets the round to read about the `most` nearest cells, or with 0 all that are within reach. */
static void aim(const struct cistern_trip *trip, size_t most)
{
    struct cistern_opencl *cl = trip->cl;
    const struct cistern_cells *cells = trip->errand->indexes.cells;
    struct cistern_effort effort = effort_of(trip->errand);
    bool exact = isinf(effort.sigmas) || cells->n_cells == 1;
    struct cistern_launch launch = {
        CISTERN_CELLS_AIM,
        (size_t)trip->n * CISTERN_AIMERS,
        { &cl->heads, &cl->limits, &cl->keys, &cl->leaders },
        { trip->n, (cl_uint)panels_of(cells), (cl_uint)CISTERN_MIN(most, panels_of(cells)),
          by_dot(trip), cistern_float_bits((float)effort.reach),
          cistern_float_bits((float)CISTERN_MAX(effort.reach, effort.far_reach)),
          cistern_float_bits(exact ? INFINITY : CISTERN_FULL_REACH),
          cistern_float_bits(cells->widest) },
    };

    cistern_opencl_launch(cl, &launch);
}

static void scan_tile(struct cistern_trip *trip, size_t tile)
{
    struct cistern_opencl *cl = trip->cl;
    const struct cistern_errand *errand = trip->errand;
    const struct cistern_cells *cells = errand->indexes.cells;
    const struct cistern_resident *resident = trip->resident;
    bool kept = tile < resident->n_kept;
    float worst = WORST_BLUR * sqrtf((float)cells->model->shape.dim);
    float blur = isfinite(effort_of(errand).reach) ? CISTERN_MIN(worst, LIKELY_BLUR) : worst;
    struct cistern_launch launch = {
        CISTERN_CELLS_SCAN,
        resident->n_pieces * cistern_groups_of(trip->n, CISTERN_VISITORS) * CISTERN_GROUP,
        { &cl->heads, &cl->work, &resident->copies, trip->skip, &cl->bodies, &cl->keys, &cl->limits,
          &resident->arrays[PIECES], kept ? &resident->tiles[tile] : &cl->tile },
        { trip->n, (cl_uint)slices_of(&errand->indexes), by_dot(trip), cistern_float_bits(blur),
          (cl_uint)tile, (cl_uint)resident->n_tiles },
    };

    if (!kept &&
        !upload_tile(cl, &cl->tile, &errand->indexes, tile, resident->n_tiles, errand->team))
        trip->cancelled = true;
    cistern_opencl_launch(cl, &launch);
}

static void scan_round(struct cistern_trip *trip, size_t most_cells, size_t n_tiles)
{
    aim(trip, most_cells);
    for (size_t tile = 0; tile < n_tiles; tile++)
        scan_tile(trip, tile);
    cistern_end_round(trip, n_tiles < trip->resident->n_tiles);
}

/* The kept tiles are enough to find a good radius, so the others go up only once. */
static void run(struct cistern_trip *trip)
{
    const struct cistern_errand *errand = trip->errand;
    size_t n_kept = trip->resident->n_kept, n_tiles = trip->resident->n_tiles;
    /* Enough cells to hold a few times k rows that are wanted. */
    size_t first = 1 + 4 * errand->indexes.cells->n_cells * trip->k * n_tiles / n_kept /
                           errand->target.n_unskipped;

    rank_cells(trip);
    if (trip->k) {
        scan_round(trip, first, n_kept);
        scan_round(trip, WIDER_SCOUTING * first, n_kept);
        scan_round(trip, 0, n_kept);
    }
    scan_round(trip, 0, n_tiles);
}

const struct cistern_searcher cistern_cells_searcher = { resident_bytes, upload, slices_of, ask,
                                                         run };
