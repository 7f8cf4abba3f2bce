/* The steps, which are always measured, say whether the change lasts. A diff of the bursts on its
 * two sides then says whether it is more than noise and larger sizes, and gives the causes. */
#include "collector/query/judge/sudden_change.h"

#include <math.h>

#include "analysis/diff.h"
#include "analysis/step_variance.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/judge/stored_ir.h"
#include "model/causes.h"

/* With the time that a job needs to notice a change, this keeps an alert within a minute. */
#define LASTS_NS_MIN (25 * TL_SECOND)
/* Steps that are longer than this fall unevenly into windows. */
#define SHORT_STEP_NS (2.0 * TL_SECOND)
/* A window with less of its time in steps than this share of the usual holds a pause. */
#define IN_STEPS_MIN 0.6

enum { FIRST_WINDOWS = 3, JUDGED_WINDOWS = 12 };

struct moment {
    uint64_t base_since_ns, began_ns, timed_ns;
    bool is_build;
};

static int by_time(const void *a, const void *b)
{
    return TL_COMPARE(((const struct moment *)a)->timed_ns, ((const struct moment *)b)->timed_ns);
}

static const tl_progress_change *change_of(const tl_source_summary *source)
{
    return source->progress != NULL ? source->progress->change : NULL;
}

bool tl_sources_report_change(struct tl_sources sources)
{
    for (size_t i = 0; i < sources.count; i++)
        if (change_of(sources.items[i]) != NULL)
            return true;
    return false;
}

/* Ranks that step together report one moment. Of others, the median keeps a few from deciding. */
static struct moment moment_of(const struct tl_loader *loader)
{
    struct moment *all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < loader->sources.count; i++) {
        const tl_source_summary *source = loader->sources.items[i];
        const tl_progress_change *said = change_of(source);
        if (said == NULL)
            continue;
        uint64_t shift_ns = (uint64_t)source->shift_ns;
        struct moment own = {.base_since_ns =
                                 said->base_since_ns > 0 ? said->base_since_ns + shift_ns : 0,
                             .began_ns = said->began_ns + shift_ns,
                             .timed_ns = said->timed_ns + shift_ns,
                             .is_build = said->is_build};
        if (own.base_since_ns <= own.began_ns && own.began_ns <= own.timed_ns &&
            own.timed_ns <= source->end_ns)
            TL_ARENA_PUSH(loader->query->arena, all, count, own);
    }
    tl_sort(all, count, sizeof *all, by_time);
    return count > 0 ? all[count / 2] : (struct moment){0};
}

static bool add_activity(void *sum, struct tl_cursor packed)
{
    tl_activity_add(sum, tl_profile_read_activity(&packed));
    return !packed.failed;
}

static struct tl_activity activity_in(const struct tl_loader *loader, struct tl_spans spans)
{
    struct tl_activity sum = {0};
    for (size_t i = 0; i < spans.count; i++)
        tl_reader_profiles(loader->query->reader,
                           (struct tl_profile_scan){.run = loader->record,
                                                    .table = TL_TABLE_RUN_CODES,
                                                    .span = spans.items[i],
                                                    .each = add_activity,
                                                    .user = &sum});
    return sum;
}

/* Each is 0 if unknown. */
struct steps {
    double step_ns, work, share_of_time;
};

static struct steps steps_of(struct tl_activity a)
{
    bool marked = a.steps > 0;
    double count = (double)(marked ? a.steps : a.found_steps);
    double total_ns = (double)(marked ? a.steps_ns : a.found_steps_ns);
    return (struct steps){.step_ns = total_ns / fmax(1, count),
                          .work = (double)(marked ? a.work : a.found_tokens) / fmax(1, count),
                          .share_of_time =
                              total_ns / fmax(1, (double)(a.observed_ns + a.extrapolated_ns))};
}

static struct steps steps_in_window(const struct tl_loader *loader, uint64_t at_ns)
{
    struct tl_span window = {.since_ns = at_ns, .until_ns = at_ns + TL_WINDOW_NS};
    return steps_of(activity_in(loader, (struct tl_spans){.items = &window, .count = 1}));
}

