/* collector/analysis/matching.h: which launches of a run did the same work as some of a base. */
#ifndef TL_COLLECTOR_ANALYSIS_MATCHING_H
#define TL_COLLECTOR_ANALYSIS_MATCHING_H
#include "collector/analysis/pairing.h"

/* Two sites or, where the kernel before them changed, two pools of sites and their first. */
struct tl_like {
    const struct tl_subject_site *base, *run;
    struct tl_times base_times, run_times;
};

struct tl_matching {
    struct tl_like *likes;
    size_t count;
    /* By the run's kernel index: what it gained from other sizes in places that the base has too.
     */
    double *resized_ns;
    bool same_mix; /* Few kernels did. */
};

/* `scale` is how many steps the run has for each of the base's. */
struct tl_matching tl_match_sites(struct tl_arena *arena, const struct tl_pairs *pairs,
                                  double scale);

#endif
