/* collector/query/judge/sudden_change.h: checks whether a run regressed at the moment when its
 * sources report slower steps or a newly loaded build. Searching the run's history for such a
 * moment takes many bursts. With the moment known, the one burst after it can be compared with all
 * before it.
 * Results are in the query's arena. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_SUDDEN_CHANGE_H
#define TL_COLLECTOR_QUERY_JUDGE_SUDDEN_CHANGE_H
#include "analysis/history.h"
#include "collector/query/judge/loader.h"

struct tl_sudden_change {
    uint64_t began_ns;
    struct tl_span before; /* Its steady state is what `after` is compared with. */
    struct tl_spans after; /* The first minutes, at most. */
    double step_ratio; /* The mean step after over that before, for its work if that is known. */
    bool is_slower;    /* Steps have been slower ever since. Otherwise a build is new. */
};

/* If none does, there is no sudden change to find, and no loader need be opened. */
bool tl_sources_report_change(struct tl_sources sources);
/* Returns false if there is no such change, or it has not lasted long enough to judge. */
bool tl_find_sudden_change(struct tl_loader *loader, double threshold,
                           struct tl_sudden_change *change);
/* Returns NULL unless the change is a regression beyond noise. */
tl_regression *tl_judge_sudden_change(struct tl_loader *loader,
                                      const struct tl_sudden_change *change, double threshold);
/* Does both. It returns NULL too if the slowdowns that a history of the run has found, which are
 * those in `known` from `first` on, account for half of it. */
tl_regression *tl_sudden_slowdown(struct tl_loader *loader, double threshold,
                                  struct tl_regressions known, size_t first);

#endif
