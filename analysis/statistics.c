/* Textbook statistics. The inputs are short, so each function simply sorts them. */
#include "analysis/statistics.h"

#include <math.h>

#include "analysis/thresholds.h"
#include "base/mem.h"

enum { FEW_VALUES = 16 };

/* Also sorts votes, whose first field is their value. */
static int rising(const void *a, const void *b)
{
    return TL_COMPARE(*(const double *)a, *(const double *)b);
}

/* Every site of a view needs the median of a few values, for which qsort's calls cost the most. */
static void sort_values(double *values, size_t count)
{
    if (count > FEW_VALUES) {
        tl_sort(values, count, sizeof *values, rising);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

double tl_quantile(double *values, size_t count, double quantile)
{
    if (count == 0)
        return 0;
    sort_values(values, count);
    double at = quantile * (double)(count - 1), low = values[(size_t)at];
    return low + (at - floor(at)) * (values[(size_t)ceil(at)] - low);
}

double tl_median(double *values, size_t count)
{
    return tl_quantile(values, count, 0.5);
}

double tl_lower_median(double *values, size_t count)
{
    sort_values(values, count);
    return count > 0 ? values[(count - 1) / 2] : 0;
}

double tl_mode(struct tl_vote *votes, size_t count, double width)
{
    tl_sort(votes, count, sizeof *votes, rising);
    size_t best = 0;
    double most = 0, weight = 0;
    for (size_t first = 0, end = 0; first < count; weight -= votes[first++].weight) {
        for (; end < count && votes[end].value <= votes[first].value + 2 * width; end++)
            weight += votes[end].weight;
        if (weight > most) {
            most = weight;
            best = first;
        }
    }
    for (double passed = 0; best + 1 < count && (passed += votes[best].weight) < most / 2;)
        best++;
    return count > 0 ? votes[best].value : 0;
}

/* The median absolute deviation, scaled to match the standard deviation of a normal
 * distribution. */
double tl_robust_deviation(double *values, size_t count, double centre)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - centre);
    return 1.4826 * tl_median(values, count);
}

double tl_critical_value(double tests)
{
    double low = 0, high = 10;
    while (high - low > 0.001) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) * fmax(1, tests) > 0.01 ? &low : &high) = middle;
    }
    return high;
}

/* A few quiet runs do not rule out a kernel's rare outliers, so the result is at least a quarter of
 * the expected variance. */
double tl_variance_blend(double expected, double seen, double samples)
{
    return fmax(expected / 4, (TL_THRESHOLD.noise.prior_weight * expected + samples * seen) /
                                  (TL_THRESHOLD.noise.prior_weight + samples));
}

struct tl_bounds tl_bounds_between(double a, double b)
{
    return (struct tl_bounds){.low = fmin(a, b), .high = fmax(a, b)};
}

double tl_bounds_nearest(struct tl_bounds range, double value)
{
    return fmin(fmax(value, range.low), range.high);
}

void tl_bounds_add(struct tl_bounds *into, double factor, struct tl_bounds from)
{
    into->low += factor * from.low;
    into->high += factor * from.high;
}
