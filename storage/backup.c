#include "storage/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "storage/rocks.h"

enum { PART_BYTES = 1 << 20 };

struct tl_backup {
    const char *dir; /* Of hard links, which keep tables from being compacted away. */
    struct tl_arena arena;
    struct tl_strings files;
    size_t at;
    int fd;
    uint8_t data[PART_BYTES];
};

enum tl_status tl_backup_open(struct tl_db *db, struct tl_backup **out, struct tl_err *err)
{
    struct tl_backup *backup = *out = tl_mem_calloc(1, sizeof *backup);
    backup->dir = db->checkpoint;
    backup->fd = -1;
    char *error = NULL;
    rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(db->rocks, &error);
    if (error == NULL) {
        rocksdb_checkpoint_create(checkpoint, backup->dir, 0, &error);
        rocksdb_checkpoint_object_destroy(checkpoint);
    }
    enum tl_status rc = tl_rocks_status(error, "make a checkpoint", err);
    return rc == TL_OK ? tl_dir_list(backup->dir, &backup->arena, &backup->files, err) : rc;
}

enum tl_status tl_backup_read(struct tl_backup *backup, tl_backup_part *part, struct tl_err *err)
{
    *part = (tl_backup_part)TL_PB(BACKUP_PART__INIT);
    part->database_format = TL_DATABASE_FORMAT;
    if (backup->at == backup->files.count)
        return TL_OK;
    part->file = backup->files.items[backup->at];
    if (backup->fd < 0)
        backup->fd = open(tl_arena_printf(&backup->arena, "%s/%s", backup->dir, part->file),
                          O_RDONLY | O_CLOEXEC);
    ssize_t got =
        backup->fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(backup->fd, backup->data, PART_BYTES));
    if (got < 0)
        return tl_err_errno(err, "read %s/%s", backup->dir, part->file);
    part->data = (ProtobufCBinaryData){(size_t)got, backup->data};
    if (got == 0) {
        close(backup->fd);
        backup->fd = -1;
        backup->at++;
    }
    return TL_OK;
}

void tl_backup_close(struct tl_backup *backup)
{
    if (backup == NULL)
        return;
    if (backup->fd >= 0)
        close(backup->fd);
    tl_dir_remove(backup->dir);
    tl_arena_free(&backup->arena);
    tl_mem_free(backup);
}

enum tl_status tl_db_verify(struct tl_db *db, tl_verify_response *tally, struct tl_err *err)
{
    char *error = NULL;
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(options, false);
    for (size_t i = 0; i < TL_FAMILIES && error == NULL; i++) {
        rocksdb_iterator_t *it = rocksdb_create_iterator_cf(db->rocks, options, db->families[i]);
        for (rocksdb_iter_seek_to_first(it); rocksdb_iter_valid(it); rocksdb_iter_next(it)) {
            size_t size_bytes;
            rocksdb_iter_value(it, &size_bytes);
            tally->records++;
            tally->bytes += size_bytes;
        }
        rocksdb_iter_get_error(it, &error);
        rocksdb_iter_destroy(it);
    }
    rocksdb_readoptions_destroy(options);
    return tl_rocks_status(error, "read the database", err);
}
