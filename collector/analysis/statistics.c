#include "collector/analysis/statistics.h"

#include <math.h>

#include "base/mem.h"

static int rising(const void *a, const void *b)
{
    return TL_COMPARE(*(const double *)a, *(const double *)b);
}

double tl_quantile(double *values, size_t count, double quantile)
{
    if (count == 0)
        return 0;
    tl_sort(values, count, sizeof *values, rising);
    double at = quantile * (double)(count - 1), low = values[(size_t)at];
    return low + (at - floor(at)) * (values[(size_t)ceil(at)] - low);
}

double tl_median(double *values, size_t count)
{
    return tl_quantile(values, count, 0.5);
}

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

/* Kernels have rare moods that a few quiet runs do not rule out, so there is a floor. */
double tl_variance_blend(double expected, double seen, double samples)
{
    static const double WORTH_IN_SAMPLES = 4;
    return fmax(expected / 4,
                (WORTH_IN_SAMPLES * expected + samples * seen) / (WORTH_IN_SAMPLES + samples));
}
