/* analysis/host/idle_causes.h: splits the GPU idle time of a profile view by cause, and finds the
 * source line at which each cause has the most time.
 *
 * Kernels' times say how long the GPU was idle, and samples of the host say why. So the causes
 * never add up to more than the idle time.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HOST_IDLE_CAUSES_H
#define TL_ANALYSIS_HOST_IDLE_CAUSES_H
#include "analysis/profile_view.h"

struct tl_idle_causes {
    bool is_known; /* If not, the host was sampled too little, and the rest is 0. */
    bool at_most;  /* As in HostReport. */
    double idle_ns[TL_IDLE_CAUSES];
    double error_ns[TL_IDLE_CAUSES];      /* The standard error that sampling gives each. */
    double unexplained_ns, idle_error_ns; /* The second is the error of all causes together. */
};

struct tl_idle_causes tl_idle_causes_of(const struct tl_profile_view *view);

/* The view's stacks, each once and costliest first. */
struct tl_idle_stack_list tl_idle_stacks_of(struct tl_arena *arena,
                                            const struct tl_profile_view *view);

/* A short run's counters include warm-up that its view leaves out. A cause that none of the view's
 * stacks have belongs there. */
bool tl_idle_cause_lies_outside(const struct tl_profile_view *view,
                                struct tl_idle_stack_list stacks, tl_idle_cause cause);

/* Where a cause has the most time. Either frame may be NULL. */
struct tl_idle_place {
    const tl_stack_frame *own;   /* In the user's own files. */
    const tl_stack_frame *inner; /* Beneath that, if one line there has most of its time. */
};

/* With stacks of a base, it is the place that gained the most: `base_weight` is the share of the
 * cause's time that the base had too. Otherwise pass an empty list. */
struct tl_idle_place tl_idle_place_of(struct tl_arena *arena, struct tl_idle_stack_list stacks,
                                      tl_idle_cause cause, struct tl_idle_stack_list base,
                                      double base_weight);

#endif
