/* Kinds and sizes come out as the readers of torch.profiler's traces and of flight recorders' dumps
 * give them, so the same analysis serves all three. */
#include "agent/collective_frames.h"

#include "base/text.h"
#include "model/call_pattern.h"
#include "model/collectives.h"
#include "model/rank_state.h"

#define TEXT_OF(arena, field) tl_text_clip(arena, field, sizeof(field))

static const struct {
    tl_collective_kind kind;
    const char *call;
} OPERATIONS[TL_FRAME_OPERATIONS] = {
    [TL_FRAME_NO_OPERATION] = {.kind = TL_COLLECTIVE(UNKNOWN), .call = "collective"},
    [TL_FRAME_ALL_REDUCE] = {.kind = TL_COLLECTIVE(ALL_REDUCE), .call = "all_reduce"},
    [TL_FRAME_ALL_GATHER] = {.kind = TL_COLLECTIVE(ALL_GATHER), .call = "all_gather"},
    [TL_FRAME_REDUCE_SCATTER] = {.kind = TL_COLLECTIVE(REDUCE_SCATTER), .call = "reduce_scatter"},
    [TL_FRAME_BROADCAST] = {.kind = TL_COLLECTIVE(BROADCAST), .call = "broadcast"},
    [TL_FRAME_REDUCE] = {.kind = TL_COLLECTIVE(REDUCE), .call = "reduce"},
    [TL_FRAME_ALL_TO_ALL] = {.kind = TL_COLLECTIVE(ALL_TO_ALL), .call = "all_to_all"},
    [TL_FRAME_SEND] = {.kind = TL_COLLECTIVE(SEND_RECV), .call = "send"},
    [TL_FRAME_RECEIVE] = {.kind = TL_COLLECTIVE(SEND_RECV), .call = "recv"},
    [TL_FRAME_TRANSFERS] = {.kind = TL_COLLECTIVE(SEND_RECV), .call = "coalesced"},
};

static bool has_peer(unsigned operation)
{
    return operation == TL_FRAME_SEND || operation == TL_FRAME_RECEIVE;
}

bool tl_collective_frame_read(struct tl_arena *arena, struct tl_cursor payload, tl_collective **out)
{
    struct tl_frame_collective sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.operation >= TL_FRAME_OPERATIONS)
        return false;
    tl_collective *collective = *out = TL_NEW(arena, tag__collective);
    collective->kind = OPERATIONS[sent.operation].kind;
    collective->bytes = sent.bytes;
    collective->dtype = TEXT_OF(arena, sent.dtype);
    collective->algorithm = TEXT_OF(arena, sent.algorithm);
    collective->protocol = TEXT_OF(arena, sent.protocol);
    collective->communicator = sent.communicator;
    collective->group = tl_communicator_text(arena, sent.communicator);
    collective->group_size = has_peer(sent.operation)               ? 2
                             : sent.operation == TL_FRAME_TRANSFERS ? 0
                                                                    : sent.group_size;
    if (has_peer(sent.operation)) {
        TL_APPEND(arena, collective, ends, sent.from);
        TL_APPEND(arena, collective, ends, sent.to);
    }
    return true;
}

static bool take_group(struct tl_source_groups *groups, struct tl_cursor *payload)
{
    struct tl_frame_group sent;
    if (!tl_frame_read(payload, &sent, sizeof sent))
        return false;
    tl_communicator *group = TL_NEW(&groups->arena, communicator);
    group->id = sent.id;
    group->name = TEXT_OF(&groups->arena, sent.name);
    group->size = sent.size;
    group->index = sent.index;
    group->collectives = sent.collectives;
    group->transfers = sent.transfers;
    group->bytes = sent.bytes;
    group->finished = groups->flags & TL_FRAME_CALLS_KNOWN ? sent.finished : 0;
    TL_ARENA_PUSH(&groups->arena, groups->items, groups->count, group);
    return true;
}

static bool take_call(struct tl_source_groups *groups, struct tl_cursor *payload)
{
    struct tl_frame_call sent;
    if (!tl_frame_read(payload, &sent, sizeof sent) || sent.group >= groups->count ||
        sent.operation >= TL_FRAME_OPERATIONS)
        return false;
    tl_rank_call *call = TL_NEW(&groups->arena, rank_state__call);
    tl_rank_call_set_kind(&groups->arena, call, OPERATIONS[sent.operation].call, sent.elements);
    call->sequence = sent.sequence;
    call->order = sent.order;
    call->dtype = TEXT_OF(&groups->arena, sent.dtype);
    call->started = sent.stage >= TL_FRAME_STARTED;
    call->finished = sent.stage >= TL_FRAME_FINISHED;
    call->entered_ns = sent.entered_ns;
    if (has_peer(sent.operation)) {
        call->point_to_point_case = TL_PB(RANK_STATE__CALL__POINT_TO_POINT_PEER);
        call->peer = sent.peer;
    }
    TL_APPEND(&groups->arena, groups->items[sent.group], calls, call);
    return true;
}

bool tl_source_groups_take(struct tl_source_groups *groups, struct tl_cursor payload)
{
    struct tl_frame_groups head;
    if (!tl_frame_read(&payload, &head, sizeof head) || head.groups > TL_FRAME_GROUPS_MAX ||
        head.calls > TL_FRAME_CALLS_MAX || head.hashes > TL_PATTERN_CALLS_MAX)
        return false;
    tl_arena_free(&groups->arena);
    *groups = (struct tl_source_groups){.flags = head.flags};
    bool valid = true;
    for (uint32_t i = 0; valid && i < head.groups + head.calls; i++)
        valid = i < head.groups ? take_group(groups, &payload) : take_call(groups, &payload);
    uint32_t hashes[TL_PATTERN_CALLS_MAX];
    valid = valid && tl_frame_read(&payload, hashes, head.hashes * sizeof *hashes);
    groups->broke_pattern = valid && tl_calls_break_pattern(hashes, head.hashes);
    groups->first_calls = tl_first_calls(&groups->arena, hashes, valid ? head.hashes : 0);
    groups->flags = valid ? groups->flags : 0;
    return valid;
}

void tl_source_groups_put(const struct tl_source_groups *groups, tl_source_progress *progress)
{
    if (progress == NULL)
        return;
    progress->communicators = groups->items;
    progress->n_communicators = groups->count;
    progress->calls_known = (groups->flags & TL_FRAME_CALLS_KNOWN) != 0;
    progress->broke_pattern = groups->broke_pattern;
    progress->first_calls = groups->first_calls;
}

const char *tl_source_groups_left_out(const struct tl_source_groups *groups, bool has_run_nccl)
{
    if (groups->count == 0 && has_run_nccl)
        return "the sizes and groups of collectives, as NCCL did not use tlens's profiler plugin: "
               "the job has its own or turned it off, or NCCL is older than 2.27";
    return groups->flags & TL_FRAME_GROUPS_LEFT_OUT ? "a process's groups of NCCL beyond 256"
           : groups->flags & TL_FRAME_COLLECTIVES_LEFT_OUT
               ? "the sizes and groups of collectives after the first 4,096 distinct ones"
           : groups->flags & TL_FRAME_SIZES_ROUNDED
               ? "the exact sizes of collectives after the first 1,024 distinct ones"
               : NULL;
}
