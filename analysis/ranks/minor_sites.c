/* A rank's launches at a minor site cost a few additions, where a site of a view costs allocations
 * and the statistics of a sketch. What those statistics would tell is taken from the view of all
 * ranks: how long a launch usually is, whether that depends on its data, and what is an outlier. */
#include "analysis/ranks/minor_sites.h"

#include <math.h>

#include "analysis/ranks/peer_samples.h"
#include "analysis/sizes.h"
#include "analysis/thresholds.h"

/* From the first decile of a normal distribution to the last, in standard deviations. */
#define DECILE_RANGE_IN_DEVIATIONS 2.56

/* One site of the run. It has copies of what is needed from the view of all ranks, because going
 * there for each rank and site would miss the processor's cache. */
struct site_sum {
    bool is_major, is_comparable, goes_by_blocks, is_added;
    uint8_t role;
    size_t kernel_index;
    double launches_of_all;
    double usual_ns;      /* For a launch or, if it goes by blocks, for a block. */
    double outlier_ratio; /* A launch that takes over this many times the mean is an outlier. */
    struct rank_totals {
        uint64_t timed, untimed, total_ns, max_ns, blocks;
    } own; /* Of the current rank. */
};

struct tl_site_summer {
    const struct tl_profile_view *all, *sample;
    struct site_sum *sums;   /* For each site of `all`. */
    double *kernel_launches; /* For each kernel of `all`. */
    size_t *added, n_added;  /* The indexes of the sites that the current rank has. */
};

static int costliest_first(const void *a, const void *b)
{
    const struct tl_view_site *x = *(struct tl_view_site *const *)a;
    const struct tl_view_site *y = *(struct tl_view_site *const *)b;
    int order = TL_COMPARE(y->times.total_ns, x->times.total_ns);
    return order != 0 ? order : TL_COMPARE(x->index, y->index);
}

/* Collectives may take half of the places, because they are compared by their quickest launches,
 * which a sum does not show. A ragged job's library kernels take none: a view would compare them
 * as a class, and that needs all of them. */
static void choose_major(struct tl_site_summer *summer, size_t major_max)
{
    const struct tl_profile_view *all = summer->all;
    struct tl_view_site **sites =
        tl_arena_copy(all->arena, all->sites, all->n_sites * sizeof *sites);
    tl_sort(sites, all->n_sites, sizeof *sites, costliest_first);
    size_t chosen = 0;
    for (size_t i = 0; i < all->n_sites && chosen < major_max / 2; i++)
        if (sites[i]->kernel->role == TL_ROLE_COLLECTIVE) {
            summer->sums[sites[i]->index].is_major = true;
            chosen++;
        }
    for (size_t i = 0; i < all->n_sites && chosen < major_max; i++)
        if (sites[i]->kernel->role != TL_ROLE_COLLECTIVE &&
            !(summer->sample->ragged && sites[i]->kernel->type.traits.chosen_by_size)) {
            summer->sums[sites[i]->index].is_major = true;
            chosen++;
        }
}

/* A site may have several sharp modes. With fixed shapes, all ranks have the same mix of them. In a
 * ragged job the mix follows the sizes that a rank drew, so the gaps between modes count too. */
static double spread_of(const struct tl_duration_stats *times, bool ragged)
{
    return ragged && times->launches > 0
               ? log((double)times->deciles[TL_DECILES - 1] / times->deciles[0]) /
                     DECILE_RANGE_IN_DEVIATIONS
               : times->spread;
}

static struct site_sum sum_of(const struct tl_view_site *site, bool ragged)
{
    const struct tl_view_kernel *kernel = site->kernel;
    bool goes_by_blocks = site->is_range && kernel->role == TL_ROLE_COMPUTE &&
                          !kernel->type.traits.chosen_by_size && site->size[TL_BY_GRID] > 0;
    double spread_max = hypot(goes_by_blocks ? TL_RANGE_SPREAD_MAX : 0,
                              TL_THRESHOLD.stragglers.data_dependent_spread);
    return (struct site_sum){
        .is_comparable =
            kernel->role == TL_ROLE_COPY ||
            (kernel->role == TL_ROLE_COMPUTE && spread_of(&site->times, ragged) <= spread_max),
        .goes_by_blocks = goes_by_blocks,
        .role = (uint8_t)kernel->role,
        .kernel_index = kernel->index,
        .launches_of_all = site->times.launches,
        .usual_ns = site->times.typical_ns / (goes_by_blocks ? site->size[TL_BY_GRID] : 1),
        .outlier_ratio =
            tl_duration_stats_outlier_ns(&site->times) / fmax(1, site->times.typical_ns)};
}

