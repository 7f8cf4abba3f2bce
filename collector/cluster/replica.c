/* The replica's thread first checks that its database and the log fit together, and then follows
 * the log. After any failure it waits a second and starts over. */
#include "collector/cluster/replica.h"

#include <assert.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/cluster/consumer.h"
#include "collector/cluster/log_entries.h"
#include "collector/cluster/partition_copy.h"

enum { REFILL_WAIT_FACTOR = 10 };

/* Readers may still hold a damaged database that was served, so its successor fills in a folder
 * beside it, and moves into place at the next start. */
static const char *refill_folder(const struct tl_replica *r, struct tl_arena *arena)
{
    return tl_arena_printf(arena, "%s/refill", r->dir);
}

static const char *own_folder(const struct tl_replica *r, struct tl_arena *arena)
{
    return r->retired != NULL ? refill_folder(r, arena) : r->dir;
}

/* Moves the closed database of `dir` to *kept, for that of the folder `with` or else for an empty
 * one. A crash leaves one of the two in place. */
static enum tl_status replace(const char *dir, const char *with, struct tl_arena *arena,
                              const char **kept, struct tl_err *err)
{
    int lock_fd;
    enum tl_status rc = tl_db_lock(dir, &lock_fd, err);
    if (rc == TL_OK)
        rc = tl_db_replace(dir, with, arena, kept, err);
    tl_lock_release(lock_fd);
    return rc;
}

static enum tl_status set_aside(const struct tl_replica *r, const char *with, struct tl_err *err)
{
    struct tl_arena arena = {0};
    const char *kept = NULL;
    enum tl_status rc = replace(r->dir, with, &arena, &kept, err);
    if (rc == TL_OK)
        tl_log("the damaged database of partition %" PRIu32 " is kept in %s; remove it when you no "
               "longer need it",
               r->partition, kept);
    tl_arena_free(&arena);
    return rc;
}

/* Opens the database unless it is open, and loads its position. */
static enum tl_status open_database(struct tl_replica *r, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_position at = {0};
    enum tl_status rc = r->own != NULL ? TL_OK : tl_db_open(own_folder(r, &arena), &r->own, err);
    tl_arena_free(&arena);
    if (rc == TL_CORRUPT)
        r->damage = *err;
    if (rc == TL_OK && (rc = tl_position_claim(r->own, r->log, &at, err)) != TL_OK)
        return tl_err_wrap(err, rc, "%s", r->dir);
    if (rc == TL_OK) {
        r->next_offset = at.next_offset;
        r->last_hash = at.last_hash;
        r->skipped = at.skipped;
    }
    return rc;
}

