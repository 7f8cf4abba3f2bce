/* capture/fault.h: names the kernels that may have caused a fatal GPU error.
 * Threading: any thread that does not hold the queue's lock. */
#ifndef TL_CAPTURE_FAULT_H
#define TL_CAPTURE_FAULT_H
#include "capture/policy/launch_stats.h"
#include "capture/queue.h"

/* A fatal GPU error, and the kernels that may have caused it. _capture.py has the same layout. */
struct tl_fault {
    uint64_t unfinished; /* Launches that never ended. */
    char error[128];
    /* The first and the last unfinished launch. If there is none, `first` is the last launch that
     * was made, provided that it was Triton's, and `last` is the last kernel to finish. */
    char first[1024], last[1024];
};

/* Fills in all but `error`. Flush by force first, so that unfinished launches are in `stats`. */
void tl_fault_name_kernels(struct tl_fault *fault, struct tl_queue *queue,
                           const struct tl_launch_stats *stats);

#endif
