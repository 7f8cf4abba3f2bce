/* collector/query/judge/step_sums.h: splits a short run's raw launches into steps, and sums them
 * by site. This is the costly half of stepwise.h, since it touches every launch.
 * The caller frees the sums. Their sites are in the query's and the view's arenas.
 * Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_JUDGE_STEP_SUMS_H
#define TL_COLLECTOR_QUERY_JUDGE_STEP_SUMS_H
#include "collector/query/judge/loader.h"

enum { TL_STEP_PARTS = 12, TL_ALL_STEPS = TL_STEP_KINDS };

/* The steps of one kind, or all of them. */
struct tl_step_group {
    double steps;
    struct tl_profile whole;
    /* The same steps, dealt into consecutive parts. stepwise.c works out `variance` from them, and
     * sums that come from the cache have only that. */
    struct tl_profile parts[TL_STEP_PARTS];
    struct tl_step_variance variance;
};

struct tl_summed_steps {
    /* By kind of step if the run has two kinds, and last all steps. */
    struct tl_step_group groups[TL_ALL_STEPS + 1];
    struct tl_map sites; /* Resolved sites, by the ids in the profiles. */
    uint64_t launches;   /* How many were read. */
    uint64_t start_ns;   /* When start-up had ended, or 0. */
    bool ragged;
    bool has_stepless_source; /* Some source's launches could not be split into steps. */
};

/* False if the run's launches are too many, or were not all kept. */
bool tl_can_sum_steps(const tl_run_record *record, struct tl_sources sources);
/* Sums the sources of an empty view from tl_loader_empty_view. */
struct tl_summed_steps tl_sum_steps(struct tl_loader *loader, const struct tl_profile_view *view);
void tl_summed_steps_free(struct tl_summed_steps *sums); /* Leaves them empty. */

#endif
