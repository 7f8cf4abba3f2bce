/* Frees the disk space of removed data, for storage/space.h. It decides when a RocksDB compaction
 * is worth its cost, and runs it.
 *
 * Profiles and launches are deleted in ranges, which 'Z' keys list until they are compacted. What
 * is deleted from the catalog and the content is scattered, so those are compacted whole. */
#include <string.h>

#include "base/clock.h"
#include "storage/internal/owners.h"
#include "storage/reader.h"
#include "storage/space.h"

enum {
    /* A cheap compaction reads at most so many bytes for each that it frees. */
    READ_PER_FREED_MAX = 4,
    /* A range of four table files is worth it alone, as only the two at its ends hold much else. */
    LARGE_RANGE_BYTES = 256 << 20,
    ROUNDS_MAX = 3,
};

struct freed {
    struct tl_cursor from, until;
    uint64_t size_bytes;
};

struct freed_list {
    struct freed *items; /* By `from`. */
    size_t count;
};

static struct tl_key key_of(struct tl_cursor bytes)
{
    return tl_key_resume((struct tl_key){0}, bytes);
}

static struct tl_key account_of(enum tl_family family)
{
    return (struct tl_key){.bytes = {TL_KEY_FREED, (char)family}, .size = 2};
}

static bool is_before(struct tl_cursor a, struct tl_cursor b)
{
    int order = memcmp(a.at, b.at, TL_MIN(a.left, b.left));
    return order != 0 ? order < 0 : a.left < b.left;
}

/* A compaction keeps whatever a snapshot can still see. */
static void wait_for_readers(struct tl_db *db)
{
    uint64_t deleted_at = rocksdb_get_latest_sequence_number(db->rocks), oldest;
    while (rocksdb_property_int(db->rocks, "rocksdb.oldest-snapshot-sequence", &oldest) == 0 &&
           oldest != 0 && oldest < deleted_at)
        tl_clock_sleep(20 * TL_MILLISECOND);
}

/* Empty cursors stand for the whole family. RocksDB's own compactions may go on meanwhile, or new
 * files would pile up until it held back ingest. */
static void compact(struct tl_db *db, enum tl_family family, struct tl_cursor from,
                    struct tl_cursor until)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compact_range_cf_opt(db->rocks, db->families[family], options, (const char *)from.at,
                                 from.left, (const char *)until.at, until.left);
    rocksdb_compactoptions_destroy(options);
}

static enum tl_status list_freed(struct tl_db *db, enum tl_family family, struct tl_arena *arena,
                                 struct freed_list *list, struct tl_err *err)
{
    struct tl_reader *reader = tl_reader_open(db);
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, account_of(family));
    while (tl_scan_next(&scan)) {
        struct tl_key from = tl_scan_key(&scan, scan.from.size);
        struct freed range = {
            .from = tl_cursor_of(tl_arena_copy(arena, from.bytes, from.size), from.size),
            .until =
                tl_cursor_of(tl_arena_copy(arena, scan.value.at, scan.value.left), scan.value.left),
            .size_bytes = tl_rocks_range_bytes(db, family, from, key_of(scan.value))};
        TL_ARENA_PUSH(arena, list->items, list->count, range);
    }
    return tl_reader_close(reader, err);
}

/* Leaves out the ranges that lie within another, as a source's does within its run's. */
static struct freed_list outermost(struct tl_arena *arena, struct freed_list all)
{
    struct freed_list outer = {0};
    for (size_t i = 0; i < all.count; i++)
        if (outer.count == 0 || is_before(outer.items[outer.count - 1].until, all.items[i].until))
            TL_ARENA_PUSH(arena, outer.items, outer.count, all.items[i]);
    return outer;
}

static bool overlaps(struct freed_list outer, struct tl_cursor least, struct tl_cursor greatest)
{
    size_t low = 0, high = outer.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_before(least, outer.items[middle].until))
            high = middle;
        else
            low = middle + 1;
    }
    return low < outer.count && !is_before(greatest, outer.items[low].from);
}

/* The size of the table files that hold any of the ranges. */
static uint64_t files_bytes(struct tl_db *db, enum tl_family family, struct freed_list outer)
{
    uint64_t size_bytes = 0;
    const rocksdb_livefiles_t *files = rocksdb_livefiles(db->rocks);
    for (int i = 0; i < rocksdb_livefiles_count(files); i++) {
        struct tl_cursor least = {0}, greatest = {0};
        least.at = (const uint8_t *)rocksdb_livefiles_smallestkey(files, i, &least.left);
        greatest.at = (const uint8_t *)rocksdb_livefiles_largestkey(files, i, &greatest.left);
        if (strcmp(rocksdb_livefiles_column_family_name(files, i), TL_FAMILY_NAMES[family]) == 0 &&
            overlaps(outer, least, greatest))
            size_bytes += rocksdb_livefiles_size(files, i);
    }
    rocksdb_livefiles_destroy(files);
    return size_bytes;
}

