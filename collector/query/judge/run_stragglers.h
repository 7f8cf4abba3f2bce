/* collector/query/judge/run_stragglers.h: finds the ranks of one run that hold up the others, for
 * `tlens regressions` and `tlens why`. Results are in the query's arena.
 * Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_RUN_STRAGGLERS_H
#define TL_COLLECTOR_QUERY_JUDGE_RUN_STRAGGLERS_H
#include "collector/query/judge/loader.h"

/* Looking for pauses takes raw launches, and all runs of one query share a budget of those. */
struct tl_pause_search {
    uint64_t launches_left;
    size_t runs_left_out;
};

/* Appends to the answer's stragglers, of the sources that `filter` takes, and to their notes. */
void tl_find_run_stragglers(struct tl_loader *loader, const tl_filter *filter, struct tl_span span,
                            double threshold, struct tl_pause_search *search,
                            tl_regressions_response *answer);

#endif
