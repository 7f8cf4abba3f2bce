/* Each rank's heartbeat becomes a RankState. A rank whose waiting cannot be seen would look absent
 * and get the blame, so one such rank is enough to give up. */
#include "analysis/hangs/live_calls.h"

#include "analysis/collectives/groups.h"
#include "analysis/hangs/origin.h"
#include "analysis/hangs/standstill.h"
#include "analysis/thresholds.h"
#include "base/mem.h"
#include "model/class.h"
#include "model/profile.h"
#include "model/rank_state.h"

#define KIND(name) TL_PB(HANG__KIND__##name)

struct reader {
    struct tl_arena *arena;
    struct tl_groups groups;
    struct tl_map encoded; /* Each group's ranks, by its id. */
    struct tl_rank_states states;
    struct tl_map stuck;          /* The ranks whose GPU is in a kernel that is no collective. */
    uint64_t aborted_ns, died_ns; /* When the last rank of each kind ended; or 0. */
};

static ProtobufCBinaryData ranks_of(struct reader *r, uint64_t id, const struct tl_group *group)
{
    ProtobufCBinaryData *encoded = tl_map_entry(&r->encoded, id, r->arena, sizeof *encoded);
    if (encoded->len == 0 && group->ranks != NULL)
        *encoded = tl_rank_list_encode(r->arena, group->ranks, group->counts->group_size);
    return *encoded;
}

/* Returns false if the call waits for ranks that are not known. */
static bool add_call(struct reader *r, const struct tl_group *known, const tl_rank_call *reported,
                     tl_rank_state *state)
{
    bool has_peer = tl_rank_call_has_peer(reported);
    if (known->ranks == NULL || (has_peer && reported->peer >= known->counts->group_size))
        return reported->finished;
    tl_rank_group *group = state->groups[state->n_groups - 1];
    tl_rank_call *call = tl_arena_copy(r->arena, reported, sizeof *call);
    call->peer = has_peer ? known->ranks[call->peer] : 0;
    call->started &= call->finished || tl_map_get(&r->stuck, state->rank) == NULL;
    TL_APPEND(r->arena, group, calls, call);
    if (state->last_call == NULL || call->order > state->last_call->order) {
        state->last_call = call;
        state->last_group = group->name;
    }
    return true;
}

static bool add_groups(struct reader *r, const tl_source_progress *progress, enum tl_part part,
                       tl_rank_state *state)
{
    bool is_whole = true, has_calls = part != TL_DIED && part != TL_FINISHED;
    for (size_t i = 0; i < progress->n_communicators; i++) {
        const tl_communicator *own = progress->communicators[i];
        const struct tl_group *known = tl_groups_get(&r->groups, own->id);
        tl_rank_group *group = TL_NEW(r->arena, rank_state__group);
        group->name = known->counts->group;
        group->description = known->counts->description;
        group->ranks = ranks_of(r, own->id, known);
        /* A rank that died may have left any call undone. */
        group->finished = has_calls ? own->finished : part == TL_FINISHED ? own->collectives : 0;
        TL_APPEND(r->arena, state, groups, group);
        for (size_t j = 0; has_calls && j < own->n_calls; j++)
            is_whole &= add_call(r, known, own->calls[j], state);
    }
    return is_whole;
}

/* As in a custom all-reduce, or in NVSHMEM. */
static bool waits_outside_nccl(const tl_source_progress *progress)
{
    const tl_rank_call *call = tl_oldest_unfinished_call(progress, NULL);
    return progress->unfinished > 0 && tl_class_of(progress->running) == TL_CLASS_COLLECTIVE &&
           (call == NULL || !call->started);
}

static bool has_aborted(const tl_source_status *s)
{
    return s->progress != NULL && s->progress->calls_aborted;
}

