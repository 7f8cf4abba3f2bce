/* bench/recorded_job.h: workloads for real jobs whose sizes vary from step to step, read from the
 * archives of their runs.
 *
 * Such a workload holds whole steps. Each launch's recorded times become its means. Its spread is
 * the one that its code shows between launches of the same size after the same kernel.
 *
 * The caller owns the workload. Paths live in the given arena.
 * Threading: main thread only. */
#ifndef TL_BENCH_RECORDED_JOB_H
#define TL_BENCH_RECORDED_JOB_H
#include "bench/workload.h"

struct tl_recorded_job {
    const char *name;
    const char *last; /* A step ends with the launches whose name contains this. */
};

extern const struct tl_recorded_job TL_FINETUNE, TL_RAGGED, TL_SERVE;
extern const struct tl_recorded_job *const TL_RECORDED_JOBS[3]; /* All of those. */

/* The job whose name is that of the archive's folder, or NULL. */
const struct tl_recorded_job *tl_recorded_job_of(const char *path);
/* Lists the archives of the job's identical runs, which are in `folder`/NAME. */
enum tl_status tl_recorded_find(const struct tl_recorded_job *job, const char *folder,
                                struct tl_arena *arena, struct tl_strings *paths,
                                struct tl_err *err);
/* Adds one archive's steps, apart from its warm-up, to `workload`, which starts zeroed. */
enum tl_status tl_recorded_add(struct tl_workload *workload, const struct tl_recorded_job *job,
                               const char *path, struct tl_err *err);

#define TL_RECORDED_FOLDER "recordings/field"

#endif
