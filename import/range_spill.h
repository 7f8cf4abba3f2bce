/* import/range_spill.h: holds ranges of time, and reads them back in order of start. A trace has
 * several for each launch, so all but the latest go to an unnamed temporary file.
 *
 * Ownership: the caller owns the struct and must close it. Ranges are copied.
 * Threading: one caller at a time. Calls block on the disk. */
#ifndef TL_IMPORT_RANGE_SPILL_H
#define TL_IMPORT_RANGE_SPILL_H
#include <stdbool.h>
#include <stdint.h>

#include "base/err.h"
#include "base/mem.h"

struct tl_spilled_range {
    uint64_t start_ns, end_ns;
    uint32_t place, what; /* The caller's. */
};

/* Zero it to start. */
struct tl_range_spill {
    TL_VEC(struct tl_spilled_range) held;
    size_t pieces; /* In the file, which exists if there is one. */
    int fd;
    enum tl_status rc; /* The first failure, after which nothing is added. */
    struct tl_err err;
};

/* A failure is reported by tl_range_spill_read. */
void tl_range_spill_add(struct tl_range_spill *spill, struct tl_spilled_range range);
/* Of ranges that start together, the longest comes first, and then the one with the least `what`.
 * Call it once. */
enum tl_status tl_range_spill_read(struct tl_range_spill *spill,
                                   void (*each)(void *user, const struct tl_spilled_range *range),
                                   void *user, struct tl_err *err);
void tl_range_spill_close(struct tl_range_spill *spill);

#endif
