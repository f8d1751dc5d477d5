/* Cells of CSV, appended to a buffer. */
#ifndef CISTERN_FORMAT_CSV_WRITE_H
#define CISTERN_FORMAT_CSV_WRITE_H

#include <cistern.h>

#include "base/buffer.h"

/* Quoted if it must be, and marked as text if a spreadsheet would run it as a formula. */
void cistern_write_cell(struct cistern_buffer *out, cistern_text cell);

#endif
