/* Version 5 tells of a call as the job makes it, before NCCL may block to connect its ranks, and
 * gives its kernel's stream. Version 4 tells of it only after the launch, and the stream is then
 * known only while CUPTI is attached. Every function reports success: NCCL can crash otherwise. */
#include "capture/collectives/plugin.h"

#include <errno.h>
#include <string.h>

#include "capture/collectives/launches.h"
#include "capture/collectives/monitor.h"
#include "capture/collectives/stream_events.h"
#include "capture/controller.h"
#include "capture/process.h"

/* NCCL's context for one group. */
struct context {
    struct tl_operation_sum captured;   /* What is being put into a graph. */
    uint64_t next[TL_FRAME_OPERATIONS]; /* Version 4: the number that NCCL should give next. */
    bool is_capturing;
};

/* A handle is the address of one of these. That of an API event gives its dtype. */
enum handle { API_BATCH = TL_DTYPES, LAUNCH, KERNEL_WORK_V4, KERNEL_WORK_V5, HANDLES };

static char handles[HANDLES];
/* The log's lock guards these. The last is for all groups that the log has no room for. */
static struct context contexts[TL_FRAME_GROUPS_MAX + 1];

static _Thread_local struct {
    uint64_t entered[TL_FRAME_GROUPS_MAX / 64]; /* A bit for each group in this batch of calls. */

    uint64_t launch_order; /* Of the call whose kernel is being launched, or 0. */
    void *stream;
    enum tl_call_watch watch; /* If its end can be recorded too. */

    int group; /* This and the rest are of the kernel that was just launched. */
    struct tl_operation_sum work;
    const char *algorithm, *protocol;
} thread;

static int group_of(const void *context)
{
    return context != NULL && context != &contexts[TL_FRAME_GROUPS_MAX]
               ? (int)((const struct context *)context - contexts)
               : -1;
}

/* Returns HANDLES for any other pointer. */
static size_t index_of(const void *handle)
{
    size_t index = (uintptr_t)handle - (uintptr_t)handles;
    return index < HANDLES ? index : HANDLES;
}

static void *add_group(uint64_t id, const char *name, int size, int index)
{
    int saved_errno = errno, group = -1;
    if (tl_process_queue() != NULL && size > 1) {
        tl_controller_follow_calls();
        group =
            tl_call_log_add_group(tl_collectives_lock(), id, (uint32_t)size, (uint32_t)index, name);
        if (group >= 0)
            contexts[group] = (struct context){0};
        tl_collectives_unlock();
    }
    errno = saved_errno;
    return &contexts[group >= 0 ? group : TL_FRAME_GROUPS_MAX];
}

static int finalize(void *context)
{
    if (group_of(context) >= 0) {
        tl_call_log_end_group(tl_collectives_lock(), group_of(context));
        tl_collectives_unlock();
    }
    return 0;
}

static struct tl_logged_call *latest_call(struct tl_call_log *log, int group)
{
    return tl_call_log_get(log, log->groups[group].last_order);
}

/* Returns the event's handle, which is NULL for a call that goes into a graph. Replays of a graph
 * cannot be counted, so the log is incomplete from then on. */
static void *enter(int group, struct tl_operation operation, bool is_captured)
{
    struct tl_call_log *log = tl_collectives_lock();
    const struct tl_logged_call *latest = latest_call(log, group);
    contexts[group].is_capturing = is_captured;
    if (is_captured) {
        log->is_incomplete = true;
        tl_operation_sum_add(&contexts[group].captured, &log->groups[group].counts, operation);
    } else {
        if (latest == NULL || latest->watch != TL_CALL_ON_HOST)
            tl_call_log_begin(log, group, tl_wire_clock_ns(CLOCK_REALTIME));
        if (operation.kind != TL_FRAME_TRANSFERS)
            tl_call_log_add(log, group, operation);
        thread.entered[group / 64] |= UINT64_C(1) << group % 64;
    }
    tl_collectives_unlock();
    return is_captured ? NULL : &handles[operation.dtype];
}

/* NCCL tells of no launch for some kinds of kernel, and may launch later from another thread. */
static void leave_batch(void)
{
    struct tl_call_log *log = tl_collectives_lock();
    for (int word = 0; word < TL_FRAME_GROUPS_MAX / 64; word++)
        for (uint64_t *bits = &thread.entered[word]; *bits != 0; *bits &= *bits - 1) {
            int group = 64 * word + __builtin_ctzll(*bits);
            const struct tl_logged_call *latest = latest_call(log, group);
            if (latest != NULL && latest->watch == TL_CALL_ON_HOST)
                tl_call_log_set_watch(log, log->groups[group].last_order, TL_CALL_UNWATCHED);
        }
    tl_collectives_unlock();
}

