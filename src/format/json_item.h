/* Items from JSON. Only their form is checked here; the engine checks their values and limits. */
#ifndef CISTERN_FORMAT_JSON_ITEM_H
#define CISTERN_FORMAT_JSON_ITEM_H

#include "format/json.h"

/* An item's keys. Those from 1 to 4 hold the content of that cistern_type. */
#define CISTERN_ITEM_FIELDS "id", "vector", "sparse", "set", "text", "metadata"

enum {
    CISTERN_ID_FIELD = 0,
    CISTERN_METADATA_FIELD = 5,
    CISTERN_N_ITEM_FIELDS
};

/* The key that holds the content of a type, such as "vector". */
const char *cistern_content_field(cistern_type type);

/* A string, or a whole number as written: ids and set members. */
cistern_text cistern_json_name(struct cistern_json *json, const char *what);

/* Reads the value of one of CISTERN_ITEM_FIELDS into the item. */
void cistern_json_item_field(struct cistern_json *json, cistern_item *item, unsigned field);

/* An object of those fields, with an id or content or both. */
cistern_item cistern_json_item(struct cistern_json *json);

#endif
