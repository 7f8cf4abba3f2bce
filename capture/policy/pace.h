/* capture/policy/pace.h: follows how long a job's steps take. It notices when that changes, and
 * measures how much longer they take in bursts. docs/overhead.md explains the figures.
 * Threading: the functions read no clock. One caller at a time for each struct. */
#ifndef TL_CAPTURE_POLICY_PACE_H
#define TL_CAPTURE_POLICY_PACE_H
#include <stdbool.h>
#include <stdint.h>

enum { TL_PACE_SLOTS = 32 };

struct tl_step_sums {
    double steps, total_ns, squares;
};

struct tl_recent_steps {
    struct tl_step_sums in_bursts, others;
    unsigned leaders; /* As in struct tl_step_finder. */
};

/* It starts zeroed. Zero it again when steps can no longer be compared with those before. */
struct tl_pace {
    struct tl_step_sums slot; /* The one that is filling. */
    uint64_t slot_ns;
    struct {
        double step_ns;
        uint64_t start_ns;
    } slots[TL_PACE_SLOTS];  /* The oldest first. */
    unsigned count, at_pace; /* Of slots: all, and the latest that came since the pace changed. */

    struct tl_step_sums untimed, timed; /* Since the pace changed. `timed` has no squares. */
    unsigned bursts;
};

struct tl_pace_change {
    double ratio; /* The new step time over the old; 0 if there is no change. */
    uint64_t began_ns;
};

/* Of the time that timing adds to a step, as a share of it. */
struct tl_cost_bounds {
    double low, high;
};

void tl_step_sums_add(struct tl_step_sums *into, struct tl_step_sums more);

/* Call it a few times a second, with the wall clock. If `bursts_are_cheap`, their steps show the
 * job's pace as well as the others do. */
struct tl_pace_change tl_pace_add(struct tl_pace *pace, struct tl_recent_steps recent,
                                  bool bursts_are_cheap, uint64_t now_ns);
/* Adds a burst of whole steps, which began and ended with the GPU idle. Returns false while there
 * is too little to go by. */
bool tl_pace_measure_cost(struct tl_pace *pace, uint64_t steps, uint64_t length_ns,
                          struct tl_cost_bounds *cost);

#endif
