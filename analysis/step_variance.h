/* analysis/step_variance.h: estimates how uncertain a run's times are, from how much its own parts
 * differ in time for the same work.
 *
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_STEP_VARIANCE_H
#define TL_ANALYSIS_STEP_VARIANCE_H
#include "analysis/profile_view.h"

/* Each part should hold whole steps, or very many. With fewer than two parts, the result is all 0.
 */
struct tl_step_variance tl_step_variance_of(const struct tl_profile_view *whole,
                                            struct tl_profile_views parts);
/* For a sample that is too short to be cut into parts, such as one burst: the variance that it has
 * if its steps vary as those of `whole` do. */
struct tl_step_variance tl_step_variance_of_sample(const struct tl_profile_view *whole,
                                                   const struct tl_profile_view *sample);

#endif
