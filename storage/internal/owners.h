/* storage/internal/owners.h: tracks which runs use ("own") each record that runs share. Those
 * records are kernels' names, events, builds, stacks and blobs, and each is deleted once its last
 * owner has gone.
 *
 * Ingest indexes the owners as it writes. A database may also have been written to, at any time, by
 * tlens's first release, which does not. So the index counts as complete only if the database is
 * just as this code closed it. Otherwise it is completed from the runs' records before anything is
 * deleted.
 * Threading: any thread. Calls block on the disk. */
#ifndef TL_STORAGE_INTERNAL_OWNERS_H
#define TL_STORAGE_INTERNAL_OWNERS_H
#include "storage/internal/deletion.h"

struct tl_key tl_owners_blob(const uint8_t *sha256); /* The key under which a blob is owned. */
/* Steps through the blobs that an event refers to. *at starts at 0. */
bool tl_owners_next_blob(const tl_event *event, size_t *at, struct tl_key *blob);

/* Makes the run give up a shared record, which tl_owners_collect will then look at. */
void tl_owners_release(struct tl_deletion *d, const char *run, struct tl_key shared);
/* The same for all the run's content, which is everything but kernels' names. */
void tl_owners_release_content(struct tl_deletion *d, const char *run);
/* Deletes the released records that have no owner left. The caller holds db->collecting. */
enum tl_status tl_owners_collect(struct tl_db *db, struct tl_err *err);

#endif
