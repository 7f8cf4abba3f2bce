/* While one rank writes a checkpoint, the others wait in a collective exactly as they do in a hang.
 * Only what came before tells the two apart. */
#include "analysis/hangs/standstill.h"

#include <inttypes.h>

#include "analysis/thresholds.h"
#include "base/mem.h"
#include "model/launch.h"
#include "model/names.h"
#include "model/profile.h"

#define STATE(name) TL_PB(SOURCE_STATUS__STATE__##name)
#define KIND(name) TL_PB(HANG__KIND__##name)

enum tl_part tl_part_of(const tl_source_status *s)
{
    switch (tl_last_state(s)) {
    case STATE(WAITING):
        return TL_WAITS;
    case STATE(STUCK):
        return TL_IS_STUCK;
    case STATE(STOPPED):
        return tl_is_timing_kernels(s->progress) || s->progress->calls_known ? TL_ON_HOST
                                                                             : TL_NOT_TIMED;
    case STATE(SILENT):
        return TL_IS_SILENT;
    case STATE(ENDED):
        return s->end == TL_PB(SOURCE__END__FINISHED) ? TL_FINISHED
               : s->end == TL_PB(SOURCE__END__LOST)   ? TL_IS_SILENT
                                                      : TL_DIED;
    default:
        return TL_WORKS;
    }
}

uint64_t tl_stopped_for_ns(tl_source_summary *const *summaries, size_t count)
{
    uint64_t worked_until_ns = 0, stopped_until_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const tl_source_summary *s = summaries[i];
        const tl_source_progress *progress = s->progress;
        worked_until_ns = TL_MAX(worked_until_ns, s->end_ns);
        /* A heartbeat's instants are by its host's clock, so only their difference is used. */
        if (progress != NULL && progress->stopped_ns > 0 &&
            progress->at_ns > progress->stopped_ns && progress->at_ns < TL_INSTANT_NS_MAX &&
            s->end_ns > 0 && s->end != TL_PB(SOURCE__END__FINISHED) &&
            (tl_source_has_rank(s->source) || progress->unfinished > 0))
            stopped_until_ns =
                TL_MAX(stopped_until_ns, s->end_ns + (progress->at_ns - progress->stopped_ns));
    }
    return stopped_until_ns >= worked_until_ns + TL_THRESHOLD.hangs.stopped_ns_min
               ? stopped_until_ns - worked_until_ns
               : 0;
}

/* Beside ranks, other processes take no part in collectives. */
static bool has_ranks(struct tl_workers workers)
{
    for (size_t i = 0; i < workers.count; i++)
        if (tl_source_has_rank(workers.items[i]->source))
            return true;
    return false;
}

struct tl_standstill tl_standstill_of(struct tl_workers workers, uint32_t world_size,
                                      uint64_t stopped_for_ns, uint64_t now_ns)
{
    size_t parts[TL_PARTS] = {0}, count = 0;
    uint64_t since_ns = 0;
    bool only_ranks = has_ranks(workers), is_live = false;
    for (size_t i = 0; i < workers.count; i++) {
        const tl_source_status *s = workers.items[i];
        if (only_ranks && !tl_source_has_rank(s->source))
            continue;
        parts[tl_part_of(s)]++;
        count++;
        is_live |= s->state != STATE(ENDED);
        if (s->state != STATE(ENDED) && s->state != STATE(SILENT))
            since_ns = TL_MAX(since_ns, s->since_ns);
    }
    size_t unseen = parts[TL_ON_HOST] + parts[TL_NOT_TIMED] + parts[TL_IS_SILENT];
    struct tl_standstill still = {.has_waiter = parts[TL_WAITS] > 0,
                                  .has_stuck = parts[TL_IS_STUCK] > 0,
                                  .has_worker = parts[TL_WORKS] > 0,
                                  .lacks_ranks = only_ranks && count < world_size,
                                  .may_be_pause = parts[TL_DIED] == 0 && unseen > 0};
    bool may_be_held =
        still.has_waiter || still.has_stuck || (only_ranks && count > 1 && parts[TL_NOT_TIMED] > 0);
    if (may_be_held && !still.has_worker)
        still.duration_ns = !is_live                            ? stopped_for_ns
                            : since_ns > 0 && since_ns < now_ns ? now_ns - since_ns
                                                                : 0;
    return still;
}

uint64_t tl_hang_after_ns(struct tl_standstill still, struct tl_habits habits, uint64_t least_ns)
{
    uint64_t after_ns =
        TL_MAX(least_ns, (uint64_t)(TL_THRESHOLD.hangs.step_ratio * (double)habits.step_ns));
    bool is_long_kernel = still.has_stuck && !still.has_waiter;
    if (still.may_be_pause || is_long_kernel)
        after_ns = TL_MAX(
            after_ns, (uint64_t)(TL_THRESHOLD.hangs.pause_ratio * (double)habits.longest_pause_ns));
    if (habits.step_ns == 0 || is_long_kernel || still.lacks_ranks ||
        (still.may_be_pause && habits.is_saving))
        after_ns = TL_MAX(after_ns, TL_THRESHOLD.hangs.in_doubt_ns);
    return after_ns;
}

