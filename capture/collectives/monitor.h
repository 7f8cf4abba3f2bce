/* capture/collectives/monitor.h: watches for hangs in NCCL. It owns the process's log of NCCL calls
 * (call_log.h), asks the GPU which have finished once the job has made none for some seconds, and
 * sends what is known to the agent.
 * Threading: any thread may lock the log, but must not call CUDA meanwhile. Only the sender thread
 * sends. */
#ifndef TL_CAPTURE_COLLECTIVES_MONITOR_H
#define TL_CAPTURE_COLLECTIVES_MONITOR_H
#include "capture/collectives/call_log.h"
#include "capture/ipc/wire.h"

struct tl_call_log *tl_collectives_lock(void); /* The log is never freed. */
void tl_collectives_unlock(void);
bool tl_collectives_have_groups(void);
/* Sends a GROUPS frame, if the process has any group. Returns false if the connection failed. */
bool tl_collectives_send_groups(struct tl_wire *wire);

#endif
