/* storage/prune.h: removes runs, their raw launches, and the content that no run refers to.
 * Threading: any thread. Calls block, and ingest waits only while one writes. */
#ifndef TL_STORAGE_PRUNE_H
#define TL_STORAGE_PRUNE_H
#include "base/clock.h"
#include "storage/reader.h"

/* A run with a source that has not ended is live until it has been silent for this long. */
#define TL_LIVE_NS (10 * TL_MINUTE)

/* These three give TL_NOT_FOUND for a run that is not there. */
enum tl_status tl_prune_pin(struct tl_db *db, const char *run, bool pinned, struct tl_err *err);
/* TL_BUSY if it is pinned, if a source that has not ended was heard after `silent_since_ns`, or if
 * any was after `quiet_since_ns`. */
enum tl_status tl_prune_run(struct tl_db *db, const char *run, uint64_t silent_since_ns,
                            uint64_t quiet_since_ns, struct tl_err *err);
/* Those that are older than `keep_ns`, unless the run is pinned. */
enum tl_status tl_prune_raw(struct tl_db *db, const char *run, uint64_t now_ns, uint64_t keep_ns,
                            struct tl_err *err);
/* In content.c. If a run has been removed since it last got through, it reads every run's events.
 */
enum tl_status tl_prune_content(struct tl_db *db, struct tl_err *err);

uint64_t tl_prune_table_bytes(struct tl_db *db); /* Of the database's tables. */

#endif
