/* A hang begins in a part of the wait graph that waits for nothing outside itself: one rank that is
 * in no collective, a collective that all its ranks have entered, or a cycle. Each such part is an
 * origin, and those with the strongest evidence give the diagnosis. */
#include "analysis/hangs/origin.h"

#include <inttypes.h>

#include "analysis/hangs/call_patterns.h"
#include "analysis/hangs/deadlock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "model/rank_state.h"

#define KIND(name) TL_PB(HANG__KIND__##name)

enum { KINDS = KIND(SILENT) + 1, LAST_CALLS_MAX = 4 };
/* Files go missing, and a launcher kills ranks before they can report. So ranks are blamed for
 * their silence only if this many times as many are heard from, or if there is just one. */
enum { HEARD_PER_SILENT = 3 };

/* What the origins of one kind have in common. */
struct origins {
    struct tl_wait_nodes nodes;
    struct tl_map culprits, suspects; /* Sets of ranks. */
};

struct search {
    struct tl_arena *arena;
    struct tl_wait_graph graph;
    unsigned mark;
    struct origins by_kind[KINDS];
    struct tl_map callers; /* How many ranks made each call. It is filled in on first use. */
    bool has_guessed;
};

static void push(struct search *s, struct tl_wait_nodes *list, struct tl_wait_node *node)
{
    TL_ARENA_PUSH(s->arena, list->items, list->count, node);
}

/* Adds all that the list's nodes from `first` on lead to, nearest first, and marks them. */
static void flood(struct search *s, struct tl_wait_nodes *list, size_t first, bool backwards,
                  unsigned mark)
{
    for (size_t i = first; i < list->count; i++)
        list->items[i]->mark = mark;
    for (size_t i = first; i < list->count; i++) {
        const struct tl_wait_node *from = list->items[i];
        struct tl_wait_nodes next = backwards ? from->holds : from->awaits;
        for (size_t j = 0; j < next.count; j++)
            if (next.items[j]->mark != mark) {
                next.items[j]->mark = mark;
                next.items[j]->depth = from->depth + (from->wait != NULL);
                push(s, list, next.items[j]);
            }
    }
}

/* Returns those of the nodes that no earlier one holds up. */
static struct tl_wait_nodes not_held_by_earlier(struct search *s, struct tl_wait_nodes nodes)
{
    struct tl_wait_nodes kept = {0}, held = {0};
    unsigned mark = ++s->mark;
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->mark != mark) {
            push(s, &kept, nodes.items[i]);
            push(s, &held, nodes.items[i]);
            flood(s, &held, held.count - 1, true, mark);
        }
    return kept;
}

/* One node of each origin. After a pass in each direction, none that is left holds up another. */
static struct tl_wait_nodes find_origins(struct search *s)
{
    struct tl_wait_nodes all = {0}, reversed = {0};
    for (size_t i = 0; i < s->graph.rank_count; i++)
        if (s->graph.ranks[i].holds.count > 0)
            push(s, &all, &s->graph.ranks[i]);
    struct tl_wait_nodes first = not_held_by_earlier(s, all);
    for (size_t i = first.count; i > 0; i--)
        push(s, &reversed, first.items[i - 1]);
    return not_held_by_earlier(s, reversed);
}

static void add_ranks(struct tl_map *set, const uint32_t *ranks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tl_map_put(set, ranks[i], set);
}

struct callers {
    size_t count, last_rank;
};

static size_t callers_of(struct search *s, const char *signature)
{
    for (size_t i = s->callers.count > 0 ? SIZE_MAX : 0; i < s->graph.rank_count; i++) {
        const tl_rank_state *state = s->graph.ranks[i].state;
        for (size_t j = 0; state != NULL && j < state->n_groups; j++)
            for (size_t k = 0; k < state->groups[j]->n_calls; k++) {
                const char *made = tl_call_signature(s->arena, state->groups[j]->calls[k]);
                struct callers *callers =
                    tl_map_entry(&s->callers, tl_hash_text(0, made), s->arena, sizeof *callers);
                callers->count += callers->count == 0 || callers->last_rank != i;
                callers->last_rank = i;
            }
    }
    const struct callers *callers = tl_map_get(&s->callers, tl_hash_text(0, signature));
    return callers != NULL ? callers->count : 0;
}

/* The ranks that differ from a majority are to blame. Without one, as in a group of two, it is
 * likely those whose call no other rank of the job has made, if several have made the other call.
 */
