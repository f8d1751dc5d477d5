#include "store/codec.h"

#include <xxhash.h>

enum {
    HAS_THRESHOLD = 1,
    HAS_SEED = 2,
    INTAKE_BYTES = 4 << 20
};

/* ---- Fields ---- */

void cistern_encode_number(struct cistern_buffer *out, uint64_t number, size_t size)
{
    cistern_buffer_append(out, &number, size);
}

cistern_text cistern_decode_bytes(struct cistern_decoder *in, size_t size)
{
    cistern_text bytes = { in->rest.data, size };

    in->failed |= size > in->rest.size;
    if (in->failed || !size)
        return (cistern_text){};
    in->rest = (cistern_text){ in->rest.data + size, in->rest.size - size };
    return bytes;
}

static void decode_into(struct cistern_decoder *in, void *out, size_t size)
{
    cistern_text bytes = cistern_decode_bytes(in, size);

    if (bytes.data)
        memcpy(out, bytes.data, size);
    else
        memset(out, 0, size);
}

uint64_t cistern_decode_number(struct cistern_decoder *in, size_t size)
{
    uint64_t number = 0;

    decode_into(in, &number, size);
    return number;
}

/* Whatever follows the NUL in memory stays out of the file. */
static void encode_string(struct cistern_buffer *out, const char *string, size_t size)
{
    char *field = cistern_buffer_extend(out, size);

    if (field) {
        memset(field, 0, size);
        memcpy(field, string, strnlen(string, size - 1));
    }
}

void cistern_decode_string(struct cistern_decoder *in, char *out, size_t size)
{
    decode_into(in, out, size);
    in->failed |= out[size - 1] != '\0';
}

/* ---- Checksums ---- */

uint64_t cistern_seal(struct cistern_buffer *out, size_t start, uint64_t seed)
{
    if (out->failed)
        return 0;
    uint64_t checksum = XXH3_64bits_withSeed(out->data + start, out->size - start, seed);

    cistern_encode_number(out, checksum, CISTERN_CHECKSUM_SIZE);
    return checksum;
}

bool cistern_unseal(cistern_text *bytes, uint64_t seed)
{
    uint64_t checksum;

    if (bytes->size < sizeof checksum)
        return false;
    bytes->size -= sizeof checksum;
    memcpy(&checksum, bytes->data + bytes->size, sizeof checksum);
    return checksum == XXH3_64bits_withSeed(bytes->data, bytes->size, seed);
}

/* ---- Settings ---- */

void cistern_encode_settings(struct cistern_buffer *out, const cistern_settings *settings)
{
    const cistern_index *index = &settings->index;
    unsigned flags = settings->has_threshold * HAS_THRESHOLD | settings->has_seed * HAS_SEED;

    cistern_encode_number(out, settings->type, 1);
    cistern_encode_number(out, settings->metric, 1);
    cistern_encode_number(out, flags, 2);
    cistern_encode_number(out, settings->dim, 4);
    cistern_buffer_append(out, &settings->threshold, 8);
    cistern_encode_number(out, settings->seed, 8);
    encode_string(out, settings->shingle, sizeof settings->shingle);
    encode_string(out, index->family, sizeof index->family);
    cistern_encode_number(out, index->tables, 4);
    cistern_encode_number(out, index->hashes, 4);
    cistern_encode_number(out, index->reservoir, 4);
    cistern_encode_number(out, index->probes, 4);
    cistern_buffer_append(out, &index->sparsity, 8);
}

cistern_settings cistern_decode_settings(struct cistern_decoder *in)
{
    uint64_t type = cistern_decode_number(in, 1);
    uint64_t metric = cistern_decode_number(in, 1);
    uint64_t flags = cistern_decode_number(in, 2);
    cistern_settings settings = { .type = (cistern_type)type,
                                  .metric = (cistern_metric)metric,
                                  .has_threshold = flags & HAS_THRESHOLD,
                                  .has_seed = flags & HAS_SEED };
    cistern_index *index = &settings.index;

    in->failed |= type == CISTERN_NO_TYPE || type > CISTERN_TEXT || metric > CISTERN_JACCARD ||
                  flags > (HAS_THRESHOLD | HAS_SEED);
    settings.dim = (uint32_t)cistern_decode_number(in, 4);
    decode_into(in, &settings.threshold, 8);
    settings.seed = cistern_decode_number(in, 8);
    cistern_decode_string(in, settings.shingle, sizeof settings.shingle);
    cistern_decode_string(in, index->family, sizeof index->family);
    index->tables = (uint32_t)cistern_decode_number(in, 4);
    index->hashes = (uint32_t)cistern_decode_number(in, 4);
    index->reservoir = (uint32_t)cistern_decode_number(in, 4);
    index->probes = (uint32_t)cistern_decode_number(in, 4);
    decode_into(in, &index->sparsity, 8);
    return settings;
}

