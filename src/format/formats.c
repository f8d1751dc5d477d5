/* The table of formats, and which of them a file has. */
#include <ctype.h>
#include <stdio.h>

#include "base/util.h"
#include "format/csv_row.h"

static const struct cistern_format *const formats[] = {
    &cistern_jsonl_format, &cistern_csv_format,   &cistern_tsv_format,   &cistern_lines_format,
    &cistern_npy_format,   &cistern_fvecs_format, &cistern_bvecs_format, &cistern_libsvm_format,
};

const struct cistern_format *cistern_format_named(const char *name)
{
    char extension[32];

    snprintf(extension, sizeof extension, ".%s ", name);
    for (size_t i = 0; i < CISTERN_COUNT(formats); i++)
        if (strcasecmp(name, formats[i]->name) == 0 ||
            strcasestr(formats[i]->extensions, extension))
            return formats[i];
    return nullptr;
}

static const struct cistern_format *format_of_path(const char *path)
{
    size_t size = strlen(path);
    char extension[16];

    if (size > 3 && strcasecmp(path + size - 3, ".gz") == 0)
        size -= 3;
    const char *dot = memrchr(path, '.', size);
    if (!dot)
        return nullptr;
    snprintf(extension, sizeof extension, "%.*s", (int)(path + size - dot - 1), dot + 1);
    return cistern_format_named(extension);
}

static bool begins_an_object(cistern_text start)
{
    size_t at = cistern_text_starts(start, cistern_text_of(CISTERN_BOM)) ? strlen(CISTERN_BOM) : 0;

    for (const char *wanted = "{\""; *wanted; wanted++, at++) {
        while (at < start.size && isspace((unsigned char)start.data[at]))
            at++;
        if (at == start.size || start.data[at] != *wanted)
            return false;
    }
    return true;
}

/* Text that its name does not explain is lines, unless it shows itself to be a table. */
static cistern_status tell_table_from_lines(struct cistern_reader *reader, bool named_as_lines,
                                            cistern_error *err)
{
    const struct cistern_read_options *options = &reader->options;
    struct cistern_table_signs signs;

    CISTERN_TRY(cistern_input_begin_text(&reader->input, err));
    CISTERN_TRY(cistern_csv_find_signs(&signs, reader, err));

    /* Vectors and sets have commas of their own. */
    bool suspect =
        signs.even && !named_as_lines && (!options->type || options->type == CISTERN_TEXT);
    if (signs.header || (suspect && options->field))
        reader->format = signs.delimiter == '\t' ? &cistern_tsv_format : &cistern_csv_format;
    else if (suspect)
        cistern_reader_note(reader, 0,
                            "whole lines are compared, though they look like a table's rows; "
                            "--field would choose a column");
    return CISTERN_OK;
}

/* Plain lines have no fields, so whoever names one means a table: spreadsheets save those as .txt
 * too. */
static cistern_status guess_format(struct cistern_reader *reader, cistern_text start,
                                   cistern_error *err)
{
    const struct cistern_read_options *options = &reader->options;
    const struct cistern_format *by_name = format_of_path(reader->name);
    bool names_a_field = (options->field && !options->field_optional) || options->id_field;

    reader->format = by_name ? by_name : &cistern_lines_format;
    if (by_name && !(by_name == &cistern_lines_format && (options->field || options->id_field)))
        return CISTERN_OK;
    if (cistern_text_starts(start, cistern_text_of("\x93NUMPY")))
        reader->format = &cistern_npy_format;
    else if (begins_an_object(start))
        reader->format = &cistern_jsonl_format;
    else if (names_a_field)
        reader->format = &cistern_csv_format;
    else
        return tell_table_from_lines(reader, by_name != nullptr, err);
    return CISTERN_OK;
}

static cistern_status check_options(const struct cistern_reader *reader, cistern_error *err)
{
    const struct cistern_read_options *options = &reader->options;
    const struct cistern_format *format = reader->format;
    const char *field =
        options->field && !options->field_optional ? options->field : options->id_field;

    if (field && !format->has_fields)
        return cistern_fail(err, CISTERN_EINVAL, "the %s format has no fields, so no \"%s\"",
                            format->name, field);
    if (options->type && format->type && options->type != format->type)
        return cistern_fail(err, CISTERN_EINVAL, "the %s format holds %s items, not %s ones",
                            format->name, cistern_type_name(format->type),
                            cistern_type_name(options->type));
    return CISTERN_OK;
}

cistern_status cistern_choose_format(struct cistern_reader *reader, cistern_text start,
                                     cistern_error *err)
{
    reader->format = reader->options.format;
    if (!reader->format)
        CISTERN_TRY(guess_format(reader, start, err));
    return check_options(reader, err);
}
