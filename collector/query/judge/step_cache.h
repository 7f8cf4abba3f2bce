/* collector/query/judge/step_cache.h: keeps the sums of an ended run's steps in the cache
 * (run_cache.h). Every new run of a job is compared with the runs before it, and without this each
 * comparison would read all of their launches again.
 * Threading: any number of queries may call at once. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_STEP_CACHE_H
#define TL_COLLECTOR_QUERY_JUDGE_STEP_CACHE_H
#include "collector/query/judge/step_sums.h"

/* Fills in empty sums for the view's sources, or returns false and leaves them empty. */
bool tl_step_cache_load(struct tl_loader *loader, const struct tl_profile_view *view,
                        struct tl_summed_steps *sums);
/* Does nothing for a live run, or where reading the launches is about as quick. */
void tl_step_cache_save(struct tl_loader *loader, const struct tl_profile_view *view,
                        const struct tl_summed_steps *sums);

#endif
