/* collector/analysis/steps.h: how many steps a subject holds, and how long they took. */
#ifndef TL_COLLECTOR_ANALYSIS_STEPS_H
#define TL_COLLECTOR_ANALYSIS_STEPS_H
#include "collector/analysis/comparison.h"

/* From how often its kernels repeat: of the time that was observed, over all GPUs. 0 if no loop
 * shows. */
double tl_steps_seen(const struct tl_subject *subject);
/* By the steps that the job marked, or else by those. */
tl_pace *tl_pace_of(struct tl_arena *arena, const struct tl_subject *subject);
/* Sets both paces of a diff from its comparisons, with steps counted in one way for all. */
void tl_paces_compare(struct tl_arena *arena, const struct tl_comparison *all, size_t count,
                      tl_diff_response *answer);

#endif
