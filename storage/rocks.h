/* storage/rocks.h: the handles behind a tl_db. Private to storage/. */
#ifndef TL_STORAGE_ROCKS_H
#define TL_STORAGE_ROCKS_H
#include <rocksdb/c.h>

#include "base/map.h"
#include "storage/db.h"
#include "storage/keys.h"

enum tl_family {
    TL_FAMILY_CATALOG,
    TL_FAMILY_PROFILES,
    TL_FAMILY_LAUNCHES,
    TL_FAMILY_CONTENT,
    TL_FAMILIES
};

struct tl_db {
    rocksdb_t *rocks;
    rocksdb_column_family_handle_t *families[TL_FAMILIES];
    int lock_fd;
    char *checkpoint; /* The folder of a backup that is under way. */
    /* Hashes of dictionary and index keys that are stored already. Every batch repeats its
     * dictionary, and this spares writing it again. Only ingest uses it. */
    struct tl_map written;
};

/* TL_OK if `error` is NULL. Otherwise moves RocksDB's message into `err` and frees it. */
enum tl_status tl_rocks_status(char *error, const char *doing, struct tl_err *err);
/* Puts a message in the catalog or, with NULL, deletes the key. */
void tl_rocks_set(struct tl_db *db, rocksdb_writebatch_t *batch, struct tl_key key,
                  const void *message);
/* One synced write. Destroys the batch. */
enum tl_status tl_rocks_commit(struct tl_db *db, rocksdb_writebatch_t *batch, const char *doing,
                               struct tl_err *err);

#endif
