/* A fake libcuda, with two GPUs and only the calls that tlens makes. As the real one does, cuInit
 * loads the library that CUDA_INJECTION64_PATH names. See fakes.h. */
#include "tests/fakes/fakes.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAUSE_NS = 1000 };

void (*_Atomic fake_tracer)(const struct fake_work *work);
void (*_Atomic fake_on_version_call)(void);
_Atomic bool fake_hung;
_Atomic int fake_error;
static _Atomic uint64_t clock_ns;
static atomic_bool is_busy;

CUresult cuInit(unsigned Flags)
{
    (void)Flags;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;

    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path != NULL ? dlopen(path, RTLD_NOW) : NULL;
    void *entry = library != NULL ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialize)(void);
    memcpy(&initialize, &entry, sizeof entry);
    if (initialize != NULL)
        initialize();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    void (*told)(void) = fake_on_version_call;
    if (told != NULL)
        told();
    *driverVersion = 13000;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    while (fake_hung)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    (void)hStream;
    return fake_error != 0        ? (CUresult)fake_error
           : fake_hung || is_busy ? CUDA_ERROR_NOT_READY
                                  : CUDA_SUCCESS;
}

void fake_set_busy(bool busy)
{
    is_busy = busy;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = (CUcontext)&clock_ns;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    return ctx == (CUcontext)&clock_ns ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    (void)ctx;
    *ctxId = 1;
    return CUDA_SUCCESS;
}

/* An event says whether it was recorded while the GPU was hung. */
CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    static atomic_bool events[4096];
    static atomic_size_t count;
    (void)Flags;
    *phEvent = (CUevent)&events[count++ % 4096];
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    (void)hStream;
    *(atomic_bool *)hEvent = fake_hung;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    return fake_hung && *(atomic_bool *)hEvent ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    (void)hStream;
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    *mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_ASSERT ? "device-side assert triggered"
                                       : "an illegal memory access was encountered";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 2;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "Fake GPU %c", 'A' + dev % 2);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    for (int i = 0; i < (int)sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(16 * dev + i);
    return CUDA_SUCCESS;
}

void fake_submit(const struct fake_work *work, uint64_t count)
{
    struct fake_work timed = *work;
    if (work->start_ns != 0)
        clock_ns = work->start_ns;
    for (; count > 0; count--) {
        uint64_t start_ns =
            atomic_fetch_add(&clock_ns, work->duration_ns + work->idle_ns + PAUSE_NS);
        timed.start_ns = work->duration_ns > 0 || work->start_ns > 0 ? start_ns : 0;
        void (*tracer)(const struct fake_work *) = fake_tracer;
        if (tracer != NULL)
            tracer(&timed);
    }
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    *total = (size_t)80 << 30;
    *free = getenv("FAKE_GPU_FULL") != NULL ? 1 << 20 : *total;
    return CUDA_SUCCESS;
}
