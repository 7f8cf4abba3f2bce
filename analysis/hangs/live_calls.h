/* analysis/hangs/live_calls.h: diagnoses a hang in a live run. It uses the NCCL calls that the
 * ranks' heartbeats list, in the same way as those in flight-recorder dumps.
 *
 * Ownership: results live in the arena that is passed in, and may point into the workers.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_LIVE_CALLS_H
#define TL_ANALYSIS_HANGS_LIVE_CALLS_H
#include "analysis/hangs/stopped_ranks.h"

/* Sets the status's hang, without its duration, and its first failure if that shows. It returns
 * false and sets nothing if the calls do not tell the whole story, or if no rank waits in one. */
bool tl_diagnose_live_calls(struct tl_arena *arena, struct tl_workers workers,
                            tl_run_status *status);
/* The longest that any rank which died had waited in a call that seems to have been aborted, or 0.
 * Aborting ends a rank's kernels, so its heartbeat no longer shows that it had stopped. */
uint64_t tl_aborted_after_ns(struct tl_workers workers);

#endif