/* ---- Items ---- */

static bool has_values(uint64_t type)
{
    return type == CISTERN_DENSE || type == CISTERN_SPARSE;
}

void cistern_encode_item(struct cistern_buffer *out, const cistern_item *item)
{
    size_t metadata_size = item->metadata.data ? item->metadata.size : 0;
    size_t n_values = has_values(item->type) ? item->n_values : 0;
    size_t content_size = has_values(item->type) ? 0 : item->content.size;

    cistern_encode_number(out, item->type, 2);
    cistern_encode_number(out, item->id.size, 2);
    cistern_encode_number(out, metadata_size, 4);
    cistern_encode_number(out, n_values + content_size, 4);
    cistern_buffer_append(out, item->values, n_values * sizeof *item->values);
    if (item->type == CISTERN_SPARSE)
        cistern_buffer_append(out, item->indices, n_values * sizeof *item->indices);
    cistern_buffer_append(out, item->content.data, content_size);
    cistern_buffer_append(out, item->id.data, item->id.size);
    cistern_buffer_append(out, item->metadata.data, metadata_size);
}

bool cistern_decode_item(cistern_item *out, cistern_text bytes)
{
    struct cistern_decoder in = { .rest = bytes };
    uint64_t type = cistern_decode_number(&in, 2);
    size_t id_size = cistern_decode_number(&in, 2);
    size_t metadata_size = cistern_decode_number(&in, 4);
    size_t length = cistern_decode_number(&in, 4);

    if (type == CISTERN_NO_TYPE || type > CISTERN_TEXT || length > bytes.size)
        return false;
    *out = (cistern_item){ .type = (cistern_type)type };
    if (has_values(type)) {
        out->n_values = length;
        out->values = (const void *)cistern_decode_bytes(&in, length * sizeof *out->values).data;
    } else {
        out->content = cistern_decode_bytes(&in, length);
    }
    if (type == CISTERN_SPARSE)
        out->indices = (const void *)cistern_decode_bytes(&in, length * sizeof *out->indices).data;
    out->id = cistern_decode_bytes(&in, id_size);
    out->metadata = cistern_decode_bytes(&in, metadata_size);
    return !in.failed && !in.rest.size;
}

/* ---- Intake ---- */

cistern_status cistern_intake_add(struct cistern_intake *intake, bool *malformed, uint64_t key,
                                  cistern_text bytes, cistern_error *err)
{
    struct cistern_record record = { .key = key };

    bytes.data = cistern_arena_copy(&intake->bytes, bytes.data, bytes.size);
    if (!bytes.data)
        return cistern_no_memory(err);
    *malformed = !cistern_decode_item(&record.item, bytes);
    if (*malformed)
        return CISTERN_OK;
    if (!cistern_buffer_append(&intake->records, &record, sizeof record))
        return cistern_no_memory(err);
    intake->held += bytes.size + sizeof record;
    return intake->held < INTAKE_BYTES ? CISTERN_OK : cistern_intake_flush(intake, err);
}

cistern_status cistern_intake_flush(struct cistern_intake *intake, cistern_error *err)
{
    const struct cistern_record *records = (const void *)intake->records.data;
    size_t n = intake->records.size / sizeof *records;
    cistern_status status =
        n ? intake->loader.take(intake->loader.context, records, n, err) : CISTERN_OK;

    cistern_arena_clear(&intake->bytes);
    cistern_buffer_clear(&intake->records);
    intake->held = 0;
    return status;
}

void cistern_intake_free(struct cistern_intake *intake)
{
    cistern_arena_free(&intake->bytes);
    cistern_buffer_free(&intake->records);
}
