/* collector/query/judge/ranks.h: reads a view of each rank of a run, for comparing the ranks. A
 * very large run is read in less detail, so that this takes bounded memory and little time.
 * Results are in the arena that is passed in, and point into the query's. Threading: the query's
 * thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_RANKS_H
#define TL_COLLECTOR_QUERY_JUDGE_RANKS_H
#include "collector/query/judge/loader.h"

struct tl_ranks_budget {
    /* A run is read in full if its ranks have at most this many sites in all. If not, */
    size_t full_sites_max;
    size_t major_sites_max; /* this many get a place in the views (analysis/ranks/minor_sites.h), */
    size_t read_bytes_max;  /* and only as much of the time is read as takes about this. */
};

extern const struct tl_ranks_budget TL_RANKS_BUDGET;

struct tl_ranks {
    struct tl_profile_views views;
    char *note; /* Tells a user what was left out. NULL if nothing was. */
};

/* The time within `span` in which to compare the ranks: the run's steady state or, if imported
 * ranks' clocks are so far apart that they share none, all of it. */
struct tl_spans tl_rank_spans(struct tl_loader *loader, struct tl_span span);
/* One view for each source that kept its GPU busy in the spans. */
struct tl_ranks tl_read_ranks(struct tl_loader *loader, struct tl_arena *arena,
                              struct tl_spans spans, struct tl_ranks_budget budget);
/* A short live run's windows all hold its start-up, in which a late host cannot be told. If the
 * views are of all of such a run, this replaces them with views of its steps alone. */
void tl_ranks_leave_out_start_up(struct tl_loader *loader, struct tl_arena *arena,
                                 struct tl_ranks *ranks);
/* As tl_read_ranks, but the views are always full. Of a very large run, it gives only the first
 * rank that ran each set of kernels and builds, and only as many of those as fit in the budget. */
struct tl_profile_views tl_read_distinct_ranks(struct tl_loader *loader, struct tl_arena *arena,
                                               struct tl_spans spans,
                                               struct tl_ranks_budget budget);

#endif
