/* collector/query/selection.h: applies a request's filter, to get the runs, sources and time that a
 * query is about. Nearly every query starts here.
 * A selection points into the query's arena and reader. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_SELECTION_H
#define TL_COLLECTOR_QUERY_SELECTION_H
#include "collector/query/query.h"
#include "collector/query/suggest.h"

struct tl_selected_run {
    tl_run_record *record;
    /* Of its first timed launch or, without one, of its first source. A run that is stamped in the
     * future has the time at which it arrived, so that it does not stay the latest. */
    uint64_t start_ns;
    struct tl_sources sources; /* Only if the selection is `by_source`. */
};

struct tl_selection {
    tl_filter *filter; /* A copy, with its times widened to whole windows. */
    struct tl_span span;
    bool by_source;               /* The filter names a host or a rank. */
    struct tl_selected_run *runs; /* Oldest first. */
    size_t count;
    struct tl_suggestions suggestions; /* What to try, if no run matched. */
};

/* `filter` may be NULL, which selects everything. Matching no run is not an error. */
enum tl_status tl_select(struct tl_query *query, const tl_filter *filter,
                         struct tl_selection *selection);
/* Selects one run by name. TL_INVALID if there is no such run. */
enum tl_status tl_select_run(struct tl_query *query, char *name, struct tl_selection *one);
/* The same for the run that a filter names, with the filter's sources and time. */
enum tl_status tl_select_one(struct tl_query *query, const tl_filter *filter,
                             struct tl_selection *one);
/* Narrows a selection to one of its runs. */
struct tl_selection tl_selection_of_run(const struct tl_selection *selection, size_t index);
/* Narrows it to the latest run that has launches, or else to its first, if it has any. */
struct tl_selection tl_selection_of_latest(const struct tl_selection *selection);
/* When a selected run was last active. That too is no later than it arrived. */
uint64_t tl_run_last_active_ns(const tl_run_record *record);
/* By default a job's name starts with its user's, so "train" also matches "ada/train". An empty
 * `wanted` matches every job. */
bool tl_job_matches(const char *job, const char *wanted);
/* Whether the source has the filter's host and rank. */
bool tl_filter_takes(const tl_filter *filter, const tl_source *source);
/* Returns those of the run's sources that pass the filter. */
struct tl_sources tl_selected_sources(struct tl_query *query, const struct tl_selection *selection,
                                      const struct tl_selected_run *run);
void tl_sources_sort(struct tl_sources sources); /* By rank, and then by start. */

/* Returns the shortest round step that cuts the span into at most `parts`. Steps of three minutes
 * or more are multiples of the store's longer windows, so their parts take few reads. */
uint64_t tl_span_step(struct tl_span span, uint64_t parts);
/* Whether retention has removed any of the run's ten-second windows in the span. */
bool tl_is_thinned(const tl_run_record *record, struct tl_span span);
/* Widens an end of `span` that lies in the thinned part of a selected run, as no shorter windows
 * are left there. Returns whether it changed, and may then change again. */
bool tl_widen_for_thinned(const struct tl_selection *selection, struct tl_span *span);
/* As tl_span_step, but no shorter than the windows that the run still has in the span. */
uint64_t tl_run_step(const tl_run_record *record, struct tl_span span, uint64_t parts);

#endif
