/* A digester's memory. Text can take a hundred times its size, so it is charged before it grows. */
#ifndef CISTERN_ITEM_SCRATCH_H
#define CISTERN_ITEM_SCRATCH_H

#include "item/digest.h"

/* Charges for what the digester holds, and `more` bytes that it is about to take. */
cistern_status cistern_scratch_afford(struct cistern_digester *digester, size_t more,
                                      cistern_error *err);

/* cistern_buffer_reuse() of one of its buffers. NULL means CISTERN_ENOMEM, which `err` explains. */
void *cistern_scratch_reuse(struct cistern_digester *digester, struct cistern_buffer *buffer,
                            size_t size, cistern_error *err);

/* After each item, so that a huge one does not leave its scratch with every thread. */
void cistern_scratch_trim(struct cistern_digester *digester);

#endif
