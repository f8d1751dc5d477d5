/* A model as bytes: a header, the centre if it is dense, then whatever its family has learned.
 * What follows from the collection's settings, such as the seed, is not repeated here. */
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/util.h"
#include "hash/family.h"
#include "hash/words.h"

enum {
    VERSION = 1,
    WIDEST_GAIN = 200 /* As a power of two: more than floats can call for. */
};

struct header {
    uint32_t version;
    uint32_t trained_on_low, trained_on_high;
    uint32_t family, dim, tables, hashes;
    int32_t gain_exponent;
};

enum {
    HEADER_WORDS = sizeof(struct header) / sizeof(uint32_t)
};

void cistern_model_save(const struct cistern_model *model, struct cistern_buffer *out)
{
    struct header header = { .version = VERSION,
                             .trained_on_low = (uint32_t)model->trained_on,
                             .trained_on_high = (uint32_t)(model->trained_on >> 32),
                             .family = model->family->file_id,
                             .dim = model->shape.dim,
                             .tables = model->index.tables,
                             .hashes = model->index.hashes,
                             .gain_exponent = ilogb(model->gain) };

    cistern_put_words(out, &header, HEADER_WORDS);
    cistern_put_words(out, model->centre, model->shape.dim);
    if (model->family->save)
        model->family->save(model, out);
}

cistern_status cistern_model_identify(struct cistern_model *model, cistern_error *err)
{
    const struct cistern_shape *shape = &model->shape;
    const uint32_t settings[] = {
        shape->type,          shape->metric,       shape->shingle.by_char,
        shape->shingle.least, shape->shingle.most, (uint32_t)(model->index.sparsity * UINT32_MAX)
    };
    const size_t skipped = offsetof(struct header, family); /* These move no key. */
    struct cistern_buffer bytes = {};
    bool failed;

    if (model->family->identify) {
        model->id = model->family->identify(model);
        return CISTERN_OK;
    }
    cistern_model_save(model, &bytes);
    cistern_put_words(&bytes, settings, CISTERN_COUNT(settings));
    failed = bytes.failed;
    if (!failed)
        model->id = XXH3_64bits_withSeed(bytes.data + skipped, bytes.size - skipped, model->seed);
    cistern_buffer_free(&bytes);
    return failed ? cistern_no_memory(err) : CISTERN_OK;
}

static bool agrees(uint32_t saved, uint32_t stated)
{
    return saved && (!stated || saved == stated);
}

/* Makes the settings state what the saved model chose. False if they cannot have led to it. */
static bool adopt_choices(cistern_settings *settings, const struct header *header)
{
    cistern_index *index = &settings->index;
    const struct cistern_family *family;

    for (size_t i = 0; (family = cistern_family_row(i)); i++)
        if (family->file_id == header->family)
            break;
    if (!family ||
        ((index->family[0] || family->needs_labels) && cistern_family_for(settings, 0) != family) ||
        !agrees(header->tables, index->tables) || !agrees(header->hashes, index->hashes))
        return false;
    snprintf(index->family, sizeof index->family, "%s", family->info.name);
    index->tables = header->tables;
    index->hashes = header->hashes;
    return family->needs_labels || cistern_check_index(settings, nullptr) == CISTERN_OK;
}

static bool load_learned(struct cistern_model *model, const struct header *header,
                         cistern_text state)
{
    if (header->gain_exponent < -WIDEST_GAIN || header->gain_exponent > WIDEST_GAIN ||
        !cistern_take_words(model->centre, &state, model->shape.dim))
        return false;
    for (size_t i = 0; i < model->shape.dim; i++)
        if (!isfinite(model->centre[i]))
            return false;
    model->gain = ldexp(1, header->gain_exponent);
    model->trained_on = (uint64_t)header->trained_on_high << 32 | header->trained_on_low;
    return model->family->load ? model->family->load(model, state) : state.size == 0;
}

static cistern_status damaged(cistern_error *err)
{
    return cistern_fail(err, CISTERN_EDAMAGED,
                        "the saved hash model is damaged, or belongs to other settings");
}

cistern_status cistern_model_load(struct cistern_model **out, const cistern_settings *settings,
                                  const struct cistern_shape *shape, cistern_text state,
                                  cistern_error *err)
{
    cistern_settings chosen = *settings;
    struct cistern_model *model;
    struct header header;
    cistern_status status;

    if (!cistern_take_words(&header, &state, HEADER_WORDS))
        return damaged(err);
    if (header.version != VERSION)
        return cistern_fail(err, CISTERN_EDAMAGED,
                            "the saved hash model has format %u, but this version reads format %d",
                            header.version, VERSION);
    if (header.dim != shape->dim || !adopt_choices(&chosen, &header))
        return damaged(err);
    CISTERN_TRY(cistern_model_new(&model, &chosen, shape, 0, err));
    status =
        load_learned(model, &header, state) ? cistern_model_identify(model, err) : damaged(err);
    if (status == CISTERN_OK)
        *out = model;
    else
        cistern_model_free(model);
    return status;
}