enum tl_status tl_replica_open(struct tl_replica *r, const struct tl_replica_setup *setup,
                               uint32_t partition, struct tl_arena *arena, struct tl_err *err)
{
    const struct tl_topics *topics = setup->topics;
    *r = (struct tl_replica){
        .setup = setup,
        .partition = partition,
        .dir = tl_arena_printf(arena, "%s/partition-%" PRIu32, setup->data, partition),
        .log = tl_arena_printf(
            arena, "partition %" PRIu32 " of %" PRIu32 " of %s in the Kafka cluster %s", partition,
            topics->partitions, topics->kafka->batch_topic, topics->cluster_id),
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    const char *refill = refill_folder(r, arena);
    enum tl_status rc = access(tl_arena_printf(arena, "%s/db", refill), F_OK) == 0
                            ? set_aside(r, refill, err)
                            : TL_OK;
    if (rc != TL_OK)
        return rc;
    tl_dir_remove(refill);
    if ((rc = open_database(r, err)) == TL_CORRUPT)
        tl_log("partition %" PRIu32 ": %s", r->partition, err->msg);
    return rc == TL_CORRUPT ? TL_OK : rc; /* The replica's thread deals with damage. */
}

/* Records the outcome of the last attempt. Only a change of status is logged. */
static void note_status(struct tl_replica *r, enum tl_status kind, const struct tl_err *last_error)
{
    if (kind != r->last_status && kind != TL_OK)
        tl_log("partition %" PRIu32 " is not being stored, and Kafka keeps what comes: %s",
               r->partition, last_error->msg);
    else if (kind != r->last_status)
        tl_log("partition %" PRIu32 " is being stored again", r->partition);
    r->last_status = kind;
    pthread_mutex_lock(&r->mutex);
    tl_err_set(&r->last_error, kind, "%s", kind != TL_OK ? last_error->msg : "");
    pthread_mutex_unlock(&r->mutex);
}

/* Replaces a sound database that is too far behind. */
static enum tl_status copy_from(struct tl_replica *r, const tl_collector *donor, struct tl_err *err)
{
    assert(r->own != r->db); /* Readers may be using a database that was served. */
    tl_db_close(r->own);
    r->own = NULL;
    struct tl_arena arena = {0};
    const char *dir = own_folder(r, &arena), *copy = tl_arena_printf(&arena, "%s/copy", dir),
               *old = NULL;
    enum tl_status rc = tl_copy_fetch(r->setup->peers, donor, r->partition, copy, err);
    if (rc == TL_OK && (rc = replace(dir, copy, &arena, &old, err)) == TL_OK) {
        tl_dir_remove(tl_arena_printf(&arena, "%s/db", old));
        tl_dir_remove(old);
    }
    tl_dir_remove(copy);
    tl_arena_free(&arena);
    return rc == TL_OK ? open_database(r, err) : rc;
}

/* Handles a log that begins at `first`, after the database ends: Kafka has dropped the entries
 * between. The database can be replaced or skipped ahead only before it serves readers. */
static enum tl_status fill_gap(struct tl_replica *r, uint64_t first, struct tl_err *err)
{
    struct tl_arena arena = {0};
    const tl_collector *donor = tl_copy_find_donor(r->setup->peers, &arena, r->partition, first);
    assert(r->next_offset < first);
    uint64_t lost = first - r->next_offset;
    enum tl_status rc;
    if (donor != NULL && !r->is_serving) {
        rc = copy_from(r, donor, err);
    } else if (donor == NULL && r->setup->skips_lost[r->partition] && !r->is_serving) {
        tl_log("partition %" PRIu32 " goes on without %" PRIu64 " entries, for --skip-lost",
               r->partition, lost);
        if ((rc = tl_position_move(
                 r->own,
                 (struct tl_position){.next_offset = first, .last_hash = 0, .skipped = lost},
                 err)) == TL_OK)
            rc = open_database(r, err);
    } else {
        rc = tl_err_set(
            err, TL_NOT_FOUND, "Kafka no longer has %" PRIu64 " entries that it lacks; %s", lost,
            donor != NULL ? "restart this collector, which then copies them from another"
                          : "start another owner of it, restore a newer backup, or start this "
                            "collector with this partition in --skip-lost");
    }
    tl_arena_free(&arena);
    return rc;
}

static enum tl_status fail_as_another_log(const struct tl_replica *r, struct tl_err *err)
{
    return tl_err_set(err, TL_CORRUPT,
                      "Kafka's log no longer has the %" PRIu64 " entries that it read, so the "
                      "topic was made anew or has lost data; see docs/cluster.md",
                      (uint64_t)r->next_offset);
}

/* Checks that the log still holds the entry that was applied last. Offsets alone cannot tell,
 * because a topic that was deleted and made again may have grown past the old one's end. */
static enum tl_status verify_last_entry(const struct tl_replica *r, struct tl_err *err)
{
    struct tl_kafka *kafka = r->setup->topics->kafka;
    struct tl_consumer c;
    assert(r->next_offset > 0);
    enum tl_status rc =
        tl_consumer_open(&c, kafka, kafka->batch_topic, r->partition, r->next_offset - 1, err);
    while (rc == TL_OK && c.records.count == 0)
        rc = kafka->stopping ? TL_UNAVAILABLE : tl_consumer_read(&c, err);
    if (rc == TL_OK && tl_entry_position(c.records.items).last_hash != r->last_hash)
        rc = fail_as_another_log(r, err);
    tl_consumer_close(&c);
    return rc;
}

static bool is_damaged(const struct tl_replica *r)
{
    return r->own != NULL ? tl_db_is_damaged(r->own) : *r->damage.msg != '\0';
}

/* Whether all that the damaged database held is to be had: from `donor`, or if that is NULL, from
 * Kafka alone. */
static bool can_refill(const struct tl_replica *r, struct tl_arena *arena,
                       const tl_collector **donor)
{
    const struct tl_topics *topics = r->setup->topics;
    struct tl_err ignored;
    uint64_t first, end;
    if (r->retired != NULL ||
        tl_topics_extent(topics, topics->kafka->batch_topic, r->partition, &first, &end,
                         &ignored) != TL_OK ||
        end < r->next_offset)
        return false;
    *donor = first > 0 ? tl_copy_find_donor(r->setup->peers, arena, r->partition, first) : NULL;
    return first == 0 || *donor != NULL;
}

/* Gives up the damaged database, for the one in the folder `with` or else for an empty one. */
static enum tl_status begin_refill(struct tl_replica *r, const char *with, struct tl_err *err)
{
    tl_log("partition %" PRIu32 " is damaged, and refills from Kafka or another owner",
           r->partition);
    bool was_served = r->db != NULL;
    if (was_served)
        r->retired = r->own;
    else
        tl_db_close(r->own);
    r->own = NULL;
    enum tl_status rc = was_served ? TL_OK : set_aside(r, with, err);
    if (rc == TL_OK)
        r->damage = r->refill_error = (struct tl_err){0};
    return rc;
}

/* The damaged database stays in place until the donor's copy is whole, because a collector that
 * has died is still listed as live for ten seconds. */
static enum tl_status refill_if_possible(struct tl_replica *r, struct tl_err *err)
{
    if (tl_clock_steady_ns() < r->refill_at_ns)
        return TL_OK;
    struct tl_arena arena = {0};
    const tl_collector *donor;
    enum tl_status rc = TL_OK;
    r->refill_error = (struct tl_err){0};
    if (can_refill(r, &arena, &donor)) {
        const char *copy = donor != NULL ? refill_folder(r, &arena) : NULL;
        uint64_t began_ns = tl_clock_steady_ns();
        bool was_serving = atomic_exchange(&r->is_serving, false);
        if (donor == NULL ||
            tl_copy_fetch(r->setup->peers, donor, r->partition, copy, &r->refill_error) == TL_OK) {
            rc = begin_refill(r, copy, err);
        } else {
            /* A donor reads its whole database for each try, so a long one is repeated rarely. */
            r->refill_at_ns = began_ns + REFILL_WAIT_FACTOR * (tl_clock_steady_ns() - began_ns);
            r->is_serving = was_serving;
            tl_peers_log_failure(r->setup->peers, &r->refill_error);
        }
    }
    tl_arena_free(&arena);
    return rc;
}

static const char *why_not_refilled(const struct tl_replica *r)
{
    return r->retired != NULL
               ? "its database is damaged once more; check the disk, and restart this "
                 "collector"
               : "its database is damaged, and neither Kafka nor another owner has all of it; "
                 "start another owner, restore a backup, or stop this collector and run `tlens "
                 "repair` on the partition's folder";
}

static enum tl_status reconcile_with_log(struct tl_replica *r, struct tl_err *err)
{
    const struct tl_topics *topics = r->setup->topics;
    uint64_t first, end;
    enum tl_status rc = is_damaged(r) ? refill_if_possible(r, err) : TL_OK;
    if (rc == TL_OK && r->own == NULL && is_damaged(r))
        return *r->refill_error.msg != '\0'
                   ? tl_err_set(err, TL_CORRUPT,
                                "its database is damaged, and refilling it failed: %.800s",
                                r->refill_error.msg)
                   : tl_err_set(err, TL_CORRUPT, "%s", why_not_refilled(r));
    if (rc == TL_OK)
        rc = open_database(r, err);
    if (rc != TL_OK || (rc = tl_topics_extent(topics, topics->kafka->batch_topic, r->partition,
                                              &first, &end, err)) != TL_OK)
        return rc;
    r->end_offset = end;
    if (r->next_offset > end)
        return fail_as_another_log(r, err);
    if (r->next_offset > first && r->last_hash != 0)
        return verify_last_entry(r, err);
    return r->next_offset < first ? fill_gap(r, first, err) : TL_OK;
}

static enum tl_status follow(struct tl_replica *r, struct tl_err *err)
{
    struct tl_kafka *kafka = r->setup->topics->kafka;
    struct tl_consumer c;
    assert(r->own != NULL);
    r->db = r->own;
    r->is_serving = true;
    uint64_t check_at_ns = 0;
    enum tl_status rc = tl_db_check_room(r->own, r->setup->keep_free_bytes, err);
    if (rc != TL_OK)
        return rc;
    rc = tl_consumer_open(&c, kafka, kafka->batch_topic, r->partition, r->next_offset, err);
    while (rc == TL_OK && !kafka->stopping && (rc = tl_consumer_read(&c, err)) == TL_OK) {
        r->end_offset = TL_MAX(r->end_offset, c.end_offset);
        if (c.records.count > 0 &&
            (rc = tl_db_check_room(r->own, r->setup->keep_free_bytes, err)) == TL_OK)
            rc = tl_entries_store(r->own, c.records.items, c.records.count, &r->next_offset, err);
        if (rc == TL_OK && (c.records.count > 0 || r->next_offset >= r->end_offset))
            note_status(r, TL_OK, NULL);
        /* A damaged database goes on storing until something better is to be had. */
        if (rc == TL_OK && is_damaged(r) &&
            tl_clock_steady_ns() >= TL_MAX(check_at_ns, r->refill_at_ns)) {
            check_at_ns = tl_clock_steady_ns() + TL_SECOND;
            struct tl_arena arena = {0};
            const tl_collector *donor;
            if (can_refill(r, &arena, &donor))
                rc = tl_err_set(err, TL_CORRUPT, "its database is damaged");
            tl_arena_free(&arena);
        }
    }
    tl_consumer_close(&c);
    return rc;
}

static void *run(void *user)
{
    struct tl_replica *r = user;
    const struct tl_kafka *kafka = r->setup->topics->kafka;
    do {
        struct tl_err err;
        enum tl_status rc = reconcile_with_log(r, &err);
        if (rc == TL_OK)
            rc = follow(r, &err);
        if (!kafka->stopping)
            note_status(r, rc, &err);
    } while (tl_kafka_sleep(kafka, TL_SECOND));
    return NULL;
}

enum tl_status tl_replica_start(struct tl_replica *r, struct tl_err *err)
{
    assert(!r->is_running);
    r->is_running = pthread_create(&r->thread, NULL, run, r) == 0;
    return r->is_running ? TL_OK : tl_err_set(err, TL_IO, "the system gives no thread");
}

tl_partition_status *tl_replica_describe(struct tl_replica *r, struct tl_arena *arena)
{
    tl_partition_status *status = TL_NEW(arena, collector__partition);
    uint64_t end_offset = r->end_offset;
    status->number = r->partition;
    status->skipped = r->skipped;
    status->serving = r->is_serving;
    status->next_offset = r->next_offset;
    status->behind = end_offset - TL_MIN(end_offset, status->next_offset);
    pthread_mutex_lock(&r->mutex);
    status->trouble = tl_text_clip(arena, r->last_error.msg, SIZE_MAX);
    pthread_mutex_unlock(&r->mutex);
    /* Any trouble has queries and copies prefer another owner. */
    if (*status->trouble == '\0' && status->serving && tl_db_is_damaged(r->db))
        status->trouble = (char *)why_not_refilled(r);
    return status;
}

void tl_replica_close(struct tl_replica *r)
{
    assert(!r->is_running || r->setup->topics->kafka->stopping); /* Or the join would hang. */
    if (r->is_running)
        pthread_join(r->thread, NULL);
    tl_db_close(r->own);
    tl_db_close(r->retired);
}
