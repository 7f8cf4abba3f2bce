/* Each side's collectives are pooled by kind, size and number of ranks, whatever their groups and
 * kernels are called, and the pools of the two sides are compared. */
#include "analysis/collectives/changes.h"

#include <math.h>
#include <string.h>

#include "analysis/collectives/totals.h"
#include "analysis/thresholds.h"
#include "base/hash.h"

#define LIMIT TL_THRESHOLD.collectives

enum { BASE, RUN, SIDES, SIZES_PER_OCTAVE = 4 };

struct pool {
    double launches, transfer_ns, bytes; /* Sums over its launches. */
    const struct tl_collective_total *costliest;
};

struct pooling {
    struct tl_arena arena;
    struct tl_map pools;    /* Each entry has a pool for each side. */
    struct pool all[SIDES]; /* Of the collectives whose sizes are known. */
};

static void add_to(struct pool *pool, const struct tl_collective_total *total)
{
    pool->launches += total->launches;
    pool->transfer_ns += total->launches * total->transfer_ns;
    pool->bytes += total->launches * total->bytes;
    if (pool->costliest == NULL || total->launches * total->transfer_ns >
                                       pool->costliest->launches * pool->costliest->transfer_ns)
        pool->costliest = total;
}

static void add_side(struct pooling *p, const struct tl_profile_view *view, size_t side)
{
    for (size_t i = 0; i < view->n_collectives; i++) {
        const struct tl_collective_total *total = view->collectives[i];
        if (!tl_collective_waits_for_all(total->site))
            continue;
        uint64_t parts[] = {tl_collective_kind_at(total->site),
                            total->bytes > 0 ? (uint64_t)total->ranks : 0,
                            (uint64_t)lround(SIZES_PER_OCTAVE * log2(1 + total->bytes))};
        struct pool *pools = tl_map_entry(&p->pools, tl_hash(0, parts, sizeof parts), &p->arena,
                                          SIDES * sizeof *pools);
        add_to(&pools[side], total);
        if (total->bytes > 0)
            add_to(&p->all[side], total);
    }
}

static bool has_enough(const struct pool *pool)
{
    return pool->costliest != NULL && pool->transfer_ns > 0 &&
           pool->launches >= LIMIT.calls_min * pool->costliest->ranks;
}

static bool is_switched(const struct tl_resolved_site *was, const struct tl_resolved_site *now)
{
    const struct tl_collective_traits *x = &was->type.collective, *y = &now->type.collective;
    if (x->is_recorded != y->is_recorded)
        return *x->algorithm != '\0' && *y->algorithm != '\0' &&
               (strcmp(x->algorithm, "Tree") == 0) != (strcmp(y->algorithm, "Tree") == 0);
    return strcmp(x->algorithm, y->algorithm) != 0 || strcmp(x->protocol, y->protocol) != 0;
}

/* Without sizes, launches are alike only if they are as many in a pass, and may then have grown
 * with the work. */
static void compare_pools(const struct pool *pools, const struct tl_work_ratio *work, bool ragged,
                          struct tl_collective_changes *changes)
{
    const struct pool *was = &pools[BASE], *now = &pools[RUN];
    if (!has_enough(was) || !has_enough(now))
        return;
    bool is_sized = was->bytes > 0 && now->bytes > 0;
    if (!is_sized && fabs(log(now->launches / was->launches / work->passes)) >
                         TL_THRESHOLD.kernels.counts_agree_log)
        return;
    double was_ns = was->transfer_ns / was->launches, now_ns = now->transfer_ns / now->launches;
    double grown =
        is_sized ? (now->bytes / now->launches) / (was->bytes / was->launches) : work->seen_size;
    double expected_ns = tl_bounds_nearest(tl_bounds_between(was_ns, was_ns * grown), now_ns);
    if (fabs(log(now_ns / expected_ns)) <
        log(ragged && !is_sized ? LIMIT.ragged_ratio_min : LIMIT.transfer_ratio_min))
        return;
    struct tl_transfer_change *change = is_switched(was->costliest->site, now->costliest->site)
                                            ? &changes->switched
                                            : &changes->slower;
    double cost_ns = now->launches * (now_ns - expected_ns);
    change->cost_ns += cost_ns;
    if (cost_ns > change->largest_ns)
        *change = (struct tl_transfer_change){.cost_ns = change->cost_ns,
                                              .was = was->costliest,
                                              .now = now->costliest,
                                              .was_ns = was_ns,
                                              .now_ns = now_ns,
                                              .largest_ns = cost_ns};
}

static void compare_bytes(const struct pool *all, const struct tl_work_ratio *work,
                          struct tl_collective_changes *changes)
{
    double most = tl_work_time_bounds(work, 1).high;
    changes->was_bytes = work->passes * all[BASE].bytes;
    changes->now_bytes = all[RUN].bytes;
    if (all[BASE].bytes == 0 || all[RUN].bytes < LIMIT.bytes_ratio_min * most * all[BASE].bytes)
        return;
    double rest_ns = all[RUN].transfer_ns - changes->switched.cost_ns - changes->slower.cost_ns;
    changes->bytes_ns = fmax(0, rest_ns - most * all[BASE].transfer_ns);
}

static double hidden_ns_of(const struct tl_profile_view *view)
{
    return view->role_ns[TL_ROLE_COLLECTIVE] - tl_profile_view_exposed_ns(view);
}

/* Waiting for a late rank lowers the hidden share too, but not the hidden time. */
static void compare_overlap(const struct tl_profile_view *base, const struct tl_profile_view *run,
                            const struct tl_work_ratio *work, struct tl_collective_changes *changes)
{
    changes->was_hidden_share = hidden_ns_of(base) / fmax(1, base->role_ns[TL_ROLE_COLLECTIVE]);
    changes->now_hidden_share = hidden_ns_of(run) / fmax(1, run->role_ns[TL_ROLE_COLLECTIVE]);
    double lost_ns = tl_work_time_bounds(work, 1).low * hidden_ns_of(base) - hidden_ns_of(run);
    if (lost_ns >= LIMIT.unhidden_share_min * run->role_ns[TL_ROLE_COLLECTIVE] &&
        changes->now_hidden_share < changes->was_hidden_share)
        changes->unhidden_ns = fmin(lost_ns, tl_profile_view_exposed_ns(run));
}

struct tl_collective_changes tl_collective_changes_of(const struct tl_profile_view *base,
                                                      const struct tl_profile_view *run,
                                                      const struct tl_work_ratio *work)
{
    struct tl_collective_changes changes = {0};
    if (base->only_totals || run->only_totals)
        return changes;
    struct pooling p = {0};
    add_side(&p, base, BASE);
    add_side(&p, run, RUN);
    /* If a rank is missing, even the shortest launches may be waits for it. */
    for (size_t i = 0; !base->lacks_ranks && !run->lacks_ranks && i < p.pools.capacity; i++)
        if (p.pools.slots[i].value != NULL)
            compare_pools(p.pools.slots[i].value, work, base->ragged || run->ragged, &changes);
    compare_bytes(p.all, work, &changes);
    if (!base->idle_unknown && !run->idle_unknown)
        compare_overlap(base, run, work, &changes);
    tl_map_free(&p.pools);
    tl_arena_free(&p.arena);
    return changes;
}

double tl_collective_changes_ns(const struct tl_collective_changes *changes)
{
    return changes->switched.cost_ns + changes->slower.cost_ns + changes->bytes_ns +
           changes->unhidden_ns;
}
