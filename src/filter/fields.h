/* Lends out the indexes of a run of rows. */
#ifndef CISTERN_FILTER_FIELDS_H
#define CISTERN_FILTER_FIELDS_H

#include "filter/field.h"

size_t cistern_fields_rows(const struct cistern_fields *fields);

/* Builds the index if need be. It lives until it is returned. */
cistern_status cistern_fields_borrow(struct cistern_fields *fields,
                                     const struct cistern_field **out, cistern_text name,
                                     struct cistern_team *team, cistern_error *err);
void cistern_fields_return(const struct cistern_field *field);

#endif