struct tl_site_summer *tl_site_summer_new(const struct tl_profile_view *all,
                                          const struct tl_profile_view *sample, size_t major_max)
{
    struct tl_arena *arena = all->arena;
    struct tl_site_summer *summer = tl_arena_alloc(arena, sizeof *summer);
    *summer = (struct tl_site_summer){
        .all = all,
        .sample = sample,
        .sums = tl_arena_alloc(arena, all->n_sites * sizeof *summer->sums),
        .kernel_launches = tl_arena_alloc(arena, all->n_kernels * sizeof *summer->kernel_launches),
        .added = tl_arena_alloc(arena, all->n_sites * sizeof *summer->added)};
    for (size_t i = 0; i < all->n_sites; i++)
        summer->sums[i] = sum_of(all->sites[i], sample->ragged);
    choose_major(summer, major_max);
    return summer;
}

bool tl_site_summer_add(struct tl_site_summer *summer, size_t site_index,
                        const struct tl_rollup *rollup)
{
    struct site_sum *sum = &summer->sums[site_index];
    if (!sum->is_added)
        summer->added[summer->n_added++] = site_index;
    sum->is_added = true;
    sum->own.timed += rollup->timed;
    sum->own.untimed += rollup->untimed;
    sum->own.total_ns += rollup->total_ns;
    sum->own.blocks += rollup->blocks;
    sum->own.max_ns = TL_MAX(sum->own.max_ns, rollup->max_ns);
    return !sum->is_major;
}

/* The rank's time at the site. If its slowest launch is an outlier, that counts as the mean of the
 * others. */
static double time_without_outlier_ns(const struct site_sum *sum)
{
    const struct rank_totals *own = &sum->own;
    double others_ns = (double)(own->total_ns - own->max_ns) / (double)(own->timed - 1);
    return (double)own->max_ns > sum->outlier_ratio * others_ns ? (double)own->timed * others_ns
                                                                : (double)own->total_ns;
}

/* A ragged job's rank meets most sites only once or twice, so even those launches must count. They
 * are too few to show an outlier, so their time is capped instead. */
static void add_comparable(const struct tl_site_summer *summer, const struct site_sum *sum,
                           struct tl_minor_sites *minor)
{
    const struct rank_totals *own = &sum->own;
    double share = (double)own->timed / fmax(1, sum->launches_of_all);
    bool has_enough = (double)own->timed >= TL_THRESHOLD.stragglers.launches_min;
    if (!sum->is_comparable || share >= 1 || !(has_enough || summer->sample->ragged))
        return;
    double usual_ns = sum->usual_ns * (double)(sum->goes_by_blocks ? own->blocks : own->timed);
    double own_ns = has_enough ? time_without_outlier_ns(sum)
                               : fmin((double)own->total_ns,
                                      TL_THRESHOLD.stragglers.few_launches_ratio_max * usual_ns);
    minor->own_ns[sum->role] += own_ns;
    /* Where few ranks met the site, the mean is largely this rank's own, so its share is taken out.
     * An even share may stay, as it moves the mean alike for the rank and for its peers. */
    share = fmax(0, share - 1 / summer->all->gpus);
    minor->usual_ns[sum->role] += fmax(0, usual_ns - share * own_ns) / (1 - share);
}

/* A view of a few sites cannot show the job's loop. All ranks step at one rate. */
static void copy_loop(const struct tl_site_summer *summer, struct tl_profile_view *view)
{
    const struct tl_profile_view *sample = summer->sample;
    double scale =
        (double)view->activity.observed_ns / fmax(1, (double)sample->activity.observed_ns);
    view->loop = (struct tl_loop){.steps = scale * sample->loop.steps,
                                  .passes = scale * sample->loop.passes};
    view->ragged = sample->ragged;
    /* The sample may be the one rank whose sizes are unusual. */
    view->size_spread = fmax(sample->size_spread, summer->all->size_spread);
}

void tl_site_summer_move(struct tl_site_summer *summer, struct tl_profile_view *view)
{
    struct tl_minor_sites *minor = tl_arena_alloc(view->arena, sizeof *minor);
    uint64_t timed = 0, untimed = 0;
    copy_loop(summer, view);
    for (size_t i = 0; i < summer->n_added; i++) {
        struct site_sum *sum = &summer->sums[summer->added[i]];
        summer->kernel_launches[sum->kernel_index] += (double)sum->own.timed;
        if (!sum->is_major) {
            add_comparable(summer, sum, minor);
            view->role_ns[sum->role] += (double)sum->own.total_ns;
            timed += sum->own.timed;
            untimed += sum->own.untimed;
            if (sum->role != TL_ROLE_COPY)
                minor->launches += (double)(sum->own.timed + sum->own.untimed);
        }
        sum->own = (struct rank_totals){0};
        sum->is_added = false;
    }
    for (size_t i = 0; i < summer->all->n_kernels; i++) {
        if (summer->kernel_launches[i] > 0)
            minor->peer_group +=
                tl_peer_group_part(view, summer->all->kernels[i], summer->kernel_launches[i]);
        summer->kernel_launches[i] = 0;
    }
    summer->n_added = 0;
    view->idle_unknown |= untimed > timed / 100;
    view->minor = minor;
}
