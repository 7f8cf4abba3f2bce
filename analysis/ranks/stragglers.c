/* A rank is judged by what it does itself, and never by its waiting, so those that only wait for it
 * are not named. This file judges its kernels, its copies and its amount of work. */
#include "analysis/ranks/stragglers.h"

#include <math.h>

#include "analysis/ranks/late_host.h"
#include "analysis/ranks/more_work.h"
#include "analysis/ranks/slow_links.h"
#include "analysis/step_count.h"
#include "analysis/thresholds.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define LIMIT TL_THRESHOLD.stragglers
#define SAY(...) tl_arena_printf(s->arena, __VA_ARGS__)

/* `group` is the rank's peer group, or TL_ALL_RANKS. */
static void name_for_work(struct tl_rank_search *s, struct tl_compared_rank *rank, uint64_t group,
                          double ratio, double excess_ns)
{
    const struct tl_peers *peers = tl_peer_metric(s, TL_COMPUTE_SHARE, group);
    tl_straggler_name_rank(s, rank, KIND(MORE_WORK), ratio, excess_ns,
                           "it has more work, so its kernels take");
    const struct tl_compared_rank *usual = s->ranks;
    while (peers != NULL && usual < s->ranks + s->count &&
           tl_rank_compute_share(usual) != peers->lower_median)
        usual++;
    if (peers != NULL && usual < s->ranks + s->count)
        rank->comparison->straggler->cause =
            SAY("%s%s", rank->comparison->straggler->cause,
                tl_more_work_text(s->arena, rank->view, usual->view));
    /* Its GPU is judged by the other kernels. */
    rank->comparison->own_ns[TL_ROLE_COMPUTE] -= rank->by_data_own_ns;
    rank->comparison->peers_ns[TL_ROLE_COMPUTE] -= rank->by_data_peers_ns;
}

static double few_passes_margin(const struct tl_compared_rank *rank)
{
    return tl_rank_has_same_sizes(rank)
               ? 0
               : LIMIT.few_passes_margin / pow(fmax(1, rank->view->loop.passes), 2);
}

/* A slow GPU is slow in most kernels. If only those that follow their data are, they had more. */
static bool is_slow_by_data(const struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    double own_ns = rank->comparison->own_ns[TL_ROLE_COMPUTE] - rank->by_data_own_ns;
    double peers_ns = rank->comparison->peers_ns[TL_ROLE_COMPUTE] - rank->by_data_peers_ns;
    return own_ns >= LIMIT.compared_share_min * rank->view->role_ns[TL_ROLE_COMPUTE] &&
           own_ns - peers_ns <
               fmin(s->threshold * peers_ns, tl_rank_excess_ns(rank, TL_ROLE_COMPUTE) / 2);
}

static bool judge_kernels(struct tl_rank_search *s, struct tl_compared_rank *rank)
{
    const struct tl_peers *all = tl_peer_metric(s, TL_KERNELS_RATIO, TL_ALL_RANKS);
    double ratio = tl_rank_ratio(rank, TL_ROLE_COMPUTE), compared = tl_rank_compared_share(rank);
    /* Where times are erratic, as on a shared GPU, even the usual rank's ratio is well above 1. */
    double deviation = fmax(all->deviation, all->lower_median - 1);
    /* With only two ranks there is no telling which is unusual, so more is required. */
    double least =
        fmax(fmax(s->count == 2 ? 1.25 * s->threshold : 0, LIMIT.deviations_min * deviation),
             fmax(tl_rank_least_excess(s, rank), few_passes_margin(rank)));
    /* A smaller compared share is enough if its loss alone is above the threshold. */
    if (ratio - 1 < least ||
        (compared < LIMIT.compared_share_min && compared * (1 - 1 / ratio) < s->threshold))
        return false;
    if (is_slow_by_data(s, rank))
        name_for_work(s, rank, rank->group, ratio, tl_rank_excess_ns(rank, TL_ROLE_COMPUTE));
    else
        tl_straggler_name_rank(s, rank, KIND(SLOW_KERNELS), ratio,
                               rank->view->role_ns[TL_ROLE_COMPUTE] * (1 - 1 / ratio),
                               "its kernels take");
    return true;
}

/* By how much a rank's work may exceed its peers' through the sizes that it happened to draw. */
static double work_by_chance(const struct tl_compared_rank *rank)
{
    const struct tl_profile_view *view = rank->view;
    double spread = view->size_spread > 0 ? view->size_spread : LIMIT.unknown_size_spread;
    return tl_rank_has_same_sizes(rank)
               ? 0
               : fmax(few_passes_margin(rank),
                      LIMIT.work_deviations_min * spread / sqrt(fmax(1, view->loop.passes)));
}

