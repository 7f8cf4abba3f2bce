#include "collector/analysis/noise.h"

#include <math.h>

/* Standard deviations. */
#define SHARED 0.003     /* Of all processes of a run together. */
#define PROCESS 0.005    /* Each places its memory differently. */
#define LAUNCH_NS 150.0  /* That, and the timer, matter most to short kernels. */
#define MOOD 0.012       /* Now and then a kernel settles on quite another time. */
#define MOOD_COST 0.0015 /* Of all GPU time: the smaller the kernel, the wilder. */
#define COLLECTIVE 0.1   /* It includes waiting for other ranks, and the network. */
#define WAITING 0.025
#define WAITING_SHORT 0.1 /* In a run of well under SHORT_NS. */
#define TIMING 0.06       /* What timing costs a job that has to be sampled. */
#define SHORT_NS 5e9

static double square(double value)
{
    return value * value;
}

static double of_launches(const struct tl_subject_kernel *kernel)
{
    return square(LAUNCH_NS * kernel->launches / kernel->typical_ns);
}

static double shared(const struct tl_subject_kernel *kernel)
{
    return square(kernel->role == TL_ROLE_COMPUTE ? SHARED : COLLECTIVE);
}

double tl_noise_of_kernel(const struct tl_subject *subject, const struct tl_subject_kernel *kernel,
                          bool changed)
{
    double process = square(PROCESS) + of_launches(kernel);
    if (!changed)
        process +=
            square(MOOD) + square(MOOD_COST * tl_subject_gpu_ns(subject) / kernel->typical_ns);
    return shared(kernel) + process / subject->gpus;
}

double tl_noise_within_run(const struct tl_subject_kernel *kernel)
{
    return shared(kernel) + of_launches(kernel);
}

double tl_noise_of_waiting(const struct tl_subject *subject)
{
    double length_ns = (double)subject->activity.observed_ns / subject->gpus;
    if (subject->activity.unseen_ns == 0 || subject->stretch_doubt.parts >= 3)
        length_ns = fmax(length_ns, (double)subject->end_ns - (double)subject->start_ns);
    return square(WAITING + WAITING_SHORT / (1 + length_ns / SHORT_NS));
}

static double share_unseen(const struct tl_subject *subject)
{
    const struct tl_activity *a = &subject->activity;
    return (double)a->unseen_ns / fmax(1, (double)(a->observed_ns + a->unseen_ns));
}

double tl_noise_of_sampling(const struct tl_comparison *c, bool waiting)
{
    const struct tl_subject *a = c->pairs.base, *b = c->pairs.run;
    double mix = square(a->stretch_doubt.mix) + square(b->stretch_doubt.mix);
    /* All of a few stretches may have missed a phase that a run without sampling holds. */
    double parts = (double)(a->stretch_doubt.parts + b->stretch_doubt.parts);
    if ((a->stretch_doubt.parts == 0) != (b->stretch_doubt.parts == 0))
        mix += square(1 / parts);
    if (!waiting)
        return mix;
    /* Another mix explains waiting only as far as the launches do differ. */
    return fmin(mix, square(tl_comparison_added_ns(c) / c->base_gpu_ns)) +
           square(a->stretch_doubt.waiting) + square(b->stretch_doubt.waiting) +
           square(TIMING * (share_unseen(a) - share_unseen(b)));
}
