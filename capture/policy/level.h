/* capture/policy/level.h: the levels at which the GPU's tracing library, such as CUPTI, can run,
 * from detached to timing everything. Each level includes those before it, and costs the job more.
 *
 * Moving to or from TL_DETACHED waits for all work on the GPU, and meanwhile blocks every launch of
 * the process. Moves between the other levels wait for nothing. */
#ifndef TL_CAPTURE_POLICY_LEVEL_H
#define TL_CAPTURE_POLICY_LEVEL_H

enum tl_level {
    TL_DETACHED,
    /* Nothing is recorded, but each launch already costs about a microsecond more. */
    TL_ATTACHED,
    /* Launch calls are followed, if the hooks or NVTX ranges need that. It gives a graph's nodes
     * their variants, and keeps other tools from taking the tracing library. */
    TL_FOLLOWING,
    TL_WITHOUT_MEMSETS, /* Kernels and copies are timed. */
    TL_EVERYTHING,      /* Memsets are timed too. */
};

#endif
