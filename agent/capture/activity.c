#include "agent/capture/activity.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/capture/calls.h"
#include "agent/capture/loader.h"
#include "agent/capture/variants.h"
#include "agent/capture/wire.h"

enum {
    /* CUPTI holds back a buffer with one unfinished launch in it, so they are small. */
    BUFFER_BYTES = 256 << 10,
    BUFFERS_MAX = 128,
};

static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

static struct {
    struct tl_queue *_Atomic queue; /* NULL while nothing is captured. */
    atomic_uint buffers_out;
    _Atomic uint64_t heard_ns; /* When CUPTI last gave us records. */
    pthread_mutex_t control;   /* For flushing, and for every change of course. */
    atomic_bool follows_calls;
    bool yielded, finished;
} state = {.control = PTHREAD_MUTEX_INITIALIZER};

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
    struct tl_call_note note = tl_calls_take(kernel->correlationId, kernel->graphNodeId);
    struct tl_variant variant = tl_variants_get(note.variant);
    struct tl_frame_launch launch = {
        LAUNCH_OF(kernel),
        .tag = note.tag,
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
    };
    struct tl_frame_code code = {
        TL_FRAME_KERNEL, kernel->registersPerThread,
        (uint32_t)kernel->staticSharedMemory + (uint32_t)kernel->dynamicSharedMemory,
        .triton_hash = variant.triton_hash, .arguments = variant.arguments};
    tl_queue_add(state.queue, launch, code, kernel->name != NULL ? kernel->name : "");
}

/* A copy between peers starts with the same fields. */
static void add_copy(const CUpti_ActivityMemcpy5 *copy, uint32_t correlation)
{
    _Static_assert(offsetof(CUpti_ActivityMemcpy5, streamId) ==
                       offsetof(CUpti_ActivityMemcpyPtoP4, streamId),
                   "the two kinds of copy are read alike");
    char name[64];
    snprintf(name, sizeof name, "Memcpy %s (%s -> %s)", direction_name(copy->copyKind),
             memory_name(copy->srcKind), memory_name(copy->dstKind));
    tl_queue_add(state.queue,
                 (struct tl_frame_launch){LAUNCH_OF(copy), .bytes = copy->bytes,
                                          .tag = tl_calls_take(correlation, 0).tag},
                 (struct tl_frame_code){.kind = TL_FRAME_COPY}, name);
}

static void add_memset(const CUpti_ActivityMemset4 *set)
{
    char name[64];
    snprintf(name, sizeof name, "Memset (%s)", memory_name(set->memoryKind));
    tl_queue_add(state.queue,
                 (struct tl_frame_launch){LAUNCH_OF(set), .bytes = set->bytes,
                                          .tag = tl_calls_take(set->correlationId, 0).tag},
                 (struct tl_frame_code){.kind = TL_FRAME_MEMSET}, name);
}

static void add_record(const void *record)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        add_kernel(record);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        add_copy(record, ((const CUpti_ActivityMemcpy5 *)record)->correlationId);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        add_copy(record, ((const CUpti_ActivityMemcpyPtoP4 *)record)->correlationId);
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
    bool known =
        tl_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS;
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
             tl_cupti.cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS;)
            add_record(record);
        tl_queue_unlock(state.queue);
        count_dropped(context, stream);
        state.buffers_out--;
    }
    free(buffer);
    errno = saved_errno;
}

/* CUPTI takes one subscriber, which is how tools find out about each other. Unless calls are
 * followed, we do not stay one: a profiler that nothing warns us of can then take CUPTI from us,
 * where otherwise it would see nothing. */
static CUptiResult claim(void)
{
    CUptiResult rc = tl_calls_subscribe();
    if (!state.follows_calls)
        tl_calls_unsubscribe();
    return rc;
}

static void disable(void)
{
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        tl_cupti.cuptiActivityDisable(KINDS[i]);
    tl_calls_unsubscribe();
}

