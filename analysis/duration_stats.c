/* Works from a rollup's quantile sketch, so no raw launches are needed. */
#include "analysis/duration_stats.h"

#include <math.h>

#include "analysis/statistics.h"
#include "analysis/thresholds.h"

/* The median gap between neighbouring deciles of a normal distribution, in standard deviations. */
#define DECILE_GAP_IN_DEVIATIONS 0.29

/* Uses the median gap between deciles, which ignores the few wide gaps between modes. */
static double spread_of(const float *deciles)
{
    double gaps[TL_DECILES - 1];
    for (size_t i = 0; i < TL_COUNT(gaps); i++)
        gaps[i] = deciles[i + 1] != deciles[i] ? log((double)deciles[i + 1] / deciles[i]) : 0;
    return tl_median(gaps, TL_COUNT(gaps)) / DECILE_GAP_IN_DEVIATIONS;
}

static double bucket_ns(struct tl_bucket *bucket)
{
    return fmax(1, (double)tl_sketch_at(&(struct tl_sketch){.items = bucket, .count = 1}, 0));
}

double tl_duration_stats_outlier_ns(const struct tl_duration_stats *times)
{
    return times->top_ns * (1.01 + 3 * times->deviation);
}

struct tl_duration_stats tl_duration_stats_of(const struct tl_rollup *rollup)
{
    struct tl_duration_stats times = {.launches = (double)rollup->timed,
                                      .total_ns = (double)rollup->total_ns};
    if (rollup->timed == 0)
        return times;
    uint64_t kept = rollup->timed - (rollup->timed < 3 ? 0 : (rollup->timed + 199) / 200), seen = 0;
    double sum = 0, squares = 0;
    size_t decile = 0;
    for (size_t i = 0; i < rollup->sketch.count && seen < kept; i++) {
        double ns = bucket_ns(&rollup->sketch.items[i]);
        uint64_t count = TL_MIN(rollup->sketch.items[i].count, kept - seen);
        seen += count;
        sum += ns * (double)count;
        squares += ns * ns * (double)count;
        for (; decile < TL_DECILES && kept * (decile + 1) / (TL_DECILES + 1) < seen; decile++)
            times.deciles[decile] = (float)ns;
        times.top_ns = (float)ns;
    }
    times.deviation = (float)sqrt(fmax(0, squares * (double)kept / (sum * sum) - 1));
    times.spread = fminf((float)spread_of(times.deciles), times.deviation);
    /* Where sizes vary, the slowest launches are merely the largest, and belong in the mean. */
    bool has_outliers = (double)rollup->max_ns > tl_duration_stats_outlier_ns(&times);
    times.typical_ns = has_outliers ? sum / (double)kept : times.total_ns / times.launches;
    return times;
}

double tl_drift_of_spread(double spread)
{
    return TL_THRESHOLD.kernels.drift_per_spread *
           fmax(0, spread - TL_THRESHOLD.kernels.steady_spread);
}

/* A real slowdown moves every decile alike, or brings durations that the base never had. A new mix
 * of the same modes moves the mean but leaves most deciles in place, and that difference counts as
 * uncertainty. */
struct tl_uncertainty tl_duration_stats_uncertainty(const struct tl_duration_stats *run,
                                                    const struct tl_duration_stats *base)
{
    double shifts[TL_DECILES];
    for (size_t i = 0; i < TL_DECILES; i++)
        shifts[i] = log((double)run->deciles[i] / base->deciles[i]);
    double mix = fabs(log(run->typical_ns / base->typical_ns) - tl_median(shifts, TL_DECILES));
    double spread = fmaxf(run->spread, base->spread), fewest = fmin(run->launches, base->launches);
    if (base->deviation < TL_THRESHOLD.kernels.steady_spread && run->top_ns > 1.2 * base->top_ns)
        return (struct tl_uncertainty){.sampling = run->deviation / sqrt(fewest)};
    if (run->deviation > 2 * TL_THRESHOLD.kernels.steady_spread + spread &&
        base->deviation > 2 * TL_THRESHOLD.kernels.steady_spread + spread)
        mix = fmax(mix, fabs(shifts[TL_DECILES - 1] - shifts[0]));
    return (struct tl_uncertainty){
        .sampling = fewest < 3 ? TL_THRESHOLD.kernels.few_launches_sigma
                               : spread * sqrt(1 / run->launches + 1 / base->launches),
        .lasting = hypot(mix, tl_drift_of_spread(spread))};
}
