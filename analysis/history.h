/* analysis/history.h: finds when a job got slower: between its runs, or in the middle of one.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HISTORY_H
#define TL_ANALYSIS_HISTORY_H
#include "analysis/profile_view.h"

struct tl_regressions {
    tl_regression **items;
    size_t count;
    char *doubt; /* A note, if the latest run is much slower but that is not reported. */
};

/* Both take views oldest first, and add to `found` the regressions that still hold in the latest.
 * The first searches a job's runs, and the second the consecutive parts of one run. */
void tl_find_regressions(struct tl_arena *arena, struct tl_profile_views runs, double threshold,
                         struct tl_ir_reader ir_reader, struct tl_regressions *found);
void tl_find_slowdowns(struct tl_arena *arena, struct tl_profile_views parts, double threshold,
                       struct tl_ir_reader ir_reader, struct tl_regressions *found);

#endif
