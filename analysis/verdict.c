/* Asks first whether wall time or GPU time for the same work moved, and then where. A single kernel
 * that is slower beyond its own noise also makes a regression. */
#include "analysis/verdict.h"

#include <math.h>
#include <string.h>

#include "analysis/cause_rules.h"
#include "analysis/explain.h"
#include "analysis/kernel_causes.h"
#include "analysis/noise.h"
#include "analysis/replacements.h"
#include "analysis/step_count.h"
#include "analysis/summary.h"
#include "analysis/thresholds.h"

#define VERDICT(name) TL_PB(DIFF_RESPONSE__VERDICT__##name)
#define ROW(name) TL_PB(KERNEL_DIFF__VERDICT__##name)

struct judge {
    struct tl_arena *arena;
    const struct tl_comparison *all, *last;
    size_t count;
    double least;    /* The threshold, as a logarithm. */
    double critical; /* The half-width of an interval, in standard deviations. */
    tl_diff_response *answer;
    struct tl_strings reasons; /* Why there is no verdict. */
};

/* The logarithm of a ratio, and the half-width of its interval. */
struct estimate {
    double value, margin;
};

static int sign_of(const struct judge *j, struct estimate e)
{
    return fabs(e.value) < fmax(e.margin, j->least) ? 0 : e.value > 0 ? 1 : -1;
}

/* The noise in a total, averaged over the bases. */
static struct tl_noise noise_of(const struct judge *j, enum tl_total total)
{
    struct tl_noise noise = {0};
    for (const struct tl_comparison *c = j->all; c <= j->last; c++) {
        struct tl_noise one = tl_noise_of_total(c, total);
        noise.between_runs += one.between_runs / (double)j->count;
        noise.within_runs += one.within_runs / (double)j->count;
        noise.per_work += one.per_work / (double)j->count;
        noise.of_data += one.of_data / (double)j->count;
    }
    return noise;
}

/* The change that no difference in sizes explains, leaving out `excused_ns`. */
static struct estimate excess_of(const struct judge *j, enum tl_total total, double excused_ns)
{
    struct tl_log_ratios logs = {0};
    for (const struct tl_comparison *c = j->all; c <= j->last; c++)
        tl_log_ratios_add(&logs, tl_excess_of_total(c, total, excused_ns));
    struct tl_noise noise = noise_of(j, total);
    return (struct estimate){.value = tl_log_ratios_mean(logs),
                             .margin = j->critical *
                                       sqrt(tl_log_ratios_variance(logs, noise.between_runs) +
                                            noise.within_runs + noise.of_data)};
}

/* The ratio of times for the same work, even if other sizes explain it. */
static struct estimate ratio_of(const struct judge *j, enum tl_total total)
{
    struct tl_log_ratios logs = {0};
    for (const struct tl_comparison *c = j->all; c <= j->last; c++)
        tl_log_ratios_add(&logs, total == TL_TOTAL_WALL
                                     ? log(c->run_ns / c->base_ns)
                                     : log(fmax(1, c->run_compute_ns) / c->base_compute_ns));
    struct tl_noise noise = noise_of(j, total);
    return (struct estimate){
        .value = tl_log_ratios_mean(logs),
        .margin =
            j->critical * sqrt(tl_log_ratios_variance(logs, noise.between_runs) + noise.per_work)};
}

static void set_ratio(struct estimate e, double *ratio, double *low, double *high)
{
    *ratio = exp(e.value);
    *low = exp(e.value - e.margin);
    *high = exp(e.value + e.margin);
}

static void add_ratios(const struct judge *j)
{
    tl_diff_response *a = j->answer;
    struct tl_log_ratios logs = {0};
    for (const struct tl_comparison *c = j->all; c <= j->last; c++)
        tl_log_ratios_add(&logs, log(tl_work_in_a_step(&c->work)));
    a->work_rated_case = TL_PB(DIFF_RESPONSE__WORK_RATED_WORK_RATIO);
    set_ratio((struct estimate){.value = tl_log_ratios_mean(logs),
                                .margin = j->critical * j->last->work.size_error},
              &a->work_ratio, &a->work_ratio_low, &a->work_ratio_high);
    a->work_source = j->last->work.source;
    const tl_run *run = j->last->pairs.run->run;
    const char *unit = tl_label_find(run->settings, run->n_settings, TL_SETTING_WORK_UNIT);
    if (unit != NULL && a->work_source == TL_WORK_FROM(STATED))
        a->work_unit = (char *)unit;
    a->gpu_rated_case = TL_PB(DIFF_RESPONSE__GPU_RATED_GPU_RATIO);
    set_ratio(ratio_of(j, TL_TOTAL_GPU), &a->gpu_ratio, &a->gpu_ratio_low, &a->gpu_ratio_high);
    if (j->last->wall_known) {
        a->rated_case = TL_PB(DIFF_RESPONSE__RATED_RATIO);
        set_ratio(ratio_of(j, TL_TOTAL_WALL), &a->ratio, &a->ratio_low, &a->ratio_high);
    }
}

