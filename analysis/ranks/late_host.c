/* Every rank has some idle time, so the cause is the one in which this rank exceeds a usual peer.
 */
#include "analysis/ranks/late_host.h"

#include <math.h>

#include "analysis/host/text.h"
#include "analysis/noise.h"
#include "analysis/thresholds.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define LIMIT TL_THRESHOLD.stragglers

static double idle_share_of(const struct tl_compared_rank *rank)
{
    return tl_rank_share(rank, tl_profile_view_idle_ns(rank->view));
}

/* A cause is given only if it explains half of the lateness. */
static void add_cause(struct tl_rank_search *s, const struct tl_compared_rank *rank,
                      double usual_share, double late_share)
{
    const struct tl_compared_rank *usual = s->ranks;
    while (usual < s->ranks + s->count &&
           (usual->group != rank->group || idle_share_of(usual) != usual_share))
        usual++;
    if (usual == s->ranks + s->count)
        return;
    struct tl_idle_causes own = tl_idle_causes_of(rank->view),
                          theirs = tl_idle_causes_of(usual->view);
    size_t cause = TL_IDLE_CAUSES;
    double most = late_share / 2;
    for (size_t i = 0; own.is_known && theirs.is_known && i < TL_IDLE_CAUSES; i++) {
        double excess =
            tl_rank_share(rank, own.idle_ns[i]) - tl_rank_share(usual, theirs.idle_ns[i]);
        cause = excess > most ? i : cause;
        most = fmax(most, excess);
    }
    if (cause == TL_IDLE_CAUSES)
        return;
    struct tl_idle_place place =
        tl_idle_place_of(s->arena, tl_idle_stacks_of(s->arena, rank->view), (tl_idle_cause)cause,
                         tl_idle_stacks_of(s->arena, usual->view),
                         1 - most / tl_rank_share(rank, own.idle_ns[cause]));
    tl_straggler *straggler = rank->comparison->straggler;
    straggler->cause = tl_arena_printf(
        s->arena, "%s; it loses the time %s", straggler->cause,
        tl_idle_text_of(s->arena, &rank->view->activity.host, (tl_idle_cause)cause, place).what);
}

bool tl_judge_host(struct tl_rank_search *s, struct tl_compared_rank *rank)
{
    const struct tl_peers *idle = tl_peer_metric(s, TL_IDLE_SHARE, rank->group);
    if (idle == NULL)
        return false;
    double late = idle_share_of(rank) - idle->lower_median;
    double least = fmax(LIMIT.late_share_min + sqrt(tl_noise_of_host(rank->view)),
                        2 * LIMIT.deviations_min * idle->lower_deviation);
    if (late < least || !tl_rank_is_waited_for(s, rank, rank->group, late))
        return false;
    tl_straggler_name_rank(
        s, rank, KIND(LATE_LAUNCHES),
        1 + late / fmax(0.01, 1 + tl_peer_metric(s, TL_WAITING_SHARE, rank->group)->lower_median),
        late * tl_profile_view_wall_ns(rank->view),
        "its host launches late, so its steps outside collectives take");
    add_cause(s, rank, idle->lower_median, late);
    return true;
}
