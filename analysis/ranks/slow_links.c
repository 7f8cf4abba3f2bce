/* Where groups are recorded, like groups are compared (slow_groups.h), and otherwise ranks are. */
#include "analysis/ranks/slow_links.h"

#include <math.h>

#include "analysis/collectives/slow_groups.h"
#include "analysis/collectives/totals.h"
#include "analysis/thresholds.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define LIMIT TL_THRESHOLD.stragglers
#define SAY(...) tl_arena_printf(s->arena, __VA_ARGS__)

static void name_group(struct tl_rank_search *s, const struct tl_slow_group *group,
                       double excess_ns)
{
    tl_straggler *straggler =
        tl_straggler_new(s, &s->ranks[group->suspects[0]], KIND(SLOW_COLLECTIVES), group->ratio);
    straggler->host = (char *)group->host;
    straggler->cause =
        group->collective != NULL
            ? SAY("a link of %s is slow, and which one cannot be told: its transfers take %.2f× as "
                  "long as those of groups like it",
                  tl_collective_group_text(s->arena, group->collective), group->ratio)
            : SAY("a link between %zu ranks is slow, and which one cannot be told: their quickest "
                  "collectives take %.2f× as long as their peers'",
                  group->count, group->ratio);
    for (size_t i = 0, named = 0; i < group->count; i++) {
        struct tl_compared_rank *rank = &s->ranks[group->suspects[i]];
        TL_APPEND(s->arena, straggler, ranks, rank->view->source->rank);
        if (tl_straggler_is_fault(rank->comparison->straggler))
            continue;
        rank->excess_ns = excess_ns;
        rank->comparison->straggler = straggler;
        rank->comparison->is_repeat = named++ > 0;
        rank->comparison->has_slow_hardware = *group->host != '\0';
    }
    tl_sort(straggler->ranks, straggler->n_ranks, sizeof *straggler->ranks, tl_compare_u32);
}

/* A slow GPU also runs its collectives slowly, so a group that has one is passed over. */
static void judge_group(struct tl_rank_search *s, const struct tl_slow_group *group)
{
    struct tl_compared_rank *first = &s->ranks[group->suspects[0]];
    double excess_ns = fmin(group->excess_ns, tl_profile_view_exposed_ns(first->view));
    for (size_t i = 0; i < group->count; i++) {
        const struct tl_peer_comparison *comparison = s->ranks[group->suspects[i]].comparison;
        if (comparison->has_slow_hardware || comparison->shares_gpu ||
            (comparison->straggler != NULL && comparison->straggler->n_ranks > 0))
            return;
    }
    if (tl_rank_share(first, excess_ns) < LIMIT.transfer_cost_share_min)
        return;
    if (group->is_traced)
        tl_straggler_name_rank(
            s, first, KIND(SLOW_COLLECTIVES), group->ratio, excess_ns,
            SAY("its link is slow: it is the only rank in several slow groups. In %s, "
                "transfers take",
                tl_collective_group_text(s->arena, group->collective)));
    else
        name_group(s, group, excess_ns);
}

/* A rank that is merely quicker than most waits too, but for no longer than it gained. In a ragged
 * job a rank may never be the last to arrive, so even its quickest collectives are waits. */
static bool has_slow_collectives(struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    const struct tl_peers *waiting = tl_peer_metric(s, TL_WAITING_SHARE, rank->group);
    return waiting != NULL && waiting->count > 2 && !rank->comparison->shares_gpu &&
           tl_rank_has_same_sizes(rank) && tl_rank_transfers_lag(rank, TL_ROLE_COLLECTIVE) &&
           tl_rank_exposed_share(rank) + waiting->usual <
               tl_rank_share(rank, tl_rank_excess_ns(rank, TL_ROLE_COLLECTIVE)) / 2;
}

/* A pipeline's stages wait for different times in the same collectives, so there a rank's sends
 * must be slow too. That also tells the rank with the slow link from the others of its group. */
static bool is_cleared_by_sends(struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    const struct tl_peers *sends = tl_peer_metric(s, TL_QUICKEST_SEND, rank->group);
    return sends != NULL &&
           tl_rank_quickest_send_ns(rank) < LIMIT.transfer_ratio_min * sends->usual;
}

/* Without groups, a long collective usually means waiting for another rank, so collectives are
 * blamed only if no rank lags in another way. One slow link slows every rank of its groups. So
 * a lone rank without sends only waits, and several are named one by one only on one host. */
static void judge_links_without_groups(struct tl_rank_search *s)
{
    struct tl_slow_group slow = {0};
    for (size_t i = 0; i < s->count; i++)
        if (s->ranks[i].comparison->straggler != NULL)
            return;
    for (size_t i = 0; i < s->count; i++)
        if (has_slow_collectives(s, &s->ranks[i]) && !is_cleared_by_sends(s, &s->ranks[i]))
            TL_ARENA_PUSH(s->arena, slow.suspects, slow.count, i);
    if (slow.count == 0 ||
        (slow.count == 1 && tl_rank_quickest_send_ns(&s->ranks[slow.suspects[0]]) == 0))
        return;
    slow.host = tl_common_host(s->views, slow.suspects, slow.count);
    slow.is_traced = slow.count == 1 || *slow.host != '\0';
    for (size_t i = 0; i < slow.count; i++) {
        struct tl_compared_rank *rank = &s->ranks[slow.suspects[i]];
        double ratio = tl_rank_ratio(rank, TL_ROLE_COLLECTIVE);
        double excess_ns = tl_rank_excess_ns(rank, TL_ROLE_COLLECTIVE);
        slow.ratio += ratio / (double)slow.count;
        slow.excess_ns += excess_ns / (double)slow.count;
        if (slow.is_traced)
            tl_straggler_name_rank(s, rank, KIND(SLOW_COLLECTIVES), ratio, excess_ns,
                                   "its quickest collectives take");
    }
    if (!slow.is_traced)
        name_group(s, &slow, slow.excess_ns);
}

void tl_judge_links(struct tl_rank_search *s)
{
    struct tl_slow_groups groups = tl_find_slow_groups(s->arena, s->views);
    for (size_t i = 0; i < groups.count; i++)
        judge_group(s, &groups.items[i]);
    if (!groups.has_groups)
        judge_links_without_groups(s);
}
