/* analysis/operators/throughput.h: computes a run's throughput, such as its FLOPs per second, from
 * the work of its operators.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_OPERATORS_THROUGHPUT_H
#define TL_ANALYSIS_OPERATORS_THROUGHPUT_H
#include "analysis/operators/attribution.h"

/* NULL if too little of the time has its operator, or the view has no wall time. */
tl_throughput *tl_throughput_of(struct tl_arena *arena, const struct tl_profile_view *view,
                                const struct tl_attribution *attribution);

#endif
