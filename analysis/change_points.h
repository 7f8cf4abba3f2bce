/* analysis/change_points.h: finds where a series of measurements rose and stayed up.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_CHANGE_POINTS_H
#define TL_ANALYSIS_CHANGE_POINTS_H
#include "analysis/profile_view.h"

/* One measurement, from one run or one part of a run. */
struct tl_sample {
    size_t at;    /* The caller's index for it, which comes back in a tl_change. */
    double value; /* The logarithm of a time. */
    double slack; /* How much lower it may be, if only bounds on it are known. */
    struct tl_uncertainty uncertainty;
    const struct tl_resolved_site *code; /* What was measured, to spot a rebuild. May be NULL. */
};

/* A level is a range of samples with the same mean. Rises are logarithms. */
struct tl_series {
    struct tl_sample *samples; /* Oldest first. */
    size_t count;
    double variance[2]; /* Expected of a sample: [0] with the same code, [1] across a rebuild. */
    double rise_min;    /* Smaller rises are not reported. */
    /* The same for a gradual rise in unchanged code. Must be 0 unless `length_min` is at least 2.
     */
    double slow_rise_min;
    double tests;      /* How many series the caller searches. More need more proof each. */
    size_t length_min; /* The fewest samples in a level. */
};

/* Positions are the samples' own `at`. */
struct tl_change {
    size_t from;     /* The first sample of the old level. */
    size_t at, last; /* The first and last samples of the new level. */
    /* If much of the step was later undone, a sample of the level that `rise` is of; else 0. */
    size_t eased;
    size_t passed_over;  /* For the caller: how many before `at` it counts in neither level. */
    double rise, margin; /* The margin is half the width of the 99 % interval. */
    bool creep;          /* A steady climb, not a step. */
};

/* Returns `*count` changes, latest first. */
struct tl_change *tl_find_changes(struct tl_arena *arena, const struct tl_series *series,
                                  size_t *count);

#endif
