/* agent/capture/activity.h: has CUPTI record every kernel, copy and memset, and moves its records
 * into a queue. There is one CUPTI in a process, so this has no handle.
 * Threading: start once; the rest from any thread. */
#ifndef TL_AGENT_CAPTURE_ACTIVITY_H
#define TL_AGENT_CAPTURE_ACTIVITY_H
#include "agent/capture/queue.h"

/* On failure, says why, and CUPTI is left with nothing enabled. */
bool tl_activity_start(struct tl_queue *queue, unsigned *cupti_version, char *why,
                       size_t why_bytes);
/* Collects the buffers whose launches have all finished. */
void tl_activity_flush(void);
/* Collects everything, launches still running included, and ends periodic flushes. False,
 * with a gap queued, if another tool has taken CUPTI meanwhile. */
bool tl_activity_finish(void);
/* From now on, and whether or not it has started, launches get their variants and tags. */
void tl_activity_follow_calls(void);
/* Leaves CUPTI to another tool for the rest of the process, and queues a gap. */
void tl_activity_yield(void);
void tl_activity_forked(void); /* In the child. */

#endif
