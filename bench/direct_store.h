/* bench/direct_store.h: a real database that simulated sources write their batches to without any
 * daemon between, and that the handler of `tlens regressions` is asked about.
 *
 * The caller zeroes it, opens `store`, and frees both that and `arena`. After a failure, `rc` and
 * `err` keep it, and later calls do nothing.
 * Threading: main thread only. */
#ifndef TL_BENCH_DIRECT_STORE_H
#define TL_BENCH_DIRECT_STORE_H
#include "storage/store.h"

enum { TL_BATCHES_IN_A_WRITE = 256 };

struct tl_direct_store {
    struct tl_store *store;
    struct tl_arena arena; /* Holds batches and answers. It may be freed after each question. */
    struct tl_ingest_item *items[TL_BATCHES_IN_A_WRITE];
    size_t count;
    enum tl_status rc;
    struct tl_err err;
};

void tl_direct_store_add(void *store, const tl_batch *batch); /* Fits a reducer's `emit`. */
/* It first stores the batches that still wait. */
const tl_regressions_response *tl_direct_store_regressions(struct tl_direct_store *store,
                                                           const char *run);

#endif
