/* capture/operators/tracer.h: begins and ends traces of operators when the schedule says so, and
 * marks the time in which a trace slowed the job, so that measurements of the job's speed leave it
 * out. It is a part of the controller.
 * Threading: the caller holds the controller's lock, unless a comment says otherwise. */
#ifndef TL_CAPTURE_OPERATORS_TRACER_H
#define TL_CAPTURE_OPERATORS_TRACER_H
#include "capture/policy/bursts.h"

/* The owner sets `bursts`, which is borrowed, and `schedule.share`. */
struct tl_operator_tracer {
    struct tl_bursts *bursts;
    struct tl_operator_schedule schedule;
    bool slows;            /* The open trace does. */
    uint64_t began_ranges; /* The count of PyTorch's ranges as it began. */
};

void tl_operator_tracer_tick(struct tl_operator_tracer *tracer, uint64_t now_ns);
bool tl_operator_tracer_begin(struct tl_operator_tracer *tracer, enum tl_safe_point point,
                              bool slows, uint64_t now_ns);
bool tl_operator_tracer_should_end(const struct tl_operator_tracer *tracer,
                                   enum tl_safe_point point, uint64_t now_ns);
void tl_operator_tracer_end(struct tl_operator_tracer *tracer,
                            uint64_t now_ns); /* Does nothing if no trace is open. */
/* Call it at exit, after the last flush. */
void tl_operator_tracer_finish(struct tl_operator_tracer *tracer, uint64_t now_ns);

/* These two need no lock. The first has the next tick end the trace, if it is still open then. The
 * second tells a thread in the trace whether it has run too long to wait for a mark. */
void tl_operator_tracer_request_end(void);
bool tl_operator_tracer_overran(void);

#endif
