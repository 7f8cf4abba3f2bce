/* The rows come from the view's totals. Where a row's calls were matched, they give its exact
 * split, and they alone show who waited for whom. */
#include "analysis/collectives/report.h"

#include <math.h>
#include <string.h>

#include "analysis/collectives/matching.h"
#include "analysis/collectives/totals.h"
#include "analysis/step_count.h"

#define SPLIT(name) TL_PB(COLLECTIVE_ROW__SPLIT__##name)

enum { STEPS_SHOWN_MAX = 200, CELLS_MAX = 1 << 17 };

/* Sums over the calls of one row. */
struct sums {
    double calls, duration_ns, hidden_ns;
    double matched, transfer_ns, waiting_ns;
};

static struct tl_map sums_of(struct tl_arena *arena, const struct tl_calls *calls)
{
    struct tl_map by_key = {0};
    for (size_t i = 0; i < calls->count; i++)
        for (size_t j = 0; j < calls->ranks[i]->count; j++) {
            const struct tl_collective_call *call = &calls->ranks[i]->calls[j];
            struct sums *sums = tl_map_entry(
                &by_key, tl_collective_total_key(call->site, call->blocks), arena, sizeof *sums);
            sums->calls++;
            sums->duration_ns += (double)tl_call_duration_ns(call);
            sums->hidden_ns += (double)tl_call_hidden_ns(call);
            if (call->matched == NULL)
                continue;
            int64_t transfer_ns = tl_call_duration_ns(call->matched->last);
            sums->matched++;
            sums->transfer_ns += (double)transfer_ns;
            sums->waiting_ns += (double)(tl_call_duration_ns(call) - transfer_ns);
        }
    return by_key;
}

/* `sums` may be NULL. */
static void split(const struct tl_profile_view *view, const struct tl_collective_total *total,
                  const struct sums *sums, tl_collective_row *row)
{
    double mean_ns = total->total_ns / total->launches;
    if (sums != NULL && sums->matched > sums->calls / 2) {
        row->split = SPLIT(MATCHED);
        row->transfer_ns = (uint64_t)(sums->transfer_ns / sums->matched);
        row->waiting_ns = (uint64_t)(sums->waiting_ns / sums->matched);
    } else if (tl_collective_waits_for_all(total->site) && !view->only_totals) {
        row->split = view->lacks_ranks ? SPLIT(AT_MOST) : SPLIT(ESTIMATED);
        row->transfer_ns = (uint64_t)total->transfer_ns;
        row->waiting_ns = (uint64_t)(mean_ns - total->transfer_ns);
    }
    if (sums != NULL) {
        row->hidden_case = TL_PB(COLLECTIVE_ROW__HIDDEN_HIDDEN_SHARE);
        row->hidden_share = sums->hidden_ns / sums->duration_ns;
    }
}

static tl_collective_row *row_of(struct tl_arena *arena, const struct tl_profile_view *view,
                                 const struct tl_collective_total *total, const struct sums *sums)
{
    const struct tl_resolved_site *site = total->site;
    tl_collective_row *row = TL_NEW(arena, collective_row);
    row->kind = tl_collective_kind_at(site);
    row->kernel = site->code->name;
    row->algorithm = (char *)site->type.collective.algorithm;
    row->protocol = (char *)site->type.collective.protocol;
    row->algorithm_recorded = site->type.collective.is_recorded;
    row->launches = (uint64_t)total->launches;
    row->total_ns = (uint64_t)total->total_ns;
    split(view, total, sums, row);
    if (site->collective == NULL) {
        row->blocks = (uint64_t)fmin(total->blocks, 0x1p32);
        return row;
    }
    row->group = site->collective->group;
    row->description = site->collective->description;
    row->ranks = site->collective->ranks;
    row->group_size = site->collective->group_size;
    row->dtype = site->collective->dtype;
    row->first_sequence = site->collective->first_sequence;
    row->bytes = (uint64_t)fmin(round(total->bytes), 0x1p63);
    if (row->transfer_ns > 0)
        row->bus_bytes_per_s = 1e9 * tl_collective_bus_bytes(site->collective, total->bytes) /
                               (double)row->transfer_ns;
    return row;
}

static int most_time_first(const void *a, const void *b)
{
    const tl_collective_row *x = *(tl_collective_row *const *)a,
                            *y = *(tl_collective_row *const *)b;
    int order = TL_COMPARE(y->total_ns, x->total_ns);
    order = order != 0 ? order : strcmp(x->group, y->group);
    return order != 0 ? order : strcmp(x->kernel, y->kernel);
}

