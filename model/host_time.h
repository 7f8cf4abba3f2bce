/* model/host_time.h: counters of what a job's host did over a period: GPU idle time by cause, CPU
 * use and garbage collections. It also names causes and stack frames for display.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_MODEL_HOST_TIME_H
#define TL_MODEL_HOST_TIME_H
#include "proto/messages.h"

#define TL_IDLE(name) TL_PB(IDLE_STACK__CAUSE__##name)

enum { TL_IDLE_CAUSES = TL_IDLE(CPU) + 1, TL_GENERATIONS = 3 };

struct tl_process_time {
    uint64_t cpu_ns, cpu_wait_ns, io_wait_ns, major_faults;
};

/* All fields merge by addition. They are stored in this order, so a new one goes at the end. */
struct tl_host_time {
    uint64_t sampled_ns;
    uint64_t idle_ns[TL_IDLE_CAUSES]; /* The parts in which the GPU was not seen to have work. */
    uint64_t samples;                 /* 0 for an imported trace, whose times are exact. */
    uint64_t unprobed_ns;             /* The part in which the GPU could not be asked. */
    struct tl_process_time job, workers;
    uint64_t worker_ns; /* The sampled time, once for each worker of the data loader. */
    uint64_t collections[TL_GENERATIONS], collecting_ns;
    uint64_t throttled_ns, allocator_retries;
};

enum { TL_HOST_COUNTERS = sizeof(struct tl_host_time) / sizeof(uint64_t) };

struct tl_idle_stack_list {
    tl_idle_stack **items;
    size_t count;
};

void tl_host_time_add(struct tl_host_time *into, const struct tl_host_time *from);

const char *tl_idle_cause_name(tl_idle_cause cause);
/* Launching and other Python, which every job has, as against a cause that stops the host. */
bool tl_idle_cause_is_ordinary(size_t cause);
/* The frame that `own_frame` names, as in IdleStack, or else the innermost. NULL if there is none,
 * as when source is withheld. `stack` may be NULL. */
const tl_stack_frame *tl_stack_own_frame(const tl_stack *stack, uint32_t own_frame);
/* Such as "train.py:52", in the arena; "" for NULL. */
const char *tl_stack_frame_text(struct tl_arena *arena, const tl_stack_frame *frame);

#endif
