/* bench/sampled_job.h: simulates one process that is timed only in bursts. Its steps are a recorded
 * job's. The capture library's own policy follows their pace and demands bursts, and the real
 * reducer makes its batches.
 *
 * The caller frees the job, which borrows its workload. Threading: main thread only. */
#ifndef TL_BENCH_SAMPLED_JOB_H
#define TL_BENCH_SAMPLED_JOB_H
#include "bench/workload.h"

/* How the job behaves for a while. */
struct tl_job_phase {
    uint64_t length_ns;
    double sizes_from, sizes_until; /* The steps that it draws, as quantiles of their GPU time. */
    double kernels;                 /* The factor on every kernel's time. */
    double waiting;                 /* Each step also waits for this share of the usual step. */
    bool has_routine_bursts;
};

struct tl_sampled_job;

struct tl_sampled_job *tl_sampled_job_new(const struct tl_workload *workload, const char *run,
                                          uint64_t seed,
                                          void (*emit)(void *user, const tl_batch *batch),
                                          void *user);
/* Takes whole steps for at least the phase's length, and then emits all that it has. */
void tl_sampled_job_run(struct tl_sampled_job *job, struct tl_job_phase phase);
void tl_sampled_job_pause(struct tl_sampled_job *job,
                          uint64_t length_ns); /* Within its next step. */
/* Has the job take its pace for slower, whatever it is. */
void tl_sampled_job_report_change(struct tl_sampled_job *job);
bool tl_sampled_job_has_reported_change(const struct tl_sampled_job *job);
void tl_sampled_job_free(struct tl_sampled_job *job);

#endif
