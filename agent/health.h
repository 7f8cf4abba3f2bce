/* agent/health.h: sums a GPU's readings over the time that one source uses it. Pure. */
#ifndef TL_AGENT_HEALTH_H
#define TL_AGENT_HEALTH_H
#include "agent/nvml.h"
#include "proto/messages.h"

/* Starts zeroed, apart from the first two. */
struct tl_health_log {
    tl_health *health;
    uint64_t since_ns; /* Earlier Xid errors are another job's. */
    struct tl_gpu_reading last;
    double sm_mhz;
};

/* The same reading may be given again. */
void tl_health_add(struct tl_arena *arena, struct tl_health_log *log,
                   const struct tl_gpu_reading *reading);

#endif
