#include "collector/analysis/comparison.h"

#include <math.h>
#include <string.h>

#include "collector/analysis/matching.h"
#include "collector/analysis/noise.h"
#include "collector/analysis/statistics.h"
#include "collector/analysis/steps.h"

#define COMPARED_OF_PAIRED_MIN (1.0 / 3)
#define COMPARED_MIN 0.05

struct comparer {
    struct tl_arena *arena;
    struct tl_comparison c;
    const struct tl_subject *base, *run;
    double scale;
    double repeats; /* Of the run's rarer kernels. */
    struct tl_matching matching;
};

bool tl_same_hardware(const tl_run *a, const tl_run *b)
{
    if (a->n_gpus == 0 || b->n_gpus == 0)
        return true;
    bool same = a->n_gpus == b->n_gpus;
    for (size_t i = 0; same && i < a->n_gpus; i++)
        same = strcmp(a->gpus[i], b->gpus[i]) == 0;
    return same;
}

/* Whatever the sizes, most kernels are launched as often in each step. */
static void count_steps(struct comparer *k)
{
    double *ratios = tl_arena_alloc(k->arena, k->run->n_kernels * sizeof *ratios);
    double *counts = tl_arena_alloc(k->arena, k->run->n_kernels * sizeof *counts);
    size_t count = 0;
    for (size_t i = 0; i < k->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = k->run->kernels[i],
                                       *base = k->c.pairs.of_run[i].other;
        if (base == NULL || base->launches == 0 || base->untimed + run->untimed > 0 ||
            run->role != TL_ROLE_COMPUTE ||
            run->total_ns < TL_COST_SHARE_MIN * tl_subject_gpu_ns(k->run))
            continue;
        counts[count] = run->launches;
        ratios[count++] = run->launches / base->launches;
    }
    k->scale = count > 0 ? tl_median(ratios, count) : 1;
    k->repeats = fmax(1, tl_quantile(counts, count, 0.2));
    k->c.steps = tl_steps_seen(k->run);
    k->c.base_steps = k->c.steps / k->scale;
}

static void measure_times(struct comparer *k)
{
    double *lead_ns = tl_arena_alloc(k->arena, k->run->n_kernels * sizeof *lead_ns);
    for (size_t i = 0; i < k->matching.count; i++) {
        const struct tl_like *like = &k->matching.likes[i];
        size_t at = like->run->kernel->index;
        struct tl_measure *m = &k->c.measures[at];
        double run_ns = like->run_times.launches * like->run_times.typical_ns;
        double base_ns = like->run_times.launches * like->base_times.typical_ns;
        struct tl_doubt doubt = tl_times_doubt(&like->run_times, &like->base_times);
        m->run_ns += run_ns;
        m->base_ns += base_ns;
        m->doubt.sampling = hypot(m->doubt.sampling, doubt.sampling * run_ns);
        m->doubt.lasting += doubt.lasting * run_ns;
        if (fabs(run_ns - base_ns) >= lead_ns[at]) {
            lead_ns[at] = fabs(run_ns - base_ns);
            m->base_lead = like->base->lead;
            m->run_lead = like->run->lead;
        }
    }
    double compared_ns = 0, paired_ns = 0;
    for (size_t i = 0; i < k->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = k->run->kernels[i],
                                       *base = k->c.pairs.of_run[i].other;
        struct tl_measure *m = &k->c.measures[i];
        if (m->run_ns > 0) {
            m->doubt =
                (struct tl_doubt){m->doubt.sampling / m->run_ns, m->doubt.lasting / m->run_ns};
        } else if (base != NULL && base->count > 0 && run->count > 0) {
            m->base_lead = base->sites[0]->lead;
            m->run_lead = run->sites[0]->lead;
        }
        if (run->role != TL_ROLE_COMPUTE || base == NULL)
            continue;
        compared_ns += m->run_ns;
        paired_ns += run->typical_ns;
        k->c.parts_ns[TL_PART_KERNELS] += m->run_ns - m->base_ns;
    }
    k->c.share_compared = fmin(1, compared_ns / fmax(1, k->run->role_ns[TL_ROLE_COMPUTE]));
    k->c.same_work =
        compared_ns >= COMPARED_OF_PAIRED_MIN * paired_ns && k->c.share_compared >= COMPARED_MIN;
}

static double added_by_launches(const struct comparer *k, const struct tl_subject_kernel *base,
                                const struct tl_subject_kernel *run)
{
    const struct tl_measure *m = &k->c.measures[run->index];
    double extra = run->launches + run->untimed - k->scale * (base->launches + base->untimed);
    double priced_ns = run->typical_ns - m->run_ns + m->base_ns;
    /* Either side may start or end in mid-step. */
    bool as_often = fabs(extra) <= (run->launches + run->untimed) / k->repeats * fmax(1, k->scale);
    bool all_timed = base->untimed + run->untimed == 0;
    if (as_often && (m->run_ns == 0 || m->run_ns > 0.99 * run->typical_ns || !all_timed))
        return 0;
    if ((!k->c.same_mix || !all_timed) && run->launches > 0)
        return extra * priced_ns / run->launches;
    return priced_ns - k->scale * base->typical_ns - k->matching.resized_ns[run->index];
}

/* At other sizes a library picks other kernels. Only launches on top of the old number are then
 * added work, so this gives the share of all differences in launches that they make up. */
static double share_added(const struct comparer *k)
{
    double more = 0, fewer = 0;
    for (size_t i = 0; i < k->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = k->run->kernels[i],
                                       *base = k->c.pairs.of_run[i].other;
        double extra = run->launches - (base != NULL ? k->scale * base->launches : 0);
        if (run->role == TL_ROLE_COMPUTE)
            *(extra > 0 ? &more : &fewer) += fabs(extra);
    }
    for (size_t i = 0; i < k->base->n_kernels; i++)
        if (k->c.pairs.of_base[i].other == NULL && k->base->kernels[i]->role == TL_ROLE_COMPUTE)
            fewer += k->scale * k->base->kernels[i]->launches;
    return fabs(more - fewer) / fmax(1, more + fewer);
}

