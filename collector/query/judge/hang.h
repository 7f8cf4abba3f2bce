/* collector/query/judge/hang.h: loads a run's status, including whether and why it hangs, for
 * `tlens status` and for alerts. Results are in the query's arena.
 * Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_HANG_H
#define TL_COLLECTOR_QUERY_JUDGE_HANG_H
#include "collector/query/query.h"

/* A run's status without its pace and coverage. It sorts `sources`, which may be some of the run's;
 * only with all of them does it look for a hang. It is cheap unless the run stands still. */
tl_run_status *tl_load_status(struct tl_query *query, const tl_run_record *record,
                              struct tl_sources sources, uint64_t now_ns);
/* Whether that status, as of now, has a hang. `sources` are all of the run's. */
bool tl_run_has_hang(struct tl_query *query, const tl_run_record *record,
                     struct tl_sources sources);

#endif
