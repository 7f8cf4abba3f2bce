/* agent/spool.h: keeps batches on disk, one to a file, until the collector acknowledges them. Each
 * batch is known by a sequence number, which the caller assigns in rising order. Buffers belong to
 * the caller.
 * Threading: one caller at a time. Calls block on the disk, so keep them off the event loop. */
#ifndef TL_AGENT_SPOOL_H
#define TL_AGENT_SPOOL_H
#include "base/buf.h"

enum { TL_SPOOL_FORMAT = 1 };

struct tl_spool;

struct tl_spooled {
    uint64_t sequence, size_bytes;
};

/* What the folder held when it was opened. The caller frees `batches.items`. */
struct tl_spool_contents {
    TL_VEC(struct tl_spooled) batches; /* Oldest first. */
    uint64_t next_sequence;            /* Above that of any file in the folder. */
    uint64_t quarantined_bytes;        /* The size of the quarantined files. */
};

/* Makes the folder if needed, and locks it. Returns TL_BUSY if another agent has it, and
 * TL_VERSION, with nothing touched, if it is in another format. The caller owns *out, which is NULL
 * on failure. */
enum tl_status tl_spool_open(const char *dir, struct tl_spool **out,
                             struct tl_spool_contents *contents, struct tl_err *err);
/* After TL_OK the batch will survive power loss. After a failure it is either whole or absent. */
enum tl_status tl_spool_write(struct tl_spool *spool, uint64_t sequence, const struct tl_buf *batch,
                              struct tl_err *err);
/* Fills an empty buffer. TL_IO if the system could not read the file, which may pass. Any other
 * failure is for good: the file is damaged or gone. */
enum tl_status tl_spool_read(struct tl_spool *spool, uint64_t sequence, struct tl_buf *batch,
                             struct tl_err *err);
/* Its file may stay as a spare, until that is reused or the spool closes. The removal is not
 * synced. If a crash brings the batch back, it is sent again, and the collector knows it for a
 * duplicate. */
void tl_spool_remove(struct tl_spool *spool, uint64_t sequence);
/* Keeps the batch's file for inspection, under a name that is never sent. Not synced either. */
void tl_spool_quarantine(struct tl_spool *spool, uint64_t sequence);
/* The size of the quarantined files that are there now. */
enum tl_status tl_spool_measure_quarantine(struct tl_spool *spool, uint64_t *size_bytes,
                                           struct tl_err *err);
void tl_spool_close(struct tl_spool *spool); /* Accepts NULL. */

/* Looks without locking the folder, so it works while an agent has it. */
bool tl_spool_has_batches(const char *dir);

#endif
