/* analysis/ranks/peer_comparison.h: the result of comparing one rank with its peers.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_RANKS_PEER_COMPARISON_H
#define TL_ANALYSIS_RANKS_PEER_COMPARISON_H
#include "analysis/profile_view.h"

struct tl_peer_comparison {
    /* For the launches that peers also made: what this rank took, and what the usual peer would. */
    double own_ns[TL_ROLES], peers_ns[TL_ROLES];
    /* NULL if this rank is not one. Ranks of which any may have a slow link share one. */
    tl_straggler *straggler;
    bool is_repeat;         /* An earlier rank has the same straggler. */
    bool has_slow_hardware; /* Its own machine's GPU or link is slow. */
    bool shares_gpu; /* With another rank, so that its GPU's times depend on how they take turns. */
};

/* Whether it is worth an alert. Uneven work is the job's own nature. Accepts NULL. */
static inline bool tl_straggler_is_fault(const tl_straggler *straggler)
{
    return straggler != NULL && straggler->kind != TL_PB(STRAGGLER__KIND__MORE_WORK);
}

#endif
