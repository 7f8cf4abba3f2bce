/* The report has what a flight recorder's dump is reduced to: for each group its last finished
 * collectives, its first unfinished one, and its first unfinished transfer with each peer. */
#include "capture/collectives/call_log.h"

#include <string.h>

#include "capture/ipc/mix.h"

enum { FINISHED_REPORTED = 2, GROUP_CALLS_MAX = 64 };

int tl_call_log_add_group(struct tl_call_log *log, uint64_t id, uint32_t size, uint32_t index,
                          const char *name)
{
    size_t at = log->group_count;
    for (size_t i = 0; i < log->group_count; i++) {
        const struct tl_logged_group *group = &log->groups[i];
        /* One process is then several ranks. */
        log->is_incomplete |= group->counts.id == id && !group->has_ended;
        if (at == TL_FRAME_GROUPS_MAX && group->has_ended &&
            group->last_order < tl_call_log_first_order(log))
            at = i;
    }
    if (log->group_count == TL_FRAME_GROUPS_MAX)
        log->flags |= TL_FRAME_GROUPS_LEFT_OUT;
    log->is_incomplete |= at == TL_FRAME_GROUPS_MAX;
    if (at == TL_FRAME_GROUPS_MAX)
        return -1;
    log->group_count += at == log->group_count;
    struct tl_logged_group *group = &log->groups[at];
    *group = (struct tl_logged_group){.counts = {.id = id, .size = size, .index = index}};
    strncpy(group->counts.name, name != NULL ? name : "", sizeof group->counts.name - 1);
    return (int)at;
}

static bool has_unfinished(const struct tl_call_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->calls[i].stage != TL_FRAME_FINISHED)
            return true;
    return false;
}

static void note_change(struct tl_call_log *log)
{
    log->changes++;
    log->flags &= ~(uint32_t)TL_FRAME_CALLS_KNOWN;
    log->report.count = 0;
}

void tl_call_log_end_group(struct tl_call_log *log, int group)
{
    log->groups[group].has_ended = true;
    note_change(log);
}

uint64_t tl_call_log_first_order(const struct tl_call_log *log)
{
    return log->last_order >= TL_LOGGED_CALLS ? log->last_order - TL_LOGGED_CALLS + 1 : 1;
}

struct tl_logged_call *tl_call_log_get(struct tl_call_log *log, uint64_t order)
{
    return order >= tl_call_log_first_order(log) ? &log->calls[order % TL_LOGGED_CALLS] : NULL;
}

void tl_call_log_begin(struct tl_call_log *log, int group, uint64_t entered_ns)
{
    struct tl_logged_call *call = &log->calls[++log->last_order % TL_LOGGED_CALLS];
    if (call->sequence > 0) /* The one that it pushes out is taken to have finished. */
        log->groups[call->group].counts.finished = call->sequence;
    memset(call, 0, offsetof(struct tl_logged_call, transfers));
    call->entered_ns = entered_ns;
    call->group = (uint16_t)group;
    log->groups[group].last_order = log->last_order;
    note_change(log);
}

void tl_call_log_add(struct tl_call_log *log, int group, struct tl_operation operation)
{
    struct tl_frame_group *counts = &log->groups[group].counts;
    struct tl_logged_call *call = tl_call_log_get(log, log->groups[group].last_order);
    if (call == NULL)
        return;
    struct tl_operation_sum *sum = &call->sum;
    uint64_t was_bytes = sum->bytes + sum->sent_bytes;
    uint32_t transfers = sum->sends + sum->receives;
    bool is_transfer = tl_operation_is_transfer(operation.kind);
    if (is_transfer && transfers < TL_LOGGED_TRANSFERS)
        call->transfers[transfers] = operation;
    tl_operation_sum_add(sum, counts, operation);
    counts->bytes += sum->bytes + sum->sent_bytes - was_bytes;
    counts->transfers += is_transfer;
    if (sum->kind == TL_FRAME_ALL_TO_ALL)
        counts->transfers -= transfers + 1;
    if (call->sequence == 0 && !tl_operation_is_transfer(sum->kind))
        call->sequence = ++counts->collectives;
    note_change(log);
}

