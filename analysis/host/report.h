/* analysis/host/report.h: builds the HostReport of a profile view, for `tlens why` and
 * `tlens status`: the causes of GPU idle time, their stacks, and the host's counters.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HOST_REPORT_H
#define TL_ANALYSIS_HOST_REPORT_H
#include "analysis/profile_view.h"

/* NULL if the causes of its idle time are not known. `steps` may be 0. */
tl_host_report *tl_host_report_of(struct tl_arena *arena, const struct tl_profile_view *view,
                                  double steps);

#endif
