/* agent/host_reducer.h: collects a source's host samples, which show why its GPU was idle, and
 * decides when to pass them on. Counters are added to their time window at once. Python stacks are
 * held, and emitted now and then as one event.
 *
 * Samples after the job's last sign of progress wait until there is another. So neither the end of
 * a job nor a hang counts as a cause of its loop's idle time. Threading: the loop's thread. */
#ifndef TL_AGENT_HOST_REDUCER_H
#define TL_AGENT_HOST_REDUCER_H
#include "agent/host_samples.h"
#include "agent/source_clock.h"

/* Zero it to start. */
struct tl_host_reducer {
    struct tl_host_span stalled; /* Since the last sign of progress. */
    struct tl_host_span held;    /* Its counters have gone out, and its stacks have not. */
    struct tl_host_time sent;    /* Of the last stacks that went out. */
    unsigned doublings;          /* Of the time for which stacks are held. */
    double events_spent;         /* A leaky bucket. */
    uint64_t peak_memory_bytes;
};

struct tl_host_output {
    ProtobufCBinaryData source; /* Its id. */
    struct tl_sink sink;
    /* Gets the sink's `user`. The time belongs in the window of `at_ns`. */
    void (*add_time)(void *user, uint64_t at_ns, const struct tl_host_time *time);
    const struct tl_source_clock *clock; /* All instants go out converted by it. */
};

/* Takes the payload of a HOST frame, and returns false if it is malformed. */
bool tl_host_reducer_take(struct tl_host_reducer *reducer, struct tl_cursor payload,
                          struct tl_host_output output);
/* Emits the stacks that are held, and frees all. Call it at the source's end. */
void tl_host_reducer_finish(struct tl_host_reducer *reducer, struct tl_host_output output);

#endif
