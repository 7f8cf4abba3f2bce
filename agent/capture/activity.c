#include "agent/capture/activity.h"

#include <cupti.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/capture/loader.h"
#include "agent/capture/wire.h"

enum {
    /* CUPTI holds back a buffer with one unfinished launch in it, so they are small. */
    BUFFER_BYTES = 256 << 10,
    BUFFERS_MAX = 128,
    CUPTI_12_0 = 18,
};

static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

#define FUNCTIONS(X) \
    X(cuptiActivityDisable) \
    X(cuptiActivityEnable) \
    X(cuptiActivityFlushAll) \
    X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords) \
    X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivitySetAttribute) \
    X(cuptiGetResultString) \
    X(cuptiGetVersion) \
    X(cuptiSubscribe) \
    X(cuptiUnsubscribe)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
} api;

static struct {
    struct tl_queue *queue; /* NULL while nothing is captured. */
    atomic_uint buffers_out;
    _Atomic uint64_t heard_ns; /* When CUPTI last gave us records. */
    pthread_mutex_t flushing;
    bool finished;
} state;

/* Copies and memsets are named as torch.profiler names them. */
static const char *memory_name(unsigned kind)
{
    static const char *const NAMES[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                        "Array",   "Managed",  "Device Static", "Managed Static"};
    return NAMES[kind < sizeof NAMES / sizeof *NAMES ? kind : 0];
}

static const char *direction_name(unsigned kind)
{
    static const char *const NAMES[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    return NAMES[kind < sizeof NAMES / sizeof *NAMES ? kind : 0];
}

#define LAUNCH_OF(record) \
    .start_ns = (record)->start, .end_ns = (record)->end, .stream = (record)->streamId, \
    .gpu = (record)->deviceId

/* Every release of CUPTI 12 and 13 only adds to the ends of these records. */
static void add_kernel(const CUpti_ActivityKernel9 *kernel)
{
    struct tl_frame_launch launch = {
        LAUNCH_OF(kernel),
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
    };
    struct tl_frame_code code = {TL_FRAME_KERNEL, kernel->registersPerThread,
                                 (uint32_t)kernel->staticSharedMemory +
                                     (uint32_t)kernel->dynamicSharedMemory};
    tl_queue_add(state.queue, launch, code, kernel->name != NULL ? kernel->name : "");
}

/* A copy between peers starts with the same fields. */
static void add_copy(const CUpti_ActivityMemcpy5 *copy)
{
    _Static_assert(offsetof(CUpti_ActivityMemcpy5, streamId) ==
                       offsetof(CUpti_ActivityMemcpyPtoP4, streamId),
                   "the two kinds of copy are read alike");
    char name[64];
    snprintf(name, sizeof name, "Memcpy %s (%s -> %s)", direction_name(copy->copyKind),
             memory_name(copy->srcKind), memory_name(copy->dstKind));
    tl_queue_add(state.queue, (struct tl_frame_launch){LAUNCH_OF(copy), .bytes = copy->bytes},
                 (struct tl_frame_code){.kind = TL_FRAME_COPY}, name);
}

static void add_memset(const CUpti_ActivityMemset4 *set)
{
    char name[64];
    snprintf(name, sizeof name, "Memset (%s)", memory_name(set->memoryKind));
    tl_queue_add(state.queue, (struct tl_frame_launch){LAUNCH_OF(set), .bytes = set->bytes},
                 (struct tl_frame_code){.kind = TL_FRAME_MEMSET}, name);
}

static void add_record(const void *record)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        add_kernel(record);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        add_copy(record);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        add_memset(record);
}

/* Runs inside a launch. Without a buffer, CUPTI drops records and counts them. */
static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *records_max)
{
    int saved_errno = errno;
    *buffer = state.buffers_out < BUFFERS_MAX ? aligned_alloc(8, BUFFER_BYTES) : NULL;
    *size_bytes = *buffer != NULL ? BUFFER_BYTES : 0;
    *records_max = 0;
    state.buffers_out += *buffer != NULL;
    errno = saved_errno;
}