static bool is_cheap(struct tl_db *db, enum tl_family family, struct freed_list outer)
{
    uint64_t freed_bytes = 0;
    for (size_t i = 0; i < outer.count; i++)
        freed_bytes += outer.items[i].size_bytes;
    return freed_bytes > 0 && freed_bytes * READ_PER_FREED_MAX >= files_bytes(db, family, outer);
}

/* Takes the ranges off the list, except any that a command has lengthened since it was read. */
static enum tl_status settle(struct tl_db *db, enum tl_family family, struct freed_list done,
                             struct tl_err *err)
{
    pthread_mutex_lock(&db->commanding);
    struct tl_deletion d = tl_deletion_begin(db);
    struct tl_scan scan = tl_scan_of(d.reader, TL_FAMILY_CATALOG, account_of(family));
    for (size_t at = 0; tl_scan_next(&scan);) {
        struct tl_key key = tl_scan_key(&scan, 0);
        tl_cursor_take(&scan.key, scan.from.size);
        while (at < done.count && is_before(done.items[at].from, scan.key))
            at++;
        if (at < done.count && !is_before(scan.key, done.items[at].from) &&
            !is_before(done.items[at].until, scan.value))
            tl_rocks_set(db, d.batch, key, NULL);
    }
    pthread_mutex_lock(&db->writing);
    enum tl_status rc = tl_deletion_commit(&d, err);
    pthread_mutex_unlock(&db->writing);
    pthread_mutex_unlock(&db->commanding);
    return rc;
}

/* Ranges that share a file do not each rewrite it: the first compaction carries their deletions
 * down too, and RocksDB then finds nothing to do for the others. */
static enum tl_status reclaim_ranges(struct tl_db *db, enum tl_family family, enum tl_reclaim how,
                                     bool *has_worked, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct freed_list all = {0}, done = {0};
    enum tl_status rc = list_freed(db, family, &arena, &all, err);
    bool takes_all = how == TL_RECLAIM_ALL || is_cheap(db, family, outermost(&arena, all));
    bool has_waited = false;
    for (size_t i = 0; rc == TL_OK && i < all.count; i++) {
        struct freed range = all.items[i];
        bool is_taken = takes_all || range.size_bytes >= LARGE_RANGE_BYTES;
        if (is_taken && !has_waited)
            wait_for_readers(db);
        if (is_taken)
            compact(db, family, range.from, range.until);
        has_waited |= is_taken;
        /* An empty range never reached a table file, or RocksDB has compacted it by itself. */
        if (is_taken || range.size_bytes == 0)
            TL_ARENA_PUSH(&arena, done.items, done.count, range);
    }
    if (done.count > 0)
        rc = settle(db, family, done, err);
    *has_worked |= has_waited;
    tl_arena_free(&arena);
    return rc;
}

static void reclaim_family(struct tl_db *db, enum tl_family family, enum tl_reclaim how,
                           bool *has_worked)
{
    uint64_t size_bytes = tl_rocks_family_bytes(db, family);
    pthread_mutex_lock(&db->commanding);
    uint64_t deleted_bytes = db->deleted_bytes[family];
    bool is_due = how == TL_RECLAIM_ALL
                      ? deleted_bytes > 0 || !db->was_compacted[family]
                      : size_bytes > 0 && deleted_bytes * READ_PER_FREED_MAX >= size_bytes;
    if (is_due) {
        db->deleted_bytes[family] = 0;
        db->was_compacted[family] = true;
    }
    pthread_mutex_unlock(&db->commanding);
    if (!is_due)
        return;
    wait_for_readers(db);
    compact(db, family, (struct tl_cursor){0}, (struct tl_cursor){0});
    *has_worked = true;
}

enum tl_status tl_space_reclaim(struct tl_db *db, enum tl_reclaim how, struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    pthread_mutex_lock(&db->collecting);
    /* Compacting takes long, and a user or another collector may remove more meanwhile. That space
     * must not be taken for live data. */
    bool has_worked = true;
    for (int i = 0; rc == TL_OK && has_worked && i < (how == TL_RECLAIM_ALL ? ROUNDS_MAX : 1);
         i++) {
        has_worked = false;
        rc = tl_owners_collect(db, err);
        if (rc == TL_OK)
            rc = reclaim_ranges(db, TL_FAMILY_LAUNCHES, how, &has_worked, err);
        if (rc == TL_OK)
            rc = reclaim_ranges(db, TL_FAMILY_PROFILES, how, &has_worked, err);
        if (rc == TL_OK) {
            reclaim_family(db, TL_FAMILY_CONTENT, how, &has_worked);
            reclaim_family(db, TL_FAMILY_CATALOG, how, &has_worked);
        }
    }
    pthread_mutex_unlock(&db->collecting);
    return rc;
}