static void add_account(const struct judge *j)
{
    tl_account *a = j->answer->account = TL_NEW(j->arena, account);
    int64_t *parts_ns[TL_PARTS] = {&a->kernels_ns,  &a->new_ns,           &a->gone_ns,
                                   &a->launches_ns, &a->communication_ns, &a->copies_ns,
                                   &a->idle_ns,     &a->compile_ns};
    a->run_ns = (uint64_t)llround(j->last->run_ns);
    for (const struct tl_comparison *c = j->all; c <= j->last; c++) {
        a->base_ns += (uint64_t)llround(c->base_ns / (double)j->count);
        for (size_t part = 0; part < TL_PARTS; part++)
            *parts_ns[part] += llround(c->parts_ns[part] / (double)j->count);
    }
    a->rest_ns = a->change_ns = (int64_t)a->run_ns - (int64_t)a->base_ns;
    for (size_t part = 0; part < TL_PARTS; part++)
        a->rest_ns -= *parts_ns[part];
}

static void add_paces(const struct judge *j)
{
    const struct tl_work_ratio *work = &j->last->work;
    if (!work->marked && !j->last->idle_known)
        return;
    tl_pace *pace = j->answer->pace =
        tl_pace_of(j->arena, j->last->pairs.run, work->steps, work->marked);
    tl_pace *mean = j->answer->base_pace = TL_NEW(j->arena, pace);
    mean->marked = work->marked;
    mean->idle_case = pace->idle_case = j->last->idle_known ? TL_PB(PACE__IDLE_IDLE_SHARE) : 0;
    for (const struct tl_comparison *c = j->all; c <= j->last; c++) {
        const tl_pace *base =
            tl_pace_of(j->arena, c->pairs.base, c->work.base_steps, c->work.marked);
        mean->step_ns += base->step_ns / j->count;
        mean->steps += base->steps / j->count;
        mean->idle_share += base->idle_share / (double)j->count;
    }
}

struct rows {
    double moved_share; /* Slower minus faster kernels, over GPU time. */
    double excused_kernels_ns, excused_launches_ns;
    bool any_judged;
};

static struct rows sum_rows(const tl_diff_response *answer)
{
    struct rows rows = {0};
    for (size_t i = 0; i < answer->n_kernels; i++) {
        const tl_kernel_diff *row = answer->kernels[i];
        bool is_new = row->verdict == ROW(NEW), slower = row->verdict == ROW(SLOWER);
        if (row->verdict == ROW(FASTER) || (slower && !row->allowed))
            rows.moved_share += row->cost_share;
        if (row->allowed) {
            rows.excused_kernels_ns += is_new ? 0 : fmax(0, (double)row->cost_ns);
            rows.excused_launches_ns +=
                fmax(0, (double)(is_new ? row->cost_ns : row->launches_cost_ns));
        }
        rows.any_judged |= row->verdict != ROW(NOT_COMPARABLE);
    }
    return rows;
}

static void set_not_comparable(struct judge *j, const char *reason)
{
    j->answer->verdict = VERDICT(NOT_COMPARABLE);
    tl_strings_push(j->arena, &j->reasons, reason);
}

static void explain(const struct judge *j, struct tl_explain_request what)
{
    what.rows = j->answer->kernels;
    what.n_rows = j->answer->n_kernels;
    struct tl_causes causes = tl_explain(j->arena, j->last, what);
    j->answer->costs = causes.items;
    j->answer->n_costs = causes.count;
}

/* How many times as long the slowest base takes as the quickest, for the same work. */
static double spread_of_bases(const struct judge *j)
{
    double least = INFINITY, most = 0;
    for (const struct tl_comparison *c = j->all; c <= j->last; c++) {
        least = fmin(least, c->base_ns / c->run_ns);
        most = fmax(most, c->base_ns / c->run_ns);
    }
    return most / least;
}

