/* Ranks that have stopped at the same line of the job's code share an entry. */
#include "analysis/hangs/host_stacks.h"

#include <string.h>

#include "base/mem.h"
#include "model/host_time.h"
#include "model/profile.h"
#include "model/rank_state.h"

enum { LINES_MAX = 3 }; /* For the culprits, and as many for those that wait. */

static void add_stack(struct tl_arena *arena, const tl_source_status *s, size_t first,
                      tl_hang *hang)
{
    const tl_source_progress *progress = s->progress;
    const tl_stack_frame *frame =
        progress != NULL && (progress->stopped_ns > 0 || progress->calls_aborted)
            ? tl_stack_own_frame(progress->stack, progress->own_frame)
            : NULL;
    if (frame == NULL)
        return;
    char *place =
        tl_arena_printf(arena, "%s in %s", tl_stack_frame_text(arena, frame), frame->function);
    size_t at = first;
    while (at < hang->n_host_stacks && strcmp(hang->host_stacks[at]->place, place) != 0)
        at++;
    if (at == first + LINES_MAX)
        return;
    if (at == hang->n_host_stacks) {
        tl_hang_calls *entry = TL_NEW(arena, hang__calls);
        entry->place = place;
        entry->stack = progress->stack;
        TL_APPEND(arena, hang, host_stacks, entry);
    }
    TL_APPEND(arena, hang->host_stacks[at], ranks, s->source->rank);
}

void tl_add_host_stacks(struct tl_arena *arena, struct tl_workers workers, tl_hang *hang)
{
    const tl_wait *wait = hang->n_waits > 0 ? hang->waits[0] : NULL;
    for (int of_waiters = 0; of_waiters < 2; of_waiters++) {
        size_t first = hang->n_host_stacks;
        for (size_t i = 0; i < workers.count; i++) {
            const tl_source_status *s = workers.items[i];
            uint32_t rank = s->source->rank;
            bool is_blamed = tl_rank_is_among(rank, hang->culprits, hang->n_culprits) ||
                             tl_rank_is_among(rank, hang->suspects, hang->n_suspects);
            bool waits =
                !is_blamed && wait != NULL && tl_rank_is_among(rank, wait->inside, wait->n_inside);
            if (tl_source_has_rank(s->source) && (of_waiters ? waits : is_blamed))
                add_stack(arena, s, first, hang);
        }
    }
}
