/* Sequence numbers tell more than kernels do. Dumps and logs also have stacks and errors, so where
 * a run has any they overrule its heartbeats. */
#include "collector/query/judge/hang.h"

#include <string.h>

#include "analysis/hangs/host_stacks.h"
#include "analysis/hangs/live_calls.h"
#include "analysis/hangs/origin.h"
#include "analysis/hangs/standstill.h"
#include "analysis/hangs/text.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/selection.h"
#include "collector/query/subquery.h"
#include "model/rank_state.h"

#define RECENT_NS (30 * TL_MINUTE) /* For the step time, and the usual rate of copies. */
#define PAUSES_NS (6 * TL_HOUR)    /* How far back pauses are looked for. */
#define LAST_NS (2 * TL_WINDOW_NS) /* A stopped rank's last work. */

enum { SAVERS_MAX = 8 }; /* Of many ranks that stop together, a few stand for all. */

static struct tl_span span_before(uint64_t until_ns, uint64_t length_ns)
{
    return (struct tl_span){.since_ns = until_ns - TL_MIN(until_ns, length_ns),
                            .until_ns = until_ns};
}

static bool note_activity(void *user, struct tl_cursor profile)
{
    struct tl_activity activity = tl_profile_read_activity(&profile);
    *(bool *)user |= activity.busy_ns + activity.extrapolated_busy_ns > 0;
    return !profile.failed;
}

static uint64_t longest_pause_ns(struct tl_query *query, const tl_run_record *record)
{
    struct tl_span span = span_before(tl_window_of(record->run->end_ns) + TL_WINDOW_NS, PAUSES_NS);
    bool is_active[PAUSES_NS / TL_WINDOW_NS] = {0};
    size_t count = 0;
    for (uint64_t at_ns =
             TL_MAX(span.since_ns, TL_MAX(record->windows_from_ns, record->thinned_until_ns));
         at_ns < span.until_ns; at_ns += TL_WINDOW_NS)
        tl_reader_profiles(
            query->reader,
            (struct tl_profile_scan){.run = record,
                                     .table = TL_TABLE_RUN_CODES,
                                     .span = {.since_ns = at_ns, .until_ns = at_ns + TL_WINDOW_NS},
                                     .each = note_activity,
                                     .user = &is_active[count++]});
    return tl_longest_pause_ns(is_active, count);
}

static double bytes_to_host(struct tl_loader *loader, const tl_source *source, struct tl_span span)
{
    const struct tl_profile_view *view =
        tl_loader_read(loader, source, (struct tl_spans){.items = &span, .count = 1});
    double bytes = 0;
    for (size_t i = 0; i < view->n_sites; i++)
        if (view->sites[i]->kernel->role == TL_ROLE_COPY &&
            strstr(view->sites[i]->kernel->name, "DtoH") != NULL)
            bytes += view->sites[i]->size[TL_BY_GRID] * view->sites[i]->times.launches;
    return bytes;
}

static bool is_saving(struct tl_loader *loader)
{
    for (size_t i = 0, asked = 0; i < loader->sources.count && asked < SAVERS_MAX; i++) {
        const tl_source_summary *s = loader->sources.items[i];
        if (s->progress == NULL || s->progress->stopped_ns == 0 || s->progress->unfinished > 0 ||
            tl_oldest_unfinished_call(s->progress, NULL) != NULL)
            continue;
        asked++;
        struct tl_span last = span_before(tl_window_of(s->end_ns) + TL_WINDOW_NS, LAST_NS);
        struct tl_span before = span_before(last.since_ns, RECENT_NS);
        uint64_t before_ns =
            last.since_ns - TL_MIN(last.since_ns, TL_MAX(before.since_ns, s->start_ns));
        double usual_bytes = bytes_to_host(loader, s->source, before) * (double)LAST_NS /
                             (double)TL_MAX(before_ns, LAST_NS);
        if (bytes_to_host(loader, s->source, last) >
            TL_THRESHOLD.hangs.saved_ratio * usual_bytes + TL_THRESHOLD.hangs.saved_bytes_min)
            return true;
    }
    return false;
}

/* A start-up repeats kernels too, so steps that are only inferred count once they have gone on. */
static struct tl_habits habits_of(struct tl_query *query, const tl_run_record *record,
                                  struct tl_standstill still)
{
    struct tl_query subquery = tl_subquery_begin(query);
    const tl_run *run = record->run;
    struct tl_span recent = span_before(tl_window_of(run->end_ns) + TL_WINDOW_NS, RECENT_NS);
    const tl_pace *pace = tl_load_pace(&subquery, record, &recent);
    bool is_in_loop =
        pace->steps >= TL_THRESHOLD.hangs.steps_min &&
        (pace->marked || run->end_ns - run->start_ns >= TL_THRESHOLD.hangs.under_way_ns);
    struct tl_habits habits = {.step_ns = is_in_loop ? pace->step_ns : 0};
    if (still.may_be_pause || !still.has_waiter) {
        struct tl_loader loader = tl_loader_open(&subquery, record);
        habits.longest_pause_ns = longest_pause_ns(&subquery, record);
        habits.is_saving = is_saving(&loader);
        tl_loader_close(&loader);
    }
    tl_subquery_end(query, &subquery);
    return habits;
}

