/* trace/reduce/late_ends.h: finds launches whose recorded end is wrong and far too late, so that
 * they seem to outlast their successors on the stream. One such record would distort a kernel's
 * total.
 *
 * Threading: any thread. It changes the launches in place, and keeps no pointer. */
#ifndef TL_TRACE_REDUCE_LATE_ENDS_H
#define TL_TRACE_REDUCE_LATE_ENDS_H
#include "trace/reduce/held.h"

/* Makes such launches untimed. The launches must be in order of start. Returns the first that it
 * changed, or NULL. */
const struct tl_held_launch *tl_launches_clear_late_ends(struct tl_held *held);

#endif
