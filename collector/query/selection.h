/* collector/query/selection.h: the runs, sources and time that a filter leaves. */
#ifndef TL_COLLECTOR_QUERY_SELECTION_H
#define TL_COLLECTOR_QUERY_SELECTION_H
#include "collector/query/query.h"
#include "collector/query/suggest.h"

struct tl_selected_run {
    tl_run_record *record;
    uint64_t start_ns;
    struct tl_sources sources; /* Only if the selection is `by_source`. */
};

struct tl_selection {
    tl_filter *filter; /* As applied. */
    struct tl_span span;
    bool by_source;               /* The filter names a host or a rank. */
    struct tl_selected_run *runs; /* Oldest first. */
    size_t count;
    struct tl_suggestions suggestions; /* If there is no run. */
};

/* `filter` may be NULL. */
enum tl_status tl_select(struct tl_query *query, const tl_filter *filter,
                         struct tl_selection *selection);
/* It is an error if there is no such run. */
enum tl_status tl_select_run(struct tl_query *query, char *name, struct tl_selection *one);
struct tl_selection tl_selection_of_run(const struct tl_selection *selection, size_t index);
/* "train" also finds "ada/train", as jobs are named by default, and "" finds all. */
bool tl_job_matches(const char *job, const char *wanted);
bool tl_filter_takes(const tl_filter *filter, const tl_source *source); /* By host and rank. */
/* The run's sources that the filter leaves. */
struct tl_sources tl_selected_sources(struct tl_query *query, const struct tl_selection *selection,
                                      const struct tl_selected_run *run);
void tl_sources_sort(struct tl_sources sources); /* By rank, and then by start. */

/* The shortest round step that cuts the span into at most `parts`. From three minutes up, each is
 * a multiple of a stored window. */
uint64_t tl_span_step(struct tl_span span, uint64_t parts);

#endif
