/* capture/steps.h: finds and measures a job's steps, whether or not its launches are being timed.
 * Threading: any thread. */
#ifndef TL_CAPTURE_STEPS_H
#define TL_CAPTURE_STEPS_H
#include "capture/ipc/frame.h"
#include "capture/policy/pace.h"
#include "capture/policy/step_finder.h"

/* Takes a sign of a step, as tl_step_finder_pass does, and returns whether it is a mark. `work` is
 * what the job says that the step did, or 0. `now_ns` is on the monotonic clock. */
bool tl_steps_pass(enum tl_step_sign sign, uint64_t place, double work, uint64_t now_ns);
/* The sign that ends steps now. Weaker ones need not be reported. It takes no lock. */
enum tl_step_sign tl_steps_sign(void);
void tl_steps_add_tokens(uint64_t tokens); /* To the work of a step that the job does not mark. */
/* Call it as a trace of operators begins and ends. Steps that it slowed are left out. */
void tl_steps_set_slowed(bool slowed);
/* Call it as a burst begins and ends. */
void tl_steps_set_in_burst(bool in_burst);

/* These two return the steps since their last call. The job's first few steps are left out as
 * warm-up, and so is any step with a long pause in it, such as a checkpoint. */

/* `now_ns` is on the wall clock. The frame's type is TL_FRAME_STEPS or TL_FRAME_FOUND_STEPS. */
struct tl_frame_steps tl_steps_take(uint64_t now_ns, enum tl_frame_type *type);
/* This also leaves out the steps in which a burst began or ended. */
struct tl_recent_steps tl_steps_take_recent(void);

void tl_steps_forked(void); /* Call it in the child of a fork. */

#endif
