/* Opens, locks and closes a data folder, checks its room, and replaces its database. The folder
 * holds FORMAT, the lock, and RocksDB's files in db/. */
#include "storage/db.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "storage/internal/owners_stamp.h"
#include "storage/internal/recovery.h"

/* RocksDB needs about this much free space to open. */
enum { OPENING_BYTES = 1 << 20 };

/* A crash between the two renames of tl_db_replace leaves only the new database. */
static enum tl_status finish_replacing(const char *dir, struct tl_arena *arena, struct tl_err *err)
{
    const char *db = tl_arena_printf(arena, "%s/db", dir),
               *next = tl_arena_printf(arena, "%s/db.next", dir);
    if (access(db, F_OK) == 0 || access(next, F_OK) != 0 ||
        (rename(next, db) == 0 && tl_path_sync(dir)))
        return TL_OK;
    return tl_err_errno(err, "make %s", db);
}

static enum tl_status make_keeping_folder(const char *dir, struct tl_arena *arena,
                                          const char **kept, struct tl_err *err)
{
    for (unsigned number = 1;; number++) {
        *kept = tl_arena_printf(arena, "%s/damaged-%u", dir, number);
        if (mkdir(*kept, 0700) == 0)
            return tl_dir_claim(*kept, "database", TL_DATABASE_FORMAT, err);
        if (errno != EEXIST)
            return tl_err_errno(err, "make %s", *kept);
    }
}

enum tl_status tl_db_replace(const char *dir, const char *with, struct tl_arena *arena,
                             const char **kept, struct tl_err *err)
{
    const char *db = tl_arena_printf(arena, "%s/db", dir),
               *next = tl_arena_printf(arena, "%s/db.next", dir);
    enum tl_status rc = make_keeping_folder(dir, arena, kept, err);
    if (rc != TL_OK)
        return rc;
    tl_dir_remove(next);
    if ((with != NULL && rename(tl_arena_printf(arena, "%s/db", with), next) != 0) ||
        !tl_path_sync(dir) || rename(db, tl_arena_printf(arena, "%s/db", *kept)) != 0 ||
        !tl_path_sync(*kept))
        return tl_err_errno(err, "move %s to %s", db, *kept);
    return finish_replacing(dir, arena, err);
}

enum tl_status tl_db_lock(const char *dir, int *lock_fd, struct tl_err *err)
{
    struct tl_arena arena = {0};
    *lock_fd = -1;
    enum tl_status rc = tl_dir_claim(dir, "database", TL_DATABASE_FORMAT, err);
    if (rc == TL_OK)
        rc = tl_lock_take(tl_arena_printf(&arena, "%s/lock", dir), lock_fd, err);
    if (rc == TL_OK)
        rc = finish_replacing(dir, &arena, err);
    tl_arena_free(&arena);
    return rc;
}

enum tl_status tl_db_open(const char *dir, struct tl_db **out, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_db *db = tl_mem_calloc(1, sizeof *db);
    pthread_mutex_init(&db->collecting, NULL);
    pthread_mutex_init(&db->commanding, NULL);
    pthread_mutex_init(&db->writing, NULL);
    enum tl_status rc = tl_db_lock(dir, &db->lock_fd, err);
    if (rc == TL_BUSY)
        tl_err_set(err, rc,
                   "another collector has this data folder: %.700s. Point TLENS_SERVER at that "
                   "collector, stop it, or name another folder in TLENS_DATA",
                   err->msg);
    if (rc == TL_OK && tl_db_check_room(db, OPENING_BYTES, err) != TL_OK)
        rc = tl_err_set(err, TL_IO, "the disk of %s is full; make room, and start again", dir);
    if (rc == TL_OK) {
        db->checkpoint = tl_mem_strdup(tl_arena_printf(&arena, "%s/checkpoint", dir));
        db->verifying = tl_mem_strdup(tl_arena_printf(&arena, "%s/verifying", dir));
        tl_dir_remove(db->checkpoint);
        tl_dir_remove(db->verifying);
        rc = tl_recovery_open(db, tl_arena_printf(&arena, "%s/db", dir), err);
    }
    tl_arena_free(&arena);
    if (rc == TL_OK)
        tl_owners_stamp_take(db, dir);
    if (rc != TL_OK)
        tl_db_close(db);
    *out = rc == TL_OK ? db : NULL;
    return rc;
}

enum tl_status tl_db_check_room(const struct tl_db *db, uint64_t free_bytes_min, struct tl_err *err)
{
    struct statvfs disk; /* Some network file systems give no size. */
    if (fstatvfs(db->lock_fd, &disk) != 0 || disk.f_blocks == 0 ||
        disk.f_bavail * disk.f_frsize >= free_bytes_min)
        return TL_OK;
    return tl_err_set(err, TL_IO,
                      "its disk has %" PRIu64 " MiB free, "
                      "and --keep-free (TLENS_KEEP_FREE) is %" PRIu64 " MiB",
                      (uint64_t)(disk.f_bavail * disk.f_frsize) >> 20, free_bytes_min >> 20);
}

enum tl_status tl_db_check_writing(struct tl_db *db, struct tl_err *err)
{
    return tl_rocks_commit(db, rocksdb_writebatch_create(), "write the database", err);
}

bool tl_db_is_damaged(const struct tl_db *db)
{
    return db->is_damaged;
}

void tl_db_refresh_lock(struct tl_db *db)
{
    tl_lock_refresh(db->lock_fd);
}

/* Writes the memtables out. The write-ahead log already holds everything, but table files take far
 * less room, and make the next start faster. */
static void flush(struct tl_db *db)
{
    char *error = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    for (size_t i = 0; i < TL_FAMILIES && error == NULL; i++)
        rocksdb_flush_cf(db->rocks, options, db->families[i], &error);
    rocksdb_flushoptions_destroy(options);
    struct tl_err err;
    enum tl_status rc = tl_rocks_status(error, "flush the database", &err);
    if (rc != TL_OK)
        tl_log("%s%s", err.msg,
               rc == TL_CORRUPT ? "" : "; nothing is lost, and the next start will take longer");
}

void tl_db_close(struct tl_db *db)
{
    if (db == NULL)
        return;
    if (db->rocks != NULL) {
        flush(db);
        tl_owners_stamp_leave(db);
        tl_rocks_close(db);
    }
    tl_committed_close(db->committed);
    tl_lock_release(db->lock_fd);
    tl_map_free(&db->written);
    pthread_mutex_destroy(&db->collecting);
    pthread_mutex_destroy(&db->commanding);
    pthread_mutex_destroy(&db->writing);
    tl_mem_free(db->checkpoint);
    tl_mem_free(db->verifying);
    tl_mem_free(db);
}