void tl_call_log_set_watch(struct tl_call_log *log, uint64_t order, enum tl_call_watch watch)
{
    struct tl_logged_call *call = tl_call_log_get(log, order);
    if (call == NULL)
        return;
    call->watch = (uint8_t)watch;
    call->stage = TL_FRAME_QUEUED;
    note_change(log);
}

bool tl_call_log_is_in_doubt(const struct tl_call_log *log)
{
    return !log->is_incomplete &&
           ((log->flags & TL_FRAME_CALLS_KNOWN) == 0 || has_unfinished(&log->report));
}

/* A group runs its calls in order, so all before a finished one have finished. A call whose start
 * is not watched counts as started if none before it is unfinished. Returns false if a stage cannot
 * be told, or if the oldest unfinished call may have been pushed out. */
static bool infer_stages(struct tl_call_log *log)
{
    uint64_t first = tl_call_log_first_order(log);
    bool has_finished[TL_FRAME_GROUPS_MAX] = {0}, is_first_unfinished = true;
    for (uint64_t order = log->last_order; order >= first; order--) {
        struct tl_logged_call *call = tl_call_log_get(log, order);
        if (has_finished[call->group] || log->groups[call->group].has_ended)
            call->stage = TL_FRAME_FINISHED;
        has_finished[call->group] = call->stage == TL_FRAME_FINISHED;
    }
    for (uint64_t order = first; order <= log->last_order; order++) {
        struct tl_logged_call *call = tl_call_log_get(log, order);
        if (call->stage == TL_FRAME_FINISHED)
            continue;
        if (call->watch == TL_CALL_UNWATCHED || (order == first && first > 1))
            return false;
        if (call->watch != TL_CALL_WATCHED)
            call->stage = is_first_unfinished ? TL_FRAME_STARTED : TL_FRAME_QUEUED;
        is_first_unfinished = false;
    }
    return true;
}

/* Of one group. */
struct listed {
    uint8_t all, finished;
    bool has_unfinished_collective;
};

struct listing {
    struct tl_call_report *report;
    struct listed groups[TL_FRAME_GROUPS_MAX];
    bool is_cut;
};

/* The operation's count is that of its input. */
static void list(struct listing *listing, const struct tl_logged_call *call, uint64_t order,
                 struct tl_operation operation)
{
    struct tl_call_report *report = listing->report;
    bool is_transfer = tl_operation_is_transfer(operation.kind);
    for (const struct tl_frame_call *it = report->calls;
         is_transfer && it < report->calls + report->count; it++)
        if (it->group == call->group && it->operation == operation.kind &&
            it->peer == operation.peer)
            return;
    if (report->count == TL_FRAME_CALLS_MAX ||
        listing->groups[call->group].all == GROUP_CALLS_MAX) {
        listing->is_cut = true;
        return;
    }
    listing->groups[call->group].all++;
    struct tl_frame_call *listed = &report->calls[report->count++];
    *listed = (struct tl_frame_call){.sequence = is_transfer ? 0 : call->sequence,
                                     .order = order,
                                     .elements = operation.count,
                                     .entered_ns = call->entered_ns,
                                     .peer = operation.peer,
                                     .group = call->group,
                                     .operation = operation.kind,
                                     .stage = call->stage};
    strncpy(listed->dtype, tl_dtype_name(operation.dtype), sizeof listed->dtype - 1);
}

static void list_collective(struct listing *listing, const struct tl_logged_call *call,
                            uint64_t order)
{
    const struct tl_operation_sum *sum = &call->sum;
    list(listing, call, order,
         (struct tl_operation){
             .count = sum->input_elements, .kind = sum->kind, .dtype = sum->dtype});
}

