/* The kernels that both sides share vote on the ratio of passes and on the ratio of sizes, and the
 * largest group that agrees wins. A fault moves some kernels, each in its own way, and leaves that
 * group alone. */
#include "analysis/work_ratio.h"

#include <math.h>
#include <string.h>

#include "analysis/step_count.h"
#include "analysis/thresholds.h"

static double all_launches(const struct tl_view_kernel *kernel)
{
    return kernel->launches + kernel->untimed;
}

/* The base's match for a kernel of the run, or NULL if that kernel gets no vote. A library picks
 * its kernels by size, so they vote only `with_libraries`. */
static const struct tl_view_kernel *voter_at(const struct tl_pairs *pairs, size_t index,
                                             bool with_libraries)
{
    const struct tl_view_kernel *run = pairs->run->kernels[index];
    const struct tl_view_kernel *base = pairs->of_run[index].other;
    bool votes = base != NULL && run->role == TL_ROLE_COMPUTE && base->launches > 0 &&
                 run->launches > 0 && (with_libraries || !run->type.traits.chosen_by_size);
    return votes ? base : NULL;
}

/* The kernels at a model's two ends, such as the embedding and the loss. They are the rarest that
 * run in every step. */
struct ends {
    double launches, weight; /* Of each such kernel. */
};

static bool is_an_end(const struct tl_view_kernel *kernel, struct ends ends)
{
    return fabs(all_launches(kernel) - ends.launches) < 0.1 * ends.launches;
}

/* Recomputation repeats the forward pass, which must not be mistaken for more passes. It leaves the
 * ends and the backward pass alone. So the ends get enough weight to outvote the forward pass
 * together with the backward pass, but too little to win alone. */
static struct ends find_ends(const struct tl_pairs *pairs, bool with_libraries)
{
    struct tl_loop loop = pairs->base->loop;
    struct ends ends = {.launches = loop.passes};
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *base = voter_at(pairs, i, with_libraries);
        if (base != NULL && !base->type.traits.optimizer && all_launches(base) > 0.9 * loop.steps)
            ends.launches = fmin(ends.launches, all_launches(base));
    }
    double count = 0, inner = 0;
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *base = voter_at(pairs, i, with_libraries);
        count += base != NULL && is_an_end(base, ends);
        inner += base != NULL && all_launches(base) >= 1.1 * ends.launches;
    }
    /* With micro-batches, the rarest kernels may run once a step and not once a pass. They then get
     * no minimum weight. */
    double least = ends.launches > 0.8 * loop.passes ? 2 : 0;
    ends.weight = fmax(least, TL_THRESHOLD.work.ends_weight * inner / fmax(1, count));
    return ends;
}

/* Each GPU may be cut off in mid-pass. That is allowed for unless it would let any count pass. */
static bool is_multiple(double launches, double of, double gpus)
{
    double times = launches / of, partial = gpus * times / of;
    return fabs(times - round(times)) <=
           fmax(TL_THRESHOLD.work.whole_multiple_error, partial < 1.0 / 3 ? partial : 0);
}

/* In a server the rarest kernels run once a request, and the others once for each token. Answers
 * differ in length, so those counts are no whole multiples of the rarest, as a model's layers are.
 */
static bool ends_are_requests(const struct tl_pairs *pairs, struct ends ends, bool with_libraries)
{
    double run_ends = 0, others = 0, uneven = 0;
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *run = pairs->run->kernels[i];
        const struct tl_view_kernel *base = voter_at(pairs, i, with_libraries);
        if (run->type.traits.backward || run->type.traits.optimizer)
            return false;
        if (base != NULL && is_an_end(base, ends) &&
            (run_ends == 0 || all_launches(run) < run_ends))
            run_ends = all_launches(run);
    }
    for (size_t i = 0; run_ends > 0 && i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *base = voter_at(pairs, i, with_libraries);
        if (base == NULL || all_launches(base) < 2 * ends.launches)
            continue;
        others++;
        uneven += !is_multiple(all_launches(base), ends.launches, pairs->base->gpus) ||
                  !is_multiple(all_launches(pairs->run->kernels[i]), run_ends, pairs->run->gpus);
    }
    return uneven > TL_THRESHOLD.work.uneven_share_min * others;
}

