/* bench/all_reduces.h: makes a recorded job of one GPU a rank of a data-parallel one.
 *
 * The recordings with NCCL share one GPU over sockets, so their times mean little. These
 * all-reduces are made up: one of 25 MB, as in DDP, after every 200 launches of a step.
 *
 * Threading: main thread only. */
#ifndef TL_BENCH_ALL_REDUCES_H
#define TL_BENCH_ALL_REDUCES_H
#include "bench/workload.h"

/* The workload must know its steps. */
void tl_all_reduces_add(struct tl_workload *workload, uint32_t ranks);
/* Sends the counters of the workload's group, and the heartbeat that carries them, as they are
 * after `launches`. */
bool tl_all_reduces_send_progress(const struct tl_workload *workload, struct tl_wire *wire,
                                  uint32_t rank, uint64_t launches, uint64_t at_ns);

#endif
