/* analysis/hangs/standstill.h: tells from heartbeats whether a whole run stands still, and whether
 * that is a hang or a pause such as a checkpoint.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HANGS_STANDSTILL_H
#define TL_ANALYSIS_HANGS_STANDSTILL_H
#include "analysis/hangs/stopped_ranks.h"

/* A process's part in a standstill. Those before TL_WAITS may have begun it, the likeliest first.
 */
enum tl_part {
    TL_DIED,
    TL_IS_STUCK,
    TL_IS_SILENT,
    TL_ON_HOST,
    TL_NOT_TIMED,
    TL_FINISHED,
    TL_WAITS,
    TL_WORKS,
    TL_PARTS
};

struct tl_standstill {
    uint64_t duration_ns; /* 0 unless no rank works, and a collective or a kernel may hold one. */
    bool has_waiter;      /* A rank is known to be in a collective. */
    bool has_stuck;
    bool has_worker;   /* A rank is working. */
    bool lacks_ranks;  /* Some of its ranks are not traced, and may be working. */
    bool may_be_pause; /* A rank may be busy on its host, while the others wait for it. */
};

/* What a run has shown of its habits. */
struct tl_habits {
    uint64_t step_ns;          /* 0 if it has not reached its loop. */
    uint64_t longest_pause_ns; /* From which it recovered. */
    bool is_saving;            /* A stopped rank has just copied unusually much to its host. */
};

enum tl_part tl_part_of(const tl_source_status *s);
tl_rank_failure *tl_failure_of(struct tl_arena *arena,
                               const tl_source_status *s); /* Of one that died. */
/* How long a run had stood still at its last heartbeat, after the last launch of any source. It is
 * 0 unless a rank, or a process with an unfinished launch, has stopped and not ended well. */
uint64_t tl_stopped_for_ns(tl_source_summary *const *summaries, size_t count);
/* `now_ns` is the collector's wall time. For a run that has ended, the duration is instead
 * `stopped_for_ns`. */
struct tl_standstill tl_standstill_of(struct tl_workers workers, uint32_t world_size,
                                      uint64_t stopped_for_ns, uint64_t now_ns);
/* How long a live run must stand still to count as hung. It is at least `least_ns`. */
uint64_t tl_hang_after_ns(struct tl_standstill still, struct tl_habits habits, uint64_t least_ns);
/* Takes whether each of consecutive windows had any launch. */
uint64_t tl_longest_pause_ns(const bool *is_active, size_t count);
/* From kernels alone, sets the status's hang, without its duration, and its first failure if that
 * shows. */
void tl_describe_standstill(struct tl_arena *arena, struct tl_workers workers,
                            tl_run_status *status);

#endif
