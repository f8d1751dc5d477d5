/* The engine's answers as JSON, appended to a buffer. */
#ifndef CISTERN_FORMAT_JSON_ANSWER_H
#define CISTERN_FORMAT_JSON_ANSWER_H

#include "format/json_write.h"

/* {"id", "score"}, and the parts of the item that are asked for. */
void cistern_write_match(struct cistern_buffer *out, const cistern_match *match, unsigned parts);

/* Whole lines of NDJSON for one answer of a cursor. */
typedef void cistern_line_writer(struct cistern_buffer *out, const cistern_answer *answer);

cistern_line_writer cistern_write_item_line;  /* The subject, ready to be stored again. */
cistern_line_writer cistern_write_pair_lines; /* {"a", "b", "score"} for each match. */
cistern_line_writer cistern_write_group_line; /* {"keep", "duplicates": [{"id", "score"}]} */
cistern_line_writer cistern_write_graph_line; /* {"id", "matches": [{"id", "score"}]} */

#endif
