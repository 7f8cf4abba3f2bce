/* Each rank's samples (peer_samples.h) are compared with the median of its peers'. Where many ranks
 * are slow together, they are first set apart, so that they do not move the median. */
#include "analysis/ranks/rank_search.h"

#include <math.h>

#include "analysis/collectives/totals.h"
#include "analysis/gpu_health.h"
#include "analysis/statistics.h"
#include "analysis/thresholds.h"
#include "analysis/work_ratio.h"
#include "base/hash.h"
#include "base/text.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define LIMIT TL_THRESHOLD.stragglers
#define SAY(...) tl_arena_printf(s->arena, __VA_ARGS__)

double tl_rank_share(const struct tl_compared_rank *rank, double time_ns)
{
    return time_ns / fmax(1, tl_profile_view_wall_ns(rank->view));
}

double tl_rank_compute_share(const struct tl_compared_rank *rank)
{
    return tl_rank_share(rank, rank->view->role_ns[TL_ROLE_COMPUTE]);
}

double tl_rank_exposed_share(const struct tl_compared_rank *rank)
{
    return tl_rank_share(rank, tl_profile_view_exposed_ns(rank->view));
}

double tl_rank_ratio(const struct tl_compared_rank *rank, size_t role)
{
    const struct tl_peer_comparison *c = rank->comparison;
    return c->peers_ns[role] > 0 ? c->own_ns[role] / c->peers_ns[role] : 1;
}

double tl_rank_excess_ns(const struct tl_compared_rank *rank, size_t role)
{
    return rank->comparison->own_ns[role] - rank->comparison->peers_ns[role];
}

const struct tl_peers *tl_peer_metric(struct tl_rank_search *s, enum tl_rank_metric metric,
                                      uint64_t group)
{
    return tl_peer_table_get(&s->metrics, group + metric);
}

static void collect_sites(struct tl_rank_search *s)
{
    tl_map_free(&s->sites.by_key);
    for (const struct tl_compared_rank *rank = s->ranks; rank < s->ranks + s->count; rank++)
        for (size_t i = 0; !rank->is_apart && i < rank->samples.count; i++)
            tl_peer_table_add(&s->sites, rank->samples.items[i].key,
                              rank->samples.items[i].unit_ns);
}

double tl_rank_least_excess(const struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    return s->threshold +
           (rank->view->ragged ? LIMIT.sizes_margin / sqrt(fmax(1, rank->view->loop.passes)) : 0);
}

static int lowest_vote_first(const void *a, const void *b)
{
    return TL_COMPARE(((const struct tl_vote *)a)->value, ((const struct tl_vote *)b)->value);
}

/* The ratio that at least half of the rank's time exceeds. */
static double rough_ratio_of(struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    struct tl_vote *votes = tl_mem_calloc(rank->samples.count + 1, sizeof *votes);
    size_t count = 0, at = 0;
    double weight = 0;
    for (size_t i = 0; i < rank->samples.count; i++) {
        const struct tl_peer_sample *it = &rank->samples.items[i];
        const struct tl_peers *peers = tl_peer_table_get(&s->sites, it->key);
        if (peers == NULL || it->role != TL_ROLE_COMPUTE || it->follows_data ||
            it->spread > LIMIT.data_dependent_spread || peers->lower_quartile <= 0)
            continue;
        votes[count] = (struct tl_vote){.value = it->unit_ns / peers->lower_quartile,
                                        .weight = it->units * peers->lower_quartile};
        weight += votes[count++].weight;
    }
    tl_sort(votes, count, sizeof *votes, lowest_vote_first);
    for (double passed = 0; at + 1 < count && (passed += votes[at].weight) < weight / 2;)
        at++;
    double ratio = count > 0 ? votes[at].value : 1;
    tl_mem_free(votes);
    return ratio;
}

static int by_group_then_quickest(const void *a, const void *b)
{
    const struct tl_compared_rank *x = *(struct tl_compared_rank *const *)a,
                                  *y = *(struct tl_compared_rank *const *)b;
    return x->group != y->group ? TL_COMPARE(x->group, y->group)
                                : TL_COMPARE(x->rough_ratio, y->rough_ratio);
}

/* Looks in each peer group for a clear gap with at least two ranks on either side, and sets the
 * ranks above it apart. Returns whether there is any. */
