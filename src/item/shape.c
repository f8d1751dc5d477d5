/* Types, metrics and shingles: their names, their defaults, and which go together. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/util.h"
#include "item/digest.h"
#include "item/shingle.h"

static const char *const type_names[] = {
    [CISTERN_DENSE] = "dense",
    [CISTERN_SPARSE] = "sparse",
    [CISTERN_SET] = "set",
    [CISTERN_TEXT] = "text",
};

static const char *const metric_names[] = {
    [CISTERN_COSINE] = "cosine",
    [CISTERN_DOT] = "dot",
    [CISTERN_EUCLIDEAN] = "euclidean",
    [CISTERN_JACCARD] = "jaccard",
};

static const struct {
    cistern_metric allowed[3]; /* The first is the default. */
    const char *in_words;
} metrics_of[] = {
    [CISTERN_DENSE] = { { CISTERN_COSINE, CISTERN_DOT, CISTERN_EUCLIDEAN },
                        "cosine, dot or euclidean" },
    [CISTERN_SPARSE] = { { CISTERN_COSINE, CISTERN_JACCARD }, "cosine or jaccard" },
    [CISTERN_SET] = { { CISTERN_JACCARD }, "jaccard" },
    [CISTERN_TEXT] = { { CISTERN_JACCARD }, "jaccard" },
};

static size_t position_of(const char *const *names, size_t n, const char *name)
{
    for (size_t i = 1; name && i < n; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return 0;
}

const char *cistern_type_name(cistern_type type)
{
    return (size_t)type < CISTERN_COUNT(type_names) ? type_names[type] : nullptr;
}

cistern_type cistern_type_named(const char *name)
{
    return (cistern_type)position_of(type_names, CISTERN_COUNT(type_names), name);
}

const char *cistern_metric_name(cistern_metric metric)
{
    return (size_t)metric < CISTERN_COUNT(metric_names) ? metric_names[metric] : nullptr;
}

cistern_metric cistern_metric_named(const char *name)
{
    return (cistern_metric)position_of(metric_names, CISTERN_COUNT(metric_names), name);
}

static cistern_status choose_metric(struct cistern_shape *shape, cistern_metric stated,
                                    cistern_error *err)
{
    const cistern_metric *allowed = metrics_of[shape->type].allowed;

    shape->metric = stated ? stated : allowed[0];
    for (size_t i = 0; i < CISTERN_COUNT(metrics_of->allowed); i++)
        if (allowed[i] == shape->metric)
            return CISTERN_OK;
    return cistern_fail(err, CISTERN_EINVAL, "the metric of a %s collection must be %s",
                        type_names[shape->type], metrics_of[shape->type].in_words);
}

static cistern_status check_dim(const struct cistern_shape *shape, cistern_error *err)
{
    if (shape->type != CISTERN_DENSE && shape->dim)
        return cistern_fail(err, CISTERN_EINVAL, "dim is only for dense collections; leave it out");
    if (shape->type == CISTERN_DENSE && (shape->dim < 1 || shape->dim > CISTERN_MAX_DIM))
        return cistern_fail(err, CISTERN_EINVAL,
                            "a dense collection needs a dim from 1 to %d, not %" PRIu32,
                            CISTERN_MAX_DIM, shape->dim);
    return CISTERN_OK;
}

/* Reads digits. Gives 0 for none, and stops once the number is past the limit. */
static uint32_t read_length(const char **at)
{
    uint32_t length = 0;

    for (; **at >= '0' && **at <= '9' && length <= CISTERN_MAX_SHINGLE; ++*at)
        length = 10 * length + (uint32_t)(**at - '0');
    return length;
}

static bool parse_shingle(struct cistern_shingle *out, const char *spelling)
{
    const char *at = spelling + strlen("word:");

    out->by_char = strncmp(spelling, "char:", strlen("char:")) == 0;
    if (!out->by_char && strncmp(spelling, "word:", strlen("word:")) != 0)
        return false;
    out->least = out->most = read_length(&at);
    if (*at == '-' && !out->by_char) {
        at++;
        out->most = read_length(&at);
    }
    return !*at && out->least >= 1 && out->least <= out->most && out->most <= CISTERN_MAX_SHINGLE &&
           out->most - out->least < CISTERN_MAX_SHINGLE_LENGTHS;
}

static cistern_status choose_shingle(struct cistern_shape *shape, cistern_settings *settings,
                                     cistern_error *err)
{
    char stated[sizeof settings->shingle + 1] = "word:1-2";
    struct cistern_shingle *shingle = &shape->shingle;

    if (shape->type != CISTERN_TEXT && settings->shingle[0])
        return cistern_fail(err, CISTERN_EINVAL,
                            "shingle is only for text collections; leave it out");
    if (shape->type != CISTERN_TEXT)
        return CISTERN_OK;
    if (settings->shingle[0])
        memcpy(stated, settings->shingle, sizeof settings->shingle);
    if (!parse_shingle(shingle, stated))
        return cistern_fail(
            err, CISTERN_EINVAL,
            "shingle \"%s\" must be word:N, word:N-M or char:N, with lengths from 1 "
            "to %d, and M from N to N + %d",
            stated, CISTERN_MAX_SHINGLE, CISTERN_MAX_SHINGLE_LENGTHS - 1);

    memset(settings->shingle, 0, sizeof settings->shingle);
    if (shingle->most > shingle->least)
        snprintf(settings->shingle, sizeof settings->shingle, "word:%u-%u", (uint8_t)shingle->least,
                 (uint8_t)shingle->most);
    else
        snprintf(settings->shingle, sizeof settings->shingle, "%.5s%u", stated,
                 (uint8_t)shingle->least);
    return CISTERN_OK;
}

cistern_status cistern_shape_of(struct cistern_shape *out, cistern_settings *settings,
                                cistern_error *err)
{
    struct cistern_shape shape = { .type = settings->type, .dim = settings->dim };

    if (!cistern_type_name(shape.type))
        return cistern_fail(err, CISTERN_EINVAL, "type must be dense, sparse, set or text");
    CISTERN_TRY(check_dim(&shape, err));
    CISTERN_TRY(choose_metric(&shape, settings->metric, err));
    CISTERN_TRY(choose_shingle(&shape, settings, err));
    settings->metric = shape.metric;
    *out = shape;
    return CISTERN_OK;
}
