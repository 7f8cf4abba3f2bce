/* A job counts as stopped after ten seconds without a sign of life. */
#include "capture/policy/liveness.h"

#define STOPPED_NS UINT64_C(10000000000)

static _Atomic uint64_t awake_ns;

void tl_liveness_awake(uint64_t now_ns)
{
    awake_ns = now_ns;
}

/* A sign of life from before the clock was put back would hide a hang until the clock caught up. */
static uint64_t unless_future(uint64_t sign_ns, uint64_t now_ns)
{
    return sign_ns > now_ns + STOPPED_NS ? 0 : sign_ns;
}

void tl_liveness_update(struct tl_liveness *liveness, const struct tl_bursts *bursts,
                        enum tl_level level, uint64_t now_ns)
{
    struct tl_launch_stats *stats = bursts->stats;
    tl_queue_lock(bursts->queue);
    if (stats->ended != liveness->ended || liveness->ended_ns > now_ns + STOPPED_NS)
        *liveness = (struct tl_liveness){.ended = stats->ended, .ended_ns = now_ns};
    /* A job that passes marks long after its last launch ended is not stuck in a kernel. */
    if (unless_future(tl_marks_last_ns(), now_ns) > liveness->ended_ns + STOPPED_NS ||
        level == TL_DETACHED)
        stats->progress.unfinished = 0;
    tl_queue_unlock(bursts->queue);
}

static uint64_t latest(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

/* Returns when the job stopped, or 0 if it has not. While launches are timed, they are the sign of
 * life. Otherwise the signs are marks, and a main thread that is running. */
static uint64_t stopped_since(const struct tl_liveness *liveness, const struct tl_bursts *bursts,
                              enum tl_level level, bool records_pending, uint64_t now_ns)
{
    if (liveness->ended == 0 || records_pending)
        return 0;
    /* Until a burst has seen a launch, the last that was timed may be from long ago. */
    bool awaits_launch = bursts->open && bursts->sampled == TL_FRAME_ALL_SAMPLED &&
                         liveness->ended_ns < bursts->began_ns;
    if (level >= TL_WITHOUT_MEMSETS && !awaits_launch)
        return now_ns > liveness->ended_ns + STOPPED_NS ? liveness->ended_ns : 0;
    uint64_t life_ns = latest(liveness->ended_ns, unless_future(tl_marks_last_ns(), now_ns));
    uint64_t timeout_ns = STOPPED_NS + 2 * tl_bursts_mark_interval_ns(bursts);
    uint64_t quiet_from_ns = latest(life_ns, unless_future(awake_ns, now_ns));
    return tl_marks_last_ns() > 0 && now_ns > quiet_from_ns + timeout_ns ? life_ns : 0;
}

struct tl_frame_progress tl_liveness_progress(const struct tl_liveness *liveness,
                                              const struct tl_bursts *bursts, enum tl_level level,
                                              bool records_pending, uint64_t now_ns)
{
    tl_queue_lock(bursts->queue);
    struct tl_frame_progress progress = bursts->stats->progress;
    progress.cost = tl_budget_cost(&bursts->stats->budget);
    tl_queue_unlock(bursts->queue);
    progress.at_ns = now_ns;
    if (level == TL_DETACHED)
        progress.unfinished = 0;
    progress.stopped_ns = progress.unfinished > 0
                              ? liveness->ended_ns
                              : stopped_since(liveness, bursts, level, records_pending, now_ns);
    return progress;
}

struct tl_frame_progress tl_liveness_repeat(struct tl_frame_progress last, uint64_t now_ns)
{
    if (last.stopped_ns == 0 && now_ns > last.at_ns + STOPPED_NS) {
        last.stopped_ns = last.at_ns;
        last.timing = TL_FRAME_STAYING_OUT; /* So that it is not taken to have an idle GPU. */
    }
    last.at_ns = now_ns;
    return last;
}
