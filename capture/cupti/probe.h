/* capture/cupti/probe.h: gpu_probe.h for NVIDIA's driver.
 * Threading: as in gpu_probe.h. */
#ifndef TL_CAPTURE_CUPTI_PROBE_H
#define TL_CAPTURE_CUPTI_PROBE_H
#include "capture/gpu_probe.h"

extern const struct tl_gpu_probe tl_cuda_probe;

#endif
