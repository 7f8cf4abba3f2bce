/* storage/internal/committed.h: the file db/COMMITTED, which records a database's last synced
 * write, so that lost writes can be detected.
 *
 * RocksDB cannot tell a log that a crash cut short from one that lost its end later. So after each
 * synced write, the write's sequence number also goes into this file. The file is not synced. After
 * a power cut it may be behind, but it is never ahead.
 * Threading: any thread, apart from opening and closing. Calls block on the disk. */
#ifndef TL_STORAGE_INTERNAL_COMMITTED_H
#define TL_STORAGE_INTERNAL_COMMITTED_H
#include <stdint.h>

#include "base/err.h"

/* All is 0 if the file is absent or unreadable. */
struct tl_committed {
    uint64_t sequence;
    /* When the database was last opened, RocksDB needed the logs from the number `logs_from` on,
     * and the first of those was `first_log`. */
    uint64_t logs_from, first_log;
};

struct tl_committed_file;

/* `path` is the folder of RocksDB's files. */
struct tl_committed tl_committed_read(const char *path);
/* Call it just before RocksDB is opened. That changes which logs are needed, so this withdraws what
 * the file says of them, and a crash cannot leave it wrong. The caller owns *out, also on
 * failure. */
enum tl_status tl_committed_open(const char *path, struct tl_committed_file **out,
                                 struct tl_err *err);
/* Call it once RocksDB is open, and before the first note. */
void tl_committed_set_logs(struct tl_committed_file *file, uint64_t logs_from, uint64_t first_log);
void tl_committed_note(struct tl_committed_file *file, uint64_t sequence);
void tl_committed_close(struct tl_committed_file *file); /* Accepts NULL. */

#endif
