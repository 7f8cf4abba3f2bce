/* collector/query/fleet/usage_files.h: caches each run's totals for `tlens fleet` (its usage, see
 * run_usage.h) in a file of the query's `usage_dir`.
 *
 * The files are only a cache. One that is missing, damaged or out of date is made again from the
 * store, so backups and repairs need not know of them. A usage is always made through the caller's
 * own reader, and so a run has one file for those who may see its source and one for the others.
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
/* The name of the file, within `usage_dir`. */
char *tl_usage_file_name(struct tl_query *query, const tl_run *run);
/* Removes the files of a run that was deleted, given its name in the query's view. */
void tl_usage_forget(struct tl_query *query, const char *run);

#endif
