/* Compares every run, or every part of a run, with the latest. That gives a series for each of the
 * latest one's kernels and for each total, which change_points.c searches for a lasting rise. */
#include "analysis/history.h"

#include <math.h>

#include "analysis/change_points.h"
#include "analysis/diff.h"
#include "analysis/explain.h"
#include "analysis/kernel_causes.h"
#include "analysis/noise.h"
#include "analysis/steady_state.h"
#include "analysis/thresholds.h"

enum { BASES_NAMED_MAX = 5 };

struct history {
    struct tl_arena *arena;
    struct tl_ir_reader ir_reader;
    double threshold;
    bool within_run, found_waiting;
    struct tl_comparison *all; /* Each comparable view against the last, itself included. */
    size_t count;
    const struct tl_profile_view *last;
    struct tl_sample *samples;
    double tests;
    /* By index in `all`: the regression that began there. One more slot holds a creep. */
    tl_regression **at;
    struct tl_regressions *found;
};

static bool is_waiting(enum tl_total total)
{
    return total == TL_TOTAL_WAITING || total == TL_TOTAL_TRANSFERS;
}

static const struct tl_profile_view *view_at(const struct history *h, size_t at)
{
    return h->all[at].pairs.base;
}

static tl_regression *regression_of(struct history *h, const struct tl_change *change)
{
    tl_regression **slot = &h->at[change->creep ? h->count : change->at];
    if (*slot != NULL)
        return *slot;
    const struct tl_profile_view *first = view_at(h, change->at);
    tl_regression *r = *slot = TL_NEW(h->arena, regression);
    r->kind = h->within_run   ? TL_PB(REGRESSION__KIND__WITHIN_RUN)
              : change->creep ? TL_PB(REGRESSION__KIND__CREEP)
                              : TL_PB(REGRESSION__KIND__BETWEEN_RUNS);
    r->job = first->run->job;
    r->run = first->run->name;
    r->labels = first->run->labels;
    r->n_labels = first->run->n_labels;
    r->start_ns = first->start_ns;
    r->latest_run = h->last->run->name;
    r->measured_run = change->creep       ? r->latest_run
                      : change->eased > 0 ? view_at(h, change->eased)->run->name
                                          : r->run;
    size_t until = change->at - change->passed_over;
    for (size_t i = change->from; !h->within_run && i < until; i++)
        if (i + BASES_NAMED_MAX >= until)
            TL_APPEND(h->arena, r, bases, view_at(h, i)->run->name);
    TL_ARENA_PUSH(h->arena, h->found->items, h->found->count, r);
    return r;
}

/* The index of the view that stands for the new level. Within a run, the part at the change may
 * hold some of both levels, so the level's last part is used. Causes must be those of the loss that
 * is reported, which is only what has lasted. */
static size_t after_change(const struct history *h, const struct tl_change *change)
{
    return change->eased > 0 ? change->eased : h->within_run ? change->last : change->at;
}

/* Compares the two sides of a step, or the two ends of a creep. */
static struct tl_comparison across(const struct history *h, const struct tl_change *change)
{
    return change->creep
               ? h->all[change->at - 1]
               : tl_compare(h->arena,
                            view_at(h, change->at - change->passed_over - 1 - h->within_run),
                            view_at(h, after_change(h, change)), h->ir_reader);
}

