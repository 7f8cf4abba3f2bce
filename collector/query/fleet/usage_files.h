/* collector/query/fleet/usage_files.h: keeps each run's totals for `tlens fleet` (its usage, see
 * run_usage.h) in the cache (run_cache.h).
 * Results are in the query's arena. Threading: any number of queries may call at once. */
#ifndef TL_COLLECTOR_QUERY_FLEET_USAGE_FILES_H
#define TL_COLLECTOR_QUERY_FLEET_USAGE_FILES_H
#include "collector/query/fleet/run_usage.h"

/* NULL if there is none. The run may have grown since it was made. */
tl_run_usage *tl_usage_load(struct tl_query *query, const tl_run_record *record);
/* Accepts NULL. */
bool tl_usage_is_current(const tl_run_usage *usage, const tl_run_record *record);
/* Makes the usage afresh, and saves it if it can. If it cannot, later queries only take longer. */
tl_run_usage *tl_usage_renew(struct tl_query *query, tl_run_record *record);

#endif
