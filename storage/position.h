/* storage/position.h: how far a partition's database has read its log. Calls block on the disk. */
#ifndef TL_STORAGE_POSITION_H
#define TL_STORAGE_POSITION_H
#include <stdbool.h>

#include "storage/db.h"

/* As Position in records.proto. */
struct tl_position {
    uint64_t next_offset, last_hash, skipped;
};

/* An empty database is tied to `log` at offset 0. TL_INVALID if it has the data of any other. */
enum tl_status tl_position_claim(struct tl_db *db, const char *log, struct tl_position *out,
                                 struct tl_err *err);
enum tl_status tl_position_is_claimed(struct tl_db *db, bool *out, struct tl_err *err);
/* For what is no batch: tl_ingest moves it in the same write as the data. `skipped` is added. */
enum tl_status tl_position_move(struct tl_db *db, struct tl_position to, struct tl_err *err);

#endif
