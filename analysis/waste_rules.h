/* analysis/waste_rules.h: the rules of `tlens why`. Each looks at one run for time that a known fix
 * would save. They cover causes from cause_rules.h, but need no base run to compare with.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_WASTE_RULES_H
#define TL_ANALYSIS_WASTE_RULES_H
#include "analysis/cause_evidence.h"
#include "analysis/host/idle_causes.h"
#include "analysis/operators/groups.h"

struct tl_waste_context {
    struct tl_arena *arena;
    const struct tl_profile_view *view;
    struct tl_evidence evidence;
    struct tl_attribution operators; /* It has no calls if the run has no operators. */
    struct tl_idle_causes host;
    struct tl_idle_stack_list stacks;
    double steps; /* 0 if unknown. */

    /* A rule claims the time that it explains, so that none is promised twice. */
    bool *claimed;  /* By call. */
    double idle_ns; /* What is left of the idle time. */

    tl_cause_kind kind; /* Of the rule being tried. */
    tl_why_response *answer;
};

typedef void tl_waste_rule(struct tl_waste_context *w);

/* In waste_in_kernels.c. */
tl_waste_rule tl_waste_in_layout, tl_waste_in_precision, tl_waste_in_attention,
    tl_waste_in_alignment, tl_waste_in_recomputation, tl_waste_in_unfused;
/* In waste_in_waiting.c. */
tl_waste_rule tl_waste_in_pageable, tl_waste_on_host, tl_waste_in_compiles,
    tl_waste_in_synchronization, tl_waste_in_launches, tl_waste_in_idle, tl_waste_in_communication;

struct tl_found_waste {
    double saving_ns;
    enum { TL_ESTIMATED, TL_AT_MOST, TL_AT_LEAST } bound;
    const struct tl_operator_group *where; /* May be NULL or empty. */
    bool frees_host;            /* The fix saves the host's time, and not only the GPU's. */
    const tl_stack_frame *line; /* Set if `what` names it. */
    const char *what, *remedy;  /* A clause that `where` can follow, and a sentence. */
};

/* Adds it to the answer, unless it is too small. Returns whether it did. */
bool tl_waste_add(struct tl_waste_context *w, struct tl_found_waste found);
/* The operator that spends the most time in the kernels that `takes` selects, or NULL. */
const struct tl_operator_group *tl_waste_main_launcher(
    const struct tl_waste_context *w,
    bool (*takes)(const void *, const tl_operator *, const struct tl_kernel_total *));

#endif