uint64_t tl_longest_pause_ns(const bool *is_active, size_t count)
{
    uint64_t longest = 0, idle = 0, active = 0;
    bool is_under_way = false;
    for (size_t i = 0; i < count; i++) {
        if (is_active[i] && is_under_way)
            longest = TL_MAX(longest, idle);
        idle = is_active[i] ? 0 : idle + 1;
        active = is_active[i] ? active + 1 : 0;
        is_under_way |= active * TL_WINDOW_NS >= TL_THRESHOLD.hangs.under_way_ns;
    }
    /* On average, a pause also takes half of the window on each side. */
    return longest > 0 ? (longest + 1) * TL_WINDOW_NS : 0;
}

tl_rank_failure *tl_failure_of(struct tl_arena *arena, const tl_source_status *s)
{
    tl_rank_failure *failure = TL_NEW(arena, rank_failure);
    failure->rank = s->source->rank;
    failure->own = true;
    failure->reason = s->end == TL_PB(SOURCE__END__FAILED)
                          ? tl_arena_printf(arena, "exited with status %" PRIu32, s->exit_status)
                          : "died while it was working";
    return failure;
}

/* Kernels do not say which group they serve, so all waiting ranks make up one wait. */
static tl_wait *wait_of(struct tl_arena *arena, struct tl_workers workers)
{
    tl_wait *wait = TL_NEW(arena, hang__wait);
    struct tl_strings kernels = {0};
    for (size_t i = 0; i < workers.count; i++) {
        const tl_source_status *s = workers.items[i];
        if (tl_part_of(s) != TL_WAITS || !tl_source_has_rank(s->source))
            continue;
        TL_APPEND(arena, wait, inside, s->source->rank);
        if (kernels.count < 2)
            tl_strings_add(arena, &kernels, s->progress->running);
    }
    tl_names_shorten(arena, &kernels);
    wait->collective = kernels.count == 1 ? kernels.items[0] : "";
    wait->text = kernels.count > 1           ? "collectives of several kinds"
                 : *wait->collective != '\0' ? wait->collective
                                             : "a collective";
    return wait->n_inside > 0 ? wait : NULL;
}

void tl_describe_standstill(struct tl_arena *arena, struct tl_workers workers,
                            tl_run_status *status)
{
    static const tl_hang_kind KINDS[TL_WAITS] = {
        [TL_DIED] = KIND(FAILED),    [TL_IS_STUCK] = KIND(STUCK),    [TL_IS_SILENT] = KIND(SILENT),
        [TL_ON_HOST] = KIND(ABSENT), [TL_NOT_TIMED] = KIND(UNKNOWN), [TL_FINISHED] = KIND(ABSENT)};
    tl_hang *hang = status->hang = TL_NEW(arena, hang);
    const tl_source_status *culprit = NULL;
    size_t ranks = 0;
    for (size_t i = 0; i < workers.count; i++) {
        const tl_source_status *s = workers.items[i];
        ranks += tl_source_has_rank(s->source);
        hang->ranks_waiting += tl_part_of(s) == TL_WAITS;
        if (tl_source_has_rank(s->source) &&
            tl_part_of(s) < (culprit != NULL ? tl_part_of(culprit) : TL_WAITS))
            culprit = s;
    }
    tl_wait *wait = wait_of(arena, workers);
    if (wait != NULL)
        TL_APPEND(arena, hang, waits, wait);
    if (culprit == NULL || KINDS[tl_part_of(culprit)] == KIND(UNKNOWN))
        return;
    for (size_t i = 0; i < workers.count; i++)
        if (tl_part_of(workers.items[i]) == tl_part_of(culprit) &&
            tl_source_has_rank(workers.items[i]->source))
            TL_APPEND(arena, hang, suspects, workers.items[i]->source->rank);
    if (hang->n_suspects > 1 && 2 * hang->n_suspects > ranks)
        return;
    hang->kind = KINDS[tl_part_of(culprit)];
    hang->culprits = hang->suspects;
    hang->n_culprits = hang->n_suspects;
    hang->n_suspects = 0;
    if (wait != NULL) {
        wait->absent = hang->culprits;
        wait->n_absent = hang->n_culprits;
    }
    if (hang->kind == KIND(FAILED) && hang->n_culprits == 1)
        status->first_failure = tl_failure_of(arena, culprit);
}
