/* collector/query/run_cache.h: files in the query's `cache_dir` that hold what is costly to work
 * out of a run.
 *
 * A file that is missing, damaged or out of date is made again from the store, so backups and
 * repairs need not know of them. Each is made through the caller's own reader, and so a run has one
 * set of files for those who may see its source and one for the others. A run's main file is named
 * by tl_run_cache_name, and each further part adds "+PART" to that.
 * Results are in the query's arena. Threading: any number of queries may call at once. */
#ifndef TL_COLLECTOR_QUERY_RUN_CACHE_H
#define TL_COLLECTOR_QUERY_RUN_CACHE_H
#include "collector/query/query.h"

char *tl_run_cache_name(struct tl_query *query, const tl_run *run);
/* The name of the main file of the run that a file belongs to. */
char *tl_run_cache_main_name(struct tl_arena *arena, const char *file);
/* Changes whenever the run grows or ends. A file that holds it can be told to be out of date. */
uint64_t tl_run_cache_content(const tl_run_record *record);

/* For these two, `part` is NULL for the main file. The first appends what was written to `content`.
 * It returns false if there is no such file, or if another release or an earlier run of that name
 * left it. If writing fails, later queries only take longer. */
bool tl_run_cache_read(struct tl_query *query, const tl_run_record *record, const char *part,
                       struct tl_buf *content);
void tl_run_cache_write(struct tl_query *query, const tl_run_record *record, const char *part,
                        const struct tl_buf *content);
/* Removes the files of a run that was deleted, given its name in the query's view. */
void tl_run_cache_forget(struct tl_query *query, const char *run);

#endif
