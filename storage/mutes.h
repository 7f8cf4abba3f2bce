/* storage/mutes.h: findings that people have muted.
 * Threading: any thread, beside ingest and readers. Calls block on the disk. */
#ifndef TL_STORAGE_MUTES_H
#define TL_STORAGE_MUTES_H
#include "storage/reader.h"

tl_mute *tl_reader_mute(struct tl_reader *reader, uint64_t id); /* Or NULL. */
uint64_t tl_reader_mutes_hash(struct tl_reader *reader);        /* It changes when they do. */
/* One synced write. */
enum tl_status tl_mutes_store(struct tl_db *db, const tl_mute_request *request, struct tl_err *err);

#endif
