/* capture/collectives/plugin.h: tlens as a profiler plugin of NCCL. It logs each call, puts events
 * around its kernel, and ties that kernel to what it carries.
 * Threading: NCCL calls it on the job's threads and its own, but never for one group on two at
 * once. */
#ifndef TL_CAPTURE_COLLECTIVES_PLUGIN_H
#define TL_CAPTURE_COLLECTIVES_PLUGIN_H
#include "capture/collectives/nccl_abi.h"

extern const struct tl_nccl_plugin TL_NCCL_PLUGIN_V4, TL_NCCL_PLUGIN_V5;

#endif
