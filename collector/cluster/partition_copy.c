/* A copy is a backup from the donor, restored into a subfolder and then renamed into place. */
#include "collector/cluster/partition_copy.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "model/restore.h"
#include "storage/db.h"

/* In effect no timeout: the donor verifies its whole database before it sends the first part.
 * gRPC's pings detect a donor that has died. */
#define PART_TIMEOUT_NS TL_DAY

const tl_collector *tl_copy_find_donor(const struct tl_peers *peers, struct tl_arena *arena,
                                       uint32_t partition, uint64_t offset)
{
    struct tl_collectors all = tl_membership_list(peers->membership, arena);
    const tl_collector *donor = NULL;
    uint64_t skipped = UINT64_MAX;
    for (size_t i = 0; i < all.count; i++) {
        const tl_partition_status *status = tl_collector_serves(all.items[i], partition);
        if (all.items[i]->live && all.items[i]->id != peers->membership->id && status != NULL &&
            *status->trouble == '\0' && status->next_offset >= offset &&
            status->skipped < skipped) {
            donor = all.items[i];
            skipped = status->skipped;
        }
    }
    return donor;
}

static enum tl_status receive_parts(struct tl_peer *peer, uint32_t partition,
                                    struct tl_restore *restore, struct tl_err *err)
{
    tl_backup_request request = TL_PB(BACKUP_REQUEST__INIT);
    request.partitioned_case = TL_PB(BACKUP_REQUEST__PARTITIONED_PARTITION);
    request.partition = partition;
    request.database_only = true;
    enum tl_status rc = TL_OK;
    for (bool ended = false; rc == TL_OK && !ended;) {
        struct tl_arena arena = {0};
        const tl_backup_part *part;
        tl_peer_ask(peer, TL_METHOD_BACKUP, &request);
        rc = tl_peer_receive(peer, TL_TYPE(backup_part), &arena, PART_TIMEOUT_NS, &part, err);
        if (rc == TL_OK && part->database_format != TL_DATABASE_FORMAT)
            rc = tl_err_set(err, TL_VERSION, "the collector at %s has another format",
                            peer->address);
        if (rc == TL_OK) {
            ended = *part->file == '\0';
            rc = tl_restore_part(restore, part, err);
        }
        tl_arena_free(&arena);
    }
    return rc;
}

enum tl_status tl_copy_fetch(struct tl_peers *peers, const tl_collector *donor, uint32_t partition,
                             const char *dir, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_restore restore = tl_restore_begin(&arena, dir);
    tl_dir_remove(restore.db);
    struct tl_peer *peer = tl_peers_acquire(peers, donor);
    enum tl_status rc = receive_parts(peer, partition, &restore, err);
    tl_peer_release(peer);
    tl_restore_end(&restore);
    tl_arena_free(&arena);
    if (rc != TL_OK)
        return tl_err_wrap(err, rc, "copy it");
    tl_log("copied partition %" PRIu32 " from the collector at %s", partition, donor->address);
    return TL_OK;
}
