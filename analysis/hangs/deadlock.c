/* A rank that is on every cycle is on whichever cycle is found first, so only that cycle's ranks
 * are tried. Each trial treats one rank as unblocked, and sees whether everything else then
 * finishes. */
#include "analysis/hangs/deadlock.h"

#include "base/map.h"
#include "base/mem.h"
#include "model/rank_state.h"

enum { TRIALS_MAX = 64 };

/* A wait also leads to the ranks inside it, and those do not block it. */
static bool blocks(const struct tl_wait_node *node, const struct tl_wait_node *held)
{
    const tl_wait *wait = held->wait;
    return wait == NULL || tl_rank_is_among(node->rank, wait->absent, wait->n_absent);
}

/* Leaves `blockers` above 0 in the nodes that stay blocked, and returns one of them or NULL.
 * `let_go` may be NULL. */
static struct tl_wait_node *release(struct tl_wait_nodes part, struct tl_wait_node *let_go,
                                    struct tl_wait_node **freed)
{
    size_t count = 0;
    for (size_t i = 0; i < part.count; i++) {
        struct tl_wait_node *node = part.items[i];
        node->blockers = let_go != NULL && node == let_go ? 0
                         : node->wait != NULL             ? (uint32_t)node->wait->n_absent
                                                          : (uint32_t)node->awaits.count;
        if (node->blockers == 0)
            freed[count++] = node;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < freed[i]->holds.count; j++) {
            struct tl_wait_node *held = freed[i]->holds.items[j];
            if (held->blockers > 0 && blocks(freed[i], held) && --held->blockers == 0)
                freed[count++] = held;
        }
    for (size_t i = 0; i < part.count; i++)
        if (part.items[i]->blockers > 0)
            return part.items[i];
    return NULL;
}

static struct tl_wait_node *blocker_of(const struct tl_wait_node *node)
{
    struct tl_wait_node *const *next = node->awaits.items;
    while ((*next)->blockers == 0 || !blocks(*next, node))
        next++;
    return *next;
}

struct tl_wait_nodes tl_deadlock_breakers(struct tl_arena *arena, struct tl_wait_nodes part)
{
    struct tl_wait_nodes cycle = {0}, breakers = {0};
    struct tl_wait_node **freed = tl_arena_alloc(arena, part.count * sizeof *freed);
    struct tl_wait_node *node = release(part, NULL, freed);
    struct tl_map passed = {0};
    for (; node != NULL && tl_map_get(&passed, (uintptr_t)node) == NULL; node = blocker_of(node))
        tl_map_put(&passed, (uintptr_t)node, node);
    tl_map_free(&passed);
    for (struct tl_wait_node *at = node; at != NULL; at = at != node ? at : NULL) {
        if (at->wait == NULL)
            TL_ARENA_PUSH(arena, cycle.items, cycle.count, at);
        at = blocker_of(at);
    }
    for (size_t i = 0; i < cycle.count && cycle.count <= TRIALS_MAX; i++)
        if (release(part, cycle.items[i], freed) == NULL)
            TL_ARENA_PUSH(arena, breakers.items, breakers.count, cycle.items[i]);
    for (size_t i = 0; i < part.count; i++)
        part.items[i]->blockers = 0;
    return breakers;
}