static bool set_slow_ranks_apart(struct tl_rank_search *s)
{
    struct tl_compared_rank **sorted = tl_arena_alloc(s->arena, s->count * sizeof *sorted);
    for (size_t i = 0; i < s->count; i++) {
        sorted[i] = &s->ranks[i];
        sorted[i]->rough_ratio = rough_ratio_of(s, sorted[i]);
    }
    tl_sort(sorted, s->count, sizeof *sorted, by_group_then_quickest);
    bool any = false;
    for (size_t first = 0, end = 0; first < s->count; first = end) {
        while (end < s->count && sorted[end]->group == sorted[first]->group)
            end++;
        size_t at =
            TL_MAX(first + 2, end - (size_t)(LIMIT.slow_ranks_share_max * (double)(end - first)));
        while (at < end && sorted[at]->rough_ratio < (1 + tl_rank_least_excess(s, sorted[at])) *
                                                         sorted[at - 1]->rough_ratio)
            at++;
        for (size_t i = at; at + 2 <= end && i < end; i++)
            any = sorted[i]->is_apart = true;
    }
    return any;
}

static void compare_with_peers(struct tl_rank_search *s, struct tl_compared_rank *rank)
{
    for (size_t i = 0; i < rank->samples.count; i++) {
        const struct tl_peer_sample *it = &rank->samples.items[i];
        const struct tl_peers *peers = tl_peer_table_get(&s->sites, it->key);
        if (peers == NULL || (it->role == TL_ROLE_COMPUTE &&
                              fmax(peers->deviation, it->spread) > LIMIT.data_dependent_spread))
            continue;
        if (it->role == TL_ROLE_COLLECTIVE && it->unit_ns < peers->usual)
            continue; /* A rank that is late for one collective waits less in the next. */
        /* Give the matmuls the same ratio as the rank's other kernels, as far as its sizes could
         * explain the difference. */
        double uncertainty_ns = it->by_work ? LIMIT.similar_sizes_log * it->unit_ns : 0;
        double own_ns =
            it->units * tl_bounds_nearest(tl_bounds_between(it->unit_ns - uncertainty_ns,
                                                            it->unit_ns + uncertainty_ns),
                                          tl_rank_ratio(rank, it->role) * peers->usual);
        rank->comparison->own_ns[it->role] += own_ns;
        rank->comparison->peers_ns[it->role] += it->units * peers->usual;
        rank->by_data_own_ns += it->follows_data ? own_ns : 0;
        rank->by_data_peers_ns += it->follows_data ? it->units * peers->usual : 0;
    }
}

double tl_rank_quickest_send_ns(const struct tl_compared_rank *rank)
{
    double least_ns = INFINITY;
    for (size_t i = 0; i < rank->view->n_collectives; i++)
        if (tl_collective_kind_at(rank->view->collectives[i]->site) == TL_COLLECTIVE(SEND_RECV))
            least_ns = fmin(least_ns, rank->view->collectives[i]->transfer_ns);
    return isinf(least_ns) ? 0 : least_ns;
}

/* Waiting is negated, so that for every metric a straggler has the higher value. */
static void collect_metrics(struct tl_rank_search *s, const struct tl_compared_rank *rank)
{
    double mhz = tl_health_mhz(rank->view->progress);
    if (mhz > 0)
        tl_peer_table_add(&s->metrics, TL_ALL_RANKS + TL_SLOWNESS_OF_CLOCK, 1 / mhz);
    if (!rank->is_apart)
        tl_peer_table_add(&s->metrics, TL_ALL_RANKS + TL_KERNELS_RATIO,
                          tl_rank_ratio(rank, TL_ROLE_COMPUTE));
    tl_peer_table_add(&s->metrics, rank->group + TL_IDLE_SHARE,
                      tl_rank_share(rank, tl_profile_view_idle_ns(rank->view)));
    if (tl_rank_quickest_send_ns(rank) > 0)
        tl_peer_table_add(&s->metrics, rank->group + TL_QUICKEST_SEND,
                          tl_rank_quickest_send_ns(rank));
    uint64_t groups[] = {rank->group, TL_ALL_RANKS};
    for (size_t i = 0; i < TL_COUNT(groups); i++) {
        tl_peer_table_add(&s->metrics, groups[i] + TL_COMPUTE_SHARE, tl_rank_compute_share(rank));
        tl_peer_table_add(&s->metrics, groups[i] + TL_WAITING_SHARE, -tl_rank_exposed_share(rank));
    }
}

uint64_t tl_gpu_key_of_rank(const tl_source *source)
{
    if (!tl_source_has_rank(source) || source->n_gpus != 1 || *source->gpus[0]->uuid == '\0')
        return 0;
    return tl_hash_text(tl_hash_text(0, source->host), source->gpus[0]->uuid);
}

/* A rank that was started again is not two ranks. */
static void find_shared_gpus(struct tl_rank_search *s)
{
    struct tl_map firsts = {0};
    for (struct tl_compared_rank *rank = s->ranks; rank < s->ranks + s->count; rank++) {
        const tl_source *source = rank->view->source;
        uint64_t key = tl_gpu_key_of_rank(source);
        if (key == 0)
            continue;
        struct tl_compared_rank *first = tl_map_get(&firsts, key);
        if (first == NULL)
            tl_map_put(&firsts, key, rank);
        else if (first->view->source->rank != source->rank)
            first->comparison->shares_gpu = rank->comparison->shares_gpu = true;
    }
    tl_map_free(&firsts);
}

