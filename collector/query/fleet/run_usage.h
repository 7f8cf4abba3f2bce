/* collector/query/fleet/run_usage.h: works out all that the fleet's queries need to know of one
 * run. That means judging the run, so usage_files.h keeps the result.
 * Results are in the query's arena. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_FLEET_RUN_USAGE_H
#define TL_COLLECTOR_QUERY_FLEET_RUN_USAGE_H
#include "analysis/accounting.h"
#include "collector/query/fleet/run_usage.pb-c.h"
#include "collector/query/query.h"

typedef Tlens__V1__RunUsage tl_run_usage;
typedef Tlens__V1__RunUsage__Gpu tl_gpu_usage;
typedef Tlens__V1__RunUsage__Operator tl_operator_usage;

/* Fills in all but the first two fields. */
tl_run_usage *tl_run_usage_make(struct tl_query *query, tl_run_record *record);

/* What the usage holds for the whole run, or for one of its steps of time. */
struct tl_seen_time tl_run_usage_whole(const tl_run_usage *usage);
size_t tl_run_usage_steps(const tl_run_usage *usage);
struct tl_seen_time tl_run_usage_step(const tl_run_usage *usage, size_t step);
/* Reads the same for any span from the store. Unless `code_ns` is NULL, it also adds the time of
 * each of the usage's codes to that. */
struct tl_seen_time tl_run_usage_read(struct tl_query *query, const tl_run_record *record,
                                      const tl_run_usage *usage, struct tl_span span,
                                      double *code_ns);

#endif