static void add_kernel(struct history *h, const struct tl_view_kernel *kernel,
                       const struct tl_change *change)
{
    struct tl_comparison c = across(h, change);
    const struct tl_view_kernel *then =
        change->creep ? kernel : h->all[after_change(h, change)].pairs.of_run[kernel->index].other;
    double cost_ns = kernel->typical_ns * -expm1(-change->rise);
    double cost_share = cost_ns / fmax(cost_ns, tl_profile_view_gpu_ns(h->last) - cost_ns);
    /* In a job that got faster, a slower kernel may just have taken over other kernels' work. */
    bool traded = tl_comparison_gpu_excess_ns(&c) < -h->threshold * c.base_gpu_ns;
    if (then == NULL || cost_share < TL_THRESHOLD.verdict.cost_share_min || traded)
        return;
    tl_kernel_diff *row = tl_diff_row(h->arena, &c, then);
    row->verdict = TL_PB(KERNEL_DIFF__VERDICT__SLOWER);
    row->rated_case = TL_PB(KERNEL_DIFF__RATED_RATIO);
    row->ratio = exp(change->rise);
    row->ratio_low = exp(change->rise - change->margin);
    row->ratio_high = exp(change->rise + change->margin);
    row->cost_ns = llround(cost_ns);
    row->cost_share = cost_share;
    if (c.measures[then->index].run_site != NULL) {
        struct tl_strings causes =
            tl_causes_of_kernel(h->arena, &c, &c.measures[then->index], h->ir_reader);
        row->causes = causes.items;
        row->n_causes = causes.count;
    }
    tl_regression *r = regression_of(h, change);
    r->cost_share += cost_share;
    TL_APPEND(h->arena, r, kernels, row);
}

static void search_kernel(struct history *h, const struct tl_view_kernel *kernel)
{
    struct tl_series series = {
        .samples = h->samples,
        .rise_min = log1p(h->threshold),
        .tests = h->tests,
        .slow_rise_min = h->within_run ? TL_THRESHOLD.history.gradual_rise_min_log : 0,
        .length_min = h->within_run ? TL_THRESHOLD.history.level_parts_min : 1};
    for (size_t changed = 0; changed < TL_COUNT(series.variance); changed++)
        series.variance[changed] = h->within_run ? tl_noise_within_run(kernel)
                                                 : tl_noise_of_kernel(h->last, kernel, changed);
    for (size_t i = 0; i < h->count; i++) {
        const struct tl_kernel_times *m = &h->all[i].measures[kernel->index];
        if (m->run_ns > kernel->typical_ns / 5)
            h->samples[series.count++] =
                (struct tl_sample){.at = i,
                                   .value = log(m->base_ns / m->run_ns),
                                   .slack = log(m->base_ns / fmax(1, m->base.low)),
                                   .uncertainty = m->uncertainty,
                                   .code = m->base_site};
    }
    size_t count;
    const struct tl_change *changes = tl_find_changes(h->arena, &series, &count);
    for (size_t i = 0; i < count; i++)
        add_kernel(h, kernel, &changes[i]);
}

static void add_new_kernels(struct history *h, tl_regression *r, const struct tl_comparison *c)
{
    for (size_t i = 0; i < c->pairs.run->n_kernels; i++) {
        double added_ns = c->added_ns[i];
        if (c->pairs.of_run[i].other != NULL ||
            added_ns < TL_THRESHOLD.verdict.cost_share_min * c->base_gpu_ns ||
            tl_comparison_is_chosen_by_size(c, c->pairs.run->kernels[i]))
            continue;
        tl_kernel_diff *row = tl_diff_row(h->arena, c, c->pairs.run->kernels[i]);
        row->verdict = TL_PB(KERNEL_DIFF__VERDICT__NEW);
        row->cost_ns = llround(added_ns);
        row->cost_share = added_ns / c->base_gpu_ns;
        TL_APPEND(h->arena, r, kernels, row);
    }
}

/* The sample for one view: the logarithm of its time relative to the last view's. */
static struct tl_sample reading_of(const struct history *h, size_t at, enum tl_total total)
{
    const struct tl_comparison *c = &h->all[at];
    struct tl_noise noise = tl_noise_of_total(c, total);
    double of_phases = !is_waiting(total) ? tl_noise_of_phases(c) : 0;
    return (struct tl_sample){.at = at,
                              .value = -tl_excess_of_total(c, total, 0),
                              .uncertainty.lasting =
                                  sqrt(noise.within_runs + noise.of_data + of_phases)};
}

/* All samples are relative to the last view, so two changes that offset each other can make one
 * appear too early. This moves the change to the first view that shows it, and returns false if
 * none does. A view is compared with its neighbour or, with `passes_over`, with the old level. */
