/* The callbacks here run inside every launch of the job, so they must stay cheap. Each note goes
 * into a ring, indexed by the low bits of the call's correlation id, in one atomic store. */
#include "capture/cupti/calls.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "capture/collectives/launches.h"
#include "capture/cupti/child_graphs.h"
#include "capture/cupti/driver.h"
#include "capture/cupti/probe.h"
#include "capture/graph_nodes.h"
#include "capture/ipc/mix.h"
#include "capture/operators/torch_ranges.h"
#include "capture/operators/totals.h"
#include "capture/operators/xla_ranges.h"
#include "capture/scopes.h"
#include "capture/variants.h"

/* Every CUDA call takes a correlation id. A launch is reported long before the ring comes round. */
enum { RING_BITS = 20, RING = 1 << RING_BITS, CALLBACK_IDS_MAX = 2048, PAGE_BYTES = 4096 };

union entry {
    uint64_t word;
    struct {
        struct tl_frame_tag tag;
        uint16_t variant;
        uint16_t lap; /* The high bits of the correlation id, to recognize a stale entry. */
    };
};
_Static_assert(sizeof(union entry) == sizeof(uint64_t), "an entry is written in one step");

union operator_entry {
    uint64_t word;
    struct {
        struct tl_operator_note note;
        uint32_t correlation;
    };
};

static _Atomic uint64_t ring[RING];
static _Atomic uint64_t operator_ring[RING]; /* Used only during a trace of operators. */
static atomic_bool launches_kernel[CALLBACK_IDS_MAX], instantiates[CALLBACK_IDS_MAX];
static CUpti_SubscriberHandle subscriber;
static bool subscribed;
static _Thread_local struct tl_graph_node launching; /* Of the launch call under way. */
static _Thread_local const char *launching_name;
static _Thread_local bool finalizing;
static atomic_bool other_streams;
static _Thread_local bool launches_graphs;
static atomic_uint graph_threads; /* How many threads have `launches_graphs` set. */

static void note_graph_launch(void)
{
    if (!launches_graphs && !tl_scopes_on_autograd_thread()) {
        launches_graphs = true;
        graph_threads++;
    }
}

static void note_stream(CUstream stream, bool per_thread)
{
    if (!other_streams && stream != CU_STREAM_LEGACY && (stream != NULL || per_thread))
        other_streams = true;
}

/* NCCL passes its arguments in one buffer, which spares most other launches the search. */
static void note_collective(const CUpti_CallbackData *call, void **parameters, CUstream stream)
{
    if (parameters == NULL && call->symbolName != NULL && strstr(call->symbolName, "nccl") != NULL)
        launching.collective = tl_collective_launch_begins(call->correlationId, stream);
}

static uint16_t variant_launched(CUpti_CallbackId id, const CUpti_CallbackData *call, bool trial)
{
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel ||
        id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz) {
        const cuLaunchKernel_params *p = call->functionParams;
        note_stream(p->hStream, id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz);
        note_collective(call, p->kernelParams, p->hStream);
        return tl_variants_launch(p->f, call->symbolName,
                                  (uint32_t[]){p->gridDimX, p->gridDimY, p->gridDimZ},
                                  trial ? NULL : p->kernelParams);
    }
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
        id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
        const cuLaunchKernelEx_params *p = call->functionParams;
        const CUlaunchConfig *c = p->config;
        if (c == NULL)
            return 0;
        note_stream(c->hStream, id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz);
        note_collective(call, p->kernelParams, c->hStream);
        return tl_variants_launch(p->f, call->symbolName,
                                  (uint32_t[]){c->gridDimX, c->gridDimY, c->gridDimZ},
                                  trial ? NULL : p->kernelParams);
    }
    return 0;
}

static struct tl_operator_note operator_of_launch(bool is_kernel, bool wants_xla)
{
    struct tl_operator_note note = tl_torch_ranges_note_launch(is_kernel);
    return note.number == 0 && wants_xla ? tl_xla_ranges_note_launch(is_kernel) : note;
}

static void note_operator(bool is_kernel, uint32_t correlation)
{
    bool is_traced = tl_operator_totals_are_tracing();
    launching.op = operator_of_launch(is_kernel, is_traced);
    if (is_traced)
        operator_ring[correlation % RING] =
            (union operator_entry){.note = launching.op, .correlation = correlation}.word;
}

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    launching = (struct tl_graph_node){0};
    launching_name = NULL;
    if (id < CALLBACK_IDS_MAX && instantiates[id]) {
        (call->callbackSite == CUPTI_API_ENTER ? tl_child_graphs_begin : tl_child_graphs_end)();
        return;
    }
    if (finalizing && call->callbackSite == CUPTI_API_EXIT) {
        finalizing = false;
        tl_cupti.cuptiFinalize();
    }
    if (call->callbackSite != CUPTI_API_ENTER || id == CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion)
        return;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch ||
        id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz)
        note_graph_launch();
    union entry entry = {.tag = tl_scopes_tag_launch(),
                         .lap = (uint16_t)(call->correlationId >> RING_BITS)};
    bool is_kernel = id < CALLBACK_IDS_MAX && launches_kernel[id];
    launching_name = is_kernel ? call->symbolName : NULL;
    if (is_kernel && tl_xla_ranges_are_autotuning())
        entry.tag = (struct tl_frame_tag){.trial = true};
    entry.variant = launching.variant = variant_launched(id, call, entry.tag.trial);
    if (!entry.tag.trial)
        note_operator(is_kernel, call->correlationId);
    atomic_store_explicit(&ring[call->correlationId % RING], entry.word, memory_order_release);
}

