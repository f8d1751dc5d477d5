/* Metadata filters. A parsed filter is immutable, so threads may share it. */
#ifndef CISTERN_FILTER_FILTER_H
#define CISTERN_FILTER_FILTER_H

#include "base/memory.h"
#include "base/team.h"

/* The border for metadata: a JSON object within the limits, with no key given twice.
 * Absent metadata passes. Integers compare exactly, so one that no int64_t holds is refused, not
 * rounded. \u0000 may stand in a value but not in a key. */
cistern_status cistern_check_metadata(cistern_text metadata, cistern_error *err);

struct cistern_filter;

/* *out is NULL for absent text and for {}, which pass everything. */
cistern_status cistern_filter_new(struct cistern_filter **out, cistern_text json,
                                  cistern_error *err);
void cistern_filter_free(struct cistern_filter *filter);

/* Indexes over the checked metadata of a fixed run of rows. A field's index is built when a filter
 * first names it, and dropped when memory runs short. Threads may share one. */
struct cistern_fields;

/* Gives absent or empty text for a row without metadata. The text must stay where it is. */
typedef cistern_text cistern_metadata_reader(const void *rows, size_t row);

/* Cheap: reads nothing yet. NULL if out of memory. */
struct cistern_fields *cistern_fields_new(cistern_metadata_reader *read, const void *rows,
                                          size_t n_rows, struct cistern_budget *budget);
void cistern_fields_free(struct cistern_fields *fields);
size_t cistern_fields_bytes(struct cistern_fields *fields);

/* Builds the indexes that `older` has, so that no search waits for them after a merge, while memory
 * is plentiful. */
cistern_status cistern_fields_inherit(struct cistern_fields *fields, struct cistern_fields *older,
                                      struct cistern_team *team, cistern_error *err);

/* Writes a bitset of the rows that pass. */
cistern_status cistern_fields_select(struct cistern_fields *fields, uint64_t *passing,
                                     const struct cistern_filter *filter, struct cistern_team *team,
                                     cistern_error *err);

#endif
