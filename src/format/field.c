/* Finds fields by name, as loosely as people retype a spreadsheet's header. */
#include "format/field.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/util.h"
#include "format/json_item.h"

enum {
    LONGEST_NAME = 256 /* In code points. Longer names must be equal. */
};

/* How many code points are left in `out`; or 0. */
static size_t fold(utf8proc_int32_t *out, cistern_text name)
{
    size_t kept = 0;
    utf8proc_ssize_t n = name.size > LONGEST_NAME
                             ? 0
                             : utf8proc_decompose((const utf8proc_uint8_t *)name.data,
                                                  (utf8proc_ssize_t)name.size, out, LONGEST_NAME,
                                                  UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT |
                                                      UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);

    for (utf8proc_ssize_t i = 0; i < n && n <= LONGEST_NAME; i++)
        if (out[i] > ' ' && out[i] != '-' && out[i] != '_')
            out[kept++] = out[i];
    return kept;
}

bool cistern_names_alike(cistern_text a, cistern_text b)
{
    utf8proc_int32_t folded_a[LONGEST_NAME], folded_b[LONGEST_NAME];
    size_t n = fold(folded_a, a);

    return cistern_text_equal(a, b) || (n > 0 && n == fold(folded_b, b) &&
                                        memcmp(folded_a, folded_b, n * sizeof *folded_a) == 0);
}

size_t cistern_name_position(const cistern_text *names, size_t n, const char *wanted)
{
    size_t alike = n;

    for (size_t i = 0; i < n; i++) {
        if (cistern_text_equal(names[i], cistern_text_of(wanted)))
            return i;
        if (alike == n && cistern_names_alike(names[i], cistern_text_of(wanted)))
            alike = i;
    }
    return alike;
}

cistern_type cistern_type_of_field(cistern_text name)
{
    for (cistern_type type = CISTERN_DENSE; type <= CISTERN_TEXT; type++)
        if (cistern_names_alike(name, cistern_text_of(cistern_content_field(type))))
            return type;
    return CISTERN_NO_TYPE;
}

cistern_status cistern_refuse_field(const cistern_text *names, size_t n, const char *wanted,
                                    cistern_error *err)
{
    char list[220] = "none";
    size_t size = 0;

    for (size_t i = 0; i < n && size < sizeof list; i++)
        size += (size_t)snprintf(list + size, sizeof list - size, "%s\"%.*s\"", i ? ", " : "",
                                 CISTERN_QUOTE(names[i]));
    const char *more = size < sizeof list ? "" : "...";
    if (wanted)
        return cistern_fail(err, CISTERN_EINVAL, "there is no field \"%s\"; the fields are %s%s",
                            wanted, list, more);
    return cistern_fail(err, CISTERN_EINVAL,
                        "say with --field which field to compare; the fields are %s%s", list, more);
}

static cistern_status choose_default(size_t *out, const cistern_text *names, size_t n,
                                     cistern_type type, cistern_error *err)
{
    size_t n_found = 0;

    *out = 0;
    for (size_t i = 0; i < n; i++) {
        cistern_type found = cistern_type_of_field(names[i]);

        if (found && (!type || found == type)) {
            *out = i;
            n_found++;
        }
    }
    return n_found == 1 || n == 1 ? CISTERN_OK : cistern_refuse_field(names, n, nullptr, err);
}

cistern_status cistern_choose_field(size_t *out, const cistern_text *names, size_t n,
                                    const struct cistern_read_options *options, cistern_error *err)
{
    *out = options->field ? cistern_name_position(names, n, options->field) : n;
    for (size_t i = *out + 1; i < n; i++)
        if (cistern_text_equal(names[i], names[*out]))
            return cistern_fail(err, CISTERN_EINVAL, "two fields are named \"%.*s\"",
                                CISTERN_QUOTE(names[i]));
    if (*out < n)
        return CISTERN_OK;
    if (!options->field || (options->field_optional && n == 1))
        return choose_default(out, names, n, options->type, err);

    cistern_status status = cistern_refuse_field(names, n, options->field, err);
    if (options->field_optional && err) {
        cistern_error cause = *err;

        cistern_error_set(err, "%s; choose one with --right-field", cause.message);
    }
    return status;
}
