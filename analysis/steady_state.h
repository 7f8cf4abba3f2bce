/* analysis/steady_state.h: picks the parts of a long run that show its ordinary loop, and leaves
 * out start-up, evaluation and checkpoints. It also picks the evaluations, and says how well a
 * sampled run's bursts stand for the whole. A part is a view of one time range.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_STEADY_STATE_H
#define TL_ANALYSIS_STEADY_STATE_H
#include "analysis/profile_view.h"

/* The parts in which the GPUs had work. */
struct tl_profile_views tl_active_parts(struct tl_arena *arena, struct tl_profile_views parts);
/* The active parts that launch the same mix of kernels as most do. */
struct tl_profile_views tl_usual_phase(struct tl_arena *arena, struct tl_profile_views parts);
/* The parts of the usual phase that hold no long pause. */
struct tl_profile_views tl_steady_parts(struct tl_arena *arena, struct tl_profile_views parts);
/* The active parts with neither a backward pass nor an optimizer, if `training` has either. */
struct tl_profile_views tl_evaluation_parts(struct tl_arena *arena, struct tl_profile_views parts,
                                            const struct tl_profile_view *training);
/* How well a sampled run's bursts stand for the whole run, judged by how much they differ. Pass
 * `left_out` if the run is judged by its steady parts alone. */
struct tl_burst_uncertainty tl_uncertainty_of_bursts(struct tl_arena *arena,
                                                     struct tl_profile_views parts, bool left_out);

#endif
