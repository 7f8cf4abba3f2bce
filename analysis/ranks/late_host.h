/* analysis/ranks/late_host.h: reports a rank as a straggler if its CPU is late in launching
 * kernels. If the host was sampled, it adds the cause and the source line.
 *
 * Ownership: results live in the search's arena, and may point into its views.
 * Threading: one caller at a time for each search. */
#ifndef TL_ANALYSIS_RANKS_LATE_HOST_H
#define TL_ANALYSIS_RANKS_LATE_HOST_H
#include "analysis/ranks/rank_search.h"

/* Returns whether it named the rank. */
bool tl_judge_host(struct tl_rank_search *s, struct tl_compared_rank *rank);

#endif
