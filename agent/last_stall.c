/* A group that was aborted takes no further call. So a source has recovered once it makes one in
 * the same group, or has gone on working for a while. */
#include "agent/last_stall.h"

#include "base/clock.h"
#include "model/rank_state.h"

#define RECOVERED_NS (30 * TL_SECOND)

static bool has_recovered(const struct tl_last_stall *stall, const tl_source_progress *now)
{
    const tl_communicator *was;
    tl_oldest_unfinished_call(stall->progress, &was);
    for (size_t i = 0; i < now->n_communicators; i++) {
        const tl_communicator *group = now->communicators[i];
        if (group->id == was->id &&
            group->collectives + group->transfers != was->collectives + was->transfers)
            return true;
    }
    return now->at_ns > stall->stopped_ns + RECOVERED_NS;
}

tl_source_progress *tl_last_stall_apply(struct tl_last_stall *stall, tl_source_progress *progress,
                                        bool has_died)
{
    if (progress == NULL)
        return NULL;
    if (stall->progress != NULL && has_recovered(stall, progress))
        stall->progress = NULL;
    stall->stopped_ns = progress->stopped_ns > 0 ? progress->at_ns : stall->stopped_ns;
    const tl_rank_call *call =
        progress->stopped_ns > 0 ? tl_oldest_unfinished_call(progress, NULL) : NULL;
    const tl_rank_call *kept =
        stall->progress != NULL ? tl_oldest_unfinished_call(stall->progress, NULL) : NULL;
    /* The wait that follows an abort is the shorter one. */
    if (call != NULL && (kept == NULL || (call->order != kept->order &&
                                          progress->at_ns - progress->stopped_ns >
                                              stall->last_ns - stall->progress->stopped_ns))) {
        tl_arena_free(&stall->arena);
        stall->progress = tl_message_copy(&stall->arena, progress);
        kept = call;
    }
    bool goes_on = call != NULL && call->order == kept->order;
    stall->last_ns = goes_on ? progress->at_ns : stall->last_ns;
    if (!has_died || kept == NULL)
        return progress;
    tl_source_progress *last = tl_arena_copy(&stall->arena, progress, sizeof *progress);
    last->stack = stall->progress->stack;
    last->own_frame = stall->progress->own_frame;
    if (!goes_on) {
        last->communicators = stall->progress->communicators;
        last->n_communicators = stall->progress->n_communicators;
        last->broke_pattern = stall->progress->broke_pattern;
        last->first_calls = stall->progress->first_calls;
        last->calls_known = last->calls_aborted = true;
    }
    return last;
}
