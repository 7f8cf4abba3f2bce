/* bench/operator_frames.h: turns a recording's traces of operators back into the frames that its
 * job sent.
 *
 * Threading: main thread only. */
#ifndef TL_BENCH_OPERATOR_FRAMES_H
#define TL_BENCH_OPERATOR_FRAMES_H
#include "bench/workload.h"

/* Sends all of them as one trace, which starts at `start_ns`. Kernels that the workload lacks are
 * left out. */
bool tl_operator_frames_send(const struct tl_workload *workload, struct tl_wire *wire,
                             uint64_t start_ns);

#endif
