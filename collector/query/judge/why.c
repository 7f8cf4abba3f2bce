/* Answers Judge.Why: reads the steady state of one run, and has the analysis look for waste. */
#include "analysis/why.h"

#include <inttypes.h>

#include "collector/query/coverage.h"
#include "collector/query/judge/hang.h"
#include "collector/query/judge/run_stragglers.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/judge/sudden_change.h"
#include "collector/query/lost_sources.h"
#include "collector/query/subquery.h"

/* More than this is left to `tlens regressions`, so that this stays quick. */
enum { COMPARED_SOURCES_MAX = 256, PAUSE_LAUNCHES_MAX = 4 * 1000 * 1000 };

static bool is_from_profiler(struct tl_sources sources)
{
    return sources.count > 0 && sources.items[0]->source->file != NULL;
}

/* Time in communication is often spent waiting for a straggler, and then no overlap would help. The
 * ranks are compared only if that time is enough to hide one. */
static void name_straggler(struct tl_query *query, const struct tl_selection *one, tl_waste *waste)
{
    const tl_run_record *record = one->runs->record;
    double threshold = tl_policy_of(query->policies, record->run).thresholds.straggler;
    if (record->sources < 2 || record->sources > COMPARED_SOURCES_MAX ||
        waste->cost_share < threshold)
        return;
    struct tl_query subquery = tl_subquery_begin(query);
    struct tl_loader loader = tl_loader_open(&subquery, record);
    tl_regressions_response *found = TL_NEW(subquery.arena, regressions_response);
    struct tl_span span = {.since_ns = record->windows_from_ns,
                           .until_ns = record->windows_until_ns};
    struct tl_pause_search search = {.launches_left = PAUSE_LAUNCHES_MAX};
    tl_find_run_stragglers(&loader, TL_NEW(subquery.arena, filter), span, threshold, &search,
                           found);
    const tl_straggler *only = found->n_stragglers == 1 ? found->stragglers[0] : NULL;
    /* Without the search for pauses, a rank that merely paused most often would look late. */
    if (only != NULL && only->kind == TL_PB(STRAGGLER__KIND__LATE_LAUNCHES) &&
        search.runs_left_out > 0)
        only = NULL;
    if (only != NULL && only->kind == TL_PB(STRAGGLER__KIND__MOVING_PAUSES))
        waste->remedy =
            tl_arena_printf(query->arena, "No one rank is to blame, as %s.", only->cause);
    else if (only != NULL && only->ranked_case != 0)
        waste->remedy = tl_arena_printf(query->arena,
                                        "First look at rank %" PRIu32
                                        ", a straggler: %s. Overlap what is left with compute.",
                                        only->rank, only->cause);
    else if (found->n_stragglers > 0)
        waste->remedy = "First look at the stragglers, which `tlens regressions` names. Overlap "
                        "what is left with compute.";
    tl_loader_close(&loader);
    tl_subquery_end(query, &subquery);
}

/* The figures are of the run's usual state, which may be that from before the slowdown. */
static void note_slowdown(struct tl_query *query, const tl_run_record *record,
                          tl_why_response *answer)
{
    if (record->sources > COMPARED_SOURCES_MAX)
        return;
    struct tl_query subquery = tl_subquery_begin(query);
    struct tl_loader loader = tl_loader_open(&subquery, record);
    double threshold = tl_policy_of(query->policies, record->run).thresholds.slowdown;
    const tl_regression *sudden =
        tl_sudden_slowdown(&loader, threshold, (struct tl_regressions){0}, 0);
    if (sudden != NULL)
        TL_APPEND(query->arena, answer, notes,
                  tl_arena_printf(query->arena,
                                  "the run became %.2f× as slow partway through, which these "
                                  "figures may understate; `tlens regressions --run %s` says why",
                                  1 + sudden->cost_share, answer->run));
    tl_loader_close(&loader);
    tl_subquery_end(query, &subquery);
}

enum tl_status tl_query_why(struct tl_query *query, const void *request, void *response)
{
    tl_why_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc = tl_select(query, ((const tl_why_request *)request)->filter, &selection);
    if (rc != TL_OK)
        return rc;
    selection = tl_selection_of_latest(&selection);
    if (selection.count > 0 && selection.runs->record->run->total_ns > 0)
        tl_why(query->arena, tl_load_steady(query, selection.runs->record), answer);
    for (size_t i = 0; i < answer->n_causes; i++)
        if (answer->causes[i]->kind == TL_PB(CAUSE__KIND__COMMUNICATION))
            name_straggler(query, &selection, answer->causes[i]);
    struct tl_sources sources = *answer->run != '\0' ? tl_reader_sources(query->reader, answer->run)
                                                     : (struct tl_sources){0};
    if (answer->n_causes > 0 && is_from_profiler(sources))
        TL_APPEND(query->arena, answer, notes,
                  "a profiler slows the host, so some of a trace's idle time may be its own");
    if (tl_sources_report_change(sources))
        note_slowdown(query, selection.runs->record, answer);
    if (*answer->run != '\0' &&
        tl_run_has_hang(query, selection.runs->record, tl_sources_now(query, answer->run)))
        TL_APPEND(
            query->arena, answer, notes,
            tl_arena_printf(query->arena, "the run hung; `tlens status %s` says why", answer->run));
    answer->coverage = tl_coverage_of(query, &selection);
    answer->suggestions = selection.suggestions.items;
    answer->n_suggestions = selection.suggestions.count;
    return TL_OK;
}
