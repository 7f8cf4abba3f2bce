/* bench/hung_job.h: simulates a training in tensor, pipeline and data groups until a planted fault
 * has blocked every rank. It then writes each rank's flight-recorder dump and reads those as `tlens
 * import` does, or else makes the ranks' heartbeats, and scores the diagnosis. Threading: one
 * caller at a time for each folder. */
#ifndef TL_BENCH_HUNG_JOB_H
#define TL_BENCH_HUNG_JOB_H
#include "proto/messages.h"

enum tl_hang_fault {
    TL_HOST_STOPS,
    TL_RANK_DIES, /* It leaves no dump. Live, it is killed or falls silent. */
    TL_GPU_STOPS,
    TL_WRONG_SIZE,
    TL_WRONG_KIND,
    TL_WRONG_ORDER,
    TL_SKIPS_A_CALL,
    TL_ADDS_A_CALL,
    TL_LINK_FAILS, /* One call never finishes, on any of its ranks. */
    TL_HANG_FAULTS
};

extern const char *const TL_HANG_FAULT_NAMES[TL_HANG_FAULTS];

struct tl_hung_job {
    uint32_t tensor, pipeline, data; /* The groups' sizes, each at least 2. */
    enum tl_hang_fault fault;
    bool is_live; /* Half of such jobs hang between bursts. The next two fields are for dumps. */
    bool records_starts; /* As with TORCH_NCCL_ENABLE_TIMING. */
    double dumps_lost;   /* The share of the other ranks whose dumps are missing. */
    uint64_t seed;
    const char *folder; /* For scratch files. */
};

enum tl_hang_score {
    /* The culprit alone, and the right kind. For a failed link: just the ranks that it holds. */
    TL_NAMED,
    TL_NARROWED, /* The culprit is among several ranks that are named. */
    TL_UNTOLD,
    TL_MISLED, /* Ranks are named, and the culprit is not among them. */
    TL_HANG_SCORES
};

/* *status is made in the arena, and has its causes. */
enum tl_hang_score tl_hung_job_run(struct tl_arena *arena, struct tl_hung_job setup,
                                   tl_run_status **status);

#endif
