/* agent/host_samples.h: decodes the samples that a job takes of its Python stack
 * (capture/ipc/host_frame.h), and classifies each by its cause of GPU idle time.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_AGENT_HOST_SAMPLES_H
#define TL_AGENT_HOST_SAMPLES_H
#include "capture/ipc/host_frame.h"
#include "trace/host/stacks.h"

/* What the host did from one instant to another. Free its stacks. */
struct tl_host_span {
    uint64_t start_ns, end_ns;
    struct tl_host_time time;
    struct tl_idle_stacks_builder stacks;
};

/* Reads the samples that follow `head` into two zeroed spans: up to the job's last sign of
 * progress, and after it. Returns false if they are malformed. */
bool tl_host_samples_read(const struct tl_frame_host *head, struct tl_cursor samples,
                          struct tl_host_span spans[2]);

/* Reads the payload of a STACK frame into the arena. Returns false if it is malformed. */
bool tl_stack_frame_read(struct tl_arena *arena, struct tl_cursor payload, tl_stack **stack,
                         uint32_t *own_frame);

#endif
