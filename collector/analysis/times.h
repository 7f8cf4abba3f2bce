/* collector/analysis/times.h: what a site's durations are like, and how two sets of them differ. */
#ifndef TL_COLLECTOR_ANALYSIS_TIMES_H
#define TL_COLLECTOR_ANALYSIS_TIMES_H
#include "proto/rollup.h"

enum { TL_DECILES = 9 };

struct tl_times {
    double launches, total_ns;         /* Timed ones. */
    double typical_ns;                 /* The mean without the slowest 0.5 %, and at least one. */
    float deciles[TL_DECILES], top_ns; /* That is the slowest that counts. */
    float deviation;                   /* Of those, over their mean. */
    float spread; /* The same within a mode: small for a site with a few sharp ones. */
};

/* Relative errors of a ratio of typical times. */
struct tl_doubt {
    double sampling; /* It averages out over sites and over time. */
    double lasting;  /* The launches may not have had the same data, or the same mix of modes. */
};

struct tl_times tl_times_of(const struct tl_rollup *rollup);
void tl_times_pool(struct tl_times *into, const struct tl_times *from);
struct tl_doubt tl_times_doubt(const struct tl_times *run, const struct tl_times *base);

#endif
