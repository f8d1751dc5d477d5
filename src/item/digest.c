/* One function for each type of item. Each checks the content and makes the point. */
#include "item/digest.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/util.h"
#include "item/score.h"
#include "item/scratch.h"
#include "item/shingle.h"
#include "item/sort.h"
#include "item/utf8.h"
#include "simd/search.h"

static cistern_status check_size(size_t count, size_t size, cistern_error *err)
{
    if (count > CISTERN_MAX_ITEM_BYTES / size)
        return cistern_fail(err, CISTERN_EINVAL,
                            "an item may take at most %d MiB, but this takes %.0f bytes",
                            CISTERN_MAX_ITEM_BYTES >> 20, (double)count * (double)size);
    return CISTERN_OK;
}

/* Makes the distinct ones of the digester's `tokens` the point's, in the arena. */
static cistern_status sort_tokens(struct cistern_digester *digester, struct cistern_point *point,
                                  cistern_error *err)
{
    size_t n = digester->tokens.size / sizeof(uint64_t);
    uint64_t *sorted = cistern_scratch_reuse(digester, &digester->spare, n * sizeof *sorted, err);
    uint32_t *counters = cistern_scratch_reuse(digester, &digester->places,
                                               cistern_sort_counters(n) * sizeof *counters, err);

    if (!sorted || !counters)
        return CISTERN_ENOMEM;
    if (digester->tokens.failed)
        return cistern_no_memory(err);
    point->n = cistern_sort_distinct(sorted, counters, (const uint64_t *)digester->tokens.data, n);
    CISTERN_TRY(cistern_scratch_afford(digester, point->n * sizeof *sorted, err));
    point->tokens = cistern_arena_copy(&digester->arena, sorted, point->n * sizeof *sorted);
    return point->tokens ? CISTERN_OK : cistern_no_memory(err);
}

/* ---- Vectors ---- */

/* Works on the bits, which vectorises: an exponent of all ones carries into the sign. */
static cistern_status check_values(const float *values, size_t n, cistern_metric metric,
                                   cistern_error *err)
{
    typedef uint32_t float_bits __attribute__((may_alias));
    const float_bits *bits = (const float_bits *)values;
    uint32_t magnitudes = 0, carries = 0;

#pragma omp simd reduction(| : magnitudes, carries)
    for (size_t i = 0; i < n; i++) {
        magnitudes |= bits[i] & 0x7fffffff;
        carries |= (bits[i] & 0x7fffffff) + 0x00800000;
    }
    for (size_t i = 0; carries >> 31 && i < n; i++)
        if (!isfinite(values[i]))
            return cistern_fail(
                err, CISTERN_EINVAL,
                "value %zu is %s; values must be finite float32 numbers, within 3.4e38 of zero",
                i + 1, isnan(values[i]) ? "not a number" : "too large");
    if (!magnitudes && metric == CISTERN_COSINE)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "a zero vector has no direction; cosine needs a value that is not zero");
    return CISTERN_OK;
}

static cistern_status digest_dense(struct cistern_digest *out, const struct cistern_shape *shape,
                                   const cistern_item *item, cistern_error *err)
{
    size_t n = item->values ? item->n_values : 0;

    if (n != shape->dim)
        return cistern_fail(err, CISTERN_EINVAL,
                            "the vector has %zu dimensions, but the collection's dim is %" PRIu32,
                            n, shape->dim);
    out->point = (struct cistern_point){ .n = n, .values = item->values };
    cistern_prefetch(item->values, n * sizeof(float));
    return check_values(item->values, n, shape->metric, err);
}

static bool is_ascending(const uint32_t *indices, size_t n)
{
    for (size_t i = 1; i < n; i++)
        if (indices[i] <= indices[i - 1])
            return false;
    return true;
}