static CUptiResult enable(void)
{
    CUptiResult rc = claim();
    if (rc != CUPTI_SUCCESS)
        return rc;

    /* With a buffer for each thread, the forward and backward passes would arrive apart, and a
     * launch would not follow the one before it. Releases that refuse this have just one. */
    uint8_t per_thread = 0;
    tl_cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER,
                                       &(size_t){sizeof per_thread}, &per_thread);
    rc = tl_cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    for (size_t i = 0; rc == CUPTI_SUCCESS && i < sizeof KINDS / sizeof *KINDS; i++)
        rc = tl_cupti.cuptiActivityEnable(KINDS[i]);
    if (rc != CUPTI_SUCCESS)
        disable();
    return rc;
}

static bool start(struct tl_queue *queue, unsigned *cupti_version, char *why, size_t why_bytes)
{
    /* Proton opens its own copy of CUPTI, and fails unless the hooks make way for it. */
    if (state.yielded || (!state.follows_calls && tl_loader_loaded("libproton") != NULL)) {
        snprintf(why, why_bytes, "the job uses a profiler of its own");
        return false;
    }
    if (!tl_cupti_open(cupti_version, why, why_bytes))
        return false;
    state.heard_ns = tl_wire_clock_ns(CLOCK_REALTIME);
    state.queue = queue;
    CUptiResult rc = enable();
    if (rc == CUPTI_SUCCESS)
        return true;

    const char *result = "unknown error";
    tl_cupti.cuptiGetResultString(rc, &result);
    if (rc == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        snprintf(why, why_bytes, "another profiler holds CUPTI");
    else
        snprintf(why, why_bytes, "CUPTI would not start: %s", result);
    state.queue = NULL;
    return false;
}

bool tl_activity_start(struct tl_queue *queue, unsigned *cupti_version, char *why, size_t why_bytes)
{
    pthread_mutex_lock(&state.control);
    bool started = start(queue, cupti_version, why, why_bytes);
    pthread_mutex_unlock(&state.control);
    return started;
}

static bool is_running(void)
{
    return state.queue != NULL && !state.yielded && !state.finished;
}

/* The job must not wait for good on a flush that is stuck in CUPTI. */
static bool take_control(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 2;
    return pthread_mutex_timedlock(&state.control, &until) == 0;
}

void tl_activity_follow_calls(void)
{
    if (state.follows_calls || atomic_exchange(&state.follows_calls, true) || !take_control())
        return;
    if (is_running())
        claim();
    pthread_mutex_unlock(&state.control);
}

void tl_activity_flush(void)
{
    if (pthread_mutex_trylock(&state.control) != 0)
        return;
    if (is_running())
        tl_cupti.cuptiActivityFlushAll(0);
    pthread_mutex_unlock(&state.control);
}

static void flush_everything(void)
{
    tl_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    count_dropped(NULL, 0);
}

static void note_takeover(void)
{
    struct tl_frame_gap gap = {TL_FRAME_NOT_CAPTURED, state.heard_ns,
                               tl_wire_clock_ns(CLOCK_REALTIME)};
    tl_queue_lock(state.queue);
    tl_queue_add_gap(state.queue, gap, "another profiler took CUPTI");
    tl_queue_unlock(state.queue);
}

void tl_activity_yield(void)
{
    if (!take_control())
        return;
    if (is_running()) {
        disable();
        flush_everything();
        note_takeover();
    }
    state.yielded = true;
    pthread_mutex_unlock(&state.control);
}

/* A claim is tried only now: any earlier, it could be what makes the other tool's start fail. */
bool tl_activity_finish(void)
{
    if (state.queue == NULL || !take_control())
        return true;
    bool ours = is_running() && claim() != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    state.finished = true;
    if (ours)
        flush_everything();
    else
        note_takeover();
    pthread_mutex_unlock(&state.control);
    return ours;
}

void tl_activity_forked(void)
{
    state.queue = NULL;
    pthread_mutex_init(&state.control, NULL);
}
