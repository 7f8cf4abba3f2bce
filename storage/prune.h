/* storage/prune.h: pins and removes runs, their raw launches and their shortest windows. The disk
 * space comes back through storage/space.h.
 * Threading: any thread. Calls block on the disk. Ingest waits while a command is written, but not
 * while it reads what it will remove. */
#ifndef TL_STORAGE_PRUNE_H
#define TL_STORAGE_PRUNE_H
#include "storage/reader.h"

#define TL_RUN_COMMAND(kind) TL_PB(RUN_ORDER__KIND__##kind)

typedef Tlens__V1__RunOrder tl_run_command;

/* Whether the command may be applied. TL_NOT_FOUND if there is no such run. TL_BUSY if the command
 * would remove data of a pinned run, or a run that is live. */
enum tl_status tl_prune_check(struct tl_reader *reader, const tl_run_command *command,
                              struct tl_err *err);
/* Applies the command in one synced write, or fails as tl_prune_check does. */
enum tl_status tl_prune_apply(struct tl_db *db, const tl_run_command *command, struct tl_err *err);

/* Whether the source has not ended, and was heard after `silent_since_ns`. */
bool tl_prune_is_live(const tl_source_summary *source, uint64_t silent_since_ns);
/* How old a source's raw launch is at `now_ns` of the collector's clock, if it started at
 * `start_ns` of the sender's. */
uint64_t tl_prune_raw_age_ns(const tl_source_summary *source, uint64_t start_ns, uint64_t now_ns);
/* The instant of the sender's clock before which a source's data is older than `keep_ns`, by the
 * same reckoning. UINT64_MAX if all of it is. */
uint64_t tl_prune_old_until_ns(const tl_source_summary *source, uint64_t keep_ns, uint64_t now_ns);

#endif
