/* storage/repair/reduce_again.h: the callback with which a repair rebuilds a source's batches from
 * its raw launches. Storage cannot do that itself, and it is all that a repair needs from outside.
 * Threading: called on the repair's thread. */
#ifndef TL_STORAGE_REPAIR_REDUCE_AGAIN_H
#define TL_STORAGE_REPAIR_REDUCE_AGAIN_H
#include "storage/reader.h"

/* Reduces a source's raw launches to batches once more. `emit` borrows each for the call. */
typedef void tl_reduce_again_fn(struct tl_reader *reader, tl_source *source,
                                void (*emit)(void *user, const tl_batch *batch), void *user);

#endif