static tl_rank_waits *new_rank(struct tl_arena *arena, const tl_source *source, size_t steps)
{
    tl_rank_waits *rank = TL_NEW(arena, rank_waits);
    rank->ranked_case = tl_source_has_rank(source) ? TL_PB(RANK_WAITS__RANKED_RANK) : 0;
    rank->rank = source->rank;
    rank->host = source->host;
    rank->n_step_waited_ns = rank->n_step_caused_ns = steps;
    rank->step_waited_ns = tl_arena_alloc(arena, steps * sizeof *rank->step_waited_ns);
    rank->step_caused_ns = tl_arena_alloc(arena, steps * sizeof *rank->step_caused_ns);
    return rank;
}

/* If the run shows steps, only calls in those count, which leaves out its start-up. A wait is shown
 * in the step in which it was caused. */
static void add_wait(const struct tl_calls *calls, const struct tl_collective_call *call,
                     tl_collectives_response *answer)
{
    const struct tl_matched *matched = call->matched;
    size_t step = tl_calls_step_of(calls, matched->origin);
    if (calls->n_steps > 0 && step == SIZE_MAX)
        return;
    tl_rank_waits *own = answer->ranks[call->rank->index];
    tl_rank_waits *origin = answer->ranks[matched->origin->rank->index];
    uint64_t waited_ns = (uint64_t)tl_call_exposed_wait_ns(call);
    uint64_t caused_ns = own != origin ? waited_ns / (calls->count - 1) : 0;
    own->waited_ns += waited_ns;
    origin->caused_ns += caused_ns;
    origin->by_kernels_ns += matched->late_by == TL_LATE_KERNELS ? caused_ns : 0;
    origin->by_host_ns += matched->late_by == TL_LATE_HOST ? caused_ns : 0;
    origin->by_transfers_ns += matched->late_by == TL_LATE_TRANSFERS ? caused_ns : 0;
    size_t first_shown = calls->n_steps - answer->n_steps_ns;
    if (step != SIZE_MAX && step >= first_shown) {
        own->step_waited_ns[step - first_shown] += waited_ns;
        origin->step_caused_ns[step - first_shown] += caused_ns;
    }
}

static void add_ranks(struct tl_arena *arena, const struct tl_calls *calls,
                      tl_collectives_response *answer)
{
    size_t shown =
        TL_MIN(calls->n_steps, TL_MIN((size_t)STEPS_SHOWN_MAX, CELLS_MAX / calls->count));
    for (size_t i = 0; i < calls->n_steps; i++) {
        uint64_t length_ns = (uint64_t)(calls->steps[i].end_ns - calls->steps[i].start_ns);
        answer->matched_ns += length_ns;
        if (i + shown >= calls->n_steps)
            TL_APPEND(arena, answer, steps_ns, length_ns);
    }
    const struct tl_rank_calls *first = calls->ranks[0];
    if (calls->n_steps == 0 && first->count > 0)
        answer->matched_ns =
            (uint64_t)(first->calls[first->count - 1].end.at_ns - first->calls[0].start.at_ns);
    for (size_t i = 0; i < calls->count; i++)
        TL_APPEND(arena, answer, ranks, new_rank(arena, calls->ranks[i]->source, shown));
    for (size_t i = 0; i < calls->count; i++)
        for (size_t j = 0; j < calls->ranks[i]->count; j++)
            if (calls->ranks[i]->calls[j].matched != NULL)
                add_wait(calls, &calls->ranks[i]->calls[j], answer);
}

void tl_report_collectives(struct tl_arena *arena, const struct tl_profile_view *view,
                           const struct tl_calls *calls, tl_collectives_response *answer)
{
    bool marked = view->activity.steps > 0;
    uint64_t matched_ns = 0;
    answer->run = view->run->name;
    answer->pace = tl_pace_of(arena, view, tl_steps_of(view, marked), marked);
    answer->wall_ns = (uint64_t)tl_profile_view_wall_ns(view);
    answer->total_ns = (uint64_t)view->role_ns[TL_ROLE_COLLECTIVE];
    answer->exposed_ns = (uint64_t)tl_profile_view_exposed_ns(view);
    struct tl_map sums = sums_of(arena, calls);
    for (size_t i = 0; i < view->n_collectives; i++) {
        const struct tl_collective_total *total = view->collectives[i];
        tl_collective_row *row = row_of(arena, view, total, tl_map_get(&sums, total->key));
        matched_ns += row->split == SPLIT(MATCHED) ? row->total_ns : 0;
        TL_APPEND(arena, answer, collectives, row);
    }
    tl_map_free(&sums);
    tl_sort(answer->collectives, answer->n_collectives, sizeof *answer->collectives,
            most_time_first);
    /* With less, a rank that holds up the others could look as if it did not. */
    if (2 * matched_ns > answer->total_ns)
        add_ranks(arena, calls, answer);
}
