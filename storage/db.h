/* storage/db.h: a data folder and the RocksDB in it. */
#ifndef TL_STORAGE_DB_H
#define TL_STORAGE_DB_H
#include <stdint.h>

#include "base/err.h"

enum { TL_DATABASE_FORMAT = 1 };

struct tl_db;

/* Makes the folder if needed. TL_BUSY if another collector has it, and TL_VERSION, with nothing
 * touched, if it is in another format. The caller owns *out, NULL on failure. */
enum tl_status tl_db_open(const char *dir, struct tl_db **out, struct tl_err *err);
/* TL_IO if its disk has less free. */
enum tl_status tl_db_check_room(const struct tl_db *db, uint64_t free_bytes_min,
                                struct tl_err *err);
enum tl_status tl_db_check_writing(struct tl_db *db, struct tl_err *err); /* It changes nothing. */
/* Tells hosts that share the folder that it is still in use. Call every few seconds. */
void tl_db_refresh_lock(struct tl_db *db);
void tl_db_close(struct tl_db *db); /* After its last ingest and reader. Accepts NULL. */

#endif