/* Sorts keys that hold an index, shifted to fill the high bits, above its position. */
static cistern_status sort_sparse(struct cistern_digester *digester, cistern_item *item,
                                  cistern_error *err)
{
    size_t n = item->n_values;
    float *values = cistern_arena_take(&digester->arena, n * sizeof *values);
    uint32_t *indices = cistern_arena_take(&digester->arena, n * sizeof *indices), used_bits = 1;
    uint64_t *keys = cistern_scratch_reuse(digester, &digester->tokens, 2 * n * sizeof *keys, err);
    uint32_t *counters = cistern_scratch_reuse(digester, &digester->places,
                                               cistern_sort_counters(n) * sizeof *counters, err);

    if (!keys || !counters)
        return CISTERN_ENOMEM;
    if (!values || !indices)
        return cistern_no_memory(err);
    for (size_t i = 0; i < n; i++)
        used_bits |= item->indices[i];
    for (size_t i = 0; i < n; i++)
        keys[n + i] = (uint64_t)item->indices[i] << (32 + __builtin_clz(used_bits)) | i;
    cistern_sort_distinct(keys, counters, keys + n, n);
    for (size_t i = 0; i < n; i++) {
        values[i] = item->values[(uint32_t)keys[i]];
        indices[i] = item->indices[(uint32_t)keys[i]];
        if (i && indices[i] == indices[i - 1])
            return cistern_fail(err, CISTERN_EINVAL,
                                "sparse index %" PRIu32 " is repeated; give each index once",
                                indices[i]);
    }
    item->values = values;
    item->indices = indices;
    return CISTERN_OK;
}

static cistern_status digest_sparse(struct cistern_digester *digester, struct cistern_digest *out,
                                    cistern_metric metric, cistern_item item, cistern_error *err)
{
    size_t n = item.n_values;

    if (!n || !item.indices || !item.values)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "the sparse vector is empty; it needs at least one index, with its value");
    CISTERN_TRY(check_size(n, sizeof *item.indices + sizeof *item.values, err));
    CISTERN_TRY(check_values(item.values, n, metric, err));
    if (!is_ascending(item.indices, n))
        CISTERN_TRY(sort_sparse(digester, &item, err));
    CISTERN_TRY(cistern_scratch_afford(digester, n * sizeof(uint64_t), err));

    uint64_t *tokens = cistern_arena_take(&digester->arena, n * sizeof *tokens);
    if (!tokens)
        return cistern_no_memory(err);
    for (size_t i = 0; i < n; i++)
        tokens[i] = item.indices[i];
    out->point = (struct cistern_point){ .n = n, .values = item.values, .tokens = tokens };
    out->source = (cistern_text){ (const char *)item.indices, n * sizeof *item.indices };
    return CISTERN_OK;
}

/* ---- Sets and text ---- */

static void visit_members(cistern_text members, cistern_token_visitor *visit, void *context)
{
    for (size_t at = 0; at < members.size;) {
        cistern_text member = cistern_text_of(members.data + at);

        visit(context, XXH3_64bits(member.data, member.size), member);
        at += member.size + 1;
    }
}

static void append_token(void *tokens, uint64_t token, cistern_text)
{
    cistern_buffer_append(tokens, &token, sizeof token);
}

struct first_members {
    const struct cistern_point *point;
    bool *seen; /* For each of the point's tokens. */
    char *end;
};

static void append_if_first(void *context, uint64_t token, cistern_text member)
{
    struct first_members *firsts = context;
    size_t at = cistern_find_token(firsts->point->tokens, firsts->point->n, token);

    if (!firsts->seen[at])
        firsts->end = mempcpy(firsts->end, member.data, member.size + 1);
    firsts->seen[at] = true;
}