/* A step that does more work may take longer in proportion. */
static bool is_slower(struct steps was, struct steps now, double threshold)
{
    double work = was.work > 0 ? fmax(1, now.work / was.work) : 1;
    return was.step_ns > 0 && now.step_ns > (1 + threshold) * work * was.step_ns;
}

bool tl_find_sudden_change(struct tl_loader *loader, double threshold,
                           struct tl_sudden_change *change)
{
    const tl_run *run = loader->record->run;
    struct moment moment = moment_of(loader);
    struct tl_span before = {.since_ns = tl_window_of(TL_MAX(moment.base_since_ns, run->start_ns)) +
                                         TL_WINDOW_NS,
                             .until_ns = tl_window_of(moment.began_ns)};
    uint64_t from_ns = tl_window_of(moment.timed_ns) + TL_WINDOW_NS;
    if (before.since_ns >= before.until_ns || run->end_ns < from_ns + LASTS_NS_MIN)
        return false;
    struct steps was =
        steps_of(activity_in(loader, (struct tl_spans){.items = &before, .count = 1}));
    *change =
        (struct tl_sudden_change){.before = before, .began_ns = moment.began_ns, .is_slower = true};
    for (uint64_t i = 0, at_ns = from_ns; i < JUDGED_WINDOWS && at_ns < run->end_ns;
         i++, at_ns += TL_WINDOW_NS) {
        struct steps now = steps_in_window(loader, at_ns);
        bool are_long = fmax(was.step_ns, now.step_ns) > SHORT_STEP_NS;
        bool is_in_loop =
            are_long || now.share_of_time >= IN_STEPS_MIN * fmin(1, was.share_of_time);
        if (i < FIRST_WINDOWS && !(are_long && now.step_ns == 0))
            change->is_slower &= is_in_loop && is_slower(was, now, threshold);
        if (is_in_loop)
            TL_ARENA_PUSH(loader->query->arena, change->after.items, change->after.count,
                          ((struct tl_span){.since_ns = at_ns, .until_ns = at_ns + TL_WINDOW_NS}));
    }
    /* A job that is out of its loop just now has not recovered by that. */
    struct steps latest = steps_in_window(loader, tl_window_of(run->end_ns) - TL_WINDOW_NS);
    struct steps since = steps_of(activity_in(loader, change->after));
    change->step_ratio = since.step_ns / fmax(1, was.step_ns) *
                         (was.work > 0 && since.work > 0 ? was.work / since.work : 1);
    /* After a short spell, the pace may by chance stay just above the threshold. */
    double kept_min =
        fmax(threshold, sqrt(fmin(change->step_ratio, since.step_ns / fmax(1, was.step_ns))) - 1);
    change->is_slower &= is_slower(was, since, threshold) &&
                         (latest.step_ns == 0 || is_slower(was, latest, kept_min));
    return change->after.count > 0 && (change->is_slower || moment.is_build);
}

/* A kernel's row has its own causes, so those of the whole are left for what else changed. */
static void add_causes(struct tl_arena *arena, const tl_diff_response *diff, tl_regression *r)
{
    struct tl_strings causes = {0};
    double share = 0;
    for (size_t i = 0; i < diff->n_costs; i++)
        if (diff->costs[i]->kind != TL_PB(CAUSE__KIND__KERNEL)) {
            TL_APPEND(arena, r, costs, diff->costs[i]);
            tl_strings_push(arena, &causes, diff->costs[i]->text);
            share += diff->costs[i]->cost_share;
        }
    r->cost_share = r->n_kernels > 0 ? r->cost_share + share : diff->ratio - 1;
    r->causes = causes.items;
    r->n_causes = causes.count;
}

/* A GPU that idles much more also runs a little slower, with cold caches and lower clocks. So
 * beside a far larger wait, a slower kernel that has not itself changed is only a symptom. */