static void add_mismatch(struct search *s, struct tl_wait_node *node)
{
    struct origins *origins = &s->by_kind[KIND(MISMATCH)];
    tl_hang_calls *const *calls = node->wait->calls;
    size_t others = 0, count = node->wait->n_calls;
    for (size_t i = 1; i < count; i++)
        others += calls[i]->n_ranks;
    for (size_t i = 0; i < count; i++) {
        bool has_majority = calls[0]->n_ranks > others;
        bool is_rare = !has_majority && count == 2 && node->wait->sequence > 0 &&
                       callers_of(s, calls[i]->text) == calls[i]->n_ranks &&
                       callers_of(s, calls[1 - i]->text) > calls[1 - i]->n_ranks + 1;
        s->has_guessed |= is_rare;
        add_ranks(&origins->suspects, calls[i]->ranks, calls[i]->n_ranks);
        if (is_rare || (has_majority && i > 0))
            add_ranks(&origins->culprits, calls[i]->ranks, calls[i]->n_ranks);
    }
    push(s, &origins->nodes, node);
}

/* A batch of transfers stays unfinished as a whole, even where some peers have done their part. So
 * a cycle through one proves less than a peer of which nothing is known. */
static tl_hang_kind kind_of(struct tl_wait_nodes part)
{
    const struct tl_wait_node *first = part.items[0];
    if (part.count == 1)
        return first->failure != NULL && first->failure->own ? KIND(FAILED)
               : first->is_stuck                             ? KIND(STUCK)
                                                             : KIND(ABSENT);
    bool is_cycle = false, has_transfer = false, has_unheard = false, is_open = false;
    for (size_t i = 0; i < part.count; i++) {
        const tl_wait *wait = part.items[i]->wait;
        if (wait == NULL)
            continue;
        if (part.items[i]->is_mismatch)
            return KIND(MISMATCH);
        is_cycle |= wait->n_absent > 0;
        has_transfer |= wait->sequence == 0;
        has_unheard |= wait->n_unheard > 0;
        is_open |= wait->n_ranks == 0;
    }
    if (is_cycle && !(has_transfer && has_unheard))
        return KIND(DEADLOCK);
    return has_unheard ? KIND(SILENT) : is_open ? KIND(UNKNOWN) : KIND(STALLED);
}

static void add_origin(struct search *s, struct tl_wait_node *start)
{
    struct tl_wait_nodes part = {0};
    push(s, &part, start);
    flood(s, &part, 0, false, ++s->mark);
    tl_hang_kind kind = kind_of(part);
    struct origins *origins = &s->by_kind[kind];
    struct tl_wait_nodes breakers =
        kind == KIND(DEADLOCK) ? tl_deadlock_breakers(s->arena, part) : (struct tl_wait_nodes){0};
    for (size_t i = 0; i < breakers.count; i++)
        add_ranks(&origins->suspects, &breakers.items[i]->rank, 1);
    for (size_t i = 0; i < part.count; i++) {
        struct tl_wait_node *node = part.items[i];
        if (kind == KIND(MISMATCH)) {
            if (node->is_mismatch && node->wait->sequence == 0)
                add_mismatch(s, node);
        } else if (node->wait != NULL) {
            push(s, &origins->nodes, node);
            if (breakers.count == 0)
                add_ranks(&origins->suspects, node->wait->unheard, node->wait->n_unheard);
        } else if (part.count == 1) {
            push(s, &origins->nodes, node);
            add_ranks(&origins->culprits, &node->rank, 1);
        } else if (kind == KIND(STALLED) && part.count == 2) {
            /* The others have finished the call, so this rank's GPU or watchdog stopped. */
            add_ranks(&origins->culprits, &node->rank, 1);
        } else if ((kind == KIND(DEADLOCK) && breakers.count == 0) || kind == KIND(STALLED)) {
            add_ranks(&origins->suspects, &node->rank, 1);
        }
    }
}

static bool are_few(const struct search *s, size_t silent)
{
    size_t heard = 0;
    for (size_t i = 0; i < s->graph.rank_count; i++)
        heard += s->graph.ranks[i].state != NULL;
    return silent == 1 || silent * HEARD_PER_SILENT <= heard;
}

/* A log does not list a group's ranks, so any that is not waiting may be the one that is missed.
 * One that failed is likeliest, and then one that was alive and did not time out. */
