/* collector/analysis/noise.h: how much identical runs differ, and what is too small to report.
 * Variances are of a logarithm, for one run. docs/judging.md says where the figures come from. */
#ifndef TL_COLLECTOR_ANALYSIS_NOISE_H
#define TL_COLLECTOR_ANALYSIS_NOISE_H
#include "collector/analysis/comparison.h"

/* Fractions. */
struct tl_thresholds {
    double slowdown;  /* Of a kernel, or of a job's GPU time. */
    double straggler; /* Of a rank against its peers. */
};

#define TL_THRESHOLDS_DEFAULT ((struct tl_thresholds){0.02, 0.035})
#define TL_COST_SHARE_MIN 0.001 /* Of GPU time, for a kernel's change. */

/* A kernel whose code has `changed` has a reason to differ, and needs less proof. */
double tl_noise_of_kernel(const struct tl_subject *subject, const struct tl_subject_kernel *kernel,
                          bool changed);
/* The same between two parts of one run. */
double tl_noise_within_run(const struct tl_subject_kernel *kernel);
/* Of the whole time, through idle GPUs, communication and copies. */
double tl_noise_of_waiting(const struct tl_subject *subject);
/* What sampling adds to a comparison: of waiting, or else of added work. */
double tl_noise_of_sampling(const struct tl_comparison *c, bool waiting);

#endif
