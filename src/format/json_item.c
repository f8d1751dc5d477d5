/* Items from JSON. */
#include "format/json_item.h"

#include <endian.h>
#include <nettle/base64.h>
#include <string.h>

static const char *const item_fields[] = { CISTERN_ITEM_FIELDS, nullptr };

const char *cistern_content_field(cistern_type type)
{
    return item_fields[type];
}

cistern_text cistern_json_name(struct cistern_json *json, const char *what)
{
    if (cistern_json_peek(json) != CISTERN_JSON_NUMBER)
        return cistern_json_string(json, what);

    cistern_text number = cistern_json_skip(json);
    for (size_t i = 0; i < number.size; i++)
        if (number.data[i] == '.' || number.data[i] == 'e' || number.data[i] == 'E')
            cistern_json_fail(json, "%s must be a string or a whole number, not %.*s", what,
                              CISTERN_QUOTE(number));
    return number;
}

/* Nettle makes a call for each character, which took a sixth of a search's time. So whole groups
 * are decoded here, by its table, and it is left padding, white space and faults.
 * `out` needs a byte to spare. */
static bool decode_base64(uint8_t *out, size_t *size, cistern_text text)
{
    const uint8_t *at = (const uint8_t *)text.data;
    struct base64_decode_ctx decoder;
    size_t left = text.size, done = 0;

    base64_decode_init(&decoder);
    for (const signed char *table = decoder.table; left >= 4; left -= 4, at += 4) {
        uint32_t group = (uint32_t)table[at[0]] << 18 | (uint32_t)table[at[1]] << 12 |
                         (uint32_t)table[at[2]] << 6 | (uint32_t)table[at[3]];

        if (group >> 24) /* The table is negative for all but digits. */
            break;
        memcpy(out + done, &(uint32_t){ htobe32(group << 8) }, sizeof group);
        done += 3;
    }
    if (!base64_decode_update(&decoder, size, out + done, left, (const char *)at))
        return false;
    *size += done;
    return base64_decode_final(&decoder);
}

static void read_base64(struct cistern_json *json, cistern_item *item)
{
    cistern_text text = cistern_json_string(json, "\"vector\"");
    float *values = cistern_json_take(json, BASE64_DECODE_LENGTH(text.size) + 1);
    size_t size = 0;

    if (!values)
        return;
    if (!decode_base64((uint8_t *)values, &size, text) || size % sizeof *values)
        cistern_json_fail(json, "\"vector\" must be an array of numbers, or padded base64 of "
                                "little-endian float32 values");
    item->n_values = size / sizeof *values;
    item->values = values;
}

static void read_sparse(struct cistern_json *json, cistern_item *item)
{
    static const char *const names[] = { "indices", "values", nullptr };
    struct cistern_json_fields fields = { names };
    size_t n_indices = 0;

    cistern_json_enter(json, CISTERN_JSON_OBJECT, "\"sparse\"");
    while (cistern_json_field(json, &fields)) {
        if (fields.current == 0)
            item->indices = cistern_json_indices(json, &n_indices, "\"indices\"");
        else
            item->values = cistern_json_floats(json, &item->n_values, "\"values\"");
    }
    if (!item->indices || !item->values)
        cistern_json_fail(json, "\"sparse\" needs both \"indices\" and \"values\"");
    else if (n_indices != item->n_values)
        cistern_json_fail(json, "\"sparse\" has %zu indices but %zu values", n_indices,
                          item->n_values);
}

static void read_set(struct cistern_json *json, cistern_item *item)
{
    /* Each member is followed by a comma or a bracket, which leaves room for its NUL. */
    struct cistern_json ahead = *json;
    size_t most = cistern_json_skip(&ahead).size, size = 0;

    cistern_json_stop(json, ahead.status);
    char *members = cistern_json_take(json, most);
    cistern_json_enter(json, CISTERN_JSON_ARRAY, "\"set\"");
    while (members && cistern_json_element(json)) {
        cistern_text member = cistern_json_name(json, "a member of \"set\"");

        if (!member.data)
            break;
        if (memchr(member.data, '\0', member.size))
            cistern_json_fail(json, "a member of \"set\" must not hold \\u0000");
        memcpy(members + size, member.data, member.size);
        size += member.size;
        members[size++] = '\0';
    }
    item->content = (cistern_text){ members, size };
}

static void read_content(struct cistern_json *json, cistern_item *item, cistern_type type)
{
    if (item->type != CISTERN_NO_TYPE)
        cistern_json_fail(json, "give \"%s\" or \"%s\", not both", item_fields[item->type],
                          item_fields[type]);
    item->type = type;
    if (type == CISTERN_TEXT)
        item->content = cistern_json_string(json, "\"text\"");
    else if (type == CISTERN_SET)
        read_set(json, item);
    else if (type == CISTERN_SPARSE)
        read_sparse(json, item);
    else if (cistern_json_peek(json) == CISTERN_JSON_STRING)
        read_base64(json, item);
    else
        item->values = cistern_json_floats(json, &item->n_values, "\"vector\"");
}

void cistern_json_item_field(struct cistern_json *json, cistern_item *item, unsigned field)
{
    if (field == CISTERN_ID_FIELD)
        item->id = cistern_json_name(json, "\"id\"");
    else if (field != CISTERN_METADATA_FIELD)
        read_content(json, item, (cistern_type)field);
    else if (cistern_json_expect(json, CISTERN_JSON_OBJECT, "\"metadata\""))
        item->metadata = cistern_json_skip(json);
}

cistern_item cistern_json_item(struct cistern_json *json)
{
    struct cistern_json_fields fields = { item_fields };
    cistern_item item = {};

    cistern_json_enter(json, CISTERN_JSON_OBJECT, "an item");
    while (cistern_json_field(json, &fields))
        cistern_json_item_field(json, &item, fields.current);
    if (item.type == CISTERN_NO_TYPE && !item.id.data)
        cistern_json_fail(json, "one of \"vector\", \"sparse\", \"set\" and \"text\" is needed");
    return item;
}