/* A server's longer answers are more passes, so there the frequent kernels weigh more. */
static double weight_of(const struct tl_view_kernel *kernel, struct ends ends, bool serves)
{
    double often = all_launches(kernel) / ends.launches;
    return serves                    ? fmin(often, sqrt(often))
           : is_an_end(kernel, ends) ? ends.weight
                                     : fmin(1, often);
}

/* The run's passes over the base's, or 0 if no kernel votes. */
static double vote_on_passes(struct tl_vote *votes, const struct tl_pairs *pairs,
                             bool with_libraries)
{
    double passes = pairs->base->loop.passes;
    double by_loops = passes > 0 ? pairs->run->loop.passes / passes : 0;
    struct ends ends = find_ends(pairs, with_libraries);
    bool serves = ends_are_requests(pairs, ends, with_libraries);
    size_t count = 0;
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *base = voter_at(pairs, i, with_libraries);
        if (base == NULL)
            continue;
        double ratio = all_launches(pairs->run->kernels[i]) / all_launches(base);
        double weight = weight_of(base, ends, serves);
        bool fits_loops =
            by_loops > 0 && fabs(log(ratio / by_loops)) < TL_THRESHOLD.work.votes_agree_log;
        votes[count++] =
            (struct tl_vote){.value = log(ratio), .weight = weight + 0.01 * fits_loops};
    }
    return count > 0 ? exp(tl_mode(votes, count, TL_THRESHOLD.work.votes_agree_log)) : 0;
}

bool tl_launched_as_often(const struct tl_pairs *pairs, double passes,
                          const struct tl_view_kernel *of_run)
{
    double expected = passes * all_launches(pairs->of_run[of_run->index].other);
    /* Either side may start or end in mid-pass, on each GPU. */
    double fewest = fmin(pairs->base->loop.passes / pairs->base->gpus,
                         pairs->run->loop.passes / pairs->run->gpus);
    double slack = fewest > 0 ? fmin(0.1, 1 / fewest) : 0;
    return fabs(all_launches(of_run) - expected) <=
           (TL_THRESHOLD.work.as_often_share + slack) * expected;
}

static double matmul_launches(const struct tl_profile_view *view)
{
    double launches = 0;
    for (size_t i = 0; i < view->n_kernels; i++)
        if (view->kernels[i]->type.class == TL_CLASS_MATMUL)
            launches += all_launches(view->kernels[i]);
    return fmax(1, launches);
}

static bool knows_sizes(const struct tl_view_kernel *base, const struct tl_view_kernel *run,
                        enum tl_size_by by)
{
    return base->mean_size[by] > 0 && run->mean_size[by] > 0;
}

/* Sets `seen_size`, and returns whether any kernel knew its size. Kernels that work on the weights
 * keep their size at any batch size, so it is enough that a minority of kernels moved. */
static bool vote_on_size(struct tl_vote *votes, const struct tl_pairs *pairs, enum tl_size_by by,
                         struct tl_work_ratio *work)
{
    double moved_ns = 0, still_ns = 0;
    size_t moved = 0, still = 0;
    for (size_t i = 0; i < pairs->run->n_kernels; i++) {
        const struct tl_view_kernel *run = pairs->run->kernels[i];
        const struct tl_view_kernel *base = voter_at(
            pairs, i,
            run->type.class != TL_CLASS_MATMUL || (by == TL_BY_SHAPES && !pairs->run->ragged));
        if (base == NULL || !knows_sizes(base, run, by) ||
            (by == TL_BY_GRID && pairs->of_run[i].changed) ||
            !tl_launched_as_often(pairs, work->passes, run))
            continue;
        double size = log(run->mean_size[by] / base->mean_size[by]);
        double time = log(run->typical_ns / run->launches * base->launches / base->typical_ns);
        if (fabs(size) > TL_THRESHOLD.work.size_moved_log) {
            votes[moved++] = (struct tl_vote){.value = size, .weight = sqrt(base->typical_ns)};
            moved_ns += base->typical_ns;
        } else if (fabs(time) < TL_THRESHOLD.work.time_moved_log) {
            still++;
            still_ns += base->typical_ns;
        }
    }
    if (moved > 0 && (2 * moved >= still || 2 * moved_ns >= still_ns))
        work->seen_size = exp(tl_mode(votes, moved, TL_THRESHOLD.work.votes_agree_log));
    return moved + still > 0;
}

static const char *unit_of(const struct tl_profile_view *view)
{
    const char *unit =
        tl_label_find(view->run->settings, view->run->n_settings, TL_SETTING_WORK_UNIT);
    return unit != NULL ? unit : "";
}

