/* capture/policy/liveness.h: whether the job is still making progress, and which kernels it ran
 * last. `tlens status` and the hang alerts rest on this. Instants are on the wall clock.
 * Threading: any thread may call tl_liveness_awake. The rest needs one caller at a time, who does
 * not hold the queue's lock. */
#ifndef TL_CAPTURE_POLICY_LIVENESS_H
#define TL_CAPTURE_POLICY_LIVENESS_H
#include "capture/policy/bursts.h"
#include "capture/policy/level.h"

struct tl_liveness {
    uint64_t ended;    /* How many launches have ended. */
    uint64_t ended_ns; /* When that count was last seen to grow. */
};

/* Notes that Python's main thread is running, and so is not stuck in a call. */
void tl_liveness_awake(uint64_t now_ns);
/* Catches up with the launches that were reported since the last call. */
void tl_liveness_update(struct tl_liveness *liveness, const struct tl_bursts *bursts,
                        enum tl_level level, uint64_t now_ns);
/* Fills in all but `timing`, `attached` and `interval_ns`. `records_pending` says that the back end
 * holds records which it has not reported yet. */
struct tl_frame_progress tl_liveness_progress(const struct tl_liveness *liveness,
                                              const struct tl_bursts *bursts, enum tl_level level,
                                              bool records_pending, uint64_t now_ns);
/* What to report while no new progress can be had, given the last. Any thread may call it. */
struct tl_frame_progress tl_liveness_repeat(struct tl_frame_progress last, uint64_t now_ns);

#endif
