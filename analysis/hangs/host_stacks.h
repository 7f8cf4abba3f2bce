/* analysis/hangs/host_stacks.h: adds Python stacks to the diagnosis of a hang, to show the line at
 * which the blamed ranks and the waiting ranks have stopped.
 *
 * Ownership: results live in the arena that is passed in, and point into the workers.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_HOST_STACKS_H
#define TL_ANALYSIS_HANGS_HOST_STACKS_H
#include "analysis/hangs/stopped_ranks.h"

void tl_add_host_stacks(struct tl_arena *arena, struct tl_workers workers, tl_hang *hang);

#endif