static bool has_collective_kernel(struct tl_loader *loader)
{
    struct tl_span span =
        span_before(tl_window_of(loader->record->run->end_ns) + TL_WINDOW_NS, PAUSES_NS);
    const struct tl_profile_view *view =
        tl_loader_read(loader, NULL, (struct tl_spans){.items = &span, .count = 1});
    return view->role_ns[TL_ROLE_COLLECTIVE] > 0;
}

static bool has_collectives(struct tl_query *query, const tl_run_record *record)
{
    struct tl_query subquery = tl_subquery_begin(query);
    struct tl_loader loader = tl_loader_open(&subquery, record);
    bool found = false;
    for (size_t i = 0; i < loader.sources.count; i++) {
        const tl_source_progress *progress = loader.sources.items[i]->progress;
        found |= progress != NULL && progress->n_communicators > 0;
    }
    found = found || has_collective_kernel(&loader);
    tl_loader_close(&loader);
    tl_subquery_end(query, &subquery);
    return found;
}

/* A run that died with an unfinished launch never recovered, however short the time was. */
static bool is_hang(struct tl_query *query, const tl_run_record *record, struct tl_standstill still,
                    bool is_live)
{
    if (still.duration_ns == 0)
        return false;
    if (!is_live && (still.has_waiter || still.has_stuck))
        return true;
    uint64_t least_ns = tl_policy_of(query->policies, record->run).hang_ns;
    if (still.duration_ns < least_ns ||
        still.duration_ns < tl_hang_after_ns(still, habits_of(query, record, still), least_ns))
        return false;
    /* Ranks that stopped between bursts may be in a collective only if they have any. Otherwise
     * they are as likely the replicas of a server that has no requests. */
    return still.has_waiter || still.has_stuck || !still.may_be_pause ||
           has_collectives(query, record);
}

static struct tl_rank_states read_rank_states(struct tl_query *query, const char *run,
                                              struct tl_sources sources)
{
    struct tl_rank_states states = {0};
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source *source = sources.items[i]->source;
        if (source->file == NULL || !source->file->has_rank_states)
            continue;
        struct tl_events events = tl_reader_events(query->reader, run, source->id.data);
        for (size_t j = 0; j < events.count; j++)
            if (events.items[j]->rank_state != NULL)
                TL_ARENA_PUSH(query->arena, states.items, states.count,
                              events.items[j]->rank_state);
    }
    return states;
}

tl_run_status *tl_load_status(struct tl_query *query, const tl_run_record *record,
                              struct tl_sources sources, uint64_t now_ns)
{
    tl_run_status *status = TL_NEW(query->arena, run_status);
    status->name = record->run->name;
    status->job = record->run->job;
    status->live = record->sources_running > 0;
    tl_sources_sort(sources);
    struct tl_workers workers =
        tl_find_hang(query->arena, sources.items, sources.count, now_ns, status);
    if (sources.count < record->sources)
        return status;
    struct tl_standstill still = tl_standstill_of(
        workers, record->world_size, tl_stopped_for_ns(sources.items, sources.count), now_ns);
    uint64_t aborted_ns = still.has_worker ? 0 : tl_aborted_after_ns(workers);
    bool hangs = is_hang(query, record, still, status->live);
    if ((hangs || aborted_ns > 0) && tl_diagnose_live_calls(query->arena, workers, status))
        still.duration_ns = TL_MAX(still.duration_ns, aborted_ns);
    else if (hangs)
        tl_describe_standstill(query->arena, workers, status);
    /* A run that works has got over whatever its files tell of. */
    if (!still.has_worker)
        tl_find_hang_origin(query->arena, read_rank_states(query, status->name, sources), status);
    if (status->hang != NULL) {
        status->hang->duration_ns = still.duration_ns;
        tl_add_host_stacks(query->arena, workers, status->hang);
    }
    tl_explain_hang(query->arena, status);
    return status;
}

bool tl_run_has_hang(struct tl_query *query, const tl_run_record *record, struct tl_sources sources)
{
    uint64_t now_ns = query->clock->wall_ns(query->clock);
    return tl_load_status(query, record, sources, now_ns)->hang != NULL;
}