/* Says which kind of noise is the larger: that between the bases, or that within a run. */
static const char *why_too_noisy(const struct judge *j)
{
    double spread = spread_of_bases(j);
    if (log(spread) > fmax(log(TL_THRESHOLD.verdict.unchanged_ratio_max),
                           2 * j->critical * sqrt(noise_of(j, TL_TOTAL_WALL).per_work)))
        return tl_arena_printf(j->arena,
                               "Cannot tell, because the bases differ by %.2f× among themselves. "
                               "Name one that is known to be good.",
                               spread);
    return "Cannot tell, because the steps are too few or too uneven to rule out a large "
           "change. Longer runs would tell.";
}

/* Nothing moved beyond what sizes and noise explain. That is "unchanged" only if no large change
 * can be hiding; otherwise the answer says why it cannot tell. */
static void judge_without_excess(struct judge *j, double excused_ns)
{
    const struct tl_comparison *c = j->last;
    struct estimate wall = ratio_of(j, TL_TOTAL_WALL), gpu = ratio_of(j, TL_TOTAL_GPU);
    wall.value -= log1p(excused_ns / c->base_ns);
    gpu.value -= log1p(excused_ns / c->base_compute_ns);
    int moved = c->wall_known ? sign_of(j, wall) : 0;
    bool rose = moved > 0 || (moved == 0 && sign_of(j, gpu) > 0);
    bool by_sizes =
        fabs(tl_comparison_gpu_excess_ns(c)) < fabs(c->run_compute_ns - c->base_compute_ns) / 2 ||
        fabs(c->wall_excess_ns) < fabs(c->run_ns - c->base_ns) / 2;
    struct estimate usual_wall = excess_of(j, TL_TOTAL_WAITING, 0);
    /* The excess leaves out a few outlier launches, which get a note instead. */
    bool too_long =
        c->wall_known && excess_of(j, TL_TOTAL_WALL, excused_ns).value >
                             fmax(log(TL_THRESHOLD.verdict.unchanged_ratio_max), j->least);
    j->answer->verdict = VERDICT(UNCHANGED);
    if (!c->near_sizes)
        set_not_comparable(
            j, tl_arena_printf(j->arena,
                               "Cannot tell, because the sizes are %.2f× the base's, too far "
                               "from any that it ran. Compare with a run of these sizes.",
                               c->work.seen_size));
    else if (rose && by_sizes)
        set_not_comparable(j,
                           "Cannot tell, because the time rose by no more than the other sizes can "
                           "explain. Compare with a run of these sizes.");
    else if (rose && gpu.value > wall.value / 2)
        set_not_comparable(
            j, "Cannot tell, because the time rose in kernels that take quite different times "
               "for one size, and may have had other data. More bases would tell.");
    else if (c->pairs.base->has_start_up || c->pairs.run->has_start_up)
        set_not_comparable(
            j, "Cannot tell whether wall time held, because a side is too short to leave out "
               "its start-up, and lacks the raw launches to do so. GPU time held.");
    else if (rose || gpu.margin > log(TL_THRESHOLD.verdict.gpu_bound_max) || too_long ||
             (c->wall_known && usual_wall.margin > log(TL_THRESHOLD.verdict.wall_bound_max)))
        set_not_comparable(j, why_too_noisy(j));
    else if (moved < 0 && by_sizes && c->idle_known)
        j->answer->verdict = VERDICT(IMPROVED);
    if (by_sizes && (moved != 0 || rose))
        explain(j, (struct tl_explain_request){.sign = rose ? 1 : -1, .sizes = true});
}

/* The change in GPU time other than by slower kernels, if it is beyond noise; else 0. */
static double share_of_launches(const struct judge *j, double excused_ns)
{
    struct estimate all = excess_of(j, TL_TOTAL_LAUNCHES, excused_ns);
    struct estimate matmuls = excess_of(j, TL_TOTAL_MATMULS, excused_ns);
    /* Slower matmuls do not count if they only took over work from another class. */
    bool by_matmuls = sign_of(j, matmuls) != 0 && all.value * matmuls.value > 0 &&
                      fabs(j->last->excess_ns[TL_PART_LAUNCHES]) >
                          fabs(j->last->class_excess_ns[TL_CLASS_MATMUL]) / 2;
    return sign_of(j, all) != 0 || by_matmuls ? all.value : 0;
}

/* A rise in waiting that is within its noise still counts if its cause was seen against every base.
 */
static bool waits_for_read_backs(const struct judge *j)
{
    bool waits = excess_of(j, TL_TOTAL_WAITING, 0).value >= j->least;
    for (const struct tl_comparison *c = j->all; waits && c <= j->last; c++)
        waits = tl_synchronizes_more(c);
    return waits;
}

