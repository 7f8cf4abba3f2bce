/* collector/usage_refresh.h: keeps each run's cached totals for `tlens fleet` (its usage file) up
 * to date in the background, so that the command finds them ready. It also removes the cached
 * files that no run needs any more.
 * Threading: the loop's thread. A pass runs on a worker, one at a time. */
#ifndef TL_COLLECTOR_USAGE_REFRESH_H
#define TL_COLLECTOR_USAGE_REFRESH_H
#include <stdatomic.h>
#include <uv.h>

#include "collector/query_service.h"

/* Starts zeroed, and must outlive the loop. */
struct tl_usage_refresh {
    atomic_bool stopping; /* Set it to end a pass. */
    uint64_t due_ns;      /* Of the next pass, by the steady clock. */
    uint64_t checked_ns;  /* When the last whole pass began, by the wall clock. */
    struct tl_err last_error;

    /* Fixed while a pass runs. */
    uv_work_t work;
    struct tl_store *store; /* NULL between passes. */
    const struct tl_clock *clock;
    struct tl_query_settings settings;
    uint64_t began_ns; /* By the steady clock. */
};

/* Starts a pass if one is due, which borrows the store and the clock. */
void tl_usage_refresh_tick(struct tl_usage_refresh *refresh, uv_loop_t *loop,
                           struct tl_store *store, const struct tl_clock *clock,
                           const struct tl_query_settings *settings);

#endif
