/* agent/nvml.h: reads GPUs' clocks, throttling and errors from NVML, if the node has it. NVML can
 * block for good on a sick GPU, so a thread of its own does the asking.
 * Threading: the loop's thread. */
#ifndef TL_AGENT_NVML_H
#define TL_AGENT_NVML_H
#include <stdbool.h>
#include <stdint.h>

enum { TL_NVML_XIDS = 16 };

struct tl_nvml;

/* What a GPU does not support stays 0. */
struct tl_gpu_reading {
    uint64_t at_ns;
    unsigned sm_mhz, sm_mhz_max, temperature_c;
    unsigned long long clock_reasons, ecc_corrected, ecc_uncorrected;
    uint64_t xid_count; /* Ever. The latest are kept, each at its count modulo TL_NVML_XIDS. */
    struct {
        uint64_t number, at_ns;
    } xids[TL_NVML_XIDS];
};

struct tl_nvml *tl_nvml_new(uint64_t interval_ns); /* With 0, NVML is never loaded. */
/* A GPU is read for as long as it is asked about. False until it has been. */
bool tl_nvml_latest(struct tl_nvml *nvml, const char *uuid, struct tl_gpu_reading *reading);
void tl_nvml_free(struct tl_nvml *nvml);

#endif
