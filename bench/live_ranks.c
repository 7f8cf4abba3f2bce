/* Every rank stops at the same moment, after steps of two seconds without a pause. */
#include "bench/live_ranks.h"

#include <stdlib.h>

#include "agent/collective_frames.h"
#include "analysis/hangs/live_calls.h"
#include "analysis/hangs/standstill.h"
#include "base/clock.h"
#include "collector/policies.h"

#define STOPPED_NS TL_HOUR
/* Alerts are evaluated every five seconds, so this is the last cycle that is sure to be in time. */
#define NOW_NS (STOPPED_NS + 55 * TL_SECOND)

static tl_source_progress *progress_of(struct tl_arena *arena, struct tl_stopped_rank rank,
                                       struct tl_call_log *log)
{
    static _Thread_local char payload[TL_CALL_LOG_FRAME_BYTES_MAX];
    tl_source_progress progress = TL_PB(PROGRESS__INIT);
    struct tl_source_groups groups = {0};
    progress.timing = rank.is_between_bursts ? TL_PB(PROGRESS__TIMING__IN_STRETCHES) : 0;
    if (rank.fate == TL_RANK_LIVES) {
        tl_call_log_report(log);
        progress.stopped_ns = STOPPED_NS;
        progress.unfinished = rank.running != NULL && !rank.is_between_bursts;
        progress.running = progress.unfinished > 0 ? (char *)rank.running : "";
    }
    if (!tl_source_groups_take(&groups, tl_cursor_of(payload, tl_call_log_pack(log, payload))))
        abort();
    tl_source_groups_put(&groups, &progress);
    tl_source_progress *kept = tl_message_copy(arena, &progress);
    tl_arena_free(&groups.arena);
    return kept;
}

tl_source_summary *tl_stopped_rank_summary(struct tl_arena *arena, struct tl_stopped_rank rank,
                                           struct tl_call_log *log)
{
    tl_source_summary *summary = TL_NEW(arena, source_summary);
    summary->source = TL_NEW(arena, source);
    summary->source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    summary->source->rank = rank.rank;
    summary->source->world_size = rank.world_size;
    summary->launches_seen = 1;
    summary->end_ns = STOPPED_NS;
    summary->end = rank.fate == TL_RANK_IS_KILLED ? TL_PB(SOURCE__END__DISCONNECTED) : 0;
    summary->progress = progress_of(arena, rank, log);
    summary->progress->at_ns = summary->arrived_ns =
        rank.fate == TL_RANK_LIVES ? NOW_NS : STOPPED_NS;
    return summary;
}

void tl_stopped_ranks_judge(struct tl_arena *arena, tl_source_summary *const *summaries,
                            size_t count, tl_run_status *status)
{
    status->live = true;
    struct tl_workers workers = tl_find_hang(arena, summaries, count, NOW_NS, status);
    struct tl_standstill still = tl_standstill_of(workers, (uint32_t)count, 0, NOW_NS);
    uint64_t least_ns = tl_policy_of(&(struct tl_policies){0}, TL_NEW(arena, run)).hang_ns;
    if (still.duration_ns <
        tl_hang_after_ns(still, (struct tl_habits){.step_ns = 2 * TL_SECOND}, least_ns))
        return;
    if (!tl_diagnose_live_calls(arena, workers, status))
        tl_describe_standstill(arena, workers, status);
    status->hang->duration_ns = still.duration_ns;
}
