/* storage/position.h: how far a partition's database has read its log. Calls block on the disk. */
#ifndef TL_STORAGE_POSITION_H
#define TL_STORAGE_POSITION_H
#include "storage/db.h"

/* An empty database is tied to `log` at offset 0. TL_INVALID if it has the data of any other. */
enum tl_status tl_position_claim(struct tl_db *db, const char *log, uint64_t *next_offset,
                                 struct tl_err *err);
/* For what is no batch: tl_ingest moves it in the same write as the data. */
enum tl_status tl_position_move(struct tl_db *db, uint64_t next_offset, struct tl_err *err);

#endif
