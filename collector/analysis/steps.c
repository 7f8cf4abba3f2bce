/* The kernels that run once a step are the rarest of which there are several, and most others run
 * a whole number of times as often. */
#include "collector/analysis/steps.h"

#include <math.h>

#include "base/mem.h"

#define ALIKE 0.02
#define ONCE_A_STEP_MIN 0.1 /* Of the kernels. Fewer may be logging's. */
#define RARE_MAX 0.02       /* Of GPU time. */

enum { STEPS_MIN = 3 };

static int rising(const void *a, const void *b)
{
    return TL_COMPARE(*(const double *)a, *(const double *)b);
}

/* A library gives each batch size other matmuls, so those say nothing unless they must. */
static size_t gather_counts(const struct tl_subject *subject, bool all, double *counts)
{
    size_t count = 0;
    for (size_t i = 0; i < subject->n_kernels; i++) {
        const struct tl_subject_kernel *kernel = subject->kernels[i];
        enum tl_class class = tl_class_of(kernel->name);
        if (kernel->role != TL_ROLE_COPY && kernel->launches >= STEPS_MIN * subject->gpus &&
            (all || (class != TL_CLASS_MATMUL && class != TL_CLASS_ATTENTION)))
            counts[count++] = kernel->launches + kernel->untimed;
    }
    tl_sort(counts, count, sizeof *counts, rising);
    return count;
}

/* In a trace of a step or two, what repeats is the layers. */
static bool is_too_short(const struct tl_subject *subject)
{
    double rare_ns = 0;
    for (size_t i = 0; i < subject->n_kernels; i++)
        if (subject->kernels[i]->role == TL_ROLE_COMPUTE &&
            subject->kernels[i]->launches < STEPS_MIN * subject->gpus)
            rare_ns += subject->kernels[i]->total_ns;
    return rare_ns > RARE_MAX * subject->role_ns[TL_ROLE_COMPUTE];
}

double tl_steps_seen(const struct tl_subject *subject)
{
    if (is_too_short(subject))
        return 0;
    double *counts = tl_arena_alloc(subject->arena, subject->n_kernels * sizeof *counts);
    size_t count = gather_counts(subject, false, counts);
    if (count < 2 && (count = gather_counts(subject, true, counts)) < 2)
        return 0;
    for (size_t first = 0; first < count; first++) {
        double slack = subject->gpus + ALIKE * counts[first]; /* It may start in mid-step. */
        size_t once = 0, multiples = 0;
        while (first + once < count && counts[first + once] <= counts[first] + slack)
            once++;
        double steps = counts[first + (once - 1) / 2];
        for (size_t i = first; i < count; i++) {
            double times = fmax(1, round(counts[i] / steps));
            multiples += fabs(counts[i] - times * steps) <= times * slack;
        }
        if ((double)once >= ONCE_A_STEP_MIN * (double)count && (once > 1 || count < 5) &&
            2 * multiples > count)
            return steps;
    }
    return 0;
}

static tl_pace *pace_from(struct tl_arena *arena, const struct tl_subject *subject, bool marked,
                          double steps_seen)
{
    const struct tl_activity *a = &subject->activity;
    double all_ns = (double)(a->observed_ns + a->unseen_ns);
    double busy_ns = (double)(a->busy_ns + a->unseen_busy_ns);
    double steps = marked ? (double)a->steps : steps_seen * busy_ns / fmax(1, (double)a->busy_ns);
    bool trusted = !subject->idle_unknown && all_ns > 0;
    tl_pace *pace = TL_NEW(arena, pace);
    pace->marked = marked;
    pace->steps = (uint64_t)llround(steps / subject->gpus);
    if (steps > 0 && (marked || trusted))
        pace->step_ns = (uint64_t)llround((marked ? (double)a->steps_ns : all_ns) / steps);
    if (trusted) {
        pace->idle_case = TL_PB(PACE__IDLE_IDLE_SHARE);
        pace->idle_share = fmax(0, 1 - busy_ns / all_ns);
    }
    return pace;
}

tl_pace *tl_pace_of(struct tl_arena *arena, const struct tl_subject *subject)
{
    return pace_from(arena, subject, subject->activity.steps > 0, tl_steps_seen(subject));
}

void tl_paces_compare(struct tl_arena *arena, const struct tl_comparison *all, size_t count,
                      tl_diff_response *answer)
{
    const struct tl_subject *run = all[0].pairs.run;
    bool marked = run->activity.steps > 0, known = true;
    for (size_t i = 0; i < count; i++) {
        marked &= all[i].pairs.base->activity.steps > 0;
        known &= all[i].idle_known;
    }
    if (!marked && !known)
        return;
    answer->pace = pace_from(arena, run, marked, all[0].steps);
    tl_pace *mean = answer->base_pace = TL_NEW(arena, pace);
    mean->marked = marked;
    mean->idle_case = answer->pace->idle_case = known ? TL_PB(PACE__IDLE_IDLE_SHARE) : 0;
    for (size_t i = 0; i < count; i++) {
        const tl_pace *base = pace_from(arena, all[i].pairs.base, marked, all[i].base_steps);
        mean->step_ns += base->step_ns / count;
        mean->steps += base->steps / count;
        mean->idle_share += base->idle_share / (double)count;
    }
}
