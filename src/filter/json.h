/* What metadata and filters share as JSON: how jansson reads them, and what it may not hold. */
#ifndef CISTERN_FILTER_JSON_H
#define CISTERN_FILTER_JSON_H

#include <jansson.h>

#include "base/arena.h"
#include "filter/value.h"

/* An object of at most `limit` bytes, for the caller to json_decref(). Messages call it `what`. */
cistern_status cistern_load_object(json_t **out, cistern_text text, size_t limit, const char *what,
                                   cistern_error *err);

/* `json` is not a list or an object. A string is copied to `strings`. False if out of memory. */
bool cistern_value_of(struct cistern_value *out, struct cistern_arena *strings, const json_t *json);

#endif
