/* analysis/collectives/groups.h: works out which ranks belong to each NCCL group (communicator) of
 * a live run. NCCL tells a process only its own index in a group, so it takes all sources to know
 * the group's ranks.
 *
 * Ownership: the groups live in their arena, and point into what was added.
 * Threading: one caller at a time. */
#ifndef TL_ANALYSIS_COLLECTIVES_GROUPS_H
#define TL_ANALYSIS_COLLECTIVES_GROUPS_H
#include "base/map.h"
#include "proto/messages.h"

struct tl_group {
    tl_group_counts *counts; /* Its `ranks` is "" unless all are known. */
    uint32_t *ranks;         /* By index. NULL unless all are known. */
    struct tl_group_member *members;
    size_t count;
};

/* Set `arena`, and zero the rest. Add every source before asking anything. */
struct tl_groups {
    struct tl_arena *arena;
    struct tl_map by_id;
};

/* `progress` may be NULL, and need not be valid. */
void tl_groups_add(struct tl_groups *groups, const tl_source *source,
                   const tl_source_progress *progress);
const struct tl_group *tl_groups_get(struct tl_groups *groups, uint64_t id); /* Or NULL. */
/* Fills in the description and the ranks of a live job's collective. */
void tl_groups_complete(struct tl_groups *groups, tl_collective *collective);
/* Adds each group that was used to the answer. */
void tl_groups_report(struct tl_groups *groups, tl_collectives_response *answer);
void tl_groups_free(struct tl_groups *groups); /* What is in the arena stays valid. */

#endif
