/* With fixed shapes, each site is a sample. Where sizes vary, each range of a kernel's sizes is. */
#include "analysis/ranks/peer_samples.h"

#include <math.h>

#include "analysis/size_curve.h"
#include "analysis/thresholds.h"
#include "analysis/work_ratio.h"
#include "base/hash.h"

static uint64_t key_of(const struct tl_profile_view *view, uint64_t seed, const uint64_t *parts,
                       size_t count)
{
    const char *model = view->source->n_gpus > 0 ? view->source->gpus[0]->model : "";
    return tl_hash_text(tl_hash(seed, parts, count * sizeof *parts), model);
}

/* A collective's time depends on who takes part, so it is compared only within a peer group. Its
 * lowest decile is used, since those launches waited least for other ranks. */
static struct tl_peer_sample sample_of_site(const struct tl_profile_view *view, uint64_t group,
                                            const struct tl_view_site *site)
{
    bool is_collective = site->kernel->role == TL_ROLE_COLLECTIVE;
    uint64_t parts[] = {site->main_site->code->id,
                        site->is_range ? (uint64_t)ilogb(fmax(1, site->size[TL_BY_GRID]))
                                       : site->grid,
                        site->previous ? site->previous->id : 0, site->previous_grid,
                        (uint64_t)site->size[TL_BY_SHAPES]};
    return (struct tl_peer_sample){
        .key = key_of(view, is_collective ? group : 0, parts, TL_COUNT(parts)),
        .role = site->kernel->role,
        .units = site->times.launches,
        .unit_ns = is_collective ? site->times.deciles[0] : site->times.typical_ns,
        .spread = site->times.spread,
        .follows_data = site->kernel->type.traits.follows_data};
}

/* A matmul's grid seldom shows its size, so its shapes are used if the trace recorded them. */
static enum tl_size_by size_by_of(const struct tl_view_kernel *kernel)
{
    return kernel->type.class == TL_CLASS_MATMUL && kernel->mean_size[TL_BY_SHAPES] > 0
               ? TL_BY_SHAPES
               : TL_BY_GRID;
}

/* Ranks of a ragged job draw different sizes, so they are compared by the time for one block or
 * multiplication, within each doubling of size. */
static void add_curve(struct tl_arena *arena, const struct tl_profile_view *view,
                      const struct tl_view_kernel *kernel, struct tl_peer_samples *samples)
{
    struct tl_curve curve =
        tl_curve_of(arena, kernel,
                    (struct tl_curve_setup){.by = size_by_of(kernel), .scale = 1, .per_octave = 1});
    for (const struct tl_point *at = curve.points; at < curve.points + curve.count; at++) {
        uint64_t parts[] = {at->costliest->main_site->code->id, (uint64_t)ilogb(at->size)};
        struct tl_peer_sample sample = {.key = key_of(view, 0, parts, TL_COUNT(parts)),
                                        .role = kernel->role,
                                        .units = at->launches * at->size,
                                        .unit_ns = at->time_ns / at->size,
                                        .spread = curve.spread,
                                        .by_work = size_by_of(kernel) == TL_BY_SHAPES,
                                        .follows_data = kernel->type.traits.follows_data};
        if (at->launches >= TL_THRESHOLD.stragglers.launches_min)
            TL_ARENA_PUSH(arena, samples->items, samples->count, sample);
    }
}

/* How much larger the kernels whose sizes vary are in the run, as a logarithm. If they are a small
 * part of the model, the ratio of work ignores them, though the matmuls may grow with them. */
static double log_of_ragged_sizes(const struct tl_pairs *pairs)
{
    double sum = 0, time_ns = 0;
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *run = pairs->run->kernels[i], *base = pairs->of_run[i].other;
        if (base == NULL || !run->ragged || run->type.traits.chosen_by_size ||
            run->mean_size[TL_BY_GRID] == 0 || base->mean_size[TL_BY_GRID] == 0)
            continue;
        sum += base->typical_ns * log(run->mean_size[TL_BY_GRID] / base->mean_size[TL_BY_GRID]);
        time_ns += base->typical_ns;
    }
    return sum / fmax(1, time_ns);
}

/* A library picks other matmuls for each size, so they are compared as a class, by their time for
 * the work. Work is relative to `first`, a rank of the same peer group. */