static void measure_added(struct comparer *k)
{
    double share = k->c.same_mix ? 1 : share_added(k), *parts_ns = k->c.parts_ns;
    for (size_t i = 0; i < k->run->n_kernels; i++) {
        const struct tl_subject_kernel *run = k->run->kernels[i],
                                       *base = k->c.pairs.of_run[i].other;
        if (run->role != TL_ROLE_COMPUTE)
            continue;
        double added_ns =
            share * (base != NULL ? added_by_launches(k, base, run) : run->typical_ns);
        k->c.measures[i].added_ns = added_ns;
        parts_ns[base != NULL ? TL_PART_LAUNCHES : TL_PART_NEW] += added_ns;
    }
    for (size_t i = 0; i < k->base->n_kernels; i++)
        if (k->c.pairs.of_base[i].other == NULL && k->base->kernels[i]->role == TL_ROLE_COMPUTE) {
            k->c.gone_ns[i] = -share * k->scale * k->base->kernels[i]->typical_ns;
            parts_ns[TL_PART_GONE] += k->c.gone_ns[i];
        }
}

static double typical_compute_ns(const struct tl_subject *subject)
{
    double sum_ns = 0;
    for (size_t i = 0; i < subject->n_kernels; i++)
        sum_ns +=
            subject->kernels[i]->role == TL_ROLE_COMPUTE ? subject->kernels[i]->typical_ns : 0;
    return fmax(1, sum_ns);
}

/* With other sizes, such time may grow with the steps or with the work: either is as expected. */
static double expected_ns(const struct comparer *k, double base_ns, double run_ns, double work)
{
    return fmin(fmax(run_ns, fmin(k->scale, work) * base_ns), fmax(k->scale, work) * base_ns);
}

static void measure_waiting(struct comparer *k)
{
    const struct tl_subject *base = k->base, *run = k->run;
    struct tl_comparison *c = &k->c;
    double compute_ns =
        fmax(1, typical_compute_ns(run) - c->parts_ns[TL_PART_KERNELS] - tl_comparison_added_ns(c));
    double work = compute_ns / typical_compute_ns(base);
    double base_stall_ns = fmin(base->stall_ns, tl_subject_idle_ns(base));
    double run_stall_ns = fmin(run->stall_ns, tl_subject_idle_ns(run));
    const double sides_ns[TL_PARTS][2] = {
        [TL_PART_COMMUNICATION] = {tl_subject_exposed_ns(base), tl_subject_exposed_ns(run)},
        [TL_PART_COPIES] = {base->role_ns[TL_ROLE_COPY], run->role_ns[TL_ROLE_COPY]},
        [TL_PART_IDLE] = {tl_subject_idle_ns(base) - base_stall_ns,
                          tl_subject_idle_ns(run) - run_stall_ns},
        [TL_PART_COMPILE] = {base_stall_ns, run_stall_ns},
    };
    c->idle_known =
        !base->has_start_up && !run->has_start_up && !base->idle_unknown && !run->idle_unknown;
    /* Slow tails and overlap, which typical times leave out. */
    double other_ns = (double)base->activity.busy_ns - typical_compute_ns(base) -
                      tl_subject_exposed_ns(base) - base->role_ns[TL_ROLE_COPY];
    c->base_ns = compute_ns + work * other_ns;
    for (size_t part = TL_PART_COMMUNICATION; part < TL_PARTS; part++) {
        double run_ns = sides_ns[part][1];
        if (c->idle_known || part < TL_PART_IDLE)
            c->parts_ns[part] = run_ns - expected_ns(k, sides_ns[part][0], run_ns, work);
        c->base_ns += run_ns - c->parts_ns[part];
    }
    c->base_ns = fmax(1, c->base_ns);
    c->base_gpu_ns = compute_ns + k->scale * tl_subject_exposed_ns(base);
}

struct tl_comparison tl_compare(struct tl_arena *arena, const struct tl_subject *base,
                                const struct tl_subject *run, struct tl_library library)
{
    struct comparer k = {arena, {tl_pair_kernels(arena, base, run, library)}, base, run};
    k.c.same_hardware = tl_same_hardware(base->run, run->run);
    k.c.measures = tl_arena_alloc(arena, run->n_kernels * sizeof *k.c.measures);
    k.c.gone_ns = tl_arena_alloc(arena, base->n_kernels * sizeof *k.c.gone_ns);
    count_steps(&k);
    k.matching = tl_match_sites(arena, &k.c.pairs, k.scale);
    k.c.same_mix = k.matching.same_mix;
    measure_times(&k);
    measure_added(&k);
    measure_waiting(&k);
    return k.c;
}

double tl_comparison_added_ns(const struct tl_comparison *c)
{
    return c->parts_ns[TL_PART_NEW] + c->parts_ns[TL_PART_GONE] + c->parts_ns[TL_PART_LAUNCHES];
}

double tl_comparison_waiting_ns(const struct tl_comparison *c)
{
    double waiting_ns = 0, gpu_ns = c->parts_ns[TL_PART_KERNELS] + tl_comparison_added_ns(c);
    for (size_t part = TL_PART_COMMUNICATION; part < TL_PARTS; part++)
        waiting_ns += c->parts_ns[part];
    if (waiting_ns * gpu_ns >= 0)
        return waiting_ns;
    return fabs(waiting_ns) > fabs(gpu_ns) ? waiting_ns + gpu_ns : 0;
}
