/* capture/collectives/stream_events.h: puts a CUDA event before and after each NCCL call's kernel,
 * to ask later whether the kernel has started or finished. Unlike CUPTI's records, that also works
 * between bursts.
 *
 * A call is known by its order, as in call_log.h, and takes over the events of the call that it
 * replaces in that log. Events are never destroyed. Only the first CUDA context that is seen gets
 * any.
 * Threading: any thread in which CUDA may be called, with no lock held, since the driver can block.
 */
#ifndef TL_CAPTURE_COLLECTIVES_STREAM_EVENTS_H
#define TL_CAPTURE_COLLECTIVES_STREAM_EVENTS_H
#include "capture/collectives/call_log.h"

/* The stream must not be capturing a graph. Returns false if nothing was recorded. */
bool tl_stream_events_record(uint64_t order, bool is_end, void *stream);
bool tl_stream_is_capturing(void *stream); /* True if in doubt. */
/* Call it on a thread of tlens's own, before it asks. Asking would otherwise spoil the capture of a
 * graph on any other thread. Returns false if that thread must not ask. */
bool tl_stream_events_prepare_thread(void);
/* Sets *stage for a watched call. Returns false if the GPU has failed. */
bool tl_stream_events_ask(uint64_t order, enum tl_call_watch watch, uint8_t *stage);

#endif
