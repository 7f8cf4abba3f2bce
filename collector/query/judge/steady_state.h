/* collector/query/judge/steady_state.h: reads the part of a run that is fit to compare: without
 * its start-up, its other phases and its long pauses.
 * Results are in the query's arena. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_STEADY_STATE_H
#define TL_COLLECTOR_QUERY_JUDGE_STEADY_STATE_H
#include "collector/query/judge/loader.h"

/* The run's steady state within a span, as at least one span. For a short run, that is all of
 * `within`. */
struct tl_spans tl_steady_spans(struct tl_loader *loader, struct tl_span within);
/* A view of those spans, with the variance of its steps. */
struct tl_profile_view *tl_read_steady_within(struct tl_loader *loader, struct tl_span within);
/* The steady state of all the run's sources together, with the run's compiles. */
const struct tl_profile_view *tl_load_steady(struct tl_query *query, const tl_run_record *record);
/* The step time and idle share in `span` or, if that is NULL, in the steady state. */
tl_pace *tl_load_pace(struct tl_query *query, const tl_run_record *record, struct tl_span *span);
/* The same, and the costliest cause of that idle time, which is NULL if it is unknown or small. */
tl_pace *tl_load_pace_and_cause(struct tl_query *query, const tl_run_record *record,
                                struct tl_span *span, tl_idle_row **cause);

#endif
