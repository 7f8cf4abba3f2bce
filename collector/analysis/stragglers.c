#include "collector/analysis/stragglers.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "collector/analysis/health.h"
#include "collector/analysis/noise.h"
#include "collector/analysis/statistics.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define DATA_DEPENDENT 0.08 /* A site that varies by more says nothing of its GPU. */
#define DEVIATIONS_MIN 2.5
#define TRANSFER_RATIO_MIN 1.3
#define TRANSFER_COST_MIN 0.02 /* Of all time. */
#define LATE_SHARE_MIN 0.05

/* One value from each of some peers. */
struct peers {
    double *values;
    size_t count;
    bool settled;
    double usual, deviation; /* The second is relative. */
};

struct field {
    struct tl_arena *arena;
    struct tl_map peers;
};

enum measure { SITE, KERNELS_RATIO, IDLE_SHARE, WAITING_SHARE, SLOWNESS_OF_CLOCK };

static void offer(struct field *f, enum measure measure, uint64_t key, double value)
{
    struct peers *peers = tl_map_entry(&f->peers, key + measure, f->arena, sizeof *peers);
    TL_ARENA_PUSH(f->arena, peers->values, peers->count, value);
}

/* NULL unless there are two. Of two, the lesser is the usual one. */
static const struct peers *peers_of(struct field *f, enum measure measure, uint64_t key)
{
    struct peers *p = tl_map_get(&f->peers, key + measure);
    if (p == NULL || p->count < 2)
        return NULL;
    if (!p->settled) {
        p->settled = true;
        p->usual = tl_quantile(p->values, p->count, p->count == 2 ? 0 : 0.5);
        p->deviation = p->count < 4 ? 0
                                    : tl_robust_deviation(p->values, p->count, p->usual) /
                                          fmax(p->usual, 1e-9);
    }
    return p;
}

/* How long a collective takes depends on the others in it, so only one part's are alike. */
static uint64_t site_key(const struct tl_subject *subject, const struct tl_subject_site *site)
{
    uint64_t parts[] = {site->lead->code->id, site->grid, site->previous ? site->previous->id : 0,
                        site->previous_grid};
    const char *model = subject->source->n_gpus > 0 ? subject->source->gpus[0]->model : "";
    return tl_hash_text(
        tl_hash(site->kernel->role == TL_ROLE_COLLECTIVE ? tl_part_in_job(subject) : 0, parts,
                sizeof parts),
        model);
}

/* The quickest launches of a collective are those in which it waited least. */
static double time_of(const struct tl_subject_site *site)
{
    return site->kernel->role == TL_ROLE_COLLECTIVE ? site->times.deciles[0]
                                                    : site->times.typical_ns;
}

uint64_t tl_part_in_job(const struct tl_subject *subject)
{
    uint64_t key = 0;
    for (size_t i = 0; i < subject->n_kernels; i++)
        if (subject->kernels[i]->role == TL_ROLE_COMPUTE && subject->kernels[i]->launches >= 3)
            key += subject->kernels[i]->id;
    return key;
}

static double share_of(const struct tl_subject *subject, double time_ns)
{
    return time_ns / fmax(1, tl_subject_wall_ns(subject));
}

static double ratio_of(const struct tl_standing *standing, size_t role)
{
    return standing->peers_ns[role] > 0 ? standing->own_ns[role] / standing->peers_ns[role] : 1;
}

static void stand(struct field *f, const struct tl_subject *subject, struct tl_standing *standing)
{
    for (size_t i = 0; i < subject->n_sites; i++) {
        const struct tl_subject_site *site = subject->sites[i];
        const struct peers *peers = peers_of(f, SITE, site_key(subject, site));
        size_t role = site->kernel->role;
        if (peers == NULL || site->times.launches < 3 ||
            (role == TL_ROLE_COMPUTE &&
             fmax(peers->deviation, site->times.spread) > DATA_DEPENDENT))
            continue;
        if (role == TL_ROLE_COLLECTIVE && time_of(site) < peers->usual)
            continue; /* What one slow collective costs a rank, it waits less in the next. */
        standing->own_ns[role] += site->times.launches * time_of(site);
        standing->peers_ns[role] += site->times.launches * peers->usual;
    }
    if (tl_health_mhz(subject->progress) > 0)
        offer(f, SLOWNESS_OF_CLOCK, 0, 1 / tl_health_mhz(subject->progress));
    offer(f, KERNELS_RATIO, 0, ratio_of(standing, TL_ROLE_COMPUTE));
    offer(f, IDLE_SHARE, tl_part_in_job(subject), share_of(subject, tl_subject_idle_ns(subject)));
    offer(f, WAITING_SHARE, tl_part_in_job(subject),
          -share_of(subject, tl_subject_exposed_ns(subject)));
}

