/* The file OWNERS holds the database's identity and the number of its last write. If both still
 * match at opening, nothing has written since, so the index of which runs use a shared record is
 * whole. */
#include "storage/internal/owners_stamp.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { STAMP_BYTES_MAX = 256 };

static const char STAMP_FILE[] = "OWNERS";

static void append_stamp(struct tl_db *db, struct tl_arena *arena, struct tl_buf *stamp)
{
    struct tl_err ignored;
    tl_file_read(tl_arena_printf(arena, "%s/db/IDENTITY", db->owners_dir), STAMP_BYTES_MAX, stamp,
                 &ignored);
    tl_buf_printf(stamp, " %" PRIu64 "\n", rocksdb_get_latest_sequence_number(db->rocks));
}

void tl_owners_stamp_take(struct tl_db *db, const char *dir)
{
    struct tl_arena arena = {0};
    struct tl_buf expected = {0}, found = {0};
    struct tl_err ignored;
    const char *path = tl_arena_printf(&arena, "%s/%s", dir, STAMP_FILE);
    db->owners_dir = tl_mem_strdup(dir);
    append_stamp(db, &arena, &expected);
    db->owners_complete = rocksdb_get_latest_sequence_number(db->rocks) == 0 ||
                          (tl_file_read(path, STAMP_BYTES_MAX, &found, &ignored) == TL_OK &&
                           strcmp(tl_buf_str(&found), tl_buf_str(&expected)) == 0);
    unlink(path);
    tl_buf_free(&found);
    tl_buf_free(&expected);
    tl_arena_free(&arena);
}

void tl_owners_stamp_leave(struct tl_db *db)
{
    struct tl_arena arena = {0};
    struct tl_buf stamp = {0};
    struct tl_err ignored; /* Without the file, the next removal only takes longer. */
    if (db->owners_complete) {
        append_stamp(db, &arena, &stamp);
        tl_file_publish(db->owners_dir, STAMP_FILE, stamp.data, stamp.size, &ignored);
    }
    tl_buf_free(&stamp);
    tl_arena_free(&arena);
    tl_mem_free(db->owners_dir);
}
