/* analysis/ranks/stragglers.h: finds the ranks that are slower than their peers, and says whether
 * their GPU, a link, their host or their amount of work is to blame.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_RANKS_STRAGGLERS_H
#define TL_ANALYSIS_RANKS_STRAGGLERS_H
#include "analysis/ranks/peer_comparison.h"

/* `sources` has a view of each source, all over the same time. Returns a comparison for each. */
struct tl_peer_comparison *tl_find_stragglers(struct tl_arena *arena,
                                              struct tl_profile_views sources, double threshold);

#endif
