/* bench/live_ranks.h: makes the heartbeats of a simulated hung job, and diagnoses them as
 * `tlens status` and the hang alert do. They are those that a collector would hold a minute after
 * the ranks stopped, and are made through the capture library's log of calls and the agent's reader
 * of frames.
 * Ownership: results live in the arena. Threading: no shared state. */
#ifndef TL_BENCH_LIVE_RANKS_H
#define TL_BENCH_LIVE_RANKS_H
#include "capture/collectives/call_log.h"
#include "proto/messages.h"

enum tl_rank_fate { TL_RANK_LIVES, TL_RANK_IS_KILLED, TL_RANK_FALLS_SILENT };

struct tl_stopped_rank {
    uint32_t rank, world_size;
    enum tl_rank_fate fate;
    bool is_between_bursts;
    const char *running; /* The kernel that its GPU is in, or NULL. */
};

/* The log's calls have their stages. */
tl_source_summary *tl_stopped_rank_summary(struct tl_arena *arena, struct tl_stopped_rank rank,
                                           struct tl_call_log *log);
/* `summaries` are in order of rank. The status gets a hang only if the alert would have fired. */
void tl_stopped_ranks_judge(struct tl_arena *arena, tl_source_summary *const *summaries,
                            size_t count, tl_run_status *status);

#endif
