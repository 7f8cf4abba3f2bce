/* capture/collectives/plugin.h: tlens's profiler plugin for NCCL. It logs each NCCL call, puts CUDA
 * events around the call's kernel, and records which collective that kernel performs.
 * Threading: NCCL calls it on the job's threads and its own, but never for one group on two at
 * once. */
#ifndef TL_CAPTURE_COLLECTIVES_PLUGIN_H
#define TL_CAPTURE_COLLECTIVES_PLUGIN_H
#include "capture/collectives/nccl_abi.h"

extern const struct tl_nccl_plugin TL_NCCL_PLUGIN_V4, TL_NCCL_PLUGIN_V5;

#endif
