/* A fake libcupti; see fakes.h. It copies the real one's awkward behaviour: records wait in the
 * client's buffer until that is full or flushed; an unfinished record has no kind, and keeps an
 * unforced flush from returning the buffer; and there can be only one subscriber. */
#include "tests/fakes/fakes.h"

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "capture/policy/cupti_releases.h"

enum { CALLBACK_IDS = 1024, NODES_MAX = 64, CLONES = 1000, UNFINISHED_MAX = 64, BACKLOG_MAX = 256 };

union record {
    CUpti_Activity any;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemset4 set;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static atomic_bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint8_t *held;
static size_t held_bytes, used_bytes;
static atomic_size_t dropped_records;
static atomic_bool attached, subscribed, drop_count_broken;
static union record unfinished[UNFINISHED_MAX]; /* They belong in the buffer's last slots. */
static size_t unfinished_count;
static _Atomic CUpti_CallbackFunc on_call;
static atomic_bool callback_enabled[2][CALLBACK_IDS];
static _Atomic uint32_t correlation = UINT32_MAX - 100; /* It wraps early in every test. */

static struct buffer {
    uint8_t *data;
    size_t size_bytes, used_bytes;
} backlog[BACKLOG_MAX];
static size_t backlog_count, backlog_max;
static const char *_Atomic stale_name;
static atomic_bool holds_flushes;

static struct fake_work nodes[NODES_MAX];
static size_t node_count;
static atomic_bool in_capture;

static uint32_t release(void)
{
    const char *named = getenv("FAKE_CUPTI_VERSION");
    return named != NULL ? (uint32_t)strtoul(named, NULL, 10) : CUPTI_API_VERSION;
}

static bool on_sender_thread(void)
{
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    return strcmp(thread, "tlens") == 0;
}

static void write_unfinished(bool ended)
{
    for (size_t i = 0; i < unfinished_count; i++) {
        if (!ended)
            unfinished[i].kernel.start = unfinished[i].kernel.end = 0;
        memcpy(held + used_bytes - (unfinished_count - i) * sizeof *unfinished, &unfinished[i],
               sizeof *unfinished);
    }
    unfinished_count = 0;
}

static void hand_back(void)
{
    write_unfinished(false);
    if (held != NULL && backlog_count < backlog_max)
        backlog[backlog_count++] =
            (struct buffer){.data = held, .size_bytes = held_bytes, .used_bytes = used_bytes};
    else if (held != NULL)
        complete(NULL, 0, held, held_bytes, used_bytes);
    held = NULL;
    held_bytes = used_bytes = 0;
}

#define TIMES_OF(work) \
    .start = (work)->start_ns, .end = (work)->start_ns + (work)->duration_ns, .correlationId = id, \
    .streamId = (work)->stream, .deviceId = (work)->gpu

static union record record_of(const struct fake_work *work, uint32_t id, uint64_t node)
{
    if (work->kind == FAKE_COPY)
        return (union record){.copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                       TIMES_OF(work),
                                       .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                       .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                                       .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                       .bytes = work->bytes}};
    if (work->kind == FAKE_MEMSET)
        return (union record){.set = {.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                      TIMES_OF(work),
                                      .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                      .bytes = work->bytes}};
    return (union record){.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                     TIMES_OF(work),
                                     .name = stale_name != NULL ? stale_name : work->name,
                                     .graphNodeId = node,
                                     .gridX = (int)work->grid,
                                     .gridY = 1,
                                     .gridZ = 1,
                                     .blockX = (int)work->block,
                                     .blockY = 1,
                                     .blockZ = 1,
                                     .registersPerThread = (uint16_t)work->registers}};
}

static void add_record(union record record)
{
    pthread_mutex_lock(&mutex);
    bool wanted = enabled[record.any.kind];
    if (wanted && held_bytes - used_bytes < sizeof record) {
        hand_back();
        request(&held, &held_bytes, &(size_t){0});
    }
    if (wanted && held == NULL) {
        if (release() < TL_CUPTI_12_9)
            abort();
        dropped_records++;
    } else if (wanted) {
        if (fake_hung && unfinished_count < UNFINISHED_MAX) {
            unfinished[unfinished_count++] = record;
        } else {
            /* The kind goes in last, so that a record that has a kind is complete. */
            memcpy(held + used_bytes + sizeof record.any, (char *)&record + sizeof record.any,
                   sizeof record - sizeof record.any);
            atomic_signal_fence(memory_order_release);
            memcpy(held + used_bytes, &record, sizeof record.any);
        }
        used_bytes += sizeof record;
    }
    pthread_mutex_unlock(&mutex);
}

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc function = on_call;
    if (function != NULL && callback_enabled[domain == CUPTI_CB_DOMAIN_RESOURCE][id])
        function(NULL, domain, id, data);
}

/* A node's handle is its number. */
static void tell_of_node(CUpti_CallbackId id, uint64_t node, uint64_t original)
{
    CUpti_GraphData graph = {0};
    memcpy(&graph.node, &node, sizeof node);
    memcpy(&graph.originalNode, &original, sizeof original);
    call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.resourceDescriptor = &graph});
}

static _Thread_local struct {
    uint32_t correlation;
    uint64_t node;
} replaying;

