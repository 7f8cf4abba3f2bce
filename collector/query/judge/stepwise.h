/* collector/query/judge/stepwise.h: reads a short run from its raw launches, step by step.
 * Such a run has too few windows to show its noise, and each window mixes start-up with every kind
 * of step. Raw launches can be split into steps, which solves both. Threading: the query's thread.
 */
#ifndef TL_COLLECTOR_QUERY_JUDGE_STEPWISE_H
#define TL_COLLECTOR_QUERY_JUDGE_STEPWISE_H
#include "collector/query/judge/loader.h"

/* Fills in and finishes a view of the whole run from tl_loader_empty_view, leaving out its
 * start-up. Returns false, with the view untouched, if the launches are too many or were not all
 * kept. */
bool tl_read_stepwise(struct tl_loader *loader, struct tl_profile_view *view);

#endif