static void count_dropped(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    bool known = api.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS;
    uint64_t now_ns = tl_wire_clock_ns(CLOCK_REALTIME);
    state.heard_ns = now_ns;
    tl_queue_lock(state.queue);
    if (known)
        tl_queue_add_dropped(state.queue, dropped);
    else
        tl_queue_add_gap(state.queue, (struct tl_frame_gap){TL_FRAME_CAPTURE_FULL, now_ns, now_ns},
                         "CUPTI could not say how many records it dropped");
    tl_queue_unlock(state.queue);
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes)
{
    (void)size_bytes;
    int saved_errno = errno;
    if (state.queue != NULL && buffer != NULL) {
        tl_queue_lock(state.queue);
        for (CUpti_Activity *record = NULL;
             api.cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS;)
            add_record(record);
        tl_queue_unlock(state.queue);
        count_dropped(context, stream);
        state.buffers_out--;
    }
    free(buffer);
    errno = saved_errno;
}

static void ignore_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

/* CUPTI takes one subscriber, which is how tools find out about each other. We do not stay one:
 * torch.profiler can then take CUPTI from us, where otherwise it would see nothing. */
static CUptiResult probe(void)
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult rc = api.cuptiSubscribe(&subscriber, ignore_callback, NULL);
    if (rc == CUPTI_SUCCESS)
        api.cuptiUnsubscribe(subscriber);
    return rc;
}

static CUptiResult enable(void)
{
    CUptiResult rc = probe();
    if (rc != CUPTI_SUCCESS)
        return rc;

    /* With a buffer for each thread, the forward and backward passes would arrive apart, and a
     * launch would not follow the one before it. Releases that refuse this have just one. */
    uint8_t per_thread = 0;
    api.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER,
                                  &(size_t){sizeof per_thread}, &per_thread);
    rc = api.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    size_t enabled = 0;
    while (rc == CUPTI_SUCCESS && enabled < sizeof KINDS / sizeof *KINDS)
        rc = api.cuptiActivityEnable(KINDS[enabled++]);
    while (rc != CUPTI_SUCCESS && enabled > 0)
        api.cuptiActivityDisable(KINDS[--enabled]);
    return rc;
}

bool tl_activity_start(struct tl_queue *queue, unsigned *cupti_version, char *why, size_t why_bytes)
{
    /* It opens its own copy of CUPTI, and raises an error in the job if ours has started. */
    if (tl_loader_loaded("libproton") != NULL) {
        snprintf(why, why_bytes, "the job has imported Proton, which needs CUPTI to itself");
        return false;
    }
    void *cupti = tl_loader_open_cupti(why, why_bytes);
    if (cupti == NULL)
        return false;
#define BIND(name) &&tl_loader_bind(cupti, #name, &api.name)
    if (!(true FUNCTIONS(BIND)) || api.cuptiGetVersion(cupti_version) != CUPTI_SUCCESS ||
        *cupti_version < CUPTI_12_0) {
        snprintf(why, why_bytes, "the CUPTI that was found is not of CUDA 12 or 13");
        return false;
    }
    pthread_mutex_init(&state.flushing, NULL);
    state.finished = false;
    state.buffers_out = 0;
    state.heard_ns = tl_wire_clock_ns(CLOCK_REALTIME);
    state.queue = queue;
    CUptiResult rc = enable();
    if (rc == CUPTI_SUCCESS)
        return true;

    const char *result = "unknown error";
    api.cuptiGetResultString(rc, &result);
    if (rc == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        snprintf(why, why_bytes, "another profiler holds CUPTI");
    else
        snprintf(why, why_bytes, "CUPTI would not start: %s", result);
    state.queue = NULL;
    return false;
}

void tl_activity_flush(void)
{
    if (state.queue == NULL || pthread_mutex_trylock(&state.flushing) != 0)
        return;
    if (!state.finished)
        api.cuptiActivityFlushAll(0);
    pthread_mutex_unlock(&state.flushing);
}

static void note_takeover(void)
{
    struct tl_frame_gap gap = {TL_FRAME_NOT_CAPTURED, state.heard_ns,
                               tl_wire_clock_ns(CLOCK_REALTIME)};
    tl_queue_lock(state.queue);
    tl_queue_add_gap(state.queue, gap, "another profiler took CUPTI");
    tl_queue_unlock(state.queue);
}

/* The probe is made only now: any earlier, it could be what makes the other tool's start fail. */
bool tl_activity_finish(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 2;
    if (state.queue == NULL || pthread_mutex_timedlock(&state.flushing, &until) != 0)
        return true;
    state.finished = true;
    bool ours = probe() != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (ours) {
        api.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        count_dropped(NULL, 0);
    } else {
        note_takeover();
    }
    pthread_mutex_unlock(&state.flushing);
    return ours;
}

void tl_activity_forget(void)
{
    state.queue = NULL;
}