static uint8_t hash_of_name(const char *name)
{
    return name != NULL ? (uint8_t)(1 + tl_mix_slot(tl_mix(0, name, strlen(name)), UINT8_MAX)) : 0;
}

/* During a graph capture, a launch creates a node. XLA also creates nodes without a launch.
 * Instantiating the graph clones each node. */
static void on_graph_node(CUpti_CallbackId id, const CUpti_GraphData *graph)
{
    uint64_t node = 0, original = 0;
    struct tl_graph_node known = launching;
    known.name_hash = hash_of_name(launching_name);
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
        if (tl_cupti.cuptiGetGraphNodeId(graph->originalNode, &original) != CUPTI_SUCCESS)
            return;
        known = tl_graph_nodes_get(original);
    } else if (known.op.number == 0) {
        known.op = tl_xla_ranges_note_launch(graph->nodeType == CU_GRAPH_NODE_TYPE_KERNEL);
    }
    if ((original == 0 && known.variant == 0 && known.op.number == 0 && known.collective == 0) ||
        tl_cupti.cuptiGetGraphNodeId(graph->node, &node) != CUPTI_SUCCESS)
        return;
    tl_graph_nodes_set(node, known);
    if (original != 0)
        tl_child_graphs_add_clone(node);
}

static void on_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    (void)user;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        on_driver_call(id, data);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_graph_node(id, ((const CUpti_ResourceData *)data)->resourceDescriptor);
    errno = saved_errno;
}

/* Only the driver's calls are followed. The runtime's end in these, with the same correlation
 * id. */
static bool is_followed(CUpti_CallbackId id)
{
    static const char *const PREFIXES[] = {"cuLaunchKernel", "cuLaunchCooperative",
                                           "cuGraphLaunch",  "cuMemcpy",
                                           "cuMemset",       "cuGraphInstantiate"};
    const char *name = NULL;
    tl_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
    for (size_t i = 0; name != NULL && i < sizeof PREFIXES / sizeof *PREFIXES; i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0) {
            launches_kernel[id] = strncmp(name, "cuLaunch", strlen("cuLaunch")) == 0;
            instantiates[id] = strstr(name, "Instantiate") != NULL;
            return true;
        }
    return false;
}

CUptiResult tl_calls_subscribe(void)
{
    if (subscribed)
        return CUPTI_SUCCESS;
    CUptiResult rc = tl_cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    subscribed = rc == CUPTI_SUCCESS;
    if (!subscribed)
        return rc;
    for (CUpti_CallbackId id = 1; id < CALLBACK_IDS_MAX; id++)
        if (is_followed(id))
            tl_cupti.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    tl_cupti.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    tl_cupti.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    return rc;
}

void tl_calls_unsubscribe(void)
{
    if (subscribed)
        tl_cupti.cuptiUnsubscribe(subscriber);
    subscribed = false;
}

/* NVIDIA advises finalizing from the exit callback of a CUDA call, so this makes a harmless call.
 * If that callback does not run, it finalizes directly. */
void tl_calls_finalize(void)
{
    tl_cuda_probe.suspend(true); /* No call of ours should be inside CUPTI as it goes away. */
    finalizing = true;
    if (subscribed) {
        tl_cupti.cuptiEnableCallback(true, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                     CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion);
        tl_driver_cuda_version();
    }
    if (finalizing)
        tl_cupti.cuptiFinalize();
    finalizing = subscribed = false;
    tl_cuda_probe.suspend(false);
}

void tl_calls_prefault(void)
{
    static bool prepared;
    for (size_t i = 0; subscribed && !prepared && i < RING; i += PAGE_BYTES / sizeof *ring)
        atomic_fetch_or(&ring[i], 0);
    prepared |= subscribed;
}

bool tl_calls_used_other_streams(void)
{
    return other_streams;
}

bool tl_calls_others_launch_graphs(void)
{
    return graph_threads > (launches_graphs ? 1U : 0U);
}

struct tl_call_note tl_calls_take(uint32_t correlation, uint64_t node, uint64_t start_ns,
                                  const char *kernel)
{
    union entry entry = {.word =
                             atomic_load_explicit(&ring[correlation % RING], memory_order_acquire)};
    if (entry.lap != correlation >> RING_BITS)
        entry.word = 0;
    struct tl_call_note note = {.tag = entry.tag, .variant = entry.variant};
    if (entry.tag.opens > 0) { /* A graph's launches share the entry, and only the first opens. */
        entry.tag.opens = 0;
        ring[correlation % RING] = entry.word;
    }
    if (node == 0 && kernel != NULL && strstr(kernel, "nccl") != NULL)
        note.collective = tl_collective_of_launch(correlation);
    bool may_be_traced = tl_operator_totals_are_collecting();
    if (node != 0) {
        /* Before CUPTI 13.1 Update 1, a graph's launches can have wrong correlation ids. */
        struct tl_graph_node known = tl_graph_nodes_get(node);
        if (known.is_guess && known.name_hash != 0 && known.name_hash != hash_of_name(kernel))
            known = (struct tl_graph_node){0};
        note.variant = known.variant;
        note.collective = known.collective;
        note.op = known.op;
        note.is_traced = may_be_traced && tl_operator_totals_cover(start_ns);
    } else if (may_be_traced) {
        union operator_entry noted = {.word = operator_ring[correlation % RING]};
        note.op = noted.note;
        note.is_traced = noted.correlation == correlation && correlation != 0;
    }
    return note;
}
