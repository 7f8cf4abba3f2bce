/* agent/capture/process.h: this process as a source. It becomes one when it starts CUDA or has
 * something to report, and again after a fork.
 *
 * The job matters more than its trace: whatever fails, the library says so in one line and lets the
 * job run. It never exits or aborts.
 * Threading: any thread. */
#ifndef TL_AGENT_CAPTURE_PROCESS_H
#define TL_AGENT_CAPTURE_PROCESS_H
#include "agent/capture/queue.h"

#define TL_EXPORT __attribute__((visibility("default")))

struct tl_queue *tl_process_queue(void); /* NULL if it cannot be a source. */
void tl_process_start_timing(void);
#endif
