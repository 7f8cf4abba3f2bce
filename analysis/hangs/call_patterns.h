/* analysis/hangs/call_patterns.h: picks the likely culprit among the suspects of a deadlock or a
 * mismatch, by the order in which each has made its calls.
 *
 * Ownership: results live in the arena that is passed in.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_CALL_PATTERNS_H
#define TL_ANALYSIS_HANGS_CALL_PATTERNS_H
#include "analysis/hangs/wait_graph.h"

/* If one suspect of `hang` stands out, makes it the culprit in their place, and returns true. */
bool tl_blame_by_call_order(struct tl_arena *arena, const struct tl_wait_graph *graph,
                            tl_hang *hang);

#endif