static cistern_status drop_repeats(struct cistern_digester *digester, struct cistern_digest *digest,
                                   cistern_error *err)
{
    char *start = cistern_arena_take(&digester->arena, digest->source.size);
    bool *seen = cistern_buffer_reuse(&digester->spare, digest->point.n * sizeof *seen);
    struct first_members firsts = { &digest->point, seen, start };

    if (!start || !seen)
        return cistern_no_memory(err);
    memset(seen, 0, digest->point.n * sizeof *seen);
    visit_members(digest->source, append_if_first, &firsts);
    digest->source = (cistern_text){ start, (size_t)(firsts.end - start) };
    return CISTERN_OK;
}

static cistern_status digest_set(struct cistern_digester *digester, struct cistern_digest *out,
                                 cistern_text members, cistern_error *err)
{
    if (!members.data || !members.size)
        return cistern_fail(err, CISTERN_EINVAL, "the set is empty; it needs at least one member");
    CISTERN_TRY(check_size(members.size, 1, err));
    if (members.data[members.size - 1])
        return cistern_fail(err, CISTERN_EINVAL, "each member of a set must be followed by a NUL");
    if (!cistern_is_utf8(members))
        return cistern_fail(err, CISTERN_EINVAL, "the members of a set must be UTF-8");

    CISTERN_TRY(cistern_scratch_afford(digester, members.size * sizeof(uint64_t), err));
    cistern_buffer_clear(&digester->tokens);
    visit_members(members, append_token, &digester->tokens);
    CISTERN_TRY(sort_tokens(digester, &out->point, err));
    out->source = members;
    if (out->point.n < digester->tokens.size / sizeof(uint64_t))
        return drop_repeats(digester, out, err);
    return CISTERN_OK;
}

static cistern_status digest_text(struct cistern_digester *digester, struct cistern_digest *out,
                                  struct cistern_shingle shingle, cistern_text text,
                                  cistern_error *err)
{
    out->source = (cistern_text){ text.data, text.data ? text.size : 0 };
    CISTERN_TRY(check_size(text.size, 1, err));
    CISTERN_TRY(cistern_cut_shingles(digester, shingle, out->source, nullptr, nullptr, err));
    return sort_tokens(digester, &out->point, err);
}

/* ---- Any item ---- */

static cistern_status refuse_type(cistern_type wanted, cistern_type given, cistern_error *err)
{
    const char *field = wanted == CISTERN_DENSE ? "vector" : cistern_type_name(wanted);

    if (!cistern_type_name(given))
        return cistern_fail(err, CISTERN_EINVAL, "the item has no content; give it \"%s\"", field);
    return cistern_fail(err, CISTERN_EINVAL, "the collection's type is %s, not %s; give \"%s\"",
                        cistern_type_name(wanted), cistern_type_name(given), field);
}

cistern_status cistern_digest(struct cistern_digester *digester, struct cistern_digest *out,
                              const struct cistern_shape *shape, const cistern_item *item,
                              cistern_error *err)
{
    struct cistern_digest digest = {};
    cistern_status status;

    if (item->type != shape->type)
        status = refuse_type(shape->type, item->type, err);
    else if (item->type == CISTERN_DENSE)
        status = digest_dense(&digest, shape, item, err);
    else if (item->type == CISTERN_SPARSE)
        status = digest_sparse(digester, &digest, shape->metric, *item, err);
    else if (item->type == CISTERN_SET)
        status = digest_set(digester, &digest, item->content, err);
    else
        status = digest_text(digester, &digest, shape->shingle, item->content, err);
    cistern_scratch_trim(digester);
    if (status == CISTERN_OK)
        *out = digest;
    return status;
}

cistern_status cistern_spell_tokens(struct cistern_digester *digester,
                                    const struct cistern_shape *shape, cistern_text source,
                                    cistern_token_visitor *visit, void *context, cistern_error *err)
{
    cistern_status status = CISTERN_OK;

    if (shape->type == CISTERN_SET)
        visit_members(source, visit, context);
    else
        status = cistern_cut_shingles(digester, shape->shingle, source, visit, context, err);
    cistern_scratch_trim(digester);
    return status;
}