struct tl_rank_search tl_rank_search_begin(struct tl_arena *arena, struct tl_profile_views sources,
                                           double threshold, struct tl_peer_comparison *comparisons)
{
    struct tl_rank_search s = {.arena = arena,
                               .threshold = threshold,
                               .views = sources,
                               .ranks = tl_arena_alloc(arena, sources.count * sizeof *s.ranks),
                               .count = sources.count,
                               .sites.arena = arena,
                               .metrics.arena = arena};
    struct tl_map firsts = {0};
    for (size_t i = 0; i < s.count; i++) {
        const struct tl_profile_view *view = sources.items[i];
        uint64_t group = tl_peer_group_of(view);
        if (tl_map_get(&firsts, group) == NULL)
            tl_map_put(&firsts, group, (void *)view);
        s.ranks[i] = (struct tl_compared_rank){
            .view = view,
            .comparison = &comparisons[i],
            .group = group,
            .samples = tl_peer_samples_of(arena, view, tl_map_get(&firsts, group))};
    }
    tl_map_free(&firsts);
    find_shared_gpus(&s);
    collect_sites(&s);
    if (set_slow_ranks_apart(&s))
        collect_sites(&s);
    for (size_t i = 0; i < s.count; i++) {
        compare_with_peers(&s, &s.ranks[i]);
        collect_metrics(&s, &s.ranks[i]);
    }
    return s;
}

void tl_rank_search_end(struct tl_rank_search *s)
{
    tl_map_free(&s->sites.by_key);
    tl_map_free(&s->metrics.by_key);
}

bool tl_rank_transfers_lag(const struct tl_compared_rank *rank, size_t role)
{
    return tl_rank_ratio(rank, role) >= LIMIT.transfer_ratio_min &&
           tl_rank_share(rank, tl_rank_excess_ns(rank, role)) >= LIMIT.transfer_cost_share_min;
}

double tl_rank_compared_share(const struct tl_compared_rank *rank)
{
    return rank->comparison->own_ns[TL_ROLE_COMPUTE] /
           fmax(1, rank->view->role_ns[TL_ROLE_COMPUTE]);
}

/* A few steps do not show that a job is ragged, but its ranks then share few sites. */
bool tl_rank_has_same_sizes(const struct tl_compared_rank *rank)
{
    return !rank->view->ragged && tl_rank_compared_share(rank) >= 0.5;
}

bool tl_rank_is_waited_for(struct tl_rank_search *s, const struct tl_compared_rank *rank,
                           uint64_t group, double share)
{
    return -tl_rank_exposed_share(rank) -
               tl_peer_metric(s, TL_WAITING_SHARE, group)->lower_median >=
           share / 2;
}

tl_straggler *tl_straggler_new(struct tl_rank_search *s, const struct tl_compared_rank *rank,
                               tl_straggler_kind kind, double ratio)
{
    tl_straggler *straggler = TL_NEW(s->arena, straggler);
    straggler->run = rank->view->run->name;
    straggler->job = rank->view->run->job;
    straggler->kind = kind;
    straggler->ratio = ratio;
    return straggler;
}

void tl_straggler_name_rank(struct tl_rank_search *s, struct tl_compared_rank *rank,
                            tl_straggler_kind kind, double ratio, double excess_ns,
                            const char *what)
{
    const tl_source *source = rank->view->source;
    tl_straggler *straggler = rank->comparison->straggler = tl_straggler_new(s, rank, kind, ratio);
    if (tl_source_has_rank(source))
        straggler->ranked_case = TL_PB(STRAGGLER__RANKED_RANK);
    straggler->rank = source->rank;
    straggler->host = source->host;
    if (source->n_gpus > 0)
        straggler->gpu = source->gpus[0]->uuid;
    const struct tl_peers *clocks = tl_peer_metric(s, TL_SLOWNESS_OF_CLOCK, TL_ALL_RANKS);
    struct tl_strings problems = tl_health_problems(s->arena, rank->view->progress,
                                                    clocks != NULL ? 1 / clocks->lower_median : 0);
    straggler->cause =
        SAY("%s %.2f× as long as its peers'%s%s", what, ratio, problems.count > 0 ? "; " : "",
            tl_text_join(s->arena, problems.items, problems.count, "; "));
    rank->excess_ns = excess_ns;
    rank->comparison->has_slow_hardware = kind != KIND(LATE_LAUNCHES) && kind != KIND(MORE_WORK);
}