/* A large call takes several kernels. It starts with the first, and ends with the last. */
static void begin_launch(int group, void *stream)
{
    struct tl_call_log *log = tl_collectives_lock();
    struct context *context = &contexts[group];
    const struct tl_logged_call *call = context->is_capturing ? NULL : latest_call(log, group);
    if (context->captured.kind != TL_FRAME_NO_OPERATION)
        tl_collective_expect_node(tl_collective_number(
            tl_operation_sum_describe(&context->captured, &log->groups[group].counts),
            &log->flags));
    context->captured = (struct tl_operation_sum){0};
    thread.launch_order = call != NULL ? log->groups[group].last_order : 0;
    thread.stream = stream;
    bool has_start = call != NULL && call->watch == TL_CALL_WATCHED;
    tl_collectives_unlock();
    if (thread.launch_order != 0)
        thread.watch = has_start || tl_stream_events_record(thread.launch_order, false, stream)
                           ? TL_CALL_WATCHED
                           : TL_CALL_END_WATCHED;
}

static void end_launch(void)
{
    tl_collective_expect_node(0);
    if (thread.launch_order == 0)
        return;
    bool has_end = tl_stream_events_record(thread.launch_order, true, thread.stream);
    tl_call_log_set_watch(tl_collectives_lock(), thread.launch_order,
                          has_end ? thread.watch : TL_CALL_UNWATCHED);
    tl_collectives_unlock();
    thread.launch_order = 0;
}

static void begin_work(int group)
{
    thread.group = group;
    thread.work = (struct tl_operation_sum){0};
    thread.algorithm = thread.protocol = NULL;
}

static struct tl_operation collective_of(const struct tl_nccl_event *event, size_t api_dtype)
{
    struct tl_operation operation = {.count = event->collective.count,
                                     .kind = tl_operation_kind_of(event->collective.function),
                                     .dtype = tl_dtype_of(event->collective.dtype)};
    if ((operation.kind == TL_FRAME_ALL_GATHER || operation.kind == TL_FRAME_BROADCAST) &&
        api_dtype > 0 && api_dtype < TL_DTYPES) {
        operation.count *= tl_dtype_bytes(operation.dtype);
        operation.dtype = (uint8_t)api_dtype;
        operation.count /= tl_dtype_bytes(operation.dtype);
    }
    return operation;
}

static struct tl_operation transfer_of(const struct tl_nccl_event *event)
{
    bool receives = tl_operation_kind_of(event->transfer.function) == TL_FRAME_RECEIVE;
    return (struct tl_operation){.count = event->transfer.count,
                                 .peer = (uint32_t)event->transfer.peer,
                                 .kind = receives ? TL_FRAME_RECEIVE : TL_FRAME_SEND,
                                 .dtype = tl_dtype_of(event->transfer.dtype)};
}

static void add_work(int group, struct tl_operation operation, bool is_new_to_log)
{
    struct tl_call_log *log = tl_collectives_lock();
    tl_operation_sum_add(&thread.work, &log->groups[group].counts, operation);
    if (is_new_to_log)
        tl_call_log_add(log, group, operation);
    tl_collectives_unlock();
}

static void note_method(const struct tl_nccl_event *event)
{
    if (thread.algorithm != NULL)
        return;
    thread.algorithm = event->collective.algorithm;
    thread.protocol = event->collective.protocol;
}

/* Returns whether the kernel's launch was seen, and then sets thread.stream. */
static bool tie_work(void)
{
    if (!tl_collective_take_launch(&thread.stream))
        return false;
    if (thread.work.kind == TL_FRAME_NO_OPERATION)
        return true;
    struct tl_call_log *log = tl_collectives_lock();
    struct tl_frame_collective described =
        tl_operation_sum_describe(&thread.work, &log->groups[thread.group].counts);
    strncpy(described.algorithm, tl_algorithm_name(thread.algorithm),
            sizeof described.algorithm - 1);
    strncpy(described.protocol, tl_protocol_name(thread.protocol), sizeof described.protocol - 1);
    tl_collective_tie_launch(tl_collective_number(described, &log->flags));
    tl_collectives_unlock();
    return true;
}

static void *start_event_v5(int group, const struct tl_nccl_event *event)
{
    switch (event->type_v5) {
    case TL_NCCL_API_COLLECTIVE:
        return enter(
            group,
            (struct tl_operation){.count = event->api_collective.count,
                                  .kind = tl_operation_kind_of(event->api_collective.function),
                                  .dtype = tl_dtype_of(event->api_collective.dtype)},
            event->api_collective.is_captured);
    case TL_NCCL_API_TRANSFER:
        return enter(group, (struct tl_operation){.kind = TL_FRAME_TRANSFERS},
                     event->api_transfer.is_captured);
    case TL_NCCL_LAUNCH:
        begin_launch(group, event->launch_stream);
        return &handles[LAUNCH];
    case TL_NCCL_KERNEL_WORK:
        begin_work(group);
        return &handles[KERNEL_WORK_V5];
    case TL_NCCL_COLLECTIVE:
        note_method(event);
        add_work(group, collective_of(event, index_of(event->parent)), false);
        return NULL;
    case TL_NCCL_TRANSFER:
        add_work(group, transfer_of(event), event->parent != NULL);
        return NULL;
    default:
        return NULL;
    }
}

