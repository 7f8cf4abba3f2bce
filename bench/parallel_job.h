/* bench/parallel_job.h: simulates a job whose ranks are in tensor, pipeline and data groups, with
 * one fault, and reduces its launches to batches.
 *
 * A collective ends a little after its last rank has come. GPUs differ by up to 2 % either way,
 * groups' links by up to 5 %, and each host has a clock of its own, which drifts.
 *
 * Threading: no shared state. */
#ifndef TL_BENCH_PARALLEL_JOB_H
#define TL_BENCH_PARALLEL_JOB_H
#include "proto/messages.h"

enum tl_job_fault {
    TL_NO_FAULT,
    TL_SLOW_GPU,      /* The rank's kernels take `size` times as long. */
    TL_SLOW_HALF,     /* So do those of every other copy of the model. */
    TL_SLOW_LINK,     /* So do the rank's transfers to other hosts. */
    TL_LATE_HOST,     /* Its host adds so much to its passes that they do. */
    TL_BUSY_EXPERT,   /* Its experts' kernels do. */
    TL_HEAVY_STAGE,   /* Its pipeline stage has one more layer. */
    TL_MOVING_PAUSES, /* In each step, some rank's host stops for `size` - 1 of a step. */
    TL_JOB_FAULTS
};

struct tl_parallel_job {
    const char *run;
    uint32_t tensor, stages, copies; /* The ranks are their product. A tensor group is one host. */
    uint64_t start_ns, length_ns, seed;
    /* Collectives have their groups and sizes, and hosts' clocks are hours apart, as in traces.
     * Otherwise the clocks are corrected, as in live capture. */
    bool is_imported;
    bool has_plugin; /* A live job then has groups and sizes too, and otherwise only names. */
    enum tl_job_fault fault;
    uint32_t rank;
    double size;
};

/* `emit` borrows each batch for the call. Returns the mean time of a step. */
double tl_parallel_job_run(const struct tl_parallel_job *job,
                           void (*emit)(void *user, const tl_batch *batch), void *user);
/* Whether the stragglers name the job's fault and its ranks, and nothing else. */
bool tl_parallel_job_is_named(const struct tl_parallel_job *job, tl_straggler *const *found,
                              size_t count);

#endif
