/* agent/host_frames.h: reduces a source's samples of its host. Each HOST frame gives counters for a
 * window, with idle time by cause. Its stacks are held, and go out now and then as an event.
 * Threading: the loop's thread. */
#ifndef TL_AGENT_HOST_FRAMES_H
#define TL_AGENT_HOST_FRAMES_H
#include "agent/source_clock.h"
#include "base/buf.h"
#include "trace/host/stacks.h"

/* Zero it to start. */
struct tl_host_reducer {
    struct tl_idle_stacks_builder stacks;
    struct tl_host_time held,
        sent;                  /* Of the stacks that are held, and of the last that went out. */
    uint64_t start_ns, end_ns; /* Of those that are held. */
    unsigned doublings;        /* Of the time for which stacks are held. */
    double events_spent;       /* A leaky bucket. */
    uint64_t peak_memory_bytes;
};

struct tl_host_output {
    ProtobufCBinaryData source; /* Its id. */
    struct tl_sink sink;
    const struct tl_source_clock *clock; /* Events come to the sink already converted by it. */
};

/* Takes the payload of a HOST frame, and returns false if it is malformed. `time` belongs in the
 * window of `at_ns`. */
bool tl_host_reducer_take(struct tl_host_reducer *reducer, struct tl_cursor payload,
                          struct tl_host_output output, struct tl_host_time *time, uint64_t *at_ns);
/* Emits the stacks that are held, and frees them. Call it at the source's end. */
void tl_host_reducer_flush(struct tl_host_reducer *reducer, struct tl_host_output output);

/* Reads the payload of a STACK frame into the arena. Returns false if it is malformed. */
bool tl_stack_frame_read(struct tl_arena *arena, struct tl_cursor payload, tl_stack **stack,
                         uint32_t *own_frame);

#endif
