/* Which of a file's fields or columns holds the items' content. */
#ifndef CISTERN_FORMAT_FIELD_H
#define CISTERN_FORMAT_FIELD_H

#include "format/reader.h"

/* Equal but for letter case, Unicode form, spaces, hyphens and underscores. */
bool cistern_names_alike(cistern_text a, cistern_text b);

/* The position of the name that equals `wanted`, else of the first that is alike; or `n`. */
size_t cistern_name_position(const cistern_text *names, size_t n, const char *wanted);

/* The type whose item field has such a name, if any. */
cistern_type cistern_type_of_field(cistern_text name);

/* The field that the options name, else the item field, else the only one. An error lists them. */
cistern_status cistern_choose_field(size_t *out, const cistern_text *names, size_t n,
                                    const struct cistern_read_options *options, cistern_error *err);

/* Says that `wanted` is missing, or if NULL that one must be named, and lists the names. */
cistern_status cistern_refuse_field(const cistern_text *names, size_t n, const char *wanted,
                                    cistern_error *err);

#endif
