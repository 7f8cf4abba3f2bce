/* A query of the default stream must not spoil a graph that the job is capturing. The hooks suspend
 * the probe for PyTorch's captures, and two more guards here are for those that they cannot see. */
#include "capture/cupti/probe.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "capture/symbols.h"

enum { WAIT_NS = 20000, WAITS_MAX = 5000 };

static struct {
    CUresult (*get_context)(CUcontext *);
    CUresult (*set_context)(CUcontext);
    CUresult (*exchange_capture_mode)(CUstreamCaptureMode *);
    CUresult (*is_capturing)(CUstream, CUstreamCaptureStatus *);
    CUresult (*query)(CUstream);
    bool is_bound;
} driver;

static _Atomic(CUcontext) followed;
static atomic_int suspensions;
static _Atomic pid_t
    asking_process; /* The child of a fork must not wait for its parent's thread. */

static void bind(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    driver.is_bound = library != NULL &&
                      tl_symbols_bind(library, "cuCtxGetCurrent", &driver.get_context) &&
                      tl_symbols_bind(library, "cuCtxSetCurrent", &driver.set_context) &&
                      tl_symbols_bind(library, "cuThreadExchangeStreamCaptureMode",
                                      &driver.exchange_capture_mode) &&
                      tl_symbols_bind(library, "cuStreamIsCapturing", &driver.is_capturing) &&
                      tl_symbols_bind(library, "cuStreamQuery", &driver.query);
}

static void follow_this_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUcontext context = NULL;
    pthread_once(&once, bind);
    if (driver.is_bound && driver.get_context(&context) == CUDA_SUCCESS && context != NULL)
        followed = context;
}

static void suspend(bool suspends)
{
    suspensions += suspends ? 1 : -1;
    for (int i = 0; suspends && asking_process == getpid() && i < WAITS_MAX; i++)
        nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL);
}

static void suspend_for_exit(void)
{
    suspend(true);
}

/* In the relaxed mode, this thread may call CUDA while another captures a stream. An exit handler
 * that is added only now runs before the one with which CUDA's runtime ends the context. */
static bool enter(CUcontext context)
{
    static CUcontext current;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (context != current && (current != NULL || atexit(suspend_for_exit) == 0) &&
        driver.exchange_capture_mode(&mode) == CUDA_SUCCESS &&
        driver.set_context(context) == CUDA_SUCCESS)
        current = context;
    return context == current;
}

/* The first call fails, without harm, if a stream that waits for the default one is being captured.
 */
static CUresult query(void)
{
    CUstreamCaptureStatus status;
    CUresult rc = driver.is_capturing(CU_STREAM_LEGACY, &status);
    return rc == CUDA_SUCCESS ? driver.query(CU_STREAM_LEGACY) : rc;
}

static enum tl_frame_gpu_state ask(void)
{
    CUcontext context = followed;
    asking_process = getpid();
    CUresult rc =
        context != NULL && suspensions <= 0 && enter(context) ? query() : CUDA_ERROR_UNKNOWN;
    asking_process = 0;
    return rc == CUDA_SUCCESS           ? TL_FRAME_GPU_IDLE
           : rc == CUDA_ERROR_NOT_READY ? TL_FRAME_GPU_BUSY
                                        : TL_FRAME_GPU_UNKNOWN;
}

const struct tl_gpu_probe tl_cuda_probe = {
    .follow_this_thread = follow_this_thread, .ask = ask, .suspend = suspend};
