/* analysis/hangs/host_stacks.h: adds to a hang where in Python its ranks stand.
 *
 * Ownership: results live in the arena that is passed in, and point into the workers.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_HOST_STACKS_H
#define TL_ANALYSIS_HANGS_HOST_STACKS_H
#include "analysis/hangs/stopped_ranks.h"

void tl_add_host_stacks(struct tl_arena *arena, struct tl_workers workers, tl_hang *hang);

#endif
