/* A scanner that walks a JSON text once and lifts out its bulk, without building a tree.
 *
 *     struct cistern_json json = cistern_json_begin(text, &arena, err);
 *
 *     cistern_json_enter(&json, CISTERN_JSON_OBJECT, "a record");
 *     for (cistern_text key; cistern_json_member(&json, &key);)
 *         keep(key, cistern_json_skip(&json));
 *     return cistern_json_end(&json);
 *
 * It checks the whole grammar, and UTF-8. The first failure sticks in `status`, ends every loop and
 * makes later calls give absent values, so a caller may check once, at the end. What it gives
 * borrows from the text or the arena. `what` is how an error names the value, such as "\"k\"". */
#ifndef CISTERN_FORMAT_JSON_H
#define CISTERN_FORMAT_JSON_H

#include <cistern.h>

#include "base/arena.h"
#include "base/error.h"

enum cistern_json_kind {
    CISTERN_JSON_INVALID,
    CISTERN_JSON_OBJECT,
    CISTERN_JSON_ARRAY,
    CISTERN_JSON_STRING,
    CISTERN_JSON_NUMBER,
    CISTERN_JSON_BOOLEAN,
    CISTERN_JSON_NULL
};

struct cistern_json {
    const char *start, *at, *end;
    bool just_entered; /* So no comma comes before the next member or element. */
    struct cistern_arena *arena;
    cistern_status status;
    cistern_error *err;
};

/* Passes over a byte order mark. */
struct cistern_json cistern_json_begin(cistern_text text, struct cistern_arena *arena,
                                       cistern_error *err);

/* Checks that only white space is left, and gives the status. */
cistern_status cistern_json_end(struct cistern_json *json);

/* Fails with CISTERN_EINVAL, unless the scanner has failed already. */
#define cistern_json_fail(json, ...)                                                               \
    cistern_json_stop(json, (json)->status                                                         \
                                ? (json)->status                                                   \
                                : cistern_fail((json)->err, CISTERN_EINVAL, __VA_ARGS__))

/* The same for a failure that `json->err` explains. CISTERN_OK changes nothing. */
void cistern_json_stop(struct cistern_json *json, cistern_status status);

/* Memory from the arena; or NULL, and the scanner has failed. */
void *cistern_json_take(struct cistern_json *json, size_t size);

/* The kind of the next value, by its first character. */
enum cistern_json_kind cistern_json_peek(struct cistern_json *json);

/* Fails unless the next value is of this kind. */
bool cistern_json_expect(struct cistern_json *json, enum cistern_json_kind kind, const char *what);

/* Steps into an object or an array. */
bool cistern_json_enter(struct cistern_json *json, enum cistern_json_kind kind, const char *what);

/* True if a value follows, which the caller must read or skip; false once past the bracket. */
bool cistern_json_member(struct cistern_json *json, cistern_text *key);
bool cistern_json_element(struct cistern_json *json);

/* The members of an object whose keys are known. */
struct cistern_json_fields {
    const char *const *names; /* At most 32, then NULL. */
    uint32_t seen;            /* Bit i for names[i]. */
    unsigned current;
};

/* As cistern_json_member(), but refuses a key that is unknown or repeated, and passes over members
 * that are null, which is how many clients spell "absent". */
bool cistern_json_field(struct cistern_json *json, struct cistern_json_fields *fields);

/* Makes `key` the current field, or refuses it. */
cistern_status cistern_json_fields_mark(struct cistern_json_fields *fields, cistern_text key,
                                        cistern_error *err);

/* Checks the next value, which may nest CISTERN_MAX_NESTING deep, and gives it as written. */
cistern_text cistern_json_skip(struct cistern_json *json);

/* With escapes undone. It may hold NULs. */
cistern_text cistern_json_string(struct cistern_json *json, const char *what);

/* An array of numbers, each as the nearest float32. One that is too large for that is refused. */
const float *cistern_json_floats(struct cistern_json *json, size_t *n, const char *what);

/* An array of whole numbers below 2^32. */
const uint32_t *cistern_json_indices(struct cistern_json *json, size_t *n, const char *what);

#endif