static bool move_to_first_view(const struct history *h, enum tl_total total, bool passes_over,
                               struct tl_change *change, struct tl_comparison *c)
{
    for (struct tl_change moved = *change;; moved.at++, moved.passed_over += passes_over) {
        struct tl_change step = moved;
        step.eased = 0; /* The step itself is what the two views must show. */
        *c = across(h, &step);
        if (moved.creep || tl_excess_of_total(c, total, 0) >= moved.rise / 3) {
            *change = moved;
            return true;
        }
        if (h->within_run || moved.at == moved.last)
            return false;
    }
}

/* If a fault came just as a larger one of another kind went away, its run is quicker than the one
 * before it. Only the old level then shows the fault. */
static bool confirm(const struct history *h, enum tl_total total, struct tl_change *change,
                    struct tl_comparison *c)
{
    return move_to_first_view(h, total, false, change, c) ||
           (!h->within_run && move_to_first_view(h, total, true, change, c));
}

static void add_total(struct history *h, enum tl_total total, struct tl_change change)
{
    struct tl_comparison c;
    if (!confirm(h, total, &change, &c))
        return;
    if (change.eased > 0)
        c = across(h, &change);
    /* On a shared GPU, kernels take longer whenever the ranks happen to overlap more. */
    if (h->last->shares_gpus && tl_excess_of_total(&c, TL_TOTAL_WALL, 0) < log1p(h->threshold))
        return;
    tl_regression *r = h->at[change.creep ? h->count : change.at];
    if ((total == TL_TOTAL_GPU || total == TL_TOTAL_MATMULS) && r != NULL)
        return; /* A more specific cause has been found there. */
    bool of_launches = total == TL_TOTAL_LAUNCHES || total == TL_TOTAL_MATMULS;
    double share = expm1(change.rise);
    if (total == TL_TOTAL_MATMULS) {
        share *= tl_time_of_total(&c, total) / tl_time_of_total(&c, TL_TOTAL_GPU);
        if (c.excess_ns[TL_PART_LAUNCHES] < c.class_excess_ns[TL_CLASS_MATMUL] / 2)
            return; /* They took over work from another class. */
    }
    r = regression_of(h, &change);
    r->cost_share += share;
    h->found_waiting |= is_waiting(total);
    struct tl_causes found =
        tl_explain(h->arena, &c,
                   (struct tl_explain_request){.sign = 1,
                                               .launches = of_launches,
                                               .waiting = is_waiting(total),
                                               .all_kernels = total == TL_TOTAL_GPU});
    for (size_t i = 0; i < found.count; i++)
        TL_APPEND(h->arena, r, costs, found.items[i]);
    if (of_launches)
        add_new_kernels(h, r, &c);
    tl_causes_sort(r->costs, r->n_costs);
    struct tl_strings causes = {0};
    for (size_t i = 0; i < r->n_costs; i++)
        tl_strings_push(h->arena, &causes, r->costs[i]->text);
    tl_causes_of_setup(h->arena, c.pairs.base->run, c.pairs.run->run, &causes);
    r->causes = causes.items;
    r->n_causes = causes.count;
}

static void search_total(struct history *h, enum tl_total total)
{
    bool waits_in_run = h->within_run && is_waiting(total);
    double variance = tl_noise_of_total(&h->all[h->count - 1], total).between_runs;
    struct tl_series series = {
        .samples = h->samples,
        .variance = {variance, variance},
        .rise_min = log1p(waits_in_run && total == TL_TOTAL_WAITING
                              ? fmax(h->threshold, TL_THRESHOLD.history.waiting_rise_min)
                              : h->threshold),
        .slow_rise_min = h->within_run ? TL_THRESHOLD.history.gradual_rise_min_log : 0,
        .tests = TL_TOTALS_TESTED,
        .length_min = waits_in_run    ? TL_THRESHOLD.history.waiting_parts_min
                      : h->within_run ? TL_THRESHOLD.history.level_parts_min
                                      : 1};
    for (size_t i = 0; i < h->count; i++)
        if (!is_waiting(total) || h->all[i].wall_known)
            h->samples[series.count++] = reading_of(h, i, total);
    size_t count;
    const struct tl_change *changes = tl_find_changes(h->arena, &series, &count);
    for (size_t i = 0; i < count; i++)
        add_total(h, total, changes[i]);
}