/* A silent rank gets no state, since what it last said is old. */
static bool add_rank(struct reader *r, const tl_source_status *s)
{
    const tl_source_progress *progress = s->progress;
    enum tl_part part = has_aborted(s) ? TL_WAITS : tl_part_of(s);
    if (part == TL_IS_SILENT)
        return true;
    if (progress == NULL ||
        (part != TL_DIED && part != TL_FINISHED &&
         (!progress->calls_known || (!has_aborted(s) && waits_outside_nccl(progress)))))
        return false;
    r->aborted_ns = TL_MAX(r->aborted_ns, has_aborted(s) ? s->since_ns : 0);
    r->died_ns = TL_MAX(r->died_ns, part == TL_DIED ? s->since_ns : 0);
    tl_rank_state *state = TL_NEW(r->arena, rank_state);
    state->rank = s->source->rank;
    state->world_size = s->source->world_size;
    state->from_dump = state->records_starts = true;
    state->broke_pattern = progress->broke_pattern;
    state->first_calls = progress->first_calls;
    state->failure = part == TL_DIED ? tl_failure_of(r->arena, s) : NULL;
    if (part == TL_IS_STUCK)
        tl_map_put(&r->stuck, state->rank, state);
    TL_ARENA_PUSH(r->arena, r->states.items, r->states.count, state);
    return add_groups(r, progress, part, state);
}

static bool read_states(struct reader *r, struct tl_workers workers)
{
    uint32_t world_size = 0;
    for (size_t i = 0; i < workers.count; i++)
        tl_groups_add(&r->groups, workers.items[i]->source, workers.items[i]->progress);
    for (size_t i = 0; i < workers.count; i++) {
        const tl_source_status *s = workers.items[i];
        if (!tl_source_has_rank(s->source))
            continue;
        world_size = TL_MAX(world_size, s->source->rank + 1);
        if (!add_rank(r, s))
            return false;
    }
    if (r->states.count > 0) /* The last rank may be silent. */
        r->states.items[0]->world_size = TL_MAX(r->states.items[0]->world_size, world_size);
    return true;
}

/* A host that waits for its stuck GPU makes no call either. */
static void blame_stuck_gpus(const struct reader *r, tl_hang *hang)
{
    bool are_stuck = hang->kind == KIND(ABSENT) && hang->n_culprits > 0;
    for (size_t i = 0; are_stuck && i < hang->n_culprits; i++)
        are_stuck = tl_map_get(&r->stuck, hang->culprits[i]) != NULL;
    hang->kind = are_stuck ? KIND(STUCK) : hang->kind;
}

/* A long wait that ended well just before the job died looks like an aborted one. But no rank is
 * then missing from the call, except for those that died with the job. */
static bool may_have_recovered(const struct reader *r, const tl_hang *hang)
{
    bool died_together = r->aborted_ns < r->died_ns + TL_THRESHOLD.hangs.stopped_ns_min;
    return r->aborted_ns > 0 &&
           (hang->kind == KIND(STALLED) || (hang->kind == KIND(FAILED) && died_together));
}

bool tl_diagnose_live_calls(struct tl_arena *arena, struct tl_workers workers,
                            tl_run_status *status)
{
    struct reader r = {.arena = arena, .groups.arena = arena};
    tl_run_status found = TL_PB(RUN_STATUS__INIT);
    if (read_states(&r, workers))
        tl_find_hang_origin(arena, r.states, &found);
    bool is_told = found.hang != NULL && !may_have_recovered(&r, found.hang);
    if (is_told) {
        blame_stuck_gpus(&r, found.hang);
        found.hang->from_files = false;
        found.hang->from_calls = true;
        status->hang = found.hang;
        status->first_failure = found.hang->kind == KIND(FAILED) && found.hang->n_culprits == 1
                                    ? found.first_failure
                                    : NULL;
    }
    tl_groups_free(&r.groups);
    tl_map_free(&r.encoded);
    tl_map_free(&r.stuck);
    return is_told;
}

uint64_t tl_aborted_after_ns(struct tl_workers workers)
{
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < workers.count; i++) {
        const tl_source_progress *progress = workers.items[i]->progress;
        const tl_rank_call *call =
            has_aborted(workers.items[i]) ? tl_oldest_unfinished_call(progress, NULL) : NULL;
        if (call != NULL && progress->at_ns > call->entered_ns)
            longest_ns = TL_MAX(longest_ns, progress->at_ns - call->entered_ns);
    }
    return longest_ns;
}
