/* Uses the method of batch means: neighbouring steps resemble each other, so the error of a mean is
 * estimated from a few long parts and not from single steps. */
#include "analysis/step_variance.h"

#include <math.h>

#include "analysis/work_ratio.h"

enum { PASSES, WORK, WALL, USUAL_WALL, GPU, COLUMNS };

/* One part's share of each column's sum over all parts. */
struct shares {
    double of[COLUMNS];
};

/* The standard error of a column's sum, under the model that the share `weight` of it follows the
 * work and the rest follows the number of passes. */
static double error_of(const struct shares *parts, size_t count, size_t column, double weight)
{
    double squares = 0;
    for (const struct shares *it = parts; it < parts + count; it++)
        squares += pow(it->of[column] - weight * it->of[WORK] - (1 - weight) * it->of[PASSES], 2);
    /* Few parts may agree by luck. This is about what Student's t allows for that at 99 %. */
    double for_few = 1 + 2 / fmax(2, (double)count - 1);
    return for_few * sqrt(squares * (double)count / (double)(count - 1));
}

/* Tries eleven weights from 0 to 1, and keeps the one with the least error. */
static struct tl_time_variance fit(const struct shares *parts, size_t count, size_t column)
{
    enum { WEIGHTS = 10 };
    double per_work = error_of(parts, count, column, 1);
    struct tl_time_variance best = {
        .share_of_work = 1, .error = per_work, .error_per_work = per_work};
    for (int i = 0; i < WEIGHTS; i++) {
        double weight = (double)i / WEIGHTS, error = error_of(parts, count, column, weight);
        if (error < best.error) {
            best.share_of_work = weight;
            best.error = error;
        }
    }
    best.error_in_all = best.error;
    return best;
}

static struct shares measure(const struct tl_profile_view *whole,
                             const struct tl_profile_view *part)
{
    struct tl_arena arena = {0};
    struct tl_pairs pairs = tl_pair_by_name(&arena, whole, part);
    struct tl_work_ratio work = tl_compare_work(&arena, &pairs);
    tl_arena_free(&arena);
    double gpu_ns = 0;
    for (size_t i = 0; i < part->n_kernels; i++)
        gpu_ns += part->kernels[i]->role == TL_ROLE_COMPUTE ? part->kernels[i]->typical_ns : 0;
    double wall_ns = tl_profile_view_wall_ns(part);
    return (struct shares){
        .of = {[PASSES] = work.passes,
               [WORK] = tl_work_in_all(&work),
               [WALL] = wall_ns,
               [USUAL_WALL] = wall_ns - (part->role_ns[TL_ROLE_COMPUTE] - gpu_ns),
               [GPU] = gpu_ns}};
}

struct tl_step_variance tl_step_variance_of(const struct tl_profile_view *whole,
                                            struct tl_profile_views parts)
{
    if (parts.count < 2)
        return (struct tl_step_variance){0};
    struct shares *all = tl_mem_calloc(parts.count, sizeof *all), sums = {0};
    for (size_t i = 0; i < parts.count; i++) {
        all[i] = measure(whole, parts.items[i]);
        for (size_t column = 0; column < COLUMNS; column++)
            sums.of[column] += all[i].of[column];
    }
    for (size_t i = 0; i < parts.count; i++)
        for (size_t column = 0; column < COLUMNS; column++)
            all[i].of[column] /= fmax(1e-9, sums.of[column]);
    struct tl_step_variance step_variance = {.wall = fit(all, parts.count, WALL),
                                             .gpu = fit(all, parts.count, GPU),
                                             .work = error_of(all, parts.count, WORK, 0),
                                             .parts = parts.count};
    step_variance.wall.error = fit(all, parts.count, USUAL_WALL).error;
    tl_mem_free(all);
    return step_variance;
}

static struct tl_time_variance widened(struct tl_time_variance time, double factor)
{
    time.error *= factor;
    time.error_in_all *= factor;
    time.error_per_work *= factor;
    return time;
}

/* Bursts lie far apart, so each is a draw of its own. Time without breaks is not, and is taken to
 * vary no more than one part does. */
struct tl_step_variance tl_step_variance_of_sample(const struct tl_profile_view *whole,
                                                   const struct tl_profile_view *sample)
{
    struct tl_step_variance variance = whole->step_variance;
    double times =
        (double)whole->activity.observed_ns / fmax(1, (double)sample->activity.observed_ns);
    if (whole->activity.extrapolated_ns == 0)
        times = fmin(times, (double)variance.parts);
    variance.wall = widened(variance.wall, sqrt(times));
    variance.gpu = widened(variance.gpu, sqrt(times));
    variance.work *= sqrt(times);
    return variance;
}
