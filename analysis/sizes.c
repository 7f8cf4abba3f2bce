/* Sizes come from an operator's recorded shapes, or from the number of blocks in a grid. */
#include "analysis/sizes.h"

#include <math.h>

#include "analysis/thresholds.h"
#include "base/hash.h"

#define SIZE_POSSIBLE_MAX \
    1e17 /* Shapes that imply more than this are corrupt, and are ignored. \
          */

static double elements_of(const tl_argument *tensor)
{
    double elements = 1;
    for (size_t i = 0; i < tensor->n_shape; i++)
        elements *= (double)tensor->shape[i];
    return elements;
}

double tl_size_of_shapes(const tl_arguments *shapes, enum tl_class class)
{
    const tl_argument *left = NULL, *right = NULL; /* The last two matrices, as in addmm. */
    double elements = 0;
    for (size_t i = 0; shapes != NULL && i < shapes->n_arguments; i++) {
        const tl_argument *argument = shapes->arguments[i];
        elements += argument->n_shape > 0 ? elements_of(argument) : 0;
        if (argument->n_shape >= 2) {
            left = right;
            right = argument;
        }
    }
    bool multiplies = class == TL_CLASS_MATMUL && left != NULL && right->n_shape <= 3 &&
                      left->shape[left->n_shape - 1] == right->shape[right->n_shape - 2];
    double size =
        multiplies ? elements_of(left) * (double)right->shape[right->n_shape - 1] : elements;
    return size <= SIZE_POSSIBLE_MAX ? size : 0;
}

double tl_size_of_range(const struct tl_rollup *rollup)
{
    return rollup->blocks > 0
               ? (double)rollup->blocks / fmax(1, (double)rollup->timed)
               : (double)rollup->bytes / fmax(1, (double)(rollup->timed + rollup->untimed));
}

double tl_mean_size(const struct tl_view_kernel *kernel, enum tl_size_by by)
{
    double launches = 0, sum = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        const struct tl_view_site *site = kernel->sites[i];
        launches += site->size[by] > 0 ? site->times.launches : 0;
        sum += site->size[by] * site->times.launches;
    }
    return launches > 0 &&
                   launches >= fmin(kernel->launches / 2, TL_THRESHOLD.work.sized_launches_min)
               ? sum / launches
               : 0;
}

double tl_size_spread(const struct tl_view_kernel *kernel)
{
    double launches = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        const struct tl_view_site *site = kernel->sites[i];
        if (site->size[TL_BY_GRID] == 0)
            continue;
        double value = log(site->size[TL_BY_GRID]);
        launches += site->times.launches;
        sum += site->times.launches * value;
        squares +=
            site->times.launches * (value * value + site->is_range * pow(TL_RANGE_SPREAD, 2));
    }
    return launches > 0 ? sqrt(fmax(0, squares / launches - pow(sum / launches, 2))) : 0;
}

double tl_size_power(const struct tl_view_kernel *kernel)
{
    return kernel->type.class == TL_CLASS_ATTENTION ? 2 : 1;
}

/* With fixed shapes, a kernel has at most one size for each place in the loop and each batch size.
 * A kernel with more sizes, or whose sizes were stored as ranges, is ragged. */
static bool is_ragged(const struct tl_view_kernel *kernel, double passes)
{
    double sizes_max = (double)TL_THRESHOLD.work.fixed_sizes_max *
                       (passes > 0 ? ceil(kernel->launches / passes) : INFINITY);
    double in_ranges = 0;
    struct tl_map sizes = {0};
    for (size_t i = 0; i < kernel->count; i++) {
        struct tl_view_site *site = kernel->sites[i];
        if (site->is_range || site->main_site->site->detail == TL_PB(SITE__DETAIL__CODE_ONLY))
            in_ranges += site->times.launches;
        else if ((double)kernel->count > sizes_max)
            tl_map_put(&sizes, tl_hash(0, site->size, sizeof site->size), site);
    }
    bool ragged = in_ranges > kernel->launches / 10 || (double)sizes.count > sizes_max;
    tl_map_free(&sizes);
    return ragged;
}

void tl_find_raggedness(struct tl_profile_view *view)
{
    double ragged_ns = 0, spread = INFINITY;
    for (size_t i = 0; i < view->n_kernels; i++) {
        struct tl_view_kernel *kernel = view->kernels[i];
        kernel->ragged = kernel->role == TL_ROLE_COMPUTE && is_ragged(kernel, view->loop.passes);
        if (!kernel->ragged)
            continue;
        ragged_ns += kernel->total_ns;
        /* Take the narrowest spread, since a kernel that serves tensors of several widths spreads
         * more than the job's sizes do. */
        if (!kernel->type.traits.chosen_by_size && tl_size_spread(kernel) > 0)
            spread = fmin(spread, tl_size_spread(kernel));
    }
    view->ragged |= ragged_ns > TL_THRESHOLD.work.ragged_share_min * view->role_ns[TL_ROLE_COMPUTE];
    view->size_spread = view->ragged && isfinite(spread) ? spread : 0;
}
