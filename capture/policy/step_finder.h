/* capture/policy/step_finder.h: chooses which repeated event ends a job's step, such as an
 * optimizer's step or a wait for the GPU. The hooks report each such event (a "sign") with the
 * place that it came from. One place is chosen as the leader, and only its signs count.
 * docs/capture.md has the rules.
 * Threading: the functions read no clock. One caller at a time for each struct. */
#ifndef TL_CAPTURE_POLICY_STEP_FINDER_H
#define TL_CAPTURE_POLICY_STEP_FINDER_H
#include <stdbool.h>
#include <stdint.h>

/* From the weakest to the strongest. _capture.py repeats them. */
enum tl_step_sign {
    TL_SIGN_JAX,       /* The job has waited for one of JAX's arrays. */
    TL_SIGN_WAIT,      /* It has read a tensor back, or waited for an event, a stream or the GPU. */
    TL_SIGN_GENERATE,  /* `generate` has made a pass through the model. */
    TL_SIGN_OPTIMIZER, /* An optimizer has stepped. */
    TL_SIGN_STATED,    /* It has called tlens.step(). */
    TL_SIGNS
};

enum { TL_STEP_RIVALS_MAX = 32 };

struct tl_step_place {
    enum tl_step_sign sign;
    uint64_t id;
    uint64_t passes, first_ns, last_ns;
};

/* It starts zeroed. */
struct tl_step_finder {
    struct tl_step_place leader; /* There is none while it has no passes. */
    unsigned leaders;            /* How many there have been. */
    /* The places that were passed since the leader last was. Further ones cannot come to lead. */
    struct tl_step_place rivals[TL_STEP_RIVALS_MAX];
    unsigned rival_count;
};

/* Returns whether this ends a step. `id` tells a place from the others with that sign. */
bool tl_step_finder_pass(struct tl_step_finder *finder, enum tl_step_sign sign, uint64_t id,
                         uint64_t now_ns);
/* Whether a burst should run from one of the leader's steps to another. A job that only logs its
 * loss every few seconds would be timed for too long. */
bool tl_step_finder_gives_marks(const struct tl_step_finder *finder);

#endif
