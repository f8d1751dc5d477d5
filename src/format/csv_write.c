/* Cells of CSV, appended to a buffer. */
#include "format/csv_write.h"

#include <csv.h>

#include "base/util.h"
#include "format/number.h"
#include "format/plain.h"

/* As any country writes one, such as -12,50 or -1 200.5, or as JSON does. */
static bool is_signed_number(cistern_text cell)
{
    static const char allowed[] = "0123456789.,'% \u00a0\u202f";
    const char *at = cell.data + 1, *end = cell.data + cell.size;

    while (at < end && memchr(allowed, *at, sizeof allowed - 1))
        at++;
    return (at == end && (*cell.data == '-' || *cell.data == '+')) ||
           cistern_parse_float(&(float){}, cell.data, end) == end;
}

/* Spreadsheets look past leading white space, and some take the full-width signs too. */
static bool is_formula(cistern_text cell)
{
    static const char *const signs[] = { "=", "+", "-", "@", "＝", "＋", "－", "＠" };
    cistern_text rest = cell, first = cistern_plain_word(&rest, " \t\r\n");

    for (size_t i = 0; i < CISTERN_COUNT(signs); i++)
        if (cistern_text_starts(first, cistern_text_of(signs[i])))
            return !is_signed_number(cell);
    return false;
}

static bool needs_quotes(cistern_text cell)
{
    for (size_t i = 0; i < cell.size; i++)
        if (cell.data[i] < '0' ? strchr(",\"\t\r\n", cell.data[i]) != nullptr : cell.data[i] == ';')
            return true;
    return cell.data[0] == ' ' || cell.data[cell.size - 1] == ' ';
}

void cistern_write_cell(struct cistern_buffer *out, cistern_text cell)
{
    if (cell.size == 0)
        return;
    bool formula = is_formula(cell);
    if (!needs_quotes(cell)) {
        cistern_buffer_append(out, "'", formula);
        cistern_buffer_append(out, cell.data, cell.size);
        return;
    }

    size_t most = 2 * cell.size + 2;
    char *room = cistern_buffer_room(out, most + 1);
    if (!room)
        return;
    out->size += formula + csv_write(room + formula, most, cell.data, cell.size);
    if (formula) { /* The apostrophe goes inside the quotes. */
        room[0] = '"';
        room[1] = '\'';
    }
}
