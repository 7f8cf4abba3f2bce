/* trace/reduce/slowed.h: corrects the GPU's idle time for periods in which a trace of operators
 * slowed the job, so that the job does not seem slower than it is. The launches of that time are
 * real, and count. The GPU's idle time between them is not the job's own, so it is replaced by what
 * was usual just before.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_SLOWED_H
#define TL_TRACE_REDUCE_SLOWED_H
#include "model/profile.h"

/* Zero it to start. */
struct tl_slowed {
    uint64_t start_ns, end_ns;
    struct tl_busy_time usual; /* Of the last few seconds that were not slowed. */
    uint64_t left_out_ns;      /* Idle time that was not counted. */
    bool was_slowed;           /* The last launch was. */
};

/* An `end_ns` of 0 means that the time has not ended yet. */
void tl_slowed_set(struct tl_slowed *slowed, uint64_t start_ns, uint64_t end_ns);
/* Call it for each launch, in order. If the launch was slowed, it corrects `activity` and returns
 * true. */
bool tl_slowed_correct(struct tl_slowed *slowed, const struct tl_launch *launch,
                       struct tl_busy_time *activity);

#endif