static bool is_tested(const struct history *h, const struct tl_view_kernel *kernel)
{
    return kernel->role == TL_ROLE_COMPUTE && !h->last->shares_gpus &&
           kernel->typical_ns >=
               TL_THRESHOLD.verdict.cost_share_min * tl_profile_view_gpu_ns(h->last);
}

static void search(struct history *h, struct tl_profile_views views)
{
    if (views.count < 2)
        return;
    h->last = views.items[views.count - 1];
    h->all = tl_arena_alloc(h->arena, views.count * sizeof *h->all);
    h->samples = tl_arena_alloc(h->arena, views.count * sizeof *h->samples);
    h->at = tl_arena_alloc(h->arena, (views.count + 1) * sizeof *h->at);
    for (size_t i = 0; i < views.count; i++) {
        h->all[h->count] = tl_compare(h->arena, views.items[i], h->last, h->ir_reader);
        h->count += h->all[h->count].same_hardware && h->all[h->count].same_job;
    }
    if (h->count < 2)
        return;
    for (size_t i = 0; i < h->last->n_kernels; i++)
        h->tests += is_tested(h, h->last->kernels[i]);
    for (size_t i = 0; i < h->last->n_kernels; i++)
        if (is_tested(h, h->last->kernels[i]))
            search_kernel(h, h->last->kernels[i]);
    if (!h->last->has_start_up) {
        search_total(h, TL_TOTAL_LAUNCHES);
        search_total(h, TL_TOTAL_MATMULS);
    }
    search_total(h, TL_TOTAL_GPU);
    search_total(h, TL_TOTAL_WAITING);
    if (!h->found_waiting) /* Else that has named any change in transfers. */
        search_total(h, TL_TOTAL_TRANSFERS);
    for (size_t i = 0; i <= h->count; i++)
        if (h->at[i] != NULL)
            tl_diff_sort_rows(h->at[i]->kernels, h->at[i]->n_kernels);
}

/* How much slower the last view is than view `at`. */
static double excess_over(const struct history *h, size_t at)
{
    const struct tl_comparison *c = &h->all[at];
    return tl_excess_of_total(c, c->wall_known ? TL_TOTAL_WALL : TL_TOTAL_GPU, 0);
}

/* Several unlike faults in a short history pass for its noise, and then hide one more. So does a
 * fault that was partly fixed. */
static char *doubt_of(const struct history *h)
{
    double *excesses = tl_arena_alloc(h->arena, h->count * sizeof *excesses);
    size_t quicker = 0;
    for (size_t i = 0; i + 1 < h->count; i++) {
        excesses[i] = excess_over(h, i);
        quicker = excesses[i] >= TL_THRESHOLD.history.doubted_rise_log ? i : quicker;
    }
    if (tl_median(excesses, h->count - 1) < TL_THRESHOLD.history.doubted_rise_log)
        return NULL;
    const char *run = h->last->run->name, *base = view_at(h, quicker)->run->name;
    return tl_arena_printf(h->arena,
                           "run %s takes %.2f× as long for the same work as %s, but its job's "
                           "times vary too much to call that a regression; see `tlens diff %s %s`",
                           run, exp(excess_over(h, quicker)), base, base, run);
}

void tl_find_regressions(struct tl_arena *arena, struct tl_profile_views runs, double threshold,
                         struct tl_ir_reader ir_reader, struct tl_regressions *found)
{
    struct history h = {
        .arena = arena, .ir_reader = ir_reader, .threshold = threshold, .found = found};
    size_t count = found->count;
    search(&h, runs);
    if (h.count >= 2 && found->count == count)
        found->doubt = doubt_of(&h);
}

void tl_find_slowdowns(struct tl_arena *arena, struct tl_profile_views parts, double threshold,
                       struct tl_ir_reader ir_reader, struct tl_regressions *found)
{
    search(&(struct history){.arena = arena,
                             .ir_reader = ir_reader,
                             .threshold = threshold,
                             .within_run = true,
                             .found = found},
           tl_usual_phase(arena, parts));
}