static bool is_symptom(const tl_diff_response *diff, const tl_kernel_diff *row)
{
    enum { WAIT_PER_SYMPTOM_MIN = 20 };
    return !row->changed && diff->n_costs > 0 && tl_cause_is_waiting(diff->costs[0]) &&
           diff->costs[0]->cost_ns > WAIT_PER_SYMPTOM_MIN * row->cost_ns;
}

static double wall_per_busy(const struct tl_profile_view *view)
{
    const struct tl_activity *a = &view->activity;
    return (double)(a->observed_ns + a->extrapolated_ns) /
           fmax(1, (double)(a->busy_ns + a->extrapolated_busy_ns));
}

/* A burst or two may be taken for less work than they held. All of their time then seems lost, but
 * the GPU is no more idle than before, as it would be if it waited. */
static bool is_idling_unseen(const tl_diff_response *diff, const struct tl_profile_view *before,
                             const struct tl_profile_view *after)
{
    return diff->account != NULL && diff->account->idle_ns > diff->account->change_ns / 2 &&
           wall_per_busy(after) < sqrt(diff->ratio) * wall_per_busy(before);
}

tl_regression *tl_judge_sudden_change(struct tl_loader *loader,
                                      const struct tl_sudden_change *change, double threshold)
{
    struct tl_arena *arena = loader->query->arena;
    const tl_run *run = loader->record->run;
    struct tl_profile_view *before = tl_read_steady_within(loader, change->before),
                           *after = tl_loader_read(loader, NULL, change->after);
    after->step_variance = tl_step_variance_of_sample(before, after);
    before->operator_traces = after->operator_traces =
        tl_reader_operator_traces(loader->query->reader, run->name);
    const struct tl_profile_view *base = before;
    tl_diff_request request = TL_PB(DIFF_REQUEST__INIT);
    request.threshold = threshold;
    tl_diff_response *diff = TL_NEW(arena, diff_response);
    tl_diff(arena, (struct tl_profile_views){.items = &base, .count = 1}, after, &request,
            tl_ir_reader_of(loader->query), diff);
    if (diff->verdict != TL_PB(DIFF_RESPONSE__VERDICT__REGRESSED))
        return NULL;

    tl_regression *r = TL_NEW(arena, regression);
    r->kind = TL_PB(REGRESSION__KIND__WITHIN_RUN);
    r->job = run->job;
    r->run = r->latest_run = r->measured_run = run->name;
    r->labels = run->labels;
    r->n_labels = run->n_labels;
    r->start_ns = change->began_ns;
    for (size_t i = 0; i < diff->n_kernels; i++) {
        tl_kernel_diff *row = diff->kernels[i];
        if (row->verdict == TL_PB(KERNEL_DIFF__VERDICT__SLOWER) && !tl_is_collective(row->name) &&
            (change->is_slower || row->changed) && !is_symptom(diff, row)) {
            TL_APPEND(arena, r, kernels, row);
            r->cost_share += row->cost_share;
        }
    }
    /* One burst may have drawn an unusual mix of launches, so more of them prove nothing alone. Nor
     * does a loss of which the steps, which are all measured, show less than the square root. */
    if (change->is_slower && diff->ratio_low > 1 && diff->ratio < pow(change->step_ratio, 2) &&
        !is_idling_unseen(diff, before, after))
        add_causes(arena, diff, r);
    return r->cost_share > 0 ? r : NULL;
}

tl_regression *tl_sudden_slowdown(struct tl_loader *loader, double threshold,
                                  struct tl_regressions known, size_t first)
{
    struct tl_sudden_change change;
    if (!tl_find_sudden_change(loader, threshold, &change))
        return NULL;
    double known_share = 0;
    for (size_t i = first; i < known.count; i++)
        known_share += known.items[i]->cost_share;
    tl_regression *sudden = tl_judge_sudden_change(loader, &change, threshold);
    return sudden != NULL && known_share < sudden->cost_share / 2 ? sudden : NULL;
}
