/* The daemon about itself: whether it lives, whether it is ready, and what it runs on. */
#include <jansson.h>
#include <stdlib.h>

#include "base/util.h"
#include "server/handlers.h"

enum {
    MOST_DEVICES = 32
};

cistern_status handle_health(struct request *request)
{
    cistern_write_raw(&request->reply.body, "{\"status\":\"ok\"}\n");
    return CISTERN_OK;
}

cistern_status handle_ready(struct request *request)
{
    CISTERN_TRY(request_check_ready(request));
    cistern_write_raw(&request->reply.body, "{\"status\":\"ready\"}\n");
    return CISTERN_OK;
}

/* Takes over both values. Like json_pack(), it gives NULL if either is NULL. */
static json_t *appended(json_t *array, json_t *element)
{
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return nullptr;
}

static json_t *device_json(const cistern_device *device)
{
    return json_pack("{ss ss sb sI sI sb}", "name", device->name, "platform", device->platform,
                     "gpu", device->gpu, "compute_units", (json_int_t)device->compute_units,
                     "memory_bytes", (json_int_t)device->memory_bytes, "automatic",
                     device->automatic);
}

static json_t *devices_json(void)
{
    cistern_device devices[MOST_DEVICES];
    size_t n = cistern_devices(devices, MOST_DEVICES);
    json_t *list = json_array();

    for (size_t i = 0; i < n; i++)
        list = appended(list, device_json(&devices[i]));
    return list;
}

static json_t *number_json(double value)
{
    bool whole = value > -0x1p53 && value < 0x1p53 && value == (double)(json_int_t)value;

    return whole ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *family_json(const cistern_family_info *family)
{
    json_t *types = json_array(), *parameters = json_array();

    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++)
        if (family->types >> type & 1)
            types = appended(types, json_string(cistern_type_name(type)));
    for (size_t i = 0; i < family->n_parameters; i++) {
        const cistern_parameter *parameter = &family->parameters[i];

        parameters = appended(
            parameters,
            json_pack("{ss so so so}", "name", parameter->name, "min",
                      number_json(parameter->least), "max", number_json(parameter->most), "default",
                      parameter->usual ? number_json(parameter->usual) : json_null()));
    }
    return json_pack("{ss so so}", "name", family->name, "types", types, "parameters", parameters);
}

static json_t *families_json(void)
{
    json_t *list = json_array();

    for (size_t i = 0; cistern_family_at(i); i++)
        list = appended(list, family_json(cistern_family_at(i)));
    return list;
}

static json_t *limits_json(void)
{
    /* clang-format off */
    return json_pack("{si si si si si si si si si si si si si}",
                     "name_length", CISTERN_MAX_NAME,
                     "dim", CISTERN_MAX_DIM,
                     "id_bytes", CISTERN_MAX_ID_BYTES,
                     "metadata_bytes", CISTERN_MAX_METADATA_BYTES,
                     "item_bytes", CISTERN_MAX_ITEM_BYTES,
                     "body_bytes", SERVER_MAX_BODY,
                     "batch", SERVER_MAX_BATCH,
                     "nesting", CISTERN_MAX_NESTING,
                     "k", CISTERN_MAX_K,
                     "matches", CISTERN_MAX_MATCHES,
                     "connections", SERVER_MAX_CONNECTIONS,
                     "requests", SERVER_MAX_REQUESTS,
                     "long_requests", SERVER_MAX_LONG_REQUESTS);
    /* clang-format on */
}

cistern_status handle_info(struct request *request)
{
    cistern_info info = cistern_get_info(request->db);
    /* clang-format off */
    json_t *root = json_pack("{ss ss sI so so sI sI sI sI sI sI so so}",
                             "version", cistern_version(),
                             "instructions", info.instructions,
                             "threads", (json_int_t)info.threads,
                             "device", info.device ? device_json(info.device) : json_null(),
                             "devices", devices_json(),
                             "device_memory", (json_int_t)info.device_memory,
                             "cpu_batches", (json_int_t)info.cpu_batches,
                             "opencl_batches", (json_int_t)info.opencl_batches,
                             "device_fallbacks", (json_int_t)info.device_fallbacks,
                             "max_memory", (json_int_t)info.max_memory,
                             "used_memory", (json_int_t)info.used_memory,
                             "families", families_json(),
                             "limits", limits_json());
    /* clang-format on */
    char *text = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(15));

    json_decref(root);
    if (!text)
        return cistern_no_memory(&request->err);
    cistern_buffer_printf(&request->reply.body, "%s\n", text);
    free(text);
    return CISTERN_OK;
}
