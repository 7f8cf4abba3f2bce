/* capture/cupti/probe.h: asks NVIDIA's driver whether a GPU has work. It implements
 * capture/gpu_probe.h.
 * Threading: as in gpu_probe.h. */
#ifndef TL_CAPTURE_CUPTI_PROBE_H
#define TL_CAPTURE_CUPTI_PROBE_H
#include "capture/gpu_probe.h"

extern const struct tl_gpu_probe tl_cuda_probe;

#endif