static void trace(const struct fake_work *work)
{
    if (replaying.node != 0) {
        add_record(record_of(work, replaying.correlation, replaying.node));
        return;
    }
    CUpti_CallbackId id = work->kind == FAKE_KERNEL ? CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel
                                                    : CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync;
    cuLaunchKernel_params parameters = {.f = work->function,
                                        .gridDimX = work->grid,
                                        .gridDimY = 1,
                                        .gridDimZ = 1,
                                        .kernelParams = work->parameters};
    CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER,
                               .functionParams = &parameters,
                               .symbolName = work->name,
                               .correlationId = ++correlation};
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    if (in_capture && node_count < NODES_MAX) {
        nodes[node_count] = *work;
        nodes[node_count++].start_ns = 0;
        tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node_count, 0);
    } else {
        add_record(record_of(work, call.correlationId, 0));
    }
    call.callbackSite = CUPTI_API_EXIT;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
}

void fake_capture(bool capturing)
{
    in_capture = capturing;
    for (uint64_t node = 1; !capturing && node <= node_count; node++)
        tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, CLONES + node, node);
}

/* As the driver does, this numbers the child's nodes on from the parent's one node. */
void fake_end_capture_as_child(void)
{
    CUpti_CallbackId id = CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags;
    in_capture = false;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id,
              &(CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER});
    for (uint64_t node = 1; node <= node_count; node++)
        tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, UINT64_C(1) << 32 | node, node);
    tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, CLONES, NODES_MAX + 1);
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, id,
              &(CUpti_CallbackData){.callbackSite = CUPTI_API_EXIT});
}

void fake_replay(uint64_t times)
{
    for (; times > 0; times--) {
        CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER,
                                   .correlationId = replaying.correlation = ++correlation};
        call_back(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, &call);
        for (size_t i = 0; i < node_count; i++) {
            replaying.node = CLONES + i + 1;
            fake_submit(&nodes[i], 1);
        }
        replaying.node = 0;
    }
}

static void on_version_call(void)
{
    CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER};
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion, &call);
    call.callbackSite = CUPTI_API_EXIT;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion, &call);
}

static void set_attached(bool wanted)
{
    if (atomic_exchange(&attached, wanted) == wanted)
        return;
    if (fake_hung || in_capture || on_sender_thread())
        abort();
    fake_tracer = wanted ? trace : (void (*)(const struct fake_work *))0;
    fake_on_version_call = on_version_call;
}

bool fake_is_attached(void)
{
    return attached;
}

void fake_hang(bool hung)
{
    pthread_mutex_lock(&mutex);
    write_unfinished(true);
    fake_hung = hung;
    pthread_mutex_unlock(&mutex);
}

/* Records that were not flushed are lost. */
CUptiResult cuptiFinalize(void)
{
    set_attached(false);
    cuptiUnsubscribe(NULL);
    pthread_mutex_lock(&mutex);
    for (size_t kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        enabled[kind] = false;
    held = NULL;
    held_bytes = used_bytes = 0;
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}

void fake_keep_buffers(bool keeps)
{
    pthread_mutex_lock(&mutex);
    backlog_max = keeps ? BACKLOG_MAX : 0;
    for (size_t i = 0; i < backlog_count; i++)
        complete(NULL, 0, backlog[i].data, backlog[i].size_bytes, backlog[i].used_bytes);
    backlog_count = 0;
    pthread_mutex_unlock(&mutex);
}

void fake_hold_flushes(void)
{
    holds_flushes = true;
}

void fake_stale_names(void)
{
    stale_name = "unloaded";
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
    set_attached(true);
    pthread_mutex_lock(&mutex);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    pthread_mutex_unlock(&mutex);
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
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && release() < TL_CUPTI_13_0_UPDATE_1 &&
        on_sender_thread())
        abort();
    enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    while (holds_flushes)
        nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
    set_attached(true);
    pthread_mutex_lock(&mutex);
    if (unfinished_count == 0 || flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        hand_back();
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record == NULL ? buffer : (uint8_t *)*record + sizeof(union record);
    if (next + sizeof(union record) > buffer + validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (((CUpti_Activity *)next)->kind == CUPTI_ACTIVITY_KIND_INVALID)
        return CUPTI_ERROR_INVALID_KIND;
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
    *version = release();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)userdata;
    *subscriber = NULL;
    set_attached(true);
    if (atomic_exchange(&subscribed, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    on_call = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    on_call = (CUpti_CallbackFunc)0;
    for (size_t id = 0; id < CALLBACK_IDS; id++)
        callback_enabled[0][id] = callback_enabled[1][id] = false;
    subscribed = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    (void)subscriber;
    callback_enabled[domain == CUPTI_CB_DOMAIN_RESOURCE][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    static const char *const NAMES[CALLBACK_IDS] = {
        [CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] = "cuLaunchKernel",
        [CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync] = "cuMemcpyAsync",
        [CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch] = "cuGraphLaunch",
        [CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags] = "cuGraphInstantiateWithFlags",
    };
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || cbid >= CALLBACK_IDS || NAMES[cbid] == NULL)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = NAMES[cbid];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    *nodeId = (uintptr_t)node;
    return CUPTI_SUCCESS;
}
