/* A group's ranks are put in order when it is first asked for. */
#include "analysis/collectives/groups.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "model/collectives.h"
#include "model/profile.h"

struct tl_group_member {
    uint32_t index, rank;
};

void tl_groups_add(struct tl_groups *groups, const tl_source *source,
                   const tl_source_progress *progress)
{
    for (size_t i = 0; progress != NULL && i < progress->n_communicators; i++) {
        const tl_communicator *own = progress->communicators[i];
        struct tl_group *group =
            tl_map_entry(&groups->by_id, own->id, groups->arena, sizeof *group);
        if (group->counts == NULL) {
            group->counts = TL_NEW(groups->arena, group_counts);
            group->counts->group = tl_communicator_text(groups->arena, own->id);
            group->counts->description = own->name;
            group->counts->group_size = own->size;
        }
        group->counts->collectives = TL_MAX(group->counts->collectives, own->collectives);
        group->counts->transfers += own->transfers;
        group->counts->bytes += own->bytes;
        if (tl_source_has_rank(source))
            TL_ARENA_PUSH(groups->arena, group->members, group->count,
                          ((struct tl_group_member){.index = own->index, .rank = source->rank}));
    }
}

static int by_index(const void *a, const void *b)
{
    return TL_COMPARE(((const struct tl_group_member *)a)->index,
                      ((const struct tl_group_member *)b)->index);
}

static void order_ranks(struct tl_arena *arena, struct tl_group *group)
{
    size_t count = group->count;
    group->count = 0; /* So that this is done once. */
    if (count == 0 || count != group->counts->group_size)
        return;
    tl_sort(group->members, count, sizeof *group->members, by_index);
    uint32_t *ranks = tl_arena_alloc(arena, count * sizeof *ranks);
    for (size_t i = 0; i < count; i++) {
        if (group->members[i].index != i)
            return;
        ranks[i] = group->members[i].rank;
    }
    group->ranks = ranks;
    group->counts->ranks = tl_collective_ranks_text(arena, ranks, count, count);
}

const struct tl_group *tl_groups_get(struct tl_groups *groups, uint64_t id)
{
    struct tl_group *group = tl_map_get(&groups->by_id, id);
    if (group != NULL)
        order_ranks(groups->arena, group);
    return group;
}

/* Without their ranks, a group's pairs cannot be told apart, and so count as of unknown size. */
void tl_groups_complete(struct tl_groups *groups, tl_collective *collective)
{
    const struct tl_group *group = tl_groups_get(groups, collective->communicator);
    const uint32_t *ends = collective->n_ends == 2 ? collective->ends : NULL;
    collective->description = group != NULL ? group->counts->description : "";
    if (ends == NULL)
        collective->ranks = group != NULL && collective->group_size > 0 ? group->counts->ranks : "";
    else if (group != NULL && group->ranks != NULL &&
             TL_MAX(ends[0], ends[1]) < group->counts->group_size)
        collective->ranks = tl_arena_printf(groups->arena, "%" PRIu32 " to %" PRIu32,
                                            group->ranks[ends[0]], group->ranks[ends[1]]);
    else
        collective->group_size = 0;
}

static int most_bytes_first(const void *a, const void *b)
{
    const tl_group_counts *x = *(tl_group_counts *const *)a, *y = *(tl_group_counts *const *)b;
    return x->bytes != y->bytes ? TL_COMPARE(y->bytes, x->bytes) : strcmp(x->group, y->group);
}

void tl_groups_report(struct tl_groups *groups, tl_collectives_response *answer)
{
    for (size_t i = 0; i < groups->by_id.capacity; i++) {
        struct tl_group *group = groups->by_id.slots[i].value;
        if (group == NULL || (group->counts->collectives == 0 && group->counts->transfers == 0))
            continue;
        order_ranks(groups->arena, group);
        TL_APPEND(groups->arena, answer, groups, group->counts);
    }
    tl_sort(answer->groups, answer->n_groups, sizeof *answer->groups, most_bytes_first);
}

void tl_groups_free(struct tl_groups *groups)
{
    tl_map_free(&groups->by_id);
}
