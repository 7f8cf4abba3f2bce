/* analysis/hangs/origin.h: follows the waiting in flight-recorder dumps, watchdog logs or live
 * ranks' calls back to where it began.
 *
 * Ownership: results live in the arena that is passed in, and may point into the states.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_ORIGIN_H
#define TL_ANALYSIS_HANGS_ORIGIN_H
#include "analysis/hangs/wait_graph.h"

enum { TL_HANG_WAITS_MAX = 64 };

/* Sets the first failure of `status` if there is one, and its hang if any rank waits. */
void tl_find_hang_origin(struct tl_arena *arena, struct tl_rank_states states,
                         tl_run_status *status);

#endif
