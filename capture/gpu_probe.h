/* capture/gpu_probe.h: asks a GPU's driver whether it has work, with no tracing library.
 * cupti/probe.c fills it in for NVIDIA.
 * Threading: as each function says. */
#ifndef TL_CAPTURE_GPU_PROBE_H
#define TL_CAPTURE_GPU_PROBE_H
#include <stdbool.h>

#include "capture/ipc/host_frame.h"

struct tl_gpu_probe {
    /* On a thread of the job's: its GPU is the one to ask from now on. */
    void (*follow_this_thread)(void);
    /* On one thread of ours alone: the state of that GPU's default stream. It may block while the
     * driver is busy. */
    enum tl_frame_gpu_state (*ask)(void);
    /* On any thread. While more calls have had `true` than `false`, the driver is not asked. It
     * waits a moment for a question that is under way. */
    void (*suspend)(bool suspends);
};

#endif
