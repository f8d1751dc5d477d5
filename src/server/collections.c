/* Creating, describing, listing and dropping collections. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "server/handlers.h"

/* ---- Descriptions. Names and settings are plain ASCII, so they need no escapes. ---- */

static void write_index(struct cistern_buffer *out, const cistern_index *index)
{
    const struct {
        const char *name;
        double value;
    } members[] = { { "tables", index->tables },
                    { "hashes", index->hashes },
                    { "reservoir", index->reservoir },
                    { "probes", index->probes },
                    { "sparsity", index->sparsity } };

    cistern_buffer_printf(out, ",\"index\":{\"family\":\"%s\"", index->family);
    for (size_t i = 0; i < CISTERN_COUNT(members); i++) {
        if (members[i].value > 0) {
            cistern_buffer_printf(out, ",\"%s\":", members[i].name);
            cistern_write_double(out, members[i].value);
        }
    }
    cistern_write_raw(out, "}");
}

static void write_settings(struct cistern_buffer *out, const cistern_settings *settings)
{
    cistern_buffer_printf(out, ",\"type\":\"%s\"", cistern_type_name(settings->type));
    if (settings->type == CISTERN_DENSE)
        cistern_buffer_printf(out, ",\"dim\":%" PRIu32, settings->dim);
    cistern_buffer_printf(out, ",\"metric\":\"%s\"", cistern_metric_name(settings->metric));
    if (settings->type == CISTERN_TEXT)
        cistern_buffer_printf(out, ",\"shingle\":\"%s\"", settings->shingle);
    if (settings->has_threshold) {
        cistern_write_raw(out, ",\"threshold\":");
        cistern_write_double(out, settings->threshold);
    }
    cistern_buffer_printf(out, ",\"seed\":%" PRIu64, settings->seed);
    write_index(out, &settings->index);
}

static void write_fill(struct cistern_buffer *out, const cistern_fill *fill)
{
    cistern_buffer_printf(out,
                          ",\"fill\":{\"buckets\":%" PRIu64 ",\"entries\":%" PRIu64
                          ",\"largest\":%" PRIu64 ",\"overfull\":%" PRIu64 ",\"histogram\":",
                          fill->buckets, fill->entries, fill->largest, fill->overfull);
    for (size_t i = 0; i < CISTERN_FILL_CLASSES; i++)
        cistern_buffer_printf(out, "%c%" PRIu64, i ? ',' : '[', fill->histogram[i]);
    cistern_write_raw(out, "]}");
}

static void write_description(struct cistern_buffer *out, const char *name,
                              const cistern_description *description)
{
    cistern_buffer_printf(out, "{\"name\":\"%s\"", name);
    write_settings(out, &description->settings);
    cistern_buffer_printf(out,
                          ",\"count\":%" PRIu64 ",\"memory_bytes\":%" PRIu64
                          ",\"segments\":%" PRIu32 ",\"status\":\"%s\"",
                          description->count, description->memory_bytes, description->segments,
                          description->optimizing ? "optimizing" : "ready");
    write_fill(out, &description->fill);
    if (description->forest.trees) {
        cistern_write_raw(out, ",\"forest\":{");
        write_forest(out, &description->forest);
        cistern_write_raw(out, "}");
    }
    cistern_write_raw(out, "}");
}

cistern_status handle_describe(struct request *request)
{
    cistern_description description;

    CISTERN_TRY(cistern_describe(request->db, &description, request->name, &request->err));
    write_description(&request->reply.body, request->name, &description);
    cistern_write_raw(&request->reply.body, "\n");
    return CISTERN_OK;
}

/* Adds a collection to the list, unless it has been dropped meanwhile. */
static cistern_status list_one(struct request *request, const char *name, size_t *listed)
{
    struct cistern_buffer *out = &request->reply.body;
    cistern_description description;
    cistern_status status = cistern_describe(request->db, &description, name, &request->err);

    if (status != CISTERN_OK && status != CISTERN_EDAMAGED && status != CISTERN_ENOMEM)
        return status == CISTERN_ENOTFOUND ? CISTERN_OK : status;
    cistern_write_raw(out, (*listed)++ ? "," : "");
    if (status == CISTERN_OK) {
        write_description(out, name, &description);
        return CISTERN_OK;
    }
    cistern_buffer_printf(out, "{\"name\":\"%s\",\"status\":\"%s\",\"message\":", name,
                          status == CISTERN_EDAMAGED ? "damaged" : "unloaded");
    cistern_write_string(out, cistern_text_of(request->err.message));
    cistern_write_raw(out, "}");
    return CISTERN_OK;
}

cistern_status handle_list(struct request *request)
{
    cistern_status status = CISTERN_OK;
    cistern_name *names;
    size_t n, listed = 0;

    CISTERN_TRY(cistern_list(request->db, &names, &n, &request->err));
    cistern_write_raw(&request->reply.body, "{\"collections\":[");
    for (size_t i = 0; i < n && status == CISTERN_OK; i++)
        status = list_one(request, names[i].text, &listed);
    cistern_write_raw(&request->reply.body, "]}\n");
    free(names);
    return status;
}

/* ---- Creating and dropping ---- */

static cistern_status copy_word(struct request *request, char *out, size_t capacity,
                                const char *key, const char *word)
{
    if (word && !memccpy(out, word, '\0', capacity))
        return request_invalid(request, "there is no %s \"%.40s\"", key, word);
    return CISTERN_OK;
}

static cistern_status read_settings(struct request *request, cistern_settings *settings)
{
    const struct arguments *arguments = &request->arguments;

    *settings = arguments->settings;
    settings->has_threshold = arguments->search.has_threshold;
    settings->threshold = arguments->search.threshold;
    settings->index.probes = arguments->probes;
    if (!arguments->type || !(settings->type = cistern_type_named(arguments->type)))
        return request_invalid(request, "\"type\" must be one of dense, sparse, set and text");
    if (arguments->metric && !(settings->metric = cistern_metric_named(arguments->metric)))
        return request_invalid(request,
                               "\"metric\" must be one of cosine, dot, euclidean and jaccard, not "
                               "\"%.40s\"",
                               arguments->metric);
    CISTERN_TRY(copy_word(request, settings->shingle, sizeof settings->shingle, "shingle",
                          arguments->shingle));
    return copy_word(request, settings->index.family, sizeof settings->index.family, "family",
                     arguments->family);
}

cistern_status handle_create(struct request *request)
{
    cistern_settings settings;
    bool created;

    CISTERN_TRY(read_settings(request, &settings));
    CISTERN_TRY(cistern_create(request->db, &created, request->name, &settings, &request->err));
    request->reply.status = created ? 201 : 200;
    return handle_describe(request);
}

cistern_status handle_drop(struct request *request)
{
    CISTERN_TRY(cistern_drop(request->db, request->name, &request->err));
    cistern_write_raw(&request->reply.body, "{\"deleted\":true}\n");
    return CISTERN_OK;
}
