/* bench/host_frames.h: samples of the host, as a job's sampler would send them.
 *
 * Recordings hold only what the agent made of the samples, so these are made up: 100 a second, half
 * of them with an idle GPU and a stack of 31 frames, on one of 40 lines of a model.
 *
 * Threading: main thread only. */
#ifndef TL_BENCH_HOST_FRAMES_H
#define TL_BENCH_HOST_FRAMES_H
#include "capture/ipc/wire.h"

#define TL_HOST_FRAME_NS UINT64_C(2000000000)

/* Sends the samples of TL_HOST_FRAME_NS from `start_ns` on, which is also their seed. */
bool tl_host_frame_send(struct tl_wire *wire, uint64_t start_ns);

#endif
