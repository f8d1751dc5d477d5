/* What a collection is created with: checks and defaults. */
#ifndef CISTERN_COLLECTION_SETTINGS_H
#define CISTERN_COLLECTION_SETTINGS_H

#include "item/digest.h"

/* Checks the settings and fills in their defaults. */
cistern_status cistern_settle(cistern_settings *settings, struct cistern_shape *shape,
                              cistern_error *err);
cistern_status cistern_check_threshold(cistern_metric metric, double threshold, cistern_error *err);

/* Those of a collection that its first item creates. */
cistern_status cistern_settings_from(cistern_settings *out, const cistern_item *first,
                                     cistern_error *err);

/* The first setting that `stated` gives another value than the collection has, or NULL. `settled`
 * is `stated` with its defaults. */
const char *cistern_disagreement(const cistern_settings *has, const cistern_settings *stated,
                                 const cistern_settings *settled);

#endif