static tl_straggler *blame(struct field *f, const struct tl_subject *subject,
                           tl_straggler_kind kind, double ratio, const char *what)
{
    const tl_source *source = subject->source;
    tl_straggler *straggler = TL_NEW(f->arena, straggler);
    straggler->run = subject->run->name;
    straggler->job = subject->run->job;
    if (tl_source_has_rank(source))
        straggler->ranked_case = TL_PB(STRAGGLER__RANKED_RANK);
    straggler->rank = source->rank;
    straggler->host = source->host;
    if (source->n_gpus > 0)
        straggler->gpu = source->gpus[0]->uuid;
    straggler->kind = kind;
    straggler->ratio = ratio;
    const struct peers *clocks = peers_of(f, SLOWNESS_OF_CLOCK, 0);
    struct tl_strings troubles =
        tl_health_troubles(f->arena, subject->progress, clocks != NULL ? 1 / clocks->usual : 0);
    straggler->cause = tl_arena_printf(
        f->arena, "%s %.2f× as long as its peers'%s%s", what, ratio, troubles.count > 0 ? "; " : "",
        tl_text_join(f->arena, troubles.items, troubles.count, "; "));
    return straggler;
}

static bool transfers_lag(const struct tl_subject *subject, const struct tl_standing *standing,
                          size_t role)
{
    return ratio_of(standing, role) >= TRANSFER_RATIO_MIN &&
           share_of(subject, standing->own_ns[role] - standing->peers_ns[role]) >=
               TRANSFER_COST_MIN;
}

static tl_straggler *judge(struct field *f, const struct tl_subject *subject,
                           const struct tl_standing *standing, double threshold)
{
    const struct peers *all = peers_of(f, KERNELS_RATIO, 0);
    double ratio = ratio_of(standing, TL_ROLE_COMPUTE);
    if (all == NULL)
        return NULL;
    /* Against one peer, nobody can say which of the two is unusual. */
    double least =
        fmax(all->count == 2 ? 1.25 * threshold : threshold, DEVIATIONS_MIN * all->deviation);
    if (ratio - 1 >= least &&
        standing->own_ns[TL_ROLE_COMPUTE] >= subject->role_ns[TL_ROLE_COMPUTE] / 4)
        return blame(f, subject, KIND(SLOW_KERNELS), ratio, "its kernels take");
    if (transfers_lag(subject, standing, TL_ROLE_COPY))
        return blame(f, subject, KIND(SLOW_COPIES), ratio_of(standing, TL_ROLE_COPY),
                     "its copies take");

    const struct peers *idle = peers_of(f, IDLE_SHARE, tl_part_in_job(subject));
    const struct peers *waiting = peers_of(f, WAITING_SHARE, tl_part_in_job(subject));
    if (idle == NULL || waiting == NULL || subject->has_start_up || subject->idle_unknown)
        return NULL;
    double late = share_of(subject, tl_subject_idle_ns(subject)) - idle->usual;
    double waited_for = -share_of(subject, tl_subject_exposed_ns(subject)) - waiting->usual;
    least = fmax(LATE_SHARE_MIN + sqrt(tl_noise_of_waiting(subject)),
                 2 * DEVIATIONS_MIN * idle->deviation * idle->usual);
    if (late >= least && waited_for >= late / 2) /* The others make up the time in collectives. */
        return blame(f, subject, KIND(LATE_LAUNCHES), 1 + late / fmax(0.01, 1 + waiting->usual),
                     "its host launches late, so its steps take");
    return NULL;
}

struct tl_standing *tl_find_stragglers(struct tl_arena *arena, struct tl_subjects sources,
                                       double threshold)
{
    struct field f = {arena};
    struct tl_standing *standings = tl_arena_alloc(arena, sources.count * sizeof *standings);
    for (size_t i = 0; i < sources.count; i++)
        for (size_t j = 0; j < sources.items[i]->n_sites; j++) {
            const struct tl_subject_site *site = sources.items[i]->sites[j];
            if (site->times.launches >= 3)
                offer(&f, SITE, site_key(sources.items[i], site), time_of(site));
        }
    for (size_t i = 0; i < sources.count; i++)
        stand(&f, sources.items[i], &standings[i]);
    bool any = false;
    for (size_t i = 0; i < sources.count; i++) {
        standings[i].straggler = judge(&f, sources.items[i], &standings[i], threshold);
        any |= standings[i].straggler != NULL;
    }
    /* A long collective is a wait for somebody else, unless there is nobody else to blame. A rank
     * that is merely quicker than most waits too, but for no longer than it gained. */
    for (size_t i = 0; !any && i < sources.count; i++) {
        struct tl_standing *standing = &standings[i];
        const struct tl_subject *subject = sources.items[i];
        const struct peers *waiting = peers_of(&f, WAITING_SHARE, tl_part_in_job(subject));
        double extra_ns =
            standing->own_ns[TL_ROLE_COLLECTIVE] - standing->peers_ns[TL_ROLE_COLLECTIVE];
        if (waiting != NULL && waiting->count > 2 &&
            transfers_lag(subject, standing, TL_ROLE_COLLECTIVE) &&
            share_of(subject, tl_subject_exposed_ns(subject)) + waiting->usual <
                share_of(subject, extra_ns) / 2)
            standing->straggler =
                blame(&f, subject, KIND(SLOW_COLLECTIVES), ratio_of(standing, TL_ROLE_COLLECTIVE),
                      "its quickest collectives take");
    }
    tl_map_free(&f.peers);
    return standings;
}
