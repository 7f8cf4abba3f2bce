/* Compares the ranks' steady states, and then looks in raw launches for pauses that move. */
#include "collector/query/judge/run_stragglers.h"

#include <math.h>

#include "analysis/collectives/pauses.h"
#include "analysis/collectives/totals.h"
#include "analysis/ranks/stragglers.h"
#include "collector/query/judge/calls.h"
#include "collector/query/judge/ranks.h"
#include "collector/query/selection.h"

enum { PAUSE_STEPS = 100, PAUSE_STEPS_MIN = 8 };

/* Returns NULL if there are none. Launches are read only if the ranks wait enough to have any. */
static tl_straggler *find_pauses(struct tl_loader *loader, struct tl_profile_views ranks,
                                 struct tl_span span, double threshold,
                                 struct tl_pause_search *search)
{
    if (ranks.count < 2 || ranks.items[0]->lacks_ranks ||
        tl_collective_waiting_share(ranks) < threshold)
        return NULL;
    const struct tl_profile_view *first = ranks.items[0];
    uint64_t step_ns = (uint64_t)(tl_profile_view_wall_ns(first) / fmax(1, first->loop.steps));
    struct tl_read_calls read =
        tl_read_calls(loader, span, PAUSE_STEPS * step_ns, search->launches_left);
    search->launches_left -= TL_MIN(search->launches_left, read.launches);
    search->runs_left_out +=
        read.is_over_budget || (read.is_shortened && read.calls.n_steps < PAUSE_STEPS_MIN);
    return tl_find_moving_pauses(&read.calls, loader->record->run, threshold);
}

static bool has_rank(const tl_straggler *several, uint32_t rank)
{
    for (size_t i = 0; several != NULL && i < several->n_ranks; i++)
        if (several->ranks[i] == rank)
            return true;
    return false;
}

void tl_find_run_stragglers(struct tl_loader *loader, const tl_filter *filter, struct tl_span span,
                            double threshold, struct tl_pause_search *search,
                            tl_regressions_response *answer)
{
    struct tl_arena *arena = loader->query->arena;
    struct tl_spans steady = tl_rank_spans(loader, span);
    struct tl_ranks ranks = tl_read_ranks(loader, arena, steady, TL_RANKS_BUDGET);
    tl_ranks_leave_out_start_up(loader, arena, &ranks);
    if (ranks.note != NULL)
        TL_APPEND(arena, answer, straggler_notes, ranks.note);
    const struct tl_peer_comparison *comparisons =
        tl_find_stragglers(arena, ranks.views, threshold);
    tl_straggler *pauses =
        find_pauses(loader, ranks.views, tl_spans_bounds(steady), threshold, search);
    struct tl_map listed = {0};
    size_t sharing = 0;
    for (size_t i = 0; i < ranks.views.count; i++) {
        sharing += comparisons[i].shares_gpu;
        const tl_source *source = ranks.views.items[i]->source;
        tl_straggler *own = comparisons[i].straggler;
        bool paused = has_rank(pauses, source->rank);
        /* A rank that happened to pause more often than the others is not late by itself. */
        if (paused && own != NULL && own->kind == TL_PB(STRAGGLER__KIND__LATE_LAUNCHES))
            own = NULL;
        tl_straggler *both[] = {own, paused ? pauses : NULL};
        for (size_t j = 0; j < TL_COUNT(both) && tl_filter_takes(filter, source); j++)
            if (both[j] != NULL && tl_map_get(&listed, (uintptr_t)both[j]) == NULL) {
                tl_map_put(&listed, (uintptr_t)both[j], both[j]);
                TL_APPEND(arena, answer, stragglers, both[j]);
            }
    }
    tl_map_free(&listed);
    if (sharing > 0)
        TL_APPEND(arena, answer, straggler_notes,
                  tl_arena_printf(
                      arena,
                      "%zu ranks of run %s share GPUs, so their kernels' times were not compared",
                      sharing, loader->record->run->name));
}
