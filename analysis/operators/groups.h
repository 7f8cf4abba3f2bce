/* analysis/operators/groups.h: groups calls of operators by name, module, line, phase or shape,
 * like SQL's GROUP BY. It sums their times and work, and makes the rows that users see.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_OPERATORS_GROUPS_H
#define TL_ANALYSIS_OPERATORS_GROUPS_H
#include "analysis/operators/attribution.h"

enum tl_operators_by {
    TL_OPERATORS_BY_NAME = 1 << 0,
    TL_OPERATORS_BY_MODULE = 1 << 1,
    TL_OPERATORS_BY_LINE = 1 << 2,
    TL_OPERATORS_BY_PHASE = 1 << 3,
    TL_OPERATORS_BY_SHAPE = 1 << 4,
    /* The module or, outside any, the function. Unlike a line, it stays when the file is edited. */
    TL_OPERATORS_BY_OWNER = 1 << 5,
};

/* Zero it to start. */
struct tl_operator_group {
    uint64_t key;
    const struct tl_call_time **calls, *costliest;
    size_t count;
    double calls_made, launches, total_ns, inferred_ns;
    /* Each sum comes with the time of the calls for which it is known. The size is FLOPs where an
     * operator multiplies, and else elements, so that it does not depend on the dtype. */
    double flops, flops_ns, bytes, bytes_ns, size, size_ns, peak_ns, peak_known_ns;
};

struct tl_operator_groups {
    struct tl_operator_group **items; /* Costliest first. */
    size_t count;
};

void tl_operator_group_add(struct tl_arena *arena, struct tl_operator_group *group,
                           const struct tl_call_time *call);
/* `by` has bits of enum tl_operators_by. Equal groups have the same key in every run. */
struct tl_operator_groups tl_operator_groups_of(struct tl_arena *arena,
                                                const struct tl_call_time *calls, size_t count,
                                                unsigned by);
/* The group must not be empty. The row's share is of `gpu_ns`. */
tl_operator_row *tl_operator_group_row(struct tl_arena *arena,
                                       const struct tl_operator_group *group, double gpu_ns);

#endif