/* NCCL tells a transfer's peer only once it is launched. */
static void list_transfers(struct listing *listing, const struct tl_logged_call *call,
                           uint64_t order)
{
    uint32_t count = call->sum.sends + call->sum.receives;
    if (call->sum.kind == TL_FRAME_ALL_TO_ALL)
        return;
    if (count > TL_LOGGED_TRANSFERS || (count == 0 && call->sequence == 0))
        list(listing, call, order, (struct tl_operation){.kind = TL_FRAME_TRANSFERS});
    for (uint32_t i = 0; count <= TL_LOGGED_TRANSFERS && i < count; i++)
        list(listing, call, order, call->transfers[i]);
}

static void list_calls(struct tl_call_log *log, struct listing *listing)
{
    uint64_t first = tl_call_log_first_order(log);
    for (uint64_t order = first; order <= log->last_order; order++) {
        const struct tl_logged_call *call = tl_call_log_get(log, order);
        struct listed *listed = &listing->groups[call->group];
        if (call->stage == TL_FRAME_FINISHED) {
            if (call->sequence > 0)
                log->groups[call->group].counts.finished = call->sequence;
            continue;
        }
        if (call->sequence > 0 && !listed->has_unfinished_collective)
            list_collective(listing, call, order);
        listed->has_unfinished_collective |= call->sequence > 0;
        list_transfers(listing, call, order);
    }
    for (uint64_t order = log->last_order; order >= first; order--) {
        const struct tl_logged_call *call = tl_call_log_get(log, order);
        struct listed *listed = &listing->groups[call->group];
        if (call->stage != TL_FRAME_FINISHED)
            continue;
        if (call->sequence > 0 && listed->finished < FINISHED_REPORTED) {
            listed->finished++;
            list_collective(listing, call, order);
        } else if (order == log->last_order) {
            list_transfers(listing, call, order);
        }
    }
}

void tl_call_log_report(struct tl_call_log *log)
{
    struct listing listing = {.report = &log->report};
    log->report.count = 0;
    bool is_known = !log->is_incomplete && infer_stages(log);
    if (is_known)
        list_calls(log, &listing);
    is_known &= !listing.is_cut;
    log->flags &= ~(uint32_t)TL_FRAME_CALLS_KNOWN;
    log->flags |= is_known ? TL_FRAME_CALLS_KNOWN : 0;
    log->report.count = is_known ? log->report.count : 0;
}

static uint32_t hash_of(const struct tl_logged_call *call)
{
    const struct tl_operation_sum *sum = &call->sum;
    const uint32_t parts[] = {call->group, sum->kind, sum->sends, sum->receives, sum->peer};
    return (uint32_t)(tl_mix(0, parts, sizeof parts) >> 32);
}

size_t tl_call_log_pack(const struct tl_call_log *log,
                        char payload[static TL_CALL_LOG_FRAME_BYTES_MAX])
{
    struct tl_frame_groups head = {.flags = log->flags,
                                   .groups = (uint32_t)log->group_count,
                                   .calls = (uint32_t)log->report.count};
    if (log->is_incomplete) {
        head.flags &= ~(uint32_t)TL_FRAME_CALLS_KNOWN;
        head.calls = 0;
    }
    uint64_t first = tl_call_log_first_order(log);
    head.hashes = head.flags & TL_FRAME_CALLS_KNOWN ? (uint32_t)(log->last_order + 1 - first) : 0;
    /* NCCL may not have told all of a call that it is still in, which would then look unusual. */
    if (head.hashes > 0 && log->calls[log->last_order % TL_LOGGED_CALLS].watch == TL_CALL_ON_HOST)
        head.hashes--;
    char *end = mempcpy(payload, &head, sizeof head);
    for (size_t i = 0; i < head.groups; i++)
        end = mempcpy(end, &log->groups[i].counts, sizeof(struct tl_frame_group));
    end = mempcpy(end, log->report.calls, head.calls * sizeof(struct tl_frame_call));
    for (uint64_t order = first; order < first + head.hashes; order++)
        end = mempcpy(end, &(uint32_t){hash_of(&log->calls[order % TL_LOGGED_CALLS])},
                      sizeof(uint32_t));
    return (size_t)(end - payload);
}