static int start_v5(void *context, void **handle, const struct tl_nccl_event *event)
{
    int saved_errno = errno, group = group_of(context);
    *handle = event->type_v5 == TL_NCCL_API_BATCH ? &handles[API_BATCH]
              : group >= 0                        ? start_event_v5(group, event)
                                                  : NULL;
    errno = saved_errno;
    return 0;
}

static void begin_call_v4(int group)
{
    struct tl_call_log *log = tl_collectives_lock();
    tl_call_log_begin(log, group, tl_wire_clock_ns(CLOCK_REALTIME));
    thread.launch_order = log->last_order;
    tl_call_log_set_watch(log, thread.launch_order, TL_CALL_UNWATCHED);
    tl_collectives_unlock();
}

/* A number that comes twice belongs to a graph. */
static void check_number_v4(int group, uint8_t kind, uint64_t nth_of_kind)
{
    tl_collectives_lock()->is_incomplete |= nth_of_kind < contexts[group].next[kind];
    contexts[group].next[kind] = nth_of_kind + 1;
    tl_collectives_unlock();
}

static int start_v4(void *context, void **handle, const struct tl_nccl_event *event)
{
    int group = group_of(context);
    *handle = NULL;
    if (group >= 0 && event->type_v4 == TL_NCCL_KERNEL_WORK) {
        begin_work(group);
        begin_call_v4(group);
        *handle = &handles[KERNEL_WORK_V4];
    } else if (group >= 0 && event->type_v4 == TL_NCCL_COLLECTIVE) {
        struct tl_operation operation = collective_of(event, HANDLES);
        note_method(event);
        check_number_v4(group, operation.kind, event->collective.nth_of_kind);
        add_work(group, operation, true);
    } else if (group >= 0 && event->type_v4 == TL_NCCL_TRANSFER) {
        add_work(group, transfer_of(event), true);
    }
    return 0;
}

static void end_work_v4(void)
{
    if (!tie_work())
        return;
    if (tl_stream_is_capturing(thread.stream)) {
        tl_collectives_lock()->is_incomplete = true;
        tl_collectives_unlock();
        return;
    }
    thread.watch = TL_CALL_END_WATCHED;
    end_launch();
}

static int stop(void *handle)
{
    int saved_errno = errno;
    switch (index_of(handle)) {
    case API_BATCH:
        leave_batch();
        break;
    case LAUNCH:
        end_launch();
        break;
    case KERNEL_WORK_V4:
        end_work_v4();
        break;
    case KERNEL_WORK_V5:
        tie_work();
        break;
    default:
        break;
    }
    errno = saved_errno;
    return 0;
}

static int ignore_state(void *handle, int state, const void *details)
{
    (void)handle, (void)state, (void)details;
    return 0;
}

/* NCCL's events for each channel of a kernel are left off: they change its kernels' work. */
static int init_v4(void **context, int *wanted, const char *name, uint64_t id, int nodes, int size,
                   int index, void (*log)(void))
{
    (void)nodes, (void)log;
    *context = add_group(id, name, size, index);
    *wanted = TL_NCCL_KERNEL_WORK | TL_NCCL_COLLECTIVE | TL_NCCL_TRANSFER;
    return 0;
}

static int init_v5(void **context, uint64_t id, int *wanted, const char *name, int nodes, int size,
                   int index, void (*log)(void))
{
    (void)nodes, (void)log;
    *context = add_group(id, name, size, index);
    *wanted = TL_NCCL_KERNEL_WORK | TL_NCCL_COLLECTIVE | TL_NCCL_TRANSFER | TL_NCCL_API_BATCH |
              TL_NCCL_API_COLLECTIVE | TL_NCCL_API_TRANSFER | TL_NCCL_LAUNCH;
    return 0;
}

const struct tl_nccl_plugin TL_NCCL_PLUGIN_V4 = {.name = "tlens",
                                                 .init_v4 = init_v4,
                                                 .start = start_v4,
                                                 .stop = stop,
                                                 .note_state = ignore_state,
                                                 .finalize = finalize};
const struct tl_nccl_plugin TL_NCCL_PLUGIN_V5 = {.name = "tlens",
                                                 .init_v5 = init_v5,
                                                 .start = start_v5,
                                                 .stop = stop,
                                                 .note_state = ignore_state,
                                                 .finalize = finalize};