/* The rank computes for longer than those of `group`, though its GPU is known to be as quick. */
static bool judge_work(struct tl_rank_search *s, struct tl_compared_rank *rank, uint64_t group)
{
    const struct tl_peers *peers = tl_peer_metric(s, TL_COMPUTE_SHARE, group);
    const struct tl_peers *alike = tl_peer_metric(s, TL_COMPUTE_SHARE, rank->group);
    if (peers == NULL || peers->lower_median <= 0 ||
        tl_rank_compared_share(rank) < LIMIT.compared_share_min)
        return false;
    double more = tl_rank_compute_share(rank) / fmax(1, tl_rank_ratio(rank, TL_ROLE_COMPUTE)) -
                  peers->lower_median;
    double least = fmax((group == TL_ALL_RANKS ? 2 : 1) * LIMIT.more_work_share_min,
                        work_by_chance(rank) * peers->lower_median);
    if (alike != NULL)
        least = fmax(least, 2 * LIMIT.deviations_min * alike->lower_deviation);
    if (more < least || !tl_rank_is_waited_for(s, rank, group, more))
        return false;
    name_for_work(s, rank, group, 1 + more / peers->lower_median,
                  more * tl_profile_view_wall_ns(rank->view));
    return true;
}

static void judge(struct tl_rank_search *s, struct tl_compared_rank *rank)
{
    if (tl_peer_metric(s, TL_KERNELS_RATIO, TL_ALL_RANKS) == NULL)
        return;
    bool has_idle_time = !rank->view->has_start_up && !rank->view->idle_unknown;
    if (rank->comparison->shares_gpu && has_idle_time)
        tl_judge_host(s, rank);
    if (rank->comparison->shares_gpu || judge_kernels(s, rank))
        return;
    if (tl_rank_transfers_lag(rank, TL_ROLE_COPY))
        tl_straggler_name_rank(s, rank, KIND(SLOW_COPIES), tl_rank_ratio(rank, TL_ROLE_COPY),
                               tl_rank_excess_ns(rank, TL_ROLE_COPY), "its copies take");
    else if (has_idle_time && !tl_judge_host(s, rank) && !judge_work(s, rank, rank->group))
        judge_work(s, rank, TL_ALL_RANKS);
}

/* A step gains no more than the straggler loses, and no more than the next slowest rank waits for
 * it. A slow link's own ranks lose their time in collectives, so only the first bound holds.
 * In a pipeline that says too little, since a transfer may fall where a stage would wait anyway. */
static void add_steps_without(const struct tl_rank_search *s)
{
    double least_exposed = 1;
    for (const struct tl_compared_rank *rank = s->ranks; rank < s->ranks + s->count; rank++)
        if (rank->comparison->straggler == NULL)
            least_exposed = fmin(least_exposed, tl_rank_exposed_share(rank));
    for (const struct tl_compared_rank *rank = s->ranks; rank < s->ranks + s->count; rank++) {
        tl_straggler *straggler = rank->comparison->straggler;
        if (straggler == NULL || rank->view->idle_unknown ||
            (straggler->kind == KIND(SLOW_COLLECTIVES) && tl_rank_quickest_send_ns(rank) > 0))
            continue;
        bool marked = rank->view->activity.steps > 0;
        double saved = fmin(tl_rank_share(rank, rank->excess_ns),
                            straggler->kind == KIND(SLOW_COLLECTIVES)
                                ? tl_rank_exposed_share(rank)
                                : least_exposed - tl_rank_exposed_share(rank));
        if (saved <= 0 || saved >= 1)
            continue;
        straggler->step_ns =
            tl_pace_of(s->arena, rank->view, tl_steps_of(rank->view, marked), marked)->step_ns;
        straggler->step_without_ns = (uint64_t)((1 - saved) * (double)straggler->step_ns);
    }
}

struct tl_peer_comparison *tl_find_stragglers(struct tl_arena *arena,
                                              struct tl_profile_views sources, double threshold)
{
    struct tl_peer_comparison *comparisons =
        tl_arena_alloc(arena, sources.count * sizeof *comparisons);
    struct tl_rank_search s = tl_rank_search_begin(arena, sources, threshold, comparisons);
    for (size_t i = 0; i < s.count; i++)
        judge(&s, &s.ranks[i]);
    tl_judge_links(&s);
    add_steps_without(&s);
    tl_rank_search_end(&s);
    return comparisons;
}