static void add_matmuls(struct tl_arena *arena, const struct tl_profile_view *view, uint64_t group,
                        const struct tl_profile_view *first, struct tl_peer_samples *samples)
{
    struct tl_pairs pairs = tl_pair_by_name(arena, first, view);
    struct tl_work_ratio work = tl_compare_work(arena, &pairs);
    double time_ns = 0;
    for (size_t i = 0; i < view->n_kernels; i++) {
        const struct tl_kernel_type *type = &view->kernels[i]->type;
        if (type->traits.chosen_by_size && type->class == TL_CLASS_MATMUL &&
            !type->traits.follows_data && size_by_of(view->kernels[i]) == TL_BY_GRID)
            time_ns += view->kernels[i]->typical_ns;
    }
    double units = work.passes * work.seen_size;
    struct tl_peer_sample sample = {.key = key_of(view, TL_CLASS_MATMUL, &group, 1),
                                    .role = TL_ROLE_COMPUTE,
                                    .units = units,
                                    .unit_ns = time_ns / units,
                                    .by_work = true};
    double sizes_off = fmax(fabs(log(work.seen_size)), fabs(log_of_ragged_sizes(&pairs)));
    if (time_ns > 0 && work.source != TL_WORK_FROM(ASSUMED) &&
        sizes_off + work.matmuls_off < TL_THRESHOLD.stragglers.similar_sizes_log)
        TL_ARENA_PUSH(arena, samples->items, samples->count, sample);
}

/* The minor sites of each role are one sample, whose unit is a nanosecond of the average rank. */
static void add_minor_sites(struct tl_arena *arena, const struct tl_profile_view *view,
                            struct tl_peer_samples *samples)
{
    for (uint64_t role = 0; role < TL_ROLES; role++) {
        double units = view->minor->usual_ns[role];
        if (units == 0)
            continue;
        struct tl_peer_sample sample = {.key = key_of(view, 0, &role, 1),
                                        .role = role,
                                        .units = units,
                                        .unit_ns = view->minor->own_ns[role] / units};
        TL_ARENA_PUSH(arena, samples->items, samples->count, sample);
    }
}

struct tl_peer_samples tl_peer_samples_of(struct tl_arena *arena,
                                          const struct tl_profile_view *view,
                                          const struct tl_profile_view *first)
{
    struct tl_peer_samples samples = {0};
    uint64_t group = tl_peer_group_of(view);
    for (size_t i = 0; i < view->n_kernels; i++) {
        const struct tl_view_kernel *kernel = view->kernels[i];
        /* Even its quickest launch at a site waits, for as long as its pipeline stage must. */
        if (kernel->type.collective.kind == TL_COLLECTIVE(SEND_RECV))
            continue;
        if (view->ragged && kernel->role != TL_ROLE_COLLECTIVE) {
            if (!kernel->type.traits.chosen_by_size && size_by_of(kernel) == TL_BY_GRID)
                add_curve(arena, view, kernel, &samples);
            continue;
        }
        for (size_t j = 0; j < kernel->count; j++)
            if (kernel->sites[j]->times.launches >= TL_THRESHOLD.stragglers.launches_min)
                TL_ARENA_PUSH(arena, samples.items, samples.count,
                              sample_of_site(view, group, kernel->sites[j]));
    }
    if (view->minor != NULL)
        add_minor_sites(arena, view, &samples);
    /* These come last, as they are weighed against the ratio of the other kernels. */
    for (size_t i = 0; view->ragged && i < view->n_kernels; i++)
        if (view->kernels[i]->role == TL_ROLE_COMPUTE &&
            size_by_of(view->kernels[i]) == TL_BY_SHAPES)
            add_curve(arena, view, view->kernels[i], &samples);
    if (view->ragged && view->minor == NULL)
        add_matmuls(arena, view, group, first, &samples);
    return samples;
}

uint64_t tl_peer_group_part(const struct tl_profile_view *view, const struct tl_view_kernel *kernel,
                            double launches)
{
    /* In a ragged job, whether a rank ran a rare kernel depends on the sizes that it drew. */
    bool by_chance =
        view->ragged && (kernel->type.traits.chosen_by_size || launches < 0.9 * view->loop.steps);
    bool counts = kernel->role == TL_ROLE_COMPUTE &&
                  launches >= TL_THRESHOLD.stragglers.launches_min && !by_chance;
    return counts ? kernel->id : 0;
}

uint64_t tl_peer_group_of(const struct tl_profile_view *view)
{
    if (view->minor != NULL)
        return view->minor->peer_group;
    uint64_t key = 0;
    for (size_t i = 0; i < view->n_kernels; i++)
        key += tl_peer_group_part(view, view->kernels[i], view->kernels[i]->launches);
    return key;
}
