/* analysis/hangs/stopped_ranks.h: finds which of a run's processes have stopped, and which of them
 * most likely holds up the others.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_STOPPED_RANKS_H
#define TL_ANALYSIS_HANGS_STOPPED_RANKS_H
#include "proto/messages.h"

/* The processes that launched anything, without those whose rank another has taken over. */
struct tl_workers {
    tl_source_status **items;
    size_t count;
};

/* Fills in the sources and causes of `status`. `summaries` are sorted by rank and then by start.
 * `now_ns` is the collector's wall time. */
struct tl_workers tl_find_hang(struct tl_arena *arena, tl_source_summary *const *summaries,
                               size_t count, uint64_t now_ns, tl_run_status *status);
/* The source's state or, if it died after it had stopped, the state that it died in. */
Tlens__V1__SourceStatus__State tl_last_state(const tl_source_status *source);
/* Whether every kernel is timed, so that one that does not finish is known. */
bool tl_is_timing_kernels(const tl_source_progress *progress);

#endif
