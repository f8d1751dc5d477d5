#include "format/csv_column.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/error.h"
#include "format/json_write.h"
#include "format/number.h"

/* As JSON spells them, and not so long that a code or an account number would lose digits. */
static bool is_number(cistern_text cell)
{
    const char *end = cell.data + cell.size;
    float value;

    return cistern_parse_float(&value, cell.data, end) == end && isfinite(value) &&
           (cell.size <= 18 || memchr(cell.data, '.', cell.size));
}

/* Such as 12,5 or 1,234.5, whose value depends on the country; or $12 or 5%. A date is not. */
static bool is_dressed_number(cistern_text cell)
{
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)cell.data;
    bool has_digit = false, dressed = false;

    for (utf8proc_ssize_t at = 0, end = (utf8proc_ssize_t)cell.size, size; at < end; at += size) {
        utf8proc_int32_t code;

        if ((size = utf8proc_iterate(bytes + at, end - at, &code)) <= 0)
            return false;

        utf8proc_category_t category = utf8proc_category(code);
        if (category == UTF8PROC_CATEGORY_ND)
            has_digit = true;
        else if (category == UTF8PROC_CATEGORY_SC || code == ',' || code == '%')
            dressed = true;
        else if (category != UTF8PROC_CATEGORY_ZS && code != '.' && code != '-')
            return false;
    }
    return has_digit && dressed;
}

void cistern_column_tally(struct cistern_column *column, cistern_text cell, uint64_t line)
{
    bool number = is_number(cell);

    column->n_filled++;
    column->n_numeric += number || is_dressed_number(cell);
    if (!number && !column->text_line) {
        column->text_line = line;
        snprintf(column->text, sizeof column->text, "%.*s", CISTERN_QUOTE(cell));
    }
}

void cistern_column_note(const struct cistern_column *column, const struct cistern_reader *reader,
                         cistern_text name)
{
    if (column->text_line && 2 * column->n_numeric >= column->n_filled)
        cistern_reader_note(reader, column->text_line,
                            "the column \"%.*s\" stays text, because \"%s\" is not a plain "
                            "number such as 1234.5",
                            CISTERN_QUOTE(name), column->text);
}

void cistern_column_write(const struct cistern_column *column, struct cistern_buffer *out,
                          cistern_text cell)
{
    if (column->text_line || !is_number(cell)) /* The file may have grown since the tally. */
        cistern_write_string(out, cell);
    else
        cistern_buffer_append(out, cell.data, cell.size);
}