static void explain_open_groups(struct search *s)
{
    struct origins *open = &s->by_kind[KIND(UNKNOWN)];
    struct tl_map failed = {0}, alive = {0}, unheard = {0};
    for (uint32_t i = 0; i < s->graph.rank_count; i++) {
        const struct tl_wait_node *rank = &s->graph.ranks[i];
        if (!rank->is_waiting)
            add_ranks(rank->failure != NULL && rank->failure->own ? &failed
                      : rank->state != NULL                       ? &alive
                                                                  : &unheard,
                      &i, 1);
    }
    struct tl_map *likeliest = failed.count > 0 ? &failed : alive.count > 0 ? &alive : &unheard;
    struct origins *into = &s->by_kind[failed.count > 0 ? KIND(FAILED) : KIND(SILENT)];
    bool is_one_for_all = likeliest->count == 0 && s->graph.waits.count == 1;
    into = is_one_for_all ? &s->by_kind[KIND(STALLED)] : into;
    if (likeliest->count > 0 || is_one_for_all) {
        for (uint32_t i = 0; i < s->graph.rank_count; i++)
            if (is_one_for_all || tl_map_get(likeliest, i) != NULL)
                add_ranks(failed.count > 0 ? &into->culprits : &into->suspects, &i, 1);
        for (size_t i = 0; i < open->nodes.count; i++)
            push(s, &into->nodes, open->nodes.items[i]);
    }
    tl_map_free(&failed);
    tl_map_free(&alive);
    tl_map_free(&unheard);
}

static void list_ranks(struct search *s, const struct tl_map *set, uint32_t **ranks, size_t *count)
{
    for (uint32_t i = 0; i < s->graph.rank_count; i++)
        if (tl_map_get(set, i) != NULL)
            TL_ARENA_PUSH(s->arena, *ranks, *count, i);
}

static void choose_kind(struct search *s, tl_hang *hang)
{
    size_t kinds = 0;
    for (size_t kind = KINDS - 1; kind > KIND(UNKNOWN) && !s->graph.is_too_large; kind--)
        if (s->by_kind[kind].nodes.count > 0) {
            hang->kind = (tl_hang_kind)kind;
            kinds += kind != KIND(SILENT);
        }
    const struct origins *origins = &s->by_kind[hang->kind];
    size_t suspects = origins->suspects.count;
    bool is_narrow = hang->kind == KIND(SILENT) ? are_few(s, suspects) : suspects == 1;
    if (origins->culprits.count > 0)
        list_ranks(s, &origins->culprits, &hang->culprits, &hang->n_culprits);
    else if (is_narrow)
        list_ranks(s, &origins->suspects, &hang->culprits, &hang->n_culprits);
    else
        list_ranks(s, &origins->suspects, &hang->suspects, &hang->n_suspects);
    if (hang->n_suspects > 0 && (hang->kind == KIND(DEADLOCK) || hang->kind == KIND(MISMATCH)))
        s->has_guessed |= tl_blame_by_call_order(s->arena, &s->graph, hang);
    hang->certain = hang->n_culprits > 0 && kinds == 1 && !s->has_guessed &&
                    hang->kind <= KIND(STUCK) && s->by_kind[KIND(UNKNOWN)].nodes.count == 0;
    for (size_t i = 0; hang->kind == KIND(ABSENT) && i < hang->n_culprits; i++)
        hang->certain &= s->graph.ranks[hang->culprits[i]].state->from_dump;
}

/* Within one depth, the wait that lacks fewest ranks comes first: it is the one that they were to
 * enter next. */
static int nearest_first(const void *a, const void *b)
{
    const tl_wait *x = (*(struct tl_wait_node *const *)a)->wait;
    const tl_wait *y = (*(struct tl_wait_node *const *)b)->wait;
    int order = TL_COMPARE(x->depth, y->depth);
    order = order != 0 ? order : TL_COMPARE(x->n_absent + x->n_unheard, y->n_absent + y->n_unheard);
    order = order != 0 ? order : TL_COMPARE(y->n_inside, x->n_inside);
    return order != 0 || x->n_inside == 0 ? order : TL_COMPARE(x->inside[0], y->inside[0]);
}

/* Lists the waits behind the chosen origins, and then those behind the others. */
static struct tl_wait_nodes order_waits(struct search *s, tl_hang_kind chosen)
{
    struct tl_wait_nodes reached = {0}, waits = {0};
    unsigned mark = ++s->mark;
    for (size_t nth = 0; nth <= KINDS; nth++) {
        struct tl_wait_nodes starts = s->by_kind[nth == 0 ? chosen : nth % KINDS].nodes;
        size_t first = reached.count, first_wait = waits.count;
        for (size_t i = 0; i < starts.count; i++)
            if (starts.items[i]->mark != mark) {
                starts.items[i]->mark = mark;
                starts.items[i]->depth = 0;
                push(s, &reached, starts.items[i]);
            }
        flood(s, &reached, first, true, mark);
        for (size_t i = first; i < reached.count; i++)
            if (reached.items[i]->wait != NULL) {
                reached.items[i]->wait->depth = reached.items[i]->depth;
                push(s, &waits, reached.items[i]);
            }
        if (waits.count > first_wait)
            tl_sort(waits.items + first_wait, waits.count - first_wait, sizeof *waits.items,
                    nearest_first);
    }
    return waits;
}

