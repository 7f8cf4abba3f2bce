/* As with the real one, records wait in the client's buffer until that is full or is flushed, and
 * there can be one subscriber. */
#include "tests/fakes/fakes.h"

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

union record {
    CUpti_Activity any;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 set;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint8_t *held;
static size_t held_bytes, used_bytes;
static atomic_size_t dropped_records;
static atomic_bool subscribed, drop_count_broken;

static void hand_back(void)
{
    if (held != NULL)
        complete(NULL, 0, held, held_bytes, used_bytes);
    held = NULL;
    held_bytes = used_bytes = 0;
}

#define TIMES_OF(work) \
    .start = (work)->start_ns, .end = (work)->start_ns + (work)->duration_ns, \
    .streamId = (work)->stream, .deviceId = (work)->gpu

static union record record_of(const struct fake_work *work)
{
    if (work->kind == FAKE_COPY)
        return (union record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, TIMES_OF(work),
                                       .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                       .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                                       .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                       .bytes = work->bytes}};
    if (work->kind == FAKE_MEMSET)
        return (union record){.set = {CUPTI_ACTIVITY_KIND_MEMSET, TIMES_OF(work),
                                      .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                      .bytes = work->bytes}};
    return (union record){.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMES_OF(work),
                                     .name = work->name, .gridX = (int)work->grid, .gridY = 1,
                                     .gridZ = 1, .blockX = (int)work->block, .blockY = 1,
                                     .blockZ = 1, .registersPerThread = (uint16_t)work->registers}};
}

static void trace(const struct fake_work *work)
{
    union record record = record_of(work);
    pthread_mutex_lock(&mutex);
    if (enabled[record.any.kind] && held_bytes - used_bytes < sizeof record) {
        hand_back();
        request(&held, &held_bytes, &(size_t){0});
    }
    if (enabled[record.any.kind] && held == NULL) {
        dropped_records++;
    } else if (enabled[record.any.kind]) {
        memcpy(held + used_bytes, &record, sizeof record);
        used_bytes += sizeof record;
    }
    pthread_mutex_unlock(&mutex);
}

void fake_drop(uint64_t records)
{
    dropped_records += records;
}

void fake_break_drop_count(void)
{
    drop_count_broken = true;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    fake_tracer = trace;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (getenv("FAKE_CUPTI_FORBIDDEN") != NULL)
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    (void)flag;
    pthread_mutex_lock(&mutex);
    hand_back();
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record == NULL ? buffer : (uint8_t *)*record + sizeof(union record);
    if (next >= buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&dropped_records, 0);
    return drop_count_broken ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    (void)attr, (void)valueSize, (void)value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
                                                         : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = getenv("FAKE_CUPTI_OLD") != NULL ? 17 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)callback, (void)userdata;
    *subscriber = NULL;
    return atomic_exchange(&subscribed, true) ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                              : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    subscribed = false;
    return CUPTI_SUCCESS;
}
