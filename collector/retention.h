/* collector/retention.h: periodically removes data that is too old, and what
 * collector/size_plan.h chooses when the database, or one team's part of it, is too large.
 * Pinned and live runs are never
 * removed.
 * Threading: the loop's thread. A pass runs on a worker, one at a time. */
#ifndef TL_COLLECTOR_RETENTION_H
#define TL_COLLECTOR_RETENTION_H
#include <stdatomic.h>
#include <uv.h>

#include "base/options.h"
#include "collector/quotas.h"
#include "storage/store.h"

struct tl_retention_limits {
    uint64_t keep_raw_ns, keep_windows_ns, keep_runs_ns, size_bytes_max; /* 0 for no limit. */
};

/* How far the wall clock has jumped ahead since the collector started. That time does not count
 * towards the age of what arrived before `landed_ns`. */
struct tl_clock_jump {
    uint64_t length_ns, landed_ns;
};

/* Starts zeroed, and must outlive the loop. */
struct tl_retention {
    struct tl_retention_limits configured; /* A reload may change them at any time. */
    uint64_t interval_ns;
    struct tl_quotas *quotas; /* Has the teams' limits, and is told their sizes. It may be NULL. */
    struct tl_option options[6];

    uint64_t due_ns; /* Of the next pass, by the steady clock. Set it to 0 to hurry one. */
    uint64_t storing_since_ns; /* By the steady clock. 0 while the collector refuses batches. */
    atomic_bool stopping;      /* Set it to end a pass after the run that it is working on. */
    uint64_t wall_offset_ns;   /* The wall clock minus the steady one, at the last tick. */
    struct tl_clock_jump jump;

    /* What the last pass found. */
    _Atomic uint64_t size_bytes;
    atomic_bool is_over_size; /* And no removal can help that. */

    /* Fixed while a pass runs. */
    uv_work_t work;
    struct tl_store *store; /* NULL between passes. */
    const struct tl_clock *clock;
    struct tl_retention_limits limits;
    uint64_t pass_began_ns; /* By the wall clock. */
    struct tl_clock_jump pass_jump;
    bool may_remove_lost; /* Whether a run whose sources are lost counts as ended. */
};

/* Sets the defaults, and returns a table of options that write into `retention`. */
const struct tl_option *tl_retention_options(struct tl_retention *retention);
/* Starts a pass if one is due, which borrows the store and the clock. Call it often, so that it
 * learns how long the collector has been storing batches without a break. */
void tl_retention_tick(struct tl_retention *retention, uv_loop_t *loop, struct tl_store *store,
                       const struct tl_clock *clock, bool is_storing);

#endif