static void list_waits(struct search *s, tl_hang *hang)
{
    struct tl_wait_nodes waits = order_waits(s, hang->kind);
    waits.count = TL_MIN(waits.count, (size_t)TL_HANG_WAITS_MAX);
    hang->waits_left_out = s->graph.waits.count - waits.count;
    for (size_t i = 0; i < waits.count; i++) {
        tl_wait *wait = waits.items[i]->wait;
        unsigned mark = ++s->mark;
        for (size_t j = 0; j < wait->n_absent; j++) {
            struct tl_wait_nodes holders = s->graph.ranks[wait->absent[j]].awaits;
            for (size_t k = 0; k < holders.count; k++)
                holders.items[k]->mark = mark;
        }
        for (uint32_t j = 0; j < waits.count; j++)
            if (waits.items[j]->mark == mark)
                TL_APPEND(s->arena, wait, waits_for, j);
        TL_APPEND(s->arena, hang, waits, wait);
    }
}

static void add_last_calls(struct search *s, tl_hang *hang)
{
    for (size_t i = 0; i < hang->n_culprits && hang->n_last_calls < LAST_CALLS_MAX; i++) {
        const tl_rank_state *state = s->graph.ranks[hang->culprits[i]].state;
        if (state == NULL || state->last_call == NULL)
            continue;
        const tl_rank_call *call = state->last_call;
        tl_hang_calls *last = tl_hang_calls_new(s->arena, call);
        last->text =
            call->sequence > 0
                ? tl_arena_printf(s->arena, "%s %" PRIu64 " of group %s", call->kind,
                                  call->sequence, state->last_group)
                : tl_arena_printf(s->arena, "a %s of group %s", call->kind, state->last_group);
        TL_APPEND(s->arena, last, ranks, hang->culprits[i]);
        TL_APPEND(s->arena, hang, last_calls, last);
    }
}

static tl_hang *diagnose(struct search *s)
{
    tl_hang *hang = TL_NEW(s->arena, hang);
    hang->from_files = true;
    for (size_t i = 0; i < s->graph.rank_count; i++)
        hang->ranks_waiting += s->graph.ranks[i].is_waiting;
    /* A collective that its ranks disagree on is a fault wherever it is in the graph. */
    for (size_t i = 0; i < s->graph.waits.count; i++)
        if (s->graph.waits.items[i]->is_mismatch && s->graph.waits.items[i]->wait->sequence > 0)
            add_mismatch(s, s->graph.waits.items[i]);
    struct tl_wait_nodes origins = find_origins(s);
    for (size_t i = 0; i < origins.count; i++)
        add_origin(s, origins.items[i]);
    if (s->by_kind[KIND(UNKNOWN)].nodes.count > 0)
        explain_open_groups(s);
    choose_kind(s, hang);
    list_waits(s, hang);
    add_last_calls(s, hang);
    tl_map_free(&s->callers);
    for (size_t kind = 0; kind < KINDS; kind++) {
        tl_map_free(&s->by_kind[kind].culprits);
        tl_map_free(&s->by_kind[kind].suspects);
    }
    return hang;
}

/* A rank's own error comes before the timeouts that it causes, whatever the hosts' clocks say. */
static tl_rank_failure *first_failure(const struct tl_wait_graph *graph)
{
    tl_rank_failure *first = NULL;
    for (size_t i = 0; i < graph->rank_count; i++) {
        tl_rank_failure *failure = graph->ranks[i].failure;
        if (failure != NULL &&
            (first == NULL ||
             (failure->own != first->own ? failure->own : failure->order < first->order)))
            first = failure;
    }
    return first;
}

void tl_find_hang_origin(struct tl_arena *arena, struct tl_rank_states states,
                         tl_run_status *status)
{
    struct search s = {.arena = arena, .graph = tl_wait_graph_of(arena, states)};
    tl_rank_failure *failure = first_failure(&s.graph);
    if (failure != NULL)
        status->first_failure = failure;
    if (s.graph.waits.count > 0 || s.graph.is_too_large)
        status->hang = diagnose(&s);
}