/* Wall time decides if it moved. Otherwise any rise in GPU time, single kernels or waiting is a
 * regression, and a fall with no rise is an improvement. */
static void judge_whole(struct judge *j, struct rows rows)
{
    double excused_ns = rows.excused_kernels_ns + rows.excused_launches_ns;
    int wall = j->last->wall_known ? sign_of(j, excess_of(j, TL_TOTAL_WALL, excused_ns)) : 0;
    int gpu = sign_of(j, excess_of(j, TL_TOTAL_GPU, excused_ns));
    double launches = share_of_launches(j, rows.excused_launches_ns);
    double net = rows.moved_share + launches;
    int waiting = j->last->idle_known ? sign_of(j, excess_of(j, TL_TOTAL_WAITING, 0)) : 0;
    if (waiting == 0 && j->last->idle_known)
        waiting = waits_for_read_backs(j) ? 1 : sign_of(j, excess_of(j, TL_TOTAL_TRANSFERS, 0));
    int sign = wall != 0                           ? wall
               : gpu > 0 || net > 0 || waiting > 0 ? 1
               : gpu < 0 || net < 0 || waiting < 0 ? -1
                                                   : 0;
    bool rose = j->last->wall_known && sign_of(j, ratio_of(j, TL_TOTAL_WALL)) > 0;
    if (sign == 0 || (sign < 0 && (rose || !j->last->near_sizes))) {
        judge_without_excess(j, excused_ns);
        return;
    }
    j->answer->verdict = sign > 0 ? VERDICT(REGRESSED) : VERDICT(IMPROVED);
    explain(j, (struct tl_explain_request){.sign = sign,
                                           .launches =
                                               sign * launches > 0 || gpu == sign || wall == sign,
                                           .waiting = waiting == sign,
                                           .wall = wall == sign,
                                           .all_kernels = gpu == sign});
}

/* For a diff of only some kernels, or of runs that cannot be compared as a whole. */
static void judge_rows_alone(struct judge *j, const tl_diff_request *request, struct rows rows)
{
    const struct tl_profile_view *base = j->last->pairs.base, *run = j->last->pairs.run;
    bool whole = *request->kernel == '\0';
    if (!j->last->same_hardware)
        set_not_comparable(j, tl_arena_printf(j->arena, "other hardware: %s → %s",
                                              base->run->gpus[0], run->run->gpus[0]));
    else if (!whole && j->answer->n_kernels == 0)
        set_not_comparable(
            j, tl_arena_printf(j->arena, "no kernel has '%s' in its name", request->kernel));
    else if (run->role_ns[TL_ROLE_COMPUTE] == 0 || base->role_ns[TL_ROLE_COMPUTE] == 0)
        set_not_comparable(j, "a side has no timed kernels");
    else if (whole ? rows.moved_share <= 0 || strcmp(base->run->job, run->run->job) != 0
                   : !rows.any_judged)
        set_not_comparable(j, "too little work in common: the sizes or the kernels differ");
    else
        j->answer->verdict = rows.moved_share > 0   ? VERDICT(REGRESSED)
                             : rows.moved_share < 0 ? VERDICT(IMPROVED)
                                                    : VERDICT(UNCHANGED);
    if (j->reasons.count == 0 && rows.moved_share != 0)
        explain(j, (struct tl_explain_request){.sign = rows.moved_share > 0 ? 1 : -1});
}

void tl_judge_run(struct tl_arena *arena, const struct tl_comparison *all, size_t count,
                  const tl_diff_request *request, tl_diff_response *answer)
{
    struct judge j = {.arena = arena,
                      .all = all,
                      .last = &all[count - 1],
                      .count = count,
                      .least = log1p(request->threshold),
                      .critical = tl_critical_value(TL_TOTALS_TESTED),
                      .answer = answer};
    bool whole = *request->kernel == '\0' && j.last->same_job;
    if (whole) {
        add_ratios(&j);
        add_paces(&j);
    }
    if (whole && j.last->same_hardware) {
        add_account(&j);
        tl_find_replacements(arena, j.last, answer);
        judge_whole(&j, sum_rows(answer));
    } else {
        judge_rows_alone(&j, request, sum_rows(answer));
    }
    for (size_t i = 0; i < answer->n_costs; i++)
        tl_strings_push(arena, &j.reasons, answer->costs[i]->text);
    tl_causes_of_setup(arena, j.last->pairs.base->run, j.last->pairs.run->run, &j.reasons);
    answer->causes = j.reasons.items;
    answer->n_causes = j.reasons.count;
    tl_diff_summarize(arena, answer);
}
