/* The driver's functions are declared here by their ABI, and looked up once. */
#include "capture/collectives/stream_events.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "capture/symbols.h"

enum { NOT_READY = 600, EVENT_WITHOUT_TIMING = 2, CAPTURE_MODE_RELAXED = 2 };

static struct {
    int (*context_id)(void *context, unsigned long long *id);
    int (*create)(void **event, unsigned flags);
    int (*record)(void *event, void *stream);
    int (*query)(void *event);
    int (*is_capturing)(void *stream, int *status);
    int (*exchange_capture_mode)(int *mode);
    bool is_bound;
} cuda;

static void *_Atomic events[TL_LOGGED_CALLS][2];
static _Atomic uint64_t first_context; /* Its id plus 1. */

static void bind_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    cuda.is_bound =
        driver != NULL && tl_symbols_bind(driver, "cuCtxGetId", &cuda.context_id) &&
        tl_symbols_bind(driver, "cuEventCreate", &cuda.create) &&
        tl_symbols_bind(driver, "cuEventRecord", &cuda.record) &&
        tl_symbols_bind(driver, "cuEventQuery", &cuda.query) &&
        tl_symbols_bind(driver, "cuStreamIsCapturing", &cuda.is_capturing) &&
        tl_symbols_bind(driver, "cuThreadExchangeStreamCaptureMode", &cuda.exchange_capture_mode);
}

static bool has_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_driver);
    return cuda.is_bound;
}

/* An id, unlike a handle, is not used again after a context is reset. */
static bool is_in_first_context(void)
{
    unsigned long long id;
    uint64_t first = 0;
    return cuda.context_id(NULL, &id) == 0 &&
           (atomic_compare_exchange_strong(&first_context, &first, id + 1) || first == id + 1);
}

bool tl_stream_events_record(uint64_t order, bool is_end, void *stream)
{
    if (!has_driver() || !is_in_first_context())
        return false;
    void *_Atomic *kept = &events[order % TL_LOGGED_CALLS][is_end];
    void *event = *kept;
    if (event == NULL) {
        if (cuda.create(&event, EVENT_WITHOUT_TIMING) != 0)
            return false;
        *kept = event;
    }
    return cuda.record(event, stream) == 0;
}

bool tl_stream_is_capturing(void *stream)
{
    int status = 0;
    return !has_driver() || cuda.is_capturing(stream, &status) != 0 || status != 0;
}

bool tl_stream_events_prepare_thread(void)
{
    return has_driver() && cuda.exchange_capture_mode(&(int){CAPTURE_MODE_RELAXED}) == 0;
}

bool tl_stream_events_ask(uint64_t order, enum tl_call_watch watch, uint8_t *stage)
{
    void *_Atomic *pair = events[order % TL_LOGGED_CALLS];
    int rc = cuda.query(pair[true]);
    *stage = rc == 0 ? TL_FRAME_FINISHED : TL_FRAME_QUEUED;
    if (rc == NOT_READY && watch == TL_CALL_WATCHED && (rc = cuda.query(pair[false])) == 0)
        *stage = TL_FRAME_STARTED;
    return rc == 0 || rc == NOT_READY;
}
