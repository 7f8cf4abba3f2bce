/* Answers Judge.Status: the pace of each live run, and which of its ranks hang. Every live run
 * is checked, but only the newest of those that are well are described. If no run is live, it
 * describes the latest one. */
#include "collector/query/coverage.h"
#include "collector/query/judge/hang.h"
#include "collector/query/judge/steady_state.h"

enum { WELL_RUNS_MAX = 32 };

/* Over the run's last whole minute or, for a younger run, over its steady state. */
static void add_latest_pace(struct tl_query *query, const tl_run_record *record,
                            tl_run_status *status)
{
    const tl_run *run = record->run;
    uint64_t until_ns = tl_window_of(run->end_ns);
    bool is_young = run->end_ns - run->start_ns < TL_MINUTE + TL_WINDOW_NS;
    status->pace = tl_load_pace_and_cause(
        query, record,
        is_young ? NULL : &(struct tl_span){.since_ns = until_ns - TL_MINUTE, .until_ns = until_ns},
        &status->idle_cause);
}

static bool is_well(const tl_run_status *status)
{
    for (size_t i = 0; i < status->n_sources; i++)
        if (status->sources[i]->n_troubles > 0)
            return false;
    return status->n_causes == 0;
}

enum tl_status tl_query_status(struct tl_query *query, const void *request, void *response)
{
    const tl_status_request *asked = request;
    tl_status_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc = tl_select(query, asked->filter, &selection);
    if (rc != TL_OK)
        return rc;
    answer->now_ns = query->clock->wall_ns(query->clock);
    answer->suggestions = selection.suggestions.items;
    answer->n_suggestions = selection.suggestions.count;
    bool any_live = false;
    for (size_t i = 0; i < selection.count; i++)
        any_live |= selection.runs[i].record->sources_running > 0;
    size_t well = 0;
    for (size_t i = selection.count; i > 0 && (any_live || answer->n_runs == 0); i--) {
        struct tl_selection one = tl_selection_of_run(&selection, i - 1);
        if (any_live && one.runs[0].record->sources_running == 0)
            continue;
        tl_run_status *status =
            tl_load_status(query, one.runs[0].record,
                           tl_selected_sources(query, &one, &one.runs[0]), answer->now_ns);
        if (!asked->all && is_well(status) && ++well > WELL_RUNS_MAX) {
            answer->runs_left_out++;
            continue;
        }
        add_latest_pace(query, one.runs[0].record, status);
        status->coverage = tl_coverage_of(query, &one);
        TL_APPEND(query->arena, answer, runs, status);
    }
    return TL_OK;
}
