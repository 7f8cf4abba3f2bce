/* collector/analysis/statistics.h: the few that judging needs. */
#ifndef TL_COLLECTOR_ANALYSIS_STATISTICS_H
#define TL_COLLECTOR_ANALYSIS_STATISTICS_H
#include <stddef.h>

/* Both reorder the values, and give 0 for none. */
double tl_median(double *values, size_t count);
double tl_quantile(double *values, size_t count, double quantile);
/* A standard deviation about `centre` that outliers do not move. Overwrites the values. */
double tl_robust_deviation(double *values, size_t count, double centre);
/* The standard deviations within which `tests` normal values all lie, 99 times in 100. */
double tl_critical_value(double tests);
/* A variance from what was expected and what `samples` independent looks showed. */
double tl_variance_blend(double expected, double seen, double samples);

#endif