static double stated_work(const struct tl_profile_view *view)
{
    return tl_profile_view_wall_ns(view) * (double)view->activity.work /
           fmax(1, (double)view->activity.steps_ns);
}

/* Each side's loop was found by itself, and only an optimizer tells steps from passes. Unless both
 * sides have one, one side's steps are derived from the other's, so that the two are counted
 * alike. */
static void count_steps(const struct tl_pairs *pairs, struct tl_work_ratio *work)
{
    work->steps = tl_steps_of(pairs->run, work->marked);
    work->base_steps = tl_steps_of(pairs->base, work->marked);
    if (work->marked)
        return;
    bool optimized[2] = {false};
    const struct tl_profile_view *sides[] = {pairs->base, pairs->run};
    for (size_t side = 0; side < TL_COUNT(sides); side++)
        for (size_t i = 0; i < sides[side]->n_kernels; i++)
            optimized[side] |= sides[side]->kernels[i]->type.traits.optimizer;
    if (optimized[0] && optimized[1] && work->steps > 0 && work->base_steps > 0)
        return;
    if (work->steps == 0 || (optimized[0] && work->base_steps > 0))
        work->steps = work->base_steps * work->passes;
    work->base_steps = work->steps / work->passes;
}

static double error_of_size(const struct tl_profile_view *view)
{
    return view->step_variance.parts > 2 ? view->step_variance.work
                                         : view->size_spread / sqrt(fmax(1, view->loop.steps));
}

struct tl_work_ratio tl_compare_work(struct tl_arena *arena, const struct tl_pairs *pairs)
{
    const struct tl_profile_view *base = pairs->base, *run = pairs->run;
    struct tl_vote *votes = tl_arena_alloc(arena, run->n_kernels * sizeof *votes);
    struct tl_work_ratio work = {.seen_size = 1,
                                 .marked = base->activity.steps > 0 && run->activity.steps > 0};
    work.passes = vote_on_passes(votes, pairs, false);
    if (work.passes == 0 && work.marked)
        work.passes = tl_steps_of(run, true) / fmax(1e-9, tl_steps_of(base, true));
    if (work.passes == 0)
        work.passes = vote_on_passes(votes, pairs, true);
    if (work.passes == 0)
        work.passes = 1;
    count_steps(pairs, &work);
    work.matmuls_off = fabs(log(matmul_launches(run) / matmul_launches(base) / work.passes));

    work.source = vote_on_size(votes, pairs, TL_BY_SHAPES, &work) ? TL_WORK_FROM(SHAPES)
                  : vote_on_size(votes, pairs, TL_BY_GRID, &work) ? TL_WORK_FROM(GRIDS)
                                                                  : TL_WORK_FROM(ASSUMED);
    work.size = work.seen_size;
    if (stated_work(base) > 0 && stated_work(run) > 0 && strcmp(unit_of(base), unit_of(run)) == 0) {
        work.source = TL_WORK_FROM(STATED);
        work.size = stated_work(run) / stated_work(base) / work.passes;
    }
    work.size_error = hypot(error_of_size(base), error_of_size(run));
    work.size_by_chance =
        fabs(log(work.size)) <= TL_THRESHOLD.work.chance_deviations * work.size_error;
    return work;
}

double tl_work_in_all(const struct tl_work_ratio *work)
{
    return work->passes * work->size;
}

double tl_work_in_a_step(const struct tl_work_ratio *work)
{
    return work->steps > 0 ? tl_work_in_all(work) * work->base_steps / work->steps : work->size;
}

double tl_work_scale(const struct tl_work_ratio *work, const struct tl_profile_view *base,
                     struct tl_time_variance time)
{
    double share = work->size_by_chance && base->step_variance.parts > 2 ? time.share_of_work : 1;
    return work->passes * (1 - share + share * work->size);
}

struct tl_bounds tl_work_time_bounds(const struct tl_work_ratio *work, double power)
{
    struct tl_bounds range = tl_bounds_between(work->passes, work->passes * pow(work->size, power));
    /* What runs once a step, as an optimizer does, follows the steps and not the passes. */
    double steps = work->steps > 0 ? work->steps / work->base_steps : work->passes;
    if (fabs(log(steps / work->passes)) > 2 * TL_THRESHOLD.work.votes_agree_log)
        range = (struct tl_bounds){.low = fmin(range.low, steps), .high = fmax(range.high, steps)};
    return range;
}
